"""GPUs can be asked for the job, each node and each task at once. Slurm works out what that implies, or refuses."""

from nodetop.collect.copying import replace
from nodetop.collect.request import Request
from nodetop.collect.slurm import gres
from nodetop.collect.units import count


class _Contradiction(Exception):
    pass


def _quotient(whole: int, part: int, stated: int | None, flags: tuple[str, str, str]) -> int:
    if whole % part:
        raise _Contradiction(f"{flags[0]} is not a multiple of {flags[1]}")
    if stated not in (None, whole // part):
        raise _Contradiction(f"{flags[0]} and {flags[1]} imply {flags[2]}={whole // part}, not {stated}")
    return whole // part


def _stated_tasks(request: Request) -> int | None:
    if request.tasks or request.max_nodes not in (None, request.nodes):
        return request.tasks
    if request.tasks_per_node:
        return request.tasks_per_node * max(request.nodes or 1, len(request.required_nodes))
    return None if request.cpus_per_task else request.nodes


def _by_tasks_per_gpu(request: Request, each: int) -> Request:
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
    if not job and request.nodes and request.max_nodes in (None, nodes):
        job = nodes
    if not job:
        raise _Contradiction("--ntasks-per-gpu needs a count of GPUs, tasks or nodes")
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


def _implied(request: Request) -> Request:
    job, node, task = (
        request.accelerators_per_job,
        request.accelerators_per_node,
        request.accelerators_per_task,
    )
    if 0 < job < (request.nodes or 1):
        raise _Contradiction("--gpus gives fewer GPUs than there are nodes")
    if task:
        tasks = _stated_tasks(request)
        if job:
            tasks = _quotient(job, task, tasks, ("--gpus", "--gpus-per-task", "--ntasks"))
        if not tasks:
            raise _Contradiction("--gpus-per-task needs --ntasks or --gpus")
        request, job = replace(request, tasks=tasks, accelerators_per_job=0), tasks * task
    if node and task:
        flags = ("--gres", "--gpus-per-task", "--ntasks-per-node")
        each = _quotient(node, task, request.tasks_per_node, flags)
        return replace(request, tasks_per_node=each, accelerators_per_node=0)
    if node and job:
        most = request.max_nodes or job
        nearest = min(max(job // node, request.nodes or 1), most)
        nodes = _quotient(job, node, nearest, ("--gpus", "--gres", "--nodes"))
        return replace(request, nodes=nodes, max_nodes=nodes, accelerators_per_job=0)
    return request


def settled(request: Request, sockets: int | None) -> Request:
    """The same job with its GPUs counted one way, or with the reason that sbatch refuses it."""
    try:
        if request.native.get("gpus-per-socket"):
            request = _by_socket(request, sockets)
        if each := count(request.native.get("ntasks-per-gpu")):
            request = _by_tasks_per_gpu(request, each)
        return _implied(request)
    except _Contradiction as error:
        return request.refused("INVALID_REQUEST", str(error))
