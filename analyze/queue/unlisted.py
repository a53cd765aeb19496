"""Where else a job may be planned, since our choice of nodes for the plans that are not listed can drift from Slurm's."""

from collections.abc import Iterator, Sequence
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.listed import Listed
from nodetop.analyze.queue.nodes import members
from nodetop.analyze.queue.placing import Placer, Placing
from nodetop.analyze.queue.plans import Plan, Plans
from nodetop.analyze.queue.search import Search
from nodetop.collect.record import Row


class Gap(NamedTuple):
    """A listed plan starts later than the others explain, and so one that is not listed ends there."""

    place: int  # Of the job whose listed plan comes after it.
    end: float
    nodes: int


class Unlisted:
    """Each public method gives starts, with the nodes that may be kept from then."""

    def __init__(self, jobs: Sequence[Row], placer: Placer, listed: Listed) -> None:
        self._settings, self._jobs, self._placer, self._listed = placer.settings, jobs, placer, listed
        self._gaps = [gap for place, job in enumerate(jobs) if (gap := self._before(place, job))]

    def _before(self, place: int, job: Row) -> Gap | None:
        """A start that waits for another plan is on the edge of a slot. One that waits for a running job seldom is."""
        start, nodes = job["listed_start"], self._placer.nodes.named(job["listed_nodes"])
        if not (start and nodes and job["turn"] == "room" and job["job_count"] == job["queue_count"] == 1):
            return None
        if start != self._settings.rounded(start) or self._listed.table.kept(start - 1, start - 1) & nodes:
            return None
        is_reserved = self._placer.nodes.reserved(start - self._settings.resolution_seconds, start, None)
        return None if is_reserved & nodes else Gap(place, start, nodes)

    def _ready_by(self, job: Row, nodes: int, time: float) -> int:
        placing = Placing(self._placer, job)
        self._placer.effort -= 2
        return sum(1 << index for index in members(nodes & placing.nodes) if placing.ready_at(index) < time)

    def in_gaps(self, place: int, planned: Plans) -> Iterator[tuple[float, int]]:
        """The start and nodes of each plan of this job that would account for a gap, where those `planned` do not."""
        job, step = self._jobs[place], self._settings.resolution_seconds
        seconds = self._settings.backfill_seconds(job)
        for gap in self._gaps:
            if self._placer.effort < 0:
                return
            if gap.place <= place or planned.kept(gap.end - 1, gap.end - 1) & gap.nodes:
                continue
            latest = gap.end - seconds + step * (not self._settings.rounds_ends_up)
            nodes = self._ready_by(job, gap.nodes, latest + 1) & ~self._listed.table.kept(latest, gap.end - 1)
            if nodes and self._ready_by(self._jobs[gap.place], gap.nodes, gap.end - step) == gap.nodes:
                yield self._settings.rounded(max(latest - step, self._settings.now)), nodes

    def sooner(self, job: Row, tasks: int, unclear: int, ahead: Plans) -> Iterator[tuple[float, int]]:
        """When each unclear node could first have room for a job, if its tasks may still be waiting then."""
        last = self._latest_start(job, tasks, unclear, ahead)
        settings, placing = self._settings, Placing(self._placer, job)
        first_end = next((end for end, held in placing.future.ends if held & placing.nodes), inf)
        for index in members(unclear & placing.nodes):
            if self._placer.effort < 0:
                return
            self._placer.effort -= 1
            time = max(self._counted_room(placing, index), self._next_look(job, placing, index, first_end))
            if time < last + settings.resolution_seconds:
                yield settings.rounded(time), 1 << index

    def _latest_start(self, job: Row, tasks: int, unclear: int, table: Plans) -> float:
        """That of its last task, if each waited for an unclear node to empty. None of Slurm's plans for it is later."""
        within, starts = self._listed.possible_nodes(job), list[float]()
        search = Search(self._placer, job, [table, self._listed.table], unclear)
        while len(starts) < tasks:
            if not (found := search.plan(within)):
                return self._settings.now + self._settings.window_seconds
            if found[0] <= self._settings.now:
                within &= ~found[1]
            else:
                starts.append(table.keep(job, *found))
        return max(starts)

    def _counted_room(self, placing: Placing, index: int) -> float:
        """When a node has room by all that we can count. Any job's end may free a GPU that carries shards."""
        least = placing.shape.least
        if self._placer.with_shards >> index & 1:
            least = least._replace(accelerators=0)
        return placing.future.ready(index, least, placing.shape.is_exclusive)

    def _next_look(self, job: Row, placing: Placing, index: int, first_end: float) -> float:
        """A node must lose a job first, unless backfill itself takes it for free."""
        settings, node = self._settings, self._placer.nodes.rows[index]
        if (job["listed_start"] or inf) <= settings.now:
            return settings.now
        if settings.plans_overlook_shares and node["has_shares"] and node["accelerators_held"]:
            return first_end
        return min(placing.future.steps(index)[0][1:], default=inf)

    def drifted(self, job: Row, ours: Sequence[Plan], planned: Plans) -> Iterator[tuple[float, int]]:
        """For an array whose listed plan is not the last of ours."""
        if listed := self._listed.plan_of(job):
            # A later start than our last shows that it needs more than we count; one before our first, less.
            yield from self._passed_over(job, max(ours[-1].start, listed[0] + 1), planned)
            if job["min_nodes"] > 1:
                yield self._beside(job, min(ours[0].start, listed[0]))
            if self._listed.is_sooner_than(job, ours):
                yield listed

    def _beside(self, job: Row, start: float) -> tuple[float, int]:
        """The other nodes that have room for a part of a task when the first can start."""
        placing, seconds = Placing(self._placer, job), self._settings.backfill_seconds(job)
        clear = placing.clear_of([self._listed.table], start, seconds)
        return start, self._ready_by(job, clear, start + 1)

    def _passed_over(self, job: Row, before: float, planned: Plans) -> Iterator[tuple[float, int]]:
        """When, and which, nodes had room for a task before this time, and were given to none."""
        placing, seconds = Placing(self._placer, job), self._settings.backfill_seconds(job)
        times, ready = self._placer.ready(placing)
        for time, nodes, sooner in zip(times[1:], ready[1:], ready, strict=False):
            if time >= before or self._placer.effort < 0:
                return
            if clear := nodes & ~sooner & placing.clear_of([planned, self._listed.table], time, seconds):
                yield self._settings.rounded(time), clear
