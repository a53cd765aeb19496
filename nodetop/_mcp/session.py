"""What the server keeps between calls, so that an agent in a loop is no burden on the scheduler."""

import math
import os
import time
from collections.abc import Callable
from dataclasses import replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.opening import open_analysis, open_past
from nodetop.collect.backend import Backend
from nodetop.collect.record import Output, Query
from nodetop.collect.runner import Runner
from nodetop.collect.source import Source
from nodetop.errors import NodetopError, UsageError
from nodetop.result import Result

REUSE_SECONDS = 10
DEFAULT_PROBE_INTERVAL_SECONDS = 10
# A confirmed answer is worth this long a wait; clients give up on a call that takes much longer.
LONGEST_WAIT_SECONDS = 10


class _PacedRunner(Runner):
    """Holds a call's dry runs until their turn. Answers that are remembered never get this far."""

    def __init__(self, via: str | None, wait_for_turn: Callable[[], None]) -> None:
        super().__init__(via)
        self.has_run = False
        self._wait_for_turn = wait_for_turn

    def run(self, query: Query, backend: Backend | None = None) -> Output:
        if backend is not None:
            self._wait_for_turn()
            self.has_run = True
        return super().run(query, backend)


def _probe_interval() -> float:
    text = os.environ.get("NODETOP_MCP_PROBE_INTERVAL") or str(DEFAULT_PROBE_INTERVAL_SECONDS)
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise UsageError(f"NODETOP_MCP_PROBE_INTERVAL={text!r} is not a number of seconds; 0 turns it off")
    return seconds


class Session:
    """For one thread at a time."""

    def __init__(
        self,
        source: Source,
        *,
        declared: bool = False,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.source = source
        self._declared, self._clock = declared, clock
        self._interval = _probe_interval()
        self._runner = _PacedRunner(source.via, lambda: sleep(self._wait()))
        self._held: Analysis | NodetopError | None = None
        self._read_at = self._probed_at = -math.inf
        self._is_fixed = source.replay == "demo" or os.path.lexists(source.replay or "")
        if source.replay is not None:
            self.analysis()

    def analysis(self, at: str | None = None) -> Analysis:
        """The cluster at a past instant; or as read in the last few seconds, a failure included."""
        if at:
            return open_past(self.source, at)
        if self._held is None or (not self._is_fixed and self._clock() - self._read_at >= REUSE_SECONDS):
            try:
                self._held = open_analysis(self.source)
                self._held.runner = self._held.runner and self._runner
            except NodetopError as error:
                self._held = error
            self._read_at = self._clock()
        if isinstance(self._held, NodetopError):
            raise self._held.with_traceback(None)
        return self._held

    def _wait(self) -> float:
        return max(self._probed_at + self._interval - self._clock(), 0)

    def probing(
        self, declared: bool, ask: Callable[[Analysis, bool], Result], at: str | None = None
    ) -> Result:
        """Ask with dry runs, when it is their turn. `ask` is told whether to do without."""
        analysis = self.analysis(at)
        if declared or self._declared or analysis.why_no_dry_run:
            return ask(analysis, declared or self._declared)
        if (wait := self._wait()) > LONGEST_WAIT_SECONDS:
            result = ask(analysis, True)
            reason = (
                f"dry runs are rate-limited to one call in {self._interval:g} s;"
                f" call again in {math.ceil(wait)} s to confirm"
            )
            caveats = [caveat.replace("--declared skips the dry runs", reason) for caveat in result.caveats]
            return replace(result, caveats=caveats)
        self._runner.has_run = False
        try:
            return ask(analysis, False)
        finally:
            if self._runner.has_run:
                self._probed_at = self._clock()
