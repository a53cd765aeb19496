"""What --constraint does beyond choosing nodes."""

from collections.abc import Callable
from math import inf

from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint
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


def _could_hold(request: Request, node: Row) -> bool:
    """Whether it has the CPUs and memory that the job needs on each of its nodes."""
    cpus = (request.cpus_per_task or 1) * (request.tasks_per_node or 1)
    memory = request.memory_per_node_bytes or 0
    return bool((node["cpus_total"] or inf) >= cpus and (node["memory_total_bytes"] or inf) >= memory)


def _may_preempt(request: Request, nodes: list[Row]) -> bool:
    """From 25.11 a job with `[a|b]` preempts only for the last of those that any node of its size has."""
    able = [node for node in nodes if _could_hold(request, node)]
    for text in reversed(constraint.choices(request.native.get("constraint", ""))):
        selector = constraint.read(text) or ()
        if any(constraint.matches(selector, node["labels"]) for node in able):
            return request.native[FEATURES] == text
    return True


def applied(request: Request, nodes: Callable[[], list[Row]], config: Config) -> Request:
    if request.selector and config.values.get("NodeFeaturesPlugins") != "(null)":
        request = _after_reboot(request, nodes())
    if FEATURES in request.native and not request.native.get("prefer") and config.version >= (25, 11):
        return replace(request, may_preempt=_may_preempt(request, nodes()))
    return request
