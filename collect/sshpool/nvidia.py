"""nvidia-smi's five layouts: the table, -L, -q -x, --query-gpu and --query-compute-apps."""

import re

from nodetop.collect.sshpool.machine import Card, Machine
from nodetop.collect.units import MIB, count, size

_UNIT = re.compile(r" \[[^\]]*\]$")
_LISTED = re.compile(r"^GPU ([0-9]+): (.*?) \(UUID: ([^)]*)\)[ \t]*((?:\n[ \t]+MIG .*)*)", re.MULTILINE)
_TABLE_CARD = re.compile(
    r"^\| +([0-9]+) +(\S.*?) +(?:On|Off|TCC|WDDM|MCDM) +\| +([0-9A-Fa-f:.]+) .*\n"
    r"\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|[ \t]*\n(?:\|[^|\n]*\|[^|\n]*\|([^|\n]*)\|)?",
    re.MULTILINE,
)
_TABLE_SLICE = re.compile(r"^\| +([0-9]+) +[0-9]+ +[0-9]+ +[0-9]+ +\|", re.MULTILINE)
_TABLE_PROCESS = re.compile(
    r"^(\| +([0-9]+) +(?:\S+ +\S+ +)?([0-9]+) +([CGM](?:\+[CG])?) +)(\S.*?)( +(\S+) +\|[ \t]*)$", re.MULTILINE
)
_CUT_ROW = re.compile(r"^\| +[0-9][^|\n]*$", re.MULTILINE)
_XML_PROGRAM = re.compile(r"(<process_name>)([^<]*)")
_CELL = r"(?:[0-9]+(?: MiB| %)?|\[[^\],]*\]|N/A)"
# Without a header, only this order of fields can be told from other CSV.
_BARE_ROW = re.compile(
    rf"(?:([0-9]+), )?((?:NVIDIA|Tesla|Quadro|GeForce|GRID|TITAN|A100)[^,]*), ({_CELL}), ({_CELL}), ({_CELL})"
    r"(?:, (Enabled|Disabled|\[?N/A\]?))?"
)
_BARE_FIELDS = ("index", "name", "memory.total", "memory.used", "utilization.gpu", "mig.mode.current")
_FAULT = re.compile(r"GPU requires reset|GPU is lost|Unknown Error|ERR!", re.IGNORECASE)
_NO_READING = re.compile(r"\s*\[?(?:N/A|Not Supported)\]?\s*")
# A fan or power sensor can fail on a card that works.
_HEALTH_FIELDS = ("pstate", "temperature.gpu", "utilization.gpu", "memory.total", "memory.used")
_ALIASES = {
    "gpu_name": "name",
    "gpu_uuid": "uuid",
    "gpu_bus_id": "pci.bus_id",
    "used_gpu_memory": "used_memory",
}


def _split(line: str) -> list[str]:
    return [cell.strip().strip('"').strip() for cell in line.split(",")]


def _fields(line: str) -> list[str]:
    names = [_UNIT.sub("", name) for name in _split(line)]
    if "pid" in names:  # Here `name` is the program's.
        names = ["process_name" if name == "name" else name for name in names]
    return [_ALIASES.get(name, name) for name in names]


def _header(lines: list[str]) -> tuple[int, list[str]] | None:
    """Where the CSV header is, below any warnings, and its fields."""
    for number, line in enumerate(lines[:20]):
        names = _fields(line)
        is_gpus = {"memory.total", "memory.used", "utilization.gpu"} & set(names)
        is_apps = "pid" in names and {"used_memory", "process_name", "uuid"} & set(names)
        if (is_gpus or is_apps) and len(names) > 1 and all(re.fullmatch(r"[\w.]+", name) for name in names):
            return number, names
    return None


def _cells(line: str, names: list[str]) -> list[str]:
    """Nothing is quoted, so surplus commas belong to a program's arguments."""
    cells = _split(line)
    if len(cells) > len(names) and "process_name" in names:
        at = names.index("process_name")
        del cells[at + 1 : at + 1 + len(cells) - len(names)]
    return cells


def _bare_row(line: str) -> re.Match[str] | None:
    return _BARE_ROW.fullmatch(", ".join(_split(line))) if len(line) < 500 else None


