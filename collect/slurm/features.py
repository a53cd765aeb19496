"""What --constraint and --prefer do beyond choosing nodes."""

from collections.abc import Callable
from math import inf

from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint, layout
from nodetop.collect.slurm.choices import FEATURES
from nodetop.collect.slurm.config import Config


def _after_reboot(request: Request, nodes: list[Row]) -> Request:
    """If too few nodes have the features active, the job takes whole nodes that can reboot into them."""
    active = [node for node in nodes if constraint.matches(request.selector, node["labels"])]
    able = [
        n["node"]
        for n in nodes
        if constraint.matches(request.selector, n["labels"] + n["labels_after_reboot"])
    ]
    if len(active) >= min(request.nodes or 1, len(able)):
        return request
    request = replace(request, selector=(), only_nodes=tuple(able), sharing="node")
    return request.refused(
        "NODES_ASLEEP", "its nodes must first reboot into the features that it asks for", "waits"
    )


def _could_hold(request: Request, nodes: list[Row]) -> bool:
    """By their sizes alone."""
    each = request.cpus_per_task or 1
    gpus = max(request.accelerators_per_node, min(request.accelerators_per_job, 1))
    able = [
        node
        for node in nodes
        if (node["cpus_total"] or inf) >= each * layout.tasks_on_a_node(request)
        and (node["memory_total_bytes"] or inf) >= (request.memory_per_node_bytes or 0)
        and (node["accelerators_total"] or 0) >= gpus
    ]
    return (
        len(able) >= max(request.nodes or 1, -(-(request.tasks or 1) // (request.tasks_per_node or 2**31)))
        and {node["node"] for node in able}.issuperset(request.required_nodes)
        and sum((node["cpus_total"] or 2**31) // each for node in able) >= (request.tasks or 0)
        and sum(node["accelerators_total"] or 0 for node in able) >= request.accelerators_per_job
    )


def _may_preempt(request: Request, nodes: list[Row]) -> bool:
    """From 26.05 a job with `[a|b]` preempts only for the last of those that any node of its size has."""
    least = replace(
        request, nodes=1, tasks=None, required_nodes=(), accelerators_per_node=0, accelerators_per_job=0
    )
    for text in reversed(constraint.choices(request.native.get("constraint", ""))):
        selector = constraint.read(text) or ()
        if _could_hold(least, [node for node in nodes if constraint.matches(selector, node["labels"])]):
            return request.native[FEATURES] == text
    return True


def _with_preference(request: Request, nodes: list[Row]) -> Request:
    """At submission the job is checked with the features of --prefer, as if it needed them."""
    allowed = set(request.only_nodes or (node["node"] for node in nodes)) - set(request.excluded_nodes)
    for selector in map(constraint.read, constraint.choices(request.native["prefer"])):
        preferred = [
            node
            for node in nodes
            if node["node"] in allowed
            and (not selector or constraint.matches(selector, node["labels"] + node["labels_after_reboot"]))
        ]
        if not nodes or _could_hold(request, preferred):
            return request
    return request.refused(
        "UNAVAILABLE_RESOURCE", "too few nodes with the features of --prefer could hold it"
    )


def applied(request: Request, nodes: Callable[[], list[Row]], config: Config) -> Request:
    if request.selector and config.values.get("NodeFeaturesPlugins") != "(null)":
        request = _after_reboot(request, nodes())
    if request.native.get("prefer"):
        is_checked = config.parameter("SchedulerParameters", "ignore_prefer_validation") is None
        return _with_preference(request, nodes()) if is_checked else request
    if FEATURES in request.native and config.version >= (26, 5):
        return replace(request, may_preempt=_may_preempt(request, nodes()))
    return request
