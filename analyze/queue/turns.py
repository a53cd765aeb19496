"""Whether a job that fits in the free room is given it at the scheduler's next pass, and if not, who is in its way."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

from nodetop.analyze.queue import licenses
from nodetop.analyze.queue.earlier import Earlier
from nodetop.analyze.queue.fit import Fit
from nodetop.analyze.queue.freed import Freed
from nodetop.analyze.queue.jobs import YEAR, Room, preempted_by
from nodetop.analyze.queue.nodes import union
from nodetop.analyze.queue.passes import SHARED_LIMITS, Closure, Passes, line_of
from nodetop.analyze.queue.plans import Plan
from nodetop.collect.record import Row

MARGIN_SECONDS = 60  # The job is submitted a little after the snapshot was taken.
_OWN_WAY = "in its own way"


class Held(NamedTuple):
    """A row of `_turns`."""

    finding: str
    job_ids: list[str]
    setting: str | None = None
    amount: int | None = None
    nodes: list[str] | None = None


class Turn(NamedTuple):
    held: Held | None = None  # None if it starts.
    kept: Sequence[Plan] = ()  # The nodes with room for it that jobs ahead get first.
    deciding: Plan | None = None  # The plan that leaves it too few.


class Turns:
    """The passes over one snapshot's queue, asked about any number of jobs."""

    def __init__(self, passes: Passes, license_pools: Callable[[], Sequence[Row]]) -> None:
        self.passes, self._license_pools = passes, license_pools
        self._positions = [job["position"] for job in passes.jobs]
        self._judged: WeakKeyDictionary[Fit, dict[object, tuple[list[str] | None, Turn]]] = (
            WeakKeyDictionary()
        )

    def place(self, job: Row) -> int:
        return bisect_right(self._positions, job["jobs_before"])

    def of(self, job: Row, fit: Fit, earlier: Sequence[Row] = ()) -> Turn:
        """`job` is a row of `_arrivals`, and `earlier` has its rows of `_earlier_queues`."""
        place = self.place(job)
        # The job that now has this place can show that backfill ends before it.
        self.passes.walk_to(min(place + 1, len(self.passes.jobs)))
        own = Earlier.of([(self.place(entry), entry) for entry in earlier], fit, self.passes)
        elsewhere = len(earlier) * job["tries"] + own.further_tries + job["part_count"] - 1
        turn = self._at(place, job, fit, own, (job["earlier_tries"], job["earlier_tries"] + elsewhere))
        if not (turn.held or job["is_altered"]) and self._was_passed_over(place, job, fit):
            return Turn(Held("passed over", []))
        if not turn.held and self.passes.settings.marked_plans and not fit.is_enough(self._unmarked):
            return Turn(Held("hidden jobs may be ahead", []), turn.kept)
        if not turn.held and job["is_unmodelled"] and (nodes := self._misleading(job, fit, turn.kept)):
            return Turn(Held("tested on other nodes", [], nodes=self.passes.nodes.names(nodes)), turn.kept)
        return turn

    def _misleading(self, job: Row, fit: Fit, kept: Sequence[Plan]) -> int:
        """The dry run knows of no plans or owners. Room on these nodes does not show that those left will do."""
        closed, left = union(kept) | self.passes.placer.tenants.keep_off(job), fit.nodes & ~union(kept)
        if closed and not fit.needs_several(left):
            left = self.passes.nodes.as_large_as(left)
        return closed & ~left

    @cached_property
    def _unmarked(self) -> int:
        """The nodes that the last pass shows no hidden job to be planned on."""
        marks_any = self.passes.settings.marked_plans == "any"
        clear = self.passes.nodes.where(
            lambda node: not node["is_planned"] and (marks_any or not node["cpus_held"])
        )
        return clear & ~self.passes.just_freed

    def _was_passed_over(self, place: int, job: Row, fit: Fit) -> bool:
        """A job that has waited through a pass beside this room has shown that it cannot use it."""
        return any(
            own["job_id"] == job["job_id"]
            and own["turn"] in ("room", "nodes")
            and not self.passes.backfill.reach.is_new(place, own)
            for own in self.passes.jobs[place : place + 1]
        ) and fit.is_enough(~self.passes.just_freed)

    def _at(self, place: int, job: Row, fit: Fit, own: Earlier, counted: tuple[int, int]) -> Turn:
        passes = self.passes
        ahead = _Ahead(passes, place, job["job_id"], preempted_by(job))
        key = (ahead.key, own, line_of(job), job["walltime_seconds"], passes.settings.backfill_seconds(job))
        judged = self._judged.setdefault(fit, {})
        if key not in judged:
            judged[key] = self._judge(job, fit, ahead, own)
        closers, by_backfill = judged[key]
        has_order = passes.settings.has_ordered_pass and not passes.depth.reached("ordered", job, place)
        if closers is None and has_order and not job["needs_backfill"]:
            return by_backfill if not by_backfill.held else Turn()
        if not passes.settings.has_backfill:
            if closers == [] and own.queues and not by_backfill.held:
                return Turn(Held(_OWN_WAY, [], ", ".join(own.queues)))
            return Turn(Held("jobs ahead wait", closers)) if closers else by_backfill
        if by_backfill.held:
            return by_backfill
        return Turn(self._unreached(job, place, counted) or self._stopped(job, place), by_backfill.kept)

    def _stopped(self, job: Row, place: int) -> Held | None:
        firsts = (
            self.passes.first_stopped.get((turn, job[key]), place) for turn, key in SHARED_LIMITS.items()
        )
        ahead = [first for first in firsts if first < place]
        return Held("a job ahead waits at a limit", _ids(self.passes, ahead)) if ahead else None

    def _unreached(self, job: Row, place: int, counted: tuple[int, int]) -> Held | None:
        """Why backfill does not look at a job in this place."""
        passes, reach = self.passes, self.passes.backfill.reach
        reached = passes.depth.reached("seen", job, place, counted)
        if place >= reach.end.place:
            reached = reached or (reach.end.limit and (reach.end.limit, [])) or None
        elif not reached and place > reach.last_listed:
            reached = passes.depth.reached("tried", job, place, counted)
        if reached:
            limit, places = reached
            own = _ids(passes, places) if limit["per_user"] else []
            return Held("beyond backfill's depth", own, limit["name"], limit["amount"])
        return Held("backfill stops short", []) if place >= reach.end.place else None

    def _judge(self, job: Row, fit: Fit, ahead: "_Ahead", own: Earlier) -> tuple[list[str] | None, Turn]:
        """The jobs that stop the main scheduler from starting it, or None; and what backfill would do with it."""
        passes, now = self.passes, self.passes.settings.now
        taken, starters = ahead.taken(fit.nodes)
        left = fit.less(taken, passes.nodes)
        started = _apart(
            [Plan(place, nodes & ~left.nodes, now) for place, nodes in starters.items()], fit.nodes
        )
        if not left.is_enough(left.nodes):
            return [], Turn(Held("jobs ahead take the room", _ids(passes, starters)), started)

        closures = [c for c in ahead.closures if c.nodes & left.nodes or c.line == line_of(job)]
        closed = union(closures) | own.closed
        if job["min_walltime_seconds"]:
            # The main scheduler knows nothing of --time-min, or of plans.
            closed |= passes.nodes.reserved(now, now + (job["walltime_seconds"] or YEAR), job["reservation"])
        is_open = all(c.line != line_of(job) for c in closures) and left.is_enough(~closed)
        closers = None if is_open else _ids(passes, (closure.place for closure in closures))

        end = now + passes.settings.backfill_seconds(job) + MARGIN_SECONDS
        crossed = sorted((plan for plan in ahead.plans if plan.start <= end), key=lambda plan: plan.start)
        plans = _apart(crossed, left.nodes)
        if passes.settings.plans_licenses and job["demands"]:
            wanted = {demand["resource"]: demand["per_job"] for demand in job["demands"]}
            if short := licenses.first_short(passes, crossed, wanted, self._license_pools()):
                return closers, Turn(
                    Held("licenses are planned", _ids(passes, [short.place])), started + plans
                )
        if left.is_enough(~union(plans)):
            if not left.is_enough(~union(plans) & ~passes.nodes.named(passes.settings.unfilled_nodes)):
                return closers, Turn(Held("backfill leaves the nodes alone", []), started + plans)
            is_clear = left.is_enough(~union([*plans, *(plan for plan in own.plans if plan.start <= end)]))
            if is_clear and (lost := Freed(passes, ahead.place, job).lost(left, left.nodes & ~union(plans))):
                held = Held("jobs ahead take what it frees", _ids(passes, (plan.place for plan in lost)))
                return closers, Turn(held, started + plans + lost)
            return closers, Turn(
                None if is_clear else Held(_OWN_WAY, [], ", ".join(own.queues)), started + plans
            )
        last = bisect_left(range(len(plans)), True, key=lambda n: not left.is_enough(~union(plans[: n + 1])))
        held = Held("nodes are planned", _ids(passes, [*starters, *(plan.place for plan in plans)]))
        return closers, Turn(held, started + plans, plans[last])


