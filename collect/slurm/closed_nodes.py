"""Nodes that are down or reserved for others, where they decide at submission whether a job is accepted."""

from collections.abc import Callable
from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint, layout
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.flags import MAGNET
from nodetop.collect.slurm.members import reservation_named


def _reserved(own: Row | None, seconds: int | None, settings: Settings) -> dict[str, str]:
    """The nodes of other reservations that a job would run into, each with the reason."""
    now = settings.table("snapshots")[0]["captured_at"]
    return {
        node: f"reserved for {row['reservation']}"
        for row in settings.table("reservations")
        if not (own and row["reservation"] == own["reservation"])
        and not row["cpus_per_node"]
        and (row["is_maintenance"] or not (own and own["overlaps_others"]))
        and (row["starts_at"] - now).total_seconds() < (seconds or inf)
        and (row["ends_at"] is None or row["ends_at"] > now)
        for node in row["nodes"]
    }


def _in_reservation(
    request: Request, own: Row, seconds: int | None, nodes: list[Row], settings: Settings
) -> Request:
    """It must fit without the nodes of other reservations. If those leave it none, and it names none, it is accepted."""
    now = settings.table("snapshots")[0]["captured_at"]
    if own["is_maintenance"] or (own["starts_at"] > now and not own["allows_other_times"]):
        return request
    closed, usable = _reserved(own, seconds, settings), {node["node"] for node in nodes}
    if not own["allows_other_nodes"]:
        # Before 24.11 those outside its partition count too.
        usable = {*own["nodes"]} if Config(settings).is_before((24, 11)) else usable & {*own["nodes"]}
    if usable and usable <= closed.keys() and not request.required_nodes:
        return replace(request, is_fit_unchecked=True)
    return request.barred_from({node: closed[node] for node in sorted(usable & closed.keys())})


def passes_first_check(request: Request, node: Row) -> bool:
    """That is of features, CPUs and the amount given for memory. It leaves out GPUs, and the memory for all CPUs."""
    cpus = max(layout.cpus_on_a_node(request), request.min_cpus_per_node)
    memory = request.memory_per_node_bytes or request.memory_per_cpu_bytes or 0
    return (
        node["node"] not in dict(request.barred_nodes)
        and (not request.selector or constraint.matches(request.selector, node["labels"]))
        and bool(cpus <= (node["cpus_total"] or inf) and memory <= (node["memory_total_bytes"] or inf))
    )


def applied(
    request: Request, seconds: int | None, nodes: Callable[[], list[Row]], settings: Settings
) -> Request:
    """After its first check of the nodes that a job names, Slurm stops if one of them is not available."""
    is_named = request.reservation != request.native.get(MAGNET)
    own = reservation_named(request.reservation, settings) if is_named else None
    if own:
        request = _in_reservation(request, own, seconds, nodes(), settings)
    if not request.required_nodes:
        return request
    required, reserved = set(request.required_nodes), {} if own else _reserved(None, seconds, settings)
    named = [node for node in nodes() if node["node"] in required and passes_first_check(request, node)]
    is_absent = any(node["out_cause"] or node["node"] in reserved for node in named)
    return replace(request, is_fit_unchecked=is_absent and len(named) == len(required))
