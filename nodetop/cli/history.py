"""The commands that ask questions of SQL and of history."""

import sys
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli import context as contexts
from nodetop.cli.context import context, examples
from nodetop.cli.options import All, Queues, Top, parameters_of
from nodetop.errors import SchedulerUnavailableError, UsageError

if TYPE_CHECKING:
    from nodetop.analyze.sources.history import History
    from nodetop.analyze.verdicts.shape import Shape

app = Typer()
Since = Annotated[str | None, Option(metavar="TIME", help="From this time, or an age such as 7d.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Up to this time or age (default now).")]


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    PARQUET = "parquet"


class TrendFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


class By(StrEnum):
    TOTAL = "total"
    QUEUE = "queue"
    MODEL = "model"
    CAUSE = "cause"
    PENDING = "pending"
    LIMIT = "limit"
    HOUR = "hour"
    WAITING = "waiting"
    SHORTAGE = "shortage"
    WAIT = "wait"
    ACCOUNT = "account"
    USER = "user"


def _history(cli: contexts.Context, since: str | None, until: str | None) -> "History":
    from nodetop.analyze.sources.history import open_history

    with cli.progress("reading the store"):
        return open_history(cli.source, since, until)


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
        "sql --saved drain_durations --since 14d",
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
    from nodetop.analyze.sql import saved as sql_saved
    from nodetop.analyze.sql import schema as sql_schema
    from nodetop.cli import output as printing
    from nodetop.reports import sql as drawing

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
    parameters = parameters_of(pairs)
    if saved is not None:
        query = sql_saved.named(saved)
        text, parameters, history = query.sql, query.values(parameters), history or query.needs_history
    else:
        text = _sql_text(statement, file)
    history = history or since is not None or until is not None
    if history and cli.changes:
        raise UsageError("--if changes one snapshot for `sql`; over history, only `where --since` takes it")
    over = _history(cli, since, until) if history else cli.open()
    printing.answer_sql(cli, over, text, parameters, form=form, path=output, top=top, show_all=show_all)


@app.command(epilog=examples("diff 4d 3d", "diff 1d --all", "diff 6h --jobs"))
def diff(
    ctx: Context,
    first: Annotated[
        str | None, Argument(metavar="[A]", help="A snapshot file, a time, or an age such as 12h.")
    ] = None,
    second: Annotated[
        str | None,
        Argument(metavar="[B]", help="The same; by default latest, or the live cluster after a file."),
    ] = None,
    show_all: All = False,
    jobs: Annotated[bool, Option("--jobs", help="Also list the jobs that came, started and ended.")] = False,
) -> None:
    """What changed between two instants or files; or, with --if alone, what the change would do."""
    from nodetop.analyze.history import diff
    from nodetop.reports import diff as drawing

    cli = context(ctx)
    with cli.progress("comparing"):
        if first is None:
            if not cli.changes:
                raise UsageError("`diff` needs a snapshot file, a time or an age; or a change, with --if")
            result = diff.with_and_without(cli.open())
        elif second is None and cli.opened:
            result = diff.diff(diff.open_side(cli.source, first), cli.open(), with_jobs=jobs)
        else:
            result = diff.between(cli.source, first, second, cli.changes, with_jobs=jobs)
    cli.show(result, partial(drawing.diff, show_all=show_all))