def _apart(plans: Iterable[Plan], nodes: int) -> list[Plan]:
    """Each of these nodes in the first plan that has it."""
    found = []
    for plan in plans:
        if plan.nodes & nodes:
            found.append(plan._replace(nodes=plan.nodes & nodes))
            nodes &= ~plan.nodes
    return found


class _Ahead:
    """What the jobs before a place do, but for the job itself and those that it would preempt."""

    def __init__(self, passes: Passes, place: int, job_id: str | None, overtaken: frozenset[str]) -> None:
        self._passes, self.place, self._job_id, self._overtaken = passes, place, job_id, overtaken
        self._counts = [
            bisect_left(steps, (place,)) for steps in (passes.starts, passes.closures, passes.backfill.plans)
        ]
        self.key = (*self._counts, job_id, overtaken, place if overtaken else None)

    def _counts_here(self, place: int) -> bool:
        other = self._passes.jobs[place]
        return other["job_id"] != self._job_id and other["qos"] not in self._overtaken

    @property
    def closures(self) -> list[Closure]:
        return [step for step in self._passes.closures[: self._counts[1]] if self._counts_here(step.place)]

    @property
    def plans(self) -> list[Plan]:
        plans = (
            step for step in self._passes.backfill.plans[: self._counts[2]] if self._counts_here(step.place)
        )
        return [plan._replace(start=plan.earliest) if plan.earliest < plan.start else plan for plan in plans]

    def taken(self, nodes: int) -> tuple[dict[int, Room], dict[int, int]]:
        """What the jobs that start take of each of these nodes; and, by their places, which nodes they get."""
        taken: dict[int, Room] = {}
        places: dict[int, int] = {}
        for place, shares in self._passes.starts[: self._counts[0]]:
            for index, share in shares.items():
                if nodes >> index & 1 and self._counts_here(place):
                    taken[index] = taken.get(index, Room()).plus(share)
                    places[place] = places.get(place, 0) | 1 << index
        return taken, places


def _ids(passes: Passes, places: Iterable[int]) -> list[str]:
    return list(dict.fromkeys(passes.jobs[place]["job_id"] for place in sorted(places)))
