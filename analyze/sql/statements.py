"""A user's own SQL, over one snapshot or a stretch of history. It leaves the database as it found it."""

import json
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, TypeVar

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sql import schema, syntax
from nodetop.analyze.sql.syntax import Guard
from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.errors import UsageError, near
from nodetop.result import Result

if TYPE_CHECKING:
    import polars
    import pyarrow
    from duckdb import DuckDBPyConnection as Cursor

    from nodetop.analyze.sources.history import History

__all__ = ["Guard", "arrow", "cautions", "column_names", "execute", "frame", "query", "result_over"]

T = TypeVar("T")
Parameters = Sequence[Any] | Mapping[str, Any] | None

MOST_CELLS = 5_000_000
# The schedulers' words for what the tables call otherwise.
_OUR_WORDS = {
    "queue": ("partition", "partition_name", "namespace"),
    "queues": ("partitions",),
    "accelerators": ("gpus", "gpu", "ngpus", "gres"),
    "user_name": ("user", "username", "owner"),
    "account": ("project",),
    "job_id": ("jobid",),
    "cpus": ("cores", "ncpus"),
}
_USER = "`user` is DuckDB's own login, and gives 'duckdb' in every row; a job's owner is user_name"
_READS = ("SELECT", "EXPLAIN", "MULTI")  # PIVOT is a MULTI.


def result_over(over: "Analysis | History", command: str, body: Row, caveats: list[str]) -> Result:
    if isinstance(over, Analysis):
        return over.result(command, body, caveats)
    from nodetop.analyze.history import trend_period

    return trend_period.result(over, command, body, caveats)


def _our_word(message: str) -> str:
    """Advice where the complaint is about a name that a scheduler would use."""
    named = re.search(r'(?i)(?:column|named|near|view) ["\'](\w+)["\']', message)
    theirs = named[1].lower() if named else ""
    ours = next((word for word, others in _OUR_WORDS.items() if theirs in others), None)
    if ours is None and "gpu" in theirs:
        ours = re.sub("gpus?", "accelerators", theirs)
    return f"try `{ours}`, nodetop's word for {theirs}. " if ours else ""


def _explained(error: Exception, text: str, offset: int | None) -> UsageError:
    """DuckDB's complaint on one line, with its place. The statement starts `offset` bytes into `text`."""
    kind, _, rest = str(error).partition(": ")
    try:
        said = json.loads(rest)
        message = said["exception_message"]
    except (ValueError, KeyError, TypeError):
        said, message = {}, rest or kind
    if said.get("error_subtype") == "MISSING_ENTRY" and said.get("type") == "Table":
        # DuckDB would suggest only among the tables that have been created so far.
        message = f"no table or view {said['name']!r}; {near(said['name'], list(schema.public()))}"
    if "STRING_LITERAL" in message and "$" in text:
        message = f"{message.partition(' In order')[0]} A parameter given as text needs a cast, as in $n::int"
    place = ""
    if offset is not None and str(said.get("position")).isdecimal():
        before = text.encode()[: offset + int(said["position"])].decode(errors="ignore")
        line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
        ahead = text[len(before) :].partition("\n")[0][:30].strip()
        place = f" at line {line}, column {column}" + (f" (`{ahead}`)" if ahead else "")
    return UsageError(f"SQL error{place}: {_our_word(message)}{' '.join(message.split())[:500]}")


@contextmanager
def _json_errors(connection: "Cursor") -> Iterator[None]:
    connection.execute("set errors_as_json = true")
    try:
        yield
    finally:
        connection.execute("set errors_as_json = false")


@contextmanager
def _deadline(connection: "Cursor", guard: Guard | None) -> Iterator[None]:
    import duckdb

    if guard is None:
        yield
        return
    done = threading.Event()

    def watch() -> None:
        # An interrupt that lands between two statements is lost, so it is repeated.
        patience = guard.seconds
        while not done.wait(patience):
            connection.interrupt()
            patience = 0.05

    connection.execute("set autoload_known_extensions = false")
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    except duckdb.InterruptException:
        raise UsageError(f"the query was stopped after {guard.seconds:g} s; ask for less") from None
    finally:
        done.set()
        watcher.join()


def _values(statement: Any, parameters: Parameters) -> Sequence[Any] | dict[str, Any]:
    wanted = {name.lower() for name in statement.named_parameters}
    if not isinstance(parameters, Mapping):
        if parameters or not wanted:
            return list(parameters or ()) if wanted else ()
        parameters = {}
    given = {name.lower(): value for name, value in parameters.items()}
    if missing := sorted(wanted - set(given)):
        raise UsageError(f"no value for ${missing[0]}; give one with --param {missing[0]}=VALUE")
    return {name: given[name] for name in wanted}


def _statements(connection: "Cursor", text: str, parameters: Parameters, guard: Guard | None) -> list[Any]:
    if re.search("[\x00\ud800-\udfff]", text):
        raise UsageError("the SQL holds bytes that are not text")
    with _json_errors(connection):
        statements = connection.extract_statements(text)
    if not statements:
        raise UsageError("there is no SQL statement; try `select * from queue_capacity`")
    kinds = [statement.type.name for statement in statements]
    if guard and kinds != ["SELECT"]:
        raise UsageError("only one SELECT statement is allowed here")
    if kinds[-1] not in _READS or set(kinds[:-1]) - {"CREATE"}:
        raise UsageError("nodetop only reads: give one query, after any CREATE statements that it needs")
    used = {name.lower() for statement in statements for name in statement.named_parameters}
    if isinstance(parameters, Mapping):
        if unused := [name for name in parameters if name.lower() not in used]:
            raise UsageError(f"the SQL has no parameter ${unused[0]}; {near(unused[0], sorted(used))}")
    elif parameters and not used:
        raise UsageError("values were given, but the SQL has no ? for them")
    return statements


