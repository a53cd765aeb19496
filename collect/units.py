"""Counts, sizes and times, as schedulers print them and as people type them."""

import re
from functools import lru_cache

from nodetop.errors import UsageError

KIB, MIB, GIB = 2**10, 2**20, 2**30
LARGEST_SIZE = 2**60
LARGEST_COUNT = 2**31 - 1
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]*)?|\.[0-9]+)\s*(?:([kmgtp])i?b?|(b))?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:([0-9]{1,6})-)?([0-9]{1,9})(?::([0-9]{1,9}))?(?::([0-9]{1,9}))?")
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)\s*([wdhms])\s*")
_SECONDS = {"w": 604800, "d": 86400, "h": 3600, "m": 60, "s": 1}


def count(text: str | None, most: int = LARGEST_COUNT) -> int | None:
    """A whole number that is not negative; None for anything else."""
    if text and text.isascii() and text.isdigit() and len(text) < 11 and int(text) <= most:
        return int(text)
    return None


@lru_cache(maxsize=1024)
def size(text: str | None, bare: int) -> int | None:
    """Bytes, from 64G, 64gb, 64Gi or 0.5T, all binary. A bare number is in units of `bare`."""
    match = _SIZE.fullmatch(text.strip()) if text else None
    if not match:
        return None
    unit = KIB ** ("kmgtp".index(match[2].lower()) + 1) if match[2] else 1 if match[3] else bare
    amount = int(match[1]) * unit if match[1].isdigit() else int(float(match[1]) * unit)
    return amount if amount <= LARGEST_SIZE else None


@lru_cache(maxsize=1024)
def clock(text: str | None) -> int | None:
    """Seconds, from M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    match = _CLOCK.fullmatch(text.strip()) if text else None
    if not match:
        return None
    days, first, second, third = (int(part or 0) for part in match.groups())
    if match[1] is None and match[4] is None:
        return first * 60 + second
    return days * 86400 + first * 3600 + second * 60 + third


def span(text: str) -> int | None:
    """Seconds, from 90m, 3h or 1d12h."""
    text = text.strip().lower()
    if not text or _SPAN.sub("", text):
        return None
    return int(sum(float(amount) * _SECONDS[unit] for amount, unit in _SPAN.findall(text)))


def write_clock(seconds: int, *, days: bool = True) -> str:
    """D-HH:MM:SS, or without `days` HH:MM:SS with as many hours as it takes."""
    whole_days, rest = divmod(seconds, 86400) if days else (0, seconds)
    time = f"{rest // 3600:02d}:{rest // 60 % 60:02d}:{rest % 60:02d}"
    return f"{whole_days}-{time}" if whole_days else time


def typed_size(text: str, flag: str) -> int:
    amount = size(text, bare=GIB)
    if amount is None:
        raise UsageError(f"{flag} {text!r} is not a size; try 64 (GiB), 64G, 65536M or 0.5T")
    return amount


def typed_time(text: str, flag: str) -> int:
    seconds = clock(text) or span(text)
    if not seconds:
        raise UsageError(f"{flag} {text!r} is not a time; try 90 (minutes), 1:30:00, 2-12 or 36h")
    return seconds
