"""The commands over the store."""

from typer import Typer

app = Typer()
