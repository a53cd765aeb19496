"""Reading a node from the probe's output, from nodetop 0.x's, or from saved GPU listings."""

import re
from collections.abc import Callable

from nodetop.collect.sshpool import nvidia, rocm
from nodetop.collect.sshpool.commands import HOST
from nodetop.collect.sshpool.machine import Machine
from nodetop.collect.units import KIB, MIB, count, size

# Listings of every card come before those that only add to them.
GPU_READERS: dict[str, Callable[..., None]] = {
    "nvidia-gpus": nvidia.read_gpus,
    "nvidia-xml": nvidia.read_xml,
    "nvidia-list": nvidia.read_list,
    "nvidia-table": nvidia.read_table,
    "nvidia-apps": nvidia.read_apps,
    "rocm": rocm.read,
}
_SECTION = re.compile(r"^@@([a-z-]+) ([0-9]+)$\n?", re.MULTILINE)
# A login script may leave its last line open, so the first mark need not start a line.
_START = re.compile(r"@@nodetop-probe 0\n(\S*)")
_LEGACY_LINE = re.compile(r"^(?:CPUS|LOAD|MEMTOTAL|MEMAVAIL|GPU|ROCM)=.*\n?", re.MULTILINE)
_NUMBER = re.compile(r"[0-9]{1,9}(?:\.[0-9]+)?")
_NO_CARDS = re.compile(r"No devices were found|No AMD GPUs|amdgpu not found in modules")


def recognise(text: str) -> str | None:
    if start := _START.search(text, 0, 16384):
        return HOST + (start[1] or "unnamed")
    return nvidia.recognise(text) or rocm.recognise(text)


def redact(question: str, stdout: str) -> str:
    if question in GPU_READERS:
        return nvidia.redact(question, stdout)
    # Whatever a login script prints comes first, and is none of our business.
    start = _START.search(stdout)
    return stdout[start.start() :] if start else "".join(_LEGACY_LINE.findall(stdout))


def _number(text: str) -> float | None:
    match = _NUMBER.search(text)
    return float(match[0]) if match else None


def _read_processes(text: str, machine: Machine) -> None:
    for line in text.splitlines():
        words = line.split(None, 5)
        if len(words) == 6 and (pid := count(words[0])) is not None:
            process, percent = machine.process(pid), _number(words[2])
            process.user, process.name = words[1], words[5]
            process.cpus = None if percent is None else round(percent / 100, 2)
            process.memory_bytes, process.age_seconds = size(words[3], KIB), count(words[4])


def _read_gpus(kind: str, status: str, text: str, machine: Machine) -> None:
    if _NO_CARDS.search(text):
        return
    tool = kind.partition("-")[0] + "-smi"
    try:
        if status != "0":
            said = text.strip().partition("\n")[0][:160] or f"exit status {status}"
            raise ValueError("no answer in time" if status in ("124", "137") else said)
        GPU_READERS[kind](text, machine)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        lists_cards = kind in ("nvidia-gpus", "rocm")
        machine.troubles["nodes" if lists_cards else "jobs"] = f"{tool}: {error}"
        machine.knows_cards &= not lists_cards


def read_probe(text: str) -> Machine:
    start = _START.search(text)
    if start is None:
        raise ValueError("the probe printed nothing that could be read")
    pieces = _SECTION.split(text[start.start() :])[1:]
    sections = {pieces[n]: (pieces[n + 1], pieces[n + 2]) for n in range(0, len(pieces), 3)}
    if not {"cpus", "load", "memory", "processes", "end"} <= sections.keys():
        raise ValueError("the probe's output was cut short")
    memory = dict(re.findall(r"^(\w+):\s*(.*)$", sections["memory"][1], re.MULTILINE))
    machine = Machine(
        name=start[1] or None,
        cpus=count(sections["cpus"][1].strip()),
        load=_number(sections["load"][1]),
        memory_bytes=size(memory.get("MemTotal"), KIB),
        available_bytes=size(memory.get("MemAvailable"), KIB),
    )
    for kind in GPU_READERS:
        if kind in sections:
            _read_gpus(kind, *sections[kind], machine)
    status, processes = sections["processes"]
    if status == "0":
        _read_processes(processes, machine)
    else:
        machine.troubles["jobs"] = f"ps: exit status {status}"
    return machine


def read_legacy(text: str) -> Machine:
    values: dict[str, list[str]] = {}
    for line in text.splitlines():
        key, _, value = line.partition("=")
        values.setdefault(key, []).append(value.strip())
    if "CPUS" not in values:
        raise ValueError("the probe printed nothing that could be read")
    last = {key: found[-1] for key, found in values.items()}
    machine = Machine(
        cpus=count(last["CPUS"]),
        load=_number(last.get("LOAD", "")),
        memory_bytes=size(last.get("MEMTOTAL"), MIB),
        available_bytes=size(last.get("MEMAVAIL"), MIB),
    )
    if "GPU" in values:
        header = "name, memory.total, memory.used, utilization.gpu"
        _read_gpus("nvidia-gpus", "0", "\n".join([header, *values["GPU"]]), machine)
    if any(values.get("ROCM", ())):
        _read_gpus("rocm", "0", "\n".join(values["ROCM"]), machine)
    return machine
