"""`where` and `check`: a shape against every queue."""

from collections.abc import Sequence
from dataclasses import replace

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import dry_runs, fixes, judge, shape
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.judge import Ask
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.errors import UsageError
from nodetop.result import Result

NEVER = ("stuck", "rejected")
_RULED_OUT = ("BLOCKED", "WRONG HW")
# Among equal verdicts: no GPUs held idle, whole cards before slices, shared queues, the default account, room.
_ORDER = """
select b.request_id, d.queue is not null as dedicated, m.accelerator_models
from _best as b left join _queue_models as m using (queue) left join _dedicated as d on b.entry = d.queue
order by _outcome_rank(outcome), _verdict_rank(verdict), access != 'confirmed', wastes_accelerators,
    accelerators_given > 0 and len(list_filter(map_keys(m.accelerator_models), lambda name: name not like '% slice')) = 0,
    dedicated and access != 'confirmed', departures > 0, cpus_free desc, entry
"""


def searches(analysis: Analysis, request: Request, accounts: Sequence[str] = ()) -> list[Ask]:
    names = request.queues or [name for name, queue in analysis.queues.items() if not queue["is_route_only"]]
    return [Ask(replace(request, queues=(name,)), is_search=True, accounts=accounts) for name in names]


def estimates(analysis: Analysis, judged: Sequence[Row]) -> dict[int, object]:
    if not any(best["outcome"] == "waits" and best["verdict"] == "QUEUE" for best in judged):
        return {}
    return {row["way_id"]: row["earliest_start"] for row in analysis.rows("select * from _estimates")}


def describe(analysis: Analysis, best: Row, ours: object) -> Row:
    """What `where` and `why` both say of a judged request."""
    header, can_run = analysis.header, best["outcome"] not in NEVER
    numbers = ("code", "gate", "outcome", "resource", "asked", "used", "capacity")
    blockers = [
        {key: blocker[key] for key in numbers}
        | {
            "detail": wording.sentence(blocker, header, analysis.units),
            "limit": blocker["subject"] if blocker["measure"] else None,
            "fatal": blocker["outcome"] in NEVER,
        }
        for blocker in best["blockers"]
    ]
    # A dry run's estimate knows nothing of limits, and one of "now" for a job that waits is plainly wrong.
    theirs = best["predicted_start"] if best["verdict"] in ("QUEUE", "NO ANSWER") and can_run else None
    theirs = theirs if theirs and (theirs - analysis.captured_at).total_seconds() > 120 else None
    earliest = analysis.captured_at if best["outcome"] == "starts" else ours or theirs
    reasons = best["reasons"] or []
    flags = analysis.backend.write_flags(best["request"], analysis.settings)
    return {
        "queue": best["entry"],
        "destination": best["queue"] if best["is_routed"] else None,
        **{
            key: best[key] for key in ("verdict", "outcome", "access", "access_age_seconds", "account", "qos")
        },
        "starts_now": best["outcome"] == "starts",
        "blockers": blockers,
        "nodes_free": int(best["nodes_free"]),
        "some_free_nodes": best["some_free_nodes"] or [],
        "nodes_capable": int(best["nodes_capable"]),
        "nodes_considered": best["nodes_considered"] or 0,
        "nodes_unverified": len(best["unverified_nodes"] or ()),
        "unverified_node_names": sorted(best["unverified_nodes"] or ()),
        "hardware_reasons": {row["reason"]: row["nodes"] for row in reasons if row["is_lasting"]},
        "blocked_reasons": {row["reason"]: row["nodes"] for row in reasons if not row["is_lasting"]},
        "earliest_start": earliest,
        "start_from_scheduler": earliest is not None and earliest is theirs,
        "scheduler_estimate": theirs,
        "may_preempt": bool(best["may_preempt"]) and best["outcome"] == "starts",
        "submit_flags": flags,
        "submit_line": judge.submit_line(analysis, best, flags),
    }


