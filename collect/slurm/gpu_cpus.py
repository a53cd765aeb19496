"""--cpus-per-gpu and DefCpuPerGPU, where they do more than add CPUs."""

from math import ceil

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import layout
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of
from nodetop.collect.units import count


def each(request: Request, partition: Row) -> float:
    return request.cpus_per_accelerator or partition.get("default_cpus_per_accelerator") or 0


def bring_cpus(request: Request, partition: Row) -> bool:
    return bool(request.wants_accelerators and each(request, partition) and not request.cpus_per_task)


def is_per_task(request: Request) -> bool:
    """By --gpus-per-task, and not because --ntasks-per-gpu has been restated as a GPU for each task."""
    return request.accelerators_per_task > 0 and "ntasks-per-gpu" not in request.native


def _has_core_for_each(request: Request) -> bool:
    return request.takes_whole_cores and "ntasks-per-core" in request.native


def _threads(partition: Row, settings: Settings) -> set[int]:
    nodes = nodes_of(partition.get("queue", ""), settings)
    return {node["threads_per_core"] for node in nodes if node["accelerators_total"]}


def may_lack_cores(request: Request, partition: Row, settings: Settings) -> bool:
    """Before 24.05, cores are set aside as if the job used all their threads. With too few, it is put on hold.

    24.05 still does so with --ntasks-per-core=1, and on several nodes.
    """
    skips_threads = request.threads_per_core or _has_core_for_each(request)
    is_liable = request.wants_accelerators and skips_threads and each(request, partition)
    until = (24, 11) if _has_core_for_each(request) or (request.nodes or 1) > 1 else (24, 5)
    return bool(is_liable) and Config(settings).is_before(until)


def _with_too_few_cores(request: Request, partition: Row, settings: Settings) -> Request:
    """With a fixed count of tasks on a node, no core is set aside to spare, unless by CR_ONE_TASK_PER_CORE."""
    has_tasks = request.tasks or request.threads_per_core  # sbatch works them out from the threads.
    is_fixed = (
        request.tasks_per_node
        or request.tasks == 1
        or (has_tasks and request.nodes in (1, request.tasks or 0))
    )
    cpus = each(request, partition) * layout.gpus_on_a_node(request)
    is_unsure = (request.nodes or 1) > 1 or "ntasks-per-gpu" in request.native
    if cpus <= layout.tasks_on_a_node(request) or not (is_fixed or is_unsure):
        return request
    has_more = {threads > (request.threads_per_core or 1) for threads in _threads(partition, settings)}
    is_sure = is_fixed and not request.accelerators_per_task
    if is_sure and has_more == {True} and not Config(settings).selects_by("cr_one_task_per_core"):
        detail = (
            "with CPUs for each GPU and one thread of each core, Slurm holds the job; use --cpus-per-task"
        )
        return request.refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    doubts = ["one thread of each core with CPUs for each GPU"] * (True in has_more)
    return request.doubting(*doubts)


def _on_whole_cores(request: Request, partition: Row, settings: Settings) -> Request:
    """With --ntasks-per-core=1 each of those CPUs takes a core. CR_ONE_TASK_PER_CORE did not reach such a job at first."""
    if not _has_core_for_each(request):
        return replace(request, takes_whole_cores=not Config(settings).is_before((24, 11)))
    if request.accelerators_per_task or request.threads_per_core:
        return request
    threads = max(_threads(partition, settings), default=1)
    return replace(request, cpus_per_accelerator=each(request, partition) * threads)


def _within_their_cpus(request: Request, partition: Row, settings: Settings) -> Request:
    """From 23.11 a node gives a job just the CPUs of its GPUs there, and --ntasks on several must fit in those."""
    default, cpus = partition.get("default_cpus_per_accelerator") or 0, each(request, partition)
    most = int(cpus * request.accelerators_per_node)
    is_typed = is_per_task(request) and request.accelerator_kind
    if is_typed and cpus < default and not Config(settings).is_before((24, 5)):
        # From 24.05, with a type, each task gets DefCpuPerGPU all the same. That is more than its GPUs bring, so one fits.
        request, most = replace(request, cpus_per_accelerator=default), 1
    elif (
        layout.tasks_on_a_node(request) > most
        or request.tasks_per_node
        or not 0 < most < (request.tasks or 0)
    ):
        return request
    nodes = nodes_of(partition.get("queue", ""), settings)
    return replace(request, node_caps=tuple((node["node"], most, most) for node in nodes))


