"""What each node has free from now on, if every running job uses all of its time."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from math import inf

from nodetop.analyze.queue.jobs import Room
from nodetop.analyze.queue.nodes import Nodes
from nodetop.collect.record import Row


class Future:
    """As a job finds it that may preempt what `yields`, and is held to the caps on CPUs of `queue`, if any."""

    def __init__(
        self,
        nodes: Nodes,
        now: float,
        releases: Mapping[str, Sequence[Row]],
        yields: Callable[[Row], bool],
        queue: str | None,
    ) -> None:
        self._nodes, self._now, self._yields = nodes, now, yields
        self._queue, self._caps = queue, nodes.caps.get(queue, {})
        self._releases = releases  # By node.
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
                if room.cpus >= total.cpus:  # No job lists the GPUs that it has shards of.
                    room = room._replace(accelerators=total.accelerators)
                if ends == times[-1]:
                    rooms[-1] = room
                else:
                    times.append(ends)
                    rooms.append(room)
            if row["node"] in self._caps:
                rooms = [self._capped(row["node"], *step) for step in zip(times, rooms, strict=True)]
            self._steps[index] = times, rooms
        return self._steps[index]

    def _capped(self, node: str, at: float, room: Room) -> Room:
        own = (r["cpus"] for r in self._releases[node] if r["queue"] == self._queue and self._end(r) > at)
        return room._replace(cpus=min(room.cpus, self._caps[node] - sum(own)))

    def room(self, index: int, at: float) -> Room:
        times, rooms = self.steps(index)
        return rooms[bisect_right(times, at) - 1]

    def ready(self, index: int, least: Room, is_exclusive: bool) -> float:
        """When a node first has that much free."""
        cpus, memory, cards = least
        if is_exclusive:
            row = self._nodes.rows[index]
            cpus = max(cpus, min(row["cpus"], self._caps.get(row["node"], inf)))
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
