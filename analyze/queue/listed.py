"""The plans that the scheduler lists of backfill's last pass."""

from collections.abc import Sequence
from functools import cached_property
from math import inf

from nodetop.analyze.queue.nodes import members
from nodetop.analyze.queue.placing import Placer, Placing
from nodetop.analyze.queue.plans import Plan, Plans
from nodetop.analyze.queue.search import Search
from nodetop.collect.record import Row


class Listed:
    def __init__(self, jobs: Sequence[Row], placer: Placer) -> None:
        self._jobs, self._placer, self._nodes, self._settings = jobs, placer, placer.nodes, placer.settings

    def plan_of(self, job: Row) -> tuple[float, int] | None:
        """Its start and nodes. A job in several queues lists its earliest plan.

        An array lists the nodes of its last plan, but from 23.02 with the start of its first.
        """
        nodes = self._nodes.named(job["listed_nodes"])
        is_in_queue = nodes and not nodes & ~self._nodes.of_queue.get(job["queue"], 0)
        if is_in_queue and self._nodes.is_listed_here(job):
            return job["listed_start"], nodes
        return None

    def agrees_with(self, job: Row, plan: Plan) -> bool:
        listed = self.plan_of(job)
        return bool(listed and (self._settings.rounded(listed[0]), listed[1]) == (plan.start, plan.nodes))

    def is_sooner_than(self, job: Row, plans: Sequence[Plan]) -> bool:
        """Whether its listed plan starts before all of these, by more than rounding explains."""
        listed, step = self.plan_of(job), self._settings.resolution_seconds
        return bool(listed and plans and listed[0] + step < min(plan.start for plan in plans))

    def is_at_edge(self, job: Row) -> bool:
        """Whether a task fits only at the very end of the window. That keeps no node, so every further one is tried."""
        settings, placing = self._settings, Placing(self._placer, job)
        ready = map(placing.ready_at, members(self._nodes.named(job["listed_nodes"]) & placing.nodes))
        latest = max([job["listed_start"], *(time for time in ready if time < inf)])
        return bool(latest >= settings.now + settings.window_seconds - settings.resolution_seconds)

    def shows_a_plan(self, place: int, job: Row) -> bool:
        """Nodes are listed only for a try that starts sooner than those before, even if a limit held them."""
        if job["listed_nodes"] or not job["listed_start"]:
            return bool(job["listed_nodes"])
        if job["tries"] > 1:
            return True
        first = self._first_places[job["job_id"]]
        return first < place and bool(Search(self._placer, self._jobs[first], [Plans(self._settings)]).plan())

    def possible_nodes(self, job: Row) -> int:
        """Where the last pass can have planned it. Of several tries, only one that starts soonest marks its nodes."""
        return ~self._never_planned if job["queue_count"] == job["tries"] == 1 else -1

    @cached_property
    def table(self) -> Plans:
        """No plan of the last pass overlapped another, so those that are not listed lie between these."""
        table = Plans(self._settings)
        for job in self._jobs:
            if job["job_count"] == 1 and (plan := self.plan_of(job)):
                table.keep(job, *plan)
        return table

    @cached_property
    def _first_places(self) -> dict[str, int]:
        return {job["job_id"]: place for place, job in reversed(list(enumerate(self._jobs)))}

    @cached_property
    def _never_planned(self) -> int:
        """Nodes without the mark of a plan, where the scheduler marks any. Recent releases mark partly used ones too."""
        marked = [node for node in self._nodes.rows if node["is_planned"]]
        marks_used = any(node["cpus_held"] for node in marked)

        def would_be_marked(node: Row) -> bool:
            return bool(node["cpus_held"] < node["cpus"] if marks_used else marked and not node["cpus_held"])

        return self._nodes.where(lambda node: would_be_marked(node) and not node["is_planned"])
