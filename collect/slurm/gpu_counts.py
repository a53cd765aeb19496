"""GPUs can be asked for the job, each node and each task at once. Slurm works out what that implies, or refuses."""

from nodetop.collect.copying import replace
from nodetop.collect.request import Request
from nodetop.collect.slurm import gres
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.layout import has_fixed_nodes, nodes_of_tasks
from nodetop.collect.units import count


class _Contradiction(Exception):
    pass


def _quotient(whole: int, part: int, stated: int | None, flags: tuple[str, str, str]) -> int:
    if whole % part:
        raise _Contradiction(f"{flags[0]} is not a multiple of {flags[1]}")
    if stated not in (None, whole // part):
        raise _Contradiction(f"{flags[0]} and {flags[1]} imply {flags[2]}={whole // part}, not {stated}")
    return whole // part


def _stated_tasks(request: Request, config: Config) -> int | None:
    """From 23.02, --ntasks-per-node gives a count of tasks only beside a count of nodes."""
    is_open = request.has_node_range or (not request.nodes and config.version >= (23, 2))
    if request.tasks or is_open:
        return request.tasks
    if request.tasks_per_node:
        return request.tasks_per_node * max(request.nodes or 1, len(request.required_nodes))
    return None if request.cpus_per_task else request.nodes


def _by_tasks_per_gpu(request: Request, each: int, config: Config) -> Request:
    """--ntasks-per-gpu sets the tasks from the GPUs, or else the GPUs from the tasks. A GPU's tasks stay with it."""
    if not request.cpus_per_accelerator:  # The tasks' own CPUs then count, and DefCpuPerGPU does not.
        request = replace(request, cpus_per_task=request.cpus_per_task or 1)
    if request.accelerators_per_task or request.tasks_per_node or "tres-per-task" in request.native:
        raise _Contradiction(
            "--ntasks-per-gpu excludes --gpus-per-task, --tres-per-task and --ntasks-per-node"
        )
    job, node, nodes = request.accelerators_per_job, request.accelerators_per_node, request.nodes or 1
    if (job or node) and (request.tasks or 0) > (job or node * nodes) * each:
        raise _Contradiction("--ntasks is more than --ntasks-per-gpu gives with these GPUs")
    if node and not job:
        return replace(request, tasks=node * nodes * each, tasks_per_node=node * each)
    if not job and request.tasks:
        job = _quotient(request.tasks, each, None, ("--ntasks", "--ntasks-per-gpu", "--gpus"))
    if not job and has_fixed_nodes(request):
        job = nodes
    if not job:
        raise _Contradiction("--ntasks-per-gpu needs a count of GPUs, tasks or nodes")
    if request.max_nodes == nodes and (job if config.version >= (24, 5) else job * each) % nodes:
        raise _Contradiction("with --ntasks-per-gpu, the GPUs must divide evenly among the nodes")
    if request.max_nodes == nodes > 1 and not job % nodes and config.version >= (23, 2, 3):
        request = replace(request, tasks_per_node=job // nodes)
    cpus = request.cpus_per_task if each == 1 else (request.cpus_per_task or 1) * each
    return replace(request, tasks=job, cpus_per_task=cpus, accelerators_per_job=job, accelerators_per_task=1)


def _by_socket(request: Request, sockets: int | None) -> Request:
    if not sockets:
        raise _Contradiction("--gpus-per-socket needs --sockets-per-node")
    [wanted, *_] = gres.read(f"gpu:{request.native['gpus-per-socket']}")
    kind = request.accelerator_kind or wanted.kind
    return replace(
        request, accelerators_per_node=min(wanted.amount or 0, 10**4) * sockets, accelerator_kind=kind
    )


def has_tasks_of_one_node(request: Request, config: Config) -> bool:
    """With --gpus and no other count, some releases take --ntasks-per-node for all its tasks, and so for its most nodes."""
    is_counted = request.nodes or request.required_nodes or request.tasks or request.accelerators_per_task
    is_liable = bool(request.accelerators_per_job and request.tasks_per_node) and not is_counted
    return is_liable and (config.is_before((23, 2)) or config.caps_nodes_at_tasks)


def _implied(request: Request, config: Config) -> Request:
    job, node, task = (
        request.accelerators_per_job,
        request.accelerators_per_node,
        request.accelerators_per_task,
    )
    if 0 < job < (request.nodes or nodes_of_tasks(request, config)):
        raise _Contradiction("--gpus gives fewer GPUs than there are nodes")
    if 0 < job < (request.max_nodes or 0):
        request = replace(request, max_nodes=job)
    tasks, named = _stated_tasks(request, config), request.nodes or len(request.required_nodes)
    if node and job:
        nearest = min(max(job // node, named or 1), request.max_nodes or job)
        nodes = _quotient(job, node, nearest, ("--gpus", "--gres", "--nodes"))
        request = replace(request, nodes=nodes, max_nodes=nodes, accelerators_per_job=0)
    elif request.tasks_per_node == 1 and has_tasks_of_one_node(request, config):
        request = replace(request, nodes=1, max_nodes=1)  # It has one task, whatever its GPUs.
    if task:
        if job:
            tasks = _quotient(job, task, tasks, ("--gpus", "--gpus-per-task", "--ntasks"))
        if not tasks:
            raise _Contradiction("--gpus-per-task needs --ntasks, --gpus, or --nodes with --ntasks-per-node")
        request = replace(request, tasks=tasks, accelerators_per_job=0)
    if node and task:
        flags = ("--gres", "--gpus-per-task", "--ntasks-per-node")
        each = _quotient(node, task, request.tasks_per_node, flags)
        return replace(request, tasks_per_node=each, accelerators_per_node=0)
    return request


def settled(request: Request, sockets: int | None, config: Config) -> Request:
    """The same job with its GPUs counted one way, or with the reason that sbatch refuses it."""
    try:
        if request.native.get("gpus-per-socket"):
            request = _by_socket(request, sockets)
        if each := count(request.native.get("ntasks-per-gpu")):
            request = _by_tasks_per_gpu(request, each, config)
        return _implied(request, config)
    except _Contradiction as error:
        return request.refused("INVALID_REQUEST", str(error))
