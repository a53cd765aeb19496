"""Joins the listings about hosts into nodes, their GPUs and their other resources."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from nodetop.collect import hostlist
from nodetop.collect.lsf import host_listings as listings
from nodetop.collect.lsf.columns import Record
from nodetop.collect.lsf.host_listings import Gpu, HostDetails, SharedResource
from nodetop.collect.lsf.resreq import SIZES
from nodetop.collect.lsf.site import LABELLED, SHARED, Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.rows import Rows
from nodetop.collect.units import GIB, count, size

T = TypeVar("T")

_HELD_WHOLE = ("closed_Excl", "closed_Cu_excl")
_OUT = {
    "closed_Adm": ("drained", "closed by an administrator"),
    "closed_Lock": ("drained", "locked, with its jobs suspended"),
    "closed_Wind": ("maintenance", "outside its dispatch window"),
    "closed_Busy": ("overloaded", "a load index is over its threshold"),
    "closed_EGO": ("drained", "not allocated to LSF"),
    "closed_RC": ("drained", "given back to its cloud provider"),
    "closed_LIM": ("unreachable", "its load daemon does not answer"),
    "unreach": ("unreachable", "its batch daemon does not answer"),
    "unavail": ("down", "down, or both of its daemons are out of reach"),
    "closed": ("unknown", "closed; `bhosts -w` says why"),
}
_SHORTEST_CUT = 11  # Without -w, lshosts keeps this much of a name.
# LSF prints a GPU's name without its spaces.
_MODEL_WORD = re.compile(
    r"NVIDIA|Tesla|Quadro|GeForce|Instinct|Radeon|AMD|[RG]TX|SXM[0-9]?|(?i:PCIE)|HBM[0-9]?e?|NVL|Ada|(?:141|[0-9]{2})GB"
)


@dataclass
class Machine:
    slots: Record = field(default_factory=dict)  # From bhosts.
    hardware: Record = field(default_factory=dict)  # From lshosts.
    details: HostDetails | None = None
    gpus: list[Gpu] | None = None

    @property
    def processors(self) -> int | None:
        return count(self.hardware.get("NCPUS")) or count(self.slots.get("MAX"))

    @cached_property
    def resources(self) -> list[str]:
        return [word for word in re.split(r"[\s()]+", self.hardware.get("RESOURCES", "")) if word.strip("-")]

    @property
    def exclusive_resources(self) -> list[str]:
        """Only a job that asks for each of these is sent here."""
        return [word[1:] for word in self.resources if word.startswith("!")]

    @cached_property
    def labels(self) -> list[str]:
        values = ((name, self.hardware.get(name.upper(), "-")) for name in LABELLED)
        return [word.lstrip("!") for word in self.resources] + [f"{n}={v}" for n, v in values if v != "-"]


def _entry(listing: Mapping[str, T], name: str) -> T | None:
    """A host's entry in a listing that may have cut its name or dropped its domain."""
    if name in listing:
        return listing[name]
    spellings = (name.partition(".")[0], *(name[:n] for n in range(len(name) - 1, _SHORTEST_CUT - 1, -1)))
    return next((listing[spelling] for spelling in spellings if spelling in listing), None)


def read(source: Source) -> dict[str, Machine]:
    details = (
        source.read("host_details", "occupancy", listings.parse_details, decides=False, needed=False) or {}
    )
    slots = source.read("hosts", "nodes", listings.parse_hosts, needed=not details, decides=False) or {}
    hardware = source.read("hardware", "occupancy", listings.parse_hardware, decides=True) or {}
    gpus = _read_gpus(source, slots)
    # A saved plain listing cuts names short, and the long one does not.
    prefers_details = source.capture.origin != "live" and len(details) >= len(slots)
    names = list(
        details if prefers_details else slots | details if source.capture.origin == "live" else slots
    )
    if not names:
        servers = [name for name, host in hardware.items() if host.get("SERVER") != "No"]
        names = servers or list(gpus or ())
    if odd := [name for name in names if not listings.NAME.fullmatch(name)]:
        source.rows.gap("nodes", "damaged", f"bhosts: {odd[0][:40]!r} is not a host's name")
        names = list(filter(listings.NAME.fullmatch, names))
    if slots and not source.has("host_details"):
        detail = "without `bhosts -l`, free memory is known only on hosts that run nothing"
        source.rows.gap("occupancy", "absent", detail)
    # Only a name that is no host's own can be another's, cut short.
    whole = set(names)
    cut_hardware = {name: value for name, value in hardware.items() if name not in whole}
    cut_gpus = {name: value for name, value in (gpus or {}).items() if name not in whole}
    machines = {}
    for name in names:
        detail_of = details.get(name)
        machine = machines[name] = Machine(
            slots.get(name) or (detail_of.slots if detail_of else {}), details=detail_of
        )
        if detail_of and machine.slots.get("STATUS") == "closed":
            machine.slots = detail_of.slots
        machine.hardware = hardware.get(name) or _entry(cut_hardware, name) or {}
        if gpus is not None:
            machine.gpus = gpus.get(name) or _entry(cut_gpus, name) or []
    if hardware and (unlisted := [name for name, machine in machines.items() if not machine.hardware]):
        source.rows.gap("occupancy", "absent", f"lshosts does not list {hostlist.collapse(unlisted)[:120]}")
    return machines


