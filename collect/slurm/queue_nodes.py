"""A partition's nodes, with what its own settings change about each."""

from collections.abc import Mapping, Sequence

from nodetop.collect.record import Row
from nodetop.collect.slurm import cores
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.records import Fields
from nodetop.collect.slurm.sharing import Sharing
from nodetop.collect.units import count


def _in_free_sockets(node: Row, held: list[Holding]) -> int:
    size = cores.socket_size(node)
    return size * cores.free_by_socket(node, held).count(size)


def _beside_part_sockets(partition: Fields, node: Row, held: list[Holding]) -> Row:
    """Even under CR_Socket a job can hold a part of a socket, and the rest is then of no use."""
    is_split = held and any(used % cores.socket_size(node) for used in cores.used_by_socket(node, held))
    return {"cpus_free": _in_free_sockets(node, held)} if is_split else {}


class Pairs:
    """Makes the rows of `queue_nodes`."""

    def __init__(
        self,
        nodes: Sequence[Row],
        partitions: Sequence[Fields],
        config: Config,
        held: Mapping[str, list[Holding]],
        specialized: Mapping[str, int],
    ) -> None:
        self._nodes, self._config, self._held = {node["node"]: node for node in nodes}, config, held
        self._specialized = specialized
        self._sharing = Sharing(partitions, config)

    def of(self, partition: Fields, members: Sequence[str]) -> list[Row]:
        pairs: list[Row] = [{"queue": partition["PartitionName"], "node": node} for node in members]
        is_capped = count(partition.get("MaxCPUsPerNode")) or count(partition.get("MaxCPUsPerSocket"))
        steps = [self._select] * partition.get("SelectTypeParameters", "").upper().startswith("CR_")
        steps += [_beside_part_sockets] * self._gives_sockets(partition)
        steps += [self._cap] * bool(is_capped) + [self._sharing.room] * self._sharing.is_in_use
        for step in steps:
            for pair in pairs:
                pair |= step(partition, self._nodes[pair["node"]], self._held.get(pair["node"], []))
        if self._specialized and self._gives_sockets(partition):
            runs_jobs = any(
                job.queue == partition["PartitionName"] for n in members for job in self._held.get(n, [])
            )
            for pair in pairs:
                pair |= self._whole_sockets(pair, runs_jobs)
        return pairs

    def _gives_sockets(self, partition: Fields) -> bool:
        own = partition.get("SelectTypeParameters", "").upper()
        if own.startswith("CR_") and self._config.selects_by("cr_core"):
            return "SOCKET" in own
        return self._config.selects_by("cr_socket") and not own.startswith("CR_CORE")

    def _whole_sockets(self, pair: Row, runs_jobs: bool) -> Row:
        """CR_Socket passes over a socket that is partly taken, and so over one with a specialized core.

        Once a partition runs jobs, only their cores count as taken. A new job is still checked without those sockets.
        """
        node, lost = self._nodes[pair["node"]], self._specialized.get(pair["node"])
        if not lost:
            return {}
        usable = (node["sockets"] - lost) * cores.socket_size(node)
        limit = min(usable, pair.get("cpus_limit", usable))
        free = ((node["cpus_total"] or 0) if runs_jobs else usable) - (node["cpus_allocated"] or 0)
        left = min(free, limit - pair.get("cpus_used", 0))
        return {"cpus_limit": limit, "cpus_used": limit - max(left, 0)}

    def _select(self, partition: Fields, node: Row, held: list[Holding]) -> Row:
        """A partition's SelectTypeParameters count only where the cluster allocates cores or sockets."""
        own = partition["SelectTypeParameters"].upper()
        if not (self._config.selects_by("cr_core") or self._config.selects_by("cr_socket")):
            return {}
        found: Row = {"is_memory_enforced": "MEMORY" in own, "cpu_step": node["threads_per_core"]}
        if "SOCKET" in own:
            found |= {"cpu_step": cores.socket_size(node), "cpus_free": _in_free_sockets(node, held)}
        return found

    def _cap(self, partition: Fields, node: Row, held: list[Holding]) -> Row:
        own = [holding for holding in held if holding.queue == partition["PartitionName"]]
        per_node, per_socket = (count(partition.get(f"MaxCPUsPer{unit}")) for unit in ("Node", "Socket"))
        # Before 24.11.1 it only closes a socket, once the partition's jobs have reached it there.
        each_job = cores.socket_size(node) if self._config.is_before((24, 11, 1)) else per_socket or 0
        limit = min(filter(None, [per_node, per_socket and each_job * node["sockets"]]))
        left = per_node - sum(len(cores.ids(holding.cpu_ids)) for holding in own) if per_node else limit
        found = {"cpus_limit": limit, "cpus_used": max(limit - left, 0)}
        # A job that takes a whole node is given it in spite of MaxCPUsPerSocket, so an empty one stays empty.
        if per_socket and node["cpus_allocated"] != 0:
            sockets = zip(cores.free_by_socket(node, held), cores.used_by_socket(node, own), strict=True)
            found["cpus_free"] = sum(min(free, each_job) for free, used in sockets if used < per_socket)
        return found
