"""topology/block: a job's nodes must lie in as few blocks as could hold them. Trees are in switches.py."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.record import Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import layout, switches
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.members import reservation_named
from nodetop.collect.slurm.records import Fields, value
from nodetop.collect.units import count

DEFAULT = "default"
_GROUP = "_blocks"  # In `native`: which group of blocks this form is tried in, counting from the roomiest.
_MOST_LISTINGS, _MOST_TRIED = 3, 8
_BINDING_PLUGIN = re.compile("block|ring|torus")


def of_partition(partition: Fields, config: Config) -> str | None:
    binds = _BINDING_PLUGIN.search(config.values.get("TopologyPlugin", ""))
    return value(partition, "Topology") or (DEFAULT if binds else None)


def is_exclusive(request: Request, partition: Row, config: Config) -> bool:
    """Whether it shares no block with another job. Asking for that does nothing on a flat topology or a tree."""
    may_have_blocks = partition.get("topology") or "TopologyPlugin" not in config.values
    asks = partition.get("takes_whole_blocks") or request.native.get("exclusive", "").lower() == "topo"
    return bool(may_have_blocks and asks)


def queries(config: str, partitions: str) -> list[Query]:
    """Only a cluster whose topology can hold a job is asked for it."""
    names = [DEFAULT] * bool(re.search(r"^TopologyPlugin +=.*(?:block|tree)", config, re.MULTILINE))
    names += sorted(set(re.findall(r"\sTopology=(\w[\w.-]*)", partitions)) - {*names})
    return [
        Query(f"topology:{name}", ("scontrol", "show", "topology", *[name] * (name != DEFAULT)))
        for name in names[:_MOST_LISTINGS]
    ]


def _add_blocks(rows: Rows, config: Config, name: str, text: str) -> None:
    if "SwitchName=" in text:
        own = {
            queue["queue"] for queue in rows.tables["queues"] if (queue.get("topology") or DEFAULT) == name
        }
        switches.add_leaves(rows, own, text)
        if config.parameter("TopologyParam", "topooptional") is None:
            switches.add_trees(rows, own, text)
        for queue in rows.tables["queues"]:
            if queue.get("topology") == name:
                queue["topology"] = None
    nodes = {node["node"]: node for node in rows.tables["nodes"]}
    for block, hosts in re.findall(r"^BlockName=(\S+) .*?Nodes=(\S+)", text, re.MULTILINE):
        for node in filter(None, map(nodes.get, hostlist.expand(hosts))):
            others = [place for place in node.get("topology", ()) if not place.startswith(f"{name}:")]
            node["topology"] = [*others, f"{name}:{block}"]


def add_blocks(rows: Rows, config: Config, held: Mapping[str, list[Holding]]) -> None:
    for question, output in rows.capture.by_question.items():
        kind, _, name = question.partition(":")
        if kind == "topology" and output.ok:
            rows.read(question, "other", partial(_add_blocks, rows, config, name), absent=None, decides=False)
    # Of a block that a job has to itself, only the nodes that it does not use are listed as BLOCKED.
    for node in rows.tables["nodes"]:
        if node.get("topology") and any(job.keeps_block for job in held.get(node["node"], ())):
            node["is_held_whole"] = True


def _blocks(nodes: Iterable[Row], name: str) -> list[list[Row]] | None:
    """In the order of their nodes. None unless every node's block is known."""
    found: dict[str, list[Row]] = defaultdict(list)
    for node in nodes:
        place = next((place for place in node["topology"] if place.startswith(f"{name}:")), None)
        if place is None:
            return None
        found[place].append(node)
    return list(found.values()) or None


def _likely(request: Request, block: list[Row]) -> list[str]:
    """The nodes that seem to have room. The rules decide whether they do."""
    cpus = (request.cpus_per_task or 1) * (request.tasks_per_node or 1)
    return [
        node["node"]
        for node in block
        if not (node["out_cause"] or node["is_held_whole"] or node["is_reserved"])
        and node["node"] not in request.excluded_nodes
        and (node["cpus_allocated"] or 0)
        <= (0 if request.sharing == "node" else (node["cpus_total"] or 0) - cpus)
        and (node["accelerators_total"] or 0) - (node["accelerators_allocated"] or 0)
        >= request.accelerators_per_node
    ]


def _groups(request: Request, blocks: list[list[Row]]) -> list[set[str]]:
    """The sets of nodes within one of which the job must lie, the roomiest first."""
    size, first = max(map(len, blocks)), blocks[0][0]
    cpus = (request.tasks or 1) * (request.cpus_per_task or 1)
    wanted = request.nodes or int(
        max(
            -(-cpus // (first["cpus_total"] or 1)),
            -(-(request.tasks or 0) // (request.tasks_per_node or 2**31)),
            -(-request.accelerators_per_job // (first["accelerators_total"] or 1)),
        )
    )
    free = [_likely(request, block) for block in blocks]
    segment = count(request.native.get("segment"))
    if segment and segment <= min(size, wanted):
        return [{name for names in free for name in names[: len(names) // segment * segment]}]
    # Blocks are joined in runs of 2, 4, 8 and so on.
    taken = -(-wanted // size)
    run = 1 << (taken - 1).bit_length()
    groups = [sorted(free[i : i + run], key=len, reverse=True)[:taken] for i in range(0, len(free), run)]
    asked = set(request.required_nodes)
    found = [{name for names in group for name in names} for group in groups]
    return sorted(found, key=lambda names: (asked <= names, len(names)), reverse=True)


def in_segments(request: Request, partition: Row, nodes: Callable[[], list[Row]], config: Config) -> Request:
    """--segment must divide the fewest nodes of the job. From 26.05 it may exceed them, and sbatch itself checks -N."""
    segment = count(request.native.get("segment"))
    blocks = _blocks(nodes(), partition["topology"]) if segment and partition.get("topology") else None
    is_recent = not config.is_before((26, 5))
    if not segment or not (blocks or (is_recent and request.nodes)):
        return request
    fewest = request.nodes or layout.nodes_of_tasks(request, config)
    if fewest % segment and not (is_recent and fewest < segment):
        return request.refused("INVALID_REQUEST", f"--nodes must be a multiple of --segment={segment}")
    if blocks and segment > (size := max(map(len, blocks))) and config.is_before((25, 11)):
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
    blocks, spans_blocks = _blocks(nodes, name), layout.spans_nodes(request) and partition.get("topology")
    if blocks is None:
        is_open = spans_blocks or (is_alone and any(node["cpus_allocated"] for node in nodes))
        return replace(
            request, unmodelled=(*request.unmodelled, *[f"placement in the topology {name}"] * bool(is_open))
        )
    busy: dict[str, str] = {}
    if is_alone:
        in_use = [block for block in blocks if any(node["cpus_allocated"] for node in block)]
        busy = {node["node"]: "another job is in its block" for block in in_use for node in block}
        blocks = [
            [node | {"is_held_whole": True} if node["node"] in busy else node for node in block]
            for block in blocks
        ]
    if spans_blocks:
        best = _groups(request, blocks)[: int(request.native.get(_GROUP, 0)) + 1][-1]
        idle = (node["node"] for node in nodes if node["node"] not in best and not node["out_cause"])
        busy = dict.fromkeys(idle, "too few nodes of its block are free") | busy
    return request.waiting_for(busy)
