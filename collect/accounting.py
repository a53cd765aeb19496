"""What a scheduler's `finished.py` provides, as `ACCOUNTING`: the jobs that ended in a stretch of time."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from datetime import datetime
from importlib import import_module
from importlib.util import find_spec
from typing import ClassVar

from nodetop.collect import registry
from nodetop.collect.record import Output, Query, Row
from nodetop.collect.runner import Runner
from nodetop.collect.snapshot import ParsedSnapshot

DAY = 86400
_TIMEOUT_SECONDS = 120


class AccountingError(Exception):
    """A query failed or was cut, so none of it counts."""


class Accounting(ABC):
    """Nothing of its raw output is kept."""

    program: ClassVar[str]
    chunk_seconds: ClassVar[int] = DAY  # The longest stretch in one query.
    rest_seconds: ClassVar[int] = (
        0  # The least time between `collect`'s queries, where each reads a whole log.
    )

    def __init__(self, snapshot: ParsedSnapshot, runner: Runner) -> None:
        self.snapshot, self._runner = snapshot, runner
        self.zone = snapshot.capture.zone

    def why_not(self) -> str | None:
        """None if the cluster seems to keep accounting."""
        return None if self._runner.has(self.program) else f"{self.program} is not installed here"

    def hides_others(self) -> bool:
        """Whether it may show only the caller's jobs, though the scheduler shows all. It is asked once."""
        return False

    @abstractmethod
    def ended(self, first: datetime, last: datetime) -> Iterable[Row]:
        """Rows of `job_runs`, of which there may be more than were asked for. Raises AccountingError."""

    def listing(self, question: str) -> str:
        """What a command of the snapshot printed."""
        output = self.snapshot.capture.by_question.get(question)
        return output.stdout if output else ""

    def run(self, *argv: str) -> Output:
        backend = registry.named(self.snapshot.capture.backend)
        return self._runner.run(Query("accounting", argv, _TIMEOUT_SECONDS), backend)

    def text(self, output: Output) -> str:
        if not output.ok:
            raise AccountingError(f"{self.program}: {output.failure.removeprefix(f'{output.title}: ')}")
        if output.stdout[-1:] not in ("", "\n"):
            raise AccountingError(f"{self.program}: the output ends in mid-line")
        return output.stdout


def of(snapshot: ParsedSnapshot, runner: Runner) -> Accounting | str:
    """The cluster's accounting, or why there is none."""
    backend = registry.named(snapshot.capture.backend)
    if not find_spec(module := f"nodetop.collect.{backend.name}.finished"):
        return f"{backend.title} keeps no accounting"
    found: Accounting = import_module(module).ACCOUNTING(snapshot, runner)
    return found.why_not() or found
