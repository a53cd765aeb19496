"""Opens a range of the store's snapshots."""

import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.opening import open_analysis
from nodetop.collect import identity
from nodetop.collect.database import Database
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.source import DEMO_STORE, Source
from nodetop.collect.store import index, schema
from nodetop.collect.store.database import StoreDatabase, rows_in
from nodetop.collect.store.days import clusters_of, days_of
from nodetop.collect.store.index import Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.reading import StoredTables
from nodetop.collect.store.results import CATCHING_UP
from nodetop.collect.store.snapshot import StoredSnapshot
from nodetop.collect.store.times import parse_range, replay_moment

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

_STAND_INS, _ROWS_WORKED_OUT = 24, 150_000


class Asked(NamedTuple):
    """The range that was asked for."""

    since: datetime | None
    until: datetime  # Never after `now`.
    now: datetime  # What ages count back from.

    @classmethod
    def of(cls, since: str | None, until: str | None, now: datetime) -> "Asked":
        start, end = parse_range(since, until, now)
        return cls(None if since is None else start, min(end, now), now)


class History:
    """Snapshots in time order. `entries` and `notes` change if a query finds a file damaged."""

    def __init__(
        self,
        tables: StoredTables,
        source: Source,
        viewer: str | None,
        runs: Sequence[StoredRuns] = (),
        asked: Asked | None = None,
    ) -> None:
        self._tables = tables
        self.asked = asked or Asked.of(None, None, datetime.now(UTC))
        self.runs = runs  # Each cluster's `job_runs` in the range.
        self.source = source
        self.viewer = viewer

    @property
    def entries(self) -> list[Entry]:
        return self._tables.entries

    @property
    def samples(self) -> list[str]:
        """The snapshots that are quick to read alone."""
        return [snapshot_id for day in self._tables.days.values() for snapshot_id in day.samples]

    @cached_property
    def database(self) -> Database:
        return StoreDatabase(self._tables, self.runs, self.viewer)

    def copy(self, connection: "Connection", table: str, columns: str) -> None:
        """Make a table in another database. `columns` is a select list."""
        self._tables.steadily(lambda: self._tables.copy(connection, table, columns))

    def analysis(self, snapshot_id: str) -> Analysis:
        """An outage opens too, with its gaps and no nodes."""
        [entry] = [entry for entry in self.entries if entry.snapshot_id == snapshot_id]
        name = "demo" if self.source.replay == "demo" else "store"
        snapshot = StoredSnapshot(self._tables, entry)
        return Analysis(snapshot, name, self.viewer, None, self.source.units, store=self._tables.store)

    def subset(self, snapshot_ids: Iterable[str]) -> "History":
        wanted = set(snapshot_ids)
        entries = [entry for entry in self.entries if entry.snapshot_id in wanted]
        return History(self._tables.only(entries), self.source, self.viewer, self.runs, self.asked)

    def preceding(self, end: datetime, cluster: str) -> "History | None":
        """One cluster, for as long before the range as the range lasted until `end`. None if it has no start."""
        start = self.asked.since
        if start is None or not timedelta(0) < end - start < start - datetime(1971, 1, 1, tzinfo=UTC):
            return None
        store, is_past = self._tables.store, self.asked.until < self.asked.now
        first = start - ((self.asked.until if is_past else end) - start)
        days = list(days_of(store, [cluster], first.date().isoformat(), start.date().isoformat()))
        entries = (entry for day in days for entry in day.entries if first <= entry.captured_at < start)
        runs, asked = [StoredRuns(store, cluster, first, start)], Asked(first, start, self.asked.now)
        return History(StoredTables(store, days, entries), self.source, self.viewer, runs, asked)

    def present(self, cluster: str) -> Analysis | None:
        """The cluster's newest snapshot that could be read, whatever the range."""
        store = self._tables.store
        for date in reversed(index.dates(store, cluster)):
            day = index.read_day(store, cluster, date)
            if readable := [entry for entry in day.entries if not entry.is_outage]:
                alone = History(StoredTables(store, [day], readable[-1:]), self.source, self.viewer)
                return alone.analysis(readable[-1].snapshot_id)
        return None

    def stand_ins(self) -> dict[str, str]:
        """If too many snapshots lack today's figures to work them all out: for each, the one that stands for it."""
        version = schema.rules_version()
        stale = [entry for entry in self.entries if entry.rules_version != version and not entry.is_outage]
        if len(stale) <= _STAND_INS or rows_in(self._tables, stale) <= _ROWS_WORKED_OUT:
            return {}
        size = -(-len(stale) // _STAND_INS)
        groups = (stale[start : start + size] for start in range(0, len(stale), size))
        return {
            entry.snapshot_id: group[index.wandering(number, len(group))].snapshot_id
            for number, group in enumerate(groups)
            for entry in group
        }

    @property
    def notes(self) -> list[str]:
        indexes = [str(day.damaged_index) for day in self._tables.days.values() if day.damaged_index]
        notes = [
            f"{path} is damaged, so its snapshots are left out" for path in indexes + self._tables.damaged
        ]
        if self.source.replay == "demo":  # Nobody can bring it up to date.
            return notes
        these = f"of these {len(self.entries):,} snapshots"
        older = [entry.has_raw for entry in self.entries if entry.parser_version != PARSER_VERSION]
        if count := sum(older):
            notes.append(f"{count:,} {these} were parsed by another release; {CATCHING_UP}")
        if count := older.count(False):
            notes.append(f"{count:,} {these} were parsed by another release, and their raw output is pruned")
        if count := self._tables.older_figures:
            notes.append(f"the figures of {count:,} {these} follow another release's rules; {CATCHING_UP}")
        notes += [note for runs in self.runs if runs.is_read for note in runs.notes]
        return notes


class _OneSnapshot(History):
    def __init__(self, analysis: Analysis, source: Source) -> None:
        self._analysis, self.source, self.viewer = analysis, source, analysis.user
        self.runs, self.asked = (), Asked.of(None, None, analysis.captured_at)

    @property
    def entries(self) -> list[Entry]:
        header, version = self._analysis.header, schema.rules_version()
        moment = header["captured_at"].astimezone(UTC)
        return [Entry(header["snapshot_id"], header["cluster"], moment, False, PARSER_VERSION, version)]

    @property
    def samples(self) -> list[str]:
        return []

    @cached_property
    def database(self) -> Database:
        return Database(self._analysis.snapshot, staging=False, viewer=self.viewer)

    def copy(self, connection: "Connection", table: str, columns: str) -> None:
        self._analysis.snapshot.load(connection, table)

    def analysis(self, snapshot_id: str) -> Analysis:
        return self._analysis

    def subset(self, snapshot_ids: Iterable[str]) -> History:
        return self if self.entries[0].snapshot_id in snapshot_ids else _nothing(self.source, self.viewer)

    @property
    def notes(self) -> list[str]:
        return self._analysis.notes


def _nothing(source: Source, viewer: str | None) -> History:
    return History(StoredTables(Store(DEMO_STORE), [], []), source, viewer)


def open_history(source: Source, since: str | None = None, until: str | None = None) -> History:
    """Every cluster's snapshots in a range, both ends included, unless --cluster names one.

    In the demo, ages count back from its last snapshot. `--replay TIME` stands for a missing `until`.
    """
    now, viewer = datetime.now(UTC), source.as_user or identity.local_user()
    if source.replay == "demo" and DEMO_STORE.is_dir():
        store = Store(DEMO_STORE)
        clusters = clusters_of(store, source.cluster)
        day = index.read_day(store, clusters[0], index.dates(store, clusters[0])[-1])
        last = day.entries[-1]
        now = last.captured_at
        viewer = (
            source.as_user
            or History(StoredTables(store, [day], [last]), source, None).analysis(last.snapshot_id).user
        )
    elif source.replay is not None and (source.replay == "demo" or os.path.lexists(source.replay)):
        one = _OneSnapshot(open_analysis(source), source)
        moment = one.entries[0].captured_at
        start, end = parse_range(since, until, moment)
        return one if start <= moment <= end else _nothing(source, one.viewer)
    else:
        if source.replay is not None:
            replay_moment(source.replay, now)
        store, until = Store(source.store), until or source.replay
        clusters = clusters_of(store, source.cluster)
    start, end = parse_range(since, until, now)
    days = list(days_of(store, clusters, start.date().isoformat(), end.date().isoformat()))
    entries = (e for day in days for e in (*day.compacted, *day.recent) if start <= e.captured_at <= end)
    runs = [StoredRuns(store, cluster, start, end) for cluster in clusters]
    return History(StoredTables(store, days, entries), source, viewer, runs, Asked.of(since, until, now))
