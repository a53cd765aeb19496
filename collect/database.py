"""DuckDB over one source of tables. Each table and rule is created when a query first needs it."""

import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from nodetop.collect import duck, gpu_models
from nodetop.collect.record import Row
from nodetop.collect.snapshot import TableSource
from nodetop.errors import SourceError
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

T = TypeVar("T")


class Database:
    """With `staging`, rules marked `@stage` are worked out once and kept; without, they stay views."""

    def __init__(self, source: TableSource, *, staging: bool = True) -> None:
        self.connection = duck.connect()
        self._second = self.connection.cursor()
        self._source = source
        self._staging = staging
        self._made: dict[str, None] = {}  # In order: each after all that it reads.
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
        if self._source.is_concurrent and duck.threads() > 1:
            self._make_together(list(self._missing(names, {})))
            return
        for name in names:
            if name not in self._made:
                statement = catalog.statements()[name]
                if statement.kind != "view" or not self._source.load_rule(self.connection, name):
                    self.need(statement.reads)
                    self._make(statement, self.connection)
                self._made[name] = None

    def _missing(self, names: Iterable[str], found: dict[str, None]) -> dict[str, None]:
        for name in names:
            if name not in self._made and name not in found:
                self._missing(catalog.statements()[name].reads, found)
                found[name] = None
        return found

    def _make_together(self, names: list[str]) -> None:
        """Planning a rule takes longer than running it and uses one core, so two are planned at a time."""
        left = [catalog.statements()[name] for name in names]
        failures: list[BaseException] = []
        turn = threading.Condition()

        def take() -> catalog.Statement | None:
            with turn:
                while left and not failures:
                    if ready := [one for one in left if all(name in self._made for name in one.reads)]:
                        # Rules wait on each other in a long chain; tables can be loaded beside it.
                        left.remove(chosen := min(ready, key=lambda one: one.kind == "table"))
                        return chosen
                    turn.wait()
            return None

        def work(connection: "Connection") -> None:
            while statement := take():
                try:
                    self._make(statement, connection)
                    self._made[statement.name] = None
                except BaseException as error:
                    failures.append(error)
                with turn:
                    turn.notify_all()

        second = threading.Thread(target=work, args=(self._second,), daemon=True) if len(left) > 3 else None
        if second:
            second.start()
        work(self.connection)
        if second:
            second.join()
        if failures:
            raise failures[0]

    def _make(self, statement: catalog.Statement, connection: "Connection") -> None:
        name = statement.name
        if name in catalog.tables():
            self._source.load(connection, name)
        elif statement.kind == "table":
            rows = gpu_models.models() if name == "accelerator_models" else self._bound.get(name, [])
            duck.load_rows(connection, name, statement.columns, rows)
        else:
            is_staged = self._staging and statement.kind == "view" and "-- @stage" in statement.header
            kind = "table" if is_staged else statement.kind
            connection.execute(
                statement.sql.replace(f"create {statement.kind}", f"create or replace {kind}", 1)
            )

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
            raise SourceError(duck.OUT_OF_MEMORY) from None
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
            self._second.interrupt()
            worker.join(0.5)
            raise
        if errors:
            raise errors[0]
        return results[0]
