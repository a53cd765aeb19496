"""DuckDB over one source of tables. Each table and rule is created when a query first needs it."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import repeat
from typing import TYPE_CHECKING, Any, TypeVar

from nodetop.collect import duck, gpu_models
from nodetop.collect.changes import Change
from nodetop.collect.record import Row
from nodetop.collect.snapshot import TableSource
from nodetop.errors import SourceError
from nodetop.queries import catalog

if TYPE_CHECKING:
    import pyarrow
    from duckdb import DuckDBPyConnection as Connection
    from duckdb import Statement

T = TypeVar("T")
# An input table's rows, or a function that works them out from the rules that the table `@reads`.
Given = Sequence[Row] | Callable[["Database"], Sequence[Row]]
# A question runs the same rules several times, and parsing is a tenth of each.
_parsed: "dict[str, Statement]" = {}
_WITH = re.compile(r"(?:\s|--.*\n)*with\s")


class Database:
    """With `staging`, rules marked `@stage` are worked out once and kept; without, they stay views."""

    def __init__(
        self,
        source: TableSource,
        *,
        staging: bool = True,
        viewer: str | None = None,
        threads: int = duck.DEFAULT_THREADS,
    ) -> None:
        self.connection = duck.connect(threads)
        if staging:
            duck.plan_quickly(self.connection)
        self.viewer: Row = {"user_name": viewer}
        self._source = source
        self._staging = staging
        self._made: dict[str, None] = {}  # In order: each after all that it reads.
        self._views: set[str] = set()
        self._given: Mapping[str, Given] = {}
        self._loaded: dict[str, Given] = {}

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def given(self, tables: Mapping[str, Given]) -> Iterator[None]:
        """Input tables have these rows inside the block, and none outside it."""
        outer, self._given = self._given, tables
        try:
            yield
        finally:
            self._given = outer

    def _take_inputs(self, names: Sequence[str]) -> None:
        """Forget what these rules worked out from other inputs. Whatever they do not read is left as it is."""
        given = {**self._given, "_viewer": [dict(self.viewer)]}
        read = set().union(*map(catalog.all_reads, names)).intersection({*given, *self._loaded})
        stale = {name for name in read if given.get(name, []) != self._loaded.get(name, [])}
        self._forget(stale)
        self._loaded.update({name: given.get(name, []) for name in stale})

    def _forget(self, stale: set[str]) -> None:
        for name in list(self._made) if stale else ():
            if name in stale or stale.intersection(catalog.statements()[name].reads):
                stale.add(name)
                del self._made[name]

    def change(self, change: Change) -> None:
        """Alter the tables, which must be in memory."""
        self.interruptibly(lambda: change.apply(self.connection, self.need))
        self._forget({name for name in self._made if catalog.statements()[name].kind == "view"})

    def need(self, names: Iterable[str]) -> None:
        """Make these tables and rules, so that anyone's query can name them."""
        self._prepare(names := list(names))
        for name in names:
            self._create_view(catalog.statements()[name])

    def _prepare(self, names: Sequence[str]) -> None:
        self._take_inputs(names)
        for name in names:
            self._make(catalog.statements()[name])

    def _is_inlined(self, statement: catalog.Statement) -> bool:
        """Creating a view plans it, and so does each use. So a private one is written into the query that reads it."""
        is_private = statement.kind == "view" and statement.name.startswith("_")
        return is_private and not (self._staging and statement.is_staged)

    def _inlined(self, names: Sequence[str], found: dict[str, str]) -> dict[str, str]:
        for read in map(catalog.statements().__getitem__, names):
            if read.name not in found and self._is_inlined(read):
                self._inlined(read.reads, found)
                found[read.name] = f"{read.name} as not materialized ({read.query}\n)"
        return found

    def _whole(self, query: str, reads: Sequence[str]) -> str:
        """The query, with the private views that it reads in its `with` clause."""
        steps = ", ".join(self._inlined(reads, {}).values())
        if not steps:
            return query
        own = _WITH.match(query)
        return f"with {steps}, {query[own.end() :]}" if own else f"with {steps} {query}"

    def _create(self, kind: str, rule: catalog.Statement) -> None:
        self._execute(f"create or replace {kind} {rule.name} as {self._whole(rule.query, rule.reads)}")

    def _create_view(self, statement: catalog.Statement) -> None:
        if self._is_inlined(statement) and statement.name not in self._views:
            self._create("view", statement)
            self._views.add(statement.name)

    def _is_known_empty(self, statement: catalog.Statement) -> bool:
        if not (self._staging and statement.guard):
            return False
        self._prepare(reads := catalog.names_in(statement.guard))
        return not self._execute(self._whole(f"select 1 {statement.guard} limit 1", reads)).fetchall()

    def _make(self, statement: catalog.Statement) -> None:
        name, connection = statement.name, self.connection
        if name in self._made:
            return
        if name in catalog.tables():
            self._source.load(connection, name)
        elif self._is_known_empty(statement):
            self._execute(f"create or replace table {name} ({statement.tagged('else')[0]})")
        elif statement.kind != "view" or not self._source.load_rule(connection, name):
            for read in map(catalog.statements().__getitem__, statement.reads):
                self._make(read)
                if statement.kind == "macro":
                    self._create_view(read)
            if statement.kind == "table":
                self._fill(statement)
            elif statement.kind == "macro":
                if name not in catalog.row_macros():
                    head = statement.sql.split(" as", 1)[0].removeprefix("create ")
                    self._execute(f"create or replace {head} as {statement.query}")
            elif not self._is_inlined(statement):
                self._create("table" if self._staging and statement.is_staged else "view", statement)
        self._made[name] = None

    def _execute(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> "Connection":
        if sql not in _parsed:
            [_parsed[sql]] = self.connection.extract_statements(sql)
        return self.connection.execute(_parsed[sql], parameters)

    def _fill(self, table: catalog.Statement) -> None:
        if files := table.tagged("file"):
            duck.load_csv(self.connection, table.name, table.columns, table.path.with_name(files[0]))
            return
        rows = self._loaded.get(table.name, [])
        if table.name == "accelerator_models":
            rows = gpu_models.models()
        duck.load_rows(self.connection, table.name, table.columns, rows(self) if callable(rows) else rows)

    def rows(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> list[Row]:
        """The result of a query of ours, as dicts."""

        def fetch(cursor: "Connection") -> list[Row]:
            columns = [column[0] for column in cursor.description]
            return list(map(dict, map(zip, repeat(columns), cursor.fetchall())))

        return self.run(sql, parameters, fetch)

    def arrow(self, sql: str, parameters: Sequence[Any] = ()) -> "pyarrow.Table":
        def fetch(cursor: "Connection") -> "pyarrow.Table":
            with duck.arrow_batches(cursor, 2**17) as reader:
                return reader.read_all()

        return self.run(sql, parameters, fetch)

    def run(
        self, sql: str, parameters: Sequence[Any] | dict[str, Any], fetch: Callable[["Connection"], T]
    ) -> T:
        """What `fetch` makes of the cursor of a query of ours."""
        import duckdb

        def work() -> T:
            self._prepare(reads := catalog.names_in(sql))
            whole = self._whole(catalog.written_out(sql), reads)
            return fetch((self.connection.execute if whole == sql else self._execute)(whole, parameters))

        try:
            with duck.shortages():
                return self.interruptibly(work)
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
            while worker.is_alive():
                worker.join(0.2)  # A signal that reaches another thread is handled only once this one wakes.
        except KeyboardInterrupt:
            self.connection.interrupt()
            worker.join(0.5)
            raise
        if errors:
            raise errors[0]
        return results[0]
