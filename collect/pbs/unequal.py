"""Chunks of different sizes, as in `select=1:ncpus=2+4:ncpus=16`.

The rules fit equal tasks, so such a job is judged as three equal ones. It starts if it fits with every chunk
rounded up, or on the nodes that first fit gives its chunks. It waits if even a part of it does not fit.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import shapes, vnodes
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import SINGLE_NODE_ONLY, Site, write_quantity
from nodetop.collect.record import Row

READING = "reading"  # In `native`: which of the three a spelling is.
READINGS = ("a part", "rounded up", "first fit")
_MOST_CHUNKS = 1000  # For first fit.


def _amounts(chunk: Shape, site: Site) -> dict[str, float]:
    return dict(
        filter(None, (shapes.amount_of(name, value, site) for name, value in chunk.resources.items()))
    )


def rounded_up(chunks: Sequence[Shape], site: Site) -> Shape | None:
    """As many equal chunks, each as large as any. None if no one chunk could stand for all."""
    resources: dict[str, str] = {}
    for name in {name: None for chunk in chunks for name in chunk.resources}:
        given = {chunk.resources[name] for chunk in chunks if name in chunk.resources}
        amounts = {value: found[1] for value in given if (found := shapes.amount_of(name, value, site))}
        if name in ("host", "vnode") or (len(given) > 1 and len(amounts) < len(given)):
            return None
        resources[name] = max(given, key=lambda value: amounts.get(value, 0))
    return Shape(sum(chunk.count for chunk in chunks), chunks[0].arrangement, resources)


def _merged(
    chunks: Sequence[Shape], site: Site, merge: Callable[[list[tuple[int, float]]], float]
) -> dict[str, str]:
    """Each amount, merged from every group's count and share. Only text that all groups ask for is kept."""
    merged = {}
    for name, value in {name: value for chunk in chunks for name, value in chunk.resources.items()}.items():
        if found := shapes.amount_of(name, value, site):
            amount = merge([(chunk.count, _amounts(chunk, site).get(found[0], 0)) for chunk in chunks])
            merged[name] = write_quantity(found[0], amount)[1]
        elif all(chunk.resources.get(name) == value for chunk in chunks):
            merged[name] = value
    return merged


def _open_nodes(queue: str, settings: Settings) -> list[Row]:
    served = {pair["node"] for pair in settings.table("queue_nodes") if pair["queue"] == queue}
    nodes = (node for node in settings.table("nodes") if node["node"] in served)
    return [node for node in nodes if not (node["out_cause"] or node["is_held_whole"])]


def _implies(chunk: Shape, other: Shape, site: Site) -> bool:
    """Whether room for the first is always room for the second."""
    has = _amounts(chunk, site)
    return all(
        has.get(found[0], 0) >= found[1]
        if (found := shapes.amount_of(name, value, site))
        else chunk.resources.get(name) == value
        for name, value in other.resources.items()
    )


def hardest_part(chunks: Sequence[Shape], queue: str, site: Site, settings: Settings) -> Shape:
    """The part with the least free room to spare. A part is one size of chunk, counted with all that are larger."""
    nodes, arrangement = _open_nodes(queue, settings), chunks[0].arrangement
    parts = [
        Shape(
            sum(other.count for other in chunks if _implies(other, chunk, site)), arrangement, chunk.resources
        )
        for chunk in chunks
    ]

    smallest = _merged(chunks, site, lambda groups: min(amount for _, amount in groups))
    parts.append(Shape(sum(chunk.count for chunk in chunks), arrangement, smallest))
    if arrangement == "pack" or (arrangement == "free" and len(nodes) == 1):
        parts.append(
            Shape(1, "pack", _merged(chunks, site, lambda groups: sum(n * amount for n, amount in groups)))
        )

    def spare(part: Shape, when_empty: bool) -> int:
        counts = [vnodes.chunks_in([node], part, site, when_empty=when_empty) for node in nodes]
        room = {"scatter": sum(map(bool, counts)), "pack": max(counts, default=0), "free": sum(counts)}
        return min(0, room[part.arrangement] - part.count)

    return min(parts, key=lambda part: (spare(part, True), spare(part, False)))


def _first_fit(chunks: Sequence[Shape], nodes: Sequence[Row], site: Site) -> set[str] | None:
    left, used = [dict(node) for node in nodes], set[str]()
    for chunk in chunks:
        for _ in range(chunk.count):
            node = next((node for node in left if vnodes.chunks_in([node], chunk, site)), None)
            if node is None:
                return None
            used.add(node["node"])
            if chunks[0].arrangement == "scatter":
                left.remove(node)
            for resource, amount in _amounts(chunk, site).items():
                if columns := vnodes.COLUMNS.get(resource):
                    node[columns[1]] = (node[columns[1]] or 0) + amount
    return used


def first_fit(
    chunks: Sequence[Shape], is_exclusive: bool, queue: str, site: Site, settings: Settings
) -> tuple[Shape, tuple[str, ...]] | None:
    """The nodes that hold the chunks by CPUs, memory and GPUs, with a shape that leaves the rest to the rules."""
    whole = rounded_up(chunks, site)
    if (
        not whole
        or whole.count > _MOST_CHUNKS
        or _amounts(whole, site).keys() - {*vnodes.COLUMNS, *shapes.NOT_FITTED}
    ):
        return None
    booked = {share["node"] for share in settings.table("booked_shares")}
    nodes = [
        node
        for node in _open_nodes(queue, settings)
        if node["node"] not in booked
        and SINGLE_NODE_ONLY not in node["labels"]
        and not (is_exclusive and node["cpus_allocated"])
    ]
    arranged = [replace(chunk, arrangement=whole.arrangement) for chunk in chunks]
    for pool in ([node] for node in nodes) if whole.arrangement == "pack" else [nodes]:
        # The order in which they were written is not kept, so both must do.
        if (used := _first_fit(arranged, pool, site)) and _first_fit(arranged[::-1], pool, site):
            labels = {n: v for n, v in whole.resources.items() if not shapes.amount_of(n, v, site)}
            return Shape(len(used), "scatter", {"ncpus": "1"} | labels), tuple(sorted(used))
    return None
