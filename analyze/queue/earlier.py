"""What a new job does in the queues that it is tried in first. There it waits like any job ahead."""

from collections.abc import Sequence
from typing import NamedTuple

from nodetop.analyze.queue.fit import Fit
from nodetop.analyze.queue.passes import Passes
from nodetop.analyze.queue.plans import Plan
from nodetop.collect.record import Row


class Earlier(NamedTuple):
    queues: tuple[str, ...] = ()  # Those that share nodes with its room.
    closed: int = 0  # The nodes that it closes to the main scheduler.
    plans: tuple[Plan, ...] = ()
    further_tries: int = 0  # Those of an array's tasks after the first, which count towards backfill's depth.

    @classmethod
    def of(cls, entries: Sequence[tuple[int, Row]], fit: Fit, passes: Passes) -> "Earlier":
        """`entries` are rows of `_earlier_queues`, in order, each with its place."""
        queues, closed, further = [], 0, 0
        plans: list[Plan] = []
        for place, job in entries:
            nodes = passes.nodes.of_queue.get(job["queue"], 0)
            if len(job["required_nodes"] or ()) >= job["min_nodes"]:
                closed |= passes.nodes.named(job["required_nodes"])
            elif job["wants_room"] and passes.settings.may_hold(job):
                closed |= 0 if job["reservation"] else nodes
            if closed & fit.nodes or (job["wants_room"] and nodes & fit.nodes):
                queues.append(job["queue"])
            if job["wants_room"] and (nodes & fit.nodes or job["job_count"] > 1):
                planned, tries = passes.backfill.plan_for_new(place, job)
                plans += planned
                further += tries - 1
        return cls(tuple(queues), closed, tuple(plans), further)
