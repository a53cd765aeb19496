"""Entering the scene into a running qmaster, through qconf."""

from collections.abc import Mapping

from tests.labs.sge import scene
from tests.labs.sge.cluster import ROOT, GridEngine

_DEFAULT_SLOTS = 16


def format_fields(fields: Mapping[str, object]) -> str:
    return "".join(f"{key} {value}\n" for key, value in fields.items())


def parse_fields(text: str) -> dict[str, str]:
    """Read the `key value` lines that qconf prints."""
    rows = (row.split(None, 1) for row in text.replace("\\\n", "").splitlines() if row and row[0] != "#")
    return {row[0]: row[1] for row in rows}


def add_hosts(cluster: GridEngine) -> None:
    """The scheduler's settings, the complexes and the hosts: all that an execd needs to join."""
    cluster.call("qconf", "-as", cluster.hostname)
    load(
        cluster,
        "-Msconf",
        {
            **parse_fields(cluster.call("qconf", "-ssconf").stdout),
            "schedule_interval": "0:0:2",
            "flush_submit_sec": "1",
            "schedd_job_info": "true",
            "job_load_adjustments": "NONE",
            "queue_sort_method": "seqno",
        },
    )
    kept = [row for row in cluster.call("qconf", "-sc").stdout.splitlines() if not row.startswith("h_vmem ")]
    load(cluster, "-Mc", "\n".join(kept + scene.COMPLEXES) + "\n")
    unset = _none("load_scaling user_lists xuser_lists projects xprojects usage_scaling report_variables")
    load(cluster, "-Me", {"hostname": "global", "complex_values": "licence=1", **unset})
    for name, host in scene.HOSTS.items():
        values = f"slots={host.cores},h_vmem={host.memory_gib}G,exclusive=true,{host.complex_values}"
        load(cluster, "-Ae", {"hostname": name, "complex_values": values.rstrip(","), **unset})
    for name, members in scene.HOST_GROUPS.items():
        load(cluster, "-Ahgrp", {"group_name": name, "hostlist": members})


def add_policy(cluster: GridEngine) -> None:
    """Access lists, parallel environments, queues and quotas."""
    for name, members in scene.USER_SETS.items():
        load(cluster, "-Au", {"name": name, "type": "ACL", "fshare": 0, "oticket": 0, "entries": members})
    load(cluster, "-Aprj", {"name": "survey", "oticket": 0, "fshare": 0, "acl": "NONE", "xacl": "students"})
    load(cluster, "-Acal", {"calendar_name": "never", "year": "NONE", "week": "mon-sun=off"})
    for name, rule in scene.PARALLEL.items():
        load(cluster, "-Ap", parallel_environment(name, rule))
    add_queues(cluster, scene.QUEUES)
    cluster.call("qmod", "-d", *scene.DISABLED)
    add_quotas(cluster, scene.QUOTAS)


def add_queues(cluster: GridEngine, queues: Mapping[str, Mapping[str, str]]) -> None:
    template = parse_fields(cluster.call("qconf", "-sq").stdout)
    template.update(pe_list=" ".join(scene.PARALLEL), shell="/bin/sh", tmpdir=f"{ROOT}/tmp")
    for name, fields in queues.items():
        slots = fields.get("slots") or _slots(fields["hostlist"])
        load(cluster, "-Aq", {**template, "qname": name, **fields, "slots": slots})


def add_quotas(cluster: GridEngine, quotas: list[tuple[str, bool, list[str]]]) -> None:
    load(cluster, "-Arqs", "".join(_quota_set(*quota) for quota in quotas))


def load(cluster: GridEngine, option: str, content: str | Mapping[str, object]) -> None:
    """qconf's -A and -M options read a file."""
    (cluster.state / "qconf.in").write_text(content if isinstance(content, str) else format_fields(content))
    cluster.call("qconf", option, ROOT / "qconf.in")


def _none(keys: str) -> dict[str, str]:
    return dict.fromkeys(keys.split(), "NONE")


def parallel_environment(name: str, rule: str) -> dict[str, object]:
    return {
        "pe_name": name,
        "slots": 999,
        "allocation_rule": rule,
        "control_slaves": "FALSE",
        "job_is_first_task": "TRUE",
        "urgency_slots": "min",
        "accounting_summary": "FALSE",
        **_none("user_lists xuser_lists start_proc_args stop_proc_args qsort_args"),
    }


def _slots(hostlist: str) -> str:
    """Every queue offers all of a host's cores; the host's own `slots` stops the double booking."""
    while "@" in hostlist:
        hostlist = " ".join(scene.HOST_GROUPS.get(word, word) for word in hostlist.split())
    cores = {name: scene.HOSTS[name].cores for name in hostlist.split()}
    overrides = [f"[{name}={count}]" for name, count in cores.items() if count != _DEFAULT_SLOTS]
    return ",".join([str(_DEFAULT_SLOTS), *overrides])


def _quota_set(name: str, enabled: bool, rules: list[str]) -> str:
    limits = "".join(f"limit {rule}\n" for rule in rules)
    return f"{{\nname {name}\nenabled {enabled}\n{limits}}}\n"
