"""OverSubscribe: which jobs may run on the same CPUs, and which may not even be on the same node.

A job shares if its partition has FORCE, or has YES and it was submitted with --oversubscribe.
"""

from collections.abc import Sequence

from nodetop.collect.record import Row
from nodetop.collect.slurm import cores
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.members import free_cpus
from nodetop.collect.slurm.records import Fields
from nodetop.collect.units import count

CLOSED = -1  # In place of free CPUs: no preempting makes room there.
CLOSES_NODES = "_sharing_closes_nodes"  # A setting of ours, where some node is so.


def _depth(partition: Fields) -> int:
    """How many of its jobs may share a CPU: n in FORCE:n or YES:n."""
    word, _, depth = partition.get("OverSubscribe", "").partition(":")
    return count(depth or "4") or 1 if word in ("FORCE", "YES") else 1


def forced(partitions: Sequence[Fields]) -> set[str]:
    """The names of those with OverSubscribe=FORCE."""
    return {p["PartitionName"] for p in partitions if "FORCE" in p.get("OverSubscribe", "")}


class Sharing:
    def __init__(self, partitions: Sequence[Fields], config: Config) -> None:
        named: dict[str | None, Fields] = {p["PartitionName"]: p for p in partitions}
        self._deep = {name for name, p in named.items() if _depth(p) > 1}
        self._forced = forced(partitions)
        self._tiers = {name: count(p.get("PriorityTier")) or 0 for name, p in named.items()}
        self._by_tier = config.preempts_by("partition_prio")
        self._exempt = {name for name, p in named.items() if self._by_tier and p.get("PreemptMode") == "OFF"}
        self._config = config
        self.is_in_use = bool(self._deep or self._forced)

    def _shares(self, job: Holding) -> bool:
        return job.queue in self._forced or (job.may_share and job.queue in self._deep)

    def _kept_off_by(self, jobs: Sequence[Holding], name: str, otherwise: float | None) -> float | None:
        """The CPUs that a job of this partition finds on a node, if it cannot be there with any of these jobs."""
        if not jobs:
            return otherwise
        if not self._by_tier:
            return 0 if all(job.can_be_ended for job in jobs) else CLOSED
        is_clear = all(job.can_be_ended and self._tiers.get(job.queue, 0) < self._tiers[name] for job in jobs)
        return otherwise if is_clear else CLOSED

    def _if_shared(self, partition: Fields, node: Row, held: list[Holding]) -> float | None:
        """It runs over the jobs of other partitions, and as deep as its own allows. Preempting by tier narrows that."""
        name = partition["PartitionName"]
        own, apart = [], []
        for job in held:
            if job.queue == name and not (name in self._exempt and self._config.is_before((23, 11, 2))):
                own.append(job)
            elif job.queue in self._exempt or (
                self._by_tier and self._tiers.get(job.queue) != self._tiers[name]
            ):
                apart.append(job)
        if all(job.cpu_ids for job in held):
            free = cores.free_in_best_row(node, own, _depth(partition), apart)
        else:
            free = max(free_cpus(node), 0)
        return self._kept_off_by([job for job in held if not self._shares(job)], name, free)

    def _if_alone(self, name: str, held: list[Holding]) -> float | None:
        """It keeps off the jobs of other partitions that allow sharing; from 23.11.7, only where some job would share.

        Until 25.11, such a partition counts as being on every node once it has run a job, which we take it to have.
        """
        others = [job for job in held if job.queue != name and job.queue in self._deep]
        if self._config.is_before((23, 11, 7)):
            return self._kept_off_by(others, name, None)
        willing = [job for job in held if job.may_share or job.queue in self._forced]
        is_everywhere = self._config.is_before((25, 11)) and self._deep - {name}
        closing = willing if is_everywhere or not willing else others
        # It preempts only for the room that it needs, so one of several jobs may stay and keep the node closed.
        return CLOSED if closing and len(held) > 1 else self._kept_off_by(closing, name, None)

    def room(self, partition: Fields, node: Row, held: list[Holding]) -> Row:
        """The columns of `queue_nodes` that differ from the node's own free CPUs."""
        name = partition["PartitionName"]
        if not held:
            return {}
        if name in self._forced:
            return {"cpus_free": self._if_shared(partition, node, held)}
        found = {"cpus_free_if_shared": self._if_shared(partition, node, held)} if name in self._deep else {}
        return found if (alone := self._if_alone(name, held)) is None else found | {"cpus_free": alone}
