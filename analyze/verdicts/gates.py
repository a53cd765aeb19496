"""The six gates that `why` shows: what each saw, and whether the job passed it."""

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import sentences
from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import Finding, Judgement
from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.collect.units import write_clock

GATES = ("queue", "access", "limits", "hardware", "room", "time")
_MOST_PLANS = 3
_KEPT_LIMITS = """
select name as subject, resource, measure, given as asked, used, capacity from _candidate_limits
where candidate_id = ? and outcome is null order by (used + given) / capacity desc nulls last, name
"""
_ACCESS = {"confirmed": "confirmed by a dry run", "declared": "allowed by the access lists; not tested"}
# A job that no node can hold never gets as far as room, nor one without room as far as time.
_NOT_REACHED = {
    "room": ("hardware", "node limits"),
    "time": ("hardware", "node limits", "up", "free", "node usage"),
}


def _histogram(reasons: dict[str, int]) -> list[str]:
    """A long queue may have a plan for each free node, so more than a few plans share a line."""
    plans = [reason for reason in reasons if reason.startswith("kept for job ")]
    if len(plans) > _MOST_PLANS:
        together = {f"kept for {len(plans)} jobs ahead of it": sum(map(reasons.__getitem__, plans))}
        reasons = together | {reason: nodes for reason, nodes in reasons.items() if reason not in plans}
    return [f"{counted(nodes, 'node')}: {reason}" for reason, nodes in reasons.items()]


def _access(analysis: Analysis, best: Judgement) -> str:
    words = [f"{analysis.backend.account_term} {best.account}"] * bool(best.account)
    if best.qos:
        words.append(
            f"QOS {best.qos}" + " (chosen by the site's submit filter)" * (best.qos != best.asked_qos)
        )
    return ", ".join([*words, _ACCESS.get(best.access, best.access)])


def _given(analysis: Analysis, best: Judgement) -> str:
    given = [counted(best.node_count, "node"), counted(best.cpus_given, "CPU")]
    given += [wording.quantity(best.memory_given, "memory_bytes", None, analysis.units)] * bool(
        best.memory_given
    )
    given += [counted(best.accelerators_given, "GPU")] * bool(best.accelerators_given)
    return f"it would hold {', '.join(given)}"


def _timing(analysis: Analysis, best: Judgement) -> list[str]:
    seconds, window = best.walltime_seconds, best.window_ahead
    lines = [f"it would be given {write_clock(seconds)}" if seconds else "it would have no time limit"]
    if window and best.failed_test == "time":
        wait = int(((window.starts_at or analysis.captured_at) - analysis.captured_at).total_seconds())
        when = f"in {write_clock(wait)}" if wait > 0 else "now"
        if window.job_id:
            lines.append(f"job {window.job_id} is planned to start {when}")
        elif window.reservation:
            lines.append(
                f"the reservation {window.reservation} {'begins' if wait > 0 else 'is in force'} {when}"
            )
        else:
            lines.append(f"the nodes are {window.reason} {when}")
    return lines


def _seen(analysis: Analysis, question: Question, best: Judgement, place: Row) -> dict[str, list[str]]:
    route = f" forwards it to {best.queue}, which" if best.is_routed else ""
    limits = question.rows(_KEPT_LIMITS, [best.candidate_id])
    capable = f"{best.nodes_capable} of {counted(best.nodes_considered, 'node')}"
    return {
        "queue": [f"{analysis.backend.queue_term} {best.entry}{route} accepts jobs and starts them"],
        "access": [_access(analysis, best)],
        "limits": [sentences.limit_sentence(Finding(**limit), analysis.units) for limit in limits],
        "hardware": [
            _given(analysis, best),
            f"{capable} {'has' if best.nodes_capable == 1 else 'have'} the right hardware",
            *_histogram(place["hardware_reasons"]),
        ],
        "room": [
            f"{counted(best.nodes_free, 'node')} free for it now",
            *_histogram(place["blocked_reasons"]),
        ],
        "time": _timing(analysis, best),
    }


def _without_data(analysis: Analysis, best: Judgement, seen: dict[str, list[str]]) -> dict[str, list[str]]:
    """The gates that cannot be said to pass, because some of what they look at is missing."""
    missing = {gap["fact"] for gap in analysis.gaps}
    blind = {}
    if not best.nodes_considered:
        blind["hardware"] = ["no node is listed for it"]
    if "limits" in missing:
        blind["limits"] = [
            *seen["limits"],
            f"{'other' if seen['limits'] else 'the'} limits could not be read",
        ]
    if "access" in missing and best.access != "confirmed":
        blind["access"] = [f"{seen['access'][0]}; some lists could not be read"]
    return blind


def describe(analysis: Analysis, question: Question, best: Judgement, place: Row) -> list[Row]:
    seen = _seen(analysis, question, best, place)
    undecided = _without_data(analysis, best, seen) | {
        gate: ["not reached, as an earlier gate fails"]
        for gate, tests in _NOT_REACHED.items()
        if best.failed_test in tests
    }
    gates = []
    for gate in GATES:
        blockers = [blocker for blocker in place["blockers"] if blocker["gate"] == gate]
        lines = [blocker["detail"] for blocker in blockers]
        if any(blocker["outcome"] != "unknown" for blocker in blockers):
            status = "failed"
        else:
            status = "unknown" if blockers or gate in undecided else "passed"
        if not blockers:
            lines = undecided.get(gate, seen[gate])
        elif gate == "limits" or gate not in ("queue", "access", *undecided):
            lines += seen[gate]
        gates.append(
            {"gate": gate, "status": status, "details": lines or ["no limit applies"], "blockers": blockers}
        )
    return gates
