"""SchedulerType and SchedulerParameters: how the main scheduler and backfill treat a waiting job."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from math import inf

from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import constraint, gres, last_pass, reasons, unfilled
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.hidden_reservations import runs_until
from nodetop.collect.slurm.last_pass import LastPass
from nodetop.collect.slurm.records import Fields, mebibytes, names, value
from nodetop.collect.slurm.reservations import draw_in
from nodetop.collect.slurm.usage import Usage
from nodetop.collect.units import LARGEST_COUNT, clock, count

Ends = list[tuple[list[str], datetime | None]]  # The nodes of each job that has ended, and when.
_SLOWEST_JOBS_PER_SECOND = 50  # Of backfill, for how long a pass can take.

_DEPTH_LIMITS: dict[str, Row] = {
    "partition_job_depth": {"counts": "ordered", "per_queue": True},
    "bf_max_job_user_part": {"counts": "seen", "per_user": True, "per_queue": True},
    "bf_max_job_part": {"counts": "seen", "per_queue": True},
    "bf_max_job_assoc": {"counts": "seen", "per_user": True, "per_account": True},
    "bf_max_job_user": {"counts": "seen", "per_user": True, "per_default_account": True},
    "bf_job_part_count_reserve": {"counts": "plans", "per_queue": True},
    "bf_max_job_test": {"counts": "tried"},
    "bf_node_space_size": {"counts": "slots"},
}

# Limits on counts of jobs and on time are checked before backfill counts the job, except with assoc_limit_stop.
_CHECKED_EARLY = r"(?:QOS|Assoc|Max)\w*(?:(?<!Per)Jobs?Limit|JobsPer|Wall)"
# A job with a list of partitions can show such a reason from one of them, and wait for room in another.
_OF_ONE_QUEUE = re.compile(r"Partition|MaxMemPerLimit|(?:Account|QOS)NotAllowed")
# By the job's Reason.
_TURNS = (
    (f"(?:None|Priority|Resources)$|Nodes.required|{reasons.NO_TOPOLOGY}", "room"),
    (r"ReqNodeNotAvail|Reservation$", "nodes"),
    (r"Licenses", "licenses"),
    (f"{_CHECKED_EARLY}|QOSNotAllowed|QOSUsageThreshold", None),
    (r"QOS|Assoc|Max\w+PerAccount", "limit"),
)


def _number(parameters: Fields, name: str, default: int, least: int = 0, most: int = LARGEST_COUNT) -> int:
    """Slurm takes the default for a value that is out of range."""
    digits = re.match(r"-?[0-9]{1,10}", parameters.get(name, ""))
    return int(digits[0]) if digits and least <= int(digits[0]) <= most else default


def _running_slots(rows: Rows, window: int, step: int) -> int:
    """bf_running_job_reserve enters the running jobs that hold whole nodes or licences in backfill's table."""
    last = rows.capture.captured_at.timestamp() + window
    ends = {
        job["ends_at"].timestamp()
        for job in rows.tables["jobs"]
        if job.get("ends_at")
        and (
            job.get("sharing") == "node"
            or any(name.startswith("license:") for name in job.get("resources", ()))
        )
    }
    return len({end // step for end in ends if end < last})


def _stop_at_limits(rows: Rows, partitions: list[Fields], accounting: Accounting) -> None:
    """Under assoc_limit_stop, a job that waits at a QOS's Grp limit also holds back that QOS's later jobs."""
    pooled = {qos["Name"] for qos in accounting.qos if any(qos[key] for key in qos if key.startswith("Grp"))}
    with_pool = {partition["PartitionName"] for partition in partitions if partition.get("QoS") in pooled}
    for job in rows.tables["jobs"]:
        if job["state"] == "pending" and job["reason"].startswith("QOSGrp"):
            job["turn"] = "queue limit" if job["queue"] in with_pool else "QOS limit"
        elif job["state"] == "pending" and re.match(_CHECKED_EARLY, job["reason"]):
            job["turn"] = "limit"


def _is_barred(job: Row, limits: list[Row], lists: list[Row]) -> bool:
    """By a partition's own limits on time and nodes, and its lists of accounts and QOS."""
    asked = {
        "walltime_seconds": job.get("min_walltime_seconds") or job.get("walltime_seconds"),
        "nodes": job.get("node_count"),
    }
    return any(
        (asked.get(limit["resource"]) or 0) > (limit["amount"] or inf)
        and job["qos"] not in limit["qos_excluded"]
        for limit in limits
        if limit["measure"] == "job"
    ) or any(
        (job[own] in rule[column]) != (rule["effect"] == "allow")
        for rule in lists
        for own, column in (("account", "accounts"), ("qos", "qos"))
        if job[own] and column in rule
    )


def _bar_queues(rows: Rows) -> None:
    """A job that names several partitions shows one reason, and is not tried in those that rule it out."""
    limits, lists = defaultdict(list), defaultdict(list)
    for limit in rows.tables["limits"]:
        if limit["limit_id"].startswith("partition:"):
            limits[limit["queues"][0]].append(limit)
    for rule in rows.tables["access_rules"]:
        lists[rule.get("queue")].append(rule)
    for job in rows.tables["jobs"]:
        if job["state"] == "pending" and "," in (job["queue"] or ""):
            job["barred_queues"] = [
                q for q in job["queue"].split(",") if _is_barred(job, limits[q], lists[q])
            ]


def _set_thresholds(rows: Rows, partitions: list[Fields], accounting: Accounting) -> None:
    """MinPrioThresh, like any limit: the partition's QOS, the job's, then its association. Of a list, the first's."""
    usage, first = accounting.usage or Usage(), accounting.qos_with("OverPartQOS")
    of_qos = {name: count(qos.pooled.get("MinPrioThresh")) for name, qos in usage.qos.items()}
    of_user = {key: count(record.get("MinPrioThresh")) for key, record in usage.associations.items()}
    if not (any(of_qos.values()) or any(of_user.values())):
        return
    of_queue = {p["PartitionName"]: of_qos.get(p.get("QoS", "")) for p in partitions}
    for job in (job for job in rows.tables["jobs"] if job["state"] == "pending"):
        queue, own = (job["queue"] or "").partition(",")[0], of_qos.get(job["qos"])
        who = job["account"], job["user_name"]
        job["least_priority_to_hold"] = (
            (own if job["qos"] in first else None)
            or of_queue.get(queue)
            or own
            or of_user.get((*who, queue), of_user.get((*who, "")))
        )


def _depth_limits(given: Fields, has_backfill: bool, last: LastPass | None) -> list[Row]:
    tested = _number(given, "bf_max_job_test", 500, 1, 1_000_000)
    amounts = {name: _number(given, name, 0) for name in _DEPTH_LIMITS} | {
        "bf_max_job_test": tested,
        "bf_node_space_size": _number(given, "bf_node_space_size", tested, 2, 2_000_000),
    }
    return [
        {"name": name, "amount": amounts[name], "used": last and last.used.get(name), **scope}
        for name, scope in _DEPTH_LIMITS.items()
        if amounts[name] and (has_backfill or scope["counts"] == "ordered")
    ]


def _most_tries(rows: Rows, per_array: int) -> int:
    """How often backfill can count the listed jobs. Hidden ones decide how many tasks of an array get a plan."""
    return sum(
        max(min(job.get("job_count", 1), per_array), 1) if job.get("turn") in ("room", "nodes") else 1
        for job in rows.tables["jobs"]
        if job["state"] == "pending"
    )


def _marked_plans(
    given: Fields, config: Config, limits: list[Row], last: LastPass | None, own_tries: int
) -> str | None:
    """Which nodes would be PLANNED if a job that we cannot see were to hold a new one back from them.

    None unless the last pass ran to the end of the queue without a pause, and plans are all that others' jobs hold.
    """
    if not (config.has_backfill and last) or given.keys() & {"assoc_limit_stop", "bf_licenses"}:
        return None
    shared = [row for row in limits if row["counts"] not in ("ordered", "plans") and not row.get("per_user")]
    if any(row["used"] is None or row["used"] >= row["amount"] for row in shared):
        return None
    if any(own_tries >= row["amount"] for row in limits if row.get("per_user")):
        return None
    pause = min(
        _number(given, "bf_yield_interval", 2_000_000, 1), 10**6 * _number(given, "bf_max_time", 30, 1)
    )
    if last.microseconds >= pause or config.version < (21, 8):
        return None
    return "idle" if config.version < (24, 11, 4) else "any"


def add_scheduling(
    rows: Rows,
    partitions: list[Fields],
    config: Config,
    accounting: Accounting,
    held: Mapping[str, list[Holding]],
) -> None:
    if "SchedulerType" not in config.values:
        return
    words = names(config.values.get("SchedulerParameters", "").lower().replace(" ", ""))
    given = {name: text for name, _, text in (word.partition("=") for word in reversed(words))}
    has_backfill = config.has_backfill
    if has_backfill:
        pause = _number(given, "bf_interval", 30, 1, 10800)
        longest = (
            1 + sum(job["state"] == "pending" for job in rows.tables["jobs"]) // _SLOWEST_JOBS_PER_SECOND
        )
        pass_seconds = pause + min(longest, _number(given, "bf_max_time", pause, 1, 3600))
    else:
        pass_seconds = _number(given, "sched_interval", 60) + _number(given, "max_sched_time", 2)
    window, step = (
        60 * _number(given, "bf_window", 1440, 1, 43200),
        _number(given, "bf_resolution", 60, 1, 3600),
    )
    last = last_pass.read(rows)
    limits = _depth_limits(given, has_backfill, last)
    for limit in limits:
        rows.add("depth_limits", **limit)
    per_array = _number(given, "bf_max_job_array_resv", 20, most=1000)
    enters_running = given.keys() & {"bf_running_job_reserve", "bf_licenses"}
    beside_running = unfilled.beside_topo_jobs(held, config) if enters_running else []
    hides_jobs = any((gap["fact"], gap["cause"]) == ("jobs", "hidden") for gap in rows.tables["gaps"])
    rows.add(
        "scheduling",
        has_ordered_pass=given.get("sched_interval") != "-1",
        has_backfill=has_backfill,
        pass_seconds=pass_seconds,
        window_seconds=window,
        resolution_seconds=step,
        slots_of_running_jobs=_running_slots(rows, window, step) if enters_running else 0,
        unfilled_nodes=beside_running + unfilled.behind_reserved_gpus(rows, config),
        plans_licenses=has_backfill and "bf_licenses" in given,
        plans_overlook_shares=config.is_before((25, 5)),
        plans_others_nodes=config.version >= (24, 11),
        rounds_ends_up=config.version >= (24, 11),
        has_exact_starts=config.version >= (24, 11),
        batch_growth_seconds=_number(given, "bf_window_linear", 0) or None,
        plans_per_array=per_array,
        plans_past_throttle=config.is_before((23, 2, 4)),
        plans_each_queue="bf_one_resv_per_job" not in given,
        least_priority_to_hold=_number(given, "bf_min_prio_reserve", 0, most=2**32),
        least_wait_to_hold_seconds=_number(given, "bf_min_age_reserve", 0, most=30 * 86400),
        limits_close_queues="assoc_limit_stop" in given,
        flexible_jobs_close_queues=config.version >= (24, 11),
        unplanned_qos=accounting.qos_with("NoReserve"),
        unplanned_ignores_plans=config.preempts,
        marked_plans=_marked_plans(given, config, limits, last, _most_tries(rows, per_array))
        if hides_jobs
        else None,
        runs_until=runs_until(accounting, config, rows.capture.captured_at) if hides_jobs else None,
    )
    _bar_queues(rows)
    if "bf_allow_magnetic_slot" in given and config.version >= (24, 11):
        draw_in(rows)
    if config.enforces("limits"):
        _set_thresholds(rows, partitions, accounting)
    if "assoc_limit_stop" in given:
        _stop_at_limits(rows, partitions, accounting)


@cache
def _turn(reason: str) -> str | None:
    return next((turn for pattern, turn in _TURNS if re.match(pattern, reason)), None)


@lru_cache(maxsize=4096)
def _selector(features: str) -> constraint.Selector | None:
    """Brackets and counts only narrow the choice among the nodes that have any of their features."""
    return constraint.read(features) or constraint.read("|".join(constraint.features(features)))


def waiting_columns(job: Fields) -> Row:
    """What it takes to place a waiting job as Slurm would."""
    reason = job.get("Reason", "None")
    is_tried = value(job, "SchedNodeList") or (
        "," in job.get("Partition", "") and _OF_ONE_QUEUE.match(reason)
    )
    columns: Row = {"turn": _turn(reason) or ("limit" if is_tried else None)}
    if columns["turn"] is None:
        return columns
    columns |= {
        "max_node_count": count(job.get("NumNodes", "").partition("-")[2]),
        "node_cpus": count(job.get("MinCPUsNode")),
        "task_count": count(job.get("NumTasks")),
        "tries": len(job.get("QOS", "").split(",")) * (2 if value(job, "Prefer") else 1),
        "max_running": count(job.get("ArrayTaskThrottle")) or None,
    }
    if per_node := count(job.get("NtasksPerN:B:S:C", "").partition(":")[0]):
        columns["node_cpus"] = max(columns["node_cpus"] or 1, per_node * (count(job.get("CPUs/Task")) or 1))
    if "MinMemoryNode" in job and "MemPerTres" not in job:
        columns["node_memory_bytes"] = mebibytes(job["MinMemoryNode"])
    if (shortest := value(job, "TimeMin")) and not value(job, "Deadline"):
        columns["min_walltime_seconds"] = clock(shortest)
    if features := value(job, "Features"):
        columns["selector"] = _selector(features)
    for key, column in (("ReqNodeList", "required_nodes"), ("ExcNodeList", "excluded_nodes")):
        if listed := value(job, key):
            with suppress(ValueError):
                columns[column] = hostlist.expand(listed)
    for key in ("TresPerJob", "TresPerTask", "TresPerSocket", "TresPerNode"):
        for wanted in gres.read(job.get(key)):
            if wanted.name == "gpu":
                columns["accelerator_kind"] = wanted.kind
                columns["node_accelerators"] = wanted.amount if key != "TresPerJob" else 1
    return columns


def mark_freed(rows: Rows, ends: Ends) -> None:
    """LastBusyTime moves only when a node's last job ends, but any job stays listed for MinJobAge."""
    nodes = {node["node"]: node for node in rows.tables["nodes"]}
    for hosts, end in ends:
        for node in filter(None, map(nodes.get, hosts)):
            node["freed_at"] = max(filter(None, [node.get("freed_at"), end]), default=None)
