"""Nodes that only seem to have room to Slurm's search for jobs to preempt.

It settles on such a node, preempts nothing there, and the job waits.
"""

from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint, layout, memory, shards, sharing
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_gpus, nodes_of
from nodetop.collect.slurm.nodes import SHARED_KINDS


def _may_use(request: Request, node: Row) -> bool:
    named = () if layout.spans_nodes(request) else request.required_nodes
    return (
        (not named or node["node"] in named)
        and node["node"] not in request.excluded_nodes
        and not node["out_cause"]
        and (not request.selector or constraint.matches(request.selector, node["labels"]))
    )


def _has_cpus_and_memory(request: Request, partition: Row, node: Row) -> bool:
    cpus = layout.cpus_on_a_node(request)
    free_memory = (node["memory_total_bytes"] or inf) - (node["memory_allocated_bytes"] or 0)
    has_cpus = cpus <= (node["cpus_total"] or inf) - (node["cpus_allocated"] or 0)
    return bool(has_cpus and memory.least_on_a_node(request, partition, cpus) <= free_memory)


def _has_devices_apart(request: Request, node: Row, settings: Settings) -> bool:
    """Before 25.05, it forgets that a GPU and its shares exclude each other."""
    if not (shares := settings.once(shards.by_node).get(node["node"])):
        return False
    used = shares["allocated"] or 0
    if request.wants_accelerators:
        not_held_whole = free_gpus(node) + min(used, node["accelerators_allocated"] or 0)
        return bool(used and not_held_whole >= layout.gpus_on_a_node(request))
    return all(demand.per_node <= (shares["total"] or 0) - used for _, demand in shards.asked(request))


def _is_closed_by_sharing(request: Request, node: Row) -> bool:
    """From 23.11.7, it forgets which jobs would share their CPUs."""
    return node.get("cpus_free") == sharing.CLOSED and free_gpus(node) >= layout.gpus_on_a_node(request)


def prevents_preemption(request: Request, partition: Row, settings: Settings) -> bool:
    config, wants_devices = Config(settings), request.wants_accelerators or shards.asked(request)
    by_shares = wants_devices and config.is_before((25, 5)) and any(map(config.has_gres, SHARED_KINDS))
    may_be_closed = sharing.CLOSES_NODES in settings and not layout.takes_whole_nodes(request, partition)
    by_sharing = may_be_closed and not config.is_before((23, 11, 7))
    if not (config.preempts and (by_shares or by_sharing)):
        return False
    nodes = [node for node in nodes_of(partition.get("queue", ""), settings) if _may_use(request, node)]
    return len(nodes) > 1 and any(
        _has_cpus_and_memory(request, partition, node)
        for node in nodes
        if (by_sharing and _is_closed_by_sharing(request, node))
        or (by_shares and _has_devices_apart(request, node, settings))
    )
