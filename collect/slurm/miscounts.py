"""Jobs for which Slurm picks nodes, and then cannot lay the tasks out on them. It tries the same at every pass.

`sbatch --test-only` stops before that step, so it passes most of them.
"""

from math import ceil, inf

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import gpu_cpus, layout, memory, sockets
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_cpus, free_memory, nodes_of


def _is_liable(request: Request, partition: Row, settings: Settings, since: tuple[int, ...]) -> bool:
    return not layout.takes_whole_nodes(request, partition) and Config(settings).version >= since


def _tasks_laid_out(tasks: int, each: float, cap: float, nodes: int) -> float:
    """Each node in turn gives all the CPUs that it may, though the last few make up no task."""
    left, laid = tasks * each, 0.0
    while left > 0:
        nodes -= 1
        given = max(min(cap, left - max(nodes, 0) * each), each)
        left, laid = left - given, laid + given // each
    return laid


def _loses_tasks_to_cap(request: Request, partition: Row, settings: Settings) -> bool:
    """MaxCPUsPerNode is cut to a whole number of tasks only for a job with memory for each CPU."""
    tasks, each = request.tasks or 0, request.cpus_per_task or 1
    if each == 1 or request.tasks_per_node or request.wants_accelerators or not layout.spans_nodes(request):
        return False
    if memory.asked(request, partition)[0] or not _is_liable(request, partition, settings, (24, 11)):
        return False
    caps = {
        node["cpus_limit"]
        for node in nodes_of(partition.get("queue", ""), settings)
        if each < node.get("cpus_limit", 0) < free_cpus(node)
    }
    nodes = request.max_nodes or request.nodes or 1
    return any(_tasks_laid_out(tasks, each, cap, nodes) < tasks for cap in caps)


def _leaves_a_node_short(request: Request, partition: Row, settings: Settings) -> bool:
    """The CPUs that MaxMemPerCPU adds are capped by the tasks, and every node takes those of --ntasks-per-node."""
    tasks, each = request.tasks or 0, request.tasks_per_node or 1
    is_raised = memory.asked(request, partition)[0] and memory.may_add_cpus(request, partition)
    return bool(is_raised and tasks > each and tasks % each) and _is_liable(
        request, partition, settings, (25, 11)
    )


def skipping_cores(request: Request, partition: Row, settings: Settings) -> list[Row]:
    """From 24.11.1 to 25.11.0, the nodes on which --gpus-per-task finds a place for only every second task of a
    socket, because the job leaves threads idle. The dry run fails alike."""
    has_several = (request.tasks_per_node or (request.tasks or 1) - (request.nodes or 1) + 1) > 1
    if not (has_several and request.threads_per_core and gpu_cpus.is_per_task(request)):
        return []
    config = Config(settings)
    if request.native.keys() & {"ntasks-per-core", "overcommit"} or config.selects_by("cr_one_task_per_core"):
        return []
    is_liable = (24, 11, 1) <= config.version < (25, 11, 1)
    nodes = nodes_of(partition.get("queue", ""), settings) if is_liable else []
    return [n for n in nodes if n["accelerators_total"] and n["threads_per_core"] > request.threads_per_core]


def _skips_too_many(request: Request, partition: Row, settings: Settings) -> bool:
    """However its cores lie, no node then holds two tasks for each socket."""
    nodes = skipping_cores(request, partition, settings)
    hopeless = [node for node in nodes if layout.tasks_on_a_node(request) >= 2 * (node["sockets"] or inf)]
    return bool(hopeless) and len(hopeless) == sum(
        bool(node["accelerators_total"]) for node in nodes_of(partition["queue"], settings)
    )


def applied(request: Request, partition: Row, settings: Settings) -> Request:
    if _loses_tasks_to_cap(request, partition, settings):
        detail = (
            "MaxCPUsPerNode is not a multiple of --cpus-per-task, and Slurm then finds no place for the last tasks;"
            " give --ntasks-per-node"
        )
    elif _leaves_a_node_short(request, partition, settings):
        detail = (
            "with --mem-per-cpu over MaxMemPerCPU, Slurm starts no job that leaves a node short of"
            " --ntasks-per-node; make --ntasks a multiple of it"
        )
    elif _skips_too_many(request, partition, settings):
        detail = (
            "with --gpus-per-task and one thread of each core, this release of Slurm finds no place for so many"
            " tasks on a node; use --gpus-per-node"
        )
    else:
        return request
    return request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")


