"""Writes a day's table so that it is small, in row groups that bound the memory of writer and reader."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from nodetop.collect import arrow
from nodetop.collect.store import scans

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


def write(connection: "Connection", table: str, selects: Sequence[str], path: Path) -> int:
    """Gives the number of rows."""
    reader = connection.sql(scans.union(table, selects)).to_arrow_reader(2**13)
    count = 0
    repeated = [
        field.name + ".list.element" * pa.types.is_list(field.type)
        for field in reader.schema
        if table not in _KEYS or not field.name.endswith(_SELDOM_SHARED)
    ]
    with arrow.writer(
        path, reader.schema, TABLE_LEVEL, write_statistics=False, use_dictionary=repeated
    ) as file:
        for rows in gathered((pa.Table.from_batches([batch]) for batch in reader), len, GROUP_ROWS):
            if table in _KEYS:
                rows = rows.sort_by([(column, "ascending") for column in _KEYS[table]])
            file.write_table(rows, len(rows))
            count += len(rows)
    return count
