"""How much of a consumable there is and how much is taken, from whichever of the figures are known."""

import re
from typing import NamedTuple

from nodetop.collect.sge.cell import Machine, Pair
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import finite
from nodetop.collect.sge.work import Work

# qhost prints sizes to three decimals of their unit.
_ROUNDING = 0.001
_TOTAL_OF = {
    **dict.fromkeys(("mem_free", "m_mem_free", "h_vmem", "s_vmem", "h_rss", "h_data"), "mem_total"),
    "virtual_free": "virtual_total",
    "swap_free": "swap_total",
    "slots": "num_proc",
}


class Stock(NamedTuple):
    total: float | None
    taken: float | None
    is_total_guessed: bool = False


def figure(machine: Machine, name: str) -> float | None:
    value = machine.values.get(name)
    amount = finite(value.text) if value else None
    return None if amount is None else max(amount, 0)


def evaluate(formula: str, machine: Machine) -> float | None:
    """A weighted sum of a host's values, such as $num_proc*2-1."""
    total = 0.0
    for sign, term in re.findall(r"([+-]?)([^+-]+)", formula):
        product = -1.0 if sign == "-" else 1.0
        for word in term.split("*")[:8]:
            name = word.removeprefix("$")
            factor = finite(machine.stock.get(name, word))
            factor = figure(machine, name) if factor is None else factor
            if factor is None:
                return None
            product *= factor
        total += product
    return total


def measured(machine: Machine, name: str) -> Stock | None:
    """An amount that the host reports as free; what jobs asked for does not count."""
    free = figure(machine, name)
    if free is None:
        return None
    total = max(free, figure(machine, _TOTAL_OF.get(name, "")) or 0)
    return Stock(total, total - free)


def _settle(total: float | None, free: float | None, held: float | None, hardware: float | None) -> Stock:
    if total is not None:
        total = max(total, 0)
        if free is None or (held is not None and total - free - held <= total * _ROUNDING):
            return Stock(total, held)
        return Stock(total, max(total - free, 0))
    if free is None:
        return Stock(None, held)
    if held is not None:
        return Stock(free + held, held)
    total = max(free, hardware or 0)
    return Stock(total, total - free, True) if total else Stock(None, None, True)


def of_host(machine: Machine, entry: Complex, work: Work, held: float | None = None) -> Stock | None:
    """None if the host, or the cell for the global host, has no stock of its own."""
    is_global = machine.name == "global"
    value = machine.values.get(entry.name)
    is_own = value is not None and value.source[:1] == ("g" if is_global else "h")
    if not is_own and entry.name not in machine.stock:
        return None
    free = figure(machine, entry.name) if is_own else None
    total = finite(machine.stock.get(entry.name))
    hardware = figure(machine, _TOTAL_OF.get(entry.name, ""))
    if total is None and free is not None and value and value.source[1:] in "lL":
        return measured(machine, entry.name)
    held = work.held(entry, "" if is_global else machine.name) if held is None else held
    return _settle(total, free, held, hardware)


def of_pair(pair: Pair, entry: Complex, work: Work) -> Stock | None:
    value = pair.listed.values.get(entry.name)
    free = finite(value.text) if value and value.source == "qc" else None
    total = finite(pair.stock.get(entry.name))
    if total is None and free is None:
        return None
    held = work.held(entry, pair.host, pair.queue)
    return _settle(total, None if free is None else max(free, 0), held, None)


def of_machine(machine: Machine, entry: Complex, work: Work) -> Stock | None:
    """The host's stock or else, since its queues describe the same hardware, the largest of theirs."""
    if stock := of_host(machine, entry, work):
        return stock
    stocks = [stock for pair in machine.pairs if (stock := of_pair(pair, entry, work))]
    if not stocks:
        return None
    largest = max(stocks, key=lambda stock: stock.total or 0)
    held = work.held(entry, machine.name)
    return largest if held is None else largest._replace(taken=max(held, largest.taken or 0))