def _read_gpus(source: Source, slots: dict[str, Record]) -> dict[str, list[Gpu]] | None:
    models = source.read("gpu_models", "occupancy", listings.parse_gpus, needed=False, decides=False)
    counts = source.read("gpu_counts", "occupancy", listings.parse_gpu_counts, needed=False, decides=False)
    if counts is None and any("NGPUS" in record for record in slots.values()):
        counts = {name: listings.counted_gpus(record) for name, record in slots.items()}
    for name, gpus in (counts or {}).items():
        for gpu, named in zip(gpus, (models or {}).get(name, ()), strict=False):
            gpu.model = named.model
    other = models if counts is None else counts
    none: dict[str, list[Gpu]] = {}
    listed = source.read(
        "gpus", "occupancy", listings.parse_gpus, nothing=none, needed=other is None, decides=False
    )
    return other if listed is None else listed


def _memory(machine: Machine, index: str, site: Site) -> tuple[int | None, int | None]:
    """The total of mem, swp or tmp, and how much of it a new job could not reserve."""
    unit = site.reserve_unit
    total = size(machine.hardware.get(f"MAX{index.upper()}"), unit)
    if machine.details and index in machine.details.available:
        printed = machine.details.available[index]
        available = 0 if re.match(r"-[0-9]", printed) else size(printed, unit)
        if available is not None:
            # OpenLava rounds to a whole G, which may be up to half a G more than there is.
            available -= GIB // 2 if available and site.is_openlava and printed.endswith("G") else 0
            total = total or available + (size(machine.details.reserved.get(index), unit) or 0)
            return total, max(0, total - available)
    return total, 0 if machine.details is None and machine.slots.get("NJOBS") == "0" else None


def add(machines: dict[str, Machine], site: Site, rows: Rows, *, trusts_idle: bool) -> None:
    """`trusts_idle`: whether a host with no jobs and no load figures counts as having all its memory."""
    for name, machine in machines.items():
        state = machine.slots.get("STATUS", "unknown")
        limit, used = count(machine.slots.get("MAX")), count(machine.slots.get("NJOBS"))
        total = count(machine.hardware.get("NCPUS")) if limit is None else limit
        is_full = state == "closed_Full" or (state == "closed" and limit is not None and (used or 0) >= limit)
        is_up = is_full or state == "ok" or state in _HELD_WHOLE
        cause, reason = (None, None) if is_up else _OUT.get(state, ("unknown", None))
        memory, taken_memory = _memory(machine, "mem", site)
        gpus = machine.gpus
        for gpu in gpus or ():
            gpu.is_taken = False if gpu.is_taken is None and used == 0 else gpu.is_taken
        rows.add(
            "nodes",
            node=name,
            state=state,
            out_cause=cause,
            reason=cause and ((machine.details and machine.details.comment) or reason),
            cpus_total=total,
            cpus_allocated=total if is_full else used if used is None or total is None else min(used, total),
            memory_total_bytes=memory,
            memory_allocated_bytes=taken_memory if trusts_idle or machine.details else None,
            accelerators_total=None if gpus is None else len(gpus),
            accelerators_allocated=None if gpus is None else _taken(gpus),
            labels=machine.labels,
            is_held_whole=state in _HELD_WHOLE,
        )
        for model in dict.fromkeys(gpu.model for gpu in gpus or ()):
            alike = [gpu for gpu in gpus or () if gpu.model == model]
            hints = [" ".join(_MODEL_WORD.sub(r" \g<0> ", model).replace("_", " ").split())] if model else []
            rows.add(
                "accelerators", node=name, kind=model, hints=hints, total=len(alike), allocated=_taken(alike)
            )
        for index in ("swp", "tmp") if machine.details else ():
            room, taken = _memory(machine, index, site)
            if room is not None:
                rows.add("node_resources", node=name, resource=SIZES[index], total=room, allocated=taken)


def _taken(gpus: list[Gpu]) -> int | None:
    return None if any(gpu.is_taken is None for gpu in gpus) else sum(bool(gpu.is_taken) for gpu in gpus)


def _is_everywhere(hosts: set[str], site: Site) -> bool:
    return bool(hosts & {"ALL", "all"}) or site.host_names <= hosts


def add_shared(found: list[SharedResource], site: Site, rows: Rows) -> None:
    """A resource that each host has for itself belongs to the host. One that hosts share is a limit."""
    pooled = {entry.name for entry in found if len(entry.hosts) > 1 or entry.hosts[0].lower() == "all"}
    for entry in found:
        total = entry.available + entry.reserved
        if entry.name not in pooled:
            rows.add(
                "node_resources",
                node=entry.hosts[0],
                resource=entry.name,
                total=total,
                allocated=entry.reserved,
            )
            continue
        is_everywhere = _is_everywhere(set(entry.hosts), site)
        limit_id = SHARED + entry.name + ("" if is_everywhere else f":{min(entry.hosts)}")
        rows.add(
            "limits",
            limit_id=limit_id,
            name=entry.name,
            resource=entry.name,
            measure="running",
            amount=total,
            hosts=None if is_everywhere else entry.hosts,
        )
        rows.add("reported_usage", limit_id=limit_id, used=entry.reserved)
