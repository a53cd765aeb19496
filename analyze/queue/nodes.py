"""The nodes of one snapshot. A set of nodes is an integer with one bit for each, as in the scheduler."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from math import inf

from nodetop.analyze.queue.jobs import Room
from nodetop.collect.record import Row


def members(nodes: int) -> Iterator[int]:
    digits = bin(nodes)[:1:-1]
    index = digits.find("1")
    while index >= 0:
        yield index
        index = digits.find("1", index + 1)


class Nodes:
    """`rows` are of `_queue_room`, in the scheduler's order."""

    def __init__(self, rows: Sequence[Row], queues: Iterable[Row], reservations: Iterable[Row]) -> None:
        self.rows = rows
        self.bits = {row["node"]: 1 << index for index, row in enumerate(rows)}
        self.up = self.where(lambda row: row["is_up"])
        self.of_queue = {row["queue"]: self.named(row["nodes"]) for row in queues}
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

    def reserved(self, start: float, end: float, own: str | None) -> int:
        """The nodes that a reservation, other than the job's own, holds whole at any time in a period."""
        nodes = 0
        for name, row in self.reservations.items():
            if row["is_whole"] and row["starts"] < end and row["ends"] > start and name != own:
                nodes |= row["nodes"]
        return nodes


class Future:
    """What each node has free from now on, if every running job uses all of its time."""

    def __init__(
        self, nodes: Nodes, now: float, releases: Iterable[Row], yields: Callable[[Row], bool]
    ) -> None:
        self._nodes, self._now, self._yields = nodes, now, yields
        self._releases: dict[str, list[Row]] = defaultdict(list)
        for release in releases:
            self._releases[release["node"]].append(release)
        self._steps: dict[int, tuple[list[float], list[Room]]] = {}

    @cached_property
    def ends(self) -> list[tuple[float, int]]:
        """When each job that must be waited for ends, and its nodes; the earliest first."""
        found: dict[tuple[float, str], int] = defaultdict(int)
        for node, releases in self._releases.items():
            for release in releases:
                if not self._yields(release):
                    found[self._end(release), release["job_id"]] |= self._nodes.bits.get(node, 0)
        return [(end, found[end, job_id]) for end, job_id in sorted(found) if end < inf]

    def _end(self, release: Row) -> float:
        """A job that is past its time limit has still to end."""
        return self._now if self._yields(release) else max(release["ends"], self._now + 1)

    def steps(self, index: int) -> tuple[list[float], list[Room]]:
        """The times at which a node's free room changes, and the room from each."""
        if index not in self._steps:
            row, total = self._nodes.rows[index], self._nodes.totals[index]
            room = self._nodes.free(index)
            times, rooms = [self._now], [room]
            for ends, *freed in sorted(
                (self._end(r), r["cpus"], r["memory"], r["accelerators"])
                for r in self._releases.get(row["node"], ())
            ):
                room = Room(*map(min, total, room.plus(Room(*freed))))
                if ends == times[-1]:
                    rooms[-1] = room
                else:
                    times.append(ends)
                    rooms.append(room)
            self._steps[index] = times, rooms
        return self._steps[index]

    def room(self, index: int, at: float) -> Room:
        times, rooms = self.steps(index)
        return rooms[bisect_right(times, at) - 1]

    def ready(self, index: int, least: Room, is_exclusive: bool) -> float:
        """When a node first has that much free."""
        cpus, memory, cards = least
        if is_exclusive:
            cpus = max(cpus, self._nodes.totals[index].cpus)
        for time, room in zip(*self.steps(index), strict=True):
            if room[0] >= cpus and room[1] >= memory and room[2] >= cards:
                return time
        return inf

    def take(self, index: int, share: Room, until: float) -> None:
        times, rooms = self.steps(index)
        after = bisect_right(times, until)
        times.insert(after, until)
        rooms.insert(after, rooms[after - 1])
        rooms[:after] = [room.plus(share, -1) for room in rooms[:after]]
