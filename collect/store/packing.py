"""Writes a day's table so that it is small."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.store import scans

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


def copy(connection: "Connection", select: str, path: Path, options: str = "") -> int:
    [(count,)] = connection.execute(
        f"copy ({select}) to {duck.quote(str(path))} (format parquet, compression zstd, use_tmp_file false{options})"
    ).fetchall()
    return int(count)


def write_scratch(connection: "Connection", table: str, path: Path) -> None:
    copy(connection, f"from {table}", path)


class Packer:
    def __init__(self, connection: "Connection", snapshot_ids: Sequence[str]) -> None:
        self._connection = connection

    def write(self, table: str, selects: Sequence[str], path: Path) -> int:
        return copy(self._connection, scans.union(table, selects), path, ", compression_level 9")
