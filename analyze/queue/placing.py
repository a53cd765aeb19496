"""Which nodes the scheduler would give a waiting job, at a given time."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from math import ceil, inf
from operator import or_

from nodetop.analyze.queue.future import Future
from nodetop.analyze.queue.jobs import Room, preempted_by, shape_of
from nodetop.analyze.queue.nodes import Nodes, members
from nodetop.analyze.queue.plans import Plans
from nodetop.analyze.queue.settings import Settings
from nodetop.analyze.queue.tenants import Tenants
from nodetop.collect.record import Row

Shares = dict[int, Room]  # What a job takes of each of its nodes.
_Ready = tuple[list[float], list[int]]  # Times, and the nodes that have room by each.


class Placer:
    """Placing is the slow step, and stops when `effort` is spent. A unit is about one look at a node."""

    def __init__(
        self, nodes: Nodes, settings: Settings, releases: Callable[[], Sequence[Row]], effort: int
    ) -> None:
        self.nodes, self.settings, self.now, self.effort = nodes, settings, settings.now, effort
        self.tenants = Tenants(nodes, self.held_on)
        self._releases = releases
        self._futures: dict[tuple[int, frozenset[str], str | None], Future] = {}
        self._taken: list[tuple[int, Room, float]] = []
        self._ready: dict[tuple[Future, Room, int, int], _Ready] = {}

    @cached_property
    def _victims(self) -> tuple[list[int], frozenset[str]]:
        found = {(r["preemptible_tier"], r["preemptible_qos"]) for r in self._releases()}
        return sorted({tier for tier, _ in found if tier is not None}), frozenset(qos for _, qos in found)

    @cached_property
    def _held(self) -> dict[str, list[Row]]:
        found = defaultdict(list)
        for release in self._releases():
            found[release["node"]].append(release)
        return found

    def held_on(self, index: int) -> Sequence[Row]:
        """The rows of `_queue_releases` for a node."""
        return self._held[self.nodes.rows[index]["node"]]

    @cached_property
    def with_shards(self) -> int:
        """The nodes with more GPUs in use than their jobs hold whole."""
        return self.nodes.where(
            lambda node: (
                node["accelerators_held"] > sum(held["accelerators"] for held in self._held[node["node"]])
            )
        )

    def future(self, job: Row) -> Future:
        """The room that a job finds, which includes that of the jobs that it may preempt."""
        tiers, victims = self._victims
        below, qos = job["preempts_below"], preempted_by(job)
        lower = [] if below is None else tiers[: bisect_left(tiers, below)]
        capped = job["queue"] if job["queue"] in self.nodes.caps and not job["is_exclusive"] else None
        key = (len(lower), qos & victims, capped)
        if key not in self._futures:
            self._futures[key] = future = Future(
                self.nodes,
                self.now,
                self._held,
                lambda held: held["preemptible_tier"] in lower or held["preemptible_qos"] in qos,
                capped,
            )
            self.effort -= len(self._releases()) // 4
            for taken in self._taken:
                future.take(*taken)
        return self._futures[key]

    def ready(self, job: "Placing") -> _Ready:
        key = (job.future, job.shape.least, job.needed_empty, job.nodes)
        if key not in self._ready:
            self.effort -= job.nodes.bit_count()
            by_time = {self.now: 0}
            for index in members(job.nodes):
                time = job.ready_at(index)
                by_time[time] = by_time.get(time, 0) | 1 << index
            times = sorted(by_time.keys() - {inf})
            self._ready[key] = times, list(accumulate((by_time[time] for time in times), or_))
        return self._ready[key]

    def start(self, shares: Shares, until: float) -> None:
        self._ready.clear()
        for index, share in shares.items():
            self._taken.append((index, share, until))
            for future in self._futures.values():
                future.take(index, share, until)


class Placing:
    """One waiting job in one queue. We cannot tell what it lacks on `unclear` nodes, so it waits until they are empty."""

    def __init__(self, placer: Placer, job: Row, unclear: int = 0) -> None:
        self._placer, self.queue, self.reservation = placer, job["queue"], job["reservation"]
        self.shape = shape_of(job)
        taken = placer.tenants.keep_off(job)
        self.nodes = placer.nodes.open_to(job) & (-1 if placer.settings.plans_others_nodes else ~taken)
        self.needed_empty = self.nodes & (-1 if self.shape.is_exclusive else taken | unclear)
        self._required = placer.nodes.named(job["required_nodes"])
        self._job = job

    @cached_property
    def future(self) -> Future:
        return self._placer.future(self._job)

    def ready_at(self, index: int) -> float:
        """When a node first has room for it."""
        return self.future.ready(index, self.shape.least, bool(self.needed_empty >> index & 1))

    def fits_only_in(self, index: int, room: Room) -> bool:
        """Whether a node would hold all of it with this much free, and does not as it is."""
        shape, is_empty = self.shape, room.cpus >= self._placer.nodes.totals[index].cpus

        def fits(room: Room) -> bool:
            return shape.tasks_in(room) >= shape.tasks and room.accelerators >= shape.accelerators

        if self._required & ~(1 << index) or not fits(room):
            return False
        if self.needed_empty >> index & 1:
            return is_empty and self.ready_at(index) > self._placer.now
        return not fits(self.future.room(index, self._placer.now))

    def clear_of(self, plans: Sequence[Plans], start: float, seconds: float) -> int:
        """The job's nodes that no reservation or plan needs while it would run."""
        nodes = self.nodes & ~self._placer.nodes.reserved(start, start + seconds, self.reservation)
        for table in plans:
            nodes &= ~table.kept(start, start + seconds)
            self._placer.effort -= 2 + len(table.begins) // 32
        return nodes

    def are_enough(self, nodes: int) -> bool:
        return nodes.bit_count() >= self.shape.min_nodes and not self._required & ~nodes

    def pick(self, nodes: int, at: float) -> Shares | None:
        """The nodes that the scheduler prefers, if they take the job; failing that, those with most room."""
        if not self.are_enough(nodes):
            return None
        times, ready = self._placer.ready(self)
        nodes &= ready[bisect_right(times, at) - 1]
        if not self.are_enough(nodes):
            return None
        required, others = list(members(self._required)), nodes & ~self._required
        if shares := self._fill(chain(required, self._preferred(others)), len(required), at):
            return shares
        if nodes.bit_count() <= self.shape.max_nodes:
            return None
        self._placer.effort -= others.bit_count()
        roomiest = sorted(members(others), key=lambda index: self.future.room(index, at), reverse=True)
        return self._fill(chain(required, roomiest), len(required), at)

    def _preferred(self, nodes: int) -> Iterator[int]:
        """The lowest weight first; within it, the shortest run of neighbours that is enough, or else the longest."""
        wanted = self.shape.min_nodes - self._required.bit_count()
        for same in self._placer.nodes.by_weight:
            runs = (
                [found.span() for found in re.finditer("1+", bin(nodes & same)[:1:-1])]
                if nodes & same
                else []
            )
            self._placer.effort -= len(runs) // 4
            while runs:
                run = min(runs, key=lambda r: (r[1] - r[0] < wanted, abs(r[1] - r[0] - wanted)))
                self._placer.effort -= len(runs) // 4
                runs.remove(run)
                wanted -= run[1] - run[0]
                yield from range(*run)

    def _fill(self, order: Iterator[int], required: int, at: float) -> Shares | None:
        shape = self.shape
        shares: Shares = {}
        tasks, cards, wanted = shape.tasks, shape.accelerators, max(shape.min_nodes, required)
        for index in order:
            self._placer.effort -= 2
            room = self.future.room(index, at)
            here = max(min(shape.tasks_in(room), tasks - max(wanted - len(shares) - 1, 0)), 1)
            share = Room(*map(max, shape.least, shape.per_node.plus(shape.per_task, here)))
            spare = cards - shape.least.accelerators * max(wanted - len(shares) - 1, 0)
            share = share._replace(accelerators=max(share.accelerators, min(room.accelerators, spare)))
            shares[index] = room._replace(memory=share.memory) if shape.is_exclusive else share
            tasks, cards = tasks - ceil(here), cards - share.accelerators
            if tasks <= 0 and cards <= 0 and len(shares) >= wanted:
                return shares
            if len(shares) >= shape.max_nodes:
                break
        return None
