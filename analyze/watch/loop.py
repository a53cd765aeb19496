"""When to look, and where: in a fresh store if there is one, and else at the controller."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.watch.subjects import Sight, WatchedJob, WatchedRequest
from nodetop.collect.source import Source
from nodetop.errors import NoBackendError, NodetopError, SchedulerUnavailableError, UsageError
from nodetop.result import Result

LEAST_SECONDS = 60
_LONGEST_SECONDS, _LONGEST_IN_OUTAGE = 300, 600
_JITTER = 0.2
_FRESH = timedelta(minutes=6)  # A collector usually runs every five minutes.
_RETEST_SECONDS = 600
_DONE = ("starts", "started")
_FINAL = (*_DONE, "never", "gone")


@dataclass
class Watch:
    source: Source
    subject: WatchedJob | WatchedRequest
    declared: bool = False
    interval: float = LEAST_SECONDS
    clock: Callable[[], float] = time.monotonic
    sleep: Callable[[float], None] = time.sleep
    _cluster: str | None = None
    _tested: tuple[object, float, Sight] | None = (
        None  # What the listings said, when, and the dry run's answer.
    )

    def _stored(self) -> Analysis | None:
        """The store's last snapshot, if it is fresh and shows what the controller would show this user."""
        cluster = self.source.cluster or self._cluster
        if (self.source.via or self.source.backend) and not cluster:
            return None
        with contextlib.suppress(NodetopError):
            found = open_analysis(replace(self.source, replay="latest", cluster=cluster))
            is_hidden = any(gap["cause"] == "hidden" for gap in found.gaps)
            is_whole = not is_hidden or found.header["captured_by"] == found.user
            if is_whole and abs(datetime.now(UTC) - found.captured_at) <= _FRESH:
                return found
        return None

    def _confirmed(self, analysis: Analysis, listed: Sight) -> Sight:
        """A dry run is made when the listings change to an answer that it can overturn, and seldom after that."""
        if (
            listed.state == "waits"
            or not self.subject.takes_dry_runs
            or self.declared
            or analysis.why_no_dry_run
        ):
            self._tested = None
            return listed
        said = listed.state, listed.place and listed.place["queue"]
        if not self._tested or self._tested[0] != said or self.clock() - self._tested[1] >= _RETEST_SECONDS:
            self._tested = said, self.clock(), self.subject.look(analysis, declared=False)
        return self._tested[2]

    def _look(self) -> Sight:
        if self.source.replay is not None:
            return self.subject.look(open_analysis(self.source), declared=True)
        seen = None
        if stored := self._stored():
            # A job may be newer than the snapshot.
            with contextlib.suppress(UsageError):
                seen = self.subject.look(stored, declared=True)
        if seen and seen.state in ("waits", "started"):
            self._tested = None
            return seen
        try:
            live = open_analysis(self.source)
        except NoBackendError:
            if seen is None:
                raise
            return seen
        self._cluster = live.header["cluster"]
        return self._confirmed(live, self.subject.look(live, declared=True))

    def _pause(self, waited: float, failures: int) -> float:
        """Longer the longer it has waited, and twice as long with each failure."""
        usual = min(max(waited / 30, LEAST_SECONDS), _LONGEST_SECONDS)
        backed_off = min(LEAST_SECONDS << min(max(failures - 1, 0), 8), _LONGEST_IN_OUTAGE)
        return max(usual, backed_off, self.interval) * random.uniform(1, 1 + _JITTER)

    def sights(self, timeout: float | None) -> Iterator[Sight]:
        """Until one is final or the time is up. A replay other than `latest` cannot change, so it has one."""
        started, failures = self.clock(), 0
        while True:
            try:
                sight = self._look()
            except NoBackendError:
                raise
            except SchedulerUnavailableError as error:
                sight = Sight("unreadable", str(error))
            yield sight
            if sight.state in _FINAL or self.source.replay not in (None, "latest"):
                return
            failures = failures + 1 if sight.state == "unreadable" else 0
            waited = self.clock() - started
            pause = self._pause(waited, failures)
            if timeout is not None and waited + pause > timeout:
                # The last look is at the deadline, if that leaves the controller its rest.
                pause = max(timeout - waited, 0)
                if pause < (0.5 if self.source.replay else max(self.interval, LEAST_SECONDS)):
                    self.sleep(pause)
                    return
            self.sleep(pause)


def result(last: Sight, source: Source, job_id: str | None) -> Result:
    is_fixed = source.replay not in (None, "latest")
    ending = last.state if last.state in _FINAL else "replay" if is_fixed else "timeout"
    body = {"result": ending, "job_id": job_id, "detail": last.detail or None, "placement": last.place}
    return Result("watch", last.header, {}, last.caveats, body, int(ending not in _DONE))
