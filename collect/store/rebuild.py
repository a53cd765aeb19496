"""`rebuild`: parses the stored raw output again, and works the figures out again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.record import Row
from nodetop.collect.snapshot import ParsedSnapshot, TableSource
from nodetop.collect.source import Source
from nodetop.collect.store import arrivals, index, locks, raw, schema, snapshot, upkeep, writing
from nodetop.collect.store.arrivals import Arrival
from nodetop.collect.store.days import clusters_of
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import INDEX, RECENT, Store
from nodetop.collect.store.reading import StoredTables
from nodetop.collect.store.results import own_store, report
from nodetop.collect.store.times import parse_range
from nodetop.collect.store.writing import Part
from nodetop.errors import SourceError
from nodetop.result import Result

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

_REFIGURED_AT_ONCE = 48


@dataclass
class _Refigured(TableSource):
    """Stored tables without their stored figures."""

    tables: StoredTables

    def load(self, connection: "Connection", table: str) -> None:
        select = self.tables.select(connection, table)
        if table == schema.CAPTURES:
            select = (
                f"select * replace ({duck.quote(schema.rules_version())} as rules_version) from ({select})"
            )
        connection.execute(f"create table {table} as {select}")


def _reparsed(store: Store, day: Day) -> Iterator[Arrival]:
    entries = [entry for entry in day.entries if entry.has_raw]
    with duck.connect() as connection:
        found = snapshot.rows_of(connection, StoredTables(store, [day], entries), schema.CAPTURES)
    records = {row["snapshot_id"]: row for row in found}
    for batch in raw.batches(store, day):
        commands: dict[str, list[Row]] = {}
        for command in batch.to_pylist():
            commands.setdefault(command["snapshot_id"], []).append(command)
        for entry in entries:
            if own := commands.pop(entry.snapshot_id, None):
                record, name = records[entry.snapshot_id], f"snapshot {entry.snapshot_id} of {day.date}"
                yield Arrival(
                    ParsedSnapshot(snapshot.capture_from(record["header"], own, name)), record["dry_runs"]
                )


def _refigured(store: Store, day: Day, entries: Sequence[Entry], folder: Path) -> Iterator[Part]:
    for start in range(0, len(entries), _REFIGURED_AT_ONCE):
        some = entries[start : start + _REFIGURED_AT_ONCE]
        tables = arrivals.worked_out(_Refigured(StoredTables(store, [day], some)))
        stamped = [entry._replace(rules_version=schema.rules_version()) for entry in some]
        commands = raw.without_stdout(store, replace(day, compacted=list(some)))
        yield writing.write_part(tables, stamped, commands, folder / some[0].snapshot_id)


def _rewritten(store: Store, day: Day, prefix: str, *, outdated: bool) -> tuple[int, int, list[str]]:
    """Gives how many snapshots were parsed, how many only figured, and the files beyond repair."""
    if not day.files and (recovered := upkeep.recovered(store, day)):
        index.write_index(store, recovered)
        day = index.read_day(store, day.cluster, day.date)
    damaged = upkeep.damaged_in(store, day)
    lost = upkeep.beyond_repair(store, day, damaged)
    is_due = not outdated or len(damaged) > len(lost) or not all(entry.is_current for entry in day.entries)
    if set(lost) - set(map(str, day.recent.values())) or not is_due:
        return 0, 0, lost
    day = upkeep.without(day, lost)
    bare = [entry for entry in day.entries if not entry.has_raw]
    with store.drafts(prefix) as folder:
        parts = [
            *arrivals.write_parts(_reparsed(store, day), folder),
            *_refigured(store, day, bare, folder),
        ]
        if parts:
            writing.merge(store, day, parts, folder)
    return len(day.entries) - len(bare), len(bare), lost


def rebuild_day(
    store: Store, cluster: str, date: str, prefix: str, *, outdated: bool
) -> tuple[int, int, list[str]]:
    """Gives how many snapshots were parsed, how many only figured, and what was in the way."""
    try:
        day = index.read_day(store, cluster, date)
        parsed, figured, lost = _rewritten(store, day, prefix, outdated=outdated)
    except SourceError as error:
        return 0, 0, [f"{cluster} on {date} was left as it was: {error}"]
    advice = "is damaged beyond repair; `nodetop prune --damaged` removes it"
    return parsed, figured, [f"{path} {advice}" for path in lost]


def rebuild(
    source: Source, since: str | None = None, until: str | None = None, *, outdated: bool = False
) -> Result:
    """A day at a time, so that it can be stopped, and taken up again with `outdated`."""
    store = own_store(source, "rebuild")
    first, last = (moment.date().isoformat() for moment in parse_range(since, until, datetime.now(UTC)))
    parsed = figured = 0
    problems = []
    for cluster in clusters_of(store, source.cluster):
        for date in index.dates(store, cluster, (RECENT, INDEX, schema.CAPTURES)):
            if first <= date <= last:
                with locks.rewriting(store, cluster) as prefix:
                    done = rebuild_day(store, cluster, date, prefix, outdated=outdated)
                parsed, figured = parsed + done[0], figured + done[1]
                problems += done[2]
    return report("rebuild", store, {"reparsed": parsed, "without_raw_output": figured}, problems)
