"""place=vscatter and place=excl on hosts that are divided into vnodes, where both apply to each vnode."""

from collections import defaultdict
from collections.abc import Sequence

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import shapes
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import Site
from nodetop.collect.record import Row

COLUMNS = {
    "cpus": ("cpus_total", "cpus_allocated"),
    "memory_bytes": ("memory_total_bytes", "memory_allocated_bytes"),
    "accelerators": ("accelerators_total", "accelerators_allocated"),
}


def chunks_in(parts: Sequence[Row], shape: Shape, site: Site, *, when_empty: bool = False) -> int:
    """How many of the job's chunks these nodes or vnodes hold together, by CPUs, memory and GPUs."""
    fits = [shape.count]
    for name, value in shape.resources.items():
        resource, amount = shapes.amount_of(name, value, site) or ("", 0)
        if resource in COLUMNS and amount:
            total, taken = (sum(part[column] or 0 for part in parts) for column in COLUMNS[resource])
            fits.append(int(max(0, total if when_empty else total - taken) // amount))
    return min(fits)


def _parts(settings: Settings) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for part in settings.table("node_parts"):
        found[part["node"]].append(part)
    return dict(found)


def caps(
    shape: Shape, place: Sequence[str], queue: str, site: Site, settings: Settings
) -> list[tuple[str, int, int]]:
    """The most chunks that each node takes, when empty and now. Nothing if no node of the queue is divided."""
    divided = settings.once(_parts) if {"excl", "vscatter"} & set(place) else {}
    served = (
        {pair["node"] for pair in settings.table("queue_nodes") if pair["queue"] == queue}
        if divided
        else set()
    )
    if served.isdisjoint(divided):
        return []
    found = []
    for node in settings.table("nodes"):
        name = node["node"]
        parts = divided.get(name) or [node | {"is_idle": not node["cpus_allocated"]}]
        usable = [part for part in parts if part["is_idle"] or "excl" not in place]
        if "exclhost" in place and not all(part["is_idle"] for part in parts):
            usable = []
        if "vscatter" in place:
            ever = sum(chunks_in([part], shape, site, when_empty=True) > 0 for part in parts)
            found.append((name, ever, sum(chunks_in([part], shape, site) > 0 for part in usable)))
        elif name in divided:
            found.append((name, shape.count, chunks_in(usable, shape, site)))
    return found
