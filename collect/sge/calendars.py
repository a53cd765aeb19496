"""When a queue's calendar next closes or opens it."""

from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from nodetop.collect.sge.qconf import Record

_DAY = 86400
_DAYS_AHEAD = 400
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_STATES = ("on", "off", "suspended")


class _Entry(NamedTuple):
    days: list[tuple[int, int]]  # Empty for every day.
    seconds: list[tuple[int, int]]
    is_on: bool

    def has_day(self, day: int) -> bool:
        return not self.days or any(_within(day, low, high + 1) for low, high in self.days)


def _within(value: int, low: int, end: int) -> bool:
    """A range that ends before it starts wraps around."""
    return low <= value < end if low < end else value >= low or value < end


def _date(text: str) -> int:
    day, month, year = text.split(".")
    return date(int(year), int(month) if month.isdigit() else _MONTHS.index(month) + 1, int(day)).toordinal()


def _second(text: str) -> int:
    return sum(int(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=False))


def _spans(text: str, read: Callable[[str], int]) -> list[tuple[int, int]]:
    return [(read(ends[0]), read(ends[-1])) for ends in (part.split("-") for part in text.split(","))]


def _entries(text: str, read_day: Callable[[str], int]) -> list[_Entry]:
    entries = []
    for item in text.lower().replace(", ", ",").split():
        if item == "none":
            continue
        parts = item.split("=")
        state = parts.pop() if parts[-1] in _STATES else "off"
        has_days = bool(parts) and ("." in parts[0] or parts[0][:1].isalpha())
        days = _spans(parts.pop(0), read_day) if has_days else []
        entries.append(_Entry(days, _spans(parts[0], _second) if parts else [(0, _DAY)], state == "on"))
    return entries


def next_change(calendar: Record, now: datetime) -> tuple[bool, datetime | None]:
    """Whether it is open at this local time, and when that ends, if within a year or so."""
    year, week = _entries(calendar["year"], _date), _entries(calendar["week"], _WEEKDAYS.index)

    def entries_of(day: date) -> list[_Entry]:
        dated = [entry for entry in year if entry.has_day(day.toordinal())]
        return dated or [entry for entry in week if entry.has_day(day.weekday())]

    def is_open(entries: list[_Entry], second: int) -> bool:
        states = [entry.is_on for entry in entries if any(_within(second, *span) for span in entry.seconds)]
        return not states or any(states)

    start = now.hour * 3600 + now.minute * 60 + now.second
    is_open_now = is_open(entries_of(now.date()), start)
    for ahead in range(_DAYS_AHEAD):
        day = now.date() + timedelta(days=ahead)
        entries = entries_of(day)
        for edge in sorted({0, *(edge for entry in entries for span in entry.seconds for edge in span)}):
            if (ahead or edge > start) and edge < _DAY and is_open(entries, edge) != is_open_now:
                return is_open_now, datetime.combine(day, time(), now.tzinfo) + timedelta(seconds=edge)
    return is_open_now, None
