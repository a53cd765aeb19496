"""The commands that ask questions of SQL and of history."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli import context as contexts
from nodetop.cli.context import context, examples
from nodetop.cli.options import All, Top
from nodetop.errors import UsageError

if TYPE_CHECKING:
    from nodetop.analyze.history import History

app = Typer()
Since = Annotated[str | None, Option(metavar="TIME", help="From this time, or an age such as 7d.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to this time or age (default now).")]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"


def _history(cli: contexts.Context, since: str | None, until: str | None) -> "History":
    from nodetop.analyze.history import open_history

    with cli.progress("reading the store"):
        return open_history(cli.source, since, until)


def _parameters(pairs: list[str] | None) -> dict[str, str]:
    split = [pair.partition("=") for pair in pairs or ()]
    for name, equals, _ in split:
        if not equals or not name:
            raise UsageError(f"--param {name!r} is not NAME=VALUE")
    return {name.removeprefix("$"): value for name, _, value in split}


def _sql_text(statement: str | None, file: str | None) -> str:
    from nodetop.collect.text import MAX_SCRIPT_BYTES, decode, read_text

    if statement and statement.endswith(".sql") and len(statement.split()) == 1:
        statement, file = None, statement
    if file not in (None, "-"):
        return read_text(Path(str(file)), MAX_SCRIPT_BYTES)
    if statement not in (None, "-"):
        return str(statement)
    if sys.stdin is None or (sys.stdin.isatty() and "-" not in (statement, file)):
        raise UsageError("give a statement, --file or --saved; `sql --schema` lists the tables")
    data = sys.stdin.buffer.read(MAX_SCRIPT_BYTES + 1)
    if len(data) > MAX_SCRIPT_BYTES:
        raise UsageError(f"the SQL is longer than {MAX_SCRIPT_BYTES // 2**20} MiB, the most that is read")
    return decode(data)


def _format(cli: contexts.Context, form: Format | None, output: str | None) -> Format:
    suffix = Path(output or "").suffix.lower()[1:]
    if form and cli.json and form != Format.JSON:
        raise UsageError(f"--json and --format {form} disagree")
    form = form or (Format.JSON if cli.json else Format(suffix) if suffix in list(Format) else None)
    if output and form in (None, Format.TABLE):
        raise UsageError(
            f"--output {output!r} needs a name that ends in .csv, .json or .parquet, or --format"
        )
    if form == Format.PARQUET and not output:
        raise UsageError("Parquet needs a file; add --output NAME.parquet")
    return form or Format.TABLE


@app.command(
    epilog=examples(
        'sql "select queue, effective_free_cpus from queue_capacity order by 2 desc limit 5"',
        "sql 'select job_id, reason from jobs where user_name = $who' --param who=ada --format csv",
        "sql --schema node_capacity",
    )
)
def sql(
    ctx: Context,
    statement: Annotated[
        str | None,
        Argument(metavar="[SQL]", help="A query in DuckDB's SQL; by default it is read from stdin."),
    ] = None,
    file: Annotated[
        str | None, Option("--file", "-f", metavar="FILE", help="Read the query from here.")
    ] = None,
    saved: Annotated[str | None, Option(metavar="NAME", help="Run a saved query.")] = None,
    pairs: Annotated[
        list[str] | None, Option("--param", "-P", metavar="NAME=VALUE", help="The value of $NAME.")
    ] = None,
    history: Annotated[bool, Option("--history", help="Query the whole store, not one snapshot.")] = False,
    since: Since = None,
    until: Until = None,
    form: Annotated[Format | None, Option("--format", help="How to write the rows.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="A .csv, .json or .parquet file.")
    ] = None,
    top: Top = None,
    show_all: All = False,
    schema: Annotated[bool, Option("--schema", help="List the tables and views, or describe one.")] = False,
    list_saved: Annotated[bool, Option("--list", help="List the saved queries.")] = False,
) -> None:
    """Query the tables and rule views of one snapshot, or of the store."""
    from nodetop.analyze import sql_saved, sql_schema
    from nodetop.reports import sql as drawing
    from nodetop.shell import output as printing

    cli = context(ctx)
    output = None if output == "-" else output
    form = _format(cli, form, output)
    cli.json = form == Format.JSON
    if schema or list_saved:
        if output or form not in (Format.TABLE, Format.JSON):
            raise UsageError("--schema and --list print text or JSON")
        if schema:
            cli.show(sql_schema.schema(statement), drawing.schema)
        else:
            cli.show(sql_saved.listing(), drawing.saved)
        return
    if sum(given is not None for given in (statement, file, saved)) > 1:
        raise UsageError("give only one of a statement, --file and --saved")
    parameters = _parameters(pairs)
    if saved is not None:
        query = sql_saved.named(saved)
        text, parameters, history = query.sql, query.values(parameters), history or query.needs_history
    else:
        text = _sql_text(statement, file)
    over = _history(cli, since, until) if history or since is not None or until is not None else cli.open()
    printing.answer_sql(cli, over, text, parameters, form=form, path=output, top=top, show_all=show_all)
