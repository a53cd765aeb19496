"""What reading and writing a request needs to know of the cell. It travels in the settings table."""

import json
from dataclasses import asdict, dataclass, field
from functools import lru_cache

from nodetop.collect.backend import Settings
from nodetop.collect.sge import complexes
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import matches, matches_host

SETTING = "_site"
BATCH, INTERACTIVE, PARALLEL = "batch", "interactive", "parallel"
CLOSES_IN = "closes_in"


def pe_trait(name: str) -> str:
    return f"pe={name}"


@dataclass
class Offer:
    """What a queue's instances have."""

    hosts: list[str] = field(default_factory=list)
    pes: list[str] = field(default_factory=list)
    values: dict[str, list[str]] = field(default_factory=dict)  # The different values of each label.
    everywhere: list[str] = field(default_factory=list)  # Consumables that every instance has.
    on_hosts: list[str] = field(default_factory=list)  # Consumables and load values that some host counts.
    own: list[str] = field(default_factory=list)  # Consumables that the instances count themselves.
    capped: list[str] = field(default_factory=list)  # Queue limits that every instance sets.
    forced: list[str] = field(default_factory=list)
    closes_in: list[int | None] = field(default_factory=list)


@dataclass
class Site:
    complexes: complexes.Complexes
    queues: dict[str, Offer] = field(default_factory=dict)
    host_groups: dict[str, list[str]] = field(default_factory=dict)
    pes: dict[str, str | None] = field(default_factory=dict)  # Each one's allocation rule, if it was read.
    projects: list[str] = field(default_factory=list)
    reservations: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)  # The kinds of object of which we know them all.
    shared: list[str] = field(default_factory=list)  # Consumables of the whole cell.
    ceilings: list[str] = field(default_factory=list)  # Attributes whose requested value a limit holds.
    unfitted: list[str] = field(default_factory=list)  # Load values that requests are not fitted to.
    has_values: bool = False
    default_duration: float | None = None
    max_array_tasks: int | None = None

    def dump(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    def queues_named(self, item: str) -> list[str]:
        """The cluster queues that an item of -q names: QUEUE, QUEUE@HOST or QUEUE@@GROUP, with wildcards."""
        queue, _, where = item.partition("@")
        named = [name for name in self.queues if matches(queue or "*", name)]
        return [name for name in named if not where or self.hosts_named(name, where) != []]

    def hosts_named(self, queue: str, where: str) -> list[str] | None:
        """A queue's hosts that fit a host or host group pattern; None if that group was not read."""
        hosts = self.queues[queue].hosts
        if not where.startswith("@"):
            return [host for host in hosts if matches_host(where, host)]
        groups = [members for group, members in self.host_groups.items() if matches(where, group)]
        members = {host for group in groups for host in group}
        return [host for host in hosts if host in members] if groups or "host_group" in self.listed else None


@lru_cache(maxsize=2)
def _load(text: str) -> Site:
    site = json.loads(text)
    known = site["complexes"]
    known["by_name"] = {name: Complex(*entry) for name, entry in known["by_name"].items()}
    queues = {name: Offer(**offer) for name, offer in site["queues"].items()}
    return Site(**site | {"complexes": complexes.Complexes(**known), "queues": queues})


def of(settings: Settings) -> Site:
    return _load(settings[SETTING]) if SETTING in settings else Site(complexes.describe(None, ()))
