"""Puts captures into the store, each with its figures worked out."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import arrow, duck
from nodetop.collect.database import Database
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.record import Capture
from nodetop.collect.snapshot import ParsedSnapshot, TableSource
from nodetop.collect.source import outage
from nodetop.collect.store import index, locks, schema, upkeep, writing
from nodetop.collect.store.index import Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.writing import Part
from nodetop.queries import catalog

if TYPE_CHECKING:
    import pyarrow as pa
    from duckdb import DuckDBPyConnection as Connection

# Snapshots are worked out together, which saves planning, until their raw output comes to this.
BATCH_BYTES = 2**24


@dataclass
class Arrival:
    """A snapshot on its way into the store."""

    snapshot: ParsedSnapshot
    dry_runs: str | None = None

    @cached_property
    def entry(self) -> Entry:
        capture, cluster = self.snapshot.capture, self.snapshot.tables["snapshots"][0]["cluster"]
        moment, is_outage = capture.captured_at.astimezone(UTC), outage(self.snapshot) is not None
        return Entry(capture.snapshot_id, cluster, moment, is_outage, PARSER_VERSION, schema.rules_version())

    @property
    def size(self) -> int:
        return sum(len(output.stdout) for output in self.snapshot.capture.outputs)


@dataclass
class _Batch(TableSource):
    arrivals: Sequence[Arrival]

    def load(self, connection: "Connection", table: str) -> None:
        if table == schema.CAPTURES:
            rows = [writing.capture_row(a.entry, a.snapshot.capture, a.dry_runs) for a in self.arrivals]
        elif len(self.arrivals) == 1:
            return self.arrivals[0].snapshot.load(connection, table)
        else:
            rows = [
                row | {"snapshot_id": arrival.entry.snapshot_id}
                for arrival in self.arrivals
                for row in arrival.snapshot.tables[table]
            ]
        return duck.load_rows(connection, table, schema.columns(table), rows)


def worked_out(source: TableSource, once_loaded: Callable[[], None] = lambda: None) -> dict[str, "pa.Table"]:
    """Every stored figure, and every stored table but `commands`."""
    with contextlib.closing(Database(source)) as database, writing.plain_errors():
        source.load(database.connection, schema.CAPTURES)
        database.need(name for name in catalog.tables() if name != "commands")
        once_loaded()
        database.need(schema.FIGURES)
        return arrow.tables_of(database.connection, schema.stored_tables())


def add_recent(store: Store, arrival: Arrival, prefix: str = "draft") -> None:
    with store.writing():
        tables = worked_out(_Batch([arrival]), arrival.snapshot.forget_rows)
        writing.add_recent(store, tables, arrival.entry, arrival.snapshot.capture, prefix)


def _batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    batch: list[Arrival] = []
    size = 0
    for arrival in arrivals:
        batch.append(arrival)
        if (size := size + arrival.size) > BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def write_parts(arrivals: Iterable[Arrival], folder: Path) -> list[Part]:
    parts = []
    for batch in _batches(arrivals):
        tables, entries = worked_out(_Batch(batch)), [arrival.entry for arrival in batch]
        commands = arrow.commands_of(arrival.snapshot.capture for arrival in batch)
        parts.append(writing.write_part(tables, entries, commands, folder / entries[0].snapshot_id))
    return parts


@dataclass
class Added:
    stored: list[Entry] = field(default_factory=list)
    known: list[Entry] = field(default_factory=list)


def add_captures(store: Store, captures: Iterable[Capture | ParsedSnapshot]) -> Added:
    """Store each capture that is not there yet. It is quickest when they come in time order."""
    added, today = Added(), datetime.now(UTC).date().isoformat()

    def unseen(arrivals: Iterable[Arrival], seen: set[str]) -> Iterator[Arrival]:
        for arrival in arrivals:
            is_new = arrival.entry.snapshot_id not in seen
            (added.stored if is_new else added.known).append(arrival.entry)
            seen.add(arrival.entry.snapshot_id)
            if is_new:
                yield arrival

    arrivals = (Arrival(ParsedSnapshot(one) if isinstance(one, Capture) else one) for one in captures)
    visits: Counter[tuple[str, str]] = Counter()
    for (cluster, date), group in groupby(arrivals, lambda a: (a.entry.cluster, a.entry.date)):
        visits[cluster, date] += 1
        with locks.rewriting(store.create(), cluster) as prefix, store.drafts(prefix) as folder:
            day = index.read_day(store, cluster, date)
            new = unseen(group, {entry.snapshot_id for entry in day.entries})
            # A day that keeps coming back is not rewritten each time, but once more at the end.
            if date >= today or visits[cluster, date] > 1 or upkeep.damaged_in(store, day):
                for arrival in new:
                    add_recent(store, arrival, prefix)
            elif parts := write_parts(new, folder):
                writing.merge(store, day, parts, folder)
    for (cluster, date), count in visits.items():
        if count > 1 and date < today:
            with locks.rewriting(store, cluster) as prefix:
                upkeep.compact(store, index.read_day(store, cluster, date), prefix)
    return added
