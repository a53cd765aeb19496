"""Jobs with unlike pods. The rules place the largest; here the smaller ones are fitted round them.

The scheduler takes the pods in no fixed order, so a job surely starts only if each template keeps enough room
wherever the other pods land.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.kubernetes.admission import Findings
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.request import Clause, Refusal

_MANY = 2**20


class Pods(NamedTuple):
    """The pods of one template."""

    number: int
    needs: dict[str, int]
    selector: tuple[tuple[Clause, ...], ...]
    tolerates: tuple[str, ...]
    ruled_out: frozenset[str]


class _Room:
    """By node, what it has in all and has free, under Kubernetes's names. What is not known counts as none."""

    def __init__(self, settings: Settings) -> None:
        self.total: dict[str, Counter[str]] = defaultdict(Counter)
        self.free: dict[str, Counter[str]] = defaultdict(Counter)
        self.is_known = True
        for row in settings.table("nodes"):
            self._add(row["node"], "cpu", row["cpus_total"], row["cpus_allocated"], 1000)
            self._add(row["node"], "memory", row["memory_total_bytes"], row["memory_allocated_bytes"])
        for row in settings.table("accelerators"):
            self._add(row["node"], row["kind"], row["total"], row["allocated"])
        for row in settings.table("node_resources"):
            self._add(row["node"], row["resource"].removesuffix("_bytes"), row["total"], row["allocated"])

    def _add(self, node: str, name: str, total: float | None, used: float | None, scale: int = 1) -> None:
        self.total[node][name] = round((total or 0) * scale)
        if total is None or used is None:
            self.is_known = False
        else:
            self.free[node][name] = round((total - used) * scale)


def _slots(room: Mapping[str, int], needs: dict[str, int]) -> int:
    return max(min((room.get(name, 0) // value for name, value in needs.items()), default=_MANY), 0)


def _eligible(pods: Pods, site: Site) -> list[str]:
    def is_selected(labels: list[str]) -> bool:
        terms = pods.selector or [()]
        return any(all(set(c.any_of).isdisjoint(labels) == c.negated for c in term) for term in terms)

    return [
        row["node"]
        for row in site.table("nodes")
        if not row["out_cause"] and set(row["taints"]) <= set(pods.tolerates) and is_selected(row["labels"])
    ]


def _is_sure(own: int, sets: list[Pods], slots: list[dict[str, int]], room: _Room) -> bool:
    """The other pods can be on no more nodes than there are pods, and there take no more than fits."""
    others = [index for index in range(len(sets)) if index != own]
    losses = []
    for node, fitting in slots[own].items():
        left = room.free[node].copy()
        for index in others:
            there = min(slots[index].get(node, 0), sets[index].number)
            left.subtract({name: value * there for name, value in sets[index].needs.items()})
        losses.append(fitting - _slots(left, sets[own].needs))
    worst = sorted(losses, reverse=True)[: sum(sets[index].number for index in others)]
    return sum(slots[own].values()) - sum(worst) >= sets[own].number


def fit_smaller(largest: Pods, smaller: list[Pods], site: Site) -> Findings:
    room, sets = site.once(_Room), [largest, *smaller]
    eligible = [_eligible(pods, site) for pods in sets]
    slots = [
        {node: _slots(room.free[node], pods.needs) for node in nodes if node not in pods.ruled_out}
        for pods, nodes in zip(sets, eligible, strict=True)
    ]
    for pods, nodes, now in zip(smaller, eligible[1:], slots[1:], strict=True):
        if room.is_known and room.total and sum(now.values()) < pods.number:
            if sum(_slots(room.total[node], pods.needs) for node in nodes) < pods.number:
                detail = "the nodes in service could not hold its smaller pods, even when empty"
                return Findings([Refusal("UNAVAILABLE_RESOURCE", detail, "stuck")])
            return Findings([Refusal("NO_ROOM", "too few nodes have room for its smaller pods now", "waits")])
    if all(_is_sure(index, sets, slots, room) for index in range(len(sets))):
        return Findings()
    return Findings(doubts=["the order in which its unlike pods are placed"])
