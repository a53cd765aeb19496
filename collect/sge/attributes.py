"""The values that a job can select hosts and queue instances by, as labels."""

from nodetop.collect.sge import complexes
from nodetop.collect.sge.cell import Cell, Machine, Pair
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import finite

_HARDWARE = ("arch", "num_proc", "m_socket", "m_core", "m_thread", "mem_total", "virtual_total", "swap_total")
_RESTLESS = ("m_topology", "m_topology_inuse")


def _spelled(entry: Complex, text: str) -> str:
    amount = None if complexes.is_text(entry) else finite(text)
    if amount is None or entry.type in ("MEMORY", "TIME"):
        return text
    return ("true" if amount else "false") if entry.type == "BOOL" else f"{amount:.15g}"


def is_gauge(entry: Complex, source: str) -> bool:
    """Whether it is a measured amount of which a job can ask for at least so much."""
    is_amount = entry.relation == "<=" and not complexes.is_text(entry) and entry.type != "BOOL"
    return source[1:] in "lL" and is_amount and entry.name not in _HARDWARE and entry.requestable != "NO"


def _is_label(entry: Complex, source: str) -> bool:
    is_steady = entry.name in _HARDWARE or (entry.relation in ("==", "!=") and entry.name not in _RESTLESS)
    return is_steady or source[1:] in "fF"


def is_unfitted(entry: Complex, source: str) -> bool:
    """Whether it is a load value that is neither, such as the CPU's present use."""
    return entry.consumable == "NO" and not is_gauge(entry, source) and not _is_label(entry, source)


def of_host(cell: Cell, machine: Machine) -> dict[str, str]:
    if machine.attributes is not None:
        return machine.attributes
    texts = cell.everywhere.stock | machine.stock
    known = cell.complexes.by_name
    for name, value in machine.values.items():
        entry = known.get(name)
        if entry and _is_label(entry, value.source):
            texts.setdefault(name, value.text)
    machine.attributes = _fixed(cell, texts)
    return machine.attributes


def of_pair(cell: Cell, pair: Pair) -> dict[str, str]:
    """h_rt is left out: it has a column of its own."""
    texts = _fixed(cell, pair.stock)
    for name in complexes.QUEUE_LIMITS:
        if name != "h_rt" and finite(pair.config.get(name)) is not None:
            texts[name] = pair.config[name]
    return texts


def _fixed(cell: Cell, texts: dict[str, str]) -> dict[str, str]:
    entries = ((cell.complexes.by_name.get(name), text) for name, text in texts.items())
    return {
        entry.name: _spelled(entry, text) for entry, text in entries if entry and entry.consumable == "NO"
    }


def labels(values: dict[str, str]) -> list[str]:
    return [f"{name}={text}" for name, text in values.items()]
