"""The commands that fill and keep the store."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli import context as contexts
from nodetop.cli.context import context, examples
from nodetop.errors import NodetopError, UsageError

if TYPE_CHECKING:
    from nodetop.result import Result

app = Typer()
Shared = Annotated[bool, Option("--shared", help="Let the store's group read it, from now on.")]


def _interval(text: str) -> timedelta:
    from nodetop.collect.store.times import parse_span

    interval = parse_span(text.strip())
    if interval is None or not timedelta(seconds=1) <= interval <= timedelta(days=7):
        raise UsageError(f"--every {text!r} is not an interval from 1s to 7d; try 5m")
    return interval


def _say(cli: contexts.Context, message: object) -> None:
    sys.stderr.write(cli.printable(f"nodetop: {message}") + "\n")


def _report(cli: contexts.Context, result: "Result") -> None:
    """Cron mails whatever is printed, so only trouble is."""
    from nodetop.reports import render

    if cli.json:
        sys.stdout.write(render.as_json(result))
        sys.stdout.flush()
    cli.warn(result)
    for warning in result.body.get("warnings", ()):
        _say(cli, f"warning: {warning}")


@app.command(epilog=examples("collect", "collect --shared --every 5m --crontab"))
def collect(
    ctx: Context,
    shared: Shared = False,
    probe: Annotated[
        bool, Option("--probe", help="Test access by dry runs too, and keep the answers.")
    ] = False,
    every: Annotated[
        str | None, Option(metavar="INTERVAL", help="Keep collecting, such as every 5m, until stopped.")
    ] = None,
    count: Annotated[
        int | None, Option(metavar="N", min=1, max=2**31, help="With --every, stop after this many.")
    ] = None,
    crontab: Annotated[bool, Option("--crontab", help="Only print a crontab line that does this.")] = False,
    systemd: Annotated[bool, Option("--systemd", help="Only print a systemd service and timer.")] = False,
) -> None:
    """Add a snapshot of the cluster to the store. It prints nothing unless something is wrong."""
    cli = context(ctx)
    interval = _interval("5m" if every is None else every)
    if count and every is None:
        raise UsageError("--count needs --every")
    if probe and cli.declared:
        raise UsageError("--probe makes dry runs and --declared forbids them; give one")
    if crontab or systemd:
        from nodetop.collect.store import schedule

        if crontab and systemd:
            raise UsageError("give --crontab or --systemd, not both")
        write = schedule.crontab if crontab else schedule.systemd
        text = write(cli.source, interval, ["--shared"] * shared + ["--probe"] * probe)
        _print_schedule(cli, "crontab" if crontab else "systemd", text)
    elif cli.source.replay is None:
        _collect(cli, shared, probe, None if every is None else interval, count)
    elif every or probe:
        raise UsageError("--every and --probe need the live cluster; leave out --replay")
    else:
        from nodetop.collect.store import importing

        _report(cli, importing.import_files(cli.source, [cli.source.replay], shared=shared))


def _print_schedule(cli: contexts.Context, kind: str, text: str) -> None:
    from nodetop.reports import render
    from nodetop.result import Result

    sys.stdout.write(render.as_json(Result("collect", {}, {}, [], {kind: text})) if cli.json else text)


def _collect(
    cli: contexts.Context, shared: bool, probe: bool, every: timedelta | None, count: int | None
) -> None:
    from nodetop.analyze.capacity.collected import describe
    from nodetop.collect.store.collector import Collector
    from nodetop.collect.store.locks import BusyError
    from nodetop.result import Result

    collector = Collector(cli.source, partial(describe, probe=probe), shared=shared)
    try:
        for outcome in islice(collector.every(every), count) if every else [collector.once()]:
            cli.exit_status = outcome.exit_status
            if isinstance(outcome, NodetopError):
                _say(cli, outcome)
            else:
                _report(cli, outcome)
    except BusyError:
        warnings = ["the last collect is still running, so this one steps aside"]
        _report(cli, Result("collect", {}, {}, warnings, {"stored": 0, "warnings": warnings}))


@app.command("import", epilog=examples("import demo"))
def import_files(
    ctx: Context,
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Snapshots, saved output, SWF logs, or demo.")
    ],
    shared: Shared = False,
    columns: Annotated[
        str | None, Option(metavar="A,B,...", help="The columns of sacct output that has no header.")
    ] = None,
) -> None:
    """Add snapshots, or the jobs in sacct output or an SWF log, to the store, each only once."""
    from nodetop.collect.store import importing
    from nodetop.reports import store

    cli = context(ctx)
    named = re.findall(r"[^\s,|]+", columns or "")
    with cli.progress("importing"):
        result = importing.import_files(cli.source, files, shared=shared, columns=named)
    cli.show(result, store.imported)


@contextmanager
def _bar(doing: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. Only a terminal shows it."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
        task = progress.add_task(doing, total=1)
        yield lambda share: progress.update(task, completed=share)


@app.command(epilog=examples("backfill --since 90d"))
def backfill(
    ctx: Context,
    since: Annotated[str, Option(metavar="TIME", help="From this time or age.")] = "30d",
    until: Annotated[str | None, Option(metavar="TIME", help="Up to this time or age.")] = None,
    shared: Shared = False,
) -> None:
    """Fill in past job runs from the scheduler's accounting. If stopped, it goes on where it was."""
    from nodetop.collect.runs import gathering
    from nodetop.reports import store

    cli = context(ctx)
    with _bar("reading finished jobs") as advance:
        result = gathering.backfill(cli.source, since, until, advance, shared=shared)
    cli.show(result, store.backfilled)


