"""Reads one listing of a capture, and turns whatever is wrong with it into a gap."""

import re
from collections.abc import Callable
from typing import TypeVar

from nodetop.collect.lsf import commands
from nodetop.collect.lsf.columns import Flaws, as_printed
from nodetop.collect.record import NOT_STARTED
from nodetop.collect.rows import Rows

T = TypeVar("T")

# LSF reports an empty list as an error, on either stream and with any exit status.
_NOTHING = re.compile(
    r"^(?:\w+: )?(?:No (?:[\w/-]+ ){0,3}(?:job|usage|limit|group|reservation|resource|configuration)s?\b"
    r"|.*do not have GPUs|.*No such user/host group)",
    re.MULTILINE | re.IGNORECASE,
)
_NOT_IN_VOLCLAVA = ("gpus", "limit_usage", "limits", "methods", "reservations")
_REFUSED_OPTION = re.compile(r"illegal option|invalid option|^Usage:", re.MULTILINE)


class Source:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.capture = rows.capture
        self.flawed: set[str] = set()  # Questions whose answer is there and incomplete.
        self.is_openlava = commands.is_openlava(self.capture.by_question)
        self._is_volclava = self.is_openlava and "volclava" in self.capture.by_question["cluster"].stdout

    def _asked(self, question: str) -> str:
        return commands.last_asked(question, self.capture.by_question)

    def has(self, question: str) -> bool:
        return self._asked(question) in self.capture.by_question

    def is_lacking(self, question: str) -> bool:
        """OpenLava and its heirs lack some commands and options."""
        output = self.capture.by_question.get(self._asked(question))
        if output is None:
            return question in _NOT_IN_VOLCLAVA and self._is_volclava
        said = f"{output.stdout[:500]}\n{output.stderr}"
        return self.is_openlava and (output.exit_code == NOT_STARTED or bool(_REFUSED_OPTION.search(said)))

    def read(
        self,
        question: str,
        fact: str,
        parser: Callable[[str, Flaws], T],
        *,
        nothing: T | None = None,
        needed: bool = True,
        decides: bool = True,
    ) -> T | None:
        """The parsed listing; `nothing` if LSF says that there is nothing to list; None if it is unknown."""
        asked = self._asked(question)
        output = self.capture.by_question.get(asked)
        if self.is_lacking(question):
            return nothing
        is_short = output is not None and output.stdout.count("\n") < 3
        if (
            output
            and nothing is not None
            and is_short
            and _NOTHING.search(f"{output.stdout}\n{output.stderr}")
        ):
            return nothing
        flaws: Flaws = []

        def parse(text: str) -> T:
            if not text.strip():
                raise ValueError("it printed nothing")
            if not text.endswith("\n") and not text.rstrip().endswith("}"):
                flaws.append("its output was cut short")
                text = text.rpartition("\n")[0] + "\n"
            return parser(as_printed(text), flaws)

        absent = commands.TITLES.get(question) if needed else None
        parsed = self.rows.read(asked, fact, parse, absent=absent, decides=decides)
        if output and flaws and parsed is not None:
            self.flawed.add(question)
            more = f" (and {len(flaws) - 1} more)" if len(flaws) > 1 else ""
            self.rows.gap(fact, "damaged", f"{output.title}: {flaws[0]}{more}", prevents_start=decides)
        return parsed