def _records(text: str) -> list[dict[str, str]]:
    lines = [line for line in text.splitlines() if sum(map(bool, _split(line))) > 1]
    if (header := _header(lines)) is None:
        # One well-formed row tells the fields of all.
        for number, line in enumerate(lines):
            if row := _bare_row(line):
                names = [name for name, cell in zip(_BARE_FIELDS, row.groups(), strict=True) if cell]
                above = [earlier for earlier in lines[:number] if len(_split(earlier)) == len(names)]
                return _records("\n".join([", ".join(names), *above, *lines[number:]]))
        raise ValueError("not a listing of GPUs")
    number, names = header
    records = [_cells(line, names) for line in lines[number + 1 :]]
    if any(len(cells) != len(names) for cells in records):
        raise ValueError("a row does not have the header's fields")
    return [dict(zip(names, cells, strict=True)) for cells in records]


def _keys(index: str | None, uuid: str | None, bus: str | None) -> set[str]:
    keys = {f"nvidia{index}" if index else "", uuid or "", (bus or "").lower()}
    return {key for key in keys if key and "N/A" not in key.upper()}


def _percent(text: str | None) -> int | None:
    return count((text or "").rstrip(" %"))


def _fault(*readings: str | None) -> str | None:
    match = _FAULT.search(" ".join(filter(None, readings)))
    return match[0] if match else None


def _shares_memory(total: str | None) -> bool | None:
    return bool(_NO_READING.fullmatch(total or "")) or None


def _program(name: str) -> str:
    """A program's own name, without its folder or arguments."""
    return re.split(r"[/\\]", name.split()[0])[-1] if name.strip() else ""


def read_gpus(text: str, machine: Machine) -> None:
    cards = []
    for position, row in enumerate(_records(text)):
        total, used = size(row.get("memory.total"), MIB), size(row.get("memory.used"), MIB)
        free = size(row.get("memory.free"), MIB)
        if used is None and total is not None and free is not None:
            used = max(0, total - free)
        cards.append(
            Card(
                _keys(row.get("index") or str(position), row.get("uuid"), row.get("pci.bus_id")),
                model=row.get("name"),
                total_bytes=total,
                used_bytes=used,
                busy_percent=_percent(row.get("utilization.gpu")),
                is_split=row.get("mig.mode.current") == "Enabled" or None,
                mode=row.get("compute_mode"),
                fault=_fault(*(row.get(name) for name in _HEALTH_FIELDS)),
                shares_memory=_shares_memory(row.get("memory.total")),
            )
        )
    if not cards:
        raise ValueError("a header with no GPU under it")
    machine.merge(cards)


def read_apps(text: str, machine: Machine) -> None:
    records = [row for row in _records(text) if count(row.get("pid")) is not None]
    only = machine.cards[0] if len(machine.cards) == 1 else None
    cards: dict[str, Card] = {}
    for row in records:
        keys = _keys(None, row.get("uuid"), row.get("pci.bus_id"))
        # A UUID may have been masked to one value for all cards; a bus address, which sorts first, has not.
        key = min(keys or (only.keys if only else {"untold"}))
        process = machine.process(int(row["pid"]))
        process.name = process.name or _program(row.get("process_name", "")) or None
        process.gpu_bytes[key] = size(row.get("used_memory"), MIB)
        cards[key] = Card(keys or {key}, row.get("name"))
    if not machine.cards:
        machine.merge(list(cards.values()))
        machine.knows_cards = bool(cards)
        machine.troubles["nodes"] = "a list of GPU processes shows only the GPUs that are in use"


def read_list(text: str, machine: Machine) -> None:
    cards = [
        Card(_keys(index, uuid, None), model, is_split=bool(below) or None, slices=below.count("\n") or None)
        for index, model, uuid, below in _LISTED.findall(text)
    ]
    if len(cards) != len(re.findall(r"^GPU ", text, re.MULTILINE)) or not cards:
        raise ValueError("a GPU's line is incomplete")
    machine.merge(cards)


def read_table(text: str, machine: Machine) -> None:
    top, found, processes = text.partition("| Processes:")
    slices = _TABLE_SLICE.findall(top)
    cards = []
    for index, model, bus, sensors, memory, load, mig in _TABLE_CARD.findall(top):
        used, _, total = memory.partition("/")
        mode = re.search(r"Prohibited|E\. \w+", load)
        cards.append(
            Card(
                _keys(index, None, bus),
                model=re.sub(r"\s*\w*\.\.\.$", "", model),  # Half a word could name another model.
                total_bytes=size(total, MIB),
                used_bytes=size(used, MIB),
                busy_percent=_percent(load.strip().partition(" ")[0]),
                is_split="Enabled" in mig or None,
                slices=slices.count(index) or None,
                mode=mode[0] if mode else None,
                fault=_fault(*sensors.split()[1:3], memory, load),  # Temp and Perf, between Fan and Pwr.
                shares_memory=_shares_memory(memory),
            )
        )
    if not cards:
        raise ValueError("the table has no GPU")
    machine.merge(cards)
    if not found:
        machine.troubles["jobs"] = "the table ends before its list of processes"
    for _, index, pid, kind, name, _, held in _TABLE_PROCESS.findall(processes):
        if "C" in kind:
            _add_process(machine, pid, name, f"nvidia{index}", held)


