"""`why`: one request or one waiting job, gate by gate."""

from dataclasses import replace

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import jobs
from nodetop.analyze.verdicts import dry_runs, fixes, judge, shape, where
from nodetop.analyze.verdicts.judge import Ask
from nodetop.collect.record import Row
from nodetop.collect.request import Refusal, Request
from nodetop.collect.units import write_clock
from nodetop.errors import UsageError
from nodetop.result import Result

GATES = ("queue", "access", "limits", "hardware", "room", "time")
_MOST_AHEAD = 10
_CHECKS = """
select name as subject, resource, measure, given as asked, used, capacity, outcome from _limit_checks
where way_id = ? and outcome is null order by (used + given) / capacity desc nulls last, name
"""
_AHEAD = """
select job_id, user_name as user, queue, priority, node_count, cpus, accelerators, expected_start_at,
    count(*) over () as total
from _jobs_ahead order by tier desc, priority desc, submitted_at, job_id limit ?
"""


def _histogram(reasons: dict[str, int]) -> list[str]:
    return [f"{wording.counted(nodes, 'node')}: {reason}" for reason, nodes in reasons.items()]


def _facts(analysis: Analysis, best: Row, place: Row) -> dict[str, list[str]]:
    """What each gate saw, whether or not it passed."""
    words, units = analysis.header, analysis.units
    route = f" forwards it to {place['destination']}, which" if place["destination"] else ""
    way = [f"{words['account_term']} {best['account']}"] * bool(best["account"]) + [
        f"QOS {best['qos']}"
    ] * bool(best["qos"])
    if best["qos"] != best["asked_qos"]:
        way[-1] += " (chosen by the site's submit filter)"
    how = {"confirmed": "confirmed by a dry run", "declared": "by the declared lists"}.get(
        best["access"], str(best["access"])
    )
    given = [wording.counted(best["node_count"], "node"), wording.counted(best["cpus_given"], "CPU")]
    given += [wording.quantity(best["memory_given"], "memory_bytes", None, units)] * bool(
        best["memory_given"]
    )
    given += [wording.counted(best["accelerators_given"], "GPU")] * bool(best["accelerators_given"])
    checks = [wording.limit_sentence(check, units) for check in analysis.rows(_CHECKS, [best["way_id"]])]
    seconds, window = best["walltime_seconds"], best["window_ahead"]
    timing = [f"it would be given {write_clock(seconds)}" if seconds else "it would have no time limit"]
    if window and best["stage"] == 5:
        what = (
            f"job {window['job_id']} is planned to start"
            if window["job_id"]
            else f"the reservation {window['reservation']} begins"
        )
        wait = int((window["starts_at"] - analysis.captured_at).total_seconds())
        timing.append(
            f"{what} in {write_clock(wait)}" if wait > 0 else what.replace("begins", "is in force") + " now"
        )
    return {
        "queue": [f"{words['queue_term']} {place['queue']}{route} accepts jobs and starts them"],
        "access": [", ".join([*way, how])],
        "limits": checks,
        "hardware": [
            f"it would hold {', '.join(given)}",
            f"{place['nodes_capable']} of {wording.counted(place['nodes_considered'], 'node')} could take part",
            *_histogram(place["hardware_reasons"]),
        ],
        "room": [
            f"{wording.counted(place['nodes_free'], 'node')} on offer now",
            *_histogram(place["blocked_reasons"]),
        ],
        "time": timing,
    }


