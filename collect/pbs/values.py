"""Values as PBS and Torque write them: sizes, durations, times, lists and chunks."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from nodetop.collect import units

VARIOUS = "<various>"  # What `pbsnodes -a` prints where a host's vnodes differ.
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]+)?)([kmgtp]?)([bw]?)", re.IGNORECASE)
_DURATION = re.compile(r"((?:[0-9]{1,10}:){0,3}[0-9]{1,10})(?:\.[0-9]*)?")
_NUMBER = re.compile(r"[0-9]{1,18}(?:\.[0-9]+)?")
_TIME = re.compile(r"\w{3} (\w{3}) +([0-9]{1,2}) ([0-9]{2}):([0-9]{2}):([0-9]{2}) ([0-9]{4})")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_SPAN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([0-9]{1,9}))?)?")
_WORD_BYTES = 8


@lru_cache(maxsize=4096)
def size(text: str | None) -> int | None:
    """Bytes. Units are binary, a bare number is bytes, and `w` is an 8-byte word."""
    match = _SIZE.fullmatch(text) if text else None
    amount = units.size(match[1] + match[2], bare=1) if match else None
    if match and amount and match[3] in ("w", "W"):
        amount *= _WORD_BYTES
    return amount if amount is None or amount <= units.LARGEST_SIZE else None


def write_size(amount: float) -> str:
    for power, unit in ((30, "gb"), (20, "mb"), (10, "kb")):
        if amount % 2**power == 0:
            return f"{int(amount) >> power}{unit}"
    return f"{int(amount)}b"


@lru_cache(maxsize=4096)
def duration(text: str | None) -> int | None:
    """Seconds, from [[[D:]H:]M:]S. Unlike in Slurm, a bare number is seconds."""
    match = _DURATION.fullmatch(text) if text else None
    if not match:
        return None
    parts = reversed(match[1].split(":"))
    seconds = sum(int(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
    return seconds if seconds < 10**10 else None


def number(text: str | None) -> float | None:
    return float(text) if text and _NUMBER.fullmatch(text) else None


def boolean(text: str | None) -> bool | None:
    word = (text or "").lower()
    return True if word in ("true", "t", "y", "1") else False if word in ("false", "f", "n", "0") else None


@lru_cache(maxsize=4096)
def instant(text: str | None, zone: tzinfo) -> datetime | None:
    """A local time such as `Thu Jan  1 09:00:00 2026`, or seconds since the epoch."""
    if not text:
        return None
    if seconds := units.count(text):
        return datetime.fromtimestamp(seconds, UTC)
    match = _TIME.fullmatch(text)
    if not match or not "1970" < match[6] < "9000":
        return None
    day, hour, minute, second, year = map(int, match.groups()[1:])
    try:
        return datetime(year, _MONTHS.index(match[1]) + 1, day, hour, minute, second, tzinfo=zone)
    except ValueError:
        return None


def items(text: str | None) -> list[str]:
    """A list with commas."""
    return [item for item in map(str.strip, text.split(",")) if item] if text else []


def span_count(text: str) -> int | None:
    """How many numbers are in `0-3,8` or `1-99:2`."""
    total = 0
    for item in text.split(","):
        match = _SPAN.fullmatch(item.strip())
        if not match or int(match[2] or match[1]) < int(match[1]) or int(match[3] or 1) == 0:
            return None
        total += (int(match[2] or match[1]) - int(match[1])) // int(match[3] or 1) + 1
    return total if total <= units.LARGEST_COUNT else None


def split(text: str, separator: str) -> list[str]:
    """The parts between separators that are outside quotes."""
    if '"' not in text and "'" not in text:
        return text.split(separator)
    return re.findall(rf"""(?:"[^"]*"|'[^']*'|[^{separator}])+""", text)


def unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def quote(text: str) -> str:
    return f'"{text}"' if re.search(r"[,:+=\s]", text) else text


def placed_chunks(text: str | None) -> list[tuple[str, dict[str, str]]]:
    """Each vnode and its share, from `(a[0]:ncpus=2+a[1]:ncpus=1)+(b:ncpus=3)`."""
    placed = []
    for part in (text or "").split("+"):
        vnode, *shares = part.strip("() ").split(":")
        if vnode and "<" not in vnode:
            placed.append((vnode, dict(share.split("=", 1) for share in shares if "=" in share)))
    return placed


def state_counts(text: str | None) -> dict[str, int]:
    """From `Transit:0 Queued:9 ...`. A counter that has drifted below zero is left out."""
    return {state: int(jobs) for state, jobs in re.findall(r"([A-Za-z]{1,20}): ?([0-9]{1,9})", text or "")}


@lru_cache(maxsize=1024)
def _names_under(names: tuple[str, ...], prefix: str) -> list[tuple[str, str]]:
    return [(name, name[len(prefix) + 1 :]) for name in names if name.startswith(f"{prefix}.")]


def under(attributes: dict[str, str], prefix: str) -> dict[str, str]:
    """The attributes named `prefix.X`, by X."""
    return {short: attributes[name] for name, short in _names_under(tuple(attributes), prefix)}