def _add_process(machine: Machine, pid: str, name: str, key: str, held: str) -> None:
    if (number := count(pid)) is not None:
        process = machine.process(number)
        process.name = process.name or _program(name) or None
        if not process.gpu_bytes.keys() & {
            k for card in machine.cards if key in card.keys for k in card.keys
        }:
            process.gpu_bytes[key] = size(held, MIB)


def read_xml(text: str, machine: Machine) -> None:
    from xml.etree import ElementTree

    try:
        # Starting at the root leaves the DOCTYPE, and any entity that it defines, unread.
        gpus = ElementTree.fromstring(text[text.index("<nvidia_smi_log") :]).findall("gpu")
    except ElementTree.ParseError as error:
        raise ValueError(f"broken XML ({error})") from None
    machine.merge(
        [
            Card(
                _keys(str(index), gpu.findtext("uuid"), gpu.get("id")),
                model=gpu.findtext("product_name"),
                total_bytes=size(gpu.findtext("fb_memory_usage/total"), MIB),
                used_bytes=size(gpu.findtext("fb_memory_usage/used"), MIB),
                busy_percent=_percent(gpu.findtext("utilization/gpu_util")),
                is_split=gpu.findtext("mig_mode/current_mig") == "Enabled" or None,
                slices=len(gpu.findall("mig_devices/mig_device")) or None,
                mode=gpu.findtext("compute_mode"),
                fault=_fault(gpu.findtext("performance_state"), gpu.findtext("temperature/gpu_temp")),
                shares_memory=_shares_memory(gpu.findtext("fb_memory_usage/total")),
            )
            for index, gpu in enumerate(gpus)
        ]
    )
    for index, gpu in enumerate(gpus):
        for entry in gpu.findall("processes/process_info"):
            if "C" in entry.findtext("type", "C"):
                pid, name, held = (entry.findtext(tag, "") for tag in ("pid", "process_name", "used_memory"))
                _add_process(machine, pid, name, f"nvidia{index}", held)


def recognise(text: str) -> str | None:
    head = text[:16384]
    lines = [line for line in head.splitlines() if line.strip()][:20]
    if any(line.strip().startswith("<nvidia_smi_log") for line in lines) or (
        head.startswith("<?xml") and "<nvidia_smi_log>" in head[:300]
    ):
        return "nvidia-xml"
    if any(line.startswith("| NVIDIA-SMI ") for line in lines):
        return "nvidia-table"
    if any(_LISTED.match(line) for line in lines[:3]):
        return "nvidia-list"
    if header := _header(lines[:3]):
        return "nvidia-apps" if "pid" in header[1] else "nvidia-gpus"
    return "nvidia-gpus" if any(map(_bare_row, lines[:5])) else None


def redact(question: str, text: str) -> str:
    """A process's name, as the driver gives it, can be its whole command line."""
    if question == "nvidia-xml":
        return _XML_PROGRAM.sub(lambda match: match[1] + _program(match[2]), text)
    if question == "nvidia-table":
        # The table keeps the end of a long name, which is where arguments are.
        text = _CUT_ROW.sub("", text)
        return _TABLE_PROCESS.sub(
            lambda m: m[1] + ("..." if m[5].startswith("...") else _program(m[5]) or "...") + m[6], text
        )
    lines = text.split("\n")
    header = _header(lines) if question == "nvidia-apps" else None
    if header is None or "process_name" not in header[1]:
        return text
    start, names = header
    at = names.index("process_name")
    for number in range(start + 1, len(lines)):
        cells = _cells(lines[number], names)
        if len(cells) > at:
            # In a row that was cut short, what follows the name may be more of its arguments.
            rest = cells[at + 1 :] if len(cells) == len(names) else []
            if (
                "used_memory" in names[at:]
                and rest
                and not re.fullmatch(_CELL, cells[names.index("used_memory")])
            ):
                rest = []
            lines[number] = ", ".join([*cells[:at], _program(cells[at]), *rest])
    return "\n".join(lines)
