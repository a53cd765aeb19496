"""The commands that stay open: the browser and the MCP server."""

from typer import Typer

from nodetop.cli.context import Context

app = Typer()


def browse(cli: Context, show_all: bool) -> bool:
    """Open the browser if this is a terminal that can hold it. Returns whether it did."""
    return False
