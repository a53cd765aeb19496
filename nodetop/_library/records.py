"""What a cluster holds. Fields are named as in the JSON, and None means unknown: never zero or unlimited."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from nodetop._library.boundary import record
from nodetop._library.verdicts import Blocker
from nodetop.collect import hostlist
from nodetop.collect.record import Row


@dataclass(frozen=True, kw_only=True)
class Queue:
    """A partition, queue, namespace or pool. `effective_free_*` is what a job could really be given."""

    name: str
    state: str | None
    usable: bool | None
    """Whether it can start anyone's job."""
    standing: Literal["shown", "no access", "refused", "no nodes", "routes", "down"]
    """Its term in the funnel, by the declared lists: "shown" is open to the user."""
    standing_detail: str | None
    is_default: bool
    hidden: bool
    forwards_to: tuple[str, ...]
    node_names: tuple[str, ...] = field(repr=False)
    nodes_schedulable: int | None
    idle_nodes_advertised: int | None
    effective_free_nodes: int | None
    cpus_total: float | None
    cpus_free_advertised: float | None
    effective_free_cpus: float | None
    accelerators_total: int | None
    accelerators_free_advertised: int | None
    effective_free_accelerators: int | None
    accelerator_models: Mapping[str, int] = field(hash=False)
    max_walltime_seconds: int | None
    blockers: tuple[Blocker, ...]

    def structural_blockers(self) -> list[Blocker]:
        """Why it can start no job at all, whoever submits it."""
        return list(self.blockers)


@dataclass(frozen=True, kw_only=True)
class Node:
    """One node."""

    name: str
    state: str | None
    schedulable: bool
    degraded: bool
    reason: str | None
    queues: tuple[str, ...]
    cpus_total: float | None
    cpus_free_advertised: float | None
    effective_free_cpus: float | None
    memory_total_bytes: int | None
    memory_free_bytes: int | None
    accelerators_total: int | None
    accelerators_free_advertised: int | None
    effective_free_accelerators: int | None
    accelerator_model: str | None
    accelerator_memory_bytes: int | None
    stranded_cause: str | None
    """Why less is usable than is advertised."""
    taints: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Job:
    """An unfinished job. Its amounts are totals over all of its nodes."""

    job_id: str
    name: str | None
    user: str | None
    account: str | None
    queue: str | None
    qos: str | None
    state: Literal["running", "pending", "held", "suspended", "other"]
    reason: str | None
    node_names: tuple[str, ...]
    cpus: float | None
    memory_bytes: int | None
    accelerators: int | None
    walltime_seconds: int | None
    submitted_at: datetime | None
    started_at: datetime | None
    ends_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class LimitUsage:
    """One count against a limit. The first five fields say whose, where it is counted for each."""

    user: str | None
    group: str | None
    account: str | None
    queue: str | None
    host: str | None
    used: float | None
    capacity: float | None
    jobs: tuple[str, ...]
    remaining: float | None = None
    spent: float | None = None
    """For a budget: the part of `used` that is gone."""
    promised: float | None = None
    """For a budget: the part that running jobs may yet spend."""
    first_ends_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Limit:
    """A cap on one resource. `capacity` is in the resource's own unit."""

    name: str
    resource: str
    measure: str
    capacity: float | None
    enforced: bool
    binds_you: bool
    overridden: bool
    usage: Literal["counted", "no_instance", "hidden", "per_job"]
    instances: tuple[LimitUsage, ...]


def queue(row: Row, node_names: list[str]) -> Queue:
    blockers = [Blocker(code=blocker["code"], detail=blocker["detail"]) for blocker in row["blockers"]]
    return record(Queue, row, blockers=blockers, node_names=sorted(node_names, key=hostlist.natural_key))


def job(row: Row) -> Job:
    return record(Job, row, node_names=list(hostlist.expand(row["nodelist"])) if row["nodelist"] else [])


def limit(row: Row) -> Limit:
    return record(Limit, row, instances=[record(LimitUsage, instance) for instance in row["instances"]])
