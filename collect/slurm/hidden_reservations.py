"""What jobs show of the reservations that PrivateData hides, and so whether one could hold a new job.

The dry run keeps off reserved nodes, which speaks only for those that it names. Maintenance on a whole partition
just moves its start time, and leaves no trace if the delay for waiting jobs is longer.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import records, usage
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import job_ends, nodes_of
from nodetop.collect.units import clock

_MARGIN = timedelta(minutes=1)


def add_maintenance(rows: Rows) -> None:
    """A job that waits for maintenance shows that it begins within that job's time, in the whole partition."""
    if not any(gap["fact"] == "reservations" for gap in rows.tables["gaps"]):
        return
    shortest: dict[str, Row] = {}
    for job in rows.tables["jobs"]:
        is_held = job["state"] == "pending" and "Reserved for maintenance" in (job["reason"] or "")
        if is_held and job["walltime_seconds"] and "," not in job["queue"] and not job.get("reservation"):
            known = shortest.get(job["queue"], job)
            shortest[job["queue"]] = min(known, job, key=lambda one: one["walltime_seconds"])
    for queue, job in shortest.items():
        latest = rows.capture.captured_at + timedelta(seconds=job["walltime_seconds"])
        name = f"the maintenance that holds job {job['job_id']}"
        rows.add("closed_periods", queue=queue, name=name, starts_at=latest, holds_back="all")


def _mean_minutes_left(qos: usage.QosUsage) -> Iterator[float]:
    """Of the CPUs in use under a QOS: of all, and of each user's."""
    counters = [(qos.pooled, "GrpTRESRunMins", "GrpTRES")]
    counters += [(record, "MaxTRESRunMinsPU", "MaxTRESPU") for record in qos.by_user.values()]
    for record, minutes, cpus in counters:
        if held := usage.used(record, cpus, "cpus"):
            yield (usage.used(record, minutes, "cpus") or 0) / held


def runs_until(accounting: Accounting, config: Config, now: datetime) -> datetime | None:
    """A time until which some job runs on, by the CPU-minutes that each QOS has still to come.

    Only priority/multifactor counts those down, once a period, and a UsageFactor scales them.
    """
    if not (accounting.usage and config.is_multifactor):
        return None
    plain = {qos["Name"] for qos in accounting.qos if records.decimal(qos.get("UsageFactor")) == 1}
    counted = (qos for name, qos in accounting.usage.qos.items() if name in plain)
    minutes = max((left for qos in counted for left in _mean_minutes_left(qos)), default=0)
    period = clock(config.values.get("PriorityCalcPeriod", "")) or 300
    return now + timedelta(seconds=min(minutes, 525_600) * 60 - period) if minutes else None


def _plans(settings: Settings) -> list[Row]:
    planned = (job for job in settings.table("jobs") if job["planned_nodes"] and job["expected_start_at"])
    return sorted(planned, key=lambda job: job["expected_start_at"])


def _open_until(queue: str, now: datetime, settings: Settings) -> datetime:
    """No job is started or planned across maintenance, so there is none while some job has the partition's nodes."""
    nodes = {node["node"] for node in nodes_of(queue, settings)}
    unseen = (row["runs_until"] for row in settings.table("scheduling") if row["runs_until"])
    until = max([now, *job_ends(queue, settings), *unseen])
    for job in settings.once(_plans):
        if job["expected_start_at"] <= until and nodes.intersection(job["planned_nodes"]):
            until = max(until, job["expected_start_at"] + timedelta(seconds=job["walltime_seconds"] or 0))
    return until


def _is_planned(named: set[str], end: datetime, partition: Row, settings: Settings) -> bool:
    """For a job that may go before this one, so that this one would need other nodes."""
    if any(gap["fact"] == "jobs" for gap in settings.table("gaps")):
        return any(node["is_planned"] for node in settings.table("nodes") if node["node"] in named)
    tier = partition["priority_tier"] or 0
    lower = {row["queue"] for row in settings.table("queues") if (row["priority_tier"] or 0) < tier}
    met = (
        job for job in settings.once(_plans) if job["expected_start_at"] < end and job["queue"] not in lower
    )
    return any(named.intersection(job["planned_nodes"]) for job in met)


def may_hold(request: Request, hosts: str, partition: Row, settings: Settings) -> bool:
    """For a start that the test put off. `hosts` are the nodes that it named."""
    if not any(gap["fact"] == "reservations" for gap in settings.table("gaps")):
        return False
    if not (seconds := request.walltime_seconds or partition["default_walltime_seconds"]):
        return True
    now = settings.table("snapshots")[0]["captured_at"]
    end = now + timedelta(seconds=seconds) + _MARGIN
    if _open_until(partition["queue"], now, settings) < end:
        return True
    return _is_planned(set(hostlist.expand(hosts)), end, partition, settings)
