"""The scheduler's next passes over the waiting jobs: Slurm's main scheduler, with backfill beside it.

Each job is affected only by those before it, so one walk serves a new job at any place in the order.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.backfill import Backfill
from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.jobs import YEAR, shape_of
from nodetop.analyze.queue.nodes import members
from nodetop.analyze.queue.placing import Placer, Placing, Shares
from nodetop.analyze.queue.settings import Settings
from nodetop.collect.record import Row

Line = tuple[str | None, str | None]  # A queue, or a reservation.
# Under assoc_limit_stop, backfill starts no later job with the same value in this column.
SHARED_LIMITS = {"QOS limit": "qos", "queue limit": "queue"}
_CLOCK_SECONDS = 5  # A job can end while the snapshot is being taken.


class Start(NamedTuple):
    """A job that starts at the next pass."""

    place: int
    shares: Shares


class Closure(NamedTuple):
    """The main scheduler starts nothing more on these nodes, or in this line."""

    place: int
    nodes: int
    line: Line | None = None


def line_of(job: Row) -> Line:
    """A job in a reservation waits only behind that reservation's jobs."""
    return (None, job["reservation"]) if job["reservation"] else (job["queue"], None)


class Passes:
    """`jobs` are rows of `_queued_jobs` in the scheduler's order, and a job's place is its index there."""

    def __init__(self, settings: Settings, jobs: Sequence[Row], depth: Depth, placer: Placer) -> None:
        self.settings, self.jobs, self.depth, self.nodes = settings, jobs, depth, placer.nodes
        self.backfill = Backfill(settings, jobs, depth, placer)
        self.starts: list[Start] = []
        self.closures: list[Closure] = []
        # The place of the first job at each shared limit.
        self.first_stopped: dict[tuple[str, str], int] = {}
        self.just_freed = self.nodes.where(lambda node: settings.is_recent(node["freed"] or 0))
        # A preemptible job has just started on these. Only the first job in a line can have cleared them for itself.
        self._contested = self.nodes.where(lambda node: (node["freed"] or 0) > settings.now + _CLOCK_SECONDS)
        self.placer = placer
        self._closed_nodes = 0
        self._closed_lines: set[Line | None] = set()
        self._started: Counter[str] = Counter()
        self._walked = 0

    def walk_to(self, place: int) -> None:
        """Play the jobs before this place."""
        while self._walked < place:
            self._play(self._walked, self.jobs[self._walked])
            self._walked += 1

    def _play(self, place: int, job: Row) -> None:
        is_reached = self.backfill.reach.includes(place, job)
        if job["turn"] in ("room", "nodes") and not job["is_deep"]:
            self._start(place, job, by_backfill=is_reached and not self.depth.reached("seen", job, place))
        started = self._started[job["job_id"]]
        left = job["job_count"] - started if started < job["most_starts"] else 0
        # We know less of a waiting job's needs than the scheduler. So its listed plan holds, even if we take it to start.
        if job["listed_nodes"] and job["queue_count"] == 1:
            left = job["job_count"]
        if not left:
            return
        if self.settings.has_ordered_pass:
            self._close(place, job)
        if job["turn"] in SHARED_LIMITS and self._may_have_room(job):
            self.first_stopped.setdefault((job["turn"], job[SHARED_LIMITS[job["turn"]]]), place)
        if is_reached:
            self.backfill.plan(place, job, left, is_calm=not self.starts)

    def _may_have_room(self, job: Row) -> bool:
        """Backfill meets a job's limit only as it tries to start it."""
        placing, now = Placing(self.placer, job), self.settings.now
        nodes = placing.clear_of([self.backfill.table], now, self.settings.backfill_seconds(job))
        return self.placer.effort < 0 or bool(placing.pick(nodes, now))

    def _could_run(self, job: Row) -> bool:
        """Whether any node of this queue has the GPUs that the job needs on each."""
        least, nodes = shape_of(job).least.accelerators, members(self.nodes.open_to(job))
        return any(self.nodes.totals[index].accelerators >= least for index in nodes)

    def _start(self, place: int, job: Row, *, by_backfill: bool) -> None:
        """Start as many of a job's tasks as can. Room that it has waited beside for a pass is no use to it."""
        settings, now = self.settings, self.settings.now
        fresh = -1 if self.backfill.reach.is_new(place, job) else self.just_freed
        by_order = settings.has_ordered_pass and line_of(job) not in self._closed_lines
        if fresh != -1 and not (by_order and job["turn"] == "room"):
            fresh &= ~self._contested
        if not (by_order or by_backfill) or not fresh & self.nodes.of_queue.get(job["queue"], 0):
            return
        placing, seconds = Placing(self.placer, job), job["walltime_seconds"] or YEAR

        def pick(nodes: int) -> Shares | None:
            if not nodes & fresh or self.placer.effort < 0:
                return None
            if (shares := placing.pick(nodes & fresh, now)) or placing.pick(nodes & ~fresh, now):
                return shares
            return placing.pick(nodes, now)

        while self._started[job["job_id"]] < job["most_starts"]:
            shares = pick(placing.clear_of([], now, seconds) & ~self._closed_nodes) if by_order else None
            if not shares and by_backfill:
                shares = pick(placing.clear_of([self.backfill.table], now, settings.backfill_seconds(job)))
            if not shares:
                return
            self.placer.start(shares, now + seconds)
            self.starts.append(Start(place, shares))
            self._started[job["job_id"]] += 1

    def _close(self, place: int, job: Row) -> None:
        if line_of(job) in self._closed_lines or self.depth.reached("ordered", job, place):
            return
        self.depth.count("ordered", job, place)
        if closure := self._closure(place, job):
            self._closed_nodes |= closure.nodes
            self._closed_lines.add(closure.line)
            self.closures.append(closure)

    def _closure(self, place: int, job: Row) -> Closure | None:
        settings, in_queue = self.settings, self.nodes.of_queue.get(job["queue"], 0)
        whole_queue = Closure(place, in_queue, (job["queue"], None))
        still_open, required = self.nodes.up & ~self._closed_nodes, self.nodes.named(job["required_nodes"])
        if job["turn"] == "nodes" and required & ~still_open:
            return None
        # This is tested early, so neither the job's age, its limits nor its reservation keep the queue open.
        if job["min_nodes"] > (in_queue & still_open).bit_count():
            return whole_queue
        if job["turn"] == "licenses":
            # With bf_licenses the main scheduler stops here, and leaves the rest to backfill.
            return Closure(place, self.nodes.up) if settings.plans_licenses else None
        if len(job["required_nodes"] or ()) >= job["min_nodes"]:
            return Closure(place, required)
        # A job in several queues shows one reason, and in the others it may be waiting for room.
        closes = (
            self._could_run(job)
            if job["queue_count"] > 1
            else job["turn"] == "room" or (job["turn"].endswith("limit") and settings.limits_close_queues)
        )
        if not (closes and settings.may_hold(job)):
            return None
        if not job["reservation"]:
            return whole_queue
        own = self.nodes.reservations.get(job["reservation"])
        if own and own["allows_other_nodes"] and settings.flexible_jobs_close_queues:
            return Closure(place, in_queue & ~self.nodes.reserved(settings.now, inf, None), line_of(job))
        return Closure(place, 0, line_of(job))
