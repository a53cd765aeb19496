"""Reads Slurm's listings in the order in which they explain each other."""

import json
from collections.abc import Callable

from nodetop.collect.record import Capture
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import jobs, limits, nodes, partitions, reservations
from nodetop.collect.slurm.accounting import Accounting, add_memberships, read_accounting
from nodetop.collect.slurm.config import VOLATILE, Config, read_config
from nodetop.collect.slurm.records import Fields, names


def unix_groups(capture: Capture) -> set[str]:
    rows = Rows(capture)
    queues = rows.read("partitions", "queues", partitions.read_partitions, absent=None)
    booked = rows.read("reservations", "reservations", reservations.read_reservations, absent=None)
    return partitions.unix_groups(queues or []) | reservations.unix_groups(booked or [])


def _preemptible(
    config: Config, queues: list[Fields], accounting: Accounting
) -> Callable[[str | None, str | None], bool]:
    """Suspension is left out: it frees no memory, so it does not promise a start."""
    cluster = config.values.get("PreemptMode", "OFF")
    by_queue = {queue["PartitionName"]: queue.get("PreemptMode", cluster) for queue in queues}
    by_qos = {
        qos["Name"]: qos.get("PreemptMode", "cluster").upper().replace("CLUSTER", cluster)
        for qos in accounting.qos
    }
    modes = by_qos if config.preempts_by("qos") else by_queue if config.preempts_by("partition_prio") else {}
    yielding = {name for name, mode in modes.items() if {"REQUEUE", "CANCEL"} & set(names(mode))}
    return lambda queue, qos: (qos if modes is by_qos else queue) in yielding


def fill(capture: Capture, rows: Rows) -> None:
    config = Config(rows.read("config", "config", read_config, absent="scontrol show config") or {})
    rows.cluster = config.values.get("ClusterName")
    accounting = read_accounting(rows, config)
    queues = (
        rows.read("partitions", "queues", partitions.read_partitions, absent="scontrol show partition") or []
    )
    named_by = rows.read(
        "nodes", "nodes", lambda t: nodes.add_nodes(rows, t, config), absent="scontrol show node"
    )

    preemptible = _preemptible(config, queues, accounting)
    whole = rows.read(
        "jobs", "jobs", lambda t: jobs.add_jobs(rows, t, preemptible), absent="scontrol -d show job"
    )
    rows.read("end_times", "jobs", lambda text: jobs.add_end_times(rows, text), absent=None, decides=False)
    partitions.add_partitions(rows, queues, named_by or {}, config, accounting)
    rows.read(
        "reservations",
        "reservations",
        lambda text: reservations.add_reservations(rows, text, accounting),
        absent="scontrol show reservation",
    )
    licenses = rows.read(
        "licenses", "other", lambda t: reservations.add_licenses(rows, t), absent=None, decides=False
    )

    is_operator = capture.user == "root" or bool(
        accounting.usage and capture.user in accounting.usage.operators
    )
    hidden = {what for what in ("jobs", "usage", "reservations", "users") if config.hides(what)}
    for what in sorted(hidden):
        if is_operator:
            rows.add(
                "settings", name=f"_privileged:{what}", value=f"PrivateData hides {what} from ordinary users"
            )
        else:
            fact = "access" if what == "users" else what
            whose = (
                "reservations" if what == "reservations" else "users" if what == "users" else f"users' {what}"
            )
            detail = f"PrivateData={what} hides other {whose}"
            rows.gap(fact, "hidden", detail, prevents_start=what in ("jobs", "reservations"))
    visible = {what: is_operator or what not in hidden for what in ("jobs", "usage")}
    add_memberships(rows, accounting, config)
    limits.add_limits(
        rows,
        accounting,
        queues,
        config,
        sees_jobs=bool(whole) and visible["jobs"],
        sees_usage=visible["usage"],
    )

    settings = {name: text for name, text in config.values.items() if name not in VOLATILE}
    if named_by:
        settings["_features"] = json.dumps(
            sorted({label for node in rows.tables["nodes"] for label in node["labels"]})
        )
    settings["_whole_node"] = json.dumps(
        [q["queue"] for q in rows.tables["queues"] if q.get("sharing") == "node"]
    )
    settings["_capped"] = json.dumps(partitions.capped(rows))
    if licenses is not None:
        settings["_licenses"] = json.dumps(licenses)
    rows.tables["settings"] += [{"name": name, "value": text} for name, text in settings.items()]
