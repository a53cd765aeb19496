"""Shards and MPS: the shares of a GPU."""

from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Demand, Request
from nodetop.collect.slurm import constraint, layout, memory
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of
from nodetop.collect.slurm.nodes import ONE_DEVICE, SHARED_KINDS


def asked(request: Request) -> list[tuple[str, Demand]]:
    """The job's demands for shares, each with its kind."""
    kinds = ((demand.resource.partition(":")[0], demand) for demand in request.demands)
    return [(kind, demand) for kind, demand in kinds if kind in SHARED_KINDS]


def _by_node(settings: Settings) -> dict[str, Row]:
    """A node has one kind of share at most."""
    return {row["node"]: row for row in settings.table("node_resources") if row["resource"] in SHARED_KINDS}


def _most_on_one_gpu(kind: str, queue: str, settings: Settings) -> float:
    shares = settings.once(_by_node)
    pairs = ((shares.get(node["node"]), node["accelerators_total"]) for node in nodes_of(queue, settings))
    counts = ((row["total"], gpus) for row, gpus in pairs if row and row["resource"] == kind)
    return max((-(-total // gpus) for total, gpus in counts if total and gpus), default=inf)


def on_one_gpu(request: Request, queue: str, settings: Settings) -> Request:
    """A job's shards all come from one GPU. At submission they are only counted over the node."""
    for kind, demand in asked(request):
        request = request.demanding([replace(demand, resource=ONE_DEVICE.format(kind))])
        if demand.per_node > (most := _most_on_one_gpu(kind, queue, settings)):
            detail = f"its {kind} must all be on one GPU, and none has more than {most:.0f}"
            request = request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
        elif request.sharing == "node":
            request = _on_whole_nodes(request, kind, queue, settings)
    return request


def _on_whole_nodes(request: Request, kind: str, queue: str, settings: Settings) -> Request:
    """A job that takes a whole node needs all of its shards, which only a node with one GPU can give."""
    shares = settings.once(_by_node)
    nodes = [node for node in nodes_of(queue, settings) if node["node"] in shares]
    several = [node["node"] for node in nodes if (node["accelerators_total"] or 0) > 1]
    if nodes and len(several) == len(nodes):
        detail = f"a job that takes whole nodes gets no {kind} on a node with several GPUs; ask for a GPU, or share the node"
        return request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    return request.waiting_for(dict.fromkeys(several, f"its {kind} would be on several GPUs"))


def _may_use(request: Request, node: Row) -> bool:
    named = () if layout.spans_nodes(request) else request.required_nodes
    return (
        (not named or node["node"] in named)
        and node["node"] not in request.excluded_nodes
        and not node["out_cause"]
        and (not request.selector or constraint.matches(request.selector, node["labels"]))
    )


def _seems_free(request: Request, partition: Row, node: Row, shares: Row) -> bool:
    """Whether the node would have room for the job, were its GPUs and their shares counted apart."""
    cpus = (request.cpus_per_task or 1) * layout.tasks_on_a_node(request)
    used, taken = shares["allocated"] or 0, node["accelerators_allocated"] or 0
    if request.wants_accelerators:
        not_held_whole = (node["accelerators_total"] or 0) - taken + min(used, taken)
        has_devices = used and not_held_whole >= layout.gpus_on_a_node(request)
    else:
        has_devices = all(demand.per_node <= (shares["total"] or 0) - used for _, demand in asked(request))
    free_memory = (node["memory_total_bytes"] or inf) - (node["memory_allocated_bytes"] or 0)
    return bool(
        has_devices
        and cpus <= (node["cpus_total"] or inf) - (node["cpus_allocated"] or 0)
        and memory.least_on_a_node(request, partition, cpus) <= free_memory
    )


def misleads_preemption(request: Request, partition: Row, settings: Settings) -> bool:
    """Before 25.05, the search for jobs to preempt forgets that a GPU and its shares exclude each other.

    It settles on a node that only seems to have room, preempts nothing there, and the job waits.
    """
    config = Config(settings)
    is_liable = config.is_before((25, 5)) and config.preempts and any(map(config.has_gres, SHARED_KINDS))
    if not (is_liable and (request.wants_accelerators or asked(request))):
        return False
    shares = settings.once(_by_node)
    nodes = [node for node in nodes_of(partition.get("queue", ""), settings) if _may_use(request, node)]
    return len(nodes) > 1 and any(
        _seems_free(request, partition, node, shares[node["node"]])
        for node in nodes
        if node["node"] in shares
    )
