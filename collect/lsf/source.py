"""Reads one listing of a capture, and turns whatever is wrong with it into a gap."""

import re
from collections.abc import Callable
from typing import TypeVar

from nodetop.collect.lsf.columns import Flaws, as_printed
from nodetop.collect.lsf.commands import TITLES
from nodetop.collect.record import NOT_STARTED
from nodetop.collect.rows import Rows

T = TypeVar("T")

# LSF reports an empty list as an error, on either stream and with any exit status.
_NOTHING = re.compile(
    r"^(?:\w+: )?(?:No (?:[\w/-]+ ){0,3}(?:job|usage|limit|group|reservation|resource|configuration)s?\b"
    r"|.*do not have GPUs|.*No such user/host group)",
    re.MULTILINE | re.IGNORECASE,
)
_REFUSED_OPTION = re.compile(r"illegal option|invalid option|^Usage:", re.MULTILINE)


class Source:
    def __init__(self, rows: Rows) -> None:
        self.rows = rows
        self.capture = rows.capture
        self.flawed: set[str] = set()  # Questions whose answer is there and incomplete.
        edition = self.capture.by_question.get("cluster")
        self._is_clone = bool(edition and re.search("lava", edition.stdout.partition("\n")[0], re.IGNORECASE))

    def has(self, question: str) -> bool:
        return question in self.capture.by_question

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
        output = self.capture.by_question.get(question)
        if output and nothing is not None and output.stdout.count("\n") < 3:
            said = f"{output.stdout}\n{output.stderr}"
            # OpenLava and its heirs lack some commands, and with them the features.
            is_lacking = self._is_clone and (output.exit_code == NOT_STARTED or _REFUSED_OPTION.search(said))
            if is_lacking or _NOTHING.search(said):
                return nothing
        flaws: Flaws = []

        def parse(text: str) -> T:
            if not text.strip():
                raise ValueError("it printed nothing")
            if not text.endswith("\n") and not text.rstrip().endswith("}"):
                flaws.append("its output was cut short")
                text = text.rpartition("\n")[0] + "\n"
            return parser(as_printed(text), flaws)

        absent = TITLES.get(question) if needed else None
        parsed = self.rows.read(question, fact, parse, absent=absent, decides=decides)
        if output and flaws and parsed is not None:
            self.flawed.add(question)
            more = f" (and {len(flaws) - 1} more)" if len(flaws) > 1 else ""
            self.rows.gap(fact, "damaged", f"{output.title}: {flaws[0]}{more}", prevents_start=decides)
        return parsed
