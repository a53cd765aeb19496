"""A job starts a pass after it has preempted others. Until then, the room is open to the jobs ahead of it."""

from collections.abc import Iterator, Sequence

from nodetop.analyze.queue.fit import Fit
from nodetop.analyze.queue.jobs import Room, preempted_by
from nodetop.analyze.queue.nodes import members
from nodetop.analyze.queue.passes import Passes
from nodetop.analyze.queue.placing import Placing
from nodetop.analyze.queue.plans import Plan
from nodetop.collect.record import Row


class Freed:
    """The room that a job at this place would clear by its QOS. A job ahead has no lower tier, so tiers add none."""

    def __init__(self, passes: Passes, place: int, job: Row) -> None:
        self._passes, self._victims = passes, preempted_by(job)
        ahead = enumerate(passes.jobs[:place] if self._victims else ())
        self._rivals = [(at, other) for at, other in ahead if self._is_rival(other, job)]

    def _is_rival(self, other: Row, job: Row) -> bool:
        """One that may preempt the same jobs has had that room all along."""
        return (
            other["turn"] == "room"
            and other["min_nodes"] == 1
            and other["job_id"] != job["job_id"]
            and other["qos"] not in self._victims
            and not self._victims <= preempted_by(other)
        )

    def lost(self, fit: Fit, nodes: int) -> list[Plan]:
        """The jobs that take the room on each of these nodes, if that leaves too few. Otherwise none."""
        taken, safe = [], 0
        for index in members(nodes if self._rivals else 0):
            if (place := next(self._takers(index, fit), None)) is not None:
                taken.append(Plan(place, 1 << index, self._passes.settings.now))
            elif fit.is_enough(safe := safe | 1 << index):
                return []
        return taken

    def _room(self, index: int, fit: Fit) -> Room | None:
        """What the node has free once enough jobs have gone; None if none need go."""
        passes, least = self._passes, fit.shape.least
        room = free = passes.nodes.free(index)
        if fit.shape.max_nodes == 1:
            least = Room(*map(max, least, fit.shape.per_node.plus(fit.shape.per_task, fit.shape.tasks)))
        for held in passes.placer.held_on(index):
            is_short = fit.shape.is_exclusive or any(
                has < needs for has, needs in zip(room, least, strict=True)
            )
            if is_short and held["preemptible_qos"] in self._victims:
                room = room.plus(Room(held["cpus"], held["memory"], held["accelerators"]))
        return None if room == free else room

    def _takers(self, index: int, fit: Fit) -> Iterator[int]:
        passes, node, now = self._passes, 1 << index, self._passes.settings.now
        if (room := self._room(index, fit)) is None:
            return
        plans = [plan for plan in passes.backfill.plans if plan.nodes & node]
        for place, other in self._rivals:
            if passes.placer.effort < 0:
                return
            placing, seconds = Placing(passes.placer, other), passes.settings.backfill_seconds(other)
            passes.placer.effort -= 2
            is_open = node & placing.clear_of([], now, seconds) and not _crosses(plans, place, now + seconds)
            if is_open and placing.fits_only_in(index, room):
                yield place


def _crosses(plans: Sequence[Plan], place: int, end: float) -> bool:
    return any(plan.place < place and plan.start < end for plan in plans)