def may_not_hold_tasks(request: Request, partition: Row, config: Config) -> bool:
    """With more tasks than all of --gpus bring CPUs for, Slurm refuses some jobs, by the order in which it takes nodes."""
    per_gpu = count(request.native.get("ntasks-per-gpu"))
    gpus = request.accelerators_per_job or (request.tasks or 0) * bool(per_gpu)
    tasks = gpus * per_gpu if per_gpu else request.tasks or request.tasks_per_node or 0
    if config.is_before((24, 11)) and 0 < gpus * (request.cpus_per_accelerator or 0) < tasks:
        return True
    if config.is_before((23, 11)):
        return False
    is_open = layout.spans_nodes(request) and not (request.tasks_per_node or per_gpu)
    return is_open and bring_cpus(request, partition) and 0 < gpus * each(request, partition) < tasks


def misses_mincpus(request: Request, partition: Row, settings: Settings) -> bool:
    """From 24.11 --mincpus adds no CPUs to those of the GPUs. With GPUs for each node, a count of tasks overrides it."""
    if not ("mincpus" in request.native and bring_cpus(request, partition)) or request.sharing == "node":
        return False
    has_choice = request.tasks or request.tasks_per_node or (request.max_nodes or 0) > (request.nodes or 1)
    if Config(settings).is_before((24, 11)) or (request.accelerators_per_node and has_choice):
        return False
    in_all = request.accelerators_per_job or request.accelerators_per_task * (request.tasks or 0)
    gpus = request.accelerators_per_node or in_all / (request.nodes or 1)
    core = max(_threads(partition, settings), default=1)
    return 0 < ceil(each(request, partition) * gpus / core) * core < request.min_cpus_per_node


def with_share_of_tasks(request: Request, partition: Row, settings: Settings) -> Request:
    """With --ntasks-per-gpu and a fixed --nodes, each node needs the CPUs for an even share of the tasks.

    Before 23.02.3 the share is that of the fewest nodes allowed, so all of them with no --nodes.
    """
    overriding = request.native.keys() & {"ntasks-per-socket", "ntasks-per-core", "overcommit"}
    if "ntasks-per-gpu" not in request.native or overriding or not layout.spans_nodes(request):
        return request
    fewest = request.nodes or 1
    if request.tasks_per_node or not (request.max_nodes == fewest or Config(settings).is_before((23, 2, 3))):
        return request
    share = (request.tasks or 0) // fewest * (request.cpus_per_task or 1)
    nodes = [node for node in nodes_of(partition.get("queue", ""), settings) if node["cpus_total"]]
    small = {node["node"]: "too few CPUs for its tasks" for node in nodes if node["cpus_total"] < share}
    free = {node["node"]: node["cpus_total"] - (node["cpus_allocated"] or 0) for node in nodes}
    busy = {name: "CPUs in use" for name, cpus in free.items() if 0 < cpus < share}
    return request.barred_from(small).waiting_for(busy)


def _counted_at_submission(request: Request) -> Request:
    """From 24.05 the checks at submission see the CPUs of --cpus-per-gpu, though not those of DefCpuPerGPU."""
    nodes = request.nodes or request.counted_nodes or 1
    tasks = request.tasks or (request.tasks_per_node or 1) * nodes
    gpus = request.accelerators_per_job or max(
        request.accelerators_per_node * nodes, request.accelerators_per_task * tasks
    )
    return replace(request, written_task_cpus=max((request.cpus_per_accelerator or 0) * gpus / tasks, 1))


def applied(request: Request, partition: Row, settings: Settings) -> Request:
    if request.cpus_per_accelerator and not (request.cpus_per_task or Config(settings).is_before((24, 5))):
        request = _counted_at_submission(request)
    if request.cpus_per_task or request.sharing == "node":
        return request
    if misses_mincpus(request, partition, settings):
        detail = "its GPUs bring fewer CPUs than --mincpus, and it gets no others; raise --cpus-per-gpu"
        return request.refused(
            "UNAVAILABLE_RESOURCE", detail, "stuck" if request.accelerators_per_node else "rejected"
        )
    if may_lack_cores(request, partition, settings) and not is_per_task(request):
        request = _with_too_few_cores(request, partition, settings)
    if request.takes_whole_cores and bring_cpus(request, partition):
        request = _on_whole_cores(request, partition, settings)
    return (
        request if Config(settings).is_before((23, 11)) else _within_their_cpus(request, partition, settings)
    )
