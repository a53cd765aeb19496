"""Where parsers put their rows, and what they could not read."""

from collections.abc import Callable
from typing import Any, TypeVar

from nodetop.collect.record import Capture, Row, Tables
from nodetop.queries import catalog

T = TypeVar("T")

NO_OUTPUT = "this source has no output of "
ASK_FOR = "for a full answer, ask the user for the file that this writes: "


class Rows:
    """Rows are dicts keyed by column. A column left out, or None, takes its default; instants are aware."""

    def __init__(self, capture: Capture) -> None:
        self.capture = capture
        self.tables: Tables = {name: [] for name in catalog.tables()}
        self.cluster: str | None = None  # The scheduler's own name for it.
        self.user = capture.user  # A scheduler with identities of its own replaces it.

    def add(self, table: str, /, **row: Any) -> Row:
        self.tables[table].append(row)
        return row

    def gap(
        self, fact: str, cause: str, detail: str, *, prevents_start: bool = False, queue: str | None = None
    ) -> None:
        row = {
            "fact": fact,
            "cause": cause,
            "detail": detail,
            "queue": queue,
            "prevents_start": prevents_start,
        }
        if row not in self.tables["gaps"]:
            self.tables["gaps"].append(row)

    def read(
        self,
        question: str,
        fact: str,
        parser: Callable[[str], T],
        *,
        absent: str | None,
        decides: bool = True,
    ) -> T | None:
        """Parse one command's output, or record why not and return None.

        `absent` names the command for a source that lacks it (None if that is no loss).
        `decides` says whether a failure could hide what stops a job.
        """
        output = self.capture.by_question.get(question)
        if output is None:
            if absent:
                self.gap(fact, "absent", f"{NO_OUTPUT}`{absent}`")
            return None
        if not output.ok:
            self.gap(fact, "failed", output.failure, prevents_start=decides)
            return None
        try:
            return parser(output.stdout)
        except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
            self.gap(fact, "damaged", f"{output.title}: {str(error)[:200]}", prevents_start=decides)
            return None
