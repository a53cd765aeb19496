"""Where Slurm counts memory for each CPU in a way that neither the job's request nor the dry run shows."""

from collections.abc import Callable
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint, gpu_cpus, layout, memory
from nodetop.collect.slurm.members import nodes_of


def _allowed(request: Request, nodes: list[Row]) -> list[Row]:
    barred = {*dict(request.barred_nodes), *request.excluded_nodes}
    return [
        node
        for node in nodes
        if node["node"] not in barred
        and (not request.selector or constraint.matches(request.selector, node["labels"]))
    ]


def under_linear(request: Request, partition: Row, nodes: list[Row]) -> Request:
    """select/linear gives a job the memory for every CPU of its nodes, and does not check that at submission."""
    each = memory.asked(request, partition)[0] or 0
    sizes = [
        (node["cpus_total"] or 0, node["memory_total_bytes"] or inf) for node in _allowed(request, nodes)
    ]
    passed, able = (sum(each * min(cpus, most) <= total for cpus, total in sizes) for most in (1, inf))
    if passed >= (request.nodes or 1) > able:
        detail = (
            "it gets every CPU of its nodes, and the memory per CPU for all of them is too much; use --mem"
        )
        return request.refused("MEMORY_BEYOND_NODES", detail, "stuck")
    return request


def _with_its_gpus(request: Request, nodes: list[Row], settings: Settings) -> list[Row]:
    least, kind = max(layout.gpus_on_a_node(request), 1), request.accelerator_kind
    typed = {row["node"] for row in settings.table("accelerators") if row["kind"] == kind} if kind else None
    return [
        node
        for node in _allowed(request, nodes)
        if (node["accelerators_total"] or 0) >= least and (typed is None or node["node"] in typed)
    ]


def _tasks_held(request: Request, partition: Row, node: Row, per_cpu: float) -> float:
    """The job's tasks that the empty node holds, with this much memory for each CPU."""
    task, size, step = request.cpus_per_task or 1, node["cpus_total"] or 0, node["cpu_step"] or 1
    least = max(layout.tasks_on_a_node(request) * task, request.min_cpus_per_node)
    if gpu_cpus.bring_cpus(request, partition):
        least = max(least, int(gpu_cpus.each(request, partition)) * layout.gpus_on_a_node(request))
    paid = (node["memory_total_bytes"] or inf) / (per_cpu or 1)
    cpus: float = size if paid >= size else paid // step * step
    return cpus // task if cpus >= (size if layout.takes_whole_nodes(request, partition) else least) else 0


def _could_fit(request: Request, partition: Row, nodes: list[Row], per_cpu: float) -> bool:
    tasks = {node["node"]: held for node in nodes if (held := _tasks_held(request, partition, node, per_cpu))}
    most = sorted(tasks.values(), reverse=True)[: request.max_nodes or request.nodes or request.tasks]
    return (
        len(most) >= (request.nodes or 1)
        and sum(most) >= (request.tasks or 1)
        and tasks.keys() >= set(request.required_nodes)
    )


def _replaced_default(request: Request, partition: Row) -> tuple[int | None, int | None]:
    """The default memory, per CPU and per node, of a job that gets memory for each GPU in its place."""
    per_gpu = request.memory_per_accelerator_bytes or partition.get("default_memory_per_accelerator_bytes")
    has_own = request.memory_per_cpu_bytes or request.memory_per_node_bytes is not None
    if has_own or not (request.wants_accelerators and per_gpu):
        return None, None
    per_cpu, per_node = memory.asked(request, partition)
    return None if memory.may_add_cpus(request, partition) else per_cpu, per_node


def beside_gpu_memory(
    request: Request, partition: Row, nodes: Callable[[], list[Row]], settings: Settings
) -> Request:
    """Memory for each GPU replaces the default only as the job is placed. At submission the default must fit too."""
    per_cpu, per_node = _replaced_default(request, partition)
    if per_node:
        small = (node["node"] for node in nodes() if (node["memory_total_bytes"] or inf) < per_node)
        return request.barred_from(dict.fromkeys(small, "less memory than DefMemPerNode; use --mem"))
    if not (per_cpu and request.holds_memory):
        return request
    own = _with_its_gpus(request, nodes(), settings)
    if _could_fit(request, partition, own, per_cpu) or not _could_fit(request, partition, own, 0):
        return request
    detail = (
        "Slurm checks a job that has memory for each GPU with DefMemPerCPU for each of its CPUs, and its nodes"
        " have too little for that; use --mem"
    )
    return request.refused("UNAVAILABLE_RESOURCE", detail)


def hides_nodes(request: Request, partition: Row, settings: Settings) -> bool:
    """Whether the dry run passes over a node for the default memory, which the job does not get."""
    per_cpu = _replaced_default(request, partition)[0]
    return per_cpu is not None and any(
        _tasks_held(request, partition, node, 0) and not _tasks_held(request, partition, node, per_cpu)
        for node in _with_its_gpus(request, nodes_of(partition["queue"], settings), settings)
    )
