"""One snapshot out of a store."""

import json
from functools import cached_property
from typing import TYPE_CHECKING, Any

from nodetop.collect import duck, snapshot_json
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.record import Capture, Row
from nodetop.collect.snapshot import ParsedSnapshot, Snapshot
from nodetop.collect.store import schema
from nodetop.collect.store.index import Entry
from nodetop.collect.store.reading import StoredTables
from nodetop.errors import SourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


class DamagedError(SourceError):
    """A snapshot cannot be read, because of these files."""

    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        super().__init__(
            f"{paths[0]} is damaged; `nodetop store --verify` checks the rest"
            if paths
            else "the snapshot was pruned from the store while it was being read"
        )


def _rows(tables: StoredTables, table: str) -> list[Row]:
    def fetch() -> list[Row]:
        tables.load(connection, table)
        return [row for (row,) in connection.execute(f"select t from {table} as t").fetchall()]

    with duck.connect() as connection:
        return tables.steadily(fetch)


def read_captures(tables: StoredTables) -> list[tuple[Capture, str | None]]:
    """The raw record of each snapshot, with its dry runs."""
    count = len(tables.entries)
    headers, commands = _rows(tables, schema.CAPTURES), _rows(tables, "commands")
    if len(tables.entries) < count or len(headers) < count:
        raise DamagedError(tables.damaged)
    if not all(entry.has_raw for entry in tables.entries):
        raise SourceError("the raw output of this snapshot was pruned; only its tables are left")
    captures = []
    for row in headers:
        own = {c["question"]: c for c in commands if c["snapshot_id"] == row["snapshot_id"]}
        name = f"snapshot {row['snapshot_id']} in {tables.store.root}"
        try:
            header: dict[str, Any] = json.loads(row["header"])
            document = header | {"commands": [own[question] for question in header["questions"]]}
        except (ValueError, LookupError, TypeError, RecursionError):
            raise SourceError(f"{name} is damaged") from None
        captures.append((snapshot_json.from_document(document, name), row["dry_runs"]))
    return captures


class StoredSnapshot(Snapshot):
    """Reads the stored tables, and the raw output only if the parsers have changed or a table is damaged."""

    def __init__(self, history: StoredTables, entry: Entry) -> None:
        self.entry = entry
        self.damaged: list[str] = []
        self._history = history
        self._tables = history.only([entry])
        self._needs_parsing = entry.parser_version != PARSER_VERSION and entry.has_raw

    @cached_property
    def _parsed(self) -> ParsedSnapshot:
        return ParsedSnapshot(read_captures(self._history.only([self.entry]))[0][0])

    @property
    def capture(self) -> Capture:
        return self._parsed.capture

    def dry_runs(self) -> list[Row]:
        """What the collector's own dry runs said about access."""
        try:
            [row] = _rows(self._history.only([self.entry]), schema.CAPTURES)
            return [dict(answer) for answer in json.loads(row["dry_runs"] or "[]")]
        except (ValueError, TypeError, RecursionError):
            return []

    def load(self, connection: "Connection", table: str) -> None:
        def copy() -> None:
            select = self._tables.select(connection, table)
            connection.execute(f"create or replace table {table} as {select}")

        if not self._needs_parsing:
            self._tables.steadily(copy)
            self._tables.release()
            if self._tables.entries:
                return
            self.damaged += self._tables.damaged
            if not self.entry.has_raw:
                raise DamagedError(self.damaged)
            self._needs_parsing = True
        self._parsed.load(connection, table)
