"""What the start time of `sbatch --test-only` says about room.

It is the time at which the job would fit beside the running jobs, plus a delay in whole minutes: the CPU-minutes
of the partition's waiting jobs of no lower priority, over the partition's CPUs. The delay is a guess, and takes no
account of backfill. We can work it out from the job listing, and so recover the first part.
"""

from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.record import Output, Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm.members import job_ends

_CLOCK = timedelta(seconds=2)  # The answer is in whole seconds, by the controller's clock.
_SLACK_SECONDS = 120
# A setting of ours, where the controller's clock is seen to agree with this host's.
SAME_CLOCK = "_same_clock"


def _waiting(jobs: Iterable[Row]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = {}
    for job in jobs:
        for name in (job.get("queue") or "").split(",") if job["state"] == "pending" else ():
            found.setdefault(name, []).append(job)
    return found


def _delays(queue: Row, waiting: list[Row]) -> Iterator[tuple[float, float]]:
    """The least and the most minutes of delay, for each place that the job could have among those that wait."""
    cpus = queue["cpus_installed"]
    per_node = max(cpus // queue["nodes_declared"], 1)
    least = most = 0.0
    yield 0, 0
    for job in sorted(waiting, key=lambda job: -(job.get("priority") or 0)):
        minutes = (job.get("walltime_seconds") or inf) / 60
        asked, nodes = job.get("cpus") or 1, job.get("node_count")
        # A count of nodes that is not fixed is listed as an estimate, and Slurm uses the least.
        fewest = nodes if nodes and f"--nodes={nodes}-{nodes}" in job.get("flags", ()) else 1
        # A job that names several partitions counts in the one that it was last tried in.
        least += 0 if "," in job["queue"] or minutes == inf else max(asked, fewest * per_node) * minutes
        # Slurm can list a job with 2^32 - 1 nodes, and its size then overflows.
        most += max(asked, nodes * per_node) * minutes if nodes else inf
        yield least // cpus, most // cpus if most < inf else inf


def add_longest_delays(rows: Rows) -> None:
    """Once here, so that an ordinary dry run need not read every job."""
    if any(gap["fact"] == "jobs" for gap in rows.tables["gaps"]):
        return
    waiting = _waiting(rows.tables["jobs"])
    for queue in rows.tables["queues"]:
        if queue.get("cpus_installed") and queue.get("nodes_declared"):
            *_, (_, most) = _delays(queue, waiting.get(queue["queue"], []))
            queue["longest_delay_seconds"] = min(most * 60, 2**53)


def _span(output: Output) -> tuple[datetime, datetime]:
    """When the dry run was asked for, and answered."""
    assert output.started_at
    return output.started_at, output.started_at + timedelta(seconds=output.duration_seconds or 0)


def has_room(start: datetime, output: Output, queues: Iterable[Row]) -> bool | None:
    """Whether the job fits now. None where the start time may be now plus a delay."""
    _, answered = _span(output)
    if start <= answered + _CLOCK:
        return True
    delays = (queue.get("longest_delay_seconds") for queue in queues)
    late = (start - answered).total_seconds() - _SLACK_SECONDS
    return False if all(longest is not None and late > longest for longest in delays) else None


def _minutes_after(start: datetime, first: datetime, last: datetime) -> float | None:
    """The whole minutes by which the start follows some moment in this span, if it does."""
    minutes = (start - first).total_seconds() // 60
    return minutes if minutes * 60 >= (start - last).total_seconds() else None


def _lateness(start: datetime, output: Output) -> float | None:
    """The whole minutes by which the start follows the dry run. None if it has other seconds, as a job's end does."""
    asked, answered = _span(output)
    return _minutes_after(start, asked - _CLOCK, answered + _CLOCK)


def awaits_an_end(start: datetime, output: Output, settings: Settings) -> bool:
    return SAME_CLOCK in settings and _lateness(start, output) is None


def is_only_delayed(start: datetime, output: Output, queue: Row, settings: Settings) -> bool | None:
    """Whether the start time is now plus a delay, and not some job's end plus one. None if it could be either.

    Where jobs are hidden only its seconds tell, and a job's end has the same ones about one time in fifteen.
    """
    _, answered = _span(output)
    if (late := _lateness(start, output)) is None:
        return False
    if queue.get("longest_delay_seconds") is None:
        return True
    delays = list(_delays(queue, _waiting(settings.table("jobs")).get(queue["queue"], [])))

    def is_delay(minutes: float | None) -> bool:
        return minutes is not None and any(least <= minutes <= most for least, most in delays)

    ends = job_ends(queue["queue"], settings) | {row["ends_at"] for row in settings.table("reservations")}
    later = (_minutes_after(start, end, end + timedelta(seconds=1)) for end in ends if end and end > answered)
    return (is_delay(late) and not any(map(is_delay, later))) or None
