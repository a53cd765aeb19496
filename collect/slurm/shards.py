"""Shards and MPS: the shares of a GPU."""

from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Demand, Request
from nodetop.collect.slurm.members import nodes_of
from nodetop.collect.slurm.nodes import ONE_DEVICE, OPEN_DEVICES, SHARED_KINDS


def asked(request: Request) -> list[tuple[str, Demand]]:
    """The job's demands for shares, each with its kind."""
    kinds = ((demand.resource.partition(":")[0], demand) for demand in request.demands)
    return [(kind, demand) for kind, demand in kinds if kind in SHARED_KINDS]


def by_node(settings: Settings) -> dict[str, Row]:
    """A node has one kind of share at most."""
    return {row["node"]: row for row in settings.table("node_resources") if row["resource"] in SHARED_KINDS}


def _most_on_one_gpu(kind: str, queue: str, settings: Settings) -> float:
    shares = settings.once(by_node)
    pairs = ((shares.get(node["node"]), node["accelerators_total"]) for node in nodes_of(queue, settings))
    counts = ((row["total"], gpus) for row, gpus in pairs if row and row["resource"] == kind)
    return max((-(-total // gpus) for total, gpus in counts if total and gpus), default=inf)


def on_any_gpus(request: Request) -> Request:
    """Under MULTIPLE_SHARING_GRES_PJ. Slurm lists the shares of a GPU that is allocated whole as free."""
    return request.demanding(
        [replace(demand, resource=OPEN_DEVICES.format(kind)) for kind, demand in asked(request)]
    )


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
    shares = settings.once(by_node)
    nodes = [node for node in nodes_of(queue, settings) if node["node"] in shares]
    several = [node["node"] for node in nodes if (node["accelerators_total"] or 0) > 1]
    if nodes and len(several) == len(nodes):
        detail = f"a job that takes whole nodes gets no {kind} on a node with several GPUs; ask for a GPU, or share the node"
        return request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    return request.waiting_for(dict.fromkeys(several, f"its {kind} would be on several GPUs"))
