"""One snapshot as the browser holds it, and the threads that keep its queries off the screen's."""

import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import status
from nodetop.collect.record import Capture, Row
from nodetop.collect.snapshot import Snapshot
from nodetop.errors import NodetopError
from nodetop.result import Result

_MOST_KEPT = 32

Question = Callable[[Analysis], Result]


def complaint(error: Exception) -> str:
    """A failure in one line. The browser outlives it, so one that we did not foresee is shown too."""
    if isinstance(error, NodetopError):
        return str(error)
    if os.environ.get("NODETOP_DEBUG"):
        import traceback

        return "".join(traceback.format_exception(error))
    return f"unexpected {type(error).__name__}: {str(error)[:300]} (NODETOP_DEBUG=1 shows where)"


class Lane:
    """Does one piece of work at a time. Of those that wait, only the newest is wanted.

    Its thread is a daemon, unlike Textual's workers, so that a hung scheduler cannot delay quitting.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._next: Callable[[], object] | None = None
        self.is_busy = False

    def submit(self, work: Callable[[], object]) -> None:
        with self._lock:
            self._next = work
            if not self.is_busy:
                self.is_busy = True
                threading.Thread(target=self._drain, daemon=True).start()

    def _drain(self) -> None:
        while True:
            with self._lock:
                work, self._next = self._next, None
                if work is None:
                    self.is_busy = False
                    return
            work()


class _Shared(Snapshot):
    """A snapshot that several threads load tables from, one at a time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._lock = threading.RLock()

    @property
    def capture(self) -> Capture:
        with self._lock:
            return self._snapshot.capture

    def load(self, connection: Any, table: str) -> None:
        with self._lock:
            self._snapshot.load(connection, table)

    def load_rule(self, connection: Any, view: str) -> bool:
        with self._lock:
            return self._snapshot.load_rule(connection, view)


class Reading:
    """Listings and judgements have a database each, so that a slow judgement holds up no listing."""

    def __init__(self, analysis: Analysis, declared: bool, on_change: Callable[[], object]) -> None:
        analysis = replace(analysis, snapshot=_Shared(analysis.snapshot))
        self.header = analysis.header
        self.errors = analysis.result("", {}).errors
        self.declared = declared
        # What the dry runs said of access; None until they return.
        self.answers: list[Row] | None = None
        if declared or analysis.why_no_dry_run:
            self.answers = [] if declared else analysis.recorded_access
        self.trends: dict[str, list[float | None]] = {}
        self.store_notes: list[str] = []
        self._judging = Lane()
        self._listings, self._judgements = analysis, replace(analysis)
        self._on_change = on_change
        self._listed: dict[Hashable, Result] = {}
        self._judged: dict[Hashable, Result | Exception] = {}

    def spare(self) -> Analysis:
        """The same snapshot, for yet another thread."""
        return replace(self._listings)

    def listing(self, key: Hashable, question: Question) -> Result:
        """A quick answer, for the drawing thread alone."""
        if key not in self._listed:
            if len(self._listed) >= _MOST_KEPT:
                del self._listed[next(iter(self._listed))]
            self._listed[key] = question(self._listings)
        return self._listed[key]

    def status(self, show_all: bool = True) -> Result:
        answers = self.answers
        return self.listing(
            ("status", show_all, answers is None),
            lambda analysis: status.status(
                analysis, declared=self.declared, show_all=show_all, answers=answers or []
            ),
        )

    def judgement(self, key: Hashable, question: Question) -> Result | None:
        """A slow answer, or None while it is being worked out. The level is drawn again when it is in."""

        def judge() -> None:
            if key in self._judged:
                return
            if len(self._judged) >= _MOST_KEPT:
                del self._judged[next(iter(self._judged))]
            try:
                self._judged[key] = question(self._judgements)
            except Exception as error:
                self._judged[key] = error
            self._on_change()

        found = self._judged.get(key)
        if isinstance(found, Exception):
            raise found
        if found is None:
            self._judging.submit(judge)
        return found
