"""The cell's jobs, gathered from their lines, and what they hold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, fields

from nodetop.collect.sge import complexes
from nodetop.collect.sge.cell import Cell, Pair
from nodetop.collect.sge.listing import JobLine
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import number

# What another listing of the same job may add.
_FILLED = [
    entry.name
    for entry in fields(JobLine)
    if entry.name not in ("number", "tasks", "instance", "slots", "is_share", "role", "state")
]


@dataclass
class Share:
    """A job's slots on one queue instance. `pair` is None where the listing cuts the queue's name."""

    host: str
    pair: Pair | None
    slots: int | None


@dataclass
class Job:
    line: JobLine
    shares: list[Share] = field(default_factory=list)  # The master's first, where that is known.
    slots: int | None = None

    def holdings(self, entry: Complex) -> Iterator[tuple[Share, float | None]]:
        """What each share holds of a consumable; None if the listing does not say."""
        requests = self.line.requests
        amount = None if requests is None else complexes.charged(entry, requests)
        hosts: set[str] = set()
        for share in self.shares:
            if entry.name == "slots":
                yield share, share.slots
            elif amount is None or (amount and entry.consumable == "?" and self.slots != 1):
                yield share, None
            elif complexes.is_per_slot(entry):
                yield share, None if share.slots is None else amount * share.slots
            else:
                is_charged = share.host not in hosts if entry.consumable == "HOST" else not hosts
                yield share, amount if is_charged else 0
            hosts.add(share.host)

    def total(self, entry: Complex) -> float | None:
        if self.line.requests is None:
            return None
        amount = complexes.charged(entry, self.line.requests)
        if complexes.is_per_slot(entry):
            return None if self.slots is None else amount * self.slots
        return (
            amount * len({share.host for share in self.shares} or "1")
            if entry.consumable == "HOST"
            else amount
        )

    def is_exclusive(self, cell: Cell) -> bool:
        asked = (
            (cell.complexes.by_name.get(name), text) for name, text in (self.line.requests or {}).items()
        )
        return any(entry and entry.relation == "EXCL" and number(text) for entry, text in asked)


class Work:
    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self.jobs = _gather(cell)
        self.running = [job for job in self.jobs if job.shares]
        listed: Counter[tuple[str, str]] = Counter()
        for job in self.running:
            for share in job.shares:
                listed[share.pair.queue if share.pair else "", share.host] += share.slots or 0
        # Slots in use that no listed job accounts for, as when qstat showed one user's jobs.
        self.unlisted = [
            Share(pair.host, pair, missing)
            for pair in cell.pairs()
            if (missing := (pair.listed.used or 0) - listed[pair.queue, pair.host]) > 0
        ]
        self.is_whole = not self.unlisted and any(pair.listed.used is not None for pair in cell.pairs())
        self._held: dict[str, dict[tuple[str, str], float | None]] = {}

    def held(self, entry: Complex, host: str = "", queue: str = "") -> float | None:
        """What jobs hold of a consumable in a queue instance, on a host, or in the whole cell."""
        if entry.name not in self._held:
            sums: dict[tuple[str, str], float | None] = {}
            holdings = [holding for job in self.running for holding in job.holdings(entry)]
            for share, amount in holdings + [(share, None) for share in self.unlisted]:
                for key in {("", ""), (share.host, ""), (share.host, share.pair.queue if share.pair else "")}:
                    before = sums.get(key, 0)
                    sums[key] = None if before is None or amount is None else before + amount
            self._held[entry.name] = sums
        machine = self._cell.machines.get(host)
        is_seen = any(pair.listed.used is not None for pair in machine.pairs) if machine else self.is_whole
        return self._held[entry.name].get((host, queue), 0) if is_seen else None


def _gather(cell: Cell) -> list[Job]:
    """The first listing to show a job places it; the others fill in what it leaves out."""
    sources = cell.sources
    jobs: dict[tuple[str, str], Job] = {}
    by_number: dict[str, list[Job]] = {}
    for lines in (*(listing.jobs for listing in sources.qstat + sources.qhost), sources.details):
        grouped: dict[tuple[str, str], list[JobLine]] = {}
        for line in lines:
            if line.number.isdigit():
                grouped.setdefault((line.number, line.tasks), []).append(line)
        for key, group in grouped.items():
            if key in jobs:
                _fill(jobs[key].line, group[0])
            elif lines is sources.details and key[0] in by_number and not key[1]:
                for job in by_number[key[0]]:
                    _fill(job.line, group[0])
            else:
                jobs[key] = Job(group[0])
                by_number.setdefault(key[0], []).append(jobs[key])
            if key in jobs and not jobs[key].shares:
                _place(cell, jobs[key], group)
    for job in jobs.values():
        if job.line.requests:
            asked = ((cell.complexes.find(name), name, text) for name, text in job.line.requests.items())
            job.line.requests = {entry.name if entry else name: text for entry, name, text in asked}
        _master_first(cell, job)
    return list(jobs.values())


def _fill(line: JobLine, other: JobLine) -> None:
    for name in _FILLED:
        if getattr(line, name) in (None, [], False) and getattr(other, name) is not None:
            setattr(line, name, getattr(other, name))


def _place(cell: Cell, job: Job, lines: list[JobLine]) -> None:
    first = lines[0]
    granted = job.line.granted
    if first.role and granted is not None and len(lines) == granted + 1:
        # Where the job script is not one of the tasks, the master has a line but no slot.
        lines = [line for line in lines if line.role != "MASTER"]
    shares: dict[str, Share] = {}
    for line in sorted(lines, key=lambda line: line.role != "MASTER"):
        queue, _, host = line.instance.partition("@")
        if not host or host.lower() == "global":
            continue
        if line.instance not in shares:
            pair = cell.pair(queue, host) if queue else None
            shares[line.instance] = Share(pair.host if pair else cell.machine(host).name, pair, 0)
        share = shares[line.instance]
        share.slots = None if share.slots is None or line.slots is None else share.slots + line.slots
    job.shares = list(shares.values())
    counts = [share.slots for share in job.shares]
    job.slots = sum(filter(None, counts)) if counts and None not in counts else job.slots or first.slots
    rule = cell.records["pe"].get(job.line.pe or "", {}).get("allocation_rule")
    if job.shares and not first.is_share and job.slots != 1 and rule != "$pe_slots":
        job.shares[0].slots = None


def _master_first(cell: Cell, job: Job) -> None:
    """`qstat -f` does not mark the master, but only a host that has the job's GPUs can be it."""
    gpu = cell.complexes.gpu
    if gpu and len(job.shares) > 1 and not job.line.role:
        job.shares.sort(key=lambda share: gpu not in cell.machines[share.host].values)
