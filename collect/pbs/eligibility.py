"""Which nodes a job may be given, whatever is free on them: named hosts, placement sets and node settings."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import shapes, values, vnodes
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import SINGLE_NODE_ONLY, Site
from nodetop.collect.record import Row
from nodetop.collect.request import Request

Sets = dict[str, list[Row]]  # Each by the reason that it gives for the nodes outside it.
CHOICE = "node_set"  # In `native`: which of the job's sets of nodes this spelling tries, roomiest first.
_TOTALS = {"cpus": "cpus_total", "memory_bytes": "memory_total_bytes", "accelerators": "accelerators_total"}


def other_names(settings: Settings) -> dict[str, str]:
    """The node behind each name of a vnode or host that is not a node's own."""
    return {row["group_name"]: row["node"] for row in settings.table("node_groups")}


def on_named_hosts(request: Request, shape: Shape, settings: Settings) -> Request:
    vnode = shape.resources.get("vnode")
    only = (vnode,) if vnode else request.only_nodes
    if not (only or request.required_nodes):
        return request
    names = settings.once(other_names)
    return replace(
        request,
        only_nodes=tuple(names.get(name, name) for name in only),
        required_nodes=tuple(names.get(name, name) for name in request.required_nodes),
        unmodelled=request.unmodelled + (("one vnode of a divided host",) if vnode in names else ()),
    )


def set_keys(place: str, queue: str, site: Site) -> list[str]:
    if "group=" in place:
        return [place.partition("group=")[2].partition(":")[0]]
    if not values.boolean(site.server.get("node_group_enable")):
        return []
    return values.items((site.server | site.queues.get(queue, {})).get("node_group_key"))


def _placement_sets(keys: list[str], queue: str, site: Site, settings: Settings) -> dict[str, list[Row]]:
    """Nodes with no value form a set of their own, unless only_explicit_psets is on."""
    unset = [] if values.boolean(site.scheduler.get("only_explicit_psets")) else [""]
    tie = {f"queue={queue}"} if queue in site.tied_queues else set()
    sets = defaultdict(list)
    for node in settings.table("nodes"):
        if {label for label in node["labels"] if label.startswith("queue=")} == tie:
            for key in keys:
                for label in [label for label in node["labels"] if label.startswith(f"{key}=")] or unset:
                    sets[label or f"of nodes with no {key}"].append(node)
    return sets


def _is_large_enough(nodes: Sequence[Row], shape: Shape, site: Site, settings: Settings) -> bool:
    """The scheduler's own test: the set's totals against the job's, with every node counted, up or not."""
    if shape.arrangement == "scatter" and len(nodes) < shape.count:
        return False
    names = {node["node"] for node in nodes}
    labels = {label for node in nodes for label in node["labels"]}
    for name, value in shape.resources.items():
        if name in ("host", "vnode", *shapes.NOT_FITTED):
            continue
        if (found := shapes.amount_of(name, value, site)) is None:
            clause = shapes.clause(name, value, site)
            if not clause.negated and labels.isdisjoint(clause.any_of):
                return False
            continue
        if found[0] in _TOTALS:
            amounts = [node[_TOTALS[found[0]]] for node in nodes]
        else:
            rows = settings.table("node_resources")
            amounts = [row["total"] for row in rows if row["resource"] == found[0] and row["node"] in names]
        if sum(filter(None, amounts)) < found[1] * shape.count:
            return False
    return True


def _free_chunks(node: Row, shape: Shape, site: Site) -> float:
    """Roughly how many chunks a node has room for. This only orders the sets; the rules judge each."""
    is_closed = node["out_cause"] or node["is_held_whole"] or SINGLE_NODE_ONLY in node["labels"]
    chunks = 0 if is_closed else vnodes.chunks_in([node], shape, site)
    return min(chunks, 1) if shape.arrangement == "scatter" else chunks


def _usable_sets(
    request: Request, shape: Shape, keys: list[str], queue: str, site: Site, settings: Settings
) -> Sets:
    hosts = {*request.only_nodes, *request.required_nodes}
    return {
        f"outside the placement set {name}": nodes
        for name, nodes in _placement_sets(keys, queue, site, settings).items()
        if hosts <= {node["node"] for node in nodes} and _is_large_enough(nodes, shape, site, settings)
    }


def _single_node_only(settings: Settings) -> tuple[tuple[str, str], ...]:
    nodes = (node for node in settings.table("nodes") if SINGLE_NODE_ONLY in node["labels"])
    return tuple((node["node"], "takes only jobs of one chunk") for node in nodes)


def off_single_job_nodes(request: Request, chunks: int, settings: Settings) -> Request:
    """no_multinode_jobs turns away any job of several chunks, even if they would share the node."""
    barred = settings.once(_single_node_only) if chunks > 1 else ()
    return replace(request, barred_nodes=request.barred_nodes + barred) if barred else request


def in_one_set(
    request: Request, shape: Shape, place: str, queue: str, site: Site, settings: Settings
) -> Request:
    """A job waits for one placement set if any is large enough. Otherwise it spans sets, unless do_not_span_psets."""
    keys = set_keys(place, queue, site)
    spans = not values.boolean(site.scheduler.get("do_not_span_psets"))
    is_plain = shape.count == 1 and spans and not values.boolean(site.scheduler.get("only_explicit_psets"))
    if is_plain or not keys:
        return request
    for key in keys:
        if key in site.uneven or site.kind(key, "") != "text" or key in ("host", "vnode"):
            return request.doubting(f"placement sets by {key}")
    sets = _usable_sets(request, shape, keys, queue, site, settings)
    if not sets and not spans:
        detail = f"no placement set by {','.join(keys)} is large enough, and do_not_span_psets is on"
        return request.refused("RESOURCE_UNAVAILABLE", detail, "stuck")
    if not sets:
        return request
    served = {pair["node"] for pair in settings.table("queue_nodes") if pair["queue"] == queue}
    ranked = sorted(
        sets,
        key=lambda name: (
            -sum(_free_chunks(node, shape, site) for node in sets[name] if node["node"] in served)
        ),
    )
    reason = ranked[min(int(request.native.get(CHOICE, 0)), len(ranked) - 1)]
    kept = {node["node"] for node in sets[reason]}
    barred = ((node["node"], reason) for node in settings.table("nodes") if node["node"] not in kept)
    return replace(request, barred_nodes=tuple(barred))
