"""Brings the days that another release wrote up to date, one in each `collect`."""

import contextlib
import json
import time
from pathlib import Path

from nodetop.collect import parse
from nodetop.collect.store import index, locks, rebuild, schema
from nodetop.collect.store.index import Day
from nodetop.collect.store.layout import LOCKS, Store

_TRIES = 3  # A day that kills its process must not do so for ever.
_BRIEF_SECONDS = 30
_REST_FACTOR = 4  # After longer work, so that it takes at most a fifth of one core.


def _is_due(day: Day) -> bool:
    """What a later release wrote is left alone."""
    is_later = any(entry.parser_version > parse.PARSER_VERSION for entry in day.entries)
    return not is_later and not all(entry.is_current for entry in day.entries)


def _recalled(path: Path) -> tuple[dict[str, int], float]:
    """The tries that each date has used, and when the rest ends."""
    with contextlib.suppress(*index.UNREADABLE):
        memo = json.loads(path.read_bytes())
        return {date: int(count) for date, count in memo["tries"].items()}, float(memo["rest_until"])
    return {}, 0


def refresh_a_day(store: Store, cluster: str, *, before: str) -> list[str]:
    """The newest that needs it. Gives what was in the way; raises BusyError if another writer is at work."""
    name = locks.name_for("refresh", cluster, parse.PARSER_VERSION, schema.rules_version())
    path = store.root / LOCKS / f"{name}.json"
    tries, rest_until = _recalled(path)
    dates = [date for date in index.dates(store, cluster) if date < before and tries.get(date, 0) < _TRIES]
    if not dates or time.time() < rest_until:
        return []
    with locks.rewriting(store, cluster, 0) as prefix:
        problems: list[str] = []
        for date in reversed(dates):
            if is_due := _is_due(index.read_day(store, cluster, date)):
                tries[date] = tries.get(date, 0) + 1
                store.write_json(path, {"tries": tries, "rest_until": 0}, prefix)
                began = time.monotonic()
                problems = rebuild.rebuild_day(store, cluster, date, prefix, outdated=True)[2]
                if (spent := time.monotonic() - began) > _BRIEF_SECONDS:
                    rest_until = time.time() + _REST_FACTOR * spent
            tries[date] = _TRIES
            if is_due:
                break
        store.write_json(path, {"tries": tries, "rest_until": rest_until}, prefix)
    return problems
