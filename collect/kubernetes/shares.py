"""Nodes that list each GPU card as several: time slices, and the virtual GPUs of HAMi and Volcano."""

import json
import re
from typing import NamedTuple

from nodetop.collect.kubernetes import resources
from nodetop.collect.kubernetes.shapes import CARD_REGISTERS, Object, at
from nodetop.collect.record import Row
from nodetop.collect.units import MIB, count

_GKE_CLIENTS = "cloud.google.com/gke-max-shared-clients-per-gpu"
# ID,SHARES,MIB[,CORES],MODEL,...: for each card in older versions; newer ones write JSON.
_CARD = re.compile(r"[^,:]+,[0-9]+,([0-9]{1,9}),(?:[0-9]+,)?([^,:]+)")


class Card(NamedTuple):
    memory_bytes: int
    model: str


def registered(node: Object, resource: str) -> list[Card]:
    text = at(node, "metadata", "annotations", CARD_REGISTERS.get(resource, "")) or ""
    try:
        found = [(card["devmem"], card.get("type", "")) for card in json.loads(text)]
    except (ValueError, LookupError, TypeError, RecursionError):
        found = [(match[1], match[2]) for match in map(_CARD.match, text.split(":")) if match]
    return [Card((count(str(mib)) or 0) * MIB, str(model)) for mib, model in found]


def per_card(node: Object, resource: str, total: int | None) -> int:
    """How many of the resource one card is listed as."""
    labels, stem = at(node, "metadata", "labels") or {}, resource.removesuffix(".shared")
    stated = count(labels.get(f"{stem}.replicas")) or 0
    if resource == resources.NVIDIA_GPU:
        stated = max(stated, count(labels.get(_GKE_CLIENTS)) or 0)
    cards = len(registered(node, resource)) or count(labels.get(f"{stem}.count"))
    return stated if stated > 1 else min(max((total or 0) // cards, 1), 2**20) if cards else 1


def has_virtual_gpus(nodes: list[Object]) -> bool:
    return any(registered(node, resources.NVIDIA_GPU) for node in nodes)


def idle_cards(node: Object, gpus: Row) -> Row:
    """No listing says which card a share is on, so each share in use is taken to be on a card of its own."""
    cards = len(registered(node, resources.NVIDIA_GPU)) or gpus["total"]
    used = None if cards is None or gpus["allocated"] is None else min(gpus["allocated"], cards)
    return {"resource": resources.IDLE_CARDS, "total": cards, "allocated": used}
