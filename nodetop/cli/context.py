"""The global options, and how a command opens its source and prints its result."""

import os
import shutil
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import typer

from nodetop.errors import UsageError

if TYPE_CHECKING:
    from nodetop.analyze.analysis import Analysis
    from nodetop.analyze.sources.several import Part
    from nodetop.collect.source import Source
    from nodetop.reports.page import Look
    from nodetop.reports.render import Drawing
    from nodetop.result import Result

_WIDEST = 160
_WIDTH_IN_A_PIPE = 120
_PATIENCE_SECONDS = 0.7


@dataclass
class Context:
    """Typer's `ctx.obj`. `opened` lets the shell run commands over the snapshot that it holds."""

    changes: list[str] = field(default_factory=list)
    native_flags: list[str] = field(default_factory=list)
    opened: "Analysis | None" = None
    source_options: dict[str, str | None] = field(default_factory=dict)
    units: str = "human"
    json: bool = False
    no_color: bool = False
    ascii: bool = False
    declared: bool = False
    test_all: bool = False
    exit_status: int = 0

    @property
    def source(self) -> "Source":
        from nodetop.collect.source import Source

        return Source(**self.source_options, units=self.units, tests_all=self.test_all, for_verdicts=True)

    @property
    def clusters(self) -> "dict[str, Source] | None":
        """Each one's source, if the options name several."""
        cluster, via = (self.source_options.get(name) or "" for name in ("cluster", "via"))
        if self.opened or (cluster != "all" and "," not in cluster + via):
            return None
        from nodetop.analyze.sources import several

        return several.sources(self.source)

    def changed(self, analysis: "Analysis") -> "Analysis":
        """After the changes of --if."""
        if not self.changes:
            return analysis
        from nodetop.analyze.whatif import reading

        return reading.changed(analysis, self.changes)

    def settled(self, analysis: "Analysis") -> "Analysis":
        """The same, for judging a job."""
        if not self.changes:
            return analysis
        from nodetop.analyze.whatif import waiting

        return waiting.settled(analysis)

    def _set_up(self, analysis: "Analysis") -> "Analysis":
        if self.declared:
            analysis.recorded_access = []
        analysis.tests_all = self.test_all
        return self.changed(analysis)

    def open(self, *, for_verdicts: bool = True) -> "Analysis":
        from nodetop.analyze.sources.opening import open_analysis

        if self.clusters:
            raise UsageError("this is about one cluster; status, gpus, where and metrics take several")
        if self.opened is None:
            with self.progress("reading the cluster"):
                self.opened = open_analysis(replace(self.source, for_verdicts=for_verdicts))
        return self._set_up(self.opened)

    def ask_each(self, question: "Callable[[Analysis], Result]") -> "list[Part]":
        from nodetop.analyze.sources import several

        with self.progress("asking each cluster"):
            return several.ask_each(self.clusters or {}, lambda analysis: question(self._set_up(analysis)))

    def show_each(self, question: "Callable[[Analysis], Result]", draw: "Drawing") -> None:
        from nodetop.analyze import together
        from nodetop.reports.together import in_turn

        self.show(together.summed(self.ask_each(question)), partial(in_turn, draw=draw))

    @property
    def look(self) -> "Look":
        from nodetop.reports.page import Look

        env, is_terminal = os.environ, sys.stdout.isatty()
        width = shutil.get_terminal_size((_WIDTH_IN_A_PIPE, 24)).columns
        wants_color = env.get("FORCE_COLOR", "0") not in ("", "0") or (
            is_terminal and env.get("TERM") != "dumb"
        )
        return Look(
            width=max(min(width, _WIDEST), 20),
            color=wants_color and not self.no_color and not env.get("NO_COLOR"),
            ascii=self.ascii or env.get("NODETOP_ASCII", "0") not in ("", "0") or not _speaks_utf8(),
            units=self.units,
        )

    def show(self, result: "Result", draw: "Drawing") -> None:
        from nodetop.reports import render

        self.exit_status = result.exit_status
        if self.json:
            sys.stdout.write(render.as_json(result))
            return
        page = render.as_page(result, draw, self.look)
        sys.stdout.write(page.ansi() if page.look.color else page.text())

    def printable(self, text: str) -> str:
        """Text from outside, fit for a line of its own."""
        from nodetop.reports.page import Page

        page = Page(self.look)
        page.verbatim(text)
        return page.text().rstrip("\n")

    def warn(self, result: "Result") -> None:
        """Name what could not be read, for a command whose stdout has no room for it."""
        if result.snapshot.get("hypothetical"):
            sys.stderr.write(self.printable(f"nodetop: {result.caveats[0]}") + "\n")
        for detail in result.errors.values():
            sys.stderr.write(self.printable(f"nodetop: this is partial: {detail}") + "\n")

    @contextmanager
    def progress(self, doing: str) -> Iterator[None]:
        """Says on a terminal's stderr what is being done, once it has taken a while."""
        if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
            yield
            return
        done = threading.Event()

        def tick() -> None:
            ticks = 0
            while not done.wait(0.25 if ticks else _PATIENCE_SECONDS):
                sys.stderr.write(f"\r{doing}{'.' * (ticks % 4)}\x1b[K")
                sys.stderr.flush()
                ticks += 1
            if ticks:
                sys.stderr.write("\r\x1b[K")
                sys.stderr.flush()

        ticker = threading.Thread(target=tick, daemon=True)
        ticker.start()
        try:
            yield
        finally:
            done.set()
            ticker.join()


def _speaks_utf8() -> bool:
    """Python turns the C locale into UTF-8 by itself, so the variables are asked too."""
    env = os.environ
    is_coerced = sys.flags.utf8_mode and env.get("LC_CTYPE") == "C.UTF-8"
    named = env.get("LC_ALL") or (None if is_coerced else env.get("LC_CTYPE")) or env.get("LANG")
    return named not in ("C", "POSIX") and "utf" in (getattr(sys.stdout, "encoding", None) or "utf-8").lower()


def context(ctx: typer.Context) -> Context:
    found: Context = ctx.obj
    return found


def examples(*lines: str) -> str:
    """A command's epilog. Tests run each line."""
    return "\b\nExamples:\n" + "\n".join(f"  nodetop {line}" for line in lines)
