"""`nodes`, `health` and `exclude`."""

from collections.abc import Sequence
from dataclasses import dataclass

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import access
from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.errors import SchedulerUnavailableError, UsageError
from nodetop.result import Result

DEFAULT_TOP = 20

_NODES = """
with cards as (
    select
        node,
        string_agg(distinct name, ', ' order by name) as accelerator_model,
        string_agg(distinct label, ', ' order by label) as accelerator_label,
        min(vendor) as accelerator_vendor,
        min(arch) as accelerator_arch,
        min(memory_bytes) as accelerator_memory_bytes,
        bool_or(is_memory_inferred) as accelerator_memory_inferred
    from (select *, if(is_slice, _model_name(model, true), model) as name from node_accelerators) group by node
),

chosen as (
    select * from node_capacity
    where _is_in_queues(node_capacity.node, $queues)
        and (not $gpu or accelerators_total > 0)
        and (not $cpu or accelerators_total = 0)
        and (not $free or effective_free_cpus > 0)
)

select
    c.node as name,
    n.state,
    c.is_schedulable as schedulable,
    h.condition is not distinct from 'degraded' as degraded,
    n.out_cause is not distinct from 'unreachable' as unreachable,
    c.* exclude (snapshot_id, node, is_schedulable),
    n.memory_allocated_bytes,
    a.* exclude (node),
    n.taints,
    n.reason,
    n.reason_set_by,
    n.reason_set_at,
    count(*) over () as matched
from chosen as c
inner join nodes as n using (node)
left join cards as a using (node)
left join node_health as h using (node)
order by
    c.is_schedulable desc, if($gpu, c.effective_free_accelerators, 0) desc nulls last,
    c.effective_free_cpus desc nulls last, c.cpus_free_advertised desc nulls last, c.node
limit $top
"""


@dataclass(frozen=True)
class Choice:
    gpu: bool = False
    cpu: bool = False
    free: bool = False
    top: int | None = None
    show_all: bool = False


def my_queues(analysis: Analysis, named: Sequence[str], show_all: bool) -> list[str]:
    """The queues that a listing covers; none means the whole cluster."""
    analysis.check_queues(named)
    if named or show_all:
        return list(named)
    rows = access.to_every_queue(analysis).rows("select queue, is_listed as is_mine from _queue_access")
    return [] if all(row["is_mine"] for row in rows) else [row["queue"] for row in rows if row["is_mine"]]


def listing(analysis: Analysis, queues: Sequence[str], choice: Choice) -> Row:
    if choice.gpu and choice.cpu:
        raise UsageError("--gpu and --cpu leave no node between them; give one")
    top = choice.top if choice.top is not None else 2**31 if choice.show_all else DEFAULT_TOP
    filters = {"gpu": choice.gpu, "cpu": choice.cpu, "free": choice.free}
    rows = analysis.rows(_NODES, filters | {"queues": list(queues), "top": max(top, 1)})
    matched = rows[0]["matched"] if rows else 0
    for row in rows:
        del row["matched"]
        row["cpus"] = [row["cpus_free_advertised"], row["cpus_total"]]
        row["accelerators"] = [row["accelerators_free_advertised"], row["accelerators_total"]]
    return {"nodes": rows[:top], "matched": matched, "held_back": matched - len(rows[:top])}


def nodes(analysis: Analysis, named: Sequence[str], choice: Choice) -> Result:
    queues = my_queues(analysis, named, choice.show_all)
    body = listing(analysis, queues, choice)
    outside = "select count(*) as n from nodes where not _is_in_queues(nodes.node, $1)"
    body["hidden_no_access"] = analysis.rows(outside, [queues])[0]["n"] if queues and not named else 0
    return analysis.result("nodes", body)


def health(analysis: Analysis) -> Result:
    rows = analysis.rows(
        """
        select node as name, h.* exclude (snapshot_id, node), h.reason as reason_text, c.accelerators_total
        from node_health as h inner join node_capacity as c using (node) order by node
        """
    )
    groups = analysis.rows(
        """
        select condition, cause, reason, count(*) as nodes, list(node) as names, min(reason_set_at) as since,
            list_sort(list(distinct reason_set_by) filter (where reason_set_by is not null)) as set_by
        from node_health group by condition, cause, reason order by condition desc, nodes desc, cause, reason
        """
    )
    for group in groups:
        group["nodelist"] = hostlist.collapse(group.pop("names"))
    [counts] = analysis.rows(
        "select count(*) as nodes, count(*) filter (where is_schedulable) as schedulable from node_capacity"
    )
    out = [row for row in rows if row["condition"] == "unschedulable"]
    body = counts | {
        "degraded": [row for row in rows if row["condition"] == "degraded"],
        "unschedulable": out,
        "unschedulable_nodelist": hostlist.collapse(row["name"] for row in out),
        "causes": groups,
    }
    return analysis.result(
        "health", body, [] if counts["nodes"] else ["no node is listed, so none is known to be healthy"]
    )


def exclude(
    analysis: Analysis, named: Sequence[str], *, gpu_nodes: bool, unschedulable: bool, degraded: bool
) -> Result:
    if not (gpu_nodes or unschedulable or degraded):
        raise UsageError("say what to exclude: --gpu-nodes, --unschedulable or --degraded")
    analysis.check_queues(named)
    if not analysis.rows("select node from nodes limit 1"):
        raise SchedulerUnavailableError("no node could be read, so an empty list would exclude nothing")
    rows = analysis.rows(
        """
        select node from node_capacity as c left join node_health as h using (node)
        where (($gpu and accelerators_total > 0) or list_contains($conditions, condition))
            and _is_in_queues(c.node, $queues)
        """,
        {
            "gpu": gpu_nodes,
            "conditions": ["unschedulable" * unschedulable, "degraded" * degraded],
            "queues": list(named),
        },
    )
    names = sorted((row["node"] for row in rows), key=hostlist.natural_key)
    return analysis.result(
        "exclude", {"count": len(names), "nodelist": hostlist.collapse(names), "nodes": names}
    )
