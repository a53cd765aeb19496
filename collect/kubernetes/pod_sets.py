"""Pods of unlike templates as one request, whose tasks are all equal.

Two readings ask for more than the pods need, so that room for either is room for the job in whatever order the
scheduler takes its pods. The third asks for less, so that without room for it the job surely waits.
"""

from collections import Counter
from typing import NamedTuple

from nodetop.collect.kubernetes import pods
from nodetop.collect.kubernetes.workload import Workload

NATIVE = "pod sets"
LEVELLED = "every pod as large as the largest"
BESIDE = "the other pods beside each of the largest"
LARGEST = "the largest pods alone"
DOUBT = "whether the smaller pods fit beside the largest"


class Tasks(NamedTuple):
    number: int
    needs: dict[str, int]
    is_apart: bool


def _keep_distance(sets: list[Workload]) -> bool:
    return any(each.terms("podAntiAffinity") or pods.host_ports(each.spec) for each in sets)


def readings(workload: Workload) -> list[str]:
    sets = workload.sets()
    if all(each.spec == workload.spec for each in sets):
        return []
    return [LEVELLED, LARGEST] if _keep_distance(sets) else [LEVELLED, BESIDE, LARGEST]


def tasks(reading: str, main: Workload, sets: list[Workload], needs: list[dict[str, int]]) -> Tasks:
    """`needs` is what one pod of each set takes from its node."""
    if len(sets) == 1 or reading == LARGEST:
        return Tasks(
            main.count, next(n for each, n in zip(sets, needs, strict=True) if each is main), main.is_apart
        )
    merged: Counter[str] = Counter()
    for each, need in zip(sets, needs, strict=True):
        if reading == BESIDE:
            merged += {name: value * (1 if each is main else each.count) for name, value in need.items()}
        else:
            merged |= Counter(need)
    count = main.count if reading == BESIDE else sum(each.count for each in sets)
    return Tasks(count, dict(merged), _keep_distance(sets))