def request_caveats(analysis: Analysis, request: Request) -> list[str]:
    caveats = [f"not modelled, and could change placement: {', '.join(request.unmodelled)}"] * bool(
        request.unmodelled
    )
    if request.excluded_nodes and not analysis.backend.excludes_hosts:
        caveats.append(
            f"{analysis.backend.submit_command} cannot exclude hosts, so the submit line leaves that out"
        )
    return caveats + [f"took no part, as they do not affect placement: {', '.join(request.ignored)}"] * bool(
        request.ignored
    )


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
    judged = {
        best["request_id"]: best
        for best in judge.judge(analysis, asks, runs, known=dry_runs.lasting(answers))
    }
    ours, order = estimates(analysis, list(judged.values())), analysis.rows(_ORDER)
    ranked = [judged[row["request_id"]] for row in order]
    placements = [
        describe(analysis, best, ours.get(best["way_id"]))
        | {"dedicated": row["dedicated"], "accelerator_models": row["accelerator_models"] or {}}
        for best, row in zip(ranked, order, strict=True)
    ]
    hopeful = [place for place in placements if place["verdict"] not in _RULED_OUT]
    shown = placements if show_all or request.queues else hopeful or placements
    caveats = dry_runs.declared_caveat(analysis, declared) + request_caveats(analysis, request)
    if not placements:
        caveats.append(f"no {analysis.backend.queue_term} is listed, so there is nowhere to judge")
    best_fix = None
    if with_fix and not any(place["starts_now"] for place in placements):
        nearest = sorted(
            (best for best in ranked if best["verdict"] != "BLOCKED"), key=lambda best: -best["stage"]
        )
        proposals = (fixes.propose(analysis, best, runs, may_move=False) for best in nearest[:2])
        best_fix = next((found[0] for found in proposals if found), None)
    hidden = [] if shown is placements else [place["verdict"] for place in placements]
    body = {
        "request": shape.summary(request),
        "considered": len(placements),
        "placements": shown,
        "ruled_out": {verdict: hidden.count(verdict) for verdict in _RULED_OUT if verdict in hidden},
        "best_fix": best_fix,
    }
    return analysis.result(
        "where", body, caveats, int(all(place["outcome"] in NEVER for place in placements))
    )


def _checked(answer: Row, place: Row) -> Row:
    said = answer.get("said")
    is_allowed = answer["answer"] == "accepted"
    can_run = is_allowed and place["outcome"] not in NEVER
    return {
        "allowed": is_allowed,
        "answer": {"denied": "refused", "unasked": "unanswered"}.get(answer["answer"], answer["answer"]),
        "category": answer["category"],
        "reason": answer["reason"],
        "account": answer["account"],
        "filter_verdict": said and said.filter_verdict,
        "effective_qos": said and said.effective_qos,
        "predicted_start": said.predicted_start if said and can_run else None,
        "predicted_nodes": said.predicted_nodes if said and can_run else None,
        **{key: place[key] for key in ("verdict", "outcome", "blockers")},
    }


def check(analysis: Analysis, request: Request, *, accounts: Sequence[str] = ()) -> Result:
    """The dry run itself, asked afresh, beside what the listings say will really happen."""
    if reason := analysis.why_no_dry_run:
        raise UsageError(f"{reason}; `nodetop where` answers from the listings")
    asks = searches(analysis, request, accounts)
    dry_runs.bind(analysis, [])
    binding = judge.bind_asks(analysis, asks)
    lanes = judge.lanes(analysis, asks, binding, [] if request.queues else ["BLOCKED"])
    answers = DryRuns(analysis, remember=False).ask(lanes or judge.lanes(analysis, asks, binding, []))
    judge.apply_answers(analysis, binding, answers)
    places = {
        best["queue"]: describe(analysis, best, None) for best in judge.read_best(analysis, asks, binding)
    }
    # The most telling answer stands for a queue: one account that was not answered leaves it open.
    telling = sorted(
        answers, key=lambda a: ["denied", "refused", "unasked", "unanswered", "accepted"].index(a["answer"])
    )
    queues = dict(sorted({a["queue"]: _checked(a, places[a["queue"]]) for a in telling}.items()))
    not_covered = ["--needs"] * bool(request.needs) + ["--gpu-mem"] * bool(request.accelerator_memory_bytes)
    not_covered += [*request.unmodelled, *request.ignored]
    not_covered += sorted(
        {flag for answer in answers if "said" in answer for flag in answer["said"].left_out}
    )
    if request.tolerates and not analysis.backend.dry_run_rewrites:
        not_covered.append("--tolerates")
    body = {
        "request": shape.summary(request),
        "asked": len(queues),
        "accepted": sum(queue["allowed"] for queue in queues.values()),
        "unanswered": sum(queue["answer"] == "unanswered" for queue in queues.values()),
        "not_asked": len(asks) - len(queues),
        "not_covered": not_covered,
        "filter_scheduler_disagreements": [
            name
            for name, queue in queues.items()
            if queue["filter_verdict"] == "passed" and not queue["allowed"]
        ],
        "queues": queues,
    }
    return analysis.result("check", body, exit_status=int(not body["accepted"]))
