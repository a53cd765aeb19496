"""DuckDB over one source of tables. Each table and rule is created when a query first needs it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from nodetop.analyze import catalogue
from nodetop.collect import duck
from nodetop.collect.record import Row
from nodetop.collect.snapshot import TableSource
from nodetop.errors import SourceError
from nodetop.queries import catalog

T = TypeVar("T")


class Database:
    """With `staging`, rules marked `@stage` are worked out once and kept; without, they stay views."""

    def __init__(self, source: TableSource, *, staging: bool = True) -> None:
        self.connection = duck.connect()
        self._source = source
        self._staging = staging
        self._made: dict[str, str] = {}
        self._bound: dict[str, Sequence[Row]] = {}

    def close(self) -> None:
        self.connection.close()

    def bind(self, table: str, rows: Sequence[Row]) -> None:
        """Give an input table its rows. Whatever was worked out from the old ones is forgotten."""
        if self._bound.get(table, []) == rows:
            return
        self._bound[table] = rows
        stale = {table}
        for name in list(self._made):
            if name in stale or stale.intersection(catalog.statements()[name].reads):
                stale.add(name)
                del self._made[name]

    def need(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self._made:
                self._made[name] = self._make(catalog.statements()[name])

    def _make(self, statement: catalog.Statement) -> str:
        name = statement.name
        if name in catalog.tables():
            self._source.load(self.connection, name)
        elif statement.kind == "table":
            rows = catalogue.models() if name == "accelerator_models" else self._bound.get(name, [])
            duck.load_rows(self.connection, name, statement.columns, rows)
        elif statement.kind == "macro" or not self._source.load_rule(self.connection, name):
            self.need(statement.reads)
            is_staged = self._staging and statement.kind == "view" and "-- @stage" in statement.header
            kind = "table" if is_staged else statement.kind
            self.connection.execute(
                statement.sql.replace(f"create {statement.kind}", f"create or replace {kind}", 1)
            )
        return statement.kind

    def rows(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
        """The result of a query of ours, as dicts."""

        def fetch() -> list[Row]:
            self.need(catalog.names_in(sql))
            cursor = self.connection.execute(sql, parameters)
            columns = [column[0] for column in cursor.description]
            return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]

        import duckdb

        try:
            return self.interruptibly(fetch)
        except duckdb.OutOfMemoryException:
            raise SourceError(
                "this needs more memory than nodetop allows itself; try NODETOP_MEMORY=4GB"
            ) from None
        except (duckdb.DataError, duckdb.InvalidInputException, duckdb.IOException) as error:
            raise SourceError(
                f"the source holds a value that cannot be used: {str(error).splitlines()[0]}"
            ) from None

    def interruptibly(self, work: Callable[[], T]) -> T:
        """Run DuckDB work in a thread, since only another thread can stop it on Ctrl-C."""
        if threading.current_thread() is not threading.main_thread():
            return work()
        results: list[T] = []
        errors: list[BaseException] = []

        def attempt() -> None:
            try:
                results.append(work())
            except BaseException as error:
                errors.append(error)

        worker = threading.Thread(target=attempt, daemon=True)
        worker.start()
        try:
            worker.join()
        except KeyboardInterrupt:
            self.connection.interrupt()
            worker.join(0.5)
            raise
        if errors:
            raise errors[0]
        return results[0]