@app.command(
    epilog=examples(
        "trend --since 7d", "trend -q gpu --html report.html", "trend --by model --step 1d --format csv"
    )
)
def trend(
    ctx: Context,
    since: Since = None,
    until: Until = None,
    names: Queues = None,
    by: Annotated[By | None, Option(help="Show or export only this part.")] = None,
    step: Annotated[
        str | None, Option(metavar="SPAN", help="The length of each point, such as 1h or 1d.")
    ] = None,
    form: Annotated[TrendFormat | None, Option("--format", help="How to write it.")] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="A .csv or .json file.")
    ] = None,
    html: Annotated[
        str | None, Option(metavar="FILE", help="Write a self-contained page; - for stdout.")
    ] = None,
    show_all: All = False,
) -> None:
    """Use, waits and limits over the store's history, and whether more hardware would have helped."""
    from nodetop.analyze.history import trend
    from nodetop.analyze.verdicts import shape
    from nodetop.cli import output as printing
    from nodetop.collect.store.times import step_seconds
    from nodetop.reports import render, trend_csv
    from nodetop.reports import trend as drawing

    cli = context(ctx)
    output = None if output == "-" else output
    chosen = _format(cli, Format(form) if form else None, output)
    if chosen == Format.PARQUET or (html is not None and (output or form or by)):
        raise UsageError("`trend` writes text, CSV, JSON or, with --html alone, a whole page")
    is_text = chosen == Format.TABLE and html is None
    seconds, history = step_seconds(step), _history(cli, since, until)
    with cli.progress("working out the trend"):
        points = drawing.points(cli.look) if is_text else trend.POINTS
        result = trend.trend(
            history,
            queues=shape.listed(names),
            step=seconds,
            points=points,
            show_all=show_all or (chosen == Format.CSV and by in (By.ACCOUNT, By.USER)),
        )
    if is_text:
        printing.show(cli, result, partial(drawing.trend, by=by, show_all=show_all))
        return
    path = output if html is None else None if html == "-" else html
    with printing.written(path) as file:
        if html is not None:
            from nodetop.reports.html import page

            file.write(page(result, cli.units))
        elif chosen == Format.CSV:
            trend_csv.csv(file, result, by)
        else:
            file.write(render.as_json(result))
    if path and html and cli.json:
        sys.stdout.write(render.as_json(result))
    elif path or chosen == Format.CSV:
        printing.tell(cli, result, path)


@app.command(epilog=examples("metrics", "metrics --used-limits -o nodetop.prom"))
def metrics(
    ctx: Context,
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="Replace this file in one step; - for stdout.")
    ] = "-",
    used_limits: Annotated[
        bool, Option("--used-limits", help="Leave out the limits that nothing is using.")
    ] = False,
) -> None:
    """Write usable and stranded capacity, limit headroom and collector health for Prometheus."""
    from nodetop.analyze import together
    from nodetop.analyze.capacity import metrics
    from nodetop.cli.output import written
    from nodetop.reports import render
    from nodetop.reports.metrics import exposition

    cli = context(ctx)
    path, failure = None if output == "-" else output, None
    measure = partial(metrics.metrics, used_limits=used_limits)
    try:
        result = together.gauges(cli.ask_each(measure)) if cli.clusters else measure(cli.open())
    except SchedulerUnavailableError as error:
        if path is None:
            raise
        result, failure = metrics.unreachable(cli.source.cluster, str(error)), error
    # The exporter runs as another user, so the umask alone decides who may read it.
    with written(path, mode=0o666) as file:
        file.write(render.as_json(result) if cli.json else exposition(result))
    if failure:
        raise failure
    cli.warn(result)


def where_over_time(
    cli: contexts.Context,
    shape: "Shape",
    script: str | None,
    since: str | None,
    until: str | None,
    show_all: bool,
    every_snapshot: bool = False,
) -> None:
    from nodetop.analyze.history import trend_period, where_since
    from nodetop.analyze.verdicts.shape import listed, to_request
    from nodetop.cli import output as printing
    from nodetop.reports import where_since as drawing

    history = _history(cli, since, until)
    trend_period.require_one_cluster(history)
    last = cli.changed(trend_period.newest(history))
    request = to_request(last, shape, script, cli.native_flags)
    with cli.progress("judging each snapshot"):
        result = where_since.availability(
            history,
            request,
            accounts=listed(shape.accounts),
            show_all=show_all,
            every_snapshot=every_snapshot,
            last=last,
        )
    printing.show(cli, result, drawing.availability)
