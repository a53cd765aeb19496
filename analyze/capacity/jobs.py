"""`jobs`."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.errors import UsageError, near
from nodetop.result import Result

STATES = ("running", "pending", "held", "suspended", "other")
_STATE_WORDS = {
    "r": ["running"],
    "pd": ["pending", "held"],
    "waiting": ["pending", "held"],
    "s": ["suspended"],
}
_JOBS = """
select
    j.* exclude (snapshot_id, user_name, resources, planned_nodes, flags, is_contending, is_preemptible, sharing),
    j.user_name as user,
    if(j.state = 'running', epoch(s.captured_at) - epoch(j.started_at), null)::bigint as elapsed_seconds,
    (epoch(j.ends_at) - epoch(s.captured_at))::bigint as remaining_seconds,
    coalesce(j.accelerators > 0 and (
        a.has_only_slices or len(list_filter(map_keys(j.resources), lambda name: _slice_gib(name, []::varchar[]) > 0)) > 0
    ), false) as on_slices,
    a.nodes,
    a.share,
    count(*) over () as matched
from jobs as j
cross join snapshots as s
left join (
    select job_id, list(node) as nodes,
        bool_and(node in (select node from node_capacity where slices_total = accelerators_total)) as has_only_slices,
        if(bool_or(is_named), {
            cpus: sum(cpus) filter (where is_named), memory_bytes: (sum(memory_bytes) filter (where is_named))::bigint,
            accelerators: (sum(accelerators) filter (where is_named))::bigint
        }, null) as share
    from (select *, node in (select unnest($nodes::varchar[])) as is_named from allocations) group by job_id
) as a using (job_id)
where ($user::varchar is null or j.user_name = $user)
    and (len($nodes::varchar[]) = 0 or a.share is not null)
    and (len($states::varchar[]) = 0 or list_contains($states::varchar[], j.state))
    and (len($accounts::varchar[]) = 0 or list_contains($accounts::varchar[], lower(j.account)))
    and ($job::varchar is null or j.job_id = $job)
    and (len($queues::varchar[]) = 0 or list_has_any($queues::varchar[], string_split(j.queue, ',')))
order by j.state != 'running', j.priority desc nulls last, length(j.job_id), j.job_id
limit $top
"""


def _why_empty(analysis: Analysis, user: str | None, nodes: list[Row], is_filtered: bool) -> str:
    if gap := next((gap for gap in analysis.gaps if gap["fact"] == "jobs"), None):
        return f"no job is visible: {gap['detail']}"
    if is_filtered:
        return f"no job of {user}'s matches" if user else "no job matches"
    if not nodes:
        return f"{user} has no jobs here; --all shows everyone's" if user else "no jobs"
    if user:
        return f"{user} has no jobs on {'it' if len(nodes) == 1 else 'them'}"
    if any(node["cpus_allocated"] for node in nodes):
        return "it is busy, but no job that is listed claims its resources"
    is_up = any(node["is_schedulable"] for node in nodes)
    return "nothing runs here" if is_up else "nothing runs here, and nothing can start"


def _states(typed: Sequence[str]) -> list[str]:
    states = [state for word in typed for state in _STATE_WORDS.get(word.lower(), [word.lower()])]
    if unknown := [state for state in states if state not in STATES]:
        raise UsageError(f"--state {unknown[0]!r} is no state; choose from {', '.join(STATES)}")
    return states


def _nodes(analysis: Analysis, hosts: str) -> tuple[list[Row], list[str]]:
    """The nodes of a host list, and the names in it that are no node's."""
    known = {
        row["node"]: row
        for row in analysis.rows("select node, cpus_allocated, is_schedulable from node_capacity")
    }
    # Output of squeue alone names nodes only through its jobs.
    placed = analysis.rows(
        "select distinct node, 1 as cpus_allocated, true as is_schedulable from allocations"
    )
    known = {row["node"]: row for row in placed} | known
    try:
        names = [hosts] if hosts in known else hostlist.expand(hosts)
    except ValueError as error:
        raise UsageError(f"--node: {error}") from None
    if known.keys().isdisjoint(names):
        raise UsageError(f"no node {hosts!r}; {near(hosts, list(known))}")
    return [known[name] for name in names if name in known], [name for name in names if name not in known]


def jobs(
    analysis: Analysis,
    queues: Sequence[str] = (),
    *,
    user: str | None = None,
    node: str | None = None,
    accounts: Sequence[str] = (),
    states: Sequence[str] = (),
    job_id: str | None = None,
    show_all: bool = False,
    top: int | None = None,
) -> Result:
    """The viewer's jobs; or a user's, an account's, some nodes' with their share of them, one job, or everyone's."""
    analysis.check_queues(queues)
    nodes, strays = _nodes(analysis, node) if node else ([], [])
    caveats = [f"these are no nodes: {hostlist.collapse(strays)[:200]}"] if strays else []
    if not (user or node or accounts or job_id or show_all):
        [owners] = analysis.rows("select count(*) > 0 and count(user_name) = 0 as are_unknown from jobs")
        user = None if owners["are_unknown"] else analysis.user
        caveats = ["these jobs have no recorded owner, so all are shown"] if owners["are_unknown"] else []
    parameters: Row = {"user": user, "job": job_id, "queues": list(queues), "top": top or 2**31}
    parameters |= {"nodes": [row["node"] for row in nodes], "states": _states(states)}
    parameters["accounts"] = [name.lower() for name in accounts]
    rows = analysis.rows(_JOBS, parameters)
    matched = rows[0]["matched"] if rows else 0
    for row in rows:
        row["nodelist"] = hostlist.collapse(row.pop("nodes") or ())
        del row["matched"]
    body = {"user": user, "node": node, "jobs": rows, "held_back": matched - len(rows)}
    return analysis.result(
        "jobs",
        body
        | {"empty_reason": None if rows else _why_empty(analysis, user, nodes, bool(states or accounts))},
        caveats,
    )