@app.command(epilog=examples("store", "store --verify"))
def store(
    ctx: Context,
    verify: Annotated[
        bool, Option("--verify", help="Read every file, and check it against its checksum.")
    ] = False,
) -> None:
    """What the store spans, its size and its gaps."""
    from nodetop.collect.store import overview
    from nodetop.reports import store

    cli = context(ctx)
    with cli.progress("reading the store"):
        result = overview.overview(cli.source, verify=verify)
    cli.show(result, store.overview)


@app.command(epilog=examples("compact"))
def compact(ctx: Context) -> None:
    """Merge the store's recent snapshots into their days now, today's too."""
    from nodetop.collect.store.compact import compact
    from nodetop.reports import store

    cli = context(ctx)
    with cli.progress("compacting"):
        result = compact(cli.source)
    cli.show(result, store.compacted)


@app.command(epilog=examples("rebuild --outdated"))
def rebuild(
    ctx: Context,
    outdated: Annotated[
        bool, Option("--outdated", help="Only days that are damaged, or that another release parsed.")
    ] = False,
    since: Annotated[str | None, Option(metavar="TIME", help="From the day of this time or age.")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Up to the day of this time or age.")] = None,
) -> None:
    """Parse the store's raw output again, with this release's parsers and rules."""
    from nodetop.collect.store import rebuild as store_rebuilding
    from nodetop.reports import store

    cli = context(ctx)
    with cli.progress("rebuilding"):
        result = store_rebuilding.rebuild(cli.source, since, until, outdated=outdated)
    cli.show(result, store.rebuilt)


@app.command(epilog=examples("prune --before 90d --raw", "prune --before 2y --dry-run"))
def prune(
    ctx: Context,
    before: Annotated[
        str | None,
        Option(
            "--before", "--older-than", metavar="TIME", help="The UTC days that ended by this time or age."
        ),
    ] = None,
    raw: Annotated[bool, Option("--raw", help="Only their raw output; the tables stay.")] = False,
    damaged: Annotated[bool, Option("--damaged", help="The snapshots that `rebuild` cannot mend.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Delete old history. Nothing else ever does."""
    from nodetop.collect.store.prune import prune
    from nodetop.reports import store

    cli = context(ctx)
    with cli.progress("pruning"):
        result = prune(cli.source, before, raw=raw, damaged=damaged, dry_run=dry_run)
    cli.show(result, store.pruned)
