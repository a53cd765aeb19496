"""Job logs in the Standard Workload Format: `;` comments, then 18 numbers for each job, with -1 for unknown."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from nodetop.collect import units
from nodetop.collect.record import Row

_FIELDS = 18
_RECORD = re.compile(r"[ \t]*(?:-?[0-9.]+[ \t]+){17}-?[0-9.]+(?:\s|$)")
_NAMED = re.compile(r"(?m)^\s*;\s*(Queue|Partition):\s*([0-9]{1,9})[ \t]+(\w\S*)")
_START = re.compile(r"(?m)^\s*;\s*UnixStartTime:\s*([0-9]{1,10})\b")
_STATES = {0: "failed", 1: "completed", 2: "preempted", 3: "completed", 4: "failed", 5: "cancelled"}
_PARTS = (2, 3, 4)  # A part of a job that was checkpointed, which follows the record of the whole.
_LATEST = 2**33


def is_log(head: str) -> bool:
    lines = (line for line in head.split("\n") if line.strip() and not line.lstrip().startswith(";"))
    return bool(_RECORD.match(next(lines, "")) or _START.search(head))


def read(text: str, flaws: list[str] | None = None) -> Iterator[Row]:
    """A line that cannot be read is named in `flaws`."""
    origin = int(match[1]) if (match := _START.search(text)) else 0
    names = {(kind, int(number)): name for kind, number, name in _NAMED.findall(text)}
    whole: set[str] = set()
    for number, line in enumerate(text.split("\n"), 1):
        words = line.partition(";")[0].split()
        try:
            if words:
                run = _run(words, origin, names)
                if int(float(words[10])) not in _PARTS:
                    whole.add(words[0])
                elif words[0] in whole:
                    continue
                yield run
        except (ValueError, OverflowError):
            if flaws is not None:
                flaws.append(f"line {number:,} is not a job's {_FIELDS} numbers")


def _run(words: list[str], origin: int, names: dict[tuple[str, int], str]) -> Row:
    numbers = [float(word) for word in words[:_FIELDS]]
    _, submit, wait, ran, given, _, _, asked, limit, kib, status, user, group, _, queue, partition, _, _ = (
        numbers
    )
    if submit < 0 or not all(abs(number) < _LATEST for number in numbers):
        raise ValueError

    def after(*spans: float) -> datetime | None:
        return datetime.fromtimestamp(origin + sum(spans), UTC) if min(spans) >= 0 else None

    never_ran = status == 5 and ran <= 0
    cpus = asked if asked > 0 else given if given > 0 else None
    kind, place = ("Queue", queue) if queue >= 0 else ("Partition", partition)
    return {
        "job_id": words[0],
        "user_name": words[11] if user >= 0 else None,
        "account": words[12] if group >= 0 else None,
        "queue": names.get((kind, int(place)), str(int(place))) if place >= 0 else None,
        "cpus": cpus,
        "memory_bytes": min(int(kib * cpus * units.KIB), units.LARGEST_SIZE) if cpus and kib > 0 else None,
        "walltime_seconds": int(limit) if limit > 0 else None,
        "submitted_at": after(submit),
        "started_at": None if never_ran else after(submit, wait),
        "ended_at": after(submit, wait, 0 if never_ran else ran),
        "state": _STATES.get(int(status), "unknown"),
        "scheduler_state": words[10] if status >= 0 else None,
        "source": "swf",
    }
