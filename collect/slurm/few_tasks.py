"""A job with fewer tasks than it has places for on its nodes. In several such cases Slurm finds it no node."""

from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import gpu_cpus
from nodetop.collect.slurm.config import Config


def _with_gpus_for_each(request: Request, written: Request, partition: Row, config: Config) -> str | None:
    is_recent = config.version >= (25, 11)
    tasks, each, is_whole = request.tasks or 0, request.tasks_per_node or 1, request.sharing == "node"
    if 0 < tasks < each:
        return "rejected" if is_recent or not is_whole else None
    if written.accelerators_per_node:  # Some node's GPUs would have no task.
        is_bare = 0 < tasks <= each * ((request.nodes or 1) - 1)
        return "rejected" if is_bare and config.version >= (24, 5) else None
    has_one_cpu = (request.cpus_per_task or 1) == 1 and not gpu_cpus.bring_cpus(request, partition)
    return "stuck" if is_recent and tasks % each and has_one_cpu and not is_whole else None


def _otherwise(request: Request) -> str | None:
    tasks, each = request.tasks or 0, request.tasks_per_node or 1
    if not 0 < tasks < each:
        return None
    if request.sharing == "node":
        return "rejected" if request.wants_accelerators else None
    if request.accelerators_per_node or request.accelerators_per_job * tasks > 1:
        return "rejected"
    if tasks > 1 or request.min_cpus_per_node >= each * (request.cpus_per_task or 1):
        return None
    return "rejected" if request.min_cpus_per_node > 1 else "stuck"


def under_min_nodes(request: Request, partitions: list[Row], config: Config) -> Request:
    """MinNodes can spread a job over more nodes than it has GPUs or tasks. Before 26.05 Slurm adds tasks."""
    least = min(row.get("default_min_nodes") or 1 for row in partitions)
    counts = {
        "GPUs": request.accelerators_per_job or request.accelerators_per_task * (request.tasks or 0),
        "tasks": None if config.is_before((26, 5)) else request.tasks or request.tasks_per_node,
    }
    short = next((name for name, count in counts.items() if count and count < least), None)
    if request.nodes or not short:
        return request
    return request.refused("INVALID_REQUEST", f"MinNodes gives it {least} nodes, and it has fewer {short}")


def applied(request: Request, written: Request, partition: Row, config: Config) -> Request:
    """`written` is the job before any count was worked out from the others."""
    if request.accelerators_per_task:
        fate = _with_gpus_for_each(request, written, partition, config)
    else:
        fate = _otherwise(request) if config.version >= (25, 11) else None
    if not fate:
        return request
    flag = "--ntasks-per-node" if written.tasks_per_node else "the GPUs on each node"
    detail = f"Slurm finds no node for a job with too few tasks for {flag}; make them agree with --ntasks"
    return request.refused("UNAVAILABLE_RESOURCE", detail, fate)
