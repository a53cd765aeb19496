"""The smallest changes that would start a job now. This proposes them; the rules judge each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.request import Request
from nodetop.collect.units import GIB, MIB, write_clock

# A fix must still work when it is submitted a few minutes later.
_MARGIN_SECONDS = 300
_MEMORY_FIELDS = ("memory_per_node_bytes", "memory_per_cpu_bytes", "memory_per_task_bytes")
_WITHOUT_ACCELERATORS = """
select queue from queue_nodes inner join nodes using (node)
group by queue having bool_and(accelerators_total is not distinct from 0)
"""
_COUNTS = {
    "accelerators_per_node": ("gpus", "GPU", " a node", "accelerators"),
    "accelerators_per_job": ("gpus", "GPU", "", "accelerators"),
    "cpus_per_task": ("cpus", "CPU", " a task", "cpus"),
    "tasks_per_node": ("tasks", "task", " a node", "cpus"),
    "tasks": ("tasks", "task", "", "cpus"),
    "nodes": ("nodes", "node", "", None),
}


@dataclass(frozen=True)
class Change:
    """`cost` orders changes by how much of the job they give up."""

    kinds: tuple[str, ...]
    cost: float
    words: tuple[str, ...] = ()
    fields: dict[str, Any] = field(default_factory=dict)
    is_search: bool = False

    def __add__(self, other: "Change") -> "Change":
        both = self.fields | other.fields
        kinds, words = self.kinds + other.kinds, self.words + other.words
        return Change(kinds, self.cost + other.cost, words, both, self.is_search or other.is_search)


def _allowed_shares(best: Judgement, resource: str | None) -> Iterator[float]:
    """What part of the job each limit that holds it would let through."""
    for blocker in best.blockers:
        is_about = (
            resource is None
            or (blocker.resource or "").startswith(resource)
            or "minutes" in str(blocker.measure)
        )
        if blocker.measure and blocker.asked and blocker.capacity is not None and is_about:
            yield (blocker.capacity - (blocker.used or 0)) / blocker.asked


def _smaller(amount: float, offers: Iterable[float], step: int) -> list[int]:
    ladder = [amount * share for share in (0.75, 0.5, 0.25, 0.125)]
    return sorted(
        {int(value + 1e-6) // step * step for value in [*offers, *ladder] if step <= value < amount}
    )[-12:]


def _times(analysis: Analysis, best: Judgement) -> Iterator[Change]:
    if not analysis.backend.has_walltime:
        return
    asked = best.walltime_seconds or 365 * 86400
    offers = [asked * share for share in _allowed_shares(best, "walltime")] + [3600, 600]
    if best.window_ahead and best.window_ahead.starts_at:
        until = (best.window_ahead.starts_at - analysis.captured_at).total_seconds()
        offers.append((until - _MARGIN_SECONDS) // 300 * 300)
    for seconds in _smaller(asked, offers, 60):
        cost = 0.2 + (1 - seconds / asked) / 2
        yield Change(
            ("time",), cost, (f"shorten it to {write_clock(seconds)}",), {"walltime_seconds": seconds}
        )


def _resized(request: Request, name: str, amount: int) -> dict[str, Any]:
    """One count made smaller, with those that follow from it. Empty if the others would no longer agree with it."""
    fields: dict[str, Any] = {name: amount}
    if name in ("nodes", "tasks_per_node"):
        fields["tasks"] = request.tasks and max(request.tasks * amount // getattr(request, name), amount)
    if name == "nodes":
        fields |= {"max_nodes": request.max_nodes and amount, "required_nodes": ()}
    least = (request.nodes or 1) * (request.tasks_per_node or 1)
    return {} if name == "tasks" and amount < least else fields


def _counts(request: Request, best: Judgement) -> Iterator[Change]:
    for name, (kind, noun, each, resource) in _COUNTS.items():
        asked = getattr(request, name) or 0
        offers = [asked * share for share in _allowed_shares(best, resource)] + [
            asked - less for less in (1, 2, 3)
        ]
        if resource == "cpus":
            offers += [
                cpus * asked * best.node_count / (best.cpus_given or 1) for cpus in best.free_cpu_sizes
            ]
        for amount in dict.fromkeys([1, *_smaller(asked, offers, 1)] if asked > 1 else []):
            if fields := _resized(request, name, amount):
                words = f"ask for {wording.counted(amount, noun)}{each}"
                yield Change((kind,), 1.3 - amount / asked, (words,), fields)
    for most in _smaller(request.max_nodes or 0, [best.node_count - 1, request.nodes or 1], 1):
        if most >= (request.nodes or 1):
            words = f"ask for at most {wording.counted(most, 'node')}"
            yield Change(("nodes",), 0.1 + 0.1 / most, (words,), {"max_nodes": most})
    for blocker in best.blockers:
        if blocker.measure == "job_min" and blocker.resource == "nodes":
            least = int(blocker.capacity or 1)
            yield Change(("nodes",), 0.4, (f"ask for {least} nodes",), {"nodes": least, "max_nodes": None})


def _memories(analysis: Analysis, request: Request, best: Judgement) -> Iterator[Change]:
    each = (best.memory_given or 0) / best.node_count
    offers = [
        *filter(None, best.free_memory_sizes),
        *(each * s for s in _allowed_shares(best, "memory")),
        GIB,
    ]
    is_named = any(getattr(request, name) for name in _MEMORY_FIELDS)
    for amount in _smaller(each or 64 * GIB, offers, GIB if each > 2 * GIB else MIB):
        fields = dict.fromkeys([*_MEMORY_FIELDS, "memory_per_accelerator_bytes"]) | {
            "memory_per_node_bytes": amount
        }
        words = f"ask for {wording.size(amount, analysis.units)} a node" + ", not the default" * (
            not is_named
        )
        given_up = 1 - amount / each if each else 0
        yield Change(("memory",), 0.3 + given_up if is_named else 0.1 + given_up / 10, (words,), fields)


def own(analysis: Analysis, request: Request, best: Judgement) -> list[Change]:
    changes = [*_times(analysis, best), *_counts(request, best), *_memories(analysis, request, best)]
    if request.sharing != "shared":
        changes.append(Change(("sharing",), 0.4, ("share its nodes",), {"sharing": "shared"}))
    if request.required_nodes or request.only_nodes:
        changes.append(
            Change(("nodelist",), 0.3, ("let it take any node",), {"required_nodes": (), "only_nodes": ()})
        )
    if not request.reservation and analysis.backend.names_reservations:
        for row in analysis.rows("select reservation from reservations where not is_maintenance limit 20"):
            name = row["reservation"]
            changes.append(
                Change(("reservation",), 0.25, (f"use the reservation {name}",), {"reservation": name})
            )
    return changes


def moves(analysis: Analysis, best: Judgement) -> list[Change]:
    opened = {"account": None, "qos": None}
    found = [Change(("account",), 0.3, (), opened | {"queues": (best.entry,)}, is_search=True)]
    unfit = (
        {row["queue"] for row in analysis.rows(_WITHOUT_ACCELERATORS)}
        if best.request.wants_accelerators
        else set()
    )
    for name, queue in analysis.queues.items():
        if name != best.entry and name not in unfit and not queue["is_route_only"]:
            words = (f"use the {analysis.backend.queue_term} {name}",)
            found.append(Change(("queue",), 0.55, words, opened | {"queues": (name,)}, is_search=True))
    return found
