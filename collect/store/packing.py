"""Writes a day's table so that it is small, in row groups that bound the memory of writer and reader."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from nodetop.collect import arrow
from nodetop.collect.store import scans
from nodetop.collect.store.index import Entry, in_order, wandering

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

GROUP_ROWS = 300_000
# Level 13 is where zstd turns to a search that finds a record again megabytes back.
RAW_LEVEL, TABLE_LEVEL = 13, 9
# Rows that come and go are sorted, so that the versions of each lie together. Others repeat as they are.
_KEYS = {
    "jobs": ["state", "job_id"],
    "waiting_jobs": ["job_id"],
    "allocations": ["job_id", "node"],
    "reported_usage": ["limit_id", "user_name", "account"],
    "limit_usage": ["limit_id", "user_name", "account"],
}
# In sorted rows, these are smaller without a dictionary.
_SELDOM_SHARED = ("job_id", "priority", "_at")
# A day's samples are quick to read alone from these tables. Each adds to the files' size.
BULKY = ("jobs", "allocations", "nodes", "queue_nodes", "limits", "reported_usage", "memberships")
_SAMPLES, _LEAST_STEP = 6, 12
# Lets a reader pass over the row groups that hold none of its snapshots.
BY_SNAPSHOT = {"snapshot_id": {"ndv": 300, "fpp": 1e-5}}


def gathered(tables: Iterable[pa.Table], size: Callable[[pa.Table], int], most: int) -> Iterator[pa.Table]:
    """Tables joined end to end until each comes to about this size."""
    held, total = [], 0
    for table in tables:
        held.append(table)
        if (total := total + size(table)) >= most:
            yield pa.concat_tables(held)
            held, total = [], 0
    if total:
        yield pa.concat_tables(held)


def samples(entries: Sequence[Entry]) -> list[str]:
    """A few of a day's snapshots, evenly spaced. Their times move from day to day, to follow no daily cycle."""
    step = len(entries) // _SAMPLES
    if step < _LEAST_STEP:
        return []
    first = wandering(entries[0].captured_at.toordinal(), step)
    return [entry.snapshot_id for entry in in_order(entries)[first::step]]


def _groups(batches: Iterable[pa.RecordBatch], apart: Sequence[str]) -> Iterator[pa.Table]:
    """Reading a snapshot decodes its whole row group, so those `apart` get the last ones to themselves."""
    held, ids = [], pa.array(apart, pa.string())

    def others() -> Iterator[pa.Table]:
        for rows in (pa.Table.from_batches([batch]) for batch in batches):
            is_apart = pc.is_in(rows["snapshot_id"], ids)
            held.append(rows.filter(is_apart))
            yield rows.filter(pc.invert(is_apart))

    yield from gathered(others(), len, GROUP_ROWS)
    yield from gathered(held, len, GROUP_ROWS)


def write(
    connection: "Connection", table: str, selects: Sequence[str], path: Path, samples: Sequence[str]
) -> int:
    """Gives the number of rows."""
    reader = connection.sql(scans.union(table, selects)).to_arrow_reader(2**13)
    count = 0
    repeated = [
        field.name + ".list.element" * pa.types.is_list(field.type)
        for field in reader.schema
        if table not in _KEYS or not field.name.endswith(_SELDOM_SHARED)
    ]
    apart = samples if table in BULKY else ()
    options = {"use_dictionary": repeated, "bloom_filter_options": BY_SNAPSHOT if apart else None}
    with arrow.writer(path, reader.schema, TABLE_LEVEL, write_statistics=False, **options) as file:
        for rows in _groups(reader, apart):
            if table in _KEYS:
                rows = rows.sort_by([(column, "ascending") for column in _KEYS[table]])
            file.write_table(rows, len(rows))
            count += len(rows)
    return count
