"""What the browser takes from the store: the snapshot some steps away, and each queue's last day."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from nodetop.analyze.analysis import Analysis
from nodetop.collect.record import Row
from nodetop.collect.source import Source
from nodetop.errors import NodetopError, UsageError

if TYPE_CHECKING:
    from nodetop.analyze.sources.history import History

POINTS = 12
_DAY = timedelta(days=1)
STEP = _DAY / POINTS


def _history(source: Source, header: Row, since: datetime | None, until: datetime | None) -> "History":
    from nodetop.analyze.sources.history import open_history

    is_demo = source.replay == "demo"
    if source.replay and not is_demo and os.path.lexists(source.replay):
        raise UsageError(
            "a file is one instant; open the live cluster or --replay latest to step through time"
        )
    whole = replace(source, replay="demo" if is_demo else None, cluster=header["cluster"])
    return open_history(whole, since.isoformat() if since else None, until.isoformat() if until else None)


def has_history(source: Source, header: Row) -> bool:
    """Most people keep no store, so its absence is no error."""
    moment = header["captured_at"]
    try:
        entries = _history(source, header, moment - 7 * _DAY, moment + _DAY).entries
    except NodetopError:
        return False
    return any(entry.snapshot_id != header["snapshot_id"] for entry in entries)


def walk(source: Source, header: Row, home: datetime, steps: Sequence[timedelta]) -> Analysis | None:
    """Where the steps lead from this snapshot; None if to `home`, which need not be in the store."""
    start = header["captured_at"]
    reach = sum(map(abs, steps), _DAY)
    # A year of entries is slow to list, so the days around are tried first.
    for since, until in ((start - reach, start + reach), (None, None)):
        history = _history(source, header, since, until)
        stored = {entry.captured_at: entry.snapshot_id for entry in history.entries}
        is_home_near = since is None or abs(home - start) <= reach
        moments, here, is_short = sorted({*stored, start, *[home] * is_home_near}), start, False
        for step in steps:
            is_forward = step > timedelta(0)
            at = bisect_left(moments, here + step) if is_forward else bisect_right(moments, here + step) - 1
            is_short = is_short or not 0 <= at < len(moments)
            here = moments[min(max(at, 0), len(moments) - 1)]
        if not is_short:
            break
    if here == start and is_short:
        raise UsageError(f"the store has nothing {'later' if is_forward else 'earlier'}")
    return None if here == home else history.subset([stored[here]]).analysis(stored[here])


def free_cpus(source: Source, header: Row) -> dict[str, list[float | None]]:
    """Each queue's usable CPUs over the day up to this snapshot, as `trend` gives them."""
    moment = header["captured_at"]
    history = _history(source, header, moment - _DAY, moment)
    if sum(not entry.is_outage for entry in history.entries) < 2:
        return {}
    from nodetop.analyze.history import trend

    body = trend.capacity(history, step=int(STEP.total_seconds()))
    # The last point is the one that holds this snapshot, even if the record stops before it.
    at = {(moment - start) // STEP: position for position, start in enumerate(body["times"])}
    positions = [at.get(ago) for ago in reversed(range(POINTS))]
    return {
        queue["queue"]: [None if p is None else queue["series"]["effective_free_cpus"][p] for p in positions]
        for queue in body["queues"]
    }
