"""The commands that fill and keep the store."""

from typer import Typer

app = Typer()
