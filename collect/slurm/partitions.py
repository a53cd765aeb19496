"""`scontrol show partition`: queues, their nodes, their access lists and their own limits."""

import re
from collections.abc import Mapping

from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import coverage, records, topology
from nodetop.collect.slurm.accounting import THRESHOLD_FLAG, Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.queue_nodes import Pairs
from nodetop.collect.slurm.records import Fields, mebibytes, names, value
from nodetop.collect.units import clock, count

_ACCEPTS_AND_STARTS = {
    "UP": (True, True),
    "DOWN": (True, False),
    "DRAIN": (False, True),
    "INACTIVE": (False, False),
}


def read_partitions(text: str) -> list[Fields]:
    found = [records.fields(record) for record in records.split(text, "PartitionName=")]
    if not found and "No partitions in the system" not in text:
        raise ValueError("it printed no partition")
    if found and not (text.endswith("\n") and {"MaxMemPerNode", "MaxMemPerCPU"} & found[-1].keys()):
        # Its memory settings are lost, so its state is not to be trusted either.
        found[-1].pop("State", None)
    # slurm.conf may spell a QOS in any case. Everywhere else it is in lower case.
    for partition in found:
        for key in ("QoS", "AllowQos", "DenyQos"):
            if partition.get(key, "ALL") not in ("ALL", "N/A"):
                partition[key] = partition[key].lower()
    return found


def unix_groups(partitions: list[Fields]) -> set[str]:
    return {group for partition in partitions for group in names(partition.get("AllowGroups"))} - {"ALL"}


def memory_setting(partition: Fields, config: Config, prefix: str) -> tuple[int | None, int | None]:
    """Per CPU and per node. The partition's setting wins over the cluster's."""
    for source in (partition, config.values):
        per_cpu, per_node = (mebibytes(source.get(f"{prefix}MemPer{unit}")) for unit in ("CPU", "Node"))
        if per_cpu or per_node:
            return per_cpu, per_node
    return None, None


def caps_node_memory(partition: Fields, config: Config) -> bool:
    return bool(memory_setting(partition, config, "Max")[1])


def _billing(partition: Fields, config: Config) -> Row:
    listed = re.findall(
        r"([\w/:.@-]+)=([0-9]{1,9}(?:\.[0-9]*)?|\.[0-9]+)([kmgtp]?)",
        partition.get("TRESBillingWeights", "").lower(),
    )
    if not listed:
        return {}
    weights = {records.resource_of(name): float(amount) for name, amount, _ in listed}
    unit = next((unit for name, _, unit in listed if name == "mem"), "") or "m"
    flags = config.values.get("PriorityFlags", "")
    return {
        "billing_per_cpu": weights.pop("cpus", 0),
        "billing_per_gib": weights.pop("memory_bytes", 0) * 1024.0 ** (2 - "kmgtp".index(unit)),
        "billing_per_accelerator": weights.pop("accelerators", 0),
        "billing_per_node": weights.pop("nodes", 0),
        "billing_weights": weights,
        "bills_largest": "MAX_TRES" in flags,
        "bills_devices_apart": "MAX_TRES_GRES" in flags,
    }


def _doubts(partition: Fields, config: Config) -> Row:
    unmodelled = [*config.unmodelled, *coverage.in_force(coverage.PARTITION_FIELDS, partition)]
    hosts = partition.get("AllocNodes", "ALL")
    return {
        "unmodelled": unmodelled,
        "submit_hosts": None if hosts == "ALL" else hosts,
    }


