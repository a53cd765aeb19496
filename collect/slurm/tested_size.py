"""What a dry run gave a job beyond its request. Limits count all of that."""

from math import ceil
from typing import NamedTuple

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.request import Request
from nodetop.collect.slurm import admission, blind_spots, layout
from nodetop.collect.slurm.choices import named_partitions
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of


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
    asked = (held.cpus_per_task or 1) * (held.tasks_per_node or held.tasks or 1)
    is_more = usable > (asked * threads if held.takes_whole_cores else asked + threads - 1)
    if is_more and blind_spots.knows_cores(placement.hosts, settings):
        return replace(held, min_cpus_per_node=usable)
    return held


def applied(request: Request, placement: Placement, settings: Settings, *, is_now: bool) -> Request | None:
    """None if the job got just what it asked for. With no -N it can be spread over more nodes than it needs."""
    hosts = set(hostlist.expand(placement.hosts))
    is_spread = is_now and len(hosts) > 1 and blind_spots.knows_spread(request, settings)
    may_get_more = bool(hosts) and _may_get_more_cpus(request, Config(settings))
    if len(request.queues) > 1 or not (is_spread or may_get_more):
        return None
    if not any(row["queue"] == placement.queue for row in named_partitions(request, settings)):
        return None
    held = admission.prepare(request, placement.queue, settings)
    placed = replace(held, spread_nodes=len(hosts)) if is_spread and not held.tasks_per_node else held
    if may_get_more or held.wants_accelerators:
        placed = _with_cpus(placed, placement, hosts, settings)
    return None if placed is held else placed
