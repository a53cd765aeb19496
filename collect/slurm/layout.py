"""How a job's tasks lie on threads, cores and sockets."""

from math import ceil, inf
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import task_tres
from nodetop.collect.slurm.config import Config
from nodetop.collect.units import count

_OVER_HINT = ("ntasks-per-core", "threads-per-core", "extra-node-info")
_HINTS = {"nomultithread": "*:*:1", "compute_bound": "*:*:1", "memory_bound": "*:1:1"}
GEOMETRY = ("sockets-per-node", "cores-per-socket", "threads-per-core")


class Layout(NamedTuple):
    sockets: int | None  # The least that a node must have free, each with `cores` free.
    cores: int | None
    threads: int | None
    tasks_per_socket: int | None
    gpus_per_socket: int | None
    binds_gpus: bool  # --gres-flags=enforce-binding: its CPUs are on the sockets of its GPUs.
    binds_each_socket: bool  # Then, before 25.11 and with --gpus-per-task, each of `sockets` needs a GPU.
    needs_every_socket: bool  # select/linear gives it all CPUs, and each must be beside one of its GPUs.
    mincpus_of_tasks: (
        int | None
    )  # From 23.02.5 the tasks on a node must use all of --mincpus, if it has no GRES.
    most_tasks: int | None  # Those that count towards that.


def _hints(request: Request) -> list[str]:
    is_overruled = any(name in request.native for name in _OVER_HINT)
    return [] if is_overruled else request.native.get("hint", "").lower().split(",")


def read(request: Request, config: Config) -> Layout:
    given = request.native
    triple = given.get("extra-node-info") or next(filter(None, map(_HINTS.get, _hints(request))), "")
    sockets, cores, threads = (
        count(given.get(name)) or count(part) or None
        for name, part in zip(GEOMETRY, f"{triple}::".split(":"), strict=False)
    )
    binding = given.get("gres-flags", "").lower()
    binds = "enforce-binding" in binding or (
        config.selects_by("enforce_binding_gres") and "disable-binding" not in binding
    )
    has_gres = request.wants_accelerators or request.demands
    is_by_tasks = not (has_gres or config.gives_whole_nodes or config.is_before((23, 2, 5)))
    return Layout(
        sockets,
        cores,
        threads,
        tasks_per_socket=None if config.gives_whole_nodes else count(given.get("ntasks-per-socket")) or None,
        gpus_per_socket=count(given.get("gpus-per-socket", "").rpartition(":")[2]) or None,
        binds_gpus=binds,
        binds_each_socket=binds and request.accelerators_per_task > 0 and config.is_before((25, 11)),
        needs_every_socket=config.gives_whole_nodes and request.accelerators_per_node > 0,
        mincpus_of_tasks=count(given.get("mincpus")) if is_by_tasks else None,
        most_tasks=request.tasks_per_node if "mincpus" in given else None,
    )


def _counts(request: Request, layout: Layout) -> Request:
    """The tasks and nodes that sbatch works out from the others."""
    nodes, given = request.nodes or len(request.required_nodes), request.native
    if "use-min-nodes" in given:
        request = replace(request, max_nodes=request.nodes)
    is_fixed = (nodes or "extra-node-info" in given) and request.max_nodes in (None, nodes)
    each = (layout.sockets or 1) * (layout.cores or 1) * (layout.threads or 1)
    if (
        is_fixed
        and (layout.sockets or layout.cores or layout.threads)
        and not (request.tasks or request.tasks_per_node)
    ):
        request = replace(request, tasks=max(nodes, 1) * each)
    if request.tasks and request.tasks < (request.nodes or 0):
        request = replace(request, nodes=request.tasks, max_nodes=request.tasks)
    return request


