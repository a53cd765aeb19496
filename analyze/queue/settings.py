"""A row of `scheduling`, and what follows from it for one job."""

from dataclasses import dataclass

from nodetop.analyze.queue.jobs import YEAR
from nodetop.collect.record import Row


@dataclass(frozen=True)
class Settings:
    """queries/tables/scheduling.sql describes each field. Times are seconds since 1970."""

    now: float
    has_ordered_pass: bool
    has_backfill: bool
    pass_seconds: int
    window_seconds: int
    resolution_seconds: int
    rounds_ends_up: bool
    has_exact_starts: bool
    batch_growth_seconds: int | None
    slots_of_running_jobs: int
    unfilled_nodes: list[str]
    plans_per_array: int
    plans_each_queue: bool
    plans_licenses: bool
    plans_overlook_shares: bool
    plans_others_nodes: bool
    least_priority_to_hold: float
    least_wait_to_hold_seconds: int
    limits_close_queues: bool
    flexible_jobs_close_queues: bool
    unplanned_qos: list[str]
    unplanned_ignores_plans: bool
    marked_plans: str | None

    def is_recent(self, time: float) -> bool:
        """Whether no whole pass need have run since."""
        return time > self.now - self.pass_seconds

    def rounded(self, time: float) -> float:
        return time - time % self.resolution_seconds

    def backfill_seconds(self, job: Row) -> float:
        """Backfill goes by --time-min, and takes a NoReserve job for one that will be preempted in time."""
        if self.unplanned_ignores_plans and job["qos"] in self.unplanned_qos:
            return 60
        return float(min(job["min_walltime_seconds"] or YEAR, job["walltime_seconds"] or YEAR))

    def most_plans(self, tasks: int) -> int:
        return min(tasks, max(self.plans_per_array, 1))

    def slot(self, start: float, seconds: float) -> tuple[float, float]:
        """The period that backfill keeps for a plan."""
        step, begin = self.resolution_seconds, self.rounded(start)
        return begin, max(self.rounded(start + seconds + (step - 1) * self.rounds_ends_up), begin + step)

    def may_hold(self, job: Row) -> bool:
        """bf_min_prio_reserve or a MinPrioThresh, and bf_min_age_reserve."""
        least = job.get("least_priority_to_hold") or self.least_priority_to_hold
        waited = max(self.now - job["eligible"], 0)
        return bool(job["priority"] >= least and waited >= self.least_wait_to_hold_seconds)
