"""How a job's tasks lie on threads, cores and sockets, and the nodes on which they cannot."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil, inf
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Demand, Request
from nodetop.collect.slurm import gres, records
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import nodes_of
from nodetop.collect.units import count

_OVER_HINT = ("ntasks-per-core", "threads-per-core", "extra-node-info")
_HINTS = {"nomultithread": "*:*:1", "compute_bound": "*:*:1", "memory_bound": "*:1:1"}
_GEOMETRY = ("sockets-per-node", "cores-per-socket", "threads-per-core")


class Layout(NamedTuple):
    sockets: int | None  # The least that a node must have free, each with `cores` free.
    cores: int | None
    threads: int | None
    tasks_per_socket: int | None
    gpus_per_socket: int | None
    binds_gpus: bool  # --gres-flags=enforce-binding: its CPUs are on the sockets of its GPUs.
    binds_each_socket: bool  # Then, in 22.05 and with --gpus-per-task, each of `sockets` needs a GPU.
    needs_every_socket: bool  # select/linear gives it all CPUs, and each must be beside one of its GPUs.


def _hints(request: Request) -> list[str]:
    is_overruled = any(name in request.native for name in _OVER_HINT)
    return [] if is_overruled else request.native.get("hint", "").lower().split(",")


def read(request: Request, config: Config) -> Layout:
    given = request.native
    triple = given.get("extra-node-info") or next(filter(None, map(_HINTS.get, _hints(request))), "")
    sockets, cores, threads = (
        count(given.get(name)) or count(part) or None
        for name, part in zip(_GEOMETRY, f"{triple}::".split(":"), strict=False)
    )
    binding = given.get("gres-flags", "").lower()
    binds = "enforce-binding" in binding or (
        config.selects_by("enforce_binding_gres") and "disable-binding" not in binding
    )
    needs_all = config.gives_whole_nodes and request.accelerators_per_node > 0
    per_socket = None if config.gives_whole_nodes else count(given.get("ntasks-per-socket")) or None
    binds_each = binds and request.accelerators_per_task > 0 and config.is_before((23, 2))
    socket_gpus = count(given.get("gpus-per-socket", "").rpartition(":")[2]) or None
    return Layout(sockets, cores, threads, per_socket, socket_gpus, binds, binds_each, needs_all)


def _per_task(request: Request) -> Request:
    """--tres-per-task=cpu=4,gres/gpu:a100=1,license/ansys=2."""
    for item in records.names(request.native.get("tres-per-task")):
        [wanted] = gres.read(item.replace(",", ""))[:1] or [gres.Gres(item, None, None, "")]
        amount = wanted.amount or 0
        if wanted.name == "cpu":
            request = replace(request, cpus_per_task=amount or None)
        elif wanted.name == "gpu":
            request = replace(request, accelerators_per_task=amount, accelerator_kind=wanted.kind)
        elif wanted.name.startswith("license/"):
            tasks = request.tasks or (request.nodes or 1) * (request.tasks_per_node or 1)
            demand = Demand(records.resource_of(wanted.name), per_job=amount * tasks)
            request = request.demanding([demand])
        else:
            demand = Demand(gres.resource_of(wanted), per_task=amount)
            request = request.demanding([demand])
    return request


def _counts(request: Request, layout: Layout) -> Request:
    """The tasks and nodes that sbatch works out from the others."""
    nodes, given = request.nodes or len(request.required_nodes), request.native
    if "use-min-nodes" in given:
        request = replace(request, max_nodes=request.nodes)
    is_fixed = (nodes or "extra-node-info" in given) and request.max_nodes in (None, nodes)
    each = (layout.sockets or 1) * (layout.cores or 1) * (layout.threads or 1)
    if is_fixed and each > 1 and not (request.tasks or request.tasks_per_node):
        request = replace(request, tasks=max(nodes, 1) * each)
    if request.tasks and request.tasks < (request.nodes or 0):
        request = replace(request, nodes=request.tasks, max_nodes=request.tasks)
    return request


def applied(request: Request, layout: Layout, config: Config) -> Request:
    request, given = _counts(_per_task(request), layout), request.native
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
        spread_nodes=(request.tasks or 0) if "spread-job" in given and not request.nodes else 0,
    )


def overcommitted(request: Request) -> Request:
    """Under --overcommit a node gives the CPUs of one task, however many run there."""
    if "overcommit" not in request.native or request.accelerators_per_task:
        return request
    nodes = request.nodes or -(-(request.tasks or 1) // (request.tasks_per_node or request.tasks or 1))
    return replace(
        request, nodes=nodes, max_nodes=request.max_nodes or nodes, tasks=None, tasks_per_node=None
    )


def counted(request: Request, partition: Row, config: Config) -> Request:
    """Without -N, the nodes that a job needs are found only as it is placed. From 23.11, sbatch divides the tasks."""
    if request.nodes or not spans_nodes(request):
        return request
    each = None if config.is_before((23, 11)) else request.tasks_per_node
    divided = -(-request.tasks // each) if request.tasks and each else 1
    least = max(divided, len(request.required_nodes), partition.get("default_min_nodes") or 1)
    return replace(request, counted_nodes=least)


def spans_nodes(request: Request) -> bool:
    most = request.max_nodes or request.nodes or request.tasks or request.accelerators_per_job
    return max(most, len(request.required_nodes)) > 1


def implied_nodes(request: Request, partition: Row, settings: Settings) -> int | None:
    """With no --nodes, a most of one node for each task, which MaxNodes refuses.

    --spread-job sets that, up to the size of the cluster. Slurm 26.05.0 to 26.05.3 set it for every job.
    """
    gpus = request.accelerators_per_job or request.accelerators_per_node
    each = count(request.native.get("ntasks-per-gpu")) or 0
    by_gpus = gpus // request.accelerators_per_task if request.accelerators_per_task else gpus * each
    tasks = request.tasks or request.tasks_per_node or by_gpus
    if "spread-job" in request.native:
        tasks = min(tasks, len(settings.table("nodes")))
    elif not (26, 5) <= Config(settings).version <= (26, 5, 3):
        return None
    return None if request.nodes or tasks <= (partition.get("default_max_nodes") or inf) else tasks


def _has_one_node(request: Request) -> bool:
    return (request.max_nodes or request.nodes) == 1


def tasks_on_a_node(request: Request) -> int:
    """The fewest that any of its nodes must take."""
    return request.tasks_per_node or (request.tasks if _has_one_node(request) else None) or 1


def gpus_on_a_node(request: Request) -> int:
    """The fewest that any of its nodes must give, as far as the request says."""
    whole = request.accelerators_per_job if _has_one_node(request) or request.accelerators_per_job == 1 else 0
    return max(request.accelerators_per_node, request.accelerators_per_task * tasks_on_a_node(request), whole)


def keeps_to_sockets(request: Request, partition: Row, settings: Settings) -> bool:
    """Whether --gpus-per-socket is plain: the job's CPUs fit on one socket, and any GPU of a node will do."""
    nodes = [node for node in nodes_of(partition.get("queue", ""), settings) if node["accelerators_total"]]
    kinds = Counter(row["node"] for row in settings.table("accelerators"))
    cpus = (request.tasks_per_node or request.tasks or 1) * (request.cpus_per_task or 1)
    return all(
        cpus * (node["sockets"] or 1) <= (node["cpus_total"] or 0)
        and not (request.accelerator_kind and kinds[node["node"]] > 1)
        for node in nodes
    )


