"""The scheduler's next passes over the waiting jobs: Slurm's main scheduler, and sched/backfill.

Each job is affected only by those before it, so one walk serves a new job at any place in the order.
What the scheduler lists outranks what we work out: its plans, and the fact that a job is still waiting.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.jobs import YEAR
from nodetop.analyze.queue.placing import Placer, Placing, Shares
from nodetop.analyze.queue.plans import Plans
from nodetop.analyze.queue.search import Search
from nodetop.collect.record import Row

_LONG_QUEUE = 200  # Backfill gets through fewer jobs than this without a pause.


class Start(NamedTuple):
    """A job that starts at the next pass."""

    place: int
    shares: Shares


class Closure(NamedTuple):
    """The main scheduler starts nothing more on these nodes, or in this queue or reservation."""

    place: int
    nodes: int
    queue: str | None = None
    reservation: str | None = None


class Plan(NamedTuple):
    place: int
    nodes: int
    start: float


class End(NamedTuple):
    """Backfill looks at no job from this place on."""

    place: float
    limit: Row | None = None  # The row of `depth_limits`, if one is the cause.


@dataclass
class Passes:
    """`settings` is the row of `scheduling`, and `jobs` are rows of `_queued_jobs` in the scheduler's order."""

    settings: Row
    jobs: Sequence[Row]
    depth: Depth
    placer: Placer
    starts: list[Start] = field(default_factory=list)
    closures: list[Closure] = field(default_factory=list)
    plans: list[Plan] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.nodes, self.now = self.placer.nodes, self.placer.now
        self._table = self._empty_table()
        self._closed_nodes = 0
        self._closed: set[tuple[str | None, str | None]] = set()
        self._started: Counter[str] = Counter()
        self._planned: set[str] = set()
        self._since = self.now - self.settings["pass_seconds"]
        self.just_freed = self.nodes.where(lambda node: (node["freed"] or 0) > self._since)
        # A job that names several queues may have got its start in the first of them.
        firsts = {
            job["job_id"]: place for place, job in reversed(list(enumerate(self.jobs))) if job["listed_start"]
        }
        self.last_listed = max(firsts.values(), default=-1)
        self._walked = 0
        self.end = End(inf if self.settings["has_backfill"] else 0)

    def walk_to(self, place: int) -> None:
        """Play the jobs before this place."""
        while self._walked < place:
            self._play(self._walked, self.jobs[self._walked])
            self._walked += 1

    def is_new(self, job: Row) -> bool:
        """Whether the job may not have been through a pass yet."""
        return bool(job["eligible"] > self._since)

    def backfill_seconds(self, job: Row) -> float:
        """Backfill goes by --time-min, and takes a NoReserve job for one that will be preempted in time."""
        if self.settings["unplanned_ignores_plans"] and job["qos"] in self.settings["unplanned_qos"]:
            return 60
        return float(min(job["min_walltime_seconds"] or YEAR, job["walltime_seconds"] or YEAR))

    def _play(self, place: int, job: Row) -> None:
        if self.end.place == inf:
            self._note_end(place, job)
        left = job["job_count"] - self._started[job["job_id"]]
        if left and job["turn"] != "limit" and not job["is_deep"] and (self.just_freed or self.is_new(job)):
            left -= self._start(place, job, left)
        if left and self.settings["has_ordered_pass"]:
            self._close(place, job)
        if left and place < self.end.place:
            self._backfill(place, job, left)

    def _note_end(self, place: int, job: Row) -> None:
        if place > self.last_listed and (reached := self.depth.reached("tried", job, place)):
            self.end = End(place, reached[0])
        elif place > self.last_listed and job["is_deep"]:
            self.end = End(place, self.depth.least("tried"))

    def _start(self, place: int, job: Row, most: int) -> int:
        """Start as many of a job's tasks as can. Room that it has waited beside for a pass is no use to it."""
        fresh = -1 if self.is_new(job) else self.just_freed
        by_order = self.settings["has_ordered_pass"] and group_of(job) not in self._closed
        by_backfill = place < self.end.place
        if not (by_order or by_backfill) or not fresh & self.nodes.of_queue.get(job["queue"], 0):
            return 0
        placing, seconds = Placing(self.placer, job), job["walltime_seconds"] or YEAR

        def pick(nodes: int) -> Shares | None:
            if not nodes & fresh or self.placer.effort < 0:
                return None
            if (shares := placing.pick(nodes & fresh, self.now)) or placing.pick(nodes & ~fresh, self.now):
                return shares
            return placing.pick(nodes, self.now)

        count = 0
        while count < most:
            shares = pick(placing.clear_of([], self.now, seconds) & ~self._closed_nodes) if by_order else None
            if not shares and by_backfill and not self.depth.reached("seen", job, place + 1):
                shares = pick(placing.clear_of([self._table], self.now, self.backfill_seconds(job)))
            if not shares:
                break
            self.placer.start(shares, self.now + seconds)
            self.starts.append(Start(place, shares))
            self._started[job["job_id"]] += 1
            count += 1
        return count

    def _may_hold(self, job: Row) -> bool:
        return bool(
            job["priority"] >= self.settings["least_priority_to_hold"]
            and self.now - job["eligible"] >= self.settings["least_wait_to_hold_seconds"]
        ) or not (self.settings["least_priority_to_hold"] or self.settings["least_wait_to_hold_seconds"])

    def _close(self, place: int, job: Row) -> None:
        if group_of(job) in self._closed or self.depth.reached("ordered", job, place):
            return
        self.depth.count("ordered", job, place)
        if len(job["required_nodes"] or ()) >= job["min_nodes"]:
            closure = Closure(place, self.nodes.named(job["required_nodes"]))
        elif not self._may_hold(job) or not (
            job["turn"] == "room" or (job["turn"] == "limit" and self.settings["limits_close_queues"])
        ):
            return
        else:
            nodes = 0 if job["reservation"] else self.nodes.of_queue.get(job["queue"], 0)
            closure = Closure(place, nodes, *group_of(job))
            self._closed.add(group_of(job))
        self._closed_nodes |= closure.nodes
        self.closures.append(closure)

    def _empty_table(self) -> Plans:
        return Plans(self._rounded(self.now), self._rounded(self.now + self.settings["window_seconds"]))

    def _rounded(self, time: float) -> float:
        return float(time - time % self.settings["resolution_seconds"])

    def _keep(self, table: Plans, job: Row, start: float, nodes: int) -> None:
        step = self.settings["resolution_seconds"]
        end = start + self.backfill_seconds(job) + (step - 1 if self.settings["rounds_ends_up"] else 0)
        table.add(self._rounded(start), max(self._rounded(end), self._rounded(start) + step), nodes)

    def _listed_plan(self, job: Row) -> tuple[float, int] | None:
        """An array lists the nodes of its last plan only, and a job in several queues those of its earliest."""
        nodes = self.nodes.named(job["listed_nodes"])
        if nodes and job["listed_start"] and not nodes & ~self.nodes.of_queue.get(job["queue"], 0):
            return job["listed_start"], nodes
        return None

    @cached_property
    def _listed(self) -> Plans:
        """No plan of the last pass overlapped another, so those that are not listed lie between these."""
        table = self._empty_table()
        for job in self.jobs:
            if job["job_count"] == 1 and job["listed_nodes"] and (plan := self._listed_plan(job)):
                self._keep(table, job, *plan)
        return table

    def _backfill(self, place: int, job: Row, left: int) -> None:
        """Plan a job, or the tasks of an array until one gets no plan."""
        for task in range(min(left, max(self.settings["plans_per_array"], 1))):
            is_listed = task == 0 and job["listed_start"] and job["queue_count"] == 1
            if self.depth.reached("seen", job, place + 1) and not is_listed:
                return
            self.depth.count("seen", job, place)
            plan = self._plan(place, job, task)
            if plan or is_listed or self._is_tried(job):
                self.depth.count("tried", job, place)
            if not plan:
                return
            slots = self.depth.least("slots")
            if slots and self._table.slots_made >= slots["amount"] and place >= self.last_listed:
                self.end = End(place + 1, slots)
                return
            start, nodes = plan
            self._keep(self._table, job, start, nodes)
            self._planned.add(job["job_id"])
            self.depth.count("plans", job, place)
            self.plans.append(Plan(place, nodes, self._rounded(start)))

    def _is_tried(self, job: Row) -> bool:
        limit = self.depth.least("tried")
        if not limit or self.placer.effort < 0 or job["is_deep"] or not self._can_fill(limit["amount"]):
            return True
        return self._search(job, [self._table]).has_nodes_to_try()

    def _search(self, job: Row, tables: Sequence[Plans]) -> Search:
        return Search(
            self.placer, Placing(self.placer, job), self.settings, tables, self.backfill_seconds(job)
        )

    def _can_fill(self, amount: int) -> bool:
        return self._most_tried + 1 >= amount

    @cached_property
    def _most_tried(self) -> int:
        return sum(min(job["job_count"], self.settings["plans_per_array"]) for job in self.jobs)

    def _plan(self, place: int, job: Row, task: int) -> tuple[float, int] | None:
        is_again = job["job_id"] in self._planned and task == 0
        if is_again and not self.settings["plans_each_queue"]:
            return None
        listed = None if job["job_id"] in self._planned else self._listed_plan(job)
        if listed and job["job_count"] == 1:
            return listed
        was_passed = not self.is_new(job) and (place <= self.last_listed or job["listed_nodes"])
        if (
            (was_passed and not job["listed_nodes"])
            or job["turn"] == "limit"
            or job["qos"] in self.settings["unplanned_qos"]
            or not self._may_hold(job)
            or self.depth.reached("plans", job, place + 1)
        ):
            return None
        if self.placer.effort < 0 or job["is_deep"]:
            return listed
        tables, within = [self._table], -1
        if was_passed:
            tables.append(self._listed)
            within = ~self._never_planned if job["queue_count"] == 1 else -1
        found = self._search(job, tables).plan(within)
        if found and found[0] <= self.now and not self.is_new(job):
            # It has waited beside that room. Unless something that we cannot see holds it, backfill runs out
            # of time before it (bf_max_time), or is cut short (no bf_continue).
            if not was_passed and job["turn"] == "room" and not self._started and place > _LONG_QUEUE:
                self.end = End(place)
            return listed
        return found or listed

    @cached_property
    def _never_planned(self) -> int:
        """Idle nodes without the mark of a plan, where the scheduler marks any."""
        if not any(node["is_planned"] for node in self.nodes.rows):
            return 0
        return self.nodes.where(lambda node: not node["cpus_held"] and not node["is_planned"])


def group_of(job: Row) -> tuple[str | None, str | None]:
    """A job in a reservation waits only behind that reservation's jobs."""
    return (None, job["reservation"]) if job["reservation"] else (job["queue"], None)