def _queue(partition: Fields, config: Config, accounting: Accounting) -> Row:
    accepts, starts = _ACCEPTS_AND_STARTS.get(partition.get("State", ""), (None, None))
    per_cpu, per_node = memory_setting(partition, config, "Def")
    defaults = records.fields(
        f"{partition.get('JobDefaults')} {config.values.get('JobDefaults')}".replace(",", " ")
    )
    whole = "EXCLUSIVE" in (partition.get("OverSubscribe"), partition.get("Shared"))
    whole = whole or partition.get("Exclusive") in ("NODE", "TOPO") or config.gives_whole_nodes
    capped = (count(partition.get("MaxCPUsPerNode")) or 0) * (count(partition.get("TotalNodes")) or 0)
    own_block = partition.get("ExclusiveTopo") == "YES" or partition.get("Exclusive") == "TOPO"
    one_user = partition.get("ExclusiveUser") == "YES" or partition.get("Exclusive") == "USER"
    if not per_cpu and not per_node and config.enforces_memory:
        # The job gets all of a node's. If the cluster's default is not known, it is at most the maximum.
        per_cpu, per_node = (None, None) if config.values else memory_setting(partition, config, "Max")
        per_node = None if per_cpu else per_node or 0
    return {
        "queue": partition["PartitionName"],
        "state": partition.get("State"),
        "accepts_jobs": accepts,
        "starts_jobs": starts,
        "is_down": partition.get("State") == "DOWN",
        "is_hidden": partition.get("Hidden") == "YES",
        "is_default": partition.get("Default") == "YES",
        "nodes_declared": count(partition.get("TotalNodes")),
        "cpus_installed": count(partition.get("TotalCPUs")),
        "cpus_declared": min(filter(None, [count(partition.get("TotalCPUs")), capped]), default=None),
        "needs_reservation": partition.get("ReqResv") == "YES",
        "sharing": "node" if whole else "user" if one_user else "shared",
        "takes_whole_blocks": own_block,
        "topology": topology.of_partition(partition, config),
        "is_default_time_unchecked": True,
        "default_walltime_seconds": clock(partition.get("DefaultTime")),
        "default_memory_per_cpu_bytes": per_cpu,
        "default_memory_per_node_bytes": per_node,
        "default_memory_per_accelerator_bytes": mebibytes(defaults.get("DefMemPerGPU")),
        "default_cpus_per_accelerator": count(defaults.get("DefCpuPerGPU")),
        "default_min_nodes": count(partition.get("MinNodes")),
        "default_max_nodes": count(partition.get("MaxNodes")),
        "max_memory_per_cpu_bytes": memory_setting(partition, config, "Max")[0],
        "priority_tier": count(partition.get("PriorityTier")),
        "preempts_lower_tiers": config.preempts_by("partition_prio"),
        "keeps_order": config.values.get("SchedulerType") == "sched/builtin",
        **_billing(partition, config),
        **_doubts(partition, config),
        "alternate": value(partition, "Alternate"),
        "is_searched": accepts is not False or not value(partition, "Alternate"),
        "limit_factor": accounting.limit_factors.get(partition.get("QoS", "")),
        "rejects_over_limit": partition.get("QoS") in accounting.qos_with("DenyOnLimit"),
        "enforce_part_limits": config.partition_limits,
        "always_checks_groups": config.always_checks_groups,
        "rejects_too_many_nodes": (24, 11) <= config.version < (25, 11, 2),
        # From 24.11 a partition that is DOWN hides whatever else keeps a job from its nodes.
        "when_unfit": "stuck"
        if partition.get("State") == "DOWN" and config.version >= (24, 11)
        else "rejected",
    }


def _add_access(rows: Rows, partition: Fields, config: Config, accounting: Accounting) -> None:
    queue = partition["PartitionName"]
    lists = [
        ("AllowGroups", "groups"),
        ("AllowAccounts", "accounts"),
        ("DenyAccounts", "accounts"),
        ("AllowQos", "qos"),
        ("DenyQos", "qos"),
    ]
    for key, column in lists:
        written = partition.get(key, "ALL")
        if written == "ALL" or (key.startswith("Deny") and not names(written)):
            continue
        members = [name for name in names(written) if name.lower() != "none"]
        if column == "accounts":
            members = [name.lower() for name in members]
            if config.version >= (23, 2):
                members = [child for name in members for child in accounting.family(name)]
        is_refused = column == "groups" and config.always_checks_groups
        outcome = "rejected" if is_refused else config.over_partition_limit
        effect = "allow" if key.startswith("Allow") else "deny"
        rule = {"effect": effect, column: members, "outcome": outcome, "detail": f"{key}={written}"}
        rows.add("access_rules", queue=queue, **rule)
    for key, effect in (("RootOnly", "allow"), ("DisableRootJobs", "deny")):
        if partition.get(key) == "YES":
            rule = {"effect": effect, "users": ["root"], "outcome": "rejected", "detail": f"{key}=YES"}
            rows.add("access_rules", queue=queue, **rule)


