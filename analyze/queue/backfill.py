"""One pass of sched/backfill: the nodes that it keeps for the jobs that it reaches.

The plans that the scheduler lists outrank ours. Ours fill in what it does not list: the tasks of an array, a job's
other queues, jobs that it has not seen yet, and the rest of a pass that the snapshot caught half done.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.jobs import shape_of
from nodetop.analyze.queue.nodes import members, union
from nodetop.analyze.queue.placing import Placer, Placing
from nodetop.analyze.queue.plans import Plans
from nodetop.analyze.queue.reach import Reach
from nodetop.analyze.queue.search import Search
from nodetop.analyze.queue.settings import Settings
from nodetop.analyze.queue.unlisted import Unlisted
from nodetop.collect.record import Row

_EFFORT_FOR_ONE = 2_000


class Plan(NamedTuple):
    place: int
    nodes: int
    start: float
    earliest: float = inf  # For a plan of ours: Slurm's own may begin as soon as its nodes have room.


class Backfill:
    def __init__(self, settings: Settings, jobs: Sequence[Row], depth: Depth, placer: Placer) -> None:
        self._settings, self._jobs, self._depth, self._placer = settings, jobs, depth, placer
        self._nodes = placer.nodes
        self._planned: set[str] = set()
        # A listed plan is that of the job's first queue with its nodes.
        self._taken_as_listed: set[str] = set()
        self._unclear: dict[int, int] = {}  # By place: the nodes on which we cannot tell what that job lacks.
        self.table = self._empty_table()
        self.table.slots_made += settings.slots_of_running_jobs
        self.plans: list[Plan] = []
        self.reach = Reach(settings, jobs, depth, self._nodes)

    def plan(self, place: int, job: Row, tasks: int, *, is_calm: bool) -> None:
        """`is_calm`: no job ahead is about to start."""
        made, most = len(self.plans), min(tasks, max(self._settings.plans_per_array, 1))
        self._plan_tasks(place, job, most, is_calm)
        possible = self._drifted(place, job, made)
        if unclear := self._unclear.get(place):
            possible += self._unlisted.sooner(job, unclear, self._latest_start(place, job, most))
        within = self._possible_nodes(job) if possible else 0
        self.plans += [Plan(place, nodes & within, start) for start, nodes in possible if nodes & within]

    def _drifted(self, place: int, job: Row, made: int) -> list[tuple[float, int]]:
        """Where else the tasks of an array may be planned. Ours are the plans from `made` on."""
        if len(self.plans) <= made + 1 or self.reach.is_new(place, job):
            return []
        # An array lists its last plan, but from 23.02 with its first start.
        # Where our last plan is the listed one, those that led up to it are right too.
        listed, last = self._listed_plan(job), self.plans[-1]
        possible = list(self._unlisted.in_gaps(place, self.table))
        if listed and (self._settings.rounded(listed[0]), listed[1]) == (last.start, last.nodes):
            self.plans[made:] = [plan._replace(earliest=inf) for plan in self.plans[made:]]
            self._unclear[place] = self._unclear.get(place, 0) & union(self.plans[made:])
        elif listed:
            # A later start than our last shows that it needs more than we count.
            possible += self._unlisted.passed_over(job, max(last.start, listed[0] + 1), self.table)
            # An earlier one than our first shows that it needs less.
            if listed[0] + self._settings.resolution_seconds < min(plan.start for plan in self.plans[made:]):
                possible.append(listed)
        return possible

    def _possible_nodes(self, job: Row) -> int:
        """Where the last pass can have planned it. Of several tries, only one that starts soonest marks its nodes."""
        return ~self._never_planned if job["queue_count"] == job["tries"] == 1 else -1

    def _plan_tasks(self, place: int, job: Row, most: int, is_calm: bool) -> None:
        """Plan a job, or the tasks of an array until one gets no plan."""
        depth = self._depth
        self._count_looks(place, job, job["tries"] - 1)
        for task in range(most):
            is_listed = task == 0 and job["listed_start"] and job["queue_count"] == 1
            if depth.reached("seen", job, place + 1) and not is_listed:
                return
            depth.count("seen", job, place)
            found = self._plan_of(place, job, task, is_calm=is_calm)
            if found or is_listed or self._is_tried(job):
                self.reach.count_try(place, job)
            if not found:
                self._count_the_rest(place, job, most - task - 1)
                return
            if self.reach.ends_at_full_table(place, job, self.table.slots_made):
                return
            earliest = inf if found == self._listed_plan(job) else self._ready_at(job, found[1], self.table)
            self.plans.append(Plan(place, found[1], self._keep(self.table, job, *found), earliest))
            self._planned.add(job["job_id"])
            depth.count("plans", job, place)

    def _count_the_rest(self, place: int, job: Row, tasks: int) -> None:
        """We found no plan for a task. The array's listed start can show that Slurm went on to these."""
        settings, start = self._settings, job["listed_start"]
        if not (tasks and start):
            return
        own = [plan.start for plan in self.plans[bisect_left(self.plans, (place,)) :]]
        if own and start + settings.resolution_seconds < min(own) and self._listed_plan(job):
            self._count_looks(place, job, tasks)  # It had more room than we found.
        elif start >= settings.now + settings.window_seconds - settings.resolution_seconds:
            # Where a task fits only at the very end of the window, it is listed there and the next is tried.
            for _ in range(tasks):
                self.reach.count_try(place, job)

    def _count_looks(self, place: int, job: Row, looks: int) -> None:
        """Count tries that we make no plan for, as far as backfill's limits let it make them."""
        for _ in range(looks):
            if self._depth.reached("seen", job, place + 1):
                return
            self._depth.count("seen", job, place)
            self.reach.count_try(place, job)

    def plan_for_new(self, place: int, job: Row) -> list[Plan]:
        """The plan, if any, that a job would get if it were put in before this place."""
        settings = self._settings
        is_kept = (
            settings.has_backfill and settings.may_hold(job) and job["qos"] not in settings.unplanned_qos
        )
        if not is_kept or self._depth.reached("plans", job, place):
            return []
        table = self._table_before(place)
        self._placer.effort = max(self._placer.effort, _EFFORT_FOR_ONE)
        if not (found := self._search(job, [table]).plan(-1)):
            return []
        return [Plan(place, found[1], min(settings.rounded(found[0]), self._ready_at(job, found[1], table)))]

    def _plan_of(self, place: int, job: Row, task: int, *, is_calm: bool) -> tuple[float, int] | None:
        settings = self._settings
        if job["job_id"] in self._planned and task == 0 and not settings.plans_each_queue:
            return None
        listed = None if task or job["job_id"] in self._taken_as_listed else self._listed_plan(job)
        if listed:
            self._taken_as_listed.add(job["job_id"])
        if listed and job["job_count"] == 1:
            return listed
        is_new = self.reach.is_new(place, job)
        was_passed = not is_new and (
            place <= self.reach.last_listed or job["listed_nodes"] or job["listed_start"]
        )
        if not self._may_get_plan(place, job) or self._placer.effort < 0 or job["is_deep"]:
            return listed
        if was_passed and not self._shows_a_plan(place, job):
            return listed
        found = self._again(place, job, task) if was_passed else self._search(job, [self.table]).plan(-1)
        if found and found[0] <= settings.now and not is_new:
            if not was_passed and job["turn"] == "room" and is_calm:
                self.reach.end_at_unused_room(place)
            # Where a limit holds an array, each of its tasks is planned for the start that is listed.
            return listed or ((job["listed_start"], found[1]) if task and job["listed_start"] else None)
        if found and not (is_new or was_passed) and self.reach.ends_at_unlisted_plan(place):
            return None
        return found or listed

    def _again(self, place: int, job: Row, task: int) -> tuple[float, int] | None:
        """A plan that the last pass made and does not list."""
        within, search = self._possible_nodes(job), self._search(job, [self.table, self._listed])
        self._unclear.setdefault(place, self._placer.with_shards if shape_of(job).least.accelerators else 0)
        found = search.plan(within)
        # It has waited beside this room, so it needs something that we do not count, such as a type of GPU.
        while found and found[0] <= self._settings.now and job["turn"] == "room":
            self._unclear[place] = -1
            if not task:
                break
            within &= ~found[1]
            found = search.plan(within)
        return found

    def _latest_start(self, place: int, job: Row, tasks: int) -> float:
        """That of its last task, if each waited for an unclear node to empty. None of Slurm's plans for it is later."""
        table, within, starts = self._table_before(place), self._possible_nodes(job), list[float]()
        search = self._search(job, [table, self._listed], self._unclear[place])
        while len(starts) < tasks:
            if not (found := search.plan(within)):
                return self._settings.now + self._settings.window_seconds
            if found[0] <= self._settings.now:
                within &= ~found[1]
            else:
                starts.append(self._keep(table, job, *found))
        return max(starts)

    def _table_before(self, place: int) -> Plans:
        table = self._empty_table()
        for plan in self.plans[: bisect_left(self.plans, (place,))]:
            self._keep(table, self._jobs[plan.place], plan.start, plan.nodes)
        return table

    def _shows_a_plan(self, place: int, job: Row) -> bool:
        """Nodes are listed only for a try that starts sooner than those before, even if a limit held them."""
        if job["listed_nodes"] or not job["listed_start"]:
            return bool(job["listed_nodes"])
        if job["tries"] > 1:
            return True
        first = self._first_places[job["job_id"]]
        return first < place and bool(self._search(self._jobs[first], [self._empty_table()]).plan(-1))

    def _ready_at(self, job: Row, nodes: int, table: Plans) -> float:
        """Before 24.11 a start falls at the end of a batch of job ends, and a second can change those batches."""
        if self._settings.has_exact_starts:
            return inf
        placing = Placing(self._placer, job)
        ready = max(map(placing.ready_at, members(nodes)))
        if not self._settings.now < ready < inf:
            return inf
        is_blocked = nodes & ~placing.clear_of([table], ready, self._settings.backfill_seconds(job))
        return inf if is_blocked else self._settings.rounded(ready)

    def _may_get_plan(self, place: int, job: Row) -> bool:
        return (
            (job["turn"] in ("room", "nodes") or bool(job["listed_nodes"]))
            and job["qos"] not in self._settings.unplanned_qos
            and self._settings.may_hold(job)
            and not self._depth.reached("plans", job, place + 1)
        )

    def _is_tried(self, job: Row) -> bool:
        """Whether a job that gets no plan counts towards bf_max_job_test. In doubt, it does."""
        if job["turn"] == "licenses" and not self._settings.plans_licenses:
            return False
        if self._placer.effort < 0 or job["is_deep"] or not self.reach.may_run_out:
            return True
        return self._search(job, [self.table]).has_nodes_to_try()

    def _search(self, job: Row, tables: Sequence[Plans], unclear: int = 0) -> Search:
        seconds = self._settings.backfill_seconds(job)
        return Search(self._placer, Placing(self._placer, job, unclear), self._settings, tables, seconds)

    def _empty_table(self) -> Plans:
        settings = self._settings
        return Plans(settings.rounded(settings.now), settings.rounded(settings.now + settings.window_seconds))

    def _keep(self, table: Plans, job: Row, start: float, nodes: int) -> float:
        begin, end = self._settings.slot(start, self._settings.backfill_seconds(job))
        table.add(begin, end, nodes)
        return begin

    def _listed_plan(self, job: Row) -> tuple[float, int] | None:
        """An array lists the nodes of its last plan only, and a job in several queues those of its earliest."""
        nodes = self._nodes.named(job["listed_nodes"])
        is_in_queue = nodes and not nodes & ~self._nodes.of_queue.get(job["queue"], 0)
        if is_in_queue and self._nodes.is_listed_here(job):
            return job["listed_start"], nodes
        return None

    @cached_property
    def _first_places(self) -> dict[str, int]:
        return {job["job_id"]: place for place, job in reversed(list(enumerate(self._jobs)))}

    @cached_property
    def _listed(self) -> Plans:
        """No plan of the last pass overlapped another, so those that are not listed lie between these."""
        table = self._empty_table()
        for job in self._jobs:
            if job["job_count"] == 1 and (plan := self._listed_plan(job)):
                self._keep(table, job, *plan)
        return table

    @cached_property
    def _unlisted(self) -> Unlisted:
        return Unlisted(self._settings, self._jobs, self._placer, self._listed)

    @cached_property
    def _never_planned(self) -> int:
        """Nodes without the mark of a plan, where the scheduler marks any. Recent releases mark partly used ones too."""
        marked = [node for node in self._nodes.rows if node["is_planned"]]
        marks_used = any(node["cpus_held"] for node in marked)

        def would_be_marked(node: Row) -> bool:
            return bool(node["cpus_held"] < node["cpus"] if marks_used else marked and not node["cpus_held"])

        return self._nodes.where(lambda node: would_be_marked(node) and not node["is_planned"])
