"""Times and ages as people type them."""

import re
from datetime import UTC, datetime, time, timedelta

from nodetop.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_PART = re.compile(r"(\d{1,9}(?:\.\d{1,9})?) ?(s(?:ec)?|m(?:in)?|h|d|w|y) ?")
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?")


def parse_span(text: str) -> timedelta | None:
    """A length of time such as 5m or 1d12h; None if the text is not one."""
    if len(text) > 100 or not re.fullmatch(f"(?:{_PART.pattern})+", text):
        return None
    seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in _PART.findall(text))
    return timedelta(seconds=min(seconds, 10_000 * _UNITS["y"]))


def _moment(text: str, now: datetime) -> datetime:
    if text in ("latest", "now"):
        return now
    if (span := parse_span(text.removesuffix(" ago"))) is not None:
        return now - min(span, now - datetime(1971, 1, 1, tzinfo=UTC))
    if clock := _CLOCK.fullmatch(text):
        typed = time(*(int(part or 0) for part in clock.groups()[:3]), tzinfo=None)  # type: ignore[misc]
        today = datetime.combine(now.astimezone().date(), typed)
        return (today if today.astimezone() <= now else today - timedelta(days=1)).astimezone()
    if not re.match(r"\d{4}-\d\d-\d\d|\d{8}T", text):
        raise ValueError(text)
    return datetime.fromisoformat(re.sub(r" ?(UTC|z)$", "Z", text)).astimezone()


def parse_moment(text: str, now: datetime) -> datetime:
    """An instant in UTC, from `latest`, an age, a time of day (its last occurrence) or a date and time.

    A time without an offset is in this machine's zone.
    """
    try:
        return _moment(text.strip(), now).astimezone(UTC)
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{text!r} is not a time; try latest, an age such as 3h or 2d, 09:30, or 2026-03-01T09:30"
        ) from None
