"""`scontrol show node`."""

import re
from collections.abc import Callable
from datetime import datetime

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import gres, records
from nodetop.collect.slurm.commands import NODE_HEAD
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.records import Fields, mebibytes, names, tres, value
from nodetop.collect.units import count

ONE_DEVICE = "{} on one GPU"
SHARED_KINDS = ("shard", "mps")

_FREE_TEXT = re.compile(r"\s(?:Reason|Comment|Extra)=")
_STAMPED = re.compile(r"\sReason=(.*?) ?\[([^\[\]\s]+)@([^\[\]]+)\](?=[ ]*$| \w+=)", re.MULTILINE)
_UNSTAMPED = re.compile(r"\sReason=(.*?)(?: (?:Comment|Extra)=|$)", re.MULTILINE)
_SUFFIXES = {
    "*": "NOT_RESPONDING",
    "~": "POWERED_DOWN",
    "#": "POWERING_UP",
    "%": "POWERING_DOWN",
    "$": "MAINT",
}
_SUFFIXES |= {"@": "REBOOT_REQUESTED", "^": "REBOOT_ISSUED", "!": "POWER_DOWN", "-": "PLANNED"}
_RUNNING = {"IDLE", "MIXED", "ALLOCATED", "ALLOC", "COMPLETING"}
_ASLEEP = {"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP", "POWER", "POWER_DOWN"}
_OUT = (
    ("down", {"DOWN", "FAIL", "ERROR", "INVALID_REG"}),
    ("drained", {"DRAIN", "DRAINED", "DRAINING"}),
    ("unreachable", {"NOT_RESPONDING"}),
    ("maintenance", {"REBOOT", "REBOOT_ISSUED", "REBOOT_REQUESTED", "MAINT", "MAINTENANCE"}),
)


def _state(text: str) -> Row:
    words = set(re.findall(r"[A-Z_]+", text)) | {word for mark, word in _SUFFIXES.items() if mark in text}
    if words & _ASLEEP:
        words.discard("NOT_RESPONDING")
    cause = next((cause for cause, signs in _OUT if words & signs), None if words & _RUNNING else "unknown")
    return {
        "state": text or None,
        "out_cause": cause,
        "is_asleep": bool(words & _ASLEEP),
        "is_planned": "PLANNED" in words,
        "is_reserved": "RESERVED" in words,
        "is_held_whole": bool(words & {"BLOCKED", "COMPLETING"}),
    }


def _cpus(node: Fields, config: Config) -> tuple[int | None, int]:
    """What can be handed out, and in what steps."""
    installed, threads = count(node.get("CPUTot")), count(node.get("ThreadsPerCore")) or 1
    per_socket = count(node.get("CoresPerSocket")) or 1
    cores = per_socket * (count(node.get("Sockets")) or 1)
    step = threads if installed != cores else 1
    effective = count(node.get("CPUEfctv"))
    if effective is None and installed is not None:
        listed = records.indexes(node.get("CPUSpecList", ""))
        effective = max(0, installed - (listed or (count(node.get("CoreSpecCount")) or 0) * step))
    return effective, min(step * per_socket if config.selects_by("cr_socket") else step, 2**20)


def _used(node: Fields, name: str, kind: str | None = None) -> int | None:
    """From GresUsed, which only --details prints; else from the TRES, which hold only tracked kinds."""
    if "GresUsed" in node and name not in SHARED_KINDS:
        return gres.total(gres.read(node["GresUsed"]), name, kind)
    resource = records.resource_of(f"gres/{name}:{kind}" if kind else f"gres/{name}")
    if resource in tres(node.get("CfgTRES")) and "AllocTRES" in node:
        return tres(node["AllocTRES"]).get(resource, 0)
    if "GresUsed" in node:
        return gres.total(gres.read(node["GresUsed"]), name, kind)
    if node.get("CPUAlloc") == "0":
        return 0
    return _used(node, name) if kind else None


def _devices_shared(node: Fields, kind: str | None) -> int:
    if "GresUsed" not in node:
        return sum(tres(node.get("AllocTRES")).get(name) or 0 for name in SHARED_KINDS)
    used = gres.read(node["GresUsed"])
    return sum(
        gres.devices_shared(item)
        for item in used
        if item.name in SHARED_KINDS and (kind is None or item.kind in (None, kind))
    )


def _taken(node: Fields, kind: str | None, installed: int | None) -> int | None:
    """GPUs that are allocated, or that carry shards and so cannot be."""
    used = _used(node, "gpu", kind)
    return None if used is None or installed is None else min(installed, used + _devices_shared(node, kind))


