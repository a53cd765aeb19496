"""The size of a job as its dry run placed it, which is what limits count."""

from math import ceil, inf
from typing import NamedTuple

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.request import Request
from nodetop.collect.slurm import admission, blind_spots, layout, memory
from nodetop.collect.slurm.choices import named_partitions
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of, partition_named


class Placement(NamedTuple):
    queue: str
    hosts: str
    cpus: int


def _may_get_more_cpus(request: Request, config: Config) -> bool:
    """Whole sockets, or those of its GPUs, can be far more than it asks for. So can a core for each CPU of its GPUs."""
    by_gpus = config.selects_by("cr_one_task_per_core") or layout.read(request, config).binds_gpus
    return config.selects_by("cr_socket") or (by_gpus and request.wants_accelerators)


def _with_cpus(held: Request, placement: Placement, hosts: set[str], settings: Settings) -> Request:
    each, nodes = placement.cpus // len(hosts), nodes_of(placement.queue, settings)
    # A socket is given whole even past MaxCPUsPerNode, but a job that asked for that much would not fit.
    if any(each > node.get("cpus_limit", each) for node in nodes):
        return held
    threads = max((node["threads_per_core"] for node in nodes if node["node"] in hosts), default=1)
    # The test counts the idle threads of a core too.
    usable = each // ceil(threads / (held.threads_per_core or threads))
    asked = (held.cpus_per_task or 1) * (held.tasks_per_node or ceil((held.tasks or 1) / len(hosts)))
    is_more = usable > (asked * threads if held.takes_whole_cores else asked + threads - 1)
    if is_more and blind_spots.knows_cores(placement.hosts, settings):
        return replace(held, min_cpus_per_node=usable)
    return held


def applied(request: Request, placement: Placement, settings: Settings) -> Request | None:
    """None if the job got just what it asked for. With no -N it can be spread over more nodes than it needs."""
    hosts = set(hostlist.expand(placement.hosts))
    is_spread = len(hosts) > 1 and blind_spots.knows_spread(request, settings)
    may_get_more = bool(hosts) and _may_get_more_cpus(request, Config(settings))
    if len(request.queues) > 1 or not (is_spread or may_get_more):
        return None
    if not any(row["queue"] == placement.queue for row in named_partitions(request, settings)):
        return None
    held = admission.prepare(request, placement.queue, settings)
    placed = replace(held, spread_nodes=len(hosts)) if is_spread and not held.tasks_per_node else held
    if may_get_more:
        placed = _with_cpus(placed, placement, hosts, settings)
    return None if placed is held else placed


def on_smaller_nodes(request: Request, queue: str, hosts: str, settings: Settings) -> Request | None:
    """A job that takes all of a node's CPUs or memory is charged by the nodes that it gets, here `hosts`."""
    held, named = admission.prepare(request, queue, settings), set(hostlist.expand(hosts))
    is_whole = held.sharing == "node"
    if not is_whole and not memory.takes_all(held, partition_named(queue, settings)):
        return None
    nodes = nodes_of(queue, settings)
    sizes = (
        ("cpus_total", "accelerators_total", "memory_total_bytes") if is_whole else ("memory_total_bytes",)
    )
    most = {
        key: max((n[key] or 0 for n in nodes if n["node"] in named), default=inf)
        for key in (*sizes, "weight")
    }
    larger = [node for node in nodes if any((node[key] or 0) > most[key] for key in sizes)]
    # Among whole nodes of one weight, a real submission does not choose as the dry run does.
    if not larger or (is_whole and any((node["weight"] or 0) <= most["weight"] for node in larger)):
        return None
    passed = {node["node"]: "the scheduler chooses a smaller node" for node in larger}
    return held.waiting_for(passed | dict(held.busy_nodes))
