"""The commands that say what is there and what is free."""

import sys
from functools import partial
from typing import Annotated

from typer import Argument, Context, Option, Typer

from nodetop.cli.context import context, examples
from nodetop.cli.options import All, Cpu, Free, Gpu, Queues, Top

app = Typer()


@app.command(epilog=examples("status", "status --all --json"))
def status(
    ctx: Context,
    show_all: All = False,
    static: Annotated[bool, Option("--static", help="Print, even on a terminal.")] = False,
) -> None:
    """What is open to you and free, roomiest first (the default)."""
    from nodetop.analyze.capacity import status
    from nodetop.cli import interactive
    from nodetop.reports import capacity

    cli = context(ctx)
    question = partial(status.status, declared=cli.declared, show_all=show_all)
    if cli.clusters:
        cli.show_each(question, capacity.status)
        return
    if not (static or cli.changes) and interactive.browse(cli, show_all):
        return
    analysis = cli.open(for_verdicts=bool(cli.changes))
    with cli.progress("confirming access"):
        result = question(analysis)
    cli.show(result, capacity.status)


@app.command(epilog=examples("queues", "queues -q gpu"))
def queues(
    ctx: Context,
    names: Queues = None,
    unusable_only: Annotated[
        bool, Option("--unusable-only", help="Only those that can start nothing.")
    ] = False,
    detail: Annotated[bool, Option("--detail", help="A block for each, not a table.")] = False,
    show_all: All = False,
) -> None:
    """Each queue's room, time limit and blockers (alias: partitions)."""
    from nodetop.analyze.capacity import queues
    from nodetop.analyze.verdicts import shape
    from nodetop.reports import capacity

    cli = context(ctx)
    result = queues.queues(cli.open(), shape.listed(names), unusable_only=unusable_only, show_all=show_all)
    cli.show(result, partial(capacity.queues, detail=detail or bool(names)))


@app.command(epilog=examples("zoom gpu", "zoom wide --free"))
def zoom(
    ctx: Context,
    name: Annotated[str, Argument(metavar="NAME", help="The queue.")],
    gpu: Gpu = False,
    cpu: Cpu = False,
    free: Free = False,
    top: Top = None,
    show_all: All = False,
) -> None:
    """One queue, and the nodes in it (alias: in)."""
    from nodetop.analyze.capacity import nodes, queues
    from nodetop.reports import capacity

    cli = context(ctx)
    cli.show(queues.zoom(cli.open(), name, nodes.Choice(gpu, cpu, free, top, show_all)), capacity.zoom)


@app.command(epilog=examples("nodes --gpu --free", "nodes -q wide -n 5"))
def nodes(
    ctx: Context,
    names: Queues = None,
    gpu: Gpu = False,
    cpu: Cpu = False,
    free: Free = False,
    top: Top = None,
    show_all: All = False,
) -> None:
    """Nodes, roomiest first; twenty unless told otherwise."""
    from nodetop.analyze.capacity import nodes
    from nodetop.analyze.verdicts import shape
    from nodetop.reports import hardware

    cli = context(ctx)
    cli.show(
        nodes.nodes(cli.open(), shape.listed(names), nodes.Choice(gpu, cpu, free, top, show_all)),
        hardware.nodes,
    )


@app.command(epilog=examples("health"))
def health(ctx: Context, show_all: Annotated[bool, Option("--all", hidden=True)] = False) -> None:
    """Nodes that are out or degraded, by cause."""
    from nodetop.analyze.capacity import nodes
    from nodetop.reports import hardware

    cli = context(ctx)
    cli.show(nodes.health(cli.open()), hardware.health)


@app.command(epilog=examples("gpus", "gpus -q gpu"))
def gpus(ctx: Context, names: Queues = None, show_all: All = False) -> None:
    """GPUs by model, and what they can do (aliases: accelerators, accel)."""
    from nodetop.analyze.capacity import gpus
    from nodetop.analyze.verdicts import shape
    from nodetop.reports import hardware

    cli = context(ctx)
    question = partial(gpus.accelerators, named=shape.listed(names), show_all=show_all)
    if cli.clusters:
        cli.show_each(question, hardware.gpus)
    else:
        cli.show(question(cli.open()), hardware.gpus)


@app.command(epilog=examples("exclude --gpu-nodes", "exclude --unschedulable --degraded"))
def exclude(
    ctx: Context,
    names: Queues = None,
    gpu_nodes: Annotated[bool, Option("--gpu-nodes", help="Nodes that have GPUs.")] = False,
    unschedulable: Annotated[bool, Option("--unschedulable", help="Nodes that take no jobs.")] = False,
    degraded: Annotated[bool, Option("--degraded", help="Nodes that take jobs despite a fault.")] = False,
) -> None:
    """A host list to keep a job off, and nothing else on stdout."""
    from nodetop.analyze.capacity import nodes
    from nodetop.analyze.verdicts import shape
    from nodetop.reports import render

    cli = context(ctx)
    which = {"gpu_nodes": gpu_nodes, "unschedulable": unschedulable, "degraded": degraded}
    result = nodes.exclude(cli.open(), shape.listed(names), **which)
    sys.stdout.write(render.as_json(result) if cli.json else cli.printable(result.body["nodelist"]) + "\n")
    cli.warn(result)


@app.command(epilog=examples("jobs", "jobs --node gn-01", "jobs --all -q gpu"))
def jobs(
    ctx: Context,
    names: Queues = None,
    user: Annotated[str | None, Option("--user", "-u", metavar="USER", help="This user's jobs.")] = None,
    node: Annotated[
        str | None,
        Option("--node", "-w", metavar="HOSTS", help="Those on gn-[01-04], with their share there."),
    ] = None,
    accounts: Annotated[
        list[str] | None,
        Option("--account", "-A", metavar="NAMES", help="Those of these accounts or projects."),
    ] = None,
    states: Annotated[
        list[str] | None,
        Option("--state", metavar="STATES", help="running, pending, held, suspended or other."),
    ] = None,
    top: Top = None,
    show_all: Annotated[bool, Option("--all", help="Everyone's jobs.")] = False,
) -> None:
    """Running and waiting jobs; yours unless told otherwise."""
    from nodetop.analyze.capacity import jobs
    from nodetop.analyze.verdicts import shape
    from nodetop.reports import work

    cli = context(ctx)
    cli.show(
        jobs.jobs(
            cli.open(),
            shape.listed(names),
            user=user,
            node=node,
            accounts=shape.listed(accounts),
            states=shape.listed(states),
            show_all=show_all,
            top=top,
        ),
        work.jobs,
    )
