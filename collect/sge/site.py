"""What reading and writing a request needs to know of the cell. It travels in the settings table."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import lru_cache

from nodetop.collect.backend import Settings
from nodetop.collect.sge import complexes
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import matches, matches_host

SETTING = "_site"
BATCH, INTERACTIVE, PARALLEL = "batch", "interactive", "parallel"
CLOSES_IN = "closes_in"
# The resource that an exclusive job needs. Quotas still count only its slots.
WHOLE_HOST = "whole host"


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
    # The rest is for first_host.py.
    turns: dict[str, int] = field(default_factory=dict)  # When each open instance is tried; ties are equal.
    variants: list[tuple[dict[str, str], list[str]]] = field(default_factory=list)  # Own values, and hosts.
    has_quota: bool = False  # Whether a quota on a consumable spans several of its hosts.
    has_quota_for_all: bool = False  # And binds every parallel job.
    shares_quota: bool = False  # And spans other queues.


@dataclass
class Site:
    complexes: complexes.Complexes
    queues: dict[str, Offer] = field(default_factory=dict)
    host_groups: dict[str, list[str]] = field(default_factory=dict)
    pes: dict[str, str | None] = field(default_factory=dict)  # Each one's allocation rule, if it was read.
    projects: list[str] = field(default_factory=list)
    projects_read: list[str] = field(default_factory=list)  # Those whose access lists are known.
    reservations: list[str] = field(default_factory=list)
    listed: list[str] = field(default_factory=list)  # The kinds of object of which we know them all.
    shared: list[str] = field(default_factory=list)  # Consumables of the whole cell.
    ceilings: list[str] = field(default_factory=list)  # Attributes whose requested value a limit holds.
    unfitted: list[str] = field(default_factory=list)  # Load values that requests are not fitted to.
    jobs: list[str] = field(default_factory=list)  # The numbers of unfinished jobs.
    host_slots: dict[str, tuple[float, float]] = field(default_factory=dict)  # In all, and free.
    has_values: bool = False
    default_duration: float | None = None
    max_array_tasks: int | None = None

    def dump(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    def offers(self, queues: Sequence[str]) -> list[Offer]:
        """Those of these queues, or of all if none is named."""
        return [offer for name, offer in self.queues.items() if name in queues or not queues]

    def hosts_in(self, items: list[str], queue: str) -> list[str] | None:
        """The hosts of a queue that these items of -q allow; None if one names a group that was not read."""
        places = [item.partition("@")[2] or "*" for item in items if queue in self.queues_named(item)]
        named = [self._hosts_named(queue, place) for place in places]
        return None if None in named else list(dict.fromkeys(host for hosts in named for host in hosts or ()))

    def queues_named(self, item: str) -> list[str]:
        """The cluster queues that an item of -q names: QUEUE, QUEUE@HOST or QUEUE@@GROUP, with wildcards."""
        queue, _, where = item.partition("@")
        named = [name for name in self.queues if matches(queue or "*", name)]
        return [name for name in named if not where or self._hosts_named(name, where) != []]

    def _hosts_named(self, queue: str, where: str) -> list[str] | None:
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
