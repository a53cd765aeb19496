"""Which waiting jobs a change starts, stops or frees. Each is judged as its owner, with and without it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import judge, sentences, why
from nodetop.analyze.verdicts.judgement import NEVER, Judgement
from nodetop.collect.changes import Change
from nodetop.collect.record import Row

# Each owner takes a pass of the rules.
MOST_OWNERS, MOST_JOBS = 20, 500
_TOUCHED = """
select j.* from jobs as j
inner join (select job_id, min(position) as position from _line group by job_id) as l using (job_id)
where len(j.flags) > 0 and ($everywhere or list_has_any(string_split(j.queue, ','), (
    select list(distinct queue) from queue_nodes where node in (select unnest($nodes::varchar[]))
)))
order by l.position
"""
_COUNTED = """
select candidate_id, _instance_name(l) as instance, given, capacity - used as room
from _candidate_limits as l semi join _best using (candidate_id)
where measure in ('running', 'running_minutes', 'budget_minutes') and capacity - used is not null
"""
_ROUNDS = 3


@dataclass(frozen=True)
class _Judged:
    best: Judgement
    counted: list[Row]  # The limits on usage that it counts against.


def _judge(analysis: Analysis, jobs: Sequence[Row]) -> dict[str, _Judged]:
    found = {}
    for user, group in dict.fromkeys((job["user_name"], job["group_name"]) for job in jobs):
        own = [job for job in jobs if (job["user_name"], job["group_name"]) == (user, group)]
        owner = analysis.seen_by(user, group)
        question = judge.ask(
            owner, [judge.Ask(why.request_of(owner, job), job_id=job["job_id"]) for job in own]
        )
        counted = question.rows(_COUNTED)
        for best in question.judgements():
            limits = [row for row in counted if row["candidate_id"] == best.candidate_id]
            found[own[best.request_id]["job_id"]] = _Judged(best, limits)
    return found


def _turns(jobs: Sequence[Row], judged: dict[str, _Judged], usage: Sequence[Row]) -> Change:
    """Walk the queue: each job that starts takes its share of its limits, and may leave too little for the next."""
    counted = {(row["job_id"], row["instance"]): row["amount"] for row in usage}
    taken: Counter[str] = Counter()
    values: dict[str, list[Any]] = {"released": [], "limited": [], "usage": []}
    for job in (job for job in jobs if job["job_id"] in judged):
        job_id, one = job["job_id"], judged[job["job_id"]]
        before = {row["instance"]: taken[row["instance"]] for row in one.counted if taken[row["instance"]]}
        values["usage"] += [
            {"job_id": job_id, "instance": key, "amount": amount} for key, amount in before.items()
        ]
        rooms = [
            (row["room"] + counted.get((job_id, row["instance"]), 0) - taken[row["instance"]]) // row["given"]
            for row in one.counted
        ]
        tasks = min([job["job_count"], *rooms])
        # Whether a limit on usage holds it has just been worked out anew.
        others = [found for found in one.best.blockers if not (found.measure and found.outcome == "waits")]
        is_free = tasks > 0 and all(
            found.step in ("nodes", "order") and found.outcome == "waits" for found in others
        )
        if is_free != (job["turn"] in ("room", "nodes")):
            values["released" if is_free else "limited"].append(job_id)
        if is_free and not others:
            taken.update({row["instance"]: row["given"] * tasks for row in one.counted})
    values["usage"] += [{"job_id": None, "instance": key, "amount": amount} for key, amount in taken.items()]
    return Change("turns", values)


def _settled(changed: Analysis, jobs: Sequence[Row]) -> tuple[Analysis, dict[str, _Judged]]:
    """Jobs that a limit no longer holds compete for room with the rest, which can change who starts, and so on."""
    after, turns = changed, Change("turns", {"released": [], "limited": [], "usage": []})
    judged = _judge(after, jobs)
    for _ in range(_ROUNDS):
        if (again := _turns(jobs, judged, turns.values["usage"])) == turns:
            break
        after, turns = replace(changed, changes=[*changed.changes, again]), again
        judged = _judge(after, jobs)
    return after, judged


def settled(changed: Analysis) -> Analysis:
    """A changed cluster, ready to judge a job: the waiting jobs that the change lets start go first."""
    frees_nothing = all(change.script in ("replan", "drain") for change in changed.changes)
    is_settled = bool(changed.changes) and changed.changes[-1].script == "turns"
    return changed if frees_nothing or is_settled else _settled(changed, _touched(changed)[0])[0]


def _touched(after: Analysis) -> tuple[list[Row], int]:
    """The first waiting jobs that the changes can bear on, and how many more there are."""
    values = [change.values for change in after.changes if change.text]
    nodes = [node for one in values for node in one.get("nodes", ())]
    jobs = after.rows(_TOUCHED, {"nodes": nodes, "everywhere": any("nodes" not in one for one in values)})
    owners = list(dict.fromkeys(job["user_name"] for job in jobs))[:MOST_OWNERS]
    first = [job for job in jobs if job["user_name"] in owners][:MOST_JOBS]
    return first, len(jobs) - len(first)


def _effect(was: Judgement, now: Judgement) -> str | None:
    if now.outcome == "starts":
        # One that would start without the change too is held by something that no listing shows.
        return None if was.outcome == "starts" else "starts"
    if (was.outcome in NEVER) != (now.outcome in NEVER):
        return "stuck" if now.outcome in NEVER else "unstuck"
    is_limited = now.verdict == "LIMIT" and was.verdict != "LIMIT"
    return "hurt" if now.outcome not in NEVER and (is_limited or now.nodes_up < was.nodes_up) else None


def effects(before: Analysis, after: Analysis) -> tuple[list[Row], int]:
    """A row for each waiting job whose prospects change, and how many were not judged."""
    after = replace(after, changes=[change for change in after.changes if change.script != "turns"])
    jobs, left = _touched(after)
    judged, earlier = _settled(after, jobs)[1], _judge(before, jobs)
    rows = []
    for job in (job for job in jobs if job["job_id"] in judged and job["job_id"] in earlier):
        was, now = earlier[job["job_id"]].best, judged[job["job_id"]].best
        if effect := _effect(was, now):
            detail = next((sentences.sentence(one, after.header, after.units) for one in now.blockers), None)
            if effect == "hurt" and now.nodes_up < was.nodes_up:
                detail = f"{now.nodes_up} of the {was.nodes_up} nodes that suit it are left"
            own = {"job_id": job["job_id"], "user": job["user_name"], "queue": now.entry, "effect": effect}
            rows.append(own | {"before": was.outcome, "after": now.outcome, "detail": detail})
    return rows, left
