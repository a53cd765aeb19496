"""A snapshot as one Parquet row: a JSON header, and each table as a list of structs."""

import json
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nodetop.collect import duck, snapshot_json
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.record import Capture
from nodetop.collect.snapshot import ParsedSnapshot, Snapshot
from nodetop.collect.text import MAX_FILE_BYTES
from nodetop.errors import SourceError
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

MAGIC = b"PAR1"


def header(capture: Capture) -> str:
    return json.dumps(snapshot_json.header(capture) | {"parser_version": PARSER_VERSION})


def write(snapshot: ParsedSnapshot, path: Path) -> None:
    from nodetop.collect import arrow

    with duck.connect() as connection:
        for table in catalog.tables():
            if table != "commands":
                snapshot.load(connection, table)
        snapshot.forget_rows()
        tables = arrow.tables_of(connection, catalog.tables())
    arrow.write_snapshot(header(snapshot.capture), tables, snapshot.capture, path.absolute())


class ParquetSnapshot(Snapshot):
    """Reads only the tables that a question needs, and the raw output only if the parsers have changed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = duck.quote(duck.literal_path(path))
        self._source = f"read_parquet({self._file}, hive_partitioning = false)"
        self._header: dict[str, Any] | None = None

    def _run(self, connection: "Connection", sql: str) -> list[tuple[Any, ...]]:
        import duckdb

        try:
            return connection.execute(sql).fetchall()
        except duckdb.InterruptException:
            raise
        except duckdb.Error as error:
            problem = str(error).splitlines()[0][:160]
            raise SourceError(f"{self._path} is not a readable nodetop snapshot: {problem}") from None

    def _read_header(self, connection: "Connection") -> dict[str, Any]:
        if self._header is None:
            sizes = f"select sum(total_uncompressed_size) from parquet_metadata({self._file})"
            if (self._run(connection, sizes)[0][0] or 0) > 2 * MAX_FILE_BYTES:
                raise SourceError(f"{self._path} unpacks to more than {2 * MAX_FILE_BYTES // 2**20} MiB")
            try:
                [(text,)] = self._run(connection, f"select header from {self._source} limit 2")
                header = snapshot_json.typed(json.loads(text), dict)
            except (ValueError, TypeError, RecursionError):
                raise SourceError(f"{self._path} is not a nodetop snapshot") from None
            snapshot_json.check_version(header, str(self._path))
            self._header = header
        return self._header

    @cached_property
    def _parsed(self) -> ParsedSnapshot:
        with duck.connect() as connection:
            header = self._read_header(connection)
            rows = self._run(connection, f"select unnest(commands) from {self._source}")
        document = header | {"commands": [row[0] for row in rows]}
        return ParsedSnapshot(snapshot_json.from_document(document, str(self._path)))

    @property
    def capture(self) -> Capture:
        return self._parsed.capture

    def load(self, connection: "Connection", table: str) -> None:
        if table == "commands" or self._read_header(connection).get("parser_version") != PARSER_VERSION:
            self._parsed.load(connection, table)
            return
        # Each table is a read of its own, and the footer describes every column of them all.
        connection.execute("set parquet_metadata_cache = true")
        rows = f"select unnest({table}, max_depth := 2) from {self._source}"
        self._run(connection, f"create or replace table {table} as {rows}")
