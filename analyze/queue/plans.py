"""Backfill's table of plans. A plan keeps whole nodes, however little of them its job needs."""

from bisect import bisect_right
from math import inf
from typing import NamedTuple

from nodetop.analyze.queue.settings import Settings
from nodetop.collect.record import Row


class Plan(NamedTuple):
    place: int
    nodes: int
    start: float
    earliest: float = inf  # For a plan of ours: Slurm's own may begin as soon as its nodes have room.


class Plans:
    """Slots of time, each with the nodes that are kept in it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.begins = [settings.rounded(settings.now)]
        self.end = settings.rounded(settings.now + settings.window_seconds)
        self._kept = [0]
        self.slots_made = 1  # Slurm counts these against bf_node_space_size, and never reuses one.

    def kept(self, start: float, end: float) -> int:
        """The nodes that are kept at any time from start to end, both included."""
        if start >= self.end:
            return 0
        nodes = 0
        for kept in self._kept[max(bisect_right(self.begins, start) - 1, 0) : bisect_right(self.begins, end)]:
            nodes |= kept
        return nodes

    def next_release(self, start: float, end: float, nodes: int) -> float | None:
        """The first time at which one of these nodes comes out of a plan. Slurm looks one slot past `end`."""
        kept = 0
        for index in range(
            max(bisect_right(self.begins, start), 1),
            min(bisect_right(self.begins, end) + 2, len(self.begins)),
        ):
            kept |= self._kept[index - 1]
            if nodes & kept & ~self._kept[index]:
                return self.begins[index]
        return None

    def _split(self, at: float) -> int:
        index = bisect_right(self.begins, at)
        if self.begins[index - 1] == at:
            return index - 1
        self.begins.insert(index, at)
        self._kept.insert(index, self._kept[index - 1])
        self.slots_made += 1
        return index

    def keep(self, job: Row, start: float, nodes: int) -> float:
        """Keep these nodes for a job. Returns the time from which they are kept."""
        begin, end = self._settings.slot(start, self._settings.backfill_seconds(job))
        self._add(begin, end, nodes)
        return begin

    def _add(self, start: float, end: float, nodes: int) -> None:
        start = max(start, self.begins[0])
        if not start < min(end, self.end):
            return
        first = self._split(start)
        last = self._split(end) if end < self.end else len(self.begins)
        for index in range(first, last):
            self._kept[index] |= nodes
        # Slurm joins at most one pair of equal slots for each plan.
        for index in range(max(first, 1), min(last + 1, len(self.begins))):
            if self._kept[index] == self._kept[index - 1]:
                del self.begins[index], self._kept[index]
                break
