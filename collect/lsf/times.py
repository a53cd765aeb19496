"""Instants without a year, durations in minutes, and weekly time windows."""

import re
from datetime import datetime, timedelta
from functools import lru_cache

from nodetop.collect.units import clock

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_NAMED = re.compile(r"([A-Z][a-z]{2}) +([0-9]{1,2}) ([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?(?: ([0-9]{4}))?")
_NUMBERED = re.compile(r"(?:([0-9]{4})/)?([0-9]{2})/([0-9]{2})-([0-9]{2}):([0-9]{2}):([0-9]{2})")
_WINDOW = re.compile(r"([0-9]{1,2}(?::[0-9]{1,2}){0,2})-([0-9]{1,2}(?::[0-9]{1,2}){0,2})")

Span = tuple[datetime, datetime]


def dated(year: int | None, rest: tuple[int, ...], now: datetime, ahead: timedelta) -> datetime | None:
    """Month, day, hour and so on in now's zone. Without a year: the latest that is at most `ahead` of now."""
    month, day, hour, minute, second = (*rest, 0)[:5]
    for candidate in [year] if year else range(now.year + 1, now.year - 5, -1):
        try:
            moment = datetime(candidate, month, day, hour, minute, second, tzinfo=now.tzinfo)
        except ValueError:
            continue
        if (year and 1970 < year < 3000) or (not year and moment <= now + ahead):
            return moment
    return None


def instant(text: str | None, now: datetime, *, is_future: bool = False) -> datetime | None:
    """From `Mar  4 08:15` or `03/04-08:15:00`. `now` is in the cluster's zone."""
    ahead = timedelta(days=300 if is_future else 1)
    if (match := _NAMED.search(text or "")) and match[1] in _MONTHS:
        day, hour, minute, second, year = (int(part or 0) for part in match.groups()[1:])
        return dated(year, (_MONTHS.index(match[1]) + 1, day, hour, minute, second), now, ahead)
    if match := _NUMBERED.search(text or ""):
        year, *rest = (int(part or 0) for part in match.groups())
        return dated(year, tuple(rest), now, ahead)
    return None


@lru_cache(maxsize=1024)
def run_limit(text: str | None) -> int | None:
    """Seconds, from `90.0`, `90.0 min of MODEL`, `1:30` or `01:30:00`, with or without `/MODEL`."""
    first = re.split(r"[\s/]", (text or "").strip())[0]
    if re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]*)?", first):
        return round(float(first) * 60)
    if first.count(":") not in (1, 2) or "-" in first:
        return None
    return clock(first if first.count(":") == 2 else f"{first}:00")


def _point(text: str) -> tuple[int | None, timedelta]:
    parts = [int(part) for part in text.split(":")]
    day = parts.pop(0) if len(parts) == 3 else None
    return day, timedelta(hours=parts[0], minutes=parts[1] if len(parts) > 1 else 0)


def next_opening(windows: str, now: datetime) -> Span | None:
    """The stretch that `[day:]hour[:minute]-...` windows keep open now or next. Day 0 is Sunday."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    spans = []
    for first, last in _WINDOW.findall(windows):
        (day, opens), (last_day, closes) = _point(first), _point(last)
        length = timedelta(days=((last_day or 0) - (day or 0)) % 7) + closes - opens
        if length <= timedelta(0):
            length += timedelta(days=1 if day is None else 7)
        for date in (midnight + timedelta(days=offset) for offset in range(-7, 15)):
            if day is None or date.isoweekday() % 7 == day % 7:
                spans.append((date + opens, date + opens + length))
    found = None
    for start, end in sorted(span for span in spans if span[1] > now):
        if found and start > found[1]:
            break
        found = (found[0], max(found[1], end)) if found else (start, end)
    return found
