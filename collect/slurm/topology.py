"""Reads `scontrol show topology`. What it means for a job is in blocks.py and switches.py."""

import re
from collections.abc import Mapping
from functools import partial

from nodetop.collect import hostlist
from nodetop.collect.record import Query
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import switches
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.records import Fields, value

DEFAULT = "default"
# In `settings`, for each topology: its blocks in their order, and its BlockSizes, which are listed from 24.11.
BLOCK_ORDER, BLOCK_SIZES = "_blocks:{}", "_block_sizes:{}"
_MOST_LISTINGS = 3
_BINDING_PLUGIN = re.compile("block|ring|torus")


def of_partition(partition: Fields, config: Config) -> str | None:
    binds = _BINDING_PLUGIN.search(config.values.get("TopologyPlugin", ""))
    return value(partition, "Topology") or (DEFAULT if binds else None)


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
    blocks = dict(re.findall(r"^BlockName=(\S+) .*?Nodes=(\S+)", text, re.MULTILINE))
    if blocks:
        sizes = sorted({int(size) for size in re.findall(r" BlockSize=([1-9][0-9]{0,8})", text)})
        rows.add("settings", name=BLOCK_ORDER.format(name), value=" ".join(blocks))
        rows.add("settings", name=BLOCK_SIZES.format(name), value=" ".join(map(str, sizes)))
    for block, hosts in blocks.items():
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
