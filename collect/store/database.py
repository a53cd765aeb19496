"""DuckDB over a range of a store, which writers may change and whose figures may follow other rules."""

from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from nodetop.collect.database import Database
from nodetop.collect.snapshot import TableSource
from nodetop.collect.store import schema
from nodetop.collect.store.index import Entry
from nodetop.collect.store.reading import StoredTables

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

T = TypeVar("T")

# The rules behind a figure hold about this many nodes and jobs within the default memory limit.
ROWS_AT_ONCE = 3_000_000
_SIZE = "select (select count(*) from nodes) + (select count(*) from jobs) as rows"


@dataclass
class _WithFigures(TableSource):
    """Where stored figures follow other rules, a long range is worked out a stretch at a time."""

    tables: StoredTables

    def load(self, connection: "Connection", table: str) -> None:
        self.tables.load(connection, table)

    def load_rule(self, connection: "Connection", view: str) -> bool:
        if self.tables.load_rule(connection, view):
            return True
        stale = [entry for entry in self.tables.entries if entry.rules_version != schema.rules_version()]
        if view not in schema.FIGURES or not stale:
            return False
        step = self._at_once(stale)
        if len(self.tables.entries) <= step:
            return False
        current = [entry for entry in self.tables.entries if entry.rules_version == schema.rules_version()]
        parts = [some[at : at + step] for some in (stale, current) for at in range(0, len(some), step)]
        connection.execute("create schema if not exists _store")
        for part in parts:
            statement = (
                f"create or replace table _store.{view} as"
                if part is parts[0]
                else f"insert into _store.{view} by name"
            )
            self._copy(part, view, connection, statement)
        connection.execute(f"create or replace view {view} as from _store.{view}")
        return True

    def _at_once(self, entries: list[Entry]) -> int:
        newest = [entry for entry in entries if not entry.is_outage][-1:]
        with closing(StoreDatabase(self.tables.only(newest), is_part=True)) as database:
            return max(ROWS_AT_ONCE // max(int(database.rows(_SIZE)[0]["rows"]), 1), 1)

    def _copy(self, entries: list[Entry], view: str, connection: "Connection", statement: str) -> None:
        part = self.tables.only(entries)
        with closing(StoreDatabase(part, is_part=True)) as database:
            database.need([view])
            rows = database.interruptibly(lambda: database.connection.sql(f"from {view}").to_arrow_table())
        self.tables.damaged += [path for path in part.damaged if path not in self.tables.damaged]
        connection.register("_arriving", rows)
        connection.execute(f"{statement} from _arriving")
        connection.unregister("_arriving")


class StoreDatabase(Database):
    """Work given to `interruptibly` is done again if the store changes under it, so it must not print."""

    def __init__(self, tables: StoredTables, *, is_part: bool = False) -> None:
        super().__init__(tables if is_part else _WithFigures(tables), staging=False)
        self._tables = tables
        self._generation = tables.generation

    def need(self, names: Iterable[str]) -> None:
        wanted = list(names)
        self._tables.steadily(lambda: Database.need(self._up_to_date(), wanted))

    def _up_to_date(self) -> Database:
        """Make the views again if the store's snapshots have moved, or some were left out."""
        if self._generation != self._tables.generation:
            made, self._made, self._generation = self._made, {}, self._tables.generation
            try:
                super().need(made)
            except BaseException:
                self._made, self._generation = made, -1
                raise
        return self

    def interruptibly(self, work: Callable[[], T]) -> T:
        def attempt() -> T:
            self._up_to_date()
            return work()

        return super().interruptibly(lambda: self._tables.steadily(attempt))
