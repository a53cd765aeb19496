"""Generic resources, as nodes and jobs list them: `gpu:a100:2(IDX:0,3),shard:8(S:0-1)`."""

import re
from functools import lru_cache
from typing import NamedTuple

from nodetop.collect import units
from nodetop.collect.slurm import records

_ITEM = re.compile(r"([^,()]+)((?:\([^)]*\))*)")


class Gres(NamedTuple):
    name: str
    kind: str | None
    amount: int | None
    note: str  # What stood in brackets.
    is_consumed: bool = True


@lru_cache(maxsize=4096)
def read(text: str | None) -> tuple[Gres, ...]:
    found = []
    for body, note in _ITEM.findall((text or "").replace(":(null)", "").replace("(null)", "")):
        name, *rest = re.sub(r"^gres[:/]", "", body).replace("=", ":").split(":")
        if name == "N/A":
            continue
        is_consumed = "no_consume" not in rest
        rest = [word for word in rest if word != "no_consume"]
        amount: int | None = 1
        if counted := re.search(r"CNT:([0-9]{1,9})", note):
            amount = int(counted[1])
        elif rest and (len(rest) > 1 or re.fullmatch(r"-?[0-9]+[KMGTPkmgtp]?", rest[-1])):
            amount = units.size(rest.pop(), bare=1)
        elif "IDX:" in note:
            amount = records.indexes(note.partition("IDX:")[2].rstrip(")"))
        found.append(Gres(name, rest[0] if rest else None, amount, note, is_consumed))
    return tuple(found)


def resource_of(item: Gres) -> str:
    return records.resource_of(f"gres/{item.name}:{item.kind}" if item.kind else f"gres/{item.name}")


def total(items: tuple[Gres, ...], name: str, kind: str | None = None) -> int | None:
    amounts = [item.amount for item in items if item.name == name and kind in (None, item.kind)]
    if None in amounts:
        return None
    return min(sum(filter(None, amounts)), units.LARGEST_COUNT if name == "gpu" else units.LARGEST_SIZE)


def devices_shared(item: Gres) -> int:
    """How many GPUs carry this use of shards: `(IDX:0,2)` before 23.02, `(2/4,0/4)` since."""
    if "IDX:" in item.note:
        return records.indexes(item.note.partition("IDX:")[2].rstrip(")")) or 0
    shares = re.findall(r"([0-9]+)/[0-9]+", item.note)
    return sum(share != "0" for share in shares) if shares else item.amount or 0
