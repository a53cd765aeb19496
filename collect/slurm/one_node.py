"""On Slurm 26.05, a job with --gpus for a single node adds up the GPUs of the nodes that it passes over.

It takes the first node at which they come to enough, and does not start if that node has too few. With CPUs for each
GPU, it lacks those as soon as it has passed over any.
"""

from collections.abc import Iterator
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import closed_nodes, gpu_cpus, layout, memory
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_cpus, free_memory, nodes_of


def _by_kind(settings: Settings) -> dict[tuple[str, str], Row]:
    return {(row["node"], row["kind"]): row for row in settings.table("accelerators")}


def _tried(request: Request, partition: Row, settings: Settings) -> Iterator[tuple[Row, int, int]]:
    """The nodes in Slurm's order, each with its GPUs of the job's type: all, and those that are free."""
    most = min(request.max_nodes or request.tasks or inf, partition.get("default_max_nodes") or inf)
    is_liable = most == 1 and request.accelerators_per_job > 1 and Config(settings).version >= (26, 5)
    if not is_liable or request.accelerators_per_task or request.required_nodes:
        return
    kind, excluded = request.accelerator_kind, set(request.excluded_nodes)
    for node in sorted(nodes_of(partition.get("queue", ""), settings), key=lambda node: node["weight"] or 0):
        total, allocated = node["accelerators_total"], node["accelerators_allocated"]
        if kind:
            own = settings.once(_by_kind).get((node["node"], kind), {})
            total, allocated = own.get("total"), own.get("allocated")
        if total and node["node"] not in excluded and closed_nodes.passes_first_check(request, node):
            yield node, total, total - (allocated or 0)


def _is_surely_open(request: Request, partition: Row, node: Row) -> bool:
    """Whether a node with enough GPUs has the rest too, and is kept for no other job."""
    gpus = request.accelerators_per_job
    cpus = max(
        layout.cpus_on_a_node(request), gpus * gpu_cpus.each(request, partition), request.min_cpus_per_node
    )
    per_gpu = request.memory_per_accelerator_bytes or partition.get("default_memory_per_accelerator_bytes")
    needed = max(memory.least_on_a_node(request, partition, cpus), gpus * (per_gpu or 0))
    is_plain = needed and not (layout.takes_whole_nodes(request, partition) or request.threads_per_core)
    has_room = is_plain and free_cpus(node) >= cpus and free_memory(node) >= needed
    return bool(has_room or not node["cpus_allocated"]) and not (node["is_planned"] or node["is_reserved"])


def may_stop_short(request: Request, partition: Row, settings: Settings) -> bool:
    wanted, has_cpus = request.accelerators_per_job, gpu_cpus.bring_cpus(request, partition)
    each, passed = gpu_cpus.each(request, partition) if has_cpus else request.cpus_per_task or 1, 0
    for node, _, free in _tried(request, partition, settings):
        if node["out_cause"] or free_cpus(node) < each:
            continue
        if 0 < free < wanted:
            passed += free
            if has_cpus or (passed >= wanted and free_cpus(node) >= layout.cpus_on_a_node(request)):
                return True
        elif free and _is_surely_open(request, partition, node):
            return False
    return False


def may_pend(request: Request, partition: Row, settings: Settings) -> bool:
    """Whether the dry run may refuse a job that is accepted. One that lacks the CPUs of its GPUs is really refused."""
    return not gpu_cpus.bring_cpus(request, partition) and may_stop_short(request, partition, settings)


def applied(request: Request, partition: Row, settings: Settings) -> Request:
    least = memory.least_on_a_node(request, partition, layout.cpus_on_a_node(request))
    tried = _tried(request, partition, settings)
    totals = [total for node, total, _ in tried if least <= (node["memory_total_bytes"] or inf)]
    is_summed = max(totals, default=0) < request.accelerators_per_job <= sum(totals)
    if is_summed and not (gpu_cpus.bring_cpus(request, partition) or memory.may_add_cpus(request, partition)):
        detail = "no one node has so many GPUs, but this release of Slurm accepts the job all the same"
        return replace(request, is_fit_unchecked=True).refused("UNAVAILABLE_RESOURCE", detail, "stuck")
    if may_stop_short(request, partition, settings):
        return request.doubting("--gpus on one node, behind nodes with too few (--gres avoids that),")
    return request
