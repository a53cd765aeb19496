"""DuckDB, set up for a shared login node, and the loading of parsed rows into it."""

import json
import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Any

from nodetop.collect import spill
from nodetop.collect.record import Row
from nodetop.errors import SourceError, UsageError
from nodetop.queries.catalog import Column

if TYPE_CHECKING:
    import pyarrow
    from duckdb import DuckDBPyConnection as Connection

DEFAULT_THREADS = 2
DEFAULT_MEMORY = "1GB"
_OUT_OF_MEMORY = "this needs more memory than nodetop allows itself; try NODETOP_MEMORY=4GB"
# On a short statement over tables in memory, these take longer than they save: a tenth of a `where` in all.
_IDLE_OPTIMIZERS = """
select string_agg(name, ',') from duckdb_optimizers() where name in (
    'aggregate_reuse', 'common_subplan', 'compressed_materialization', 'duplicate_groups', 'join_elimination',
    'join_filter_pushdown', 'outer_join_simplification', 'partial_aggregate_pushdown', 'projection_placement',
    'projection_pullup', 'reorder_filter', 'self_join_aggregate', 'statistics_propagation'
)
"""


def threads(default: int = DEFAULT_THREADS) -> int:
    text = os.environ.get("NODETOP_THREADS") or str(default)
    if not text.isdecimal() or not 0 < int(text) < 1025:
        raise UsageError(f"NODETOP_THREADS={text!r} is not a number of threads; try 4")
    return int(text)


def connect(default_threads: int = DEFAULT_THREADS) -> "Connection":
    import duckdb

    memory = os.environ.get("NODETOP_MEMORY") or DEFAULT_MEMORY
    if not re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B", memory, re.IGNORECASE):
        raise UsageError(f"NODETOP_MEMORY={memory!r} is not a size; try 4GB")
    connection = duckdb.connect(
        config={
            "threads": threads(default_threads),
            "async_threads": 0,
            "memory_limit": memory,
            "temp_directory": spill.new_path(),
            "autoinstall_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    connection.execute("set global TimeZone = 'UTC'; set enable_progress_bar = false")
    return connection


def plan_quickly(connection: "Connection") -> None:
    [(names,)] = connection.execute(_IDLE_OPTIMIZERS).fetchall()
    connection.execute(f"set disabled_optimizers = {quote(names)}")


@contextmanager
def shortages() -> Iterator[None]:
    """Names the memory limit or the temporary folder, when DuckDB runs out of either."""
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError) as error:  # Arrow passes DuckDB's errors on as OSError.
        said = str(error)
        is_write = "nodetop-spill-" in said and re.search("No space|quota|too large", said)
        if is_write or "max_temp_directory_size" in said:
            raise SourceError(
                f"the temporary folder {spill.parent()} is full; set TMPDIR to one with more room,"
                " or try NODETOP_MEMORY=4GB"
            ) from None
        if isinstance(error, duckdb.OutOfMemoryException) or said.startswith("Out of Memory"):
            raise SourceError(_OUT_OF_MEMORY) from None
        raise


def arrow_batches(cursor: "Connection", rows: int) -> "pyarrow.RecordBatchReader":
    """Use it in a `with`: the connection takes no other statement until it is closed."""
    with warnings.catch_warnings():
        # DuckDB advises a relation, which would hold all the rows of a query with parameters.
        warnings.simplefilter("ignore", UserWarning)
        return cursor.to_arrow_reader(rows)


def literal_path(path: os.PathLike[str] | str) -> str:
    """A path that DuckDB will not take for a pattern or a URL."""
    return re.sub(r"([*?\[])", r"[\1]", os.path.abspath(path))


def quote(text: str) -> str:
    """A string literal, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"


@contextmanager
def _scratch_file() -> Iterator[tuple[int, str]]:
    """A file in memory where there is such a thing, so that no writable folder is needed."""
    if hasattr(os, "memfd_create") and os.path.isdir("/proc/self/fd"):
        descriptor = os.memfd_create("rows")
        try:
            yield descriptor, f"/proc/self/fd/{descriptor}"
        finally:
            os.close(descriptor)
    else:
        with tempfile.NamedTemporaryFile() as file:
            yield file.fileno(), file.name


def _plain(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else vars(value)


def load_rows(
    connection: "Connection", name: str, columns: Sequence[Column], rows: Sequence[Row], snapshot_id: str = ""
) -> None:
    """Create a table from dicts. They travel as JSON, which needs no Arrow and is many times faster than binding."""
    if not rows:
        typed = ", ".join(f'"{column.name}" {column.type}' for column in columns)
        connection.execute(f"create or replace table {name} ({typed})")
        return
    values = {c.name: f'coalesce("{c.name}", {c.default})' if c.default else f'"{c.name}"' for c in columns}
    if snapshot_id:
        values["snapshot_id"] = quote(snapshot_id)
    select = ", ".join(f'{value} as "{column}"' for column, value in values.items())
    types = ", ".join(f'"{column.name}": {quote(column.type)}' for column in columns)
    encode = json.JSONEncoder(default=_plain, ensure_ascii=False, check_circular=False).encode
    with _scratch_file() as (descriptor, path), open(descriptor, "wb", closefd=False) as file:
        largest = file.write(b"[")
        for start in range(0, len(rows), 2000):
            chunk = ("," if start else "") + encode(rows[start : start + 2000])[1:-1]
            largest = max(largest, file.write(chunk.encode(errors="replace")))
        file.write(b"]")
        file.flush()
        connection.execute(
            f"create or replace table {name} as select {select} from read_json({quote(path)}, format = 'array',"
            f" columns = {{{types}}}, maximum_object_size = {largest + 2**16}, ignore_errors = false)"
        )


def load_arrow(connection: "Connection", name: str, rows: "pyarrow.Table", *, adds: bool = False) -> None:
    """With `adds`, the table is there already and keeps its rows."""
    connection.register("_arriving", rows)
    connection.execute(
        f"insert into {name} from _arriving" if adds else f"create or replace table {name} as from _arriving"
    )
    connection.unregister("_arriving")


def load_csv(connection: "Connection", name: str, columns: Sequence[Column], path: os.PathLike[str]) -> None:
    types = ", ".join(f'"{column.name}": {quote(column.type)}' for column in columns)
    connection.execute(
        f"create or replace table {name} as from read_csv({quote(literal_path(path))}, header = true,"
        f" auto_detect = false, buffer_size = 65536, max_line_size = 4096, columns = {{{types}}})"
    )
