"""Reads Slurm's listings in the order in which they explain each other."""

from nodetop.collect.record import Capture
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import (
    estimate,
    hidden_limits,
    hidden_reservations,
    job_flags,
    jobs,
    last_pass,
    licenses,
    limits,
    memory,
    nodes,
    partitions,
    priority,
    reservations,
    scheduling,
    sharing,
    thresholds,
    topology,
)
from nodetop.collect.slurm.accounting import add_memberships, add_qos_rules, read_accounting
from nodetop.collect.slurm.config import UNFEDERATED, VOLATILE, Config, read_config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.preemption import Preemption
from nodetop.collect.slurm.queue_nodes import Pairs


def unix_groups(capture: Capture) -> set[str]:
    rows = Rows(capture)
    queues = rows.read("partitions", "queues", partitions.read_partitions, absent=None)
    booked = rows.read("reservations", "reservations", reservations.read_reservations, absent=None)
    return partitions.unix_groups(queues or []) | reservations.unix_groups(booked or [])


def _respell_gpu_kinds(rows: Rows) -> None:
    """Accounting has GPU types in lower case. Nodes and requests have them as gres.conf does."""
    kinds = {f"accelerators:{card['kind']}" for card in rows.tables["accelerators"]}
    spelled = {kind.lower(): kind for kind in kinds if kind != kind.lower() and kind.lower() not in kinds}
    if not spelled:
        return
    for limit in rows.tables["limits"]:
        limit["resource"] = spelled.get(limit["resource"], limit["resource"])
    for table, column in (("jobs", "resources"), ("queues", "billing_weights")):
        for row in rows.tables[table]:
            row[column] = {spelled.get(name, name): amount for name, amount in row.get(column, {}).items()}


def fill(capture: Capture, rows: Rows) -> None:
    if any("Only one cluster can be used" in output.stderr for output in capture.outputs):
        rows.gap("nodes", "failed", "SLURM_CLUSTERS names several clusters; set it to one, or unset it")
        return
    config = Config(rows.read("config", "config", read_config, absent="scontrol show config") or {})
    rows.cluster = config.values.get("ClusterName")
    accounting = read_accounting(rows, config)
    queues = (
        rows.read("partitions", "queues", partitions.read_partitions, absent="scontrol show partition") or []
    )
    held: dict[str, list[Holding]] = {}
    ended: scheduling.Ends = []
    preemption = Preemption(config, queues, accounting.qos)
    default_memory = {q["PartitionName"]: partitions.memory_setting(q, config, "Def") for q in queues}
    site = job_flags.Site(config, capture.captured_at, default_memory, shapes={})
    whole = rows.read(
        "jobs",
        "jobs",
        lambda t: jobs.add_jobs(rows, t, site, preemption, held, ended),
        absent="scontrol -d show job",
    )
    rows.read("end_times", "jobs", lambda text: jobs.add_end_times(rows, text), absent=None, decides=False)
    specialized: dict[str, int] = {}
    named_by = rows.read(
        "nodes",
        "nodes",
        lambda t: nodes.add_nodes(rows, t, config, held, specialized),
        absent="scontrol show node",
    )
    scheduling.mark_freed(rows, ended)
    pairs = Pairs(rows.tables["nodes"], queues, config, held, specialized)
    partitions.add_partitions(rows, queues, named_by or {}, config, accounting, pairs)
    topology.add_blocks(rows, config, held)
    rows.read(
        "reservations",
        "reservations",
        lambda text: reservations.add_reservations(rows, text, accounting, held),
        absent="scontrol show reservation",
    )
    rows.read("licenses", "other", lambda t: licenses.add_licenses(rows, t), absent=None, decides=False)

    is_operator = capture.user == "root" or bool(
        accounting.usage and capture.user in accounting.usage.operators
    )
    if is_operator and capture.user != "root":
        rows.add("settings", name="_operator", value=capture.user)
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
    add_memberships(rows, accounting, config)
    add_qos_rules(rows, accounting, queues)
    limits.add_job_count_limit(rows, config)
    shares = priority.fair_shares(rows, config, accounting)
    priority.add_priority_terms(rows, queues, config, accounting, shares)
    thresholds.add(rows, config, accounting, shares)
    scheduling.add_scheduling(rows, queues, config, accounting, held)
    sees_jobs = bool(whole) and (is_operator or "jobs" not in hidden)
    limits.add_limits(rows, accounting, queues, config, sees_jobs=sees_jobs)
    _respell_gpu_kinds(rows)
    hidden_limits.add(rows, accounting)
    hidden_reservations.add_maintenance(rows)
    estimate.add_longest_delays(rows)
    if any(queue.get("OverSubscribe", "").startswith("YES") for queue in queues):
        rows.add("settings", name="_oversubscribes", value="true")
    if any(pair.get("cpus_free") == sharing.CLOSED for pair in rows.tables["queue_nodes"]):
        rows.add("settings", name=sharing.CLOSES_NODES, value="true")
    if capped := [queue["PartitionName"] for queue in queues if partitions.caps_node_memory(queue, config)]:
        rows.add("settings", name=memory.CAPPED, value=",".join(capped))
    if own := [q["PartitionName"] for q in queues if "MEMORY" in q.get("SelectTypeParameters", "").upper()]:
        rows.add("settings", name=memory.ALLOCATED, value=",".join(own))
    if config.is_unfederated:
        rows.add("settings", name=UNFEDERATED, value="true")
    if last_pass.has_our_clock(rows):
        rows.add("settings", name=estimate.SAME_CLOCK, value="true")
    rows.tables["settings"] += [
        {"name": name, "value": text} for name, text in config.values.items() if name not in VOLATILE
    ]