def _gates(analysis: Analysis, best: Row, place: Row) -> list[Row]:
    facts = _facts(analysis, best, place)
    # A job that no node can hold never gets as far as room, nor one without room as far as time.
    unreached = {"room": best["stage"] < 2, "time": best["stage"] < 5}
    gates = []
    for gate in GATES:
        blockers = [blocker for blocker in place["blockers"] if blocker["gate"] == gate]
        is_failed = any(blocker["outcome"] != "unknown" for blocker in blockers)
        status = "failed" if is_failed else "unknown" if blockers or unreached.get(gate) else "passed"
        details = [] if blockers and gate in ("queue", "access") else facts[gate]
        if unreached.get(gate):
            details = [] if blockers else ["not reached, as an earlier gate fails"]
        lines = [blocker["detail"] for blocker in blockers] + details
        gates.append(
            {"gate": gate, "status": status, "details": lines or ["none binds it"], "blockers": blockers}
        )
    return gates


def why(
    analysis: Analysis,
    request: Request,
    *,
    declared: bool = False,
    job: Row | None = None,
    with_fixes: bool = True,
) -> Result:
    runs = judge.dry_runs_for(analysis, declared)
    judged = judge.judge(analysis, [Ask(request, job_id=job["job_id"] if job else None)], runs)
    if not judged:
        raise UsageError(
            f"{', '.join(request.queues)} only forwards jobs to itself; name a queue that runs them"
        )
    [best] = judged
    place = where.describe(analysis, best, where.estimates(analysis, judged).get(best["way_id"]))
    gates = _gates(analysis, best, place)
    ahead = analysis.rows(_AHEAD, [_MOST_AHEAD]) if job or best["outcome"] == "waits" else []
    body = place | {
        "request": shape.summary(request),
        "gates": gates,
        "fixes_sought": with_fixes,
        "job": job
        and {
            key: job[key]
            for key in ("job_id", "name", "state", "reason", "reason_plain", "expected_start_at")
        },
        "jobs_ahead_total": ahead[0]["total"] if ahead else 0,
        "jobs_ahead": [{key: value for key, value in row.items() if key != "total"} for row in ahead],
        "fixes": fixes.propose(analysis, best, runs) if with_fixes and best["outcome"] != "starts" else [],
    }
    caveats = dry_runs.declared_caveat(analysis, declared) + where.request_caveats(analysis, request)
    return analysis.result("why", body, caveats, int(best["outcome"] in where.NEVER))


def why_job(analysis: Analysis, job_id: str, *, declared: bool = False, with_fixes: bool = True) -> Result:
    """A waiting job is judged as its owner."""
    job = jobs.find(analysis, job_id)
    if job is None:
        hidden = next((f" ({gap['detail']})" for gap in analysis.gaps if gap["fact"] == "jobs"), "")
        raise UsageError(
            f"{job_id!r} is neither a file nor an unfinished job{hidden}; `nodetop jobs` lists yours"
        )
    if job["state"] not in ("pending", "held"):
        raise UsageError(
            f"job {job['job_id']} is {job['scheduler_state'] or job['state']}, not waiting; try `nodetop jobs`"
        )
    owner = (
        analysis
        if job["user_name"] in (None, analysis.user)
        else replace(analysis, viewer=job["user_name"], recorded_access=[])
    )
    request = owner.backend.read_flags(job["flags"], owner.settings)
    if owner is not analysis:
        owner.database.bind("_viewer", [{"user_name": owner.user, "job_group": job["group_name"]}])
    if job["state"] == "held" and not any(refusal.outcome == "waits" for refusal in request.refusals):
        request = replace(request, refusals=(*request.refusals, Refusal("HELD", "it is held", "waits")))
    if not job["flags"]:
        queues = tuple(shape.listed([job["queue"] or ""]))
        request = replace(
            request, queues=queues, unmodelled=("its request, which this listing does not give,",)
        )
    result = why(owner, request, declared=declared, job=job, with_fixes=with_fixes)
    if result.body["starts_now"] and job["reason"] and not job["is_contending"]:
        # The scheduler knows of something that no listing shows, and its word outranks our reckoning.
        passed_over = Refusal("PASSED_OVER", "the scheduler did not start it at its last pass", "waits")
        return why(
            owner, replace(request, refusals=(passed_over,)), declared=declared, job=job, with_fixes=False
        )
    return result
