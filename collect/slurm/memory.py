"""MaxMemPerNode, MaxMemPerCPU and --mem=0. The controller works these out before it has chosen any node."""

from collections.abc import Callable
from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm.config import Config

CAPPED = "_max_mem_per_node"  # A setting of ours: the partitions that have a MaxMemPerNode.


def _asked(request: Request, partition: Row) -> tuple[int | None, int | None]:
    """Per CPU and per node. The default stands beside --mem-per-gpu, which these limits do not see."""
    if request.memory_per_cpu_bytes or request.memory_per_node_bytes is not None:
        return request.memory_per_cpu_bytes, request.memory_per_node_bytes
    return partition.get("default_memory_per_cpu_bytes"), partition.get("default_memory_per_node_bytes")


def may_add_cpus(request: Request, partition: Row) -> bool:
    most, (per_cpu, per_node) = partition.get("max_memory_per_cpu_bytes"), _asked(request, partition)
    return bool(most and (per_node == 0 or (per_cpu or per_node or 0) > most))


def _cpus_on_a_node(request: Request, nodes: Callable[[], list[Row]], config: Config) -> float:
    """Of a job that may spread over any number of nodes, only one task counts."""
    if request.sharing == "node":
        sizes = [node["cpus_total"] or 0 for node in nodes()] or [0]
        size: float = sizes[0] if config.is_before((24, 11)) else max(sizes)
        return size
    spread = -(-(request.tasks or 1) // request.max_nodes) if request.max_nodes else 1
    tasks = max(request.tasks_per_node or 1, spread)
    return max(tasks * (request.cpus_per_task or 1), request.min_cpus_per_node)


def counted(request: Request, partition: Row, nodes: Callable[[], list[Row]], settings: Settings) -> Request:
    """--mem=0 counts as the memory of the partition's first node, whichever nodes the job gets."""
    per_cpu, per_node = _asked(request, partition)
    is_capped = partition.get("queue") in settings.get(CAPPED, "").split(",")
    # With no default, every job asks for all memory. Reading the nodes is slow, so only these limits call for it.
    is_limited = is_capped or partition.get("max_memory_per_cpu_bytes") or request.memory_per_node_bytes == 0
    if per_node == 0 and is_limited and nodes():
        request = replace(request, all_memory_bytes=nodes()[0]["memory_total_bytes"])
    if not is_capped:
        return request
    if per_cpu:
        per_node = int(per_cpu * _cpus_on_a_node(request, nodes, Config(settings)))
    return replace(request, bounded_memory_bytes=per_node or request.all_memory_bytes)