def may_misplace_added_cpus(request: Request, partition: Row, settings: Settings) -> bool:
    """Whether the CPUs that MaxMemPerCPU adds may not be found beside the job's GPUs."""
    nodes, each = request.nodes or 1, request.tasks_per_node or 1
    has_several = max(each, (request.tasks or 0) / nodes) > 1
    if memory.asked(request, partition)[0]:  # In any release, Slurm then multiplies those of --cpus-per-gpu.
        in_all = request.accelerators_per_job and not layout.takes_whole_nodes(request, partition)
        has_cpus_by_gpu = request.cpus_per_accelerator and (request.accelerators_per_task or in_all)
        return bool(has_several and has_cpus_by_gpu) and memory.may_add_cpus(request, partition)
    cpus = memory.cpus_called_for(request, partition)
    is_raised = request.wants_accelerators and cpus > each * (request.cpus_per_task or 1)
    if not (is_raised and nodes > 1 and _is_liable(request, partition, settings, (24, 11, 4))):
        return False
    if not layout.has_fixed_nodes(request):
        return request.accelerators_per_job > 0
    return has_several and (
        request.accelerators_per_task > 0 or sockets.has_too_few_beside(request, cpus, partition, settings)
    )


def _lacks_last_thread(request: Request, partition: Row, hosts: str, settings: Settings) -> bool:
    """Whether one of these nodes has the memory for an odd count of CPUs, but not for their whole cores.

    With one task to a core, each task rounds its own up, and the dry run may name another node than is tried.
    """
    per_cpu, config = memory.asked(request, partition)[0], Config(settings)
    shape, each = layout.read(request, config), request.cpus_per_task or 1
    tasks = layout.tasks_on_a_node(request)
    if is_by_task := each > 1 and layout.applied(request, shape, config).takes_whole_cores:
        tasks = request.tasks_per_node or ceil((request.tasks or 1) / (request.nodes or 1))
    parts, cpus = (tasks, each) if is_by_task else (1, tasks * each)
    is_liable = _is_liable(request, partition, settings, () if parts > 1 else (23, 2))
    if not (per_cpu and cpus % 2 and config.enforces_memory and is_liable):
        return False
    if memory.may_add_cpus(request, partition) or shape.threads:
        return False
    named = set(hostlist.expand(hosts))
    for node in nodes_of(partition.get("queue", ""), settings):
        held = ceil(cpus / node["cpu_step"]) * node["cpu_step"]
        has_cpus = not node["out_cause"] and parts * held <= free_cpus(node)
        is_tried = has_cpus if parts > 1 else node["node"] in named
        if is_tried and cpus * per_cpu <= free_memory(node) / parts < held * per_cpu:
            return True
    return False


def _spreads_badly(request: Request, settings: Settings) -> bool:
    return "spread-job" in request.native and (25, 5) <= Config(settings).version < (26, 5)


def may_spread_too_far(request: Request, partition: Row, settings: Settings) -> bool:
    """In 25.05 and 25.11, --spread-job takes one node too many for each higher weight that has one with room."""
    if not _spreads_badly(request, settings):
        return False
    weights = {node["weight"] for node in nodes_of(partition.get("queue", ""), settings)}
    return bool(request.tasks or request.max_nodes) and len(weights) > 1


def fails_on(request: Request, partition: Row, hosts: str, settings: Settings) -> bool:
    """Whether a real job does not start on the nodes that its dry run named."""
    most = min(request.tasks or inf, request.max_nodes or request.nodes or inf)
    if _spreads_badly(request, settings) and len(hostlist.expand(hosts)) > most:
        return True
    return _lacks_last_thread(request, partition, hosts, settings)
