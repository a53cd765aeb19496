"""`jobs`."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.errors import UsageError, near
from nodetop.result import Result

_JOBS = """
select
    j.* exclude (snapshot_id, user_name, resources, planned_nodes, flags, is_contending, is_preemptible, sharing),
    j.user_name as user,
    if(j.state = 'running', epoch(s.captured_at) - epoch(j.started_at), null)::bigint as elapsed_seconds,
    (epoch(j.ends_at) - epoch(s.captured_at))::bigint as remaining_seconds,
    a.nodes,
    a.share,
    count(*) over () as matched
from jobs as j
cross join snapshots as s
left join (
    select job_id, list(node) as nodes,
        any_value({cpus: cpus, memory_bytes: memory_bytes, accelerators: accelerators}) filter (where node = $node) as share
    from allocations group by job_id
) as a using (job_id)
where ($user::varchar is null or j.user_name = $user)
    and ($node::varchar is null or a.share is not null)
    and ($job::varchar is null or j.job_id = $job)
    and (len($queues::varchar[]) = 0 or list_has_any($queues::varchar[], string_split(j.queue, ',')))
order by j.state != 'running', j.priority desc nulls last, length(j.job_id), j.job_id
limit $top
"""


def _why_empty(analysis: Analysis, user: str | None, node: Row | None) -> str:
    if gap := next((gap for gap in analysis.gaps if gap["fact"] == "jobs"), None):
        return f"no job is visible: {gap['detail']}"
    if node is None:
        return f"{user} has no jobs here; --all shows everyone's" if user else "no jobs"
    if user:
        return f"{user} has no jobs on it"
    if node["cpus_allocated"]:
        return "it is busy, but no job that is listed claims its resources"
    return "nothing runs here" if node["is_schedulable"] else "nothing runs here, and nothing can start"


def jobs(
    analysis: Analysis,
    queues: Sequence[str] = (),
    *,
    user: str | None = None,
    node: str | None = None,
    job_id: str | None = None,
    show_all: bool = False,
    top: int | None = None,
) -> Result:
    """The viewer's jobs; or a user's, a node's with their share of it, one job, or everyone's."""
    analysis.check_queues(queues)
    machine = (
        next(iter(analysis.rows("select * from node_capacity where node = ?", [node])), None)
        if node
        else None
    )
    if node and machine is None:
        raise UsageError(
            f"no node {node!r}; {near(node, [row['node'] for row in analysis.rows('select node from nodes')])}"
        )
    caveats = []
    if not (user or node or job_id or show_all):
        [owners] = analysis.rows("select count(*) > 0 and count(user_name) = 0 as are_unknown from jobs")
        user = None if owners["are_unknown"] else analysis.user
        caveats = ["these jobs have no recorded owner, so all are shown"] if owners["are_unknown"] else []
    parameters = {"user": user, "node": node, "job": job_id, "queues": list(queues), "top": top or 2**31}
    rows = analysis.rows(_JOBS, parameters)
    matched = rows[0]["matched"] if rows else 0
    for row in rows:
        row["nodelist"] = hostlist.collapse(row.pop("nodes") or ())
        del row["matched"]
    body = {"user": user, "node": node, "jobs": rows, "held_back": matched - len(rows)}
    return analysis.result(
        "jobs", body | {"empty_reason": None if rows else _why_empty(analysis, user, machine)}, caveats
    )
