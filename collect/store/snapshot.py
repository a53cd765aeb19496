"""One snapshot out of a store."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from nodetop.collect import duck, snapshot_json
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.record import Capture, Row
from nodetop.collect.snapshot import ParsedSnapshot, Snapshot
from nodetop.collect.store import schema
from nodetop.collect.store.index import Entry
from nodetop.collect.store.reading import StoredTables
from nodetop.errors import SourceError
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


def _lost(damaged: list[str]) -> SourceError:
    if damaged:
        return SourceError(f"{damaged[0]} is damaged; `nodetop store --verify` checks the rest")
    return SourceError("the snapshot was pruned from the store while it was being read")


def rows_of(connection: "Connection", tables: StoredTables, table: str) -> list[Row]:
    def fetch() -> list[Row]:
        found = connection.execute(f"select t from ({tables.select(connection, table)}) as t").fetchall()
        return [row for (row,) in found]

    return tables.steadily(fetch)


def capture_from(header: str, commands: Iterable[Row], name: str) -> Capture:
    """From a row of `captures` and its rows of `commands`, which are stored in another order."""
    by_question = {command["question"]: command for command in commands}
    if any(command["stdout"] is None for command in by_question.values()):
        raise SourceError(f"the raw output of {name} was pruned; only its tables are left")
    try:
        document = json.loads(header)
        document["commands"] = [by_question[question] for question in document["questions"]]
    except (ValueError, LookupError, TypeError, RecursionError):
        raise SourceError(f"{name} is damaged") from None
    return snapshot_json.from_document(document, name)


class StoredSnapshot(Snapshot):
    """Reads the stored tables, and the raw output only if the parsers have changed or a table is damaged."""

    def __init__(self, history: StoredTables, entry: Entry) -> None:
        self.entry = entry
        self._history = history
        self._tables = history.only([entry])
        self._needs_parsing = entry.parser_version != PARSER_VERSION and entry.has_raw

    @property
    def damaged(self) -> list[str]:
        return self._tables.damaged

    def is_whole(self) -> bool:
        """Whether it can be answered from: by its tables, or failing those by its raw output."""
        if self._tables.check([table for table in catalog.tables() if table != "commands"]):
            self._tables.release()
            return True
        self._needs_parsing = True
        return self.entry.has_raw and self._history.only([self.entry]).check([schema.CAPTURES, "commands"])

    @cached_property
    def _parsed(self) -> ParsedSnapshot:
        tables = self._history.only([self.entry])
        with duck.connect() as connection:
            headers, commands = (rows_of(connection, tables, name) for name in (schema.CAPTURES, "commands"))
        if not (tables.entries and headers):
            raise _lost(tables.damaged)
        name = f"the snapshot of {self.entry.captured_at:%Y-%m-%d %H:%M} UTC"
        return ParsedSnapshot(capture_from(headers[0]["header"], commands, name))

    @property
    def capture(self) -> Capture:
        return self._parsed.capture

    def dry_runs(self, connection: "Connection") -> list[Row]:
        """What the collector's own dry runs said about access."""
        try:
            [row] = rows_of(connection, self._history.only([self.entry]), schema.CAPTURES)
            return [dict(answer) for answer in json.loads(row["dry_runs"] or "[]")]
        except (ValueError, TypeError, RecursionError):
            return []

    def load(self, connection: "Connection", table: str) -> None:
        if not self._needs_parsing:
            self._tables.steadily(lambda: self._tables.copy(connection, table))
            self._tables.release()
            self._needs_parsing = not self._tables.entries
        if self._needs_parsing and not self.entry.has_raw:
            raise _lost(self.damaged)
        if self._needs_parsing:
            self._parsed.load(connection, table)
