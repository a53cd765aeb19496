"""Tables on their way to Parquet through Arrow. A listing can be a hundred megabytes, which DuckDB would copy many times."""

import contextlib
import ctypes
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.fs
import pyarrow.parquet as pq

from nodetop.collect.record import Capture
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

QUICK_LEVEL = 3
_TYPES = {
    "varchar": pa.string(),
    "varchar[]": pa.list_(pa.string()),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
    "timestamptz": pa.timestamp("us", "UTC"),
}


def schema_of(columns: Iterable[catalog.Column]) -> pa.Schema:
    return pa.schema([(column.name, _TYPES[column.type]) for column in columns])


COMMANDS = schema_of(catalog.tables()["commands"].columns)


def _encoded(value: object) -> object:
    """A snapshot from elsewhere may hold half of a surrogate pair, which is not UTF-8."""
    if isinstance(value, tuple):
        return [_encoded(item) for item in value]
    return value.encode(errors="replace") if isinstance(value, str) and not value.isascii() else value


def commands_of(captures: Iterable[Capture]) -> pa.Table:
    rows = [
        {"snapshot_id": capture.snapshot_id} | {name: _encoded(value) for name, value in vars(output).items()}
        for capture in captures
        for output in capture.outputs
    ]
    return pa.Table.from_pylist(rows, COMMANDS)


def tables_of(connection: "Connection", names: Iterable[str]) -> dict[str, pa.Table]:
    """These tables, but for `commands`. They outlive the connection."""
    return {name: connection.sql(f"from {name}").to_arrow_table() for name in names if name != "commands"}


def writer(path: Path, columns: pa.Schema, level: int, **options: object) -> pq.ParquetWriter:
    return pq.ParquetWriter(
        str(path),
        columns,
        filesystem=pyarrow.fs.LocalFileSystem(),
        compression="zstd",
        compression_level=level,
        store_schema=False,
        data_page_size=2**30,
        max_rows_per_page=2**30,
        **options,
    )


def write_quickly(rows: pa.Table, path: Path) -> None:
    with writer(path, rows.schema, QUICK_LEVEL, use_dictionary=False, write_statistics=False) as file:
        file.write_table(rows)


def _return_freed_memory() -> None:
    with contextlib.suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def write_snapshot(header: str, tables: Mapping[str, pa.Table], capture: Capture, path: Path) -> None:
    """One row: the header, and each table as a list of structs."""
    _return_freed_memory()
    columns = {"header": pa.array([header])}
    for name, rows in {**tables, "commands": commands_of([capture])}.items():
        values = [
            column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in rows.columns
        ]
        structs = pa.StructArray.from_arrays(values, fields=list(rows.schema))
        columns[name] = pa.ListArray.from_arrays([0, len(rows)], structs)
    write_quickly(pa.table(columns), path)
