"""MaxMemPerNode, MaxMemPerCPU and --mem=0. The controller works these out before it has chosen any node."""

from collections.abc import Callable
from math import ceil, inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import gpu_cpus
from nodetop.collect.slurm.config import Config

CAPPED = "_max_mem_per_node"  # A setting of ours: the partitions that have a MaxMemPerNode.
ALLOCATED = "_allocates_memory"  # Another: those whose own SelectTypeParameters allocate memory.


def asked(request: Request, partition: Row) -> tuple[int | None, int | None]:
    """Per CPU and per node. The default stands beside --mem-per-gpu, which these limits do not see."""
    if request.memory_per_cpu_bytes or request.memory_per_node_bytes is not None:
        return request.memory_per_cpu_bytes, request.memory_per_node_bytes
    per_cpu = partition.get("default_memory_per_cpu_bytes")
    return per_cpu, None if per_cpu else partition.get("default_memory_per_node_bytes") or 0


def takes_all(request: Request, partition: Row) -> bool:
    return asked(request, partition)[1] == 0


def least_on_a_node(request: Request, partition: Row, cpus: float) -> float:
    per_cpu, per_node = asked(request, partition)
    return per_cpu * cpus if per_cpu else per_node or 0


def may_add_cpus(request: Request, partition: Row) -> bool:
    most, (per_cpu, per_node) = partition.get("max_memory_per_cpu_bytes"), asked(request, partition)
    return bool(most and (per_node == 0 or (per_cpu or per_node or 0) > most))


def cpus_called_for(request: Request, partition: Row) -> int:
    """Those that a node must give under MaxMemPerCPU, for the job's memory there."""
    most: int | None = partition.get("max_memory_per_cpu_bytes")
    per_node = request.all_memory_bytes or asked(request, partition)[1]
    return ceil(per_node / most) if per_node and most else 0


def with_added_cpus(request: Request, partition: Row, config: Config) -> Request:
    """With the CPUs that MaxMemPerCPU gives each task, which must lie beside its GPUs like any others."""
    if not (request.wants_accelerators and may_add_cpus(request, partition)):
        return request
    each, per_cpu = request.cpus_per_task or 1, asked(request, partition)[0]
    if per_cpu:
        each *= ceil(per_cpu / partition["max_memory_per_cpu_bytes"])
    elif config.version >= (24, 11, 4) and not (request.tasks or request.tasks_per_node):
        each = max(each, cpus_called_for(request, partition))
    return replace(request, cpus_per_task=each)


