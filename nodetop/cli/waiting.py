"""The commands about waiting: `waits` and `watch`."""

import os
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli import context as contexts
from nodetop.cli.context import context, examples
from nodetop.cli.history import Since, Until
from nodetop.cli.options import Queues, with_shape
from nodetop.errors import UsageError

if TYPE_CHECKING:
    from nodetop.analyze.verdicts.shape import Shape
    from nodetop.analyze.watch.subjects import Sight
    from nodetop.result import Result

app = Typer()


@app.command(epilog=examples("waits", "waits -q gpu --since 7d", "waits --backtest forecasts.csv"))
def waits(
    ctx: Context,
    since: Since = None,
    until: Until = None,
    names: Queues = None,
    backtest: Annotated[
        str | None,
        Option(metavar="FILE", help="Forecast every job that started, into this CSV; - for stdout."),
    ] = None,
) -> None:
    """Past waits by queue, size and GPU model, and how well the forecast has done on them."""
    from contextlib import nullcontext

    from nodetop.analyze.history import waits
    from nodetop.analyze.sources.history import open_history
    from nodetop.analyze.verdicts.shape import listed
    from nodetop.cli import output
    from nodetop.reports import waits as drawing
    from nodetop.reports.sql import write_csv

    cli, path = context(ctx), None if backtest == "-" else backtest
    if backtest == "":
        raise UsageError("--backtest is empty; name a file")
    history = open_history(cli.source, since, until)
    # The file is opened first, so that a bad path does not cost a whole backtest.
    with output.written(path) if backtest else nullcontext() as file:
        with cli.progress("testing the forecast on past jobs"):
            result, forecasts = waits.waits(history, listed(names), test_all=bool(backtest))
        if file:
            write_csv(file, forecasts.columns, forecasts.iter_rows())
    if backtest == "-":
        output.tell(cli, result)
    else:
        cli.show(result, drawing.waits)


def _seconds(flag: str, text: str | None) -> float | None:
    from nodetop.collect.store.times import parse_span

    if text is None:
        return None
    if (span := parse_span(f"{text}s" if text.replace(".", "", 1).isdecimal() else text)) is None:
        raise UsageError(f"{flag} {text!r} is not a length of time; try 90 (seconds), 30m or 2h")
    return span.total_seconds()


def _follow(cli: contexts.Context, sights: Iterable["Sight"]) -> "Sight":
    """Say on stderr why it still waits, whenever that changes. Gives the last sight."""
    from nodetop.reports.watch import reason

    said = None
    for sight in sights:
        words = reason(sight.place, sight.detail)
        if sight.state in ("waits", "unknown", "unreadable") and words != said:
            sys.stderr.write(cli.printable(f"{datetime.now():%H:%M}  {words}") + "\n")
            sys.stderr.flush()
        said = words
    return sight


def _run(cli: contexts.Context, command: str, result: "Result") -> None:
    """Names from the cluster reach the command as variables, so that the shell never reads them."""
    import subprocess

    place = result.body["placement"] or {}
    known = {"NODETOP_QUEUE": place.get("queue") or "", "NODETOP_JOB_ID": result.body["job_id"] or ""}
    sys.stdout.flush()
    # With --json, stdout holds only the answer.
    status = subprocess.call(command, shell=True, env=os.environ | known, stdout=2 if cli.json else None)
    if status:
        sys.stderr.write(f"nodetop: the command of --exec failed, with status {status}\n")


@app.command(epilog=examples("watch -g 1 -t 8:00:00", "watch 9 --timeout 2h --exec 'echo started'"))
@with_shape
def watch(
    ctx: Context,
    shape: "Shape",
    target: Annotated[str | None, Argument(metavar="[JOBID|SCRIPT]", help="A job, or a job script.")] = None,
    timeout: Annotated[
        str | None, Option(metavar="SPAN", help="Give up after this: 90 (seconds), 30m, 2h.")
    ] = None,
    interval: Annotated[
        str | None, Option(metavar="SPAN", help="The least time between looks (default and least 1m).")
    ] = None,
    command: Annotated[
        str | None, Option("--exec", metavar="COMMAND", help="Run this in the shell once it has, or would.")
    ] = None,
) -> None:
    """Wait until a job has started, or a request would start. It submits nothing."""
    from nodetop.analyze.verdicts.shape import listed, to_request
    from nodetop.analyze.watch import loop, subjects
    from nodetop.reports import watch as drawing

    cli = context(ctx)
    job_id = target if target and not (os.path.exists(target) and not os.path.isdir(target)) else None
    if job_id and (cli.native_flags or not shape.is_empty):
        raise UsageError(f"no file {target!r}; a queued job is watched as it is, without flags")
    pause, limit = _seconds("--interval", interval), _seconds("--timeout", timeout)
    if pause is not None and pause < loop.LEAST_SECONDS:
        sys.stderr.write("nodetop: the controller is asked once a minute at most, so --interval is 1m\n")
    subject = (
        subjects.WatchedJob(job_id)
        if job_id
        else subjects.WatchedRequest(
            lambda analysis: to_request(analysis, shape, target, cli.native_flags), listed(shape.accounts)
        )
    )
    watching = loop.Watch(cli.source, subject, cli.declared, pause or 0)
    result = loop.result(_follow(cli, watching.sights(limit)), cli.source, job_id)
    cli.show(result, drawing.watch)
    if command and not result.exit_status:
        _run(cli, command, result)
