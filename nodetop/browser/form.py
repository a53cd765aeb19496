"""The job form: a shape as it is typed, every queue's verdict on it, and the trace behind one of them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import shape, where, why
from nodetop.analyze.verdicts.judgement import NEVER
from nodetop.analyze.verdicts.shape import Shape
from nodetop.browser.reading import Reading
from nodetop.browser.sheet import Canvas, Level, Sheet
from nodetop.reports import common, verdicts
from nodetop.reports.page import QUIET, STRONG
from nodetop.result import Result


@dataclass(frozen=True)
class Field:
    """A character that `takes` does not allow is an ordinary key, so q quits from the form too."""

    flag: str
    when_empty: str
    takes: str


_COUNT, _SIZE = r"[0-9]{1,8}", r"[0-9.]{1,12}([kmgtp]i?b?)?"
FIELDS = (
    Field("gpus", "0", _COUNT),
    Field("cpus", "1", r"[0-9]{1,8}(\.[0-9]{0,3})?"),
    Field("mem", "-", _SIZE),
    Field("time", "1h", r"[0-9][0-9:.wdhms-]{0,13}"),
    Field("nodes", "1", _COUNT),
    Field("gpu_mem", "-", _SIZE),
    Field("needs", "-", r"[a-pr-z0-9_,]{1,32}"),
)
_READERS: dict[str, Callable[[str], Any]] = {
    "gpus": int,
    "cpus": float,
    "nodes": int,
    "needs": lambda text: (text,),
}


@dataclass(frozen=True)
class Form(Level):
    """`typed` is the text of each field. It makes no dry run, so typing never reaches the scheduler."""

    typed: tuple[str, ...] = ("",) * len(FIELDS)
    show_all: bool = False

    def holding(self, at: int, text: str) -> "Form | None":
        """With this text in one field; None if it has no place there."""
        if text and not re.fullmatch(FIELDS[at].takes, text, re.IGNORECASE | re.ASCII):
            return None
        return replace(self, typed=(*self.typed[:at], text, *self.typed[at + 1 :]))

    def title(self, reading: Reading) -> str:
        return "where would it start?"

    def widened(self) -> Level:
        return replace(self, show_all=not self.show_all)

    def _shape(self) -> Shape:
        typed = {field.flag: text for field, text in zip(FIELDS, self.typed, strict=True) if text}
        given = Shape(**{flag: _READERS.get(flag, str)(text) for flag, text in typed.items()})
        shape.check(given)
        return given

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        given, answers = self._shape(), reading.answers

        def ask(analysis: Analysis) -> Result:
            request = shape.to_request(analysis, given)
            return where.where(
                analysis,
                request,
                declared=True,
                show_all=self.show_all,
                with_fix=False,
                answers=answers or (),
            )

        result = reading.judgement((self, answers is None), ask)
        if result is None:
            page.line(("judging…", QUIET))
            return replace(page.sheet(), is_pending=True)
        # Each row's own submit line is shown beside the cursor, so the report's is left out.
        places = result.body["placements"]
        unsubmitted = [place | {"submit_line": None} for place in places]
        verdicts.where(page, replace(result, body=result.body | {"ruled_out": {}, "placements": unsubmitted}))
        if ruled_out := result.body["ruled_out"]:
            page.blank()
            counts = ", ".join(f"{count} {verdict}" for verdict, count in ruled_out.items())
            page.prose(f"not shown: {counts}; the key a shows them", QUIET)
        untested = "--declared skips the dry runs", "typing makes no dry run, but Enter does"
        caveats = result.caveats if reading.declared else [said.replace(*untested) for said in result.caveats]
        common.notes(page, replace(result, caveats=caveats))
        traces = [
            Trace(replace(given, queue=(p["queue"],), account=p["account"], qos=p["qos"])) for p in places
        ]
        asides = [
            page.aside(
                next((blocker["detail"] for blocker in place["blockers"]), None),
                None if place["outcome"] in NEVER else place["submit_line"],
            )
            for place in places
        ]
        return page.sheet(traces, asides)


@dataclass(frozen=True)
class Trace(Level):
    """One row of the form, gate by gate, with a dry run where one can be made."""

    shape: Shape

    def title(self, reading: Reading) -> str:
        return self.shape.queue[0]

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result = reading.judgement(
            self, lambda a: why.why(a, shape.to_request(a, self.shape), declared=reading.declared)
        )
        if result is None:
            page.line(("judging…", QUIET))
            return replace(page.sheet(), is_pending=True)
        verdicts.why(page, result)
        if result.body["starts_now"] and result.body["submit_line"]:
            page.blank()
            page.line(("To submit", STRONG))
            page.verbatim(result.body["submit_line"])
        common.notes(page, result)
        return page.sheet()