def _cpus_on_a_node(request: Request, nodes: Callable[[], list[Row]], config: Config) -> float:
    """Of a job that may spread over any number of nodes, only one task counts."""
    if request.sharing == "node":
        sizes = [node["cpus_total"] or 0 for node in nodes()] or [0]
        size: float = sizes[0] if config.is_before((24, 11)) else max(sizes)
        return size
    spread = -(-(request.tasks or 1) // request.max_nodes) if request.max_nodes else 1
    tasks = max(request.tasks_per_node or 1, spread)
    return max(tasks * (request.cpus_per_task or 1), request.min_cpus_per_node)


def shared_among_tasks(request: Request, partition: Row, config: Config) -> Request | None:
    """From 24.11.4 the CPUs that MaxMemPerCPU calls for replace --cpus-per-task. With no -N it gets one node."""
    nodes = request.nodes or len(request.required_nodes) or 1
    cpus = cpus_called_for(request, partition) if config.version >= (24, 11, 4) else 0
    has_enough = cpus <= max(request.cpus_per_task or 1, request.min_cpus_per_node)
    if has_enough or request.tasks_per_node or not request.tasks:
        return None
    tasks = request.tasks
    if tasks * (request.cpus_per_task or 1) > (partition.get("cpus_installed") or inf):
        return None  # The partition's size is checked first.
    each = ceil(cpus * nodes / tasks)
    request = replace(request, written_task_cpus=request.written_task_cpus or request.cpus_per_task or 1)
    if not gpu_cpus.bring_cpus(request, partition):
        request = _in_equal_shares(request, nodes)
    return replace(request, cpus_per_task=each, min_cpus_per_node=each * tasks // nodes)


def _in_equal_shares(request: Request, fewest: int) -> Request:
    """Each node then gives only its share of the CPUs, and tasks that are left over need a further node."""
    tasks, most = request.tasks or 0, request.max_nodes or fewest
    has_room_to_spare = request.sharing == "node" or not request.nodes
    needed = fewest if has_room_to_spare else ceil(tasks / max(tasks // fewest, 1))
    if needed > most:
        detail = (
            "with more --mem than MaxMemPerCPU allows one task, Slurm finds no place for tasks that do not divide"
            " evenly among the nodes; make --ntasks a multiple of --nodes, or use --mem-per-cpu"
        )
        return request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    return replace(request, nodes=needed, max_nodes=most)


def _gets_whole_tasks(request: Request, partition: Row, config: Config) -> bool:
    """Before 24.11.4 a node must have the CPUs that MaxMemPerCPU calls for, and gives as many tasks as they hold."""
    has_other_cpus = request.min_cpus_per_node or request.cpus_per_accelerator or request.all_memory_bytes
    return (
        config.is_before((24, 11, 4))
        and (request.cpus_per_task or 1) > 1
        and bool(request.memory_per_node_bytes)
        and may_add_cpus(request, partition)
        and not has_other_cpus
    )


def counted(request: Request, partition: Row, nodes: Callable[[], list[Row]], settings: Settings) -> Request:
    """--mem=0 counts as the memory of the partition's first node, whichever nodes the job gets."""
    per_cpu, per_node = asked(request, partition)
    is_capped = partition.get("queue") in settings.get(CAPPED, "").split(",")
    # With no default, every job asks for all memory. Reading the nodes is slow, so only these limits call for it.
    is_limited = is_capped or partition.get("max_memory_per_cpu_bytes") or request.memory_per_node_bytes == 0
    if per_node == 0 and is_limited and nodes():
        request = replace(request, all_memory_bytes=nodes()[0]["memory_total_bytes"])
    request = shared_among_tasks(request, partition, Config(settings)) or request
    if _gets_whole_tasks(request, partition, Config(settings)):
        request = replace(request, gets_whole_tasks=True)
    if not is_capped:
        return request
    if per_cpu:
        per_node = int(per_cpu * _cpus_on_a_node(request, nodes, Config(settings)))
    return replace(request, bounded_memory_bytes=per_node or request.all_memory_bytes)


def least_for_backfill(request: Request, partition: Row, config: Config) -> int | None:
    """Where memory is not allocated: what backfill and the dry run still want a node to have. Null elsewhere."""
    per_cpu = asked(request, partition)[0]
    if config.enforces_memory or not per_cpu or may_add_cpus(request, partition):
        return None
    return int(
        per_cpu * max((request.tasks_per_node or 1) * (request.cpus_per_task or 1), request.min_cpus_per_node)
    )


def unallocated(
    request: Request, partition: Row, nodes: Callable[[], list[Row]], settings: Settings
) -> Request:
    """Without CR_*_Memory a job is given none. The main scheduler asks only that a node has that of one CPU."""
    config = Config(settings)
    if config.enforces_memory or partition.get("queue") in settings.get(ALLOCATED, "").split(","):
        return request
    request = replace(request, holds_memory=False)
    if (least := least_for_backfill(request, partition, config)) is None:
        return request
    per_cpu = asked(request, partition)[0]
    request = replace(
        request, memory_per_node_bytes=per_cpu, memory_per_cpu_bytes=None, written_cpu_memory_bytes=per_cpu
    )
    if not any(queue["longest_delay_seconds"] for queue in settings.table("queues")):
        return request
    small = (node["node"] for node in nodes() if (node["memory_total_bytes"] or least) < least)
    passed_over = dict.fromkeys(small, "too little memory for backfill to use it")
    return request.waiting_for(passed_over)
