"""`alerts`."""

import sys
from dataclasses import replace
from typing import Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli.context import context, examples
from nodetop.cli.history import Since, Until
from nodetop.cli.options import parameters_of

app = Typer()


@app.command(
    epilog=examples("alerts --active", "alerts node_out --since 7d -P node_out.for=2h", "alerts --list")
)
def alerts(
    ctx: Context,
    names: Annotated[list[str] | None, Argument(metavar="[NAME...]", help="Check only these alerts.")] = None,
    since: Since = None,
    until: Until = None,
    active: Annotated[
        bool, Option("--active", "--all", help="Show all that last, as on a terminal, and remember nothing.")
    ] = False,
    pairs: Annotated[
        list[str] | None,
        Option(
            "--param", "-P", metavar="ALERT.NAME=VALUE", help="Set a threshold, or `for`, the least duration."
        ),
    ] = None,
    folders: Annotated[
        list[str] | None, Option("--rules", metavar="DIR", help="A folder of your own alerts, as .sql files.")
    ] = None,
    list_rules: Annotated[bool, Option("--list", help="List the alerts with their settings.")] = False,
) -> None:
    """What has begun or cleared since the last run, for cron to mail; or the alerts of a period."""
    from nodetop.analyze.alerts import memory, report, rules
    from nodetop.analyze.sources.history import open_history
    from nodetop.cli.output import written
    from nodetop.collect.store.layout import Store
    from nodetop.collect.store.times import parse_range
    from nodetop.reports import alerts as drawing

    cli = context(ctx)
    chosen, faults = rules.load(folders or (), parameters_of(pairs), names or ())
    if list_rules:
        cli.show(report.listing(chosen, faults), drawing.listing)
        return
    is_present = since is None and until is None and cli.source.replay in (None, "latest")
    # Someone who looks must not use up what cron has yet to mail.
    is_news = is_present and not (active or cli.opened or sys.stdout.isatty())
    path = memory.path_for(Store(cli.source.store).root)
    told = memory.read(path) if is_news else None
    with cli.progress("checking"):
        history = open_history(cli.source, None, until)
        start = parse_range(since, until, history.asked.now)[0] if since is not None else None
        result = report.alerts(history, chosen, faults, since=start, memory=told)
    if told is None:
        cli.show(result, drawing.alerts)
        return
    memory.make_room(path)
    # The memory is replaced only once the news is out, so that none is lost.
    with written(str(path)) as file:
        file.write(memory.as_text(told))
        if cli.json or result.body["alerts"] or result.errors:
            shown = result if cli.json else replace(result, snapshot={})
            cli.show(shown, lambda page, _: drawing.alerts(page, result, is_news=True))
        sys.stdout.flush()
