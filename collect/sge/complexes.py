"""What the complex's attributes mean: which one is memory, which is GPUs, and what a job is charged."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from nodetop.collect.sge.listing import Value
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import finite, matches, matches_host, number

# Limits that every queue has, and that a request must not exceed.
QUEUE_LIMITS = tuple(
    f"{hardness}_{name}"
    for name in ("rt", "cpu", "fsize", "data", "stack", "core", "rss", "vmem")
    for hardness in "hs"
)
_MEMORY = ("m_mem_free", "h_vmem", "mem_free", "virtual_free", "h_rss", "h_data", "s_vmem")
_GPU = re.compile(r"(?:n|num_?)?(?:nvidia_)?gpus?(?:_cards?|_count)?|cuda(?:_devices)?", re.IGNORECASE)
_NEUTRAL = ("cpus", "nodes", "jobs", "accelerators", "memory")
_LOADS = ("load_avg", "load_short", "load_medium", "load_long")
# Stands in for `qconf -sc` where a source lacks it.
_STANDARD = (
    Complex("arch", "a", "RESTRING", "=="),
    Complex("hostname", "h", "HOST", "=="),
    Complex("qname", "q", "RESTRING", "=="),
    Complex("num_proc", "p", "INT", "=="),
    Complex("slots", "s", "INT", consumable="YES", default="1"),
    Complex("mem_free", "mf", "MEMORY"),
    Complex("mem_total", "mt", "MEMORY"),
    Complex("virtual_free", "vf", "MEMORY"),
    *(Complex(f"{kind}_used", f"{kind[0]}u", "MEMORY", ">=") for kind in ("mem", "swap", "virtual")),
    *(Complex(name, name, "DOUBLE", ">=") for name in ("cpu", *_LOADS, *(f"np_{name}" for name in _LOADS))),
    *(Complex(name, name, "TIME" if name[2:] in ("rt", "cpu") else "MEMORY") for name in QUEUE_LIMITS),
)


@dataclass
class Complexes:
    by_name: dict[str, Complex]
    is_listed: bool  # False if they were guessed from the values that hosts show.
    memory: str | None = None
    gpu: str | None = None

    def find(self, name: str) -> Complex | None:
        by_shortcut = (entry for entry in self.by_name.values() if entry.shortcut == name)
        return self.by_name.get(name) or next(by_shortcut, None)

    def counted(self) -> list[Complex]:
        """The consumables that have an amount, apart from slots."""
        return [entry for entry in self.by_name.values() if is_counted(entry) and entry.name != "slots"]

    def exclusive(self) -> str | None:
        return next((entry.name for entry in self.by_name.values() if entry.relation == "EXCL"), None)

    def forced(self) -> list[str]:
        """The attributes that keep out a job which does not name them, wherever they are set."""
        return [entry.name for entry in self.by_name.values() if entry.requestable == "FORCED"]

    def resource(self, entry: Complex) -> str:
        """The name of a consumable or load value in the tables."""
        special = {"slots": "cpus", self.memory: "memory_bytes", self.gpu: "accelerators"}
        name = f"complex_{entry.name}" if entry.name in _NEUTRAL else entry.name
        return special.get(entry.name) or (f"{name}_bytes" if entry.type == "MEMORY" else name)

    def own_resource(self, entry: Complex, queue: str) -> str:
        """The name of a queue instance's own stock of a consumable."""
        return f"{queue}_{entry.name}{'_bytes' if entry.type == 'MEMORY' else ''}"


def ceiling(entry: Complex) -> str:
    """The name under which limits hold the requested value itself, however many slots the job has."""
    if entry.name == "h_rt":
        return "walltime_seconds"
    return entry.name + {"MEMORY": "_per_slot_bytes", "TIME": "_seconds"}.get(entry.type, "_requested")


def names_gpus(name: str) -> bool:
    return bool(_GPU.fullmatch(name))


def is_counted(entry: Complex) -> bool:
    return entry.consumable != "NO" and entry.relation != "EXCL"


def is_text(entry: Complex) -> bool:
    return entry.type in ("STRING", "CSTRING", "RESTRING", "HOST")


def is_per_slot(entry: Complex) -> bool:
    return entry.consumable == "YES" or (entry.consumable == "?" and entry.type == "MEMORY")


def charged(entry: Complex, requests: Mapping[str, str]) -> float:
    """What a job is charged of a consumable, for each slot or once."""
    return max(finite(requests.get(entry.name, entry.default)) or 0, 0)


def satisfies(entry: Complex, asked: str, offered: str) -> bool:
    if is_text(entry):
        if entry.type == "CSTRING":
            asked, offered = asked.lower(), offered.lower()
        fits = matches_host(asked, offered) if entry.type == "HOST" else matches(asked, offered)
        return fits != (entry.relation == "!=")
    low, high = number(asked), number(offered)
    if low is None or high is None:
        return False
    return entry.relation in ("== <= >=" if low == high else "< <= !=" if low < high else "> >= !=").split()


def _guess(name: str, value: Value, known: Complex | None) -> Complex:
    is_consumable = value.source[1:] == "c"
    if is_consumable and re.fullmatch(r"excl(usive)?", name):
        return Complex(name, "excl", "BOOL", "EXCL", consumable="YES")
    if not known and number(value.text) is None:
        return Complex(name, name, "RESTRING", "==")
    if not known and value.text.lower() in ("true", "false"):
        # Sites use these to fence off a queue, so it is safer to think that it must be named.
        return Complex(name, name, "BOOL", "==", "FORCED" if value.source == "qf" else "YES")
    entry = known or Complex(name, name, "MEMORY" if value.text[-1:] in "KMGT" else "DOUBLE")
    if is_consumable and entry.consumable == "NO":
        # Memory nearly always has a default, so a host with none left takes no job.
        return entry._replace(consumable="?", default="1" if entry.type == "MEMORY" else "0")
    return entry


def describe(listed: dict[str, Complex] | None, seen: Iterable[tuple[str, Value]]) -> Complexes:
    """The complex, from `qconf -sc` or else from the values that hosts and queues show."""
    by_name = listed or {entry.name: entry for entry in _STANDARD}
    in_use = set()
    for name, value in seen:
        in_use.add(name)
        if not listed:
            by_name[name] = _guess(name, value, by_name.get(name))
    complexes = Complexes(by_name, listed is not None)
    counted = [entry for entry in complexes.counted() if entry.name in in_use or not in_use]
    sizes = [entry.name for entry in counted if entry.type == "MEMORY"]
    others = [name for name in sizes if re.search("mem|ram", name) and not re.search("gpu|cuda", name)]
    complexes.memory = next(iter([name for name in _MEMORY if name in sizes] + others), None)
    complexes.gpu = next((entry.name for entry in counted if names_gpus(entry.name)), None)
    return complexes
