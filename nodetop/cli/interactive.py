"""The commands that stay open: the browser and the MCP server."""

import os
import shutil
import sys
from importlib.util import find_spec

from typer import Context as TyperContext
from typer import Typer

from nodetop.cli.context import Context, context, examples
from nodetop.errors import UsageError

_LEAST_COLUMNS, _LEAST_LINES = 40, 10

app = Typer()


def _can_browse() -> bool:
    """Textual reads stdin and draws on stderr, so those must be the terminal too."""
    if os.environ.get("TERM", "dumb") in ("", "dumb"):
        return False
    if not all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout, sys.stderr)):
        return False
    from nodetop.browser import is_in_foreground

    size = shutil.get_terminal_size()
    return size.columns >= _LEAST_COLUMNS and size.lines >= _LEAST_LINES and is_in_foreground()


def browse(cli: Context, show_all: bool) -> bool:
    """Open the browser if this is a terminal that can hold it. Returns whether it did."""
    # In the shell a snapshot is already open, and every command prints.
    if cli.json or cli.opened is not None or not _can_browse():
        return False
    from nodetop.browser import terminal
    from nodetop.browser.app import Browser
    from nodetop.browser.feed import Feed
    from nodetop.browser.levels import Overview

    feed = Feed(cli.source, cli.open(), declared=cli.declared)
    cli.opened = None  # Or the first snapshot would stay in memory after every refresh.
    cli.exit_status = terminal.run(Browser(feed, cli.look, Overview(show_all)))
    return True


@app.command(epilog=examples("mcp"))
def mcp(ctx: TyperContext) -> None:
    """Serve these answers to an AI agent over stdio, by the Model Context Protocol."""
    if find_spec("mcp") is None:
        raise UsageError("the MCP server is an extra; get it with: pip install 'nodetop-sql[mcp]'")
    from nodetop._mcp.server import serve

    cli = context(ctx)
    serve(cli.source, declared=cli.declared)
