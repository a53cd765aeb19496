"""`why`: one request or one waiting job, gate by gate."""

from dataclasses import replace

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import arrays, dry_runs, fixes, gates, holders, judge, parts, shape, where
from nodetop.analyze.verdicts.judge import Ask
from nodetop.analyze.verdicts.judgement import NEVER
from nodetop.analyze.verdicts.outlook import Outlook
from nodetop.collect.record import Row
from nodetop.collect.request import Refusal, Request
from nodetop.errors import UsageError
from nodetop.result import Result

PASSED_OVER = Refusal("PASSED_OVER", "the scheduler did not start it at its last pass", "waits")
_MOST_AHEAD = 10
_AHEAD = """
select job_id, user_name as user, queue, priority, node_count, cpus, accelerators, expected_start_at,
    count(*) over () as total
from _jobs_ahead order by position limit ?
"""


def why(
    analysis: Analysis,
    request: Request,
    *,
    declared: bool = False,
    job: Row | None = None,
    with_fixes: bool = True,
) -> Result:
    runs = judge.dry_runs_for(analysis, declared)
    if request.parts:
        # A fix would be for the first component alone.
        request, with_fixes = parts.joined(analysis, request, runs), False
    question = judge.ask(analysis, [Ask(request, job_id=job["job_id"] if job else None)], runs)
    judged = question.judgements()
    if not judged:
        raise UsageError(
            f"{', '.join(request.queues)} only forwards jobs to itself; name a queue that runs them"
        )
    [best] = judged
    place = where.describe(analysis, best, where.estimates(question, judged).get(best.candidate_id))
    ahead = question.rows(_AHEAD, [_MOST_AHEAD]) if job or best.outcome == "waits" else []
    holders.add(question.rows, {best.candidate_id: place})
    outlook = Outlook(analysis)
    body: Row = place | {
        "forecast": outlook.forecasts(question, judged, job).get(best.candidate_id),
        "array": arrays.describe(question, best, job),
        "run": None,
        "timeline": [],
        "request": shape.summary(request),
        "gates": gates.describe(analysis, question, best, place),
        "fixes_sought": with_fixes,
        "job": job
        and {
            key: job[key]
            for key in ("job_id", "name", "state", "reason", "reason_plain", "expected_start_at")
        },
        "jobs_ahead_total": ahead[0]["total"] if ahead else 0,
        "jobs_ahead": [{key: value for key, value in row.items() if key != "total"} for row in ahead],
        "fixes": fixes.propose(analysis, best, runs, job=job)
        if with_fixes and best.outcome != "starts"
        else [],
    }
    caveats = dry_runs.declared_caveat(analysis, declared) + where.request_caveats(analysis, best.request)
    caveats += dry_runs.hazard_caveats(question.answers)
    if with_fixes and body["forecast"]:
        body["fixes"] += fixes.sooner(analysis, best, outlook, body["forecast"], job)
    return analysis.result("why", body, caveats + outlook.past.notes, int(best.outcome in NEVER))


def is_passed_over(job: Row) -> bool:
    """For a job that we find nothing to hold: the scheduler knows of something that no listing shows."""
    return bool(job["reason"] and not job["is_contending"])


def request_of(owner: Analysis, job: Row) -> Request:
    """What a waiting job asks for."""
    queues = tuple(shape.listed([job["queue"] or ""]))
    try:
        request = owner.backend.read_flags(job["flags"], owner.settings)
    except UsageError:
        request = Request(
            queues=queues, unmodelled=("its request, which could not be read from the listing,",)
        )
    if job["state"] == "held" and not any(refusal.outcome == "waits" for refusal in request.refusals):
        request = replace(request, refusals=(*request.refusals, Refusal("HELD", "it is held", "waits")))
    if not job["flags"]:
        request = replace(
            request, queues=queues, unmodelled=("its request, which this listing does not give,",)
        )
    return request


def _starts_unchanged(owner: Analysis, request: Request, job: Row) -> bool:
    """The scheduler's word is about the real cluster, so under --if it counts only if the change is beside the point."""
    if not owner.changes:
        return True
    judged = judge.judge(replace(owner, changes=[]), [Ask(request, job_id=job["job_id"])])
    return any(best.outcome == "starts" for best in judged)


def why_job(analysis: Analysis, job_id: str, *, declared: bool = False, with_fixes: bool = True) -> Result:
    """A waiting job is judged as its owner."""
    job = job_ids.find(analysis, job_id)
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
        else replace(analysis, viewer=job["user_name"], viewer_group=job["group_name"], recorded_access=[])
    )
    request = request_of(owner, job)
    result = why(owner, request, declared=declared, job=job, with_fixes=with_fixes)
    if result.body["starts_now"] and is_passed_over(job) and _starts_unchanged(owner, request, job):
        return why(
            owner, replace(request, refusals=(PASSED_OVER,)), declared=declared, job=job, with_fixes=False
        )
    return result