def _beside(cpus: Sequence[int], gpus: Sequence[int], wanted: int) -> int:
    """The CPUs that go with some GPUs. Slurm takes the sockets with the most free cores, until they hold enough."""
    found = 0
    for free, near in sorted(zip(cpus, gpus, strict=True), reverse=True):
        if free and near and wanted > 0:
            found, wanted = found + free, wanted - near
    return found if wanted <= 0 else 0


def _misfit(
    request: Request, layout: Layout, node: Row, cpus: Sequence[int], gpus: Sequence[int]
) -> str | None:
    """Why a node with these CPUs and GPUs on each socket cannot take the least that the job puts on one."""
    threads, tasks = node["threads_per_core"], tasks_on_a_node(request)
    task_cpus = (request.cpus_per_task or 1) * -(-threads // (layout.threads or threads))
    usable = [free for free in cpus if free >= (layout.cores or 1) * threads]
    if (layout.sockets or layout.cores) and len(usable) < (layout.sockets or 1):
        return "too few sockets with enough cores"
    on_each = (layout.tasks_per_socket or tasks) * task_cpus
    if sum(min(free, on_each) for free in usable) < tasks * task_cpus <= sum(cpus):
        return "too few sockets for its tasks"
    if layout.gpus_per_socket and any(gpus):
        near = [
            free for free, found in zip(cpus, gpus, strict=True) if free and found >= layout.gpus_per_socket
        ]
        if len(near) < (layout.sockets or 1):
            return "too few sockets with enough GPUs"
    wanted = gpus_on_a_node(request)
    needed = max(tasks * task_cpus, wanted * (request.cpus_per_accelerator or 0))
    if layout.binds_each_socket and any(gpus) and wanted < (layout.sockets or 1):
        return "too few GPUs for one on each socket that it asks for"
    if layout.binds_gpus and 0 < wanted <= sum(gpus) and _beside(cpus, gpus, wanted) < needed <= sum(cpus):
        return "too few CPUs on the sockets of its GPUs"
    return None


def task_caps(
    request: Request, layout: Layout, nodes: Sequence[Row]
) -> Iterator[tuple[str, int, int | None]]:
    """The most tasks that each node takes under --ntasks-per-socket, ever and now, where they may lie on several."""
    most, each = layout.tasks_per_socket, request.cpus_per_task or 1
    if not (most and spans_nodes(request) and not request.tasks_per_node):
        return
    for node in (node for node in nodes if node["sockets"]):
        usable = sum(min(free, most * each) for free in node["socket_cpus_free"] or ())
        yield node["node"], most * node["sockets"], int(usable // each) if node["socket_cpus_free"] else None


def misfits(request: Request, layout: Layout, node: Row) -> tuple[str | None, str | None]:
    """Why the node can never take the job, and why it cannot now."""
    if not node["sockets"]:
        return None, None
    if (layout.threads or 1) > node["threads_per_core"]:
        return "too few threads on a core", None
    scratch = records.mebibytes(re.sub("(?i)i?b$", "", request.native.get("tmp", "")))
    if scratch and node["scratch_bytes"] is not None and node["scratch_bytes"] < scratch:
        return "too little temporary disk", None
    empty = [node["cores_per_socket"] * node["threads_per_core"]] * node["sockets"]
    gpus = node["socket_accelerators"] or ()
    if layout.needs_every_socket and any(gpus) and (0 in gpus or request.accelerators_per_node < len(gpus)):
        return "select/linear needs a GPU of the job's on each socket", None
    if reason := _misfit(request, layout, node, empty, gpus):
        return reason, None
    cpus = node["socket_cpus_free"] or (empty if not node["cpus_allocated"] else None)
    if node["sockets"] == 1:
        cpus = [max(empty[0] - int(node["cpus_allocated"] or 0), 0)]
    return None, (
        cpus and _misfit(request, layout, node, cpus, node["socket_accelerators_free"] or ())
    ) or None
