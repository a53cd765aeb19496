"""`where`: a shape against every queue."""

from collections.abc import Sequence
from dataclasses import replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import dry_runs, fixes, holders, judge, lines, sentences, shape
from nodetop.analyze.verdicts.judge import Ask, Question
from nodetop.analyze.verdicts.judgement import NEVER, Finding, Judgement
from nodetop.analyze.verdicts.outlook import Outlook, soonest_first
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.result import Result

RULED_OUT = ("BLOCKED", "WRONG HW")


def searches(analysis: Analysis, request: Request, accounts: Sequence[str] = ()) -> list[Ask]:
    names = request.queues or [
        name for name, queue in analysis.queues.items() if queue["is_searched"] and not queue["is_route_only"]
    ]
    return [Ask(replace(request, queues=(name,)), is_search=True, accounts=accounts) for name in names]


def estimates(question: Question, judged: Sequence[Judgement]) -> dict[int, Row]:
    """The rows of `_estimates`, by candidate."""
    if not any(best.outcome == "waits" and best.verdict == "QUEUE" for best in judged):
        return {}
    return {row["candidate_id"]: row for row in question.rows("select * from _estimates")}


def describe_blocker(analysis: Analysis, blocker: Finding) -> Row:
    """`holders.add` fills in the jobs."""
    numbers = ("code", "gate", "outcome", "resource", "asked", "used", "capacity")
    return {key: getattr(blocker, key) for key in numbers} | {
        "detail": sentences.sentence(blocker, analysis.header, analysis.units),
        "limit": blocker.subject if blocker.measure else None,
        "fatal": blocker.outcome in NEVER,
        "holders": [],
        "holder_jobs": [],
        "holders_total": 0,
        "enough_end_at": None,
    }


def describe(analysis: Analysis, best: Judgement, estimate: Row | None) -> Row:
    """What `where` and `why` both say of a judged request."""
    ours = estimate["earliest_start"] if estimate and not best.awaits_release else None
    blockers = [describe_blocker(analysis, blocker) for blocker in best.blockers]
    for blocker in blockers:
        if estimate and blocker["code"] == "NO_ROOM":
            blocker["enough_end_at"] = estimate["room_at"]
    # A dry run's estimate knows nothing of limits, and one of "now" for a job that waits is plainly wrong.
    theirs = (
        best.predicted_start if best.verdict in ("QUEUE", "NO ANSWER") and best.outcome not in NEVER else None
    )
    theirs = theirs if theirs and (theirs - analysis.captured_at).total_seconds() > 120 else None
    earliest = analysis.captured_at if best.outcome == "starts" else ours or theirs
    return {
        "queue": best.entry,
        "destination": best.queue if best.queue != best.entry else None,
        "verdict": best.verdict,
        "outcome": best.outcome,
        "access": best.access,
        "access_age_seconds": best.access_age_seconds,
        "account": best.account,
        "qos": best.qos,
        "starts_now": best.outcome == "starts",
        "blockers": blockers,
        "nodes_free": best.nodes_free,
        "some_free_nodes": best.some_free_nodes,
        "nodes_capable": best.nodes_capable,
        "nodes_considered": best.nodes_considered,
        "nodes_unverified": len(best.unverified_nodes),
        "unverified_node_names": sorted(best.unverified_nodes),
        "hardware_reasons": {why.reason: why.nodes for why in best.reasons if why.is_lasting},
        "blocked_reasons": {why.reason: why.nodes for why in best.reasons if not why.is_lasting},
        "earliest_start": earliest,
        "start_from_scheduler": earliest is not None and earliest is theirs,
        "scheduler_estimate": theirs,
        "may_preempt": best.may_preempt and best.outcome == "starts",
        "on_slices": best.on_slices,
        **lines.submission(analysis, best),
    }


def request_caveats(analysis: Analysis, request: Request) -> list[str]:
    caveats = [f"not modelled, and could change placement: {', '.join(request.unmodelled)}"] * bool(
        request.unmodelled
    )
    caveats += request.notes
    if request.excluded_nodes and not analysis.backend.excludes_hosts:
        caveats.append(
            f"{analysis.backend.submit_command} cannot exclude hosts, so the submit line leaves that out"
        )
    return caveats + [f"ignored, as they do not affect placement: {', '.join(request.ignored)}"] * bool(
        request.ignored
    )


def _has_scripts_queue(analysis: Analysis, request: Request) -> bool:
    """Whether the search is narrowed by a directive, which the user may have forgotten."""
    command, backend = request.command, analysis.backend
    if not (request.queues and command and command.text):
        return False
    return backend.read_script(command.text, (), analysis.settings).queues == request.queues


def where(
    analysis: Analysis,
    request: Request,
    *,
    accounts: Sequence[str] = (),
    declared: bool = False,
    show_all: bool = False,
    with_fix: bool = True,
    answers: Sequence[Row] = (),
) -> Result:
    """`answers` are dry runs that were already made, by `access.confirm`."""
    runs, asks = judge.dry_runs_for(analysis, declared), searches(analysis, request, accounts)
    question = judge.ask(analysis, asks, known=dry_runs.lasting(answers)).confirm(runs, by_queue=True)
    judged = {best.request_id: best for best in question.judgements()}
    ours = estimates(question, list(judged.values()))
    order = question.rows("select * from _queue_ranking order by place")
    ranked = [judged[row["request_id"]] for row in order]
    outlook = Outlook(analysis)
    forecasts = outlook.forecasts(question, ranked)
    described = {
        best.candidate_id: describe(analysis, best, ours.get(best.candidate_id))
        | {"forecast": forecasts.get(best.candidate_id)}
        | {"dedicated": row["dedicated"], "accelerator_models": row["accelerator_models"] or {}}
        for best, row in zip(ranked, order, strict=True)
    }
    holders.add(question.rows, described)
    placements = soonest_first(list(described.values()))
    hopeful = [place for place in placements if place["verdict"] not in RULED_OUT]
    shown = placements if show_all or request.queues else hopeful or placements
    caveats = dry_runs.declared_caveat(analysis, declared) + request_caveats(analysis, request)
    caveats += dry_runs.untested_caveat(analysis, question.answers) + outlook.past.notes
    if not placements:
        caveats.append(f"no {analysis.backend.queue_term} is listed, so there is nowhere to judge")
    elsewhere = []
    if _has_scripts_queue(analysis, request):
        named = f"{analysis.backend.queue_term} {', '.join(request.queues)}"
        caveats.insert(0, f"only the script's {named} is ranked; -q names others")
        elsewhere = fixes.elsewhere(analysis, ranked[0], request.queues, runs) if with_fix and ranked else []
    best_fix, has_cards = None, any(best.outcome not in NEVER and not best.on_slices for best in ranked)
    if with_fix and not any(
        best.outcome == "starts" and not (best.on_slices and has_cards) for best in ranked
    ):
        nearest = sorted(
            (best for best in ranked if best.verdict != "BLOCKED"), key=lambda best: -best.tests_passed
        )
        proposals = (fixes.propose(analysis, best, runs, may_move=False) for best in nearest[:2])
        best_fix = next((found[0] for found in proposals if found), None)
    hidden = [] if shown is placements else [place["verdict"] for place in placements]
    body = {
        "request": shape.summary(request),
        "considered": len(placements),
        "placements": shown,
        "ruled_out": {verdict: hidden.count(verdict) for verdict in RULED_OUT if verdict in hidden},
        "best_fix": best_fix,
        "elsewhere": elsewhere,
    }
    return analysis.result(
        "where", body, caveats, int(all(place["outcome"] in NEVER for place in placements))
    )
