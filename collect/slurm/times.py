"""The instants that --begin and --deadline take: `16:00`, `now+1hour`, `tomorrow`, `2026-03-02T12:00`."""

import re
from datetime import date, datetime, time, timedelta

_HOURS = {"midnight": 0, "elevenses": 11, "noon": 12, "fika": 15, "teatime": 16}
_SECONDS = {"": 1, "second": 1, "minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_FROM_NOW = re.compile(r"now\s*(?:([+-])\s*([0-9]{1,7})\s*(second|minute|hour|day|week|)s?)?")
_CLOCK = re.compile(r"([0-9]{1,2}):([0-9]{2})(?::([0-9]{2}))?\s*([ap]m)?|" + "|".join(_HOURS))
_ISO_DAY = re.compile(r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})")
_SHORT_DAY = re.compile(r"([0-9]{2})[/.]?([0-9]{2})(?:[/.]?([0-9]{2}))?")


def _clock(found: re.Match[str]) -> time:
    if found[0] in _HOURS:
        return time(_HOURS[found[0]])
    hour = int(found[1]) % 12 + 12 * (found[4] == "pm") if found[4] else int(found[1])
    return time(hour, int(found[2]), int(found[3] or 0))


def _day(text: str, today: date) -> date:
    if text in ("today", "tomorrow"):
        return today + timedelta(days=text == "tomorrow")
    if found := _ISO_DAY.fullmatch(text):
        return date(*map(int, found.groups()))
    if not (found := _SHORT_DAY.fullmatch(text)):
        raise ValueError(text)
    day = date(2000 + int(found[3]) if found[3] else today.year, int(found[1]), int(found[2]))
    return day if found[3] or day >= today else day.replace(year=today.year + 1)


def instant(text: str, now: datetime) -> datetime:
    """`now` is in the cluster's time zone. A time of day that has passed means tomorrow. Raises ValueError."""
    text = text.strip().lower()
    if found := _FROM_NOW.fullmatch(text):
        seconds = int(found[1] + found[2]) * _SECONDS[found[3]] if found[1] else 0
        return datetime.fromtimestamp(min(now.timestamp() + seconds, 2**37), now.tzinfo)
    clock = _CLOCK.search(text)
    day = re.sub(r"(?<=[0-9])t$", "", _CLOCK.sub("", text, 1).strip(" -"))
    if clock and not day:
        moment = datetime.combine(now.date(), _clock(clock), now.tzinfo)
        return moment + timedelta(days=moment < now)
    return datetime.combine(_day(day, now.date()), _clock(clock) if clock else time(), now.tzinfo)
