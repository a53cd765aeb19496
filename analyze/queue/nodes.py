"""The nodes of one snapshot. A set of nodes is an integer with one bit for each, as in the scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import inf
from typing import Protocol

from nodetop.analyze.queue.jobs import Room
from nodetop.collect.record import Row


def members(nodes: int) -> Iterator[int]:
    digits = bin(nodes)[:1:-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


class OnNodes(Protocol):
    @property
    def nodes(self) -> int: ...


def union(steps: Iterable[OnNodes]) -> int:
    nodes = 0
    for step in steps:
        nodes |= step.nodes
    return nodes


class Nodes:
    """`rows` are of `_queue_room`, in the scheduler's order."""

    def __init__(self, rows: Sequence[Row], queues: Sequence[Row], reservations: Iterable[Row]) -> None:
        self.rows = rows
        self.bits = {row["node"]: 1 << index for index, row in enumerate(rows)}
        self.up = self.where(lambda row: row["is_up"])
        self.of_queue = {row["queue"]: self.named(row["nodes"]) for row in queues}
        # By queue and node: the most CPUs that the queue's jobs may hold there together.
        self.caps: dict[str | None, dict[str, float]] = {
            row["queue"]: row["caps"] for row in queues if row["caps"]
        }
        self.reservations = {
            row["reservation"]: row | {"nodes": self.named(row["nodes"])} for row in reservations
        }

    def where(self, test: Callable[[Row], object]) -> int:
        return sum(1 << index for index, row in enumerate(self.rows) if test(row))

    def named(self, names: Iterable[str] | None) -> int:
        return sum(map(self.bits.__getitem__, self.bits.keys() & names)) if names else 0

    @cached_property
    def totals(self) -> list[Room]:
        return [Room(row["cpus"], row["memory"], row["accelerators"]) for row in self.rows]

    @cached_property
    def _by_size(self) -> list[int]:
        found: dict[Room, int] = defaultdict(int)
        for index, size in enumerate(self.totals):
            found[size] |= 1 << index
        return list(found.values())

    def as_large_as(self, nodes: int) -> int:
        """Those with just the CPUs, memory and accelerators of one of these."""
        return sum(same for same in self._by_size if same & nodes)

    def free(self, index: int) -> Room:
        row = self.rows[index]
        return self.totals[index].plus(
            Room(row["cpus_held"], row["memory_held"], row["accelerators_held"]), -1
        )

    def names(self, nodes: int) -> list[str]:
        return [self.rows[index]["node"] for index in members(nodes)]

    @cached_property
    def by_weight(self) -> list[int]:
        found: dict[int, int] = defaultdict(int)
        for index, row in enumerate(self.rows):
            found[row["weight"]] |= 1 << index
        return [found[weight] for weight in sorted(found)]

    @cached_property
    def _labelled(self) -> dict[tuple[str, str], int]:
        found: dict[tuple[str, str], int] = defaultdict(int)
        for index, row in enumerate(self.rows):
            for column in ("labels", "kinds"):
                for label in row[column] or ():
                    found[column, label] |= 1 << index
        return found

    def open_to(self, job: Row) -> int:
        """The nodes that are up, and that a waiting job's queue, reservation and constraints allow."""
        nodes = self.of_queue.get(job["queue"], 0) & self.up & ~self.named(job["excluded_nodes"])
        if (
            (own := self.reservations.get(job["reservation"]))
            and own["nodes"]
            and not own["allows_other_nodes"]
        ):
            nodes &= own["nodes"]
        if job["accelerator_kind"]:
            nodes &= self._labelled["kinds", job["accelerator_kind"]]
        if job["selector"]:
            selected = 0
            for term in job["selector"]:
                matching = nodes
                for clause in term:
                    having = 0
                    for label in clause["any_of"]:
                        having |= self._labelled["labels", label]
                    matching &= ~having if clause["negated"] else having
                selected |= matching
            return selected
        return nodes

    @cached_property
    def closing(self) -> dict[str, list[Row]]:
        """By queue: the reservations that hold all of its nodes for a time, the earliest first."""
        rows = [row for row in self.reservations.values() if row["is_whole"] and row["ends"] < inf]
        rows.sort(key=lambda row: row["starts"])
        return {
            queue: [row for row in rows if not nodes & ~row["nodes"]]
            for queue, nodes in self.of_queue.items()
        }

    def is_listed_here(self, job: Row) -> bool:
        """Whether a start is listed for this try of a job. It is tried in magnetic reservations first."""
        start = job["listed_start"]
        if not start or job["reservation"]:
            return bool(start)
        return not any(
            row["starts"] <= start < row["ends"] and not self.named(job["listed_nodes"]) & ~row["nodes"]
            for row in self.reservations.values()
            if row["is_magnetic"] and row["is_whole"]
        )

    def reserved(self, start: float, end: float, own: str | None) -> int:
        """The nodes that a reservation, other than the job's own, holds whole at any time in a period."""
        nodes = 0
        for name, row in self.reservations.items():
            if row["is_whole"] and row["starts"] < end and row["ends"] > start and name != own:
                nodes |= row["nodes"]
        return nodes
