"""A job as the scheduler's passes see it: tasks to be spread over nodes."""

from math import ceil, inf
from typing import NamedTuple

from nodetop.collect.record import Row

YEAR = 365 * 86400  # What backfill allows for a job with no time limit.


class Room(NamedTuple):
    cpus: float = 0
    memory: float = 0
    accelerators: float = 0

    def plus(self, other: "Room", times: float = 1) -> "Room":
        return Room(self[0] + other[0] * times, self[1] + other[1] * times, self[2] + other[2] * times)


class Shape(NamedTuple):
    """A job's tasks are spread over its nodes, and each node must have `least` free."""

    min_nodes: int
    max_nodes: float
    tasks: int
    per_task: Room
    per_node: Room
    least: Room
    accelerators: float = 0  # In all.
    is_exclusive: bool = False

    def tasks_in(self, room: Room) -> float:
        most = inf
        for free, least, fixed, each in zip(room, self.least, self.per_node, self.per_task, strict=True):
            if free < least:
                return 0
            if each and free < inf:
                most = min(most, (free - fixed) / each + 1e-6)
        return int(min(most, self.tasks))


def shape_of(job: Row) -> Shape:
    """Of a row of `_queued_jobs`. Slurm lists totals and the least for a node; the rest follows from those."""
    nodes, cpus = job["min_nodes"], max(job["cpus"], 1)
    tasks = max(job["task_count"] or 1, nodes)
    most = max(job["max_nodes"] or inf, nodes)
    cpus_least = max(job["node_cpus"] or 1, cpus / tasks, cpus if most == 1 else 0)
    node_memory = job["node_memory_bytes"]
    cpu_memory = job["memory"] / cpus if node_memory is None else 0
    cards = max(job["node_accelerators"] or 0, ceil(job["accelerators"] / most))
    return Shape(
        nodes,
        most,
        tasks,
        Room(cpus / tasks, cpus / tasks * cpu_memory),
        Room(0, node_memory or 0, cards),
        Room(cpus_least, node_memory or cpus_least * cpu_memory, cards),
        job["accelerators"],
        job["is_exclusive"] or node_memory == 0,
    )


def preempted_by(job: Row) -> frozenset[str]:
    """The other QOS whose jobs it displaces, and goes before."""
    return frozenset(job["preempts"] or ()) - {job["qos"]}
