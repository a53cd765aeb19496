"""`status`: the viewer's part of the cluster, and where every other queue went."""

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity.queues import queue_rows
from nodetop.analyze.verdicts import access, dry_runs
from nodetop.collect.record import Row
from nodetop.result import Result

TERMS = ("shown", "no access", "refused", "no nodes", "routes", "down")

_TOTALS = """
select
    n.is_mine,
    count(*) as nodes,
    count(*) filter (where is_schedulable) as nodes_schedulable,
    count(*) filter (where not is_schedulable) as unschedulable_nodes,
    count(*) filter (where accelerators_total > 0) as accelerator_nodes,
    round(sum(cpus_total), 3) as cpus_total,
    round(sum(cpus_free_advertised), 3) as cpus_free_advertised,
    round(_known_sum(effective_free_cpus), 3) as effective_free_cpus,
    sum(accelerators_total)::bigint as accelerators_total,
    _known_sum(effective_free_accelerators)::bigint as accelerators_free,
    round(_known_sum(coalesce(effective_free_cpus, cpus_free_advertised)), 3) as free_cpus_at_most,
    _known_sum(coalesce(effective_free_accelerators, accelerators_free_advertised))::bigint
        as free_accelerators_at_most,
    sum(slices_total)::bigint as slices_total,
    sum(effective_free_slices)::bigint as effective_free_slices,
    count(*) filter (where node in (select node from node_health where condition = 'degraded')) as degraded_nodes,
    count(*) filter (where is_idle and stranded_cause = 'closed queue') as phantom_idle_nodes
from (
    select *, _is_in_queues(c.node, $queues) as is_mine from node_capacity as c
) as n
group by rollup (n.is_mine)
"""
_YOURS = (
    "nodes",
    "nodes_schedulable",
    "cpus_total",
    "cpus_free_advertised",
    "effective_free_cpus",
    "free_cpus_at_most",
    "accelerators_total",
    "accelerators_free",
    "free_accelerators_at_most",
    "slices_total",
    "effective_free_slices",
)


def _identity(analysis: Analysis) -> Row:
    [row] = analysis.rows(
        """
        select
            count(distinct account) as accounts,
            coalesce(len(list_distinct(flatten(list(qos)))), 0) as qos,
            (select count(*) from user_groups where user_name = $user) as groups,
            count(distinct account) > 3 and count(distinct qos) = 1 and min(len(qos)) > 3 as entitlements_look_templated
        from memberships where user_name = $user
        """,
        {"user": analysis.user},
    )
    return (
        {"user": analysis.user}
        | row
        | {"entitlements_look_templated": bool(row["entitlements_look_templated"])}
    )


def status(
    analysis: Analysis, *, declared: bool = False, show_all: bool = False, answers: list[Row] | None = None
) -> Result:
    """`answers` are dry runs that were already made, by `access.confirm`."""
    if answers is None:
        answers = [] if declared else access.confirm(analysis)
    queues = queue_rows(analysis, answers, with_walltime=False)
    listed = [queue for queue in queues if show_all or queue["standing"] == "shown"]
    totals = {
        row.pop("is_mine"): row
        for row in analysis.rows(_TOTALS, {"queues": [q["name"] for q in listed] or [""]})
    }
    cluster, identity = totals[None], _identity(analysis)
    # Where no queue is known to have a node, all of the cluster counts.
    is_placed = cluster["nodes"] and any(queue["nodes"] for queue in queues)
    yours = totals.get(True, dict.fromkeys(_YOURS, 0)) if is_placed else cluster

    caveats = dry_runs.declared_caveat(analysis, declared) + dry_runs.untested_caveat(analysis, answers)
    term = analysis.backend.queue_term
    if any(queue["filter_lifted"] for queue in queues):
        caveats.append(
            f"no {term} admits {analysis.user or 'this user'}, so the access filter is not applied"
        )
    if identity["entitlements_look_templated"]:
        caveats.append(
            f"all your {identity['accounts']} accounts list the same QOS, so only a dry run tells them apart"
        )
    if not cluster["nodes"] and any(gap["fact"] == "nodes" for gap in analysis.gaps):
        cluster = yours = dict.fromkeys(cluster)
    if not cluster["nodes"]:
        caveats.append("no node is listed: the cluster is empty, or this source leaves its nodes out")
        caveats += [
            f"it lists {wording.counted(row['jobs'], 'job')}: `nodetop jobs --all` shows them"
            for row in analysis.rows("select count(*) as jobs from jobs having count(*) > 0")
        ]
    down = [queue for queue in queues if queue["standing"] == "down"]
    body = {
        "identity": identity,
        "can_confirm_entitlement": analysis.why_no_dry_run is None,
        **cluster,
        "queues": len(queues),
        "unusable_queues": [queue["name"] for queue in down],
        "phantom_capacity": {
            q["name"]: q["idle_nodes_advertised"] for q in down if q["idle_nodes_advertised"]
        },
        "yours": {key: yours[key] for key in _YOURS},
        "funnel": {"total": len(queues)}
        | {term.replace(" ", "_"): sum(queue["standing"] == term for queue in queues) for term in TERMS},
        "unconfirmed_names": [
            q["name"] for q in queues if q["standing"] == "shown" and q["access"] == "unconfirmed"
        ],
        "listed": listed,
        "excluded": [
            {"name": q["name"], "reason": q["standing"], "detail": q["standing_detail"], "state": q["state"]}
            for q in queues
            if q["standing"] != "shown"
        ],
        "stranded": analysis.rows(
            "select * exclude (snapshot_id) from stranded_capacity order by cpus desc, cause"
        ),
    }
    return analysis.result("status", body, caveats)
