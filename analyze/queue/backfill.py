"""One pass of sched/backfill: the nodes that it keeps for the jobs that it reaches.

The plans that the scheduler lists outrank ours. Ours fill in what it does not list: the tasks of an array, a job's
other queues, jobs that it has not seen yet, and the rest of a pass that the snapshot caught half done.
"""

from bisect import bisect_left
from collections.abc import Sequence
from functools import cached_property
from math import inf

from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.jobs import shape_of
from nodetop.analyze.queue.listed import Listed
from nodetop.analyze.queue.nodes import union
from nodetop.analyze.queue.placing import Placer
from nodetop.analyze.queue.plans import Plan, Plans
from nodetop.analyze.queue.reach import Reach
from nodetop.analyze.queue.search import Search
from nodetop.analyze.queue.settings import Settings
from nodetop.analyze.queue.unlisted import Unlisted
from nodetop.collect.record import Row

_EFFORT_FOR_ONE = 2_000


class Backfill:
    def __init__(self, settings: Settings, jobs: Sequence[Row], depth: Depth, placer: Placer) -> None:
        self._settings, self._jobs, self._depth, self._placer = settings, jobs, depth, placer
        self._listed = Listed(jobs, placer)
        self._planned: set[str] = set()
        # A listed plan is that of the job's first queue with its nodes.
        self._taken_as_listed: set[str] = set()
        self._unclear = 0  # The nodes on which we cannot tell what the job in hand lacks.
        self.table = Plans(settings)
        self.table.slots_made += settings.slots_of_running_jobs
        self.plans: list[Plan] = []
        self.reach = Reach(settings, jobs, depth, placer.nodes)

    @cached_property
    def _unlisted(self) -> Unlisted:
        return Unlisted(self._jobs, self._placer, self._listed)

    def plan(self, place: int, job: Row, tasks: int, *, is_calm: bool) -> None:
        """Plan a job, and add wherever else Slurm may have planned it. `is_calm`: no job ahead is about to start."""
        made, most = len(self.plans), self._settings.most_plans(tasks)
        self._unclear = 0
        self._plan_tasks(place, job, most, is_calm)
        ours, possible = self.plans[made:], list[tuple[float, int]]()
        has_unlisted = len(ours) > 1 or (most > 1 and self._listed.is_sooner_than(job, ours))
        if has_unlisted and not self.reach.is_new(place, job):
            possible += self._unlisted.in_gaps(place, self.table)
            # Where our last plan is the listed one, those that led up to it are right too.
            if self._listed.agrees_with(job, ours[-1]):
                self.plans[made:] = [plan._replace(earliest=inf) for plan in ours]
                self._unclear &= union(ours)
            else:
                possible += self._unlisted.drifted(job, ours, self.table)
        if self._unclear:
            possible += self._unlisted.sooner(job, most, self._unclear, self._table_before(place))
        within = self._listed.possible_nodes(job) if possible else 0
        self.plans += [Plan(place, nodes & within, start) for start, nodes in possible if nodes & within]

    def plan_for_new(self, place: int, job: Row) -> tuple[list[Plan], int]:
        """The plans that a job's tasks would get if it were put in before this place, and the most tries that takes."""
        if not (self._settings.has_backfill and self._may_keep_nodes(job, place)):
            return [], 1
        self._placer.effort = max(self._placer.effort, _EFFORT_FOR_ONE)
        table, most = self._table_before(place), self._settings.most_plans(job["job_count"])
        search, plans = Search(self._placer, job, [table]), list[Plan]()
        while len(plans) < most and (found := search.plan()):
            start, nodes = found
            earliest = search.earliest(nodes)
            plans.append(Plan(place, nodes, min(table.keep(job, start, nodes), earliest)))
        return plans, most if self._placer.effort < 0 else min(len(plans) + 1, most)

    def _plan_tasks(self, place: int, job: Row, most: int, is_calm: bool) -> None:
        """Plan a job, or the tasks of an array until one gets no plan."""
        depth = self._depth
        self.reach.count_looks(place, job, job["tries"] - 1)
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
            start, nodes = found
            is_ours = found != self._listed.plan_of(job)
            earliest = Search(self._placer, job, [self.table]).earliest(nodes) if is_ours else inf
            self.plans.append(Plan(place, nodes, self.table.keep(job, start, nodes), earliest))
            self._planned.add(job["job_id"])
            depth.count("plans", job, place)

    def _count_the_rest(self, place: int, job: Row, tasks: int) -> None:
        """We found no plan for a task. The array's listed plan can show that Slurm went on to these."""
        if not (tasks and job["listed_start"]):
            return
        ours = self.plans[bisect_left(self.plans, (place,)) :]
        # It may have had more room than we found, or packed tasks that span nodes better than we did.
        had_more_room = self._listed.is_sooner_than(job, ours) or (ours and job["min_nodes"] > 1)
        if had_more_room or self._listed.is_at_edge(job):
            self.reach.count_looks(place, job, tasks)

    def _plan_of(self, place: int, job: Row, task: int, *, is_calm: bool) -> tuple[float, int] | None:
        settings = self._settings
        if job["job_id"] in self._planned and task == 0 and not settings.plans_each_queue:
            return None
        listed = None if task or job["job_id"] in self._taken_as_listed else self._listed.plan_of(job)
        if listed:
            self._taken_as_listed.add(job["job_id"])
        if listed and job["job_count"] == 1:
            return listed
        is_new = self.reach.is_new(place, job)
        was_passed = not is_new and (
            place <= self.reach.last_listed or job["listed_nodes"] or job["listed_start"]
        )
        wants_nodes = job["turn"] in ("room", "nodes") or job["listed_nodes"]
        if not (wants_nodes and self._may_keep_nodes(job, place + 1)) or self._is_beyond_effort(job):
            return listed
        if was_passed and not self._listed.shows_a_plan(place, job):
            return listed
        found = self._again(job, task) if was_passed else Search(self._placer, job, [self.table]).plan()
        if found and found[0] <= settings.now and not is_new:
            if not was_passed and job["turn"] == "room" and is_calm:
                self.reach.end_at_unused_room(place)
            # Where a limit holds an array, each of its tasks is planned for the start that is listed.
            return listed or ((job["listed_start"], found[1]) if task and job["listed_start"] else None)
        if found and not (is_new or was_passed) and self.reach.ends_at_unlisted_plan(place):
            return None
        return found or listed

    def _again(self, job: Row, task: int) -> tuple[float, int] | None:
        """A plan that the last pass made and does not list."""
        within = self._listed.possible_nodes(job)
        search = Search(self._placer, job, [self.table, self._listed.table])
        if shape_of(job).least.accelerators:
            self._unclear |= self._placer.with_shards
        found = search.plan(within)
        # It has waited beside this room, so it needs something that we do not count, such as a type of GPU.
        while found and found[0] <= self._settings.now and job["turn"] == "room":
            self._unclear = -1
            if not task:
                break
            within &= ~found[1]
            found = search.plan(within)
        return found

    def _table_before(self, place: int) -> Plans:
        table = Plans(self._settings)
        for plan in self.plans[: bisect_left(self.plans, (place,))]:
            table.keep(self._jobs[plan.place], plan.start, plan.nodes)
        return table

    def _may_keep_nodes(self, job: Row, place: int) -> bool:
        """Whether the settings let it have a plan, after those made before this place."""
        return (
            job["qos"] not in self._settings.unplanned_qos
            and self._settings.may_hold(job)
            and not self._depth.reached("plans", job, place)
        )

    def _is_beyond_effort(self, job: Row) -> bool:
        return self._placer.effort < 0 or job["is_deep"]

    def _is_tried(self, job: Row) -> bool:
        """Whether a job that gets no plan counts towards bf_max_job_test. In doubt, it does."""
        if job["turn"] == "licenses" and not self._settings.plans_licenses:
            return False
        if self._is_beyond_effort(job) or not self.reach.may_run_out:
            return True
        return Search(self._placer, job, [self.table]).has_nodes_to_try()
