"""--overcommit: a node gives a job the CPUs of one task, however many it runs there."""

from math import ceil

from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import layout
from nodetop.collect.slurm.config import Config


def _nodes(request: Request) -> int:
    tasks = request.tasks or 1
    return request.nodes or ceil(tasks / (request.tasks_per_node or tasks))


def _tasks_on_each(request: Request) -> int:
    return request.tasks_per_node or ceil((request.tasks or 1) / (request.max_nodes or _nodes(request)))


def _needs_cpus_for_each(request: Request, config: Config) -> bool:
    """From 24.11 --cpus-per-task is one of the TRES for each task, and such tasks are laid out on CPUs of their own."""
    is_spared = request.wants_accelerators and config.version >= (25, 5)
    return bool(request.cpus_per_task) and config.version >= (24, 11) and not is_spared


def may_lack_gpus(request: Request, config: Config) -> bool:
    """From 24.05 most such jobs with several tasks on a node are refused."""
    is_liable = "overcommit" in request.native and request.accelerators_per_task and config.version >= (24, 5)
    return bool(is_liable) and _tasks_on_each(request) > 1


def applied(request: Request, partition: Row, config: Config) -> Request:
    """A node still needs room for all of --ntasks-per-node."""
    if "overcommit" not in request.native or request.accelerators_per_task:
        return request
    nodes = request.nodes or max(_nodes(request), partition.get("default_min_nodes") or 1)
    request = replace(request, nodes=nodes, max_nodes=request.max_nodes or nodes)
    each, cpus = _tasks_on_each(request), request.cpus_per_task or 1
    if _needs_cpus_for_each(request, config):
        if layout.takes_whole_nodes(request, partition):
            return request
        if each * cpus > max(cpus, request.min_cpus_per_node):
            detail = (
                "with --overcommit a node gives the CPUs of one task, and with --cpus-per-task Slurm then finds no"
                " place for the others; leave out one of the two"
            )
            request = request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    room = request.tasks_per_node or request.room_for_tasks
    return replace(request, room_for_tasks=room, tasks=None, tasks_per_node=None)
