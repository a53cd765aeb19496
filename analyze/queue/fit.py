"""The free room that the rules found for a job, and whether part of it is still enough."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from nodetop.analyze.queue.jobs import Room, Shape
from nodetop.analyze.queue.nodes import Nodes, members
from nodetop.collect.record import Row


class Alike(NamedTuple):
    """Nodes that each take as many of the job's tasks."""

    tasks: float
    accelerators: float
    nodes: int


@dataclass(frozen=True, eq=False)
class Fit:
    shape: Shape
    required: int
    classes: list[Alike]  # Those that take most come first.
    nodes: int

    @classmethod
    def of(cls, row: Row, nodes: Nodes) -> "Fit":
        """From a row of `_arrival_room`."""
        need = row["need"]
        per_task = Room(need["task_cpus"], need["task_memory"], need["task_accelerators"])
        per_node = Room(0, need["node_memory"], need["node_accelerators"])
        least = per_node.plus(per_task, row["least_tasks"])
        shape = Shape(
            int(row["min_nodes"]),
            row["max_nodes"],
            row["task_count"],
            per_task,
            per_node,
            least._replace(cpus=max(least.cpus, need["node_cpus"] or 0)),
            row["accelerators_per_job"],
            row["is_exclusive"],
        )
        classes = [Alike(one["tasks"], one["cards"], nodes.named(one["nodes"])) for one in row["classes"]]
        required = sum(
            alike.nodes for alike, one in zip(classes, row["classes"], strict=True) if one["is_required"]
        )
        return cls(shape, required, sorted(classes, reverse=True), sum(alike.nodes for alike in classes))

    def is_enough(self, allowed: int) -> bool:
        allowed &= self.nodes
        if self.required & ~allowed or allowed.bit_count() < self.shape.min_nodes:
            return False
        left, tasks, cards = self.shape.max_nodes, 0.0, 0.0
        for among in (self.required, allowed & ~self.required):
            for alike in self.classes if among else ():
                count = min((alike.nodes & among).bit_count(), left)
                left, tasks, cards = (
                    left - count,
                    tasks + count * alike.tasks,
                    cards + count * alike.accelerators,
                )
                if tasks >= self.shape.tasks and cards >= self.shape.accelerators:
                    return True
        return False

    def needs_several(self, allowed: int) -> bool:
        """Whether no one of these nodes would hold the whole job."""
        shape = self.shape
        return shape.min_nodes > 1 or not any(
            alike.nodes & allowed and alike.tasks >= shape.tasks and alike.accelerators >= shape.accelerators
            for alike in self.classes
        )

    def less(self, taken: Mapping[int, Room], nodes: Nodes) -> "Fit":
        """What remains once other jobs have taken these shares of nodes."""
        if not taken:
            return self
        touched = sum(1 << index for index in taken)
        classes = [alike._replace(nodes=alike.nodes & ~touched) for alike in self.classes]
        for alike in self.classes if not self.shape.is_exclusive else ():
            for index in members(alike.nodes & touched):
                free = nodes.free(index).plus(taken[index], -1)
                if tasks := min(alike.tasks, self.shape.tasks_in(free)):
                    classes.append(Alike(tasks, min(alike.accelerators, free.accelerators), 1 << index))
        return replace(
            self, classes=sorted(classes, reverse=True), nodes=sum(alike.nodes for alike in classes)
        )
