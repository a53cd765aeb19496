"""Where the prompt stands in a history, and how it moves."""

import os
from bisect import bisect_right
from dataclasses import replace
from datetime import UTC, datetime

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import trend_period
from nodetop.analyze.sources.history import History, open_history
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.sql import conditions
from nodetop.collect.source import Source
from nodetop.collect.store.index import Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.times import parse_moment
from nodetop.errors import UsageError


class Session:
    """`history` is None for a live cluster, which is one snapshot taken when the prompt opens."""

    def __init__(self, source: Source, since: str | None = None, until: str | None = None) -> None:
        replay = source.replay
        is_time = replay is not None and replay != "demo" and not os.path.lexists(replay)
        # A time says where to stand; the snapshots after it stay within reach.
        self.source = replace(source, replay=None) if is_time else source
        self.history: History | None = None
        self.entries: list[Entry] = []
        self.conditions: list[str] = []
        self.position = 0
        self._open: Analysis | None = None
        if not any((replay, since, until, source.store)) and not Store(None).clusters():
            self._open = open_analysis(source)
            return
        if is_time:
            open_history(source, "0s", "latest")  # Names a --replay that is neither a file nor a time.
        self.history = open_history(self.source, since, until)
        trend_period.require_one_cluster(self.history)
        self.entries = list(self.history.entries)
        self.position = len(self.entries) - 1
        if is_time and replay:
            self.goto(replay)

    @property
    def analysis(self) -> Analysis:
        if self._open is None:
            self._open = self.need_history().analysis(self.entries[self.position].snapshot_id)
        return self._open

    def need_history(self) -> History:
        if self.history is None:
            raise UsageError("this is the live cluster, with no history; `nodetop collect` records one")
        return self.history

    def _stand_at(self, position: int) -> None:
        if position != self.position:
            if self._open:
                self._open.database.close()
            self.position, self._open = position, None

    def step(self, count: int) -> bool:
        """False if an end was reached first."""
        self.need_history()
        wanted = self.position + count
        self._stand_at(min(max(wanted, 0), len(self.entries) - 1))
        return wanted == self.position

    def goto(self, when: str) -> None:
        """To `first`, `last`, or the last snapshot at or before a time."""
        self.need_history()
        if when in ("first", "last", "latest"):
            self._stand_at(0 if when == "first" else len(self.entries) - 1)
            return
        now = open_history(self.source).entries[-1].captured_at if self.source.replay else datetime.now(UTC)
        # Times are shown to the second, and one that is shown must lead back to its snapshot.
        moment = parse_moment(when, now)
        after = bisect_right(self.entries, moment, key=lambda entry: entry.captured_at.replace(microsecond=0))
        if not after:
            raise UsageError(f"there is no snapshot at or before {when}; `goto first` goes to the oldest")
        self._stand_at(after - 1)

    def add_condition(self, condition: str) -> bool:
        """Whether it holds here. One that cannot be evaluated is refused now, not when it is needed."""
        here = [self.entries[self.position].snapshot_id] if self.entries else []
        holds = conditions.first(self.need_history(), here, [condition]) is not None
        self.conditions.append(condition)
        return holds

    def run_to_condition(self, direction: int) -> int | None:
        """Move to the nearest snapshot where a condition holds, and give its index; or else to the end."""
        history = self.need_history()
        if not self.conditions:
            raise UsageError("there is nothing to stop at; try `break nodes_schedulable < nodes`")
        ahead = self.entries[self.position + 1 :] if direction > 0 else self.entries[: self.position][::-1]
        found = conditions.first(history, [entry.snapshot_id for entry in ahead], self.conditions)
        self.step(direction * (found[0] + 1 if found else len(ahead)))
        return found[1] if found else None
