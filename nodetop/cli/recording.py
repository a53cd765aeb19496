"""The commands about where the facts come from."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from nodetop.cli.context import context, examples

app = Typer()


@app.command(epilog=examples("snapshot -o cluster.parquet"))
def snapshot(
    ctx: Context,
    output: Annotated[
        str,
        Option("--output", "-o", metavar="FILE", help="A .json, .json.gz or .parquet file; - for stdout."),
    ] = "-",
) -> None:
    """Record the cluster in a file for --replay. With --replay, convert one."""
    from nodetop.collect import snapshot_file
    from nodetop.reports import render

    cli = context(ctx)
    if output != "-":
        snapshot_file.check_name(Path(output))
    analysis = cli.open()
    result = analysis.result("snapshot", {"path": output})
    if output == "-":
        sys.stdout.write(snapshot_file.as_json(analysis.snapshot.capture))
    else:
        snapshot_file.write(analysis.snapshot, Path(output))
        sys.stdout.write(render.as_json(result) if cli.json else cli.printable(f"wrote {output}") + "\n")
    cli.warn(result)


@app.command(epilog=examples("backends"))
def backends(ctx: Context) -> None:
    """Which schedulers are here, and which can confirm access."""
    from nodetop.analyze.capacity import backends
    from nodetop.reports import hardware

    cli = context(ctx)
    cli.show(backends.backends(cli.source.via), hardware.backends)
