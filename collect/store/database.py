"""DuckDB over a range of a store, which writers may change and whose figures may follow other rules."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.snapshot import TableSource
from nodetop.collect.store import scans, schema
from nodetop.collect.store.index import Entry
from nodetop.collect.store.layout import RUNS
from nodetop.collect.store.reading import StoredTables
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

T = TypeVar("T")

# The figures of this many nodes and jobs take about a second to work out.
ROWS_WORKED_OUT = 500_000
_SIZE = "select (select count(*) from nodes) + (select count(*) from jobs) as rows"


@dataclass
class _WithFigures(TableSource):
    """Figures that other rules gave are worked out again if that is quick, and else used as they are.

    Those that an earlier release may not have stored at all are always worked out.
    """

    tables: StoredTables
    is_part: bool = False  # Whether these are a few stale snapshots, taken apart to be worked out.

    def load(self, connection: "Connection", table: str) -> None:
        self.tables.load(connection, table)

    def load_rule(self, connection: "Connection", view: str) -> bool:
        if view not in schema.FIGURES or not self.tables.entries:
            return False
        stale = self._stale()
        if not stale or not (view in schema.LATER_FIGURES or self._is_quick):
            self.tables.older_figures = len(stale)
            self.tables.load(connection, view)
        elif self.is_part or (len(stale) == len(self.tables.entries) and view not in schema.LATER_FIGURES):
            return False
        else:
            self._load_mended(connection, view, stale)
        return True

    def _stale(self) -> list[Entry]:
        current = schema.rules_version()
        return [entry for entry in self.tables.entries if entry.rules_version != current]

    @cached_property
    def _is_quick(self) -> bool:
        return rows_in(self.tables, self._stale()) <= ROWS_WORKED_OUT

    def _load_mended(self, connection: "Connection", view: str, stale: list[Entry]) -> None:
        size = max(len(stale) * ROWS_WORKED_OUT // max(rows_in(self.tables, stale), 1), 1)
        connection.execute("create schema if not exists _store")
        for start in range(0, len(stale), size):
            part = self.tables.only(stale[start : start + size])
            with closing(StoreDatabase(part, is_part=True)) as database:
                duck.load_arrow(
                    connection, f"_store.fresh_{view}", database.arrow(f"from {view}"), adds=start > 0
                )
            self.tables.damaged += [path for path in part.damaged if path not in self.tables.damaged]
        if len(stale) == len(self.tables.entries):
            connection.execute(f"create or replace view {view} as from _store.fresh_{view}")
            return
        stored, ids = self.tables.select(connection, view), [entry.snapshot_id for entry in stale]
        connection.execute(
            f"create or replace view {view} as from ({stored}) where not {scans.one_of(ids)}"
            f" union all by name from _store.fresh_{view}"
        )


class StoreDatabase(Database):
    """Work given to `interruptibly` is done again if the store changes under it, so it must not print."""

    def __init__(
        self,
        tables: StoredTables,
        runs: Sequence[StoredRuns] = (),
        viewer: str | None = None,
        *,
        is_part: bool = False,
    ) -> None:
        super().__init__(_WithFigures(tables, is_part), staging=is_part, viewer=viewer)
        self._tables, self._runs = tables, runs
        self._generation = tables.generation

    def _fill(self, table: catalog.Statement) -> None:
        if table.name != RUNS or not self._runs:
            return super()._fill(table)
        selects = [runs.select(runs.files(watch=self._tables.watch)) for runs in self._runs]
        self.connection.execute("set enable_external_file_cache = false")
        self.connection.execute(f"create or replace view {RUNS} as {' union all '.join(selects)}")
        return None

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


def rows_in(tables: StoredTables, entries: Sequence[Entry]) -> int:
    """About how many nodes and jobs these snapshots hold, going by the last."""
    readable = [entry for entry in entries if not entry.is_outage]
    with closing(StoreDatabase(tables.only(readable[-1:]))) as database:
        return int(database.rows(_SIZE)[0]["rows"]) * len(readable)