def _add_gres(rows: Rows, node: Fields, row: Row) -> None:
    installed = gres.read(node.get("Gres"))
    gpus = gres.total(installed, "gpu") if "Gres" in node else None
    row["accelerators_total"] = gpus
    row["accelerators_allocated"] = _taken(node, None, gpus) if gpus else gpus
    for kind in dict.fromkeys(item.kind for item in installed if item.name == "gpu"):
        amount = gres.total(tuple(item for item in installed if item.kind == kind), "gpu")
        hints = [kind, *row["labels"]] if kind else row["labels"]
        taken = _taken(node, kind, amount)
        rows.add("accelerators", node=row["node"], kind=kind, hints=hints, total=amount, allocated=taken)
    for name in dict.fromkeys(item.name for item in installed if item.name != "gpu"):
        amount, used = gres.total(installed, name), _used(node, name)
        rows.add("node_resources", node=row["node"], resource=name, total=amount, allocated=used)
        if name in SHARED_KINDS and gpus and amount and used is not None:
            largest = _largest_share(row, amount // gpus, used, _devices_shared(node, None))
            on_one = {"resource": ONE_DEVICE.format(name), "total": amount, "allocated": amount - largest}
            rows.add("node_resources", node=row["node"], **on_one)
        for kind in dict.fromkeys(item.kind for item in installed if item.name == name and item.kind):
            amount, used = gres.total(installed, name, kind), _used(node, name, kind)
            rows.add(
                "node_resources", node=row["node"], resource=f"{name}:{kind}", total=amount, allocated=used
            )


def _largest_share(row: Row, per_gpu: int, used: int, sharing: int) -> int:
    """A job's shards all come from one GPU: a free one, or else a shared one that is at most averagely full."""
    taken = row["accelerators_allocated"]
    if taken is not None and taken < row["accelerators_total"]:
        return per_gpu
    return max(per_gpu - used // sharing, 0) if sharing else 0


def _reason(text: str, instant: Callable[[str | None], datetime | None]) -> Row:
    if not text.lstrip().startswith("Reason="):
        return {}
    if stamped := _STAMPED.match(text):
        return {"reason": stamped[1], "reason_set_by": stamped[2], "reason_set_at": instant(stamped[3])}
    plain = _UNSTAMPED.match(text)
    return {"reason": plain[1].strip()} if plain else {}


def add_nodes(rows: Rows, text: str, config: Config) -> dict[str, list[str]]:
    """Add every node, and return the partitions that each names."""
    found = records.split(text, NODE_HEAD)
    if not found and "No nodes in the system" not in text:
        raise ValueError("it printed no node")
    instant = records.clock_reader(rows.capture.zone)
    memory_enforced = config.enforces_memory
    states: dict[str, Row] = {}
    partitions: dict[str, list[str]] = {}
    for record in found:
        free_text = _FREE_TEXT.search(record)
        node = records.fields(record[: free_text.start()] if free_text else record)
        name, state = node["NodeName"], node.get("State", "")
        if name in partitions:
            continue
        partitions[name] = names(node.get("Partitions"))
        memory = mebibytes(node.get("RealMemory"))
        cpus, step = _cpus(node, config)
        row = rows.add(
            "nodes",
            node=name,
            **(states.get(state) or states.setdefault(state, _state(state))),
            cpus_total=cpus,
            cpus_allocated=count(node.get("CPUAlloc")),
            cpu_step=step,
            memory_total_bytes=memory and max(0, memory - (mebibytes(node.get("MemSpecLimit")) or 0)),
            memory_allocated_bytes=mebibytes(node.get("AllocMem")),
            is_memory_enforced=memory_enforced,
            labels=names(node.get("ActiveFeatures") or node.get("AvailableFeatures") or node.get("Features")),
        )
        if owner := value(node, "Owner"):
            row["owner_name"] = owner.partition("(")[0]
        if free_text:
            row |= _reason(record[free_text.start() :], instant)
        if "gpu" not in node.get("Gres", "") and (tracked := tres(node.get("CfgTRES")).get("accelerators")):
            node["Gres"] = f"gpu:{tracked},{node.get('Gres', '')}"
        if node.get("Gres") == "(null)":
            row["accelerators_total"] = row["accelerators_allocated"] = 0
        else:
            _add_gres(rows, node, row)
        if record is found[-1] and not (text.endswith("\n") and "AllocTRES" in node and "State" in node):
            # Whatever was lost may have been what keeps jobs off it.
            row["out_cause"] = row["out_cause"] or (None if text.endswith("\n") else "unknown")
            rows.gap("nodes", "damaged", f"the node listing is cut off in {name}; later nodes are missing")
    return partitions