def _add_limits(rows: Rows, partition: Fields, config: Config, accounting: Accounting) -> None:
    queue = partition["PartitionName"]
    least_nodes = count(partition.get("MinNodes"))
    # Once a job is accepted, Slurm checks either its QOS's threshold or its memory.
    skips_memory = THRESHOLD_FLAG if config.partition_limits == "NO" else ""
    limits = [
        ("MaxTime", "walltime_seconds", "job", clock(partition.get("MaxTime")), "PartitionTimeLimit"),
        ("MaxNodes", "nodes", "job", count(partition.get("MaxNodes")), "PartitionMaxNodes"),
        ("MinNodes", "nodes", "job_min", least_nodes if least_nodes != 1 else None, "PartitionMinNodes"),
        ("MaxMemPerNode", "memory_bytes", "node", memory_setting(partition, config, "Max")[1], skips_memory),
    ]
    for key, resource, measure, amount, waiver in limits:
        unreadable = key == "MaxTime" and amount is None and value(partition, key) not in (None, "UNLIMITED")
        if amount or unreadable or (amount == 0 and key == "MaxNodes"):
            rows.add(
                "limits",
                limit_id=f"partition:{queue}:{key}",
                name=f"{queue}:{key}",
                resource=resource,
                measure=measure,
                amount=amount,
                queues=[queue],
                qos_excluded=accounting.qos_with(waiver),
                when_too_big=config.over_partition_limit if partition.get("State") != "DOWN" else "stuck",
                is_checked_first=resource == "nodes" or config.version < (24, 11),
            )


def _members(partition: Fields, named_by: Mapping[str, list[str]]) -> list[str]:
    listed = value(partition, "Nodes") or ""
    try:
        return list(named_by) if listed == "ALL" else hostlist.expand(listed)
    except ValueError:
        return [node for node, queues in named_by.items() if partition["PartitionName"] in queues]


def add_partitions(
    rows: Rows,
    partitions: list[Fields],
    named_by: Mapping[str, list[str]],
    config: Config,
    accounting: Accounting,
    pairs: Pairs,
) -> None:
    """`named_by` has the partitions that each node says it is in."""
    for partition in partitions:
        queue = rows.add("queues", **_queue(partition, config, accounting))
        name, members = queue["queue"], _members(partition, named_by)
        known = [node for node in members if node in named_by]
        queue["is_node_list_partial"] = len(known) < len(members) and not named_by
        rows.tables["queue_nodes"] += pairs.of(partition, known)
        _add_access(rows, partition, config, accounting)
        _add_limits(rows, partition, config, accounting)
        if queue["accepts_jobs"] is None:
            rows.gap(
                "queues", "damaged", f"the partition listing is cut off or unreadable in {name}", queue=name
            )

    # A partition that only the nodes name is real, but nothing is known of its state.
    unlisted = {queue for queues in named_by.values() for queue in queues}
    for name in sorted(unlisted - {partition["PartitionName"] for partition in partitions}):
        rows.add("queues", queue=name, when_unfit="rejected")
        rows.tables["queue_nodes"] += [
            {"queue": name, "node": n} for n, queues in named_by.items() if name in queues
        ]
        if partitions:
            rows.gap("queues", "damaged", f"nodes name the partition {name}, which is not listed", queue=name)
