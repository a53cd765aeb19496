"""`why JOBID`: a job's present verdict if it waits, and what held it in each stored snapshot."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.forecast.past import SIMULATED
from nodetop.analyze.history import job_runs
from nodetop.analyze.sources.history import History
from nodetop.analyze.verdicts import holders, where, why
from nodetop.analyze.verdicts.inputs import Ask
from nodetop.analyze.verdicts.judgement import Finding
from nodetop.collect.record import Row
from nodetop.collect.store.days import usual_interval
from nodetop.result import Result

# Snapshots times their jobs and nodes: how many rows are judged, at the most.
_WORK, _FEWEST_JUDGED, _MOST_JUDGED = 300_000, 12, 200
_SIZE = "select (select count(*) from jobs) + (select count(*) from nodes) + 1 as rows"
_JUDGED = """
select candidate_id, snapshot_id, verdict, outcome, coalesce(blockers, []) as blockers
from _best left join _best_blockers using (candidate_id)
"""
_NO_VERDICT: Row = dict.fromkeys(("verdict", "outcome", "access", "forecast", "array"))
_NO_VERDICT |= {"starts_now": False, "blockers": [], "gates": [], "fixes": []}


def _picked(seen: list[Row], most: int) -> list[Row]:
    """Both sides of each change in the scheduler's reason, and then an even spread."""

    def spread(places: Sequence[int], count: int) -> set[int]:
        return {places[turn * (len(places) - 1) // (count - 1)] for turn in range(count)} if places else set()

    if len(seen) <= most:
        return seen
    changes = [at for at, (old, new) in enumerate(pairwise(seen)) if old["reason"] != new["reason"]]
    places = {at + side for at in spread(changes, most // 3) for side in (0, 1)}
    return [seen[at] for at in sorted(places | spread(range(len(seen)), most - len(places)))]


def _judged(analysis: Analysis, history: History, seen: list[Row]) -> list[Row]:
    """One step for each of these snapshots."""
    from nodetop.analyze.history.outcomes import asking

    jobs = {job["snapshot_id"]: job for job in seen}
    asks = {key: [Ask(why.request_of(analysis, job), job_id=job["job_id"])] for key, job in jobs.items()}
    history.viewer = seen[-1]["user_name"] or analysis.user
    with asking(history.subset(jobs), asks, job_group=seen[-1]["group_name"]) as database:
        found = {row["candidate_id"]: row for row in database.rows(_JUDGED)}
        for row in found.values():
            findings = [Finding(**blocker) for blocker in row["blockers"]]
            if row["outcome"] == "starts" and why.is_passed_over(jobs[row["snapshot_id"]]):
                row |= {"verdict": "QUEUE", "outcome": "waits"}
                findings = [
                    Finding(why.PASSED_OVER.code, gate="time", outcome="waits", note=why.PASSED_OVER.detail)
                ]
            row["blockers"] = [where.describe_blocker(analysis, finding) for finding in findings]
        holders.add(database.rows, found)
    steps = [
        _step(row, jobs[row["snapshot_id"]], jobs[row["snapshot_id"]]["captured_at"])
        for row in found.values()
    ]
    return sorted(steps, key=lambda step: step["from"])


def _step(judged: Row, job: Row, at: datetime) -> Row:
    own = {key: judged[key] for key in ("verdict", "outcome", "blockers")}
    return {"from": at, "until": at, **own, "reason": job["reason"]}


def _causes(step: Row) -> object:
    return step["verdict"], {(blocker["code"], blocker["limit"]) for blocker in step["blockers"]}


def _joined(steps: list[Row], end: datetime | None, blind: list[tuple[datetime, datetime]]) -> list[Row]:
    """Steps with the same causes become one, with the holders of all. None spans a `blind` stretch."""
    joined: list[Row] = []
    for step, following in zip(steps, [*(step["from"] for step in steps[1:]), end], strict=True):
        until = max(following or step["from"], step["from"])
        until = min([until, *(max(first, step["from"]) for first, last in blind if step["from"] < last)])
        if joined and joined[-1]["until"] == step["from"] and _causes(joined[-1]) == _causes(step):
            joined[-1]["until"] = until
            joined[-1]["reason"] = step["reason"]
            joined[-1]["blockers"] = [holders.pooled(old, step["blockers"]) for old in joined[-1]["blockers"]]
        else:
            joined.append(step | {"until": until})
    return joined


def _blind(history: History, end: datetime) -> list[tuple[datetime, datetime]]:
    """The stretches in which nothing was collected, or the cluster could not be read."""
    longest = max(3 * (usual_interval(history.entries) or timedelta()), timedelta(hours=1))
    times = [*(entry.captured_at for entry in history.entries if not entry.is_outage), end]
    return [(first, last) for first, last in pairwise(times) if last - first > longest]


def _timeline(analysis: Analysis, run: Row, job_id: str, present: Row | None) -> tuple[list[Row], list[str]]:
    """`present` is the step of a job that still waits."""
    now = analysis.captured_at
    end = min(run["started_at"] or run["ended_at"] or now, now)
    history = job_runs.snapshots(analysis, run["submitted_at"] or now - timedelta(days=7), end)
    seen = [job for job in job_runs.sightings(history, job_id) if job["state"] in ("pending", "held")]
    if not seen:
        return [], history.notes
    most = min(max(_WORK // analysis.rows(_SIZE)[0]["rows"], _FEWEST_JUDGED), _MOST_JUDGED)
    steps = _judged(analysis, history, picked := _picked(seen, most)) + ([present] if present else [])
    is_end_known = present or run["started_at"] or run["ended_at"]
    blind = _blind(history, end) if is_end_known else _blind(history, seen[-1]["captured_at"])
    notes = [f"the timeline rests on {len(picked)} of the {len(seen):,} snapshots that list it"] * (
        picked != seen
    )
    notes += ["the timeline skips times of which the store has no snapshot"] * bool(blind)
    return _joined(steps, end if is_end_known else None, blind), notes + history.notes


def past_job(analysis: Analysis, job_id: str) -> Result | None:
    """The story of a job that no longer waits. None if it waits, or the store has not seen it."""
    job = job_ids.find(analysis, job_id)
    if not job_runs.has_store(analysis) or (job and job["state"] in ("pending", "held")):
        return None
    run = job_runs.summary(job) if job else job_runs.ended(analysis, job_id)
    if run is None:
        return None
    steps, notes = _timeline(analysis, run, job_id, None)
    notes += ["no stored snapshot saw it wait, so what held it is not known"] * (not steps)
    notes += [SIMULATED] * (analysis.source == "demo" and bool(steps or not job))
    named = dict.fromkeys(("name", "reason", "reason_plain", "expected_start_at"))
    named |= {"job_id": run["job_id"], "state": run["state"]}
    body = _NO_VERDICT | {"queue": run["queue"], "job": named, "run": run, "timeline": steps}
    return analysis.result("why", body, notes)


def why_job(analysis: Analysis, job_id: str, *, declared: bool = False, with_fixes: bool = True) -> Result:
    if story := past_job(analysis, job_id):
        return story
    result = why.why_job(analysis, job_id, declared=declared, with_fixes=with_fixes)
    job = job_ids.find(analysis, job_id)
    if not (job and job_runs.has_store(analysis)):
        return result
    run = job_runs.summary(job)
    steps, notes = _timeline(analysis, run, job_id, _step(result.body, job, analysis.captured_at))
    if not steps and analysis.source == "store":
        steps = [_step(result.body, job, analysis.captured_at)]
    caveats = list(dict.fromkeys([*result.caveats, *notes]))
    return replace(result, body=result.body | {"run": run, "timeline": steps}, caveats=caveats)
