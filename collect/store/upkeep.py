"""Keeps a store's days in order: checks them, compacts them and prunes them. The caller holds the lock."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from nodetop.collect import duck
from nodetop.collect.store import index, raw, scans, schema, writing
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store
from nodetop.queries import catalog


def damaged_in(store: Store, day: Day, *, by_size: bool = False) -> list[str]:
    """The day's files that are missing, or are not as they were written."""
    tables = [table for table in day.files if not day.is_intact(store, table, by_size=by_size)]
    return [
        *([str(day.damaged_index)] if day.damaged_index else []),
        *(store.table_file(table, day.cluster, day.date) for table in tables),
        *(str(path) for path in day.recent.values() if not (by_size or index.matches_its_name(path))),
    ]


def without(day: Day, damaged: list[str]) -> Day:
    """The day less these recent files, which stay where they are."""
    return replace(
        day, recent={entry: path for entry, path in day.recent.items() if str(path) not in damaged}
    )


def compact(store: Store, day: Day, prefix: str) -> tuple[int, list[str]]:
    """Merge the day's recent files. Gives how many there were, and the damaged files in the way."""
    damaged = damaged_in(store, day)
    if set(damaged) - set(map(str, day.recent.values())):
        return 0, damaged
    day = without(day, damaged)
    if day.recent:
        with store.drafts(prefix) as folder:
            writing.merge(store, day, [], folder)
    for path in day.leftovers:
        store.remove(path)
    with contextlib.suppress(OSError):
        store.recent_folder(day.cluster, day.date).rmdir()
    return len(day.recent), damaged


def files_of(store: Store, day: Day) -> list[Path]:
    """In the order in which to delete them: a snapshot goes from sight before any of it goes."""
    tables = [Path(store.table_file(table, day.cluster, day.date)) for table in schema.stored_tables()]
    paths = [*day.leftovers, *day.recent.values(), store.index_file(day.cluster, day.date), *tables]
    return [path for path in paths if os.path.lexists(path)]


def has_raw(day: Day) -> bool:
    is_half_dropped = len(day.files.get("commands", ())) > 1
    return is_half_dropped or any(entry.has_raw for entry in day.entries)


def drop_raw(store: Store, day: Day, prefix: str) -> None:
    """Keep each command of a compacted day, without what it printed."""
    bare = replace(day, compacted=[entry._replace(has_raw=False) for entry in day.compacted])
    with store.drafts(prefix) as folder:
        raw.write([raw.without_stdout(store, day)], folder / "commands")
        writing.publish(store, bare, bare, {"commands": folder / "commands"})


def beyond_repair(store: Store, day: Day, damaged: list[str]) -> list[str]:
    """Of a day's damaged files, those that its raw output cannot replace."""
    if day.damaged_index and recovered(store, day):
        return [path for path in damaged if path != str(day.damaged_index)]
    derived: tuple[str, ...] = schema.FIGURES
    if all(entry.has_raw for entry in day.compacted):
        derived += tuple(table for table in catalog.tables() if table != "commands")
    mendable = {store.table_file(table, day.cluster, day.date) for table in derived}
    return [path for path in damaged if path not in mendable]


def recovered(store: Store, day: Day) -> Day | None:
    """What the day's index would say, going by its files; None if they cannot be read."""
    import duckdb

    paths = {table: store.table_file(table, day.cluster, day.date) for table in schema.stored_tables()}
    try:
        with duck.connect() as connection:
            for table in ("commands", schema.CAPTURES):
                connection.execute(f"create view {table} as from {scans.parquet([paths[table]])}")
            rows = connection.execute(catalog.select("store/recovered_index")).fetchall()
            entries = [Entry(row[0], day.cluster, *row[1:]) for row in rows]
    except (duckdb.Error, UnicodeDecodeError):
        return None
    files = {table: [index.checksum(path)] for table, path in paths.items() if os.path.exists(path)}
    return Day(day.cluster, day.date, entries, files, f"unknown {day.date}")
