"""The commands that judge a job."""

import os
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli.context import context, examples
from nodetop.cli.options import All, with_shape
from nodetop.errors import UsageError

if TYPE_CHECKING:
    from nodetop.analyze.analysis import Analysis
    from nodetop.analyze.verdicts.shape import Shape
    from nodetop.result import Result

app = Typer()
Script = Annotated[
    str | None, Argument(metavar="[SCRIPT]", help="A job script or pod manifest. It is never run.")
]


@app.command(
    epilog=examples(
        "where -g 2 --gpu-mem 40 --needs bf16 -t 8:00:00",
        "where -c 16 --mem 64G --all",
        "where -- --gres=gpu:1 -t 30",
        "where -g 4 --since 7d",
    )
)
@with_shape
def where(
    ctx: Context,
    shape: "Shape",
    script: Script = None,
    show_all: All = False,
    since: Annotated[
        str | None, Option(metavar="TIME", help="How often it would have started since then.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="The end of that period (default now).")] = None,
    every_snapshot: Annotated[
        bool, Option("--every-snapshot", help="With --since, judge them all, not a sample.")
    ] = False,
) -> None:
    """Rank every queue for a job (alias: fit). The scheduler's own flags can follow --."""
    from nodetop.analyze.verdicts import where
    from nodetop.analyze.verdicts.shape import listed, to_request
    from nodetop.reports import verdicts

    cli = context(ctx)
    if since or until:
        from nodetop.cli.history import where_over_time

        where_over_time(cli, shape, script, since, until, show_all, every_snapshot)
        return

    def question(analysis: "Analysis") -> "Result":
        analysis = cli.settled(analysis)
        request = to_request(analysis, shape, script, cli.native_flags)
        return where.where(
            analysis, request, accounts=listed(shape.accounts), declared=cli.declared, show_all=show_all
        )

    if cli.clusters:
        from nodetop.analyze.together import ranked
        from nodetop.reports import together

        cli.show(ranked(cli.ask_each(question)), together.where)
        return
    analysis = cli.open()
    with cli.progress("trying each queue"):
        result = question(analysis)
    cli.show(result, verdicts.where)


@app.command(epilog=examples("why -q gpu -g 4", "why -- -p build -t 240", "why 20"))
@with_shape
def why(
    ctx: Context,
    shape: "Shape",
    target: Annotated[
        str | None, Argument(metavar="[JOBID|SCRIPT]", help="A job, waiting or not, or a job script.")
    ] = None,
    no_fixes: Annotated[
        bool, Option("--no-fixes", help="Skip the search for fixes, which is the slow part.")
    ] = False,
) -> None:
    """Judge one request or waiting job, gate by gate, and say what to change."""
    from nodetop.analyze.verdicts import why
    from nodetop.analyze.verdicts.shape import to_request
    from nodetop.reports import verdicts

    cli = context(ctx)
    if shape.accounts:
        raise UsageError("`why` judges one request; give --account, or let `where` try --accounts")
    is_job = target is not None and not (os.path.exists(target) and not os.path.isdir(target))
    if is_job and (cli.native_flags or not shape.is_empty):
        raise UsageError(f"no file {target!r}; a waiting job is judged as it is, without flags")
    analysis, declared = cli.settled(cli.open()), cli.declared
    with cli.progress("looking for what would start"):
        if target is not None and is_job:
            from nodetop.analyze.history.timeline import why_job

            result = why_job(analysis, target, declared=declared, with_fixes=not no_fixes)
        else:
            result = why.why(
                analysis,
                to_request(analysis, shape, target, cli.native_flags),
                declared=declared,
                with_fixes=not no_fixes,
            )
    cli.show(result, verdicts.why)


@app.command(epilog=examples("check -q gpu -g 1"))
@with_shape
def check(ctx: Context, shape: "Shape", script: Script = None) -> None:
    """Ask the scheduler's dry run, afresh (alias: probe). Exits 0 only if it accepts."""
    from nodetop.analyze.verdicts import check
    from nodetop.analyze.verdicts.shape import listed, to_request
    from nodetop.reports import verdicts

    cli = context(ctx)
    if cli.declared:
        raise UsageError("`check` is a dry run, and --declared forbids one; try `nodetop where --declared`")
    analysis = cli.open()
    request = to_request(analysis, shape, script, cli.native_flags)
    with cli.progress("making dry runs"):
        result = check.check(analysis, request, accounts=listed(shape.accounts))
    cli.show(result, verdicts.check)


@app.command(epilog=examples("limits", "limits gpu", "limits all --units both"))
def limits(
    ctx: Context,
    name: Annotated[
        str | None, Argument(metavar="[NAME|all]", help="A limit, or a part of its name.")
    ] = None,
    show_all: Annotated[bool, Option("--all", help="The same as the name `all`.")] = False,
) -> None:
    """The limits that bind you, closest to full first, with their usage."""
    from nodetop.analyze.capacity import limits
    from nodetop.reports import work

    cli = context(ctx)
    cli.show(limits.limits(cli.open(), name or ("all" if show_all else None)), work.limits)