def applied(request: Request, layout: Layout, config: Config) -> Request:
    request, given = _counts(task_tres.applied(request, config), layout), request.native
    per_core = count(given.get("ntasks-per-core"))
    is_default = per_core is None and not layout.threads and "multithread" not in _hints(request)
    takes_cores = request.takes_whole_cores or per_core == 1
    takes_cores = takes_cores or (is_default and config.selects_by("cr_one_task_per_core"))
    counts_cores = not config.gives_whole_nodes  # select/linear counts every thread, whatever is asked.
    is_fixed = request.tasks_per_node or "overcommit" in given or not counts_cores
    least_cpus = count(given.get("mincpus")) or 0
    # A node is used only if it could take a whole socket's tasks, or a core's, and as many as make up --mincpus.
    together = 0 if is_fixed else layout.tasks_per_socket or per_core or 0
    for_least = ceil(least_cpus / (request.cpus_per_task or 1)) if takes_cores and counts_cores else 0
    return replace(
        request,
        room_for_tasks=max(together, for_least) or None,
        threads_per_core=layout.threads if counts_cores else None,
        takes_whole_cores=takes_cores and counts_cores,
        min_cpus_per_node=least_cpus,
        may_share_cpus="oversubscribe" in given,
        spread_nodes=(request.tasks or request.tasks_per_node or 0)
        if "spread-job" in given and not request.nodes
        else 0,
    )


def nodes_of_tasks(request: Request, config: Config) -> int:
    """From 23.11, sbatch divides --ntasks by --ntasks-per-node."""
    each = None if config.is_before((23, 11)) else request.tasks_per_node
    return -(-request.tasks // each) if request.tasks and each else 1


def counted(request: Request, written: Request, partition: Row, config: Config) -> Request:
    """The nodes that limits count at submission. Without -N, those that a job needs are found only as it is placed.

    MinNodes raises the count, but one that is enforced is checked first. From 23.02 a job that names none has one.
    """
    floor = partition.get("default_min_nodes") or 1
    own = request.nodes or max(nodes_of_tasks(written, config), len(request.required_nodes))
    is_named = request.nodes or request.required_nodes or not config.is_before((23, 2))
    if own < floor and is_named and config.partition_limits != "NO":
        return replace(request, counted_nodes=own)
    if request.nodes or not spans_nodes(request):
        return request
    return replace(request, counted_nodes=max(own, floor))


def spans_nodes(request: Request, *partitions: Row) -> bool:
    """Whether it may get several nodes: as it asks or, with no --nodes, by the MinNodes of any of these partitions."""
    most = request.max_nodes or request.nodes or request.tasks or request.accelerators_per_job
    least = (row.get("default_min_nodes") or 1 for row in partitions if not request.nodes)
    return max(most, len(request.required_nodes), *least) > 1


def implied_nodes(request: Request, partition: Row, settings: Settings) -> int | None:
    """With no --nodes, a most of one node for each task, which MaxNodes refuses.

    --spread-job sets that, up to the size of the cluster.
    """
    config, is_spread = Config(settings), "spread-job" in request.native
    if request.nodes or not (is_spread or config.caps_nodes_at_tasks):
        return None
    gpus = request.accelerators_per_job or request.accelerators_per_node
    each = count(request.native.get("ntasks-per-gpu")) or 0
    by_gpus = gpus // request.accelerators_per_task if request.accelerators_per_task else gpus * each
    tasks = _counts(request, read(request, config)).tasks or request.tasks_per_node or by_gpus
    if is_spread:
        tasks = min(tasks, len(settings.table("nodes")))
    return None if tasks <= (partition.get("default_max_nodes") or inf) else tasks


def takes_whole_nodes(request: Request, partition: Row) -> bool:
    return "node" in (request.sharing, partition.get("sharing"))


def has_fixed_nodes(request: Request) -> bool:
    return bool(request.nodes) and not request.has_node_range


def _has_one_node(request: Request) -> bool:
    return (request.max_nodes or request.nodes) == 1


def tasks_on_a_node(request: Request) -> int:
    """The fewest that any of its nodes must take."""
    return request.tasks_per_node or (request.tasks if _has_one_node(request) else None) or 1


def cpus_on_a_node(request: Request) -> float:
    """Those of the fewest tasks that any of its nodes must take."""
    return tasks_on_a_node(request) * (request.cpus_per_task or 1)


def gpus_on_a_node(request: Request) -> int:
    """The fewest that any of its nodes must give, as far as the request says."""
    whole = request.accelerators_per_job if _has_one_node(request) or request.accelerators_per_job == 1 else 0
    return max(request.accelerators_per_node, request.accelerators_per_task * tasks_on_a_node(request), whole)
