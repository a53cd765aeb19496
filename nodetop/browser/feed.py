"""Which snapshot is on screen: the first, each refresh of it, or one from the store."""

import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import access
from nodetop.browser import past
from nodetop.browser.reading import Lane, Reading, complaint
from nodetop.collect.source import Source
from nodetop.reports.common import span
from nodetop.reports.page import GOOD, QUIET, WARN, Line

LEAST_PAUSE_SECONDS = 60
# A slow controller is left alone for this many times as long as it took to answer.
_PAUSE_FACTOR = 10
# A browser that was forgotten in a terminal stops asking.
UNWATCHED_SECONDS = 1800
_RECHART_SECONDS = 900


class Feed:
    """`home` is the source's own snapshot, as last read; `reading` is the one on screen."""

    def __init__(
        self,
        source: Source,
        analysis: Analysis,
        *,
        declared: bool = False,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._source, self._declared, self._clock = source, declared, clock
        self._on_change: Callable[[], object] = lambda: None
        self._reading, self._stepping, self._charting = Lane(), Lane(), Lane()
        self._steps: deque[timedelta] = deque()
        self._visited: Reading | None = None
        self._read_at = self._touched_at = self._charted_at = clock()
        self._pause: float = LEAST_PAUSE_SECONDS
        self.home = self._sit(analysis)
        self.trouble: str | None = None
        self.has_history = False

    @property
    def reading(self) -> Reading:
        return self._visited or self.home

    @property
    def is_busy(self) -> bool:
        return self._reading.is_busy or self._stepping.is_busy or self._charting.is_busy

    @property
    def _refreshes(self) -> bool:
        return self._source.replay in (None, "latest")

    @property
    def _is_unwatched(self) -> bool:
        return self._clock() - self._touched_at > UNWATCHED_SECONDS

    def _sit(self, analysis: Analysis) -> Reading:
        return Reading(analysis, self._declared, lambda: self._on_change())

    def start(self, on_change: Callable[[], object]) -> None:
        """`on_change` is called from any thread when the screen should be drawn again."""
        self._on_change, first = on_change, self.home
        self._reading.submit(lambda: self._confirm(first))
        self._chart(first)

    def _confirm(self, reading: Reading) -> None:
        if reading.answers is None:
            analysis = reading.spare()
            try:
                reading.answers = access.confirm(analysis)
            except Exception as error:
                analysis.notes.append(f"access is only as the lists declare it: {complaint(error)}")
                reading.answers = []
            self._on_change()

    def _chart(self, reading: Reading) -> None:
        def chart() -> None:
            from nodetop.analyze.history.trend_period import SIMULATED

            try:
                self.has_history = past.has_history(self._source, reading.header)
                reading.trends = past.free_cpus(self._source, reading.header) if self.has_history else {}
                is_simulated = self._source.replay == "demo" and self.has_history
                reading.store_notes = [SIMULATED] * is_simulated
            except Exception as error:
                reading.trends, reading.store_notes = {}, [f"the store cannot be read: {complaint(error)}"]
            self._on_change()

        self._charting.submit(chart)

    def wake(self) -> None:
        self._touched_at = self._clock()

    def tick(self) -> None:
        if self._clock() - self._read_at >= self._pause and not (self._is_unwatched or self._visited):
            self.refresh()

    def refresh(self) -> str:
        """Read the source again if that is allowed yet. Returns what to tell someone who asked for it."""
        if not self._refreshes:
            return "a replay does not change"
        if self._reading.is_busy:
            return "the cluster is being read"
        if (wait := self._read_at + LEAST_PAUSE_SECONDS - self._clock()) > 0:
            return f"the cluster is read at most once a minute; next in {span(wait + 1)}"
        self._reading.submit(self._read)
        return ""

    def _read(self) -> None:
        began = self._clock()
        try:
            fresh = self._sit(open_analysis(self._source))
            # Before it is shown, or a queue that was refused would come back for a moment.
            self._confirm(fresh)
            fresh.trends, fresh.store_notes = self.home.trends, self.home.store_notes
            self.home, self.trouble = fresh, None
            if self._clock() - self._charted_at >= _RECHART_SECONDS:
                self._charted_at = self._clock()
                self._chart(fresh)
        except Exception as error:
            self.trouble = f"the refresh failed, so this is the last good view: {complaint(error)}"
        self._read_at = self._clock()
        self._pause = max(LEAST_PAUSE_SECONDS, _PAUSE_FACTOR * (self._read_at - began))
        self._on_change()

    def step(self, by: timedelta, say: Callable[[str], object]) -> None:
        """To the nearest snapshot at least this far away. Steps add up while one is being opened."""

        def walk() -> None:
            steps = [self._steps.popleft() for _ in range(len(self._steps))]
            if not steps:
                return
            try:
                start, home = self.reading.header, self.home.header["captured_at"]
                analysis = past.walk(self._source, start, home, steps)
                if visited := self._sit(analysis) if analysis else None:
                    # Empty series keep the column's place until its own are worked out.
                    visited.trends = {name: [] for name in self.home.trends}
                    self._chart(visited)
                self._visited = visited
                self._on_change()
            except Exception as error:
                say(complaint(error))

        self._steps.append(by)
        self._stepping.submit(walk)

    def go_home(self) -> None:
        def leave() -> None:
            self._visited = None
            self._on_change()

        self._steps.clear()
        self._stepping.submit(leave)

    def state(self) -> Line:
        """How fresh the screen is."""
        captured_at = self.reading.header["captured_at"]
        if self._visited:
            apart = (captured_at - self.home.header["captured_at"]).total_seconds()
            words = f"{span(apart)} {'earlier' if apart < 0 else 'later'}"
            return [
                (words + ", simulated" * (self._source.replay == "demo"), f"bold {WARN}"),
                ("  n returns", QUIET),
            ]
        if self._source.replay is not None:
            return []
        age = f"read {span(max((datetime.now(UTC) - captured_at).total_seconds(), 0))} ago"
        if self.reading.answers is None:
            return [("confirming access…", WARN), (f"  {age}", QUIET)]
        if self._reading.is_busy:
            return [("refreshing…  ", QUIET), (age, QUIET)]
        if self._is_unwatched:
            return [(f"paused until a key is pressed  {age}", WARN)]
        return [(age, WARN)] if self.trouble else [("● ", GOOD), (age, QUIET)]
