"""Parsers for the listings about hosts: bhosts in its layouts, and lshosts."""

import re
from dataclasses import dataclass, field

from nodetop.collect.lsf import columns
from nodetop.collect.lsf.columns import Flaws, Record
from nodetop.collect.units import count

NAME = re.compile(r"[^\s,\[\]]+")
_HOST = re.compile(r"^HOST +(\S+)[ \t]*$", re.MULTILINE)
_STATUS = re.compile(r"^[ \t]*(STATUS .*)\n(.*)", re.MULTILINE)
_LOAD = re.compile(r"^(.*)\n[ \t]*Total (.*)\n[ \t]*Reserved (.*)", re.MULTILINE)
_COMMENT = re.compile(r"ADMIN ACTION COMMENT: *(.*)")
_CONDENSED = re.compile(r"^(\S+) .*[0-9]+/[0-9]+/[0-9]+/[0-9]+\b.*$", re.MULTILINE)
_STATE = re.compile(r"[A-Za-z]\w*")
_PLACEHOLDER = "lost_and_found"  # Holds the jobs of hosts that were removed.


@dataclass
class HostDetails:
    slots: Record
    available: Record = field(default_factory=dict)  # By load index, with what is reserved taken off.
    reserved: Record = field(default_factory=dict)
    comment: str | None = None


@dataclass
class Gpu:
    model: str | None
    is_taken: bool | None


@dataclass
class SharedResource:
    name: str
    available: float
    reserved: float
    hosts: list[str]


def parse_hosts(text: str, flaws: Flaws) -> dict[str, Record]:
    if "/" in text.partition("\n")[2]:
        flaws += [f"{name} is a group of hosts; save it with -X" for name in _CONDENSED.findall(text)]
        text = _CONDENSED.sub("", text)
    hosts: dict[str, Record] = {}
    for record in columns.records(text, "HOST_NAME", flaws):
        name = record["HOST_NAME"]
        if name == _PLACEHOLDER:
            continue
        if name in hosts:
            flaws.append(f"several hosts are cut to the name {name}; save it with -w")
        elif _STATE.fullmatch(record.get("STATUS", "unknown")):
            hosts[name] = record
        else:
            flaws.append(f"the line for {name[:40]} has no state")
    if not hosts:
        raise ValueError(flaws[0] if flaws else "it lists no host")
    return hosts


def parse_details(text: str, flaws: Flaws) -> dict[str, HostDetails]:
    pieces = _HOST.split(text)
    hosts = {}
    for name, body in zip(pieces[1::2], pieces[2::2], strict=True):
        status = _STATUS.search(body)
        slots = dict(zip(status[1].split(), status[2].split(), strict=False)) if status else {}
        if "RSV" not in slots:
            flaws.append(f"the entry for {name[:40]} is incomplete")
        elif name != _PLACEHOLDER:
            host = hosts[name] = HostDetails(slots)
            for names, available, reserved in _LOAD.findall(body):
                if len(indices := names.split()) == len(available.split()) == len(reserved.split()):
                    host.available |= zip(indices, available.replace("*", "").split(), strict=False)
                    host.reserved |= zip(indices, reserved.split(), strict=True)
            if comment := _COMMENT.search(body):
                host.comment = comment[1].strip(' \t"') or None
    if not hosts:
        raise ValueError("it lists no host")
    return hosts


def parse_hardware(text: str, flaws: Flaws) -> dict[str, Record]:
    found = columns.records(text, "HOST_NAME", flaws, optional=1)
    if not found:
        raise ValueError("it lists no host")
    hosts: dict[str, Record] = {}
    for record in found:
        name = record["HOST_NAME"]
        # Without -w, names are cut. Hosts that then look alike keep only what they share.
        known = hosts.setdefault(name, record)
        hosts[name] = {column: value for column, value in known.items() if record.get(column) == value}
    return hosts


def parse_gpus(text: str, flaws: Flaws) -> dict[str, list[Gpu]]:
    """`bhosts -gpu` or `lshosts -gpu`: one row a GPU, with the host's name on its first row only."""
    header, lines = columns.under_header(text, "HOST_NAME")
    names = columns.header(header)[0][1:]
    gpus: dict[str, list[Gpu]] = {}
    current: list[Gpu] = []
    for line in lines:
        cells = line.split()
        if not line[0].isspace():
            current = gpus.setdefault(cells.pop(0), [])
        record = dict(zip(names, cells, strict=False))
        model = record.get("MODEL") or record.get("GPU_MODEL")
        if cells and set(cells) == {"-"}:
            continue
        if not model or count(cells[0]) is None or ("NJOBS" in names and len(cells) < len(names)):
            flaws.append("a GPU's line is incomplete")
            continue
        jobs = count(record.get("NJOBS"))
        current.append(Gpu(None if model == "-" else model, None if jobs is None else jobs > 0))
    return gpus


def counted_gpus(record: Record) -> list[Gpu]:
    """From `bhosts -o`. An idle GPU is in both of its `avail` columns, so those are not used."""
    taken = count(record.get("NGPUS_ALLOC"))
    total = min(count(record.get("NGPUS")) or 0, 1024)
    return [Gpu(None, None if taken is None else index < taken) for index in range(total)]


def parse_gpu_counts(text: str, flaws: Flaws) -> dict[str, list[Gpu]]:
    return {record["HOST_NAME"]: counted_gpus(record) for record in columns.records(text, "HOST_NAME", flaws)}


def parse_shared(text: str, flaws: Flaws) -> list[SharedResource]:
    """`bhosts -s`: one row for each instance of a resource. TOTAL is what is still available."""
    found: list[SharedResource] = []
    hosts: list[str] = []
    for line in columns.under_header(text, "RESERVED")[1]:
        cells = line.split()
        if line[0].isspace():
            hosts += NAME.findall(line)
        elif len(cells) < 4 or not NAME.fullmatch(cells[3]):
            flaws.append(f"the line for {cells[0][:40]} is incomplete")
        else:
            hosts = NAME.findall(" ".join(cells[3:]))
            available = 0 if re.fullmatch(r"-[0-9.]+", cells[1]) else columns.number(cells[1])
            if available is not None:
                found.append(SharedResource(cells[0], available, columns.number(cells[2]) or 0, hosts))
    return found
