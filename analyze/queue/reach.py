"""How far into the queue backfill gets, from its limits and from what the scheduler lists of its last pass."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.nodes import Nodes
from nodetop.analyze.queue.settings import Settings
from nodetop.collect.record import Row

_LONG_QUEUE = 200  # Backfill gets through fewer jobs than this without a pause.


class End(NamedTuple):
    """Backfill looks at no job from this place on."""

    place: float
    limit: Row | None = None  # The row of `depth_limits`, if one is the cause.


def _used_short_of(limit: Row | None) -> float:
    """What the last pass counted, if it is known not to have ended at this limit; otherwise infinity."""
    return limit["used"] if limit and limit["used"] is not None and limit["used"] < limit["amount"] else inf


def _furthest(jobs: Sequence[Row], tries: Row) -> int:
    """Where a pass that used up its tries can have ended. Only the plans of an array's tasks take it past the
    limit, so those that are listed behind the last such array are then left from an earlier pass."""
    arrays = [place for place, job in enumerate(jobs) if job["job_count"] > 1 and job["listed_start"]]
    return arrays[-1] + 1 if arrays and tries["used"] > tries["amount"] else len(jobs)


class Reach:
    def __init__(self, settings: Settings, jobs: Sequence[Row], depth: Depth, nodes: Nodes) -> None:
        self._settings, self._depth = settings, depth
        self._tries, self._slots = depth.least("tried"), depth.least("slots")
        self._tries_left = _used_short_of(self._tries)
        # A job that names several queues may have got its start in the first of them.
        firsts = {job["job_id"]: n for n, job in reversed(list(enumerate(jobs))) if nodes.is_listed_here(job)}
        self.last_listed = max(firsts.values(), default=-1)  # The last pass got at least this far.
        listed = (job["eligible"] for job in jobs if job["listed_start"] and settings.has_backfill)
        self._began_after = max((time for time in listed if time <= settings.now), default=-inf)
        most = sum(min(job["job_count"], settings.plans_per_array) + job["tries"] - 1 for job in jobs)
        self.may_run_out = bool(self._tries and most + 1 >= self._tries["amount"])
        self.end = End(inf if settings.has_backfill else 0)
        if self._tries and self.may_run_out and (self._tries["used"] or 0) >= self._tries["amount"]:
            self.end = End(min(self.end.place, _furthest(jobs, self._tries)), self._tries)

    def is_new(self, place: int, job: Row) -> bool:
        """Whether no pass need have seen the job. One has, if it gave a start to a job as recent and further back."""
        is_seen = place <= self.last_listed and job["eligible"] <= self._began_after
        return self._settings.is_recent(job["eligible"]) and not is_seen

    def includes(self, place: int, job: Row) -> bool:
        if self.last_listed < place < self.end.place and (
            job["is_deep"] or self._depth.reached("tried", job, place)
        ):
            self.end = End(place, self._tries)
        return place < self.end.place

    def count_try(self, place: int, job: Row) -> None:
        """The jobs that the last pass saw count for no more tries than the scheduler says that it made."""
        if not self.is_new(place, job):
            if not self._tries_left:
                return
            self._tries_left -= 1
        self._depth.count("tried", job, place)

    def count_looks(self, place: int, job: Row, looks: int) -> None:
        """Count tries that we make no plan for, as far as backfill's limits let it make them."""
        for _ in range(looks):
            if self._depth.reached("seen", job, place + 1):
                return
            self._depth.count("seen", job, place)
            self.count_try(place, job)

    def ends_at_full_table(self, place: int, job: Row, slots_made: int) -> bool:
        """Whether the pass ends for want of a slot for this job's plan."""
        had_slot = _used_short_of(self._slots) < inf and not self.is_new(place, job)
        if had_slot or place < self.last_listed or not self._slots or slots_made < self._slots["amount"]:
            return False
        self.end = End(place + 1, self._slots)
        return True

    def ends_at_unlisted_plan(self, place: int) -> bool:
        """Backfill would have listed this job's plan, had it got so far."""
        if self.last_listed < 0 or not self.may_run_out or self._tries_left < inf:
            return False
        self.end = End(place, self._tries)
        return True

    def end_at_unused_room(self, place: int) -> None:
        """A job has waited beside room. Unless something that we cannot see holds it, backfill runs out of time
        before it (bf_max_time), or is cut short (no bf_continue)."""
        if place > _LONG_QUEUE:
            self.end = End(place)
