"""What the start time of `sbatch --test-only` says about room.

It is the time at which the job would fit beside the running jobs, plus a delay in whole minutes: the CPU-minutes
of the partition's waiting jobs of no lower priority, over the partition's CPUs. The delay is a guess, and takes no
account of backfill. We can work it out from the job listing, and so recover the first part.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.record import Output, Row

_CLOCK_SECONDS = 2  # The answer is in whole seconds, by the controller's clock.
_SLACK_SECONDS = 120


def _delays(queue: Row, cpus: float, jobs: list[Row]) -> Iterator[tuple[float, float]]:
    """The least and the most minutes of delay, for each place that the job could have among those that wait."""
    per_node = max(cpus // queue["nodes_declared"], 1)
    least = most = 0.0
    yield 0, 0
    for job in sorted(jobs, key=lambda job: -(job["priority"] or 0)):
        queues = (job["queue"] or "").split(",")
        if job["state"] == "pending" and queue["queue"] in queues:
            minutes = (job["walltime_seconds"] or inf) / 60
            size = max(job["cpus"] or 1, (job["node_count"] or 1) * per_node) * minutes
            # A job that names several partitions counts in the one that it was last tried in.
            least += 0 if len(queues) > 1 or minutes == inf else size
            most += size
            yield least // cpus, most // cpus if most < inf else inf


def has_room(start: datetime, output: Output, partition: str | None, settings: Settings) -> bool | None:
    """Whether the job fits now. None where the start time could mean either."""
    assert output.started_at
    margin = timedelta(seconds=_CLOCK_SECONDS)
    asked, answered = output.started_at, output.started_at + timedelta(seconds=output.duration_seconds or 0)
    if start <= answered + margin:
        return True
    queue = next((row for row in settings.table("queues") if row["queue"] == partition), None)
    cpus = queue and queue["cpus_installed"]
    if not (queue and cpus and queue["nodes_declared"]):
        return None
    if any(gap["fact"] == "jobs" for gap in settings.table("gaps")):
        return None
    jobs = list(settings.table("jobs"))
    delays = list(_delays(queue, cpus, jobs))
    if (start - answered).total_seconds() > delays[-1][1] * 60 + _SLACK_SECONDS:
        return False

    def is_delay_after(first: datetime, last: datetime) -> bool:
        minutes = (start - first).total_seconds() // 60
        return minutes * 60 >= (start - last).total_seconds() and any(a <= minutes <= b for a, b in delays)

    nodes = {pair["node"] for pair in settings.table("queue_nodes") if pair["queue"] == partition}
    here = {share["job_id"] for share in settings.table("allocations") if share["node"] in nodes}
    ends = {job["ends_at"] for job in jobs if job["job_id"] in here}
    ends |= {row["ends_at"] for row in settings.table("reservations")}
    is_now = is_delay_after(asked - margin, answered + margin)
    is_later = any(is_delay_after(end, end + timedelta(seconds=1)) for end in ends if end and end > answered)
    return True if is_now and not is_later else None
