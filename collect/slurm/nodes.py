"""`scontrol show node`."""

import re
from collections.abc import Callable, Mapping
from datetime import datetime

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import cores, coverage, gres, records
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.records import Fields, mebibytes, names, tres, value
from nodetop.collect.units import count

ONE_DEVICE = "{} on one GPU"
OPEN_DEVICES = "{} on GPUs that no job has whole"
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
    # A busy node that is to reboot or power down takes jobs until it is idle. Only `ASAP` drains it.
    if words & {"MIXED", "ALLOCATED"}:
        words -= {"REBOOT_REQUESTED", "POWER_DOWN"}
    unknown = coverage.NODE_STATES.unmodelled(sorted(words))
    cause = next((cause for cause, signs in _OUT if words & signs), None if words & _RUNNING else "unknown")
    return {
        "state": text or None,
        "out_cause": cause,
        "is_asleep": bool(words & _ASLEEP),
        "is_changing_power": bool(words & {"POWER_DOWN", "POWERING_DOWN", "POWERING_UP"}),
        "doubt": f"in the state {unknown[0]}, which is not modelled" if unknown else None,
        "is_planned": "PLANNED" in words,
        "is_reserved": "RESERVED" in words,
        "is_held_whole": bool(words & {"BLOCKED", "COMPLETING"}),
    }


def _cpus(node: Fields, consumable: str) -> Row:
    """What can be handed out, and in what steps."""
    installed, threads = count(node.get("CPUTot")), count(node.get("ThreadsPerCore")) or 1
    per_socket, sockets = count(node.get("CoresPerSocket")) or 1, count(node.get("Sockets")) or 1
    step = threads if installed != per_socket * sockets else 1
    effective = count(node.get("CPUEfctv"))
    if effective is None and installed is not None:
        listed = records.indexes(node.get("CPUSpecList", ""))
        effective = max(0, installed - (listed or (count(node.get("CoreSpecCount")) or 0) * step))
    # Under CR_CPU a job keeps others off its cores, but is charged, and given memory, only for the threads that it uses.
    given = {"cpu": 1, "core": step, "socket": step * per_socket}[consumable]
    return {
        "cpus_total": effective,
        "cpus_allocated": count(node.get("CPUAlloc")),
        "cpu_step": min(given, 2**20),
        "sockets": min(sockets, 2**10),
        "cores_per_socket": per_socket,
        "threads_per_core": step,
    }


def _used(node: Fields, name: str, kind: str | None = None) -> int | None:
    """From GresUsed, which only --details prints; else from the TRES, which hold only tracked kinds."""
    if "GresUsed" in node and name not in SHARED_KINDS:
        return gres.total(gres.read(node["GresUsed"]), name, kind)
    resource = records.resource_of(f"gres/{name}:{kind.lower()}" if kind else f"gres/{name}")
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
        is_consumed = any(item.name == name and item.is_consumed for item in installed)
        amount, used = gres.total(installed, name), _used(node, name) if is_consumed else 0
        rows.add("node_resources", node=row["node"], resource=name, total=amount, allocated=used)
        if name in SHARED_KINDS and gpus and amount and used is not None:
            each = amount // gpus
            for resource, free in (
                (ONE_DEVICE, _largest_share(row, each, used, _devices_shared(node, None))),
                (OPEN_DEVICES, max(amount - used - each * (_used(node, "gpu") or 0), 0)),
            ):
                counted = {"resource": resource.format(name), "total": amount, "allocated": amount - free}
                rows.add("node_resources", node=row["node"], free_with_accelerator=each, **counted)
        for kind in dict.fromkeys(item.kind for item in installed if item.name == name and item.kind):
            amount, used = gres.total(installed, name, kind), _used(node, name, kind) if is_consumed else 0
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


def _features(node: Fields) -> Row:
    available = node.get("AvailableFeatures") or node.get("Features")
    active = names(node.get("ActiveFeatures") or available)
    if node.get("ActiveFeatures", available) == available:
        return {"labels": active}
    return {
        "labels": active,
        "labels_after_reboot": [name for name in names(available) if name not in active],
    }


