"""The smallest changes that would start a job now. This proposes them; the rules judge each."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import judge
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.judge import Ask
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.units import GIB, MIB, write_clock

MOST_FIXES = 3
_MOST_PAIRS = 300
# A fix must still work when it is submitted a few minutes later.
_MARGIN_SECONDS = 300
_MEMORY_FIELDS = ("memory_per_node_bytes", "memory_per_cpu_bytes", "memory_per_task_bytes")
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
            fields: dict[str, Any] = {name: amount}
            if name == "nodes":
                fields |= {"max_nodes": request.max_nodes and amount, "required_nodes": ()}
                fields["tasks"] = request.tasks and max(request.tasks * amount // asked, amount)
            yield Change(
                (kind,), 1.3 - amount / asked, (f"ask for {wording.counted(amount, noun)}{each}",), fields
            )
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


def _own_changes(analysis: Analysis, request: Request, best: Judgement) -> list[Change]:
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


def _moves(analysis: Analysis, best: Judgement) -> list[Change]:
    opened = {"account": None, "qos": None}
    moves = [Change(("account",), 0.3, (), opened | {"queues": (best.entry,)}, is_search=True)]
    for name, queue in analysis.queues.items():
        if name != best.entry and not queue["is_route_only"]:
            words = (f"use the {analysis.backend.queue_term} {name}",)
            moves.append(Change(("queue",), 0.55, words, opened | {"queues": (name,)}, is_search=True))
    return moves


def _starters(
    analysis: Analysis,
    base: Request,
    was: Judgement,
    changes: list[Change],
    runs: DryRuns | None,
    *,
    test: bool = False,
) -> list[tuple[Change, Judgement]]:
    asks = [
        Ask(replace(base, **change.fields), change.is_search, only_if_starts=not test) for change in changes
    ]
    question = judge.ask(analysis, asks, runs if test else None, known=list(runs.learned) if runs else ())
    found = [(changes[best.request_id], best) for best in question.judgements(only_starting=True)]

    def cost(pair: tuple[Change, Judgement]) -> tuple[float, float]:
        change, best = pair
        extra = 0.2 * (best.account != was.account) + 0.1 * (best.asked_qos != was.asked_qos)
        return change.cost + extra * (
            change.kinds != ("account",)
        ) + best.wastes_accelerators, -best.cpus_free

    return sorted(found, key=cost)


def _best_of_each_kind(found: list[tuple[Change, Judgement]], most: int) -> list[tuple[Change, Judgement]]:
    seen: dict[tuple[str, ...], int] = {}
    kept = []
    for change, best in found:
        seen[change.kinds] = seen.get(change.kinds, 0) + 1
        if seen[change.kinds] <= (most if "queue" in change.kinds else 1):
            kept.append((change, best))
    return kept


def _describe(analysis: Analysis, change: Change, best: Judgement, was: Judgement) -> Row:
    words = list(change.words)
    if best.account != was.account and best.account:
        words.append(f"charge the {analysis.backend.account_term} {best.account}")
    if best.asked_qos != was.asked_qos and best.asked_qos:
        words.append(f"use the QOS {best.asked_qos}")
    flags = analysis.backend.write_flags(best.request, analysis.settings)
    return {
        "change": ", and ".join(words) or f"name the {analysis.backend.account_term}",
        "kinds": list(change.kinds),
        "queue": best.entry,
        **{key: getattr(best, key) for key in ("verdict", "outcome", "access")},
        "submit_flags": flags,
        "submit_line": judge.submit_line(analysis, best, flags),
    }


def propose(analysis: Analysis, best: Judgement, runs: DryRuns | None, *, may_move: bool = True) -> list[Row]:
    """Up to three fixes for a judged request: single changes if any will do, else pairs."""
    base = best.request
    own = _own_changes(analysis, base, best)
    moves = _moves(analysis, best)[: None if may_move else 1]
    found = _starters(analysis, base, best, own + moves, runs)
    if not found:
        pairs = sorted(
            (a + b for a, b in combinations(own, 2) if a.kinds != b.kinds), key=lambda change: change.cost
        )
        # The smallest of each kind is the likeliest to fit elsewhere, and all of them together the last resort.
        least = list(
            {change.kinds: change for change in sorted(own, key=lambda change: change.cost)}.values()
        )
        shrunk = [change for change in least if change.kinds not in (("reservation",), ("nodes",))]
        elsewhere = [move + change for move in moves for change in (own if move is moves[0] else least)]
        every = [sum(shrunk[1:], shrunk[0])] if len(shrunk) > 2 else []
        found = _starters(analysis, base, best, pairs[:_MOST_PAIRS] + elsewhere[:_MOST_PAIRS] + every, runs)
    if runs and found:
        shortlist = [change for change, _ in _best_of_each_kind(found, MOST_FIXES)[: 2 * MOST_FIXES]]
        found = [
            pair
            for pair in _starters(analysis, base, best, shortlist, runs, test=True)
            if pair[1].access != "refused"
        ]
    return [
        _describe(analysis, change, fixed, best)
        for change, fixed in _best_of_each_kind(found, 1)[:MOST_FIXES]
    ]
