"""topology/tree. It only guides the choice of nodes, but for two things.

A job stays within one tree, where there are several with no switch above them. And with --switches it waits, for a
while, until its nodes lie under that few leaf switches.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import layout
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import free_cpus
from nodetop.collect.units import count

# In `native`: the nodes of the one tree, or leaf, that this form of the job is tried in.
TREE, LEAF = "_tree", "_leaf"
# Settings of ours, for a partition: its nodes in each tree if there are several, and under each leaf.
_TREES, _LEAVES = "_trees:{}", "_leaves:{}"
_MOST_TRIED = 16


def _add_host_lists(rows: Rows, setting: str, groups: Iterable[Iterable[str]]) -> None:
    rows.add("settings", name=setting, value=";".join(hostlist.collapse(sorted(own)) for own in groups))


def _host_lists(setting: str, settings: Settings) -> list[str]:
    return list(filter(None, settings.get(setting, "").split(";")))


def _outside(hosts: str, groups: Iterable[str]) -> Iterator[str]:
    own = set(hostlist.expand(hosts))
    return (node for group in groups for node in hostlist.expand(group) if node not in own)


def add_trees(rows: Rows, queues: set[str], text: str) -> None:
    below = {switch for listed in re.findall(r"\bSwitches=(\S+)", text) for switch in hostlist.expand(listed)}
    every = re.findall(r"^SwitchName=(\S+) .*?Nodes=(\S+)", text, re.MULTILINE)
    tops = {hosts for switch, hosts in every if switch not in below}
    if len(tops) < 2:
        return
    trees = [set(hostlist.expand(hosts)) for hosts in sorted(tops)]
    members: dict[str, set[str]] = defaultdict(set)
    for pair in rows.tables["queue_nodes"]:
        members[pair["queue"]].add(pair["node"])
    for queue, own in members.items():
        parts = [own & tree for tree in trees if own & tree]
        if queue in queues and len(parts) > 1 and own not in parts:
            _add_host_lists(rows, _TREES.format(queue), parts)


def trees(queues: Iterable[str], settings: Settings) -> list[str]:
    """A host list for each tree of those partitions that lie in several."""
    return list(
        dict.fromkeys(hosts for queue in queues for hosts in _host_lists(_TREES.format(queue), settings))
    )


def spans_trees(hosts: str, queue: str, settings: Settings) -> bool:
    """A dry run can name nodes of several."""
    named = set(hostlist.expand(hosts))
    return sum(not named.isdisjoint(hostlist.expand(tree)) for tree in trees([queue], settings)) > 1


def in_tree(request: Request, queue: str, settings: Settings) -> Request:
    others = _outside(request.native[TREE], trees([queue], settings))
    return request.barred_from(dict.fromkeys(others, "in another tree of switches"))


def add_leaves(rows: Rows, queues: set[str], text: str) -> None:
    """Only where Slurm is sure to find a leaf with room: it takes lighter nodes first, wherever they are."""
    listed = re.findall(r"^SwitchName=\S+ Level=0 .*?Nodes=(\S+)", text, re.MULTILINE)
    places = [(node, number) for number, hosts in enumerate(listed) for node in hostlist.expand(hosts)]
    leaf_of, weights = dict(places), {node["node"]: node.get("weight") for node in rows.tables["nodes"]}
    under: dict[str, dict[int | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for pair in rows.tables["queue_nodes"] if len(leaf_of) == len(places) else ():
        if pair["queue"] in queues:
            under[pair["queue"]][leaf_of.get(pair["node"])].append(pair["node"])
    for queue, leaves in under.items():
        if None not in leaves and len({weights.get(node) for own in leaves.values() for node in own}) == 1:
            _add_host_lists(rows, _LEAVES.format(queue), leaves.values())


def _leaves(queue: str, settings: Settings) -> list[str]:
    return _host_lists(_LEAVES.format(queue), settings)


def _most(request: Request, settings: Settings) -> int | None:
    """The leaves that it may use. None if it has no more nodes than that, or would not wait."""
    text, _, wait = request.native.get("switches", "").partition("@")
    waits = (wait, Config(settings).parameter("SchedulerParameters", "max_switch_wait") or "")
    most, nodes = count(text), request.max_nodes or request.nodes
    if not most or (nodes and nodes <= most) or any(re.fullmatch(r"0[0:-]*", one) for one in waits):
        return None
    return most


def _needs_one_leaf(request: Request, settings: Settings) -> bool:
    """Slurm chooses the leaf by its count of usable nodes, which says nothing sure of a job of no fixed count."""
    is_fixed = layout.has_fixed_nodes(request)
    is_spread = Config(settings).parameter("TopologyParam", "dragonfly") is not None
    return _most(request, settings) == 1 and is_fixed and not (is_spread or request.accelerators_per_job)


def forms(request: Request, queues: list[str], settings: Settings) -> list[Request]:
    """The job under each of the emptiest leaves; or else as it is."""
    if "switches" not in request.native or not _needs_one_leaf(request, settings):
        return [request]
    free = {node["node"]: free_cpus(node) for node in settings.table("nodes") if not node["out_cause"]}
    leaves = dict.fromkeys(hosts for queue in queues for hosts in _leaves(queue, settings))
    emptiest = sorted(leaves, key=lambda hosts: -sum(free.get(node, 0) for node in hostlist.expand(hosts)))
    tried = [replace(request, native=request.native | {LEAF: hosts}) for hosts in emptiest[:_MOST_TRIED]]
    return tried or [request]


def is_modelled(request: Request, queue: str, settings: Settings) -> bool:
    most, leaves = _most(request, settings), _leaves(queue, settings)
    return most is None or (bool(leaves) and (LEAF in request.native or len(leaves) <= most))


def under_leaf(request: Request, queue: str, settings: Settings) -> Request:
    """The other nodes are out of reach only until its wait for a switch is over."""
    others = dict.fromkeys(_outside(request.native[LEAF], _leaves(queue, settings)), "under another switch")
    return request.waiting_for(others)
