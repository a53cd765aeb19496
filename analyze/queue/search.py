"""Backfill's search for the start of one waiting job, for the plans that the scheduler does not list."""

from collections.abc import Iterator, Sequence
from math import ceil, inf

from nodetop.analyze.queue.nodes import members
from nodetop.analyze.queue.placing import Placer, Placing
from nodetop.analyze.queue.plans import Plans
from nodetop.collect.record import Row

_FIRST_BATCH_SECONDS = 30


class Search:
    """The first of `tables` holds the plans of the jobs ahead. `unclear` is as for `Placing`."""

    def __init__(self, placer: Placer, job: Row, tables: Sequence[Plans], unclear: int = 0) -> None:
        self.placer, self.settings, self.tables = placer, placer.settings, tables
        self.job, self.seconds = Placing(placer, job, unclear), placer.settings.backfill_seconds(job)

    def _later(self, start: float) -> float | None:
        """The next time at which more of the job's nodes are clear of plans and reservations."""
        step, table = self.settings.resolution_seconds, self.tables[0]
        self.placer.effort -= 1 + len(table.begins) // 16
        times = [
            table.next_release(
                start, inf if self.settings.has_exact_starts else start + self.seconds, self.job.nodes
            )
        ]
        if self.placer.nodes.reserved(start, start + self.seconds, self.job.reservation) & self.job.nodes:
            ends = [
                r["ends"] for r in self.placer.nodes.reservations.values() if start <= r["ends"] < table.end
            ]
            times += [ceil(end / step) * step + 1 for end in ends]
        return min(filter(None, times), default=None)

    def _past_maintenance(self, start: float) -> float:
        """A start that runs into a reservation of the whole queue moves to its end, even beyond the window."""
        for row in self.placer.nodes.closing.get(self.job.queue, ()):
            if row["starts"] < start + self.seconds and start < row["ends"] and not self.job.reservation:
                start = row["ends"]
        return start

    def has_nodes_to_try(self) -> bool:
        """Whether enough of its nodes are ever clear of plans. Only then does backfill count it as tried."""
        start: float | None = self.placer.now
        while start is not None:
            start = self._past_maintenance(start)
            if self.placer.effort < 0 or self.job.are_enough(
                self.job.clear_of(self.tables, start, self.seconds)
            ):
                return True
            start = self._later(start)
        return False

    def earliest(self, nodes: int) -> float:
        """How soon Slurm's own plan on these nodes may begin, or infinity if it begins when ours does.

        Before 24.11 a start falls at the end of a batch of job ends, and a second can change those batches.
        """
        if self.settings.has_exact_starts:
            return inf
        ready = max(map(self.job.ready_at, members(nodes)))
        if not self.settings.now < ready < inf or nodes & ~self.job.clear_of(
            self.tables, ready, self.seconds
        ):
            return inf
        return self.settings.rounded(ready)

    def plan(self, within: int = -1) -> tuple[float, int] | None:
        """The start that backfill gives the job, and its nodes, which are among those of `within`."""
        since: float | None = self.placer.now
        while since is not None and self.placer.effort >= 0:
            since = self._past_maintenance(since)
            later = self._later(since)
            nodes = self.job.clear_of(self.tables[:1], since, self.seconds) & within
            found = self._will_run(nodes, since) if self.job.are_enough(nodes) else None
            if not found or (later and found[0] > later):
                since = later
            elif found[0] > self.placer.now + self.settings.window_seconds:
                return None
            elif found[1] & self.tables[0].kept(found[0], self._rounded_end(found[0])) and found[0] > since:
                since = found[0]
            else:
                return found
        return None

    def _rounded_end(self, start: float) -> float:
        return self.settings.slot(start, self.seconds)[1] - 1

    def _listed_for_others(self, start: float) -> int:
        taken = 0
        for table in self.tables[1:]:
            taken |= table.kept(start, self._rounded_end(start))
        return taken

    def _clear_when_ready(self, nodes: int, since: float, until: float) -> int:
        """An exact start is when its node has room. That can be before the batch ends, and in time for a listed plan."""
        clear = 0
        for index in members(nodes):
            self.placer.effort -= 2
            ready = max(since, self.job.ready_at(index))
            if ready < until:
                clear |= 1 << index & ~self._listed_for_others(ready)
        return clear

    def _will_run(self, nodes: int, since: float) -> tuple[float, int] | None:
        """When running jobs have left enough of these nodes. Plans are not looked at again, as in Slurm."""
        is_exact = self.settings.has_exact_starts
        for time in self._batches(nodes, since if is_exact else self.placer.now):
            start = max(time, since)
            taken = self._listed_for_others(start) & nodes
            if is_exact and self.job.shape.min_nodes == 1:
                taken &= ~self._clear_when_ready(taken, since, start)
            if shares := self.job.pick(nodes & ~taken, time):
                chosen = sum(1 << index for index in shares)
                if is_exact:
                    ends = (end for end, held in self.job.future.ends if held & chosen and end <= time)
                    start = max(since, max(ends, default=since))
                return start, chosen
        return None

    def _batches(self, nodes: int, first: float) -> Iterator[float]:
        """Slurm ends running jobs in ever longer batches, and tries the job after each."""
        yield first
        ends = self.job.future.ends
        self.placer.effort -= len(ends) // 16
        base, last, width = None, None, _FIRST_BATCH_SECONDS
        for index, (end, held) in enumerate(ends):
            if end <= first or not held & nodes:
                continue
            base = base or end + width - end % width
            following = ends[index + 1][0] if index + 1 < len(ends) else None
            if following is None or following > base + width:
                yield end
                last = None
                while following and following > base + width:
                    growth = self.settings.batch_growth_seconds
                    width += growth * ceil((following - base - width) / growth) if growth else width
            else:
                last = end
        if last:
            yield last
