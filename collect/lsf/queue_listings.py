"""Parsers for bqueues: the table, and the long listing."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from nodetop.collect.lsf import columns
from nodetop.collect.lsf.columns import Flaws, Record
from nodetop.collect.units import count

_QUEUE = re.compile(r"^QUEUE: (\S+)[ \t]*$", re.MULTILINE)
_STATISTICS = re.compile(r"^[ \t]*(PRIO .*STATUS.*)\n(.*)", re.MULTILINE)
_STATUS = re.compile(r"(?:Open|Closed):\w+")
# A value may go on over indented lines that hold no label of their own.
_LABELLED = re.compile(r"^[ \t]{0,2}([A-Z][A-Z_ ]+?) ?:(.*(?:\n[ \t]+(?![A-Z_ ]+:)\S.*)*)", re.MULTILINE)
_LIMIT_NAMES = re.compile(r"(?:[A-Z_]+LIMIT(?:_PER_[A-Z]+)?\s*)+")
_LIMIT_VALUE = re.compile(r"[0-9][0-9.:]*(?: ?[KMGTPE]B?\b| min)?(?: of \S+)?|unlimited|-")
_THRESHOLDS = re.compile(r"^(.*)\n[ \t]*loadSched (.*)", re.MULTILINE)
_TASK_LIMITS = ("TASKLIMIT", "PROCLIMIT")


@dataclass
class Queue:
    counts: Record
    labelled: Record = field(default_factory=dict)  # USERS, HOSTS, RES_REQ and so on.
    defaults: Record = field(default_factory=dict)
    maxima: Record = field(default_factory=dict)
    thresholds: Record = field(default_factory=dict)
    is_default: bool = False
    is_detailed: bool = False

    def words(self, label: str) -> list[str] | None:
        if label not in self.labelled:
            return None
        words = self.labelled[label].split()
        # Old versions write "all users" and "all hosts used by the LSF Batch system".
        return ["all"] if words[:2] in (["all", "users"], ["all", "hosts"]) else words

    @property
    def policies(self) -> list[str]:
        return self.words("SCHEDULING POLICIES") or []

    @property
    def is_shut(self) -> bool:
        """Whether it is outside one of its time windows."""
        return ":Inact_W" in self.counts["STATUS"]

    @property
    def held_slots(self) -> int | None:
        """Slots that its jobs hold, as its limits count them: running, suspended or reserved."""
        total, pending = count(self.counts.get("NJOBS")), count(self.counts.get("PEND"))
        parts = [count(self.counts.get(name)) for name in ("RUN", "SUSP", "SSUSP", "USUSP", "RSV")]
        if parts[0] is not None:
            return sum(part or 0 for part in parts)
        return None if total is None or pending is None else max(0, total - pending)

    @property
    def task_limits(self) -> tuple[int | None, int | None, int | None]:
        """The least, default and most slots of a job."""
        printed = next((self.maxima[name] for name in _TASK_LIMITS if name in self.maxima), "")
        numbers = [count(word) for word in printed.split()]
        if len(numbers) < 2:
            return None, None, numbers[0] if numbers else None
        return numbers[0], numbers[-2], numbers[-1]


def parse_table(text: str, flaws: Flaws) -> dict[str, Queue]:
    queues = {}
    for record in columns.records(text, "QUEUE_NAME", flaws):
        name = record["QUEUE_NAME"]
        if name in queues:
            flaws.append(f"several queues are cut to the name {name}; save it with -w")
        elif not _STATUS.fullmatch(record.get("STATUS", "")):
            flaws.append(f"the line for {name[:40]} has no state")
        elif name != "lost_and_found":
            given = {column: value for column, value in record.items() if value != "-"}
            queues[name] = Queue(
                record,
                labelled={label: given[label] for label in ("USERS", "HOSTS", "RES_REQ") if label in given},
                defaults={k[8:]: v for k, v in given.items() if k.startswith("DEFAULT_")},
                maxima={k[4:]: v for k, v in given.items() if k.startswith("MAX_")},
            )
    if not queues:
        raise ValueError("it lists no queue")
    return queues


def _limit_values(names: list[str], line: str) -> Record:
    values = _LIMIT_VALUE.findall(line)
    # A task limit is one, two or three numbers.
    for at, name in enumerate(names):
        if name in _TASK_LIMITS and (extra := len(values) - len(names)) > 0:
            values[at : at + extra + 1] = [" ".join(values[at : at + extra + 1])]
    return dict(zip(names, values, strict=True))


def _read_limits(body: str, queue: Queue) -> None:
    lines = body.partition("SCHEDULING PARAMETERS")[0].split("\n")
    block = queue.maxima
    for line, below in pairwise(lines):
        if "LIMITS:" in line:
            block = queue.defaults if "DEFAULT" in line else queue.maxima
        elif "LIMIT" in line and _LIMIT_NAMES.fullmatch(line.strip()):
            block |= _limit_values(line.split(), below)


def parse_details(text: str, flaws: Flaws) -> dict[str, Queue]:
    pieces = _QUEUE.split(text)
    queues = {}
    for name, whole in zip(pieces[1::2], pieces[2::2], strict=True):
        # The description is free text, and may look like any other line.
        description, _, body = whole.partition("PARAMETERS/STATISTICS")
        statistics = _STATISTICS.search(body)
        counts = dict(zip(statistics[1].split(), statistics[2].split(), strict=False)) if statistics else {}
        if not _STATUS.fullmatch(counts.get("STATUS", "")):
            flaws.append(f"the entry for {name[:40]} is incomplete")
            continue
        if name == "lost_and_found":
            continue
        queue = queues[name] = Queue(counts, is_detailed=True)
        queue.is_default = bool(re.search(r"This is (?:the|one of the) default queue", description))
        queue.labelled = {label: " ".join(value.split()) for label, value in _LABELLED.findall(body)}
        for names, values in _THRESHOLDS.findall(body):
            queue.thresholds |= {
                n: v for n, v in zip(names.split(), values.split(), strict=False) if v != "-"
            }
        try:
            _read_limits(body, queue)
        except ValueError:
            flaws.append(f"the limits of {name[:40]} could not be read")
        if "HOSTS" not in queue.labelled and "USERS" not in queue.labelled:
            flaws.append(f"the entry for {name[:40]} is incomplete")
    if not queues:
        raise ValueError("it lists no queue")
    return queues
