"""The nodes that others' running jobs keep a waiting job off: by ExclusiveUser, --exclusive=user or an MCS label."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

from nodetop.analyze.queue.nodes import Nodes, members
from nodetop.collect.record import Row


class Tenants:
    """`held_on` gives a node's rows of `_queue_releases`."""

    def __init__(self, nodes: Nodes, held_on: Callable[[int], Sequence[Row]]) -> None:
        self._nodes, self._held_on = nodes, held_on
        self._kept: dict[str, dict[str | None, int]] = {"user_name": {}, "account": {}}
        for index, row in enumerate(nodes.rows):
            for column, kept in self._kept.items():
                if name := row[column]:
                    for key in (name, None):  # None has them all.
                        kept[key] = kept.get(key, 0) | 1 << index

    @cached_property
    def _alone(self) -> dict[str | None, int]:
        """By user: the nodes where no one else runs jobs."""
        alone: dict[str | None, int] = defaultdict(int)
        for index in members(self._busy):
            if len(users := {held["user_name"] for held in self._held_on(index)}) == 1:
                alone[users.pop()] |= 1 << index
        return alone

    @cached_property
    def _busy(self) -> int:
        return self._nodes.where(lambda row: row["cpus_held"])

    def keep_off(self, job: Row) -> int:
        nodes = self._busy & ~self._alone[job["user_name"]] if job["is_sole_user"] else 0
        for column, kept in self._kept.items():
            if kept and job[column]:
                nodes |= kept[None] & ~kept.get(job[column], 0)
        return nodes
