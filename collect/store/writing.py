"""Adds a recent snapshot, and merges snapshots into their day's files."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from nodetop.collect import arrow, duck, snapshot_json, snapshot_parquet
from nodetop.collect.record import Capture, Row
from nodetop.collect.store import index, packing, raw, scans, schema
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


@dataclass(frozen=True)
class Part:
    """Snapshots in a scratch folder, a file for each table, on their way into a day."""

    folder: Path
    entries: Sequence[Entry]


@contextmanager
def plain_errors() -> Iterator[None]:
    import duckdb

    try:
        with duck.shortages():
            yield
    except duckdb.IOException as error:
        raise OSError(str(error).splitlines()[0].rpartition(": ")[2]) from None


def capture_row(entry: Entry, capture: Capture, dry_runs: str | None) -> Row:
    header = snapshot_json.header(capture) | {"questions": [output.question for output in capture.outputs]}
    return entry._asdict() | {"header": json.dumps(header), "dry_runs": dry_runs}


def add_recent(
    store: Store, tables: Mapping[str, pa.Table], entry: Entry, capture: Capture, prefix: str
) -> None:
    """Write one snapshot as one file that --replay also reads."""
    with store.writing(), store.drafts(prefix) as folder:
        arrow.write_snapshot(snapshot_parquet.header(capture), tables, capture, folder / "recent")
        name = entry.file_name(index.checksum(folder / "recent")[1])
        store.place(folder / "recent", store.recent_folder(entry.cluster, entry.date) / name)


def write_part(
    tables: Mapping[str, pa.Table], entries: Sequence[Entry], commands: pa.Table, folder: Path
) -> Part:
    folder.mkdir()
    for table, rows in {**tables, "commands": commands}.items():
        arrow.write_quickly(rows, folder / table)
    return Part(folder, entries)


def merge(store: Store, day: Day, parts: Sequence[Part], folder: Path) -> None:
    """Rewrite a day with its recent files and these parts, which replace any snapshot of the same id."""
    replaced = {entry.snapshot_id for part in parts for entry in part.entries}
    rest = replace(
        day,
        compacted=[entry for entry in day.compacted if entry.snapshot_id not in replaced],
        recent={entry: path for entry, path in day.recent.items() if entry.snapshot_id not in replaced},
    )
    commands = chain(raw.batches(store, rest), *(raw.row_groups(part.folder / "commands") for part in parts))
    raw.write(commands, folder / "commands")
    drafts = {"commands": folder / "commands"}
    entries = [*rest.entries, *(entry for part in parts for entry in part.entries)]
    samples = packing.samples(entries)
    with plain_errors(), duck.connect() as connection:
        # `captures` goes last: other engines take it as the list of what is there.
        for table in reversed([table for table in schema.stored_tables() if table != "commands"]):
            selects = _selects(connection, store, rest, parts, table)
            count = packing.write(connection, table, selects, folder / table, samples)
            if count or table in day.files or table in schema.FIGURES:
                drafts[table] = folder / table
    publish(store, day, Day(day.cluster, day.date, entries, {}, schema.rules_version(), samples), drafts)
    for path in [*day.recent.values(), *day.leftovers]:
        store.remove(path)


def _selects(
    connection: "Connection", store: Store, day: Day, parts: Sequence[Part], table: str
) -> list[str]:
    selects = []
    if day.compacted and table in day.files:
        files = {day.written_with: [store.table_file(table, day.cluster, day.date)]}
        selects += scans.of_days(
            connection, table, files, scans.one_of([e.snapshot_id for e in day.compacted])
        )
    selects += scans.of_recent(connection, table, scans.by_version(day.recent))
    if parts:
        selects.append(f"select * from {scans.parquet([part.folder / table for part in parts])}")
    return selects


def publish(store: Store, old: Day, new: Day, drafts: Mapping[str, Path]) -> None:
    """Put a day's new files in place. The index changes last, so until then readers see the old snapshots."""
    sums = {table: [index.checksum(draft)] for table, draft in drafts.items()}
    if old.files:
        either = {table: known + sums.get(table, []) for table, known in old.files.items()}
        # Until the end, the day's files may have the columns of either version.
        version = old.written_with if old.written_with == new.written_with else f"mixed {old.date}"
        index.write_index(store, replace(old, files=either, written_with=version))
    for table, draft in drafts.items():
        store.place(draft, Path(store.table_file(table, new.cluster, new.date)))
    index.write_index(store, replace(new, files=new.files | sums))
