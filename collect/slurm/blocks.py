"""topology/block: a job's nodes must lie in as few blocks as could hold the least number of them that it asks for."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from math import ceil

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import layout
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_gpus, reservation_named
from nodetop.collect.slurm.topology import BLOCK_ORDER, BLOCK_SIZES, DEFAULT
from nodetop.collect.units import count

Block = list[Row]

_GROUP = "_blocks"  # In `native`: which group of blocks this form is tried in, counting from the roomiest.
_MOST_TRIED = 8
_IN_USE = "another job is in its block"


def is_exclusive(request: Request, partition: Row, config: Config) -> bool:
    """Whether it shares no block with another job. Asking for that does nothing on a flat topology or a tree."""
    may_have_blocks = partition.get("topology") or "TopologyPlugin" not in config.values
    asks = partition.get("takes_whole_blocks") or request.native.get("exclusive", "").lower() == "topo"
    return bool(may_have_blocks and asks)


def _blocks(nodes: Iterable[Row], name: str, settings: Settings) -> list[Block] | None:
    """These nodes by block, in the listed order or else in their own. None unless every node's block is known."""
    found: dict[str, Block] = {
        f"{name}:{block}": [] for block in settings.get(BLOCK_ORDER.format(name), "").split()
    }
    for node in nodes:
        place = next((place for place in node["topology"] if place.startswith(f"{name}:")), None)
        if place is None:
            return None
        found.setdefault(place, []).append(node)
    return list(found.values()) if any(found.values()) else None


def _listed_sizes(name: str, settings: Settings) -> list[int]:
    return [int(size) for size in settings.get(BLOCK_SIZES.format(name), "").split()]


def _base_size(name: str, settings: Settings) -> int:
    """The nodes that Slurm counts on in a block. One may have spare nodes, and a partition may have only a part."""
    places = (
        place
        for node in settings.table("nodes")
        for place in node["topology"]
        if place.startswith(f"{name}:")
    )
    return min(_listed_sizes(name, settings), default=0) or max(Counter(places).values())


def _seems_free(request: Request, node: Row) -> bool:
    """This only ranks the blocks. The rules decide whether a node has room."""
    cpus = (request.cpus_per_task or 1) * (request.tasks_per_node or 1)
    most_in_use = 0 if request.sharing == "node" else (node["cpus_total"] or 0) - cpus
    return (
        not (node["out_cause"] or node["is_held_whole"] or node["is_reserved"])
        and node["node"] not in request.excluded_nodes
        and (node["cpus_allocated"] or 0) <= most_in_use
        and free_gpus(node)
        >= (
            request.accelerators_per_node
            or request.accelerators_per_task
            or min(request.accelerators_per_job, 1)
        )
    )


def _names(nodes: Block) -> set[str]:
    return {node["node"] for node in nodes}


def _least_nodes(request: Request, partition: Row) -> int:
    """Tasks and GPUs do not add to it, so a job with no -N is as a rule kept to one block."""
    return request.nodes or max(request.counted_nodes or 1, partition.get("default_min_nodes") or 1)


