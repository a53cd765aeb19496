"""Everyday GPU jobs that one release of Slurm miscounts, so that they do not get a node with room for them."""

from collections.abc import Callable
from math import ceil, inf

from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import layout, memory
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_cpus, free_gpus, free_memory
from nodetop.collect.units import count


def _odd_memory(request: Request, partition: Row) -> int | None:
    """The memory for each CPU of a job whose tasks have an odd count of CPUs, and fill whole cores together."""
    each = request.cpus_per_task or 1
    is_odd = each > 1 and each % 2 and not layout.tasks_on_a_node(request) % 2
    has_cores = (
        request.threads_per_core or request.takes_whole_cores or layout.takes_whole_nodes(request, partition)
    )
    if not (is_odd and request.holds_memory) or has_cores or memory.may_add_cpus(request, partition):
        return None
    return memory.asked(request, partition)[0]


def _gpus_add_a_node(request: Request, nodes: list[Row]) -> bool:
    """Whether its GPUs take more nodes than its tasks do. The CPUs of the last then make up for those that it lacks."""
    for_tasks = max(request.nodes or 1, ceil((request.tasks or 0) / layout.tasks_on_a_node(request)))
    return bool(request.accelerators_per_job > for_tasks * max(node["accelerators_total"] for node in nodes))


def _one_cpu_short(request: Request, partition: Row, nodes: Callable[[], list[Row]]) -> Request:
    """On 22.05 a node's CPUs are cut to whole tasks, and then core by core to the job's. An odd count ends one short."""
    if not (per_cpu := _odd_memory(request, partition)):
        return request

    def is_short(node: Row, cpus: float, memory_bytes: float) -> bool:
        paid = memory_bytes // per_cpu // node["cpu_step"] * node["cpu_step"]
        return bool(node["threads_per_core"] == 2 and min(cpus, paid) // (request.cpus_per_task or 1) % 2)

    own = [node for node in nodes() if node["accelerators_total"]]
    is_fixed = layout.has_fixed_nodes(request)
    if is_fixed and own and all(is_short(n, n["cpus_total"] or 0, n["memory_total_bytes"] or 0) for n in own):
        detail = (
            "this release of Slurm finds one CPU too few for its tasks; use --mem, or an even --cpus-per-task"
        )
        return request.refused("UNAVAILABLE_RESOURCE", detail)
    if request.memory_per_accelerator_bytes or partition.get("default_memory_per_accelerator_bytes"):
        return request  # It has the memory for each CPU only at submission.
    short = [node["node"] for node in own if is_short(node, free_cpus(node), free_memory(node))]
    if is_fixed:
        return request.waiting_for(dict.fromkeys(short, "Slurm finds one CPU too few there; use --mem"))
    if not short or _gpus_add_a_node(request, own):
        return request
    doubt = "an odd --cpus-per-task with GPUs and memory for each CPU, in this release,"
    return request.doubting(doubt)


def has_cpus_of_one_task(written: Request, config: Config) -> bool:
    """From 24.05 to 25.05.0, a job whose tasks follow from --ntasks-per-gpu gets the CPUs of one on each node.

    Slurm puts that right only if the tasks outnumber those CPUs.
    """
    nodes = written.nodes or 1
    gpus = written.accelerators_per_job or written.accelerators_per_node * nodes
    tasks = 0 if written.tasks else gpus * (count(written.native.get("ntasks-per-gpu")) or 0)
    return nodes < tasks <= nodes * (written.cpus_per_task or 1) and (24, 5) <= config.version < (25, 5, 1)


def may_gather_tasks(written: Request, nodes: Callable[[], list[Row]], config: Config) -> bool:
    """Whether some node has room for two of those tasks. A real job may then go there, though its dry run does not."""
    return bool(written.accelerators_per_job and has_cpus_of_one_task(written, config)) and any(
        free_gpus(node) > 1 and free_cpus(node) >= 2 * (written.cpus_per_task or 1)
        for node in nodes()
        if not node["out_cause"]
    )


def _short_of_cpus(request: Request, written: Request, partition: Row, config: Config) -> Request:
    if gpus := written.accelerators_per_job:  # It starts only if it happens to get a node for each task.
        most = written.max_nodes or written.nodes or inf
        is_unsure = count(written.native["ntasks-per-gpu"]) == 1 and gpus <= most
        fate = "stuck" if "hold" in written.native else "rejected"
    elif config.is_before((24, 11)) or layout.takes_whole_nodes(request, partition):
        return request
    else:
        is_unsure = (
            written.has_node_range
            or written.accelerators_per_node == 1
            or memory.may_add_cpus(written, partition)
        )
        fate = "stuck"
    if is_unsure:
        doubt = "--ntasks-per-gpu with --cpus-per-task and no --ntasks, in this release,"
        return request.doubting(doubt)
    detail = "with --ntasks-per-gpu, this release of Slurm counts too few CPUs for its tasks; add --ntasks"
    return request.refused("UNAVAILABLE_RESOURCE", detail, fate)


def applied(
    request: Request, written: Request, partition: Row, nodes: Callable[[], list[Row]], config: Config
) -> Request:
    """`written` is the job before any count was worked out from the others."""
    if has_cpus_of_one_task(written, config):
        return _short_of_cpus(request, written, partition, config)
    if request.wants_accelerators and config.is_before((23, 2)):
        return _one_cpu_short(request, partition, nodes)
    return request
