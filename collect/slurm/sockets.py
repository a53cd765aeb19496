"""Whether a node's sockets, with their cores and GPUs, can take a job's layout."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import ceil

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import records
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import socket_size
from nodetop.collect.slurm.layout import Layout, gpus_on_a_node, spans_nodes, tasks_on_a_node
from nodetop.collect.slurm.members import nodes_of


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


def has_too_few_beside(request: Request, needed: float, partition: Row, settings: Settings) -> bool:
    """Whether some node has so many CPUs, now or when empty, but not on the sockets of the job's GPUs."""
    return any(
        0 < _beside(cpus, gpus, request.accelerators_per_node) < needed <= sum(cpus)
        for node in nodes_of(partition.get("queue", ""), settings)
        if node["socket_accelerators"]
        for cpus, gpus in (
            ([socket_size(node)] * node["sockets"], node["socket_accelerators"]),
            (node["socket_cpus_free"], node["socket_accelerators_free"]),
        )
        if cpus and gpus
    )


def may_spill(request: Request, partition: Row, settings: Settings) -> bool:
    """With no fixed -N, Slurm 26.05 adds a node where a node's tasks do not fit beside its GPUs. The job then mostly
    cannot be laid out, and is never started."""
    each, wanted = request.tasks_per_node or 1, request.accelerators_per_node
    is_open = not request.nodes or (request.max_nodes or 0) > request.nodes
    if not (
        each > 1 and wanted and is_open and request.sharing != "node" and Config(settings).version >= (26, 5)
    ):
        return False
    return has_too_few_beside(request, each * (request.cpus_per_task or 1), partition, settings)


def _cpus_of_tasks(request: Request, layout: Layout, cpus: Sequence[int]) -> float:
    """The most that the job's tasks could use of the CPUs on these sockets."""
    each, most = request.cpus_per_task or 1, sum(min(free, layout.tasks_per_socket or free) for free in cpus)
    on_a_node = None if request.sharing == "node" else layout.most_tasks
    return min(most, on_a_node or most, sum(cpus) // each) * each


def _task_cpus(request: Request, layout: Layout, node: Row) -> int:
    """With the threads that it leaves idle."""
    threads: int = node["threads_per_core"]
    return ceil(request.cpus_per_task or 1) * ceil(threads / (layout.threads or threads))


def _is_usable(free: int, layout: Layout, node: Row) -> bool:
    """A socket with fewer free cores than --cores-per-socket gives none."""
    return bool(free >= (layout.cores or 1) * node["threads_per_core"])


def _required(request: Request, cpus: Sequence[int], gpus: Sequence[int]) -> Iterator[int]:
    """The free CPUs of each socket that must give some. Of those with a free core, Slurm takes the ones with most GPUs."""
    wanted = max(request.accelerators_per_node, request.accelerators_per_task, request.wants_accelerators)
    # Counted in all or for each task, GPUs are first tried only beside a task's CPUs.
    least = 1 if request.accelerators_per_node else request.cpus_per_task or 1
    for free, near in sorted(zip(cpus, gpus, strict=False), key=lambda socket: -socket[1]):
        if free >= least and near and wanted > 0:
            wanted -= near
            yield free


def _misfit(
    request: Request, layout: Layout, node: Row, cpus: Sequence[int], gpus: Sequence[int]
) -> str | None:
    """Why a node with these CPUs and GPUs on each socket cannot take the least that the job puts on one."""
    tasks, task_cpus = tasks_on_a_node(request), _task_cpus(request, layout, node)
    usable = [free for free in cpus if _is_usable(free, layout, node)]
    if (layout.sockets or layout.cores) and len(usable) < (layout.sockets or 1):
        return "too few sockets with enough cores"
    if layout.cores and not all(_is_usable(free, layout, node) for free in _required(request, cpus, gpus)):
        return "too few cores on the sockets of its GPUs"
    on_each = (layout.tasks_per_socket or tasks) * task_cpus
    if sum(min(free, on_each) for free in usable) < tasks * task_cpus <= sum(cpus):
        return "too few sockets for its tasks"
    if _cpus_of_tasks(request, layout, usable) < (layout.mincpus_of_tasks or 0) <= sum(usable):
        return "its tasks there would use fewer CPUs than --mincpus"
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
    request: Request, layout: Layout, nodes: Sequence[Row], *, is_exclusive: bool
) -> Iterator[tuple[str, int, int | None]]:
    """The most tasks that each node's sockets take, ever and now, where the tasks may lie on several nodes."""
    bound = request.accelerators_per_node if layout.binds_gpus else 0
    minds_sockets = layout.tasks_per_socket or layout.cores or bound
    if not (minds_sockets and spans_nodes(request)) or request.tasks_per_node:
        return

    def tasks(node: Row, cpus: Sequence[int], gpus: Sequence[int] | None) -> int:
        each = _task_cpus(request, layout, node)
        most = (layout.tasks_per_socket or socket_size(node)) * each
        usable = [min(free, most) * _is_usable(free, layout, node) for free in cpus]
        near = _beside(usable, gpus, bound) if gpus and 0 < bound <= sum(gpus) else sum(usable)
        return int(near) // each

    for node in (node for node in nodes if node["sockets"]):
        ever = tasks(node, [socket_size(node)] * node["sockets"], node["socket_accelerators"])
        may_clear = node["socket_cpus_preemptible"] and not layout.tasks_per_socket
        cpus = None if is_exclusive or may_clear else node["socket_cpus_free"]
        yield node["node"], ever, tasks(node, cpus, node["socket_accelerators_free"]) if cpus else None


def misfits(request: Request, layout: Layout, node: Row) -> tuple[str | None, str | None]:
    """Why the node can never take the job, and why it cannot now."""
    if not node["sockets"]:
        return None, None
    if (layout.threads or 1) > node["threads_per_core"]:
        return "too few threads on a core", None
    scratch = records.mebibytes(re.sub("(?i)i?b$", "", request.native.get("tmp", "")))
    if scratch and node["scratch_bytes"] is not None and node["scratch_bytes"] < scratch:
        return "too little temporary disk", None
    empty = [socket_size(node)] * node["sockets"]
    gpus = node["socket_accelerators"] or ()
    if layout.needs_every_socket and any(gpus) and (0 in gpus or request.accelerators_per_node < len(gpus)):
        return "select/linear needs a GPU of the job's on each socket", None
    if reason := _misfit(request, layout, node, empty, gpus):
        return reason, None
    if node["socket_cpus_preemptible"]:
        return None, _misfit(request, layout, node, node["socket_cpus_preemptible"], ())
    cpus = node["socket_cpus_free"] or (empty if not node["cpus_allocated"] else None)
    if node["sockets"] == 1:
        cpus = [max(empty[0] - int(node["cpus_allocated"] or 0), 0)]
    return None, (
        cpus and _misfit(request, layout, node, cpus, node["socket_accelerators_free"] or ())
    ) or None