def _groups(request: Request, partition: Row, blocks: list[Block], settings: Settings) -> list[Block]:
    """The sets of these nodes within one of which the job must lie, the largest first.

    It lies in one block of the least size that holds it, if any does, and there in as few as it can of the next size down.
    """
    base, sizes = _base_size(partition["topology"], settings), _listed_sizes(partition["topology"], settings)
    least, segment = _least_nodes(request, partition), count(request.native.get("segment"))
    if segment and segment <= min(base, least):
        return [[node for block in blocks for node in block[: len(block) // segment * segment]]]
    # In base blocks. Where the sizes are not listed, the job is held to the strictest that they could be.
    needed = ceil(least / base)
    levels = [max(size // base, 1) for size in sizes] or [1, 1 << (needed - 1).bit_length()]
    inner = max((level for level in levels if level < needed), default=1)
    # Of the whole topology, Slurm does not count an incomplete block at the end.
    outer = min((level for level in levels if level >= needed), default=len(blocks) // inner * inner or inner)

    def merit(nodes: Block) -> tuple[int, int]:
        return len(_names(nodes).intersection(request.required_nodes)), len(nodes)

    found = []
    for first in range(0, len(blocks), outer):
        parts = [list(chain(*blocks[i : i + inner])) for i in range(first, first + outer, inner)]
        found.append(list(chain(*sorted(parts, key=merit, reverse=True)[: ceil(needed / inner)])))
    return sorted(found, key=merit, reverse=True)


def _total(group: Block, column: str) -> int:
    return sum(node[column] or 0 for node in group)


def _gpus(request: Request) -> int:
    return request.accelerators_per_job or request.accelerators_per_task * (request.tasks or 1)


def _with_cpus(request: Request, partition: Row, groups: list[Block]) -> list[Block]:
    """The groups that Slurm considers. It looks at their GPUs only once it has picked one."""
    cpus = (request.tasks or 1) * (request.cpus_per_task or 1)
    return [
        group
        for group in groups
        if len(group) >= _least_nodes(request, partition)
        and _total(group, "cpus_total") >= cpus
        and set(request.required_nodes) <= _names(group)
    ]


def _may_pick_too_few_gpus(request: Request, groups: list[Block], *, is_empty: bool) -> bool:
    """Slurm picks the group with the fewest nodes, and does not always go on to another."""
    fewest = min(map(len, groups), default=0)
    return any(
        _total(group, "accelerators_total") - (0 if is_empty else _total(group, "accelerators_allocated"))
        < _gpus(request)
        for group in groups
        if len(group) == fewest
    )


def _in_group(request: Request, partition: Row, blocks: list[Block], settings: Settings) -> Request:
    def outside(group: Block) -> list[Row]:
        own = _names(group)
        return [node for node in chain(*blocks) if node["node"] not in own]

    every = _groups(request, partition, blocks, settings)
    considered, is_lone = _with_cpus(request, partition, every), _least_nodes(request, partition) == 1
    is_sure = is_lone or _listed_sizes(partition["topology"], settings)
    if is_sure and not any(_total(group, "accelerators_total") >= _gpus(request) for group in considered):
        reason = "in another block, and without -N a job keeps to one" if is_lone else "in another block"
        return request.barred_from({node["node"]: reason for node in outside(every[0])})
    free = [[node for node in block if _seems_free(request, node)] for block in blocks]
    now = _groups(request, partition, free, settings)
    if _may_pick_too_few_gpus(request, considered, is_empty=True) or _may_pick_too_few_gpus(
        request, _with_cpus(request, partition, now), is_empty=False
    ):
        request = request.doubting("which block is tried for its GPUs")
    best = now[: int(request.native.get(_GROUP, 0)) + 1][-1]
    others = (node["node"] for node in outside(best) if not node["out_cause"])
    return request.waiting_for(dict.fromkeys(others, "too few nodes of its block are free"))


def in_segments(
    request: Request, partition: Row, nodes: Callable[[], list[Row]], settings: Settings
) -> Request:
    """--segment must divide the fewest nodes of the job. From 26.05 it may exceed them, and sbatch itself checks -N."""
    config, segment = Config(settings), count(request.native.get("segment"))
    name = partition.get("topology") or ""
    blocks = _blocks(nodes(), name, settings) if segment and name else None
    is_recent = not config.is_before((26, 5))
    if not segment or not (blocks or (is_recent and request.nodes)):
        return request
    fewest = request.nodes or layout.nodes_of_tasks(request, config)
    if fewest % segment and not (is_recent and fewest < segment):
        return request.refused("INVALID_REQUEST", f"--nodes must be a multiple of --segment={segment}")
    if blocks and segment > (size := _base_size(name, settings)) and config.is_before((25, 11)):
        return request.refused("INVALID_REQUEST", f"--segment is larger than a block, which has {size} nodes")
    return request


def forms(request: Request, partitions: list[Row], settings: Settings) -> list[Request]:
    """The job in each of the roomiest few groups of blocks."""
    if not any(row["topology"] for row in partitions):
        return [request]
    places = {place for node in settings.table("nodes") for place in node["topology"]}
    ranks = range(min(len(places), _MOST_TRIED))
    return [replace(request, native=request.native | {_GROUP: str(rank)}) for rank in ranks] or [request]


def _seen_from_reservation(name: str | None, nodes: list[Row], settings: Settings) -> list[Row]:
    """A reservation's own nodes are open to its jobs, and as a rule no others."""
    own = reservation_named(name, settings)
    if not (own and own["nodes"]):
        return nodes
    inside, is_bound = set(own["nodes"]), not own["allows_other_nodes"]
    return [n | {"is_reserved": n["node"] not in inside and (is_bound or n["is_reserved"])} for n in nodes]


def placed(
    request: Request, partition: Row, nodes: list[Row], settings: Settings, *, is_alone: bool
) -> Request:
    """`is_alone`: it shares no block with another job."""
    name = partition.get("topology") or DEFAULT
    nodes = _seen_from_reservation(request.reservation, nodes, settings)
    blocks = _blocks(nodes, name, settings)
    spans_blocks = layout.spans_nodes(request, partition) and partition.get("topology")
    if blocks is None:
        used = [node["node"] for node in nodes if is_alone and node["cpus_allocated"]]
        # Whichever blocks there are, a node in use is in one. A topology of another name may have none.
        if partition.get("topology") == DEFAULT:
            request = request.waiting_for(dict.fromkeys(used, _IN_USE))
        doubts = [f"placement in the topology {name}"] * bool(spans_blocks or used)
        return request.doubting(*doubts)
    busy: dict[str, str] = {}
    if is_alone:
        # A block may have nodes of other partitions.
        in_use = {
            place
            for node in settings.table("nodes")
            if node["cpus_allocated"]
            for place in node["topology"]
            if place.startswith(f"{name}:")
        }
        busy = {node["node"]: _IN_USE for node in nodes if in_use.intersection(node["topology"])}
        blocks = [
            [node | {"is_held_whole": True} if node["node"] in busy else node for node in block]
            for block in blocks
        ]
    if spans_blocks:
        request = _in_group(request, partition, blocks, settings)
    return request.waiting_for(busy)