def _prepare(database: Database, text: str, guard: Guard | None) -> None:
    """Create what the statement reads."""
    uses = syntax.uses(database.connection, text)
    if guard:
        syntax.check(database.connection, uses)
    if uses.reads_catalogue:
        schema.create_with_comments(database)
    database.need(uses.ours)


def execute(
    over: "Analysis | History",
    text: str,
    parameters: Parameters,
    consume: "Callable[[Cursor], T]",
    guard: Guard | None = None,
) -> T:
    """Run the SQL, and hand its cursor to `consume`, which is called again if the store changes under it."""
    if isinstance(over, Analysis):
        over.rows("select 1")  # Binds the viewer.
    if re.fullmatch(r"\s*show\s+(all\s+)?tables\s*;?\s*", text, re.IGNORECASE):
        text = schema.listing_sql()
    database = over.database
    connection = database.connection

    offset: int | None = 0  # Of the statement that is running; None while ours are.

    def work() -> T:
        nonlocal offset
        statements = _statements(connection, text, parameters, guard)
        with ExitStack() as undo, _deadline(connection, guard):
            offset = None
            _prepare(database, text, guard)
            undo.enter_context(_json_errors(connection))
            connection.execute("begin")
            undo.callback(connection.execute, "rollback")
            undo.callback(connection.abort)  # `consume` may leave rows unread.
            for statement in statements:
                offset = max(text.encode().find(statement.query.encode(), offset or 0), 0)
                cursor = connection.execute(statement.query, _values(statement, parameters))
            return consume(cursor)

    import duckdb

    try:
        with duck.shortages():
            return database.interruptibly(work)
    except duckdb.Error as error:
        raise _explained(error, text, offset) from None
    except OverflowError as error:
        raise UsageError(f"SQL error: a value cannot be shown ({error}); cast it to varchar") from None


def column_names(cursor: "Cursor") -> list[str]:
    """With a number after each that repeats, so that a row can be an object."""
    names: list[str] = []
    for column in cursor.description:
        name, count = column[0], 0
        while name in names:
            count += 1
            name = f"{column[0]}_{count}"
        names.append(name)
    return names


def query(
    over: "Analysis | History",
    text: str,
    parameters: Parameters = None,
    *,
    guard: Guard | None = None,
    top: int | None = None,
) -> Result:
    """The body has `columns`, `rows` and `truncated`. With `guard`, the SQL may be a stranger's."""
    bounds = [bound for bound in (top, guard.rows if guard else None) if bound is not None]

    def fetch(cursor: "Cursor") -> Row:
        names = column_names(cursor)
        columns = [{"name": n, "type": str(c[1])} for n, c in zip(names, cursor.description, strict=True)]
        most = min([*bounds, MOST_CELLS // len(names)])
        found = cursor.fetchmany(most + 1)
        if len(found) > most and most not in bounds:
            raise UsageError(f"more than {most:,} rows; add a LIMIT, or write CSV or Parquet, which stream")
        kept = guard.fitting(found[:most]) if guard else found[:most]
        rows = [dict(zip(names, row, strict=True)) for row in kept]
        return {"columns": columns, "rows": rows, "truncated": len(found) > len(kept)}

    body = execute(over, text, parameters, fetch, guard)
    cut = [f"only the first {len(body['rows']):,} rows are shown"] if body["truncated"] else []
    return result_over(over, "sql", body, cut + cautions(over, text))


def cautions(over: "Analysis | History", text: str) -> list[str]:
    """Where a query that ran does not mean what it seems to."""
    uses, said = syntax.uses(over.database.connection, text), []
    if "user" in uses.bare_columns - uses.aliases and uses.ours:
        said.append(_USER)
    if isinstance(over, Analysis) and "job_runs" in uses.ours:
        said.append("job_runs is in the store and not in a snapshot; add --history or --since")
    return said


def arrow(
    over: "Analysis | History", text: str, parameters: Parameters = None, *, guard: Guard | None = None
) -> "pyarrow.Table":
    """With `guard`, a result past its bounds is refused, as a table cannot say that it was cut."""
    import pyarrow

    def fetch(cursor: "Cursor") -> pyarrow.Table:
        names = column_names(cursor)
        batches = []
        with duck.arrow_batches(cursor, guard.rows + 1 if guard else 2**17) as reader:
            for batch in reader:
                batches.append(batch)
                if guard and (sum(map(len, batches)) > guard.rows or batch.nbytes > guard.characters):
                    raise UsageError(f"the result is over {guard.rows:,} rows or {guard.characters:,} bytes")
            return pyarrow.Table.from_batches(batches, reader.schema).rename_columns(names)

    return execute(over, text, parameters, fetch, guard)


def frame(
    over: "Analysis | History", text: str, parameters: Parameters = None, *, guard: Guard | None = None
) -> "polars.DataFrame":
    import polars

    return polars.DataFrame(arrow(over, text, parameters, guard=guard))