def _doubt(node: Fields, unknown_fields: set[str], config: Config) -> str | None:
    if (label := value(node, "MCS_label")) and not config.mcs_labels:
        return f"kept for the MCS label {label}"
    odd = coverage.in_force(coverage.NODE_FIELDS, {key: node[key] for key in unknown_fields if key in node})
    return f"has {odd[0]}, which is not modelled" if odd else None


def add_nodes(
    rows: Rows, text: str, config: Config, held: Mapping[str, list[Holding]], specialized: dict[str, int]
) -> dict[str, list[str]]:
    """Add every node, and return the partitions that each names.

    `specialized` gets the number of sockets with specialized cores, for each node that has any.
    """
    found = records.split(text, records.NODE_HEAD)
    if not found and "No nodes in the system" not in text:
        raise ValueError("it printed no node")
    instant = records.clock_reader(rows.capture.zone, rows.capture.captured_at)
    memory_enforced, consumable = config.enforces_memory, config.consumable
    states: dict[str, Row] = {}
    partitions: dict[str, list[str]] = {}
    seen_fields: set[str] = set()
    unknown_fields: set[str] = set()
    for record in found:
        free_text = _FREE_TEXT.search(record)
        node = records.fields(record[: free_text.start()] if free_text else record)
        name, state = node["NodeName"], node.get("State", "")
        if name in partitions:
            continue
        if not seen_fields.issuperset(node):
            seen_fields.update(node)
            unknown_fields = set(coverage.NODE_FIELDS.unmodelled(seen_fields))
        partitions[name] = names(node.get("Partitions"))
        memory = mebibytes(node.get("RealMemory"))
        row = rows.add(
            "nodes",
            node=name,
            **(states.get(state) or states.setdefault(state, _state(state))),
            **_cpus(node, consumable),
            **_features(node),
            weight=records.unsigned(node.get("Weight")),
            freed_at=instant(node.get("LastBusyTime")),
            memory_total_bytes=memory and max(0, memory - (mebibytes(node.get("MemSpecLimit")) or 0)),
            memory_allocated_bytes=mebibytes(node.get("AllocMem")),
            is_memory_enforced=memory_enforced,
            scratch_bytes=mebibytes(node.get("TmpDisk")),
        )
        row["doubt"] = row["doubt"] or _doubt(node, unknown_fields, config)
        if config.mcs_labels and (label := value(node, "MCS_label")):
            guard = {config.mcs_labels: [label], "detail": f"kept for the MCS label {label}"}
            rows.add("access_rules", hosts=[name], effect="allow", outcome="waits", **guard)
        elif config.mcs_labels and row["cpus_allocated"] and "MCS_label" in node:
            # The label goes with the node's last job of --exclusive=user, though others run on.
            row["is_held_whole"] = True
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
        if "CPUSpecList" in node or "CoreSpecCount" in node:
            kept = count(node.get("CoreSpecCount")) or 0
            specialized[name] = cores.specialized_sockets(row, node.get("CPUSpecList", ""), kept)
        holdings = held.get(name, [])
        if row["sockets"] > 1 and 0 < (row["cpus_allocated"] or 0) < (row["cpus_total"] or 0):
            row["socket_cpus_free"] = cores.free_by_socket(row, holdings)
        elif row["sockets"] > 1 and (victims := [holding for holding in holdings if holding.can_be_ended]):
            row["socket_cpus_preemptible"] = cores.used_by_socket(row, victims)
        if row["accelerators_total"]:
            row |= cores.restricted(row, node.get("RestrictedCoresPerGPU", ""), holdings)
            row |= cores.gpus_by_socket(row, node["Gres"], node.get("GresUsed", ""))
        if places := value(node, "Topology"):
            row["topology"] = places.split(",")
        if record is found[-1] and not (text.endswith("\n") and "AllocTRES" in node and "State" in node):
            # Whatever was lost may have been what keeps jobs off it.
            row["out_cause"] = row["out_cause"] or (None if text.endswith("\n") else "unknown")
            rows.gap("nodes", "damaged", f"the node listing is cut off in {name}; later nodes are missing")
    return partitions
