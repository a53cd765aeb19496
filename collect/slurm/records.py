"""The notations that Slurm's listings share: Key=value records, TRES strings and times."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import pairwise

from nodetop.collect import units

Fields = dict[str, str]

JOB_HEAD = r"JobId=\d+ (?:\S+=\S+ )*?(?:Job)?Name="

_TRES_NAMES = {"cpu": "cpus", "mem": "memory_bytes", "node": "nodes", "gres/gpu": "accelerators"}
_NOTHING = frozenset({"", "(null)", "N/A", "n/a", "None", "NONE", "Unknown"})


def split(text: str, head: str) -> list[str]:
    """The records that begin with this pattern at the start of a line, in either layout."""
    starts = [match.start() for match in re.finditer(f"^ ?{head}", text, re.MULTILINE)]
    return [text[start:end] for start, end in pairwise([*starts, len(text)])]


def split_jobs(text: str) -> Iterator[str]:
    """Users write part of each job, so a line that only looks like a header must start no record.

    It is inside a name if no owner has been printed yet, and inside a script if blank lines part the others.
    """
    heads = [match.start() for match in re.finditer(f"^ ?{JOB_HEAD}", text, re.MULTILINE)]
    parted = [head for head in heads[1:] if text[max(head - 8, 0) : head].replace(" ", "").endswith("\n\n")]
    start = heads[0] if heads else len(text)
    for head in parted or heads[1:]:
        if text.find("UserId=", start, head) >= 0:
            yield text[start:head]
            start = head
    if heads:
        yield text[start:]


def fields(record: str) -> Fields:
    """The first value of each key. A later one can only be free text."""
    return dict(word.split("=", 1) for word in reversed(record.split()) if "=" in word)


def value(record: Fields, key: str) -> str | None:
    text = record.get(key, "")
    return None if text in _NOTHING else text


def names(text: str | None) -> list[str]:
    return [name for name in (text or "").split(",") if name not in _NOTHING]


def mebibytes(text: str | None) -> int | None:
    return units.size(text, bare=units.MIB)


def resource_of(tres_name: str) -> str:
    """The neutral name of a trackable resource."""
    if tres_name.startswith("gres/gpu:"):
        return f"accelerators:{tres_name[9:]}"
    return _TRES_NAMES.get(tres_name) or tres_name.removeprefix("gres/").replace("license/", "license:")


@lru_cache(maxsize=4096)
def tres(text: str | None) -> dict[str, int | None]:
    """Amounts by neutral name; None for one that cannot be read. The result is shared: do not change it."""
    pairs = (item.partition("=") for item in names(text))
    return {
        resource_of(name): units.size(amount, bare=units.MIB if name == "mem" else 1)
        for name, _, amount in pairs
    }


def indexes(text: str) -> int | None:
    """How many numbers a list such as 0-3,8 or 1-9:2 holds."""
    total = 0
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", part)
        if not match:
            return None
        total += len(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return min(total, units.LARGEST_COUNT)


def clock_reader(zone: tzinfo) -> Callable[[str | None], datetime | None]:
    @lru_cache(maxsize=4096)
    def instant(text: str | None) -> datetime | None:
        try:
            if text and text.isdigit():
                return datetime.fromtimestamp(int(text), zone)
            moment = datetime.fromisoformat(text or "")
        except (ValueError, OverflowError, OSError):
            return None
        return moment.replace(tzinfo=moment.tzinfo or zone) if 1970 < moment.year < 9000 else None

    return instant


def table(text: str, first_columns: str) -> Iterator[Fields]:
    """The rows of `sacctmgr --parsable2`, by header, which any warning lines may precede."""
    lines = text.split("\n")
    start = next(
        (i for i, line in enumerate(lines) if first_columns in line.split("|") and "|" in line), None
    )
    if start is None:
        raise ValueError("no header line")
    header = lines[start].split("|")
    if lines[-1]:
        raise ValueError("the output ends in mid-line")
    for line in filter(str.strip, lines[start + 1 :]):
        cells = line.split("|")
        if len(cells) < len(header):
            raise ValueError(f"a row has {len(cells)} of {len(header)} columns")
        yield dict(zip(header, cells, strict=False))
