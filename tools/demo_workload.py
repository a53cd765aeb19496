"""A small batch system that plays the demo's two weeks: a daily rhythm, an outage and a limit that fills."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

TICK = timedelta(minutes=10)
DAY, HOUR = timedelta(days=1), timedelta(hours=1)
PHYSICS = ("astro", "plasma")
PHYSICS_CPUS = 64
_MOST_WAITING = 14


@dataclass(frozen=True)
class Machine:
    cpus: int
    memory_mib: int
    gpus: int
    queues: tuple[str, ...]


@dataclass(frozen=True)
class Kind:
    """Jobs of one sort. `daily` is how many arrive on a working day."""

    name: str
    queue: str
    daily: float
    cpus: tuple[int, ...]
    mib_per_cpu: int
    hours: float
    gpus: tuple[int, ...] = (0,)
    owners: tuple[tuple[str, str], ...] = (("ada", "general"), ("bob", "general"), ("cyd", "general"))


_OTHERS = (("bob", "general"), ("cyd", "general"))
_KINDS = (
    Kind("cfd", "wide", 24, (24, 48, 48), 3000, 8),
    Kind("assemble", "wide", 5, (4, 8), 0, 11),  # Takes a node's whole memory.
    Kind("md", "amd", 21, (64, 128), 1900, 5),
    Kind("sweep", "open", 36, (24, 48), 2000, 4.5),
    Kind("compile", "build", 8, (16,), 2000, 1.5),
    Kind("join", "bigmem", 2, (28,), 50000, 7),
    Kind("fit", "pi-okafor", 2, (16,), 2000, 9, owners=(("cyd", "pi-okafor"),)),
    Kind("train", "gpu", 9, (8, 16), 4000, 8, (2, 4, 4), _OTHERS),
    Kind("tune", "gpu", 3, (8,), 4000, 5, (2, 4), (("ada", "general"),)),
    Kind("prepare", "gpu", 3, (32,), 4000, 6, owners=_OTHERS),  # Leaves a node's GPUs without cores.
    Kind("infer", "gpu-strict", 24, (8,), 4000, 2.5, (2,)),
    Kind("distil", "gpu-typed", 5, (8,), 4000, 6, (2, 4)),
    Kind("orbit", "open", 4, (16,), 2000, 6, owners=(("ada", "astro"), ("bob", "plasma"))),
)
_CAMPAIGN = Kind("tokamak", "open", 14, (16, 32), 2000, 7, owners=(("bob", "plasma"),))


@dataclass
class Job:
    number: int
    kind: Kind
    user: str
    account: str
    cpus: int
    memory_mib: int
    gpus: int
    submitted: datetime
    needs: timedelta
    reason: str = "None"
    node: str | None = None
    started: datetime | None = None
    requeued: datetime | None = None

    @property
    def limit(self) -> timedelta:
        return HOUR * math.ceil(self.kind.hours * 1.6)


@dataclass(frozen=True)
class Fault:
    nodes: tuple[str, ...]
    state: str  # DRAIN, DOWN or DOWN+NOT_RESPONDING.
    reason: str
    since: datetime
    until: datetime


@dataclass
class Site:
    """The state at `now`. The story's times count back from `end`."""

    machines: dict[str, Machine]
    end: datetime
    now: datetime
    chance: random.Random
    jobs: list[Job] = field(default_factory=list)
    submitted: int = 1000
    ended: list[tuple[Job, datetime, str]] = field(default_factory=list)  # Each run, its end and its state.

    def _within(self, first_days_ago: float, last_days_ago: float) -> bool:
        return self.end - first_days_ago * DAY <= self.now < self.end - last_days_ago * DAY

    def _faults(self) -> Iterator[Fault]:
        def fault(nodes: list[str], state: str, reason: str, days_ago: float, hours: float = 1e4) -> Fault:
            since = (self.end - days_ago * DAY).replace(second=0, microsecond=0)
            return Fault(tuple(nodes), state, reason, since, since + hours * HOUR)

        rack = [f"cn-{n:03d}" for n in range(1, 11)] + [f"amd-{n:02d}" for n in range(1, 5)]
        yield fault(rack, "DOWN+NOT_RESPONDING", "Not responding", 3.2, 13)
        yield fault(["gn-01", "gn-02", "gn-03", "gn-04"], "DOWN", "cooling failure in row B", 3.17, 16)
        yield fault(["cn-011"], "DRAIN", "fan failure, ticket 4411", 8.1)
        yield fault(["gn-06"], "DOWN", "GPU fell off the bus", 1.7)
        yield fault(["gn-08"], "DRAIN", "driver upgrade", 10.9, 7)
        for days_ago in (12.3, 11.1, 7.6, 6.2, 5.8, 1.2):
            yield fault(["op-04"], "DOWN+NOT_RESPONDING", "Not responding", days_ago, 2)

    @property
    def out(self) -> dict[str, Fault]:
        return {node: f for f in self._faults() if f.since <= self.now < f.until for node in f.nodes}

    @property
    def closed_queues(self) -> tuple[str, ...]:
        return ("wide",) if self._within(3.15, 2.66) else ()

    @property
    def gpus_per_user(self) -> int:
        return 4 if self._within(99, 9.9) else 6

    @property
    def workshop(self) -> tuple[datetime, datetime] | None:
        """A reservation of the course's machines, while it is listed."""
        opens = (self.end - 8.9 * DAY).replace(minute=0, second=0, microsecond=0)
        return (opens, opens + 2 * DAY) if opens - DAY <= self.now < opens + 2 * DAY else None

    @property
    def is_collecting(self) -> bool:
        return not self._within(6.9, 6.6)

    @property
    def is_controller_up(self) -> bool:
        return not self._within(3.17, 3.12)

    @property
    def running(self) -> list[Job]:
        return [job for job in self.jobs if job.node]

    def _busyness(self) -> float:
        hour = self.now.hour + self.now.minute / 60
        daily = 0.2 + 2.4 * math.exp(-(((hour - 12.5) / 4.4) ** 2))
        return daily * (0.45 if self.now.weekday() >= 5 else 1)

    def _arrive(self) -> None:
        for kind in (*_KINDS, *[_CAMPAIGN] * self._within(7.5, 2.5)):
            rate = kind.daily * (1 if kind is _CAMPAIGN else self._busyness()) * (TICK / DAY)
            waiting = sum(job.kind is kind and not job.node for job in self.jobs)
            # People hold back when much of their work is already waiting.
            if self.chance.random() >= rate * (1 - waiting / _MOST_WAITING):
                continue
            self.submitted += 1
            cpus, gpus = self.chance.choice(kind.cpus), self.chance.choice(kind.gpus)
            memory = cpus * kind.mib_per_cpu or self.machines["cn-001"].memory_mib
            needs = kind.hours * self.chance.uniform(0.4, 1.5) * HOUR
            user, account = self.chance.choice(kind.owners)
            self.jobs.append(Job(self.submitted, kind, user, account, cpus, memory, gpus, self.now, needs))

    def physics_cpus(self) -> int:
        return sum(job.cpus for job in self.running if job.account in PHYSICS)

    def gpus_of(self, user: str) -> int:
        return sum(job.gpus for job in self.running if job.user == user and job.kind.queue == "gpu")

    def held(self, node: str) -> tuple[int, int, int]:
        here = [job for job in self.jobs if job.node == node]
        return sum(j.cpus for j in here), sum(j.memory_mib for j in here), sum(j.gpus for j in here)

    def _obstacle(self, job: Job) -> str | None:
        if job.kind.queue in self.closed_queues:
            return "PartitionDown"
        if job.account in PHYSICS and self.physics_cpus() + job.cpus > PHYSICS_CPUS:
            return "AssocGrpCpuLimit"
        if job.kind.queue == "gpu" and self.gpus_of(job.user) + job.gpus > self.gpus_per_user:
            return "QOSMaxGRESPerUser"
        return None

    def _fits(self, job: Job, node: str) -> bool:
        machine = self.machines[node]
        if job.kind.queue not in machine.queues:
            return False
        cpus, memory, gpus = self.held(node)
        has_cores = cpus + job.cpus <= machine.cpus and memory + job.memory_mib <= machine.memory_mib
        return has_cores and gpus + job.gpus <= machine.gpus

    def _schedule(self) -> None:
        out, blocked = self.out, set()
        for job in (job for job in self.jobs if not job.node):
            if obstacle := self._obstacle(job):
                job.reason = obstacle
            elif node := next((n for n in self.machines if n not in out and self._fits(job, n)), None):
                job.node, job.started, job.reason = node, self.now, "None"
            else:
                job.reason = "Priority" if job.kind.queue in blocked else "Resources"
                blocked.add(job.kind.queue)

    def advance(self) -> None:
        self.now += TICK
        down = {node for node, fault in self.out.items() if fault.state != "DRAIN"}
        done = [job for job in self.jobs if job.started and job.started + job.needs <= self.now]
        self.jobs = [job for job in self.jobs if job not in done]
        self.ended += [(job, self.now, "completed") for job in done]
        for job in self.jobs:
            if job.node in down:
                self.ended.append((replace(job), self.now, "requeued"))
                job.node = job.started = None
                job.requeued = self.now
        self._arrive()
        self._schedule()
