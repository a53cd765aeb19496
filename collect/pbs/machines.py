"""Vnodes gathered into nodes, and what their states mean."""

from dataclasses import dataclass, field

from nodetop.collect import units
from nodetop.collect.pbs import values
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site
from nodetop.collect.record import Row

# In order of precedence: an operator's decision explains more than the silence that follows it.
_OUT_CAUSES = {
    "maintenance": "maintenance",
    "offline": "drained",
    "offline_by_mom": "drained",
    "state-unknown": "unreachable",
    "unresolvable": "unreachable",
    "down": "down",
    "stale": "down",
    "mom-list-not-sent": "down",
    "initializing": "down",
    "provisioning": "maintenance",
    "wait-provisioning": "maintenance",
    "busy": "overloaded",
}
HELD_STATES = frozenset({"job-busy", "job-exclusive", "job-sharing", "resv-exclusive", "reserve"})
_IN_SERVICE = HELD_STATES | {"free", "sleep", "time-shared", values.VARIOUS}


@dataclass
class Machine:
    name: str
    vnodes: dict[str, Attributes] = field(default_factory=dict)

    @property
    def working(self) -> list[Attributes]:
        """Its vnodes, less the empty one that stands for a host divided into several."""
        vnodes = list(self.vnodes.values())
        if len(vnodes) == 1:
            return vnodes
        return [vnode for vnode in vnodes if not _is_empty(vnode)] or vnodes

    @property
    def is_given_whole(self) -> bool:
        modes = {vnode.get("sharing", "") for vnode in self.vnodes.values()}
        if len(self.vnodes) == 1 and modes & {"default_excl", "force_excl"}:
            return True
        return bool(modes & {"default_exclhost", "force_exclhost"})


def _is_empty(vnode: Attributes) -> bool:
    memory = values.size(vnode.get("resources_available.mem"))
    return vnode.get("resources_available.ncpus") == "0" and not memory


def states(vnode: Attributes) -> list[str]:
    return values.items(vnode.get("state", "").lower())


def out_cause(words: list[str]) -> str | None:
    if words and _IN_SERVICE.issuperset(words):
        return None
    return next((cause for word, cause in _OUT_CAUSES.items() if word in words), "unknown")


def gather(vnodes: dict[str, Attributes]) -> list[Machine]:
    """A node takes the name of its first vnode, or its host's if that vnode is only a part of it."""
    machines: dict[str, Machine] = {}
    for name, vnode in vnodes.items():
        host = vnode.get("resources_available.host", name)
        if host in ("", values.VARIOUS):
            host = name
        machine = machines.setdefault(host.lower(), Machine(host if "[" in name else name))
        machine.vnodes[name] = vnode
        if name == host:
            machine.name = name
    return list(machines.values())


class Hosts:
    """Reads placements, which name vnodes, as shares of nodes."""

    def __init__(self, machines: list[Machine], site: Site) -> None:
        self._gpu_resource = site.gpu_resource
        self.given_whole = {machine.name for machine in machines if machine.is_given_whole}
        own = {machine.name for machine in machines}
        self.other_names = {
            alias: machine.name
            for machine in machines
            for name, vnode in machine.vnodes.items()
            for alias in (name, vnode.get("resources_available.host", name))
            if alias not in own
        }

    def shares(self, placed: str | None) -> dict[str, Row]:
        """By node, from `exec_vnode` or `resv_nodes`."""
        shares: dict[str, Row] = {}
        for vnode, chunk in values.placed_chunks(placed):
            node = self.other_names.get(vnode) or vnode.partition("[")[0]
            share = shares.setdefault(node, {"cpus": 0, "memory_bytes": 0, "accelerators": 0})
            for column, amount, largest in (
                ("cpus", units.count(chunk.get("ncpus", "0")), units.LARGEST_COUNT),
                ("memory_bytes", values.size(chunk.get("mem", "0")), units.LARGEST_SIZE),
                ("accelerators", units.count(chunk.get(self._gpu_resource, "0")), units.LARGEST_COUNT),
            ):
                is_known = amount is not None and share[column] is not None
                share[column] = min(largest, share[column] + amount) if is_known else None
        return shares

    def partial_shares(self, placed: str | None, place: str) -> dict[str, Row]:
        """The shares that leave the rest of their nodes to other jobs."""
        shares = {} if "excl" in place else self.shares(placed)
        return {
            node: share
            for node, share in shares.items()
            if node not in self.given_whole and None not in share.values()
        }


def unfinished(vnodes: dict[str, Attributes]) -> str | None:
    """The last vnode of a listing that is cut off, unless the cut came after what it holds."""
    name = next(reversed(vnodes))
    keys = list(vnodes[name])
    closes_pbs = (
        "resources_assigned.ncpus" in keys and "sharing" in keys[keys.index("resources_assigned.ncpus") :]
    )
    return None if closes_pbs or "mom_service_port" in keys else name
