"""A heterogeneous job. Its components start together or not at all, each on nodes of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import judge, where
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.request import Refusal, Request

_DOUBT = "--hetjob"
# By gate: a code that a refusal can have, and that belongs to that gate.
_CODES = {"hardware": "UNAVAILABLE_RESOURCE", "limits": "QUOTA_LIMIT", "room": "NO_ROOM"}
_NODES = """
select candidate_id, flatten(list(nodes) filter (where is_suited)) as suited,
    flatten(list(nodes) filter (where is_free)) as free
from _best_nodes group by candidate_id
"""
Wish = tuple[set[str], float]  # The nodes that a component could take, and how many it needs.


def _of_others(analysis: Analysis, judged: Sequence[Judgement]) -> Iterator[Refusal]:
    for best in judged[1:]:
        for blocker in best.blockers:
            detail = where.describe_blocker(analysis, blocker)["detail"]
            code = _CODES.get(blocker.gate, blocker.code)
            yield Refusal(code, f"component {best.request_id}: {detail}", blocker.outcome or "unknown")


def _wish(best: Judgement, nodes: Sequence[str]) -> Wish:
    named = best.request.required_nodes
    return set(named if len(named) >= best.node_count else nodes), best.node_count


def _are_too_few(wishes: Sequence[Wish]) -> bool:
    return any(sum(count for others, count in wishes if others <= nodes) > len(nodes) for nodes, _ in wishes)


def _may_be_taken(wishes: Sequence[Wish]) -> bool:
    """Each takes its nodes in turn, without regard to those that a later one needs."""
    return any(
        count + sum(min(taken, len(nodes & others)) for others, taken in wishes[:number]) > len(nodes)
        for number, (nodes, count) in enumerate(wishes)
    )


def _of_nodes(question: judge.Question, judged: Sequence[Judgement]) -> Iterator[Refusal]:
    rows = {row["candidate_id"]: row for row in question.rows(_NODES)}
    suited, free = (
        [_wish(best, rows.get(best.candidate_id, {}).get(kind) or ()) for best in judged]
        for kind in ("suited", "free")
    )
    if all(best.outcome in ("starts", "waits") for best in judged) and _are_too_few(suited):
        yield Refusal(
            "UNAVAILABLE_RESOURCE", "there are too few nodes to give each component its own", "stuck"
        )
    elif all(best.outcome == "starts" for best in judged) and _may_be_taken(free):
        yield Refusal("NO_ROOM", "too few nodes are free to give each component its own", "waits")


def _of_limits(question: judge.Question) -> Iterator[Refusal]:
    for row in question.rows("select name, joint_outcome as outcome from _joint_limits order by name"):
        yield Refusal("QUOTA_LIMIT", f"its components together are over {row['name']}", row["outcome"])


def joined(analysis: Analysis, request: Request, runs: DryRuns | None) -> Request:
    """The first component, held by whatever holds the others, or all of them together."""
    first = replace(request, unmodelled=tuple(name for name in request.unmodelled if name != _DOUBT))
    question = judge.ask(analysis, [judge.Ask(one) for one in (first, *request.parts)], runs)
    judged = question.judgements()
    held = [*_of_others(analysis, judged), *_of_limits(question), *_of_nodes(question, judged)]
    note = f"this shows component 0 of {request.part_count}; the outcome is for all of them"
    return replace(first, refusals=(*first.refusals, *held), notes=(*first.notes, note))
