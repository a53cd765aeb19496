"""Jobs that Slurm keeps to the GPUs beside free cores, though they do not ask to be bound.

It tries those GPUs first. Its second try should allow any, but for a job that counts its GPUs in all or for each task,
the first leaves a bound on each node behind. The job then waits beside free GPUs.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from math import ceil

from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import gpu_cpus, layout
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import socket_size


def _stated_cpus(request: Request, partition: Row) -> float:
    """The CPUs that go with each GPU; 0 if none do."""
    if gpu_cpus.bring_cpus(request, partition) or request.cpus_per_accelerator:
        return gpu_cpus.each(request, partition)
    return (request.cpus_per_task or 1) * ("ntasks-per-gpu" in request.native)


def _estimated_cpus(request: Request) -> float:
    """From 24.05 the tasks' CPUs are shared out among the GPUs, if they divide evenly."""
    tasks, each = request.tasks or 0, request.cpus_per_task or 1
    gpus = request.accelerators_per_job or tasks * request.accelerators_per_task
    is_even = tasks and (not tasks % gpus or not (gpus % tasks or each % (gpus // tasks)))
    return tasks * each / gpus if is_even else 0


def _near(request: Request, nodes: Sequence[Row], cpus_each: float) -> Iterator[tuple[Row, int, int]]:
    """Where not every free GPU has so many free CPUs on its socket: how many have, and the free CPUs of their sockets."""
    for node in nodes:
        gpus = node["socket_accelerators_free"] or ()
        cpus = node["socket_cpus_free"] if node["cpus_allocated"] else [socket_size(node)] * len(gpus)
        if gpus and cpus:
            threads = node["threads_per_core"]
            cpus = [free * min(request.threads_per_core or threads, threads) // threads for free in cpus]
            near = [
                min(found, free // cpus_each if cpus_each else found * free)
                for free, found in zip(cpus, gpus, strict=True)
            ]
            if sum(near) < sum(gpus):
                yield node, int(sum(near)), sum(compress(cpus, near))


def _fixed_tasks(request: Request) -> int | None:
    """How many each node must take, where Slurm knows that before it looks."""
    if request.tasks_per_node or not request.tasks:
        return request.tasks_per_node
    if "ntasks-per-gpu" in request.native:
        return request.tasks // (request.nodes or 1)
    if not layout.spans_nodes(request):
        return request.tasks
    return 1 if request.tasks == request.nodes == request.max_nodes else None


def _before_23_02_5(request: Request, cpus_each: float, nodes: Sequence[Row]) -> Iterator[tuple[str, int]]:
    """The first try keeps the cores of the tasks or of the near GPUs, and the second only the GPUs that those can serve."""
    tasks, is_per_task = _fixed_tasks(request), gpu_cpus.is_per_task(request)
    if tasks and is_per_task:
        return
    step = request.accelerators_per_task if is_per_task else 1
    for node, near, beside in _near(request, nodes, cpus_each):
        if near < step:
            continue
        if is_per_task:
            cpus = near // step * step * cpus_each
        elif tasks:
            cpus = max(near * cpus_each, tasks * (request.cpus_per_task or 1))
        else:
            cpus = beside
        core = node["threads_per_core"]
        yield node["node"], int(ceil(cpus / core) * core // cpus_each)


def _from_24_05(request: Request, cpus_each: float, nodes: Sequence[Row]) -> Iterator[tuple[str, int]]:
    """Only a job that may lie on several nodes is bound."""
    if gpu_cpus.is_per_task(request):
        is_bound = not request.tasks_per_node
    else:
        is_bound = bool(cpus_each) and not layout.has_fixed_nodes(request)
    if is_bound and layout.spans_nodes(request):
        for node, near, _ in _near(request, nodes, cpus_each):
            yield node["node"], max(near, request.accelerators_per_task, 1)


def applied(request: Request, partition: Row, nodes: Callable[[], list[Row]], config: Config) -> Request:
    counts_in_all = request.accelerators_per_job or request.accelerators_per_task
    if not counts_in_all or request.accelerators_per_node or request.sharing == "node":
        return request
    cpus_each = _stated_cpus(request, partition)
    if not config.is_before((24, 5)):
        caps = _from_24_05(request, cpus_each or _estimated_cpus(request), nodes())
    elif cpus_each and config.is_before((23, 2, 5)):
        caps = _before_23_02_5(request, cpus_each, nodes())
    else:
        return request
    return replace(request, accelerator_caps=tuple(caps))
