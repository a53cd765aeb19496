"""Times and ages as people type them."""

import re
from datetime import UTC, datetime, time, timedelta

from nodetop.errors import UsageError

FOREVER = datetime.max.replace(tzinfo=UTC)

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(s(?:ec)?|m(?:in)?|h|d|w|y) ?")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")


def parse_span(text: str) -> timedelta | None:
    """A length of time such as 5m or 1d12h; None if the text is not one."""
    if len(text) > 100 or not re.fullmatch(f"(?:{_PART.pattern})+", text):
        return None
    seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in _PART.findall(text))
    return timedelta(seconds=min(seconds, 10_000 * _UNITS["y"]))


def step_seconds(value: object) -> int | None:
    """The length of a trend's points, from text or a timedelta."""
    if value is None:
        return None
    span = parse_span(value) if isinstance(value, str) else value
    if not isinstance(span, timedelta) or not timedelta(seconds=1) <= span <= timedelta(days=366):
        raise UsageError(f"step {value!r} is not a length of time up to a year; try 15m, 6h or 1d")
    return int(span.total_seconds())


def _moment(text: str, now: datetime) -> datetime:
    if text in ("latest", "now"):
        return now
    if (span := parse_span(text.removesuffix(" ago"))) is not None:
        return now - min(span, now - datetime(1971, 1, 1, tzinfo=UTC))
    if clock := _CLOCK.fullmatch(text):
        hour, minute, second = (int(part or 0) for part in clock.groups())
        today = datetime.combine(now.astimezone().date(), time(hour, minute, second))
        # The hour that daylight saving repeats has two readings.
        days = (today, today - timedelta(days=1))
        readings = [day.replace(fold=fold).astimezone() for day in days for fold in (0, 1)]
        return max(reading for reading in readings if reading <= now)
    if re.fullmatch(r"\d{4}-\d\d", text):
        text += "-01"
    if not re.match(r"\d{4}-\d\d-\d\d|\d{8}T", text):
        raise ValueError(text)
    return datetime.fromisoformat(re.sub(r" ?(UTC|z)$", "Z", text)).astimezone()


def parse_moment(text: str, now: datetime) -> datetime:
    """An instant in UTC, from `latest`, an age, a time of day (its last occurrence), a month (its start)
    or a date and time.

    A time without an offset is in this machine's zone.
    """
    try:
        return _moment(text.strip(), now).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{text!r} is not a time; try latest, an age such as 3h or 2d, 09:30, or 2026-03-01T09:30"
        ) from None


def replay_moment(text: str, now: datetime) -> datetime:
    """The same for a --replay that names no file. `latest` takes in a collector whose clock runs ahead."""
    try:
        return FOREVER if text == "latest" else parse_moment(text, now)
    except UsageError:
        raise UsageError(
            f"--replay {text!r}: no such file or folder; give a snapshot, saved output, demo, latest,"
            " an age such as 3h, or a time such as 2026-03-01T09:30"
        ) from None


def parse_range(since: str | None, until: str | None, now: datetime) -> tuple[datetime, datetime]:
    start = datetime.min.replace(tzinfo=UTC) if since is None else parse_moment(since, now)
    end = FOREVER if until is None or until == "latest" else parse_moment(until, now)
    if start > end:
        raise UsageError(f"--since {since} is after --until {until}")
    return start, end


def written(moment: datetime) -> str:
    """In a form that --replay takes, rounded up so that it finds the snapshot of that instant."""
    return f"{moment.astimezone(UTC) + timedelta(microseconds=999_999):%Y-%m-%dT%H:%M:%SZ}"
