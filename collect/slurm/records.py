"""The notations that Slurm's listings share: Key=value records, TRES strings and times."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, tzinfo
from functools import lru_cache
from itertools import pairwise

from nodetop.collect import units

Fields = dict[str, str]

JOB_HEAD = r"JobId=\d+ (?:\S+=\S+ )*?(?:Job)?Name="
NODE_HEAD = r"NodeName=\S+\s+(?:Arch|CoresPerSocket|CpuBind|CPU\w+|State)="

_TRES_NAMES = {"cpu": "cpus", "mem": "memory_bytes", "node": "nodes", "gres/gpu": "accelerators"}
_COMMAND = re.compile(r"(?:\n *| )(?:Command|SubmitLine)=")
_NO_COMMAND = re.compile(r"\s+Command=(?:\s+\w+=\S+)*\s*")
_NOTHING = frozenset({"", "(null)", "N/A", "n/a", "None", "NONE", "Unknown"})


def unsigned(text: str | None) -> int | None:
    """A priority or a weight, which has all 32 bits."""
    return units.count(text, 2**32 - 1)


def decimal(text: str | None) -> float | None:
    return float(text) if text and re.fullmatch(r"[0-9]{1,9}(?:\.[0-9]*)?", text) else None


def _starts(text: str, head: str) -> list[int]:
    # A pattern that begins with a plain character is found many times faster than one with ^.
    return [match.start() for match in re.finditer(f"\n(?= ?{head})", "\n" + text)]


def split(text: str, head: str) -> list[str]:
    """The records that begin with this pattern at the start of a line, in either layout."""
    return [text[start:end] for start, end in pairwise([*_starts(text, head), len(text)])]


def whole_listing(text: str, head: str, last_field: str, none: str) -> list[Fields]:
    """The fields of each record. Raises ValueError unless the last is complete, or the text says `none`."""
    found = [fields(re.split(r"\sComment=", record)[0]) for record in split(text, head)]
    if not found and none not in text:
        raise ValueError("it printed nothing that could be read")
    if found and not (text.endswith("\n") and last_field in found[-1]):
        raise ValueError("the output is cut off")
    return found


def command_start(record: str) -> int | None:
    """Where a job's command begins. Its name, which comes before its owner, may hold the same word."""
    fixed = record.find(" Contiguous=", max(record.find("UserId="), 0))
    found = _COMMAND.search(record, fixed if fixed >= 0 else max(record.find("UserId="), 0))
    return found.start() if found else None


def _is_finished(record: str, later: set[str]) -> bool:
    """Whether the fields that Slurm prints after a job's name, command and comment have all come."""
    if "UserId=" not in record:
        return False
    if ("StdOut=" in record and "WorkDir=" in record) or not later:
        return True
    start = command_start(record)
    if start is None or _NO_COMMAND.fullmatch(record, start):
        return True
    last = "WorkDir=" if "BatchFlag=0" in record[:start] or "StdOut=" not in later else "StdOut="
    return last in record[start:]


def split_jobs(text: str) -> Iterator[str]:
    """Users write part of each job, so a line that only looks like a header must start no record."""
    heads = _starts(text, JOB_HEAD)
    later = {field for field in ("WorkDir=", "StdOut=") if field in text}
    # Blank lines part the records, unless each is on one line.
    is_parted = 2 * text.count("\n   UserId=") > len(heads) and "\n\n" in text
    start = heads[0] if heads else len(text)
    for head in heads[1:]:
        follows_blank = text[max(head - 8, 0) : head].replace(" ", "").endswith("\n\n")
        if (follows_blank or not is_parted) and _is_finished(text[start:head], later):
            yield text[start:head]
            start = head
    if heads:
        yield text[start:]


def fields(record: str) -> Fields:
    """The first value of each key. A later one can only be free text."""
    pairs = [word.partition("=") for word in reversed(record.split())]
    return {key: text for key, equals, text in pairs if equals}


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


def licenses(text: str | None) -> dict[str, int]:
    """Amounts by neutral name, from `matlab:2,ansys`."""
    found: dict[str, int] = {}
    for item in names(text.replace(";", ",")) if text else ():
        name, _, amount = re.sub("[*=]", ":", item).partition(":")
        if amount != "0":
            found[f"license:{name}"] = found.get(f"license:{name}", 0) + (units.count(amount) or 1)
    return found


@lru_cache(maxsize=4096)
def indexes(text: str) -> int | None:
    """How many numbers a list such as 0-3,8 or 1-9:2 holds."""
    total = 0
    for part in text.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9})(?::([1-9][0-9]{0,8}))?)?", part)
        if not match:
            return None
        total += len(range(int(match[1]), int(match[2] or match[1]) + 1, int(match[3] or 1)))
    return min(total, units.LARGEST_COUNT)


def local_time(text: str | None, zone: tzinfo, near: datetime | None) -> datetime | None:
    """In UTC. A time in the hour that daylight saving repeats is read as the one nearer to `near`."""
    readings = _readings(text, zone)
    if near and len(readings) > 1:
        return min(readings, key=lambda moment: abs(moment - near))
    return readings[0] if readings else None


@lru_cache(maxsize=4096)
def _readings(text: str | None, zone: tzinfo) -> tuple[datetime, ...]:
    try:
        if text and text.isdigit():
            return (datetime.fromtimestamp(int(text), UTC),)
        moment = datetime.fromisoformat(text or "")
        if not 1970 < moment.year < 9000:
            return ()
        local = moment.replace(tzinfo=moment.tzinfo or zone)
        return tuple(sorted({local.astimezone(UTC), local.replace(fold=1).astimezone(UTC)}))
    except (ValueError, OverflowError, OSError):
        return ()


def clock_reader(zone: tzinfo, near: datetime) -> Callable[[str | None], datetime | None]:
    return lambda text: local_time(text, zone, near)


def table(text: str, first_columns: str) -> Iterator[Fields]:
    """The rows of `sacctmgr --parsable2`, by header, which any warning lines may precede."""
    lines = [line.rstrip() for line in text.split("\n")]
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
