"""Which cores of a node are taken, from the CPU_IDs of its jobs. Most settings need only the count; these do not."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from nodetop.collect.record import Row
from nodetop.collect.slurm import gres

_MOST_IDS = 2**16


class Holding(NamedTuple):
    """One running job's share of one node, as it is listed."""

    queue: str | None
    reservation: str | None
    cpu_ids: str
    devices: str
    may_share: bool  # Submitted with --oversubscribe.
    can_be_ended: bool  # Whether some job may preempt it, and not by suspending it.
    keeps_block: bool  # By --exclusive=topo, or by its partition.


@lru_cache(maxsize=256)
def ids(text: str) -> frozenset[int]:
    """The numbers in a list such as 0-3,8."""
    ranges = re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", text)
    return frozenset().union(
        *(range(int(first), min(int(last or first) + 1, _MOST_IDS)) for first, last in ranges)
    )


def taken(holdings: Iterable[Holding]) -> set[int]:
    return set[int]().union(*(ids(holding.cpu_ids) for holding in holdings))


def cpus_of(core_ids: str, node: Row) -> set[int]:
    threads = node["threads_per_core"]
    return {core * threads + thread for core in ids(core_ids) for thread in range(min(threads, 16))}


def socket_size(node: Row) -> int:
    size: int = node["cores_per_socket"] * node["threads_per_core"]
    return size


def used_by_socket(node: Row, holdings: Iterable[Holding]) -> list[int]:
    used, size = [0] * node["sockets"], socket_size(node)
    for cpu in taken(holdings):
        used[min(cpu // size, len(used) - 1)] += 1
    return used


def free_by_socket(node: Row, holdings: Sequence[Holding]) -> list[int]:
    """CPUs of jobs that we cannot see may be on any socket, so they are taken off each."""
    used = used_by_socket(node, holdings)
    unseen = max(int(node["cpus_allocated"] or 0) - sum(used), 0)
    return [max(socket_size(node) - cpus - unseen, 0) for cpus in used]


def specialized_sockets(node: Row, cpu_ids: str, cores: int) -> int:
    """How many sockets have a core that is kept for the system. CoreSpecCount takes one from each in turn."""
    listed = {cpu // socket_size(node) for cpu in ids(cpu_ids)}
    sockets: int = node["sockets"]
    return min(len(listed) or cores, sockets)


def free_in_best_row(node: Row, holdings: Sequence[Holding], depth: int, apart: Sequence[Holding]) -> float:
    """OverSubscribe=FORCE:n keeps n rows of a node's CPUs, and a job must fit in one, clear of the jobs `apart`."""
    rows: list[set[int]] = []
    for cpus in sorted((ids(holding.cpu_ids) for holding in holdings), key=len, reverse=True):
        row = next((row for row in rows if row.isdisjoint(cpus)), None)
        if row is None:
            rows.append(set(cpus))
        else:
            row |= cpus
    total: float = node["cpus_total"] or 0
    choices = rows + [set()] * (len(rows) < depth)
    closed = taken(apart)
    return max(total - min(len(row | closed) for row in choices), 0)


def gpus_by_socket(node: Row, installed: str, used: str) -> Row:
    """`Gres=gpu:4(S:0-1)` names only the sockets, so the GPUs are taken to be spread evenly over them, in order."""
    socket_of: list[int] = []
    for item in gres.read(installed):
        if item.name == "gpu" and item.amount:
            near = sorted(ids(item.note.partition("S:")[2]) & set(range(node["sockets"])))
            if not near:
                return {}
            count = min(item.amount, 256)
            socket_of += [near[i * len(near) // count] for i in range(count)]
    busy = {i for item in gres.read(used) if item.name == "gpu" for i in ids(item.note.partition("IDX:")[2])}
    free = [socket for i, socket in enumerate(socket_of) if i not in busy]
    return {
        "socket_accelerators": [socket_of.count(socket) for socket in range(node["sockets"])],
        "socket_accelerators_free": [free.count(socket) for socket in range(node["sockets"])],
    }


def restricted(node: Row, text: str, holdings: Sequence[Holding]) -> Row:
    """From `RestrictedCoresPerGPU=4(0-7,16-23)`: the cores that only jobs with GPUs may use."""
    each, _, listed = text.partition("(")
    if not each.isdigit() or len(each) > 4 or not node["accelerators_total"]:
        return {}
    per_gpu = int(each) * node["threads_per_core"]
    kept = cpus_of(listed, node)
    free = len(kept - taken(holdings)) if kept else per_gpu * node["accelerators_total"]
    unallocated = max((node["cpus_total"] or 0) - (node["cpus_allocated"] or 0), 0)
    return {"cpus_kept_per_accelerator": per_gpu, "cpus_kept_free": min(free, unallocated)}
