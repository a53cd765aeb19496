"""What reading and writing a request needs to know of the cell.

Its configuration is kept in `settings`. Hosts, their values and jobs are read from the neutral tables.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.sge import complexes
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.values import matches, matches_host

SETTING = "_site"
BATCH, INTERACTIVE, PARALLEL = "batch", "interactive", "parallel"
# The resource that an exclusive job needs. Quotas still count only its slots.
WHOLE_HOST = "whole host"


def pe_trait(name: str) -> str:
    return f"pe={name}"


@dataclass
class Offer:
    """What a queue's instances are configured with."""

    pes: list[str] = field(default_factory=list)
    everywhere: list[str] = field(default_factory=list)  # Consumables that every instance has.
    on_hosts: list[str] = field(default_factory=list)  # Consumables and load values that some host counts.
    own: list[str] = field(default_factory=list)  # Consumables that the instances count themselves.
    capped: list[str] = field(default_factory=list)  # Queue limits that every instance sets.
    forced: list[str] = field(default_factory=list)
    # The rest is for first_host.py.
    has_quota: bool = False  # Whether a quota on a consumable spans several of its hosts.
    has_quota_for_all: bool = False  # And binds every parallel job.
    shares_quota: bool = False  # And spans other queues.


@dataclass
class Site:
    table: Callable[[str], Sequence[Row]]
    complexes: complexes.Complexes
    queues: dict[str, Offer] = field(default_factory=dict)
    pes: dict[str, str | None] = field(default_factory=dict)  # Each one's allocation rule, if it was read.
    pe_doubts: dict[str, list[str]] = field(
        default_factory=dict
    )  # Each one's settings that are not modelled.
    projects: list[str] = field(default_factory=list)
    projects_read: list[str] = field(default_factory=list)  # Those whose access lists are known.
    listed: list[str] = field(default_factory=list)  # The kinds of object of which we know them all.
    shared: list[str] = field(default_factory=list)  # Consumables of the whole cell.
    ceilings: list[str] = field(default_factory=list)  # Attributes whose requested value a limit holds.
    unfitted: list[str] = field(default_factory=list)  # Load values that requests are not fitted to.
    has_values: bool = False
    max_array_tasks: int | None = None

    def dump(self) -> str:
        kept = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "table"}
        return json.dumps(kept, default=asdict, separators=(",", ":"))

    @cached_property
    def hosts(self) -> dict[str, Row]:
        return {row["node"]: row for row in self.table("nodes")}

    @cached_property
    def instances(self) -> dict[str, dict[str, Row]]:
        """The rows of `queue_nodes`, by queue and host."""
        found: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in self.table("queue_nodes"):
            found[row["queue"]][row["node"]] = row
        return found

    @cached_property
    def values(self) -> dict[str, dict[str, list[str]]]:
        """By queue and attribute, the different fixed values that its instances and their hosts have."""
        found: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for queue, rows in self.instances.items():
            labels = (
                label for host, row in rows.items() for label in row["labels"] + self.hosts[host]["labels"]
            )
            for name, equals, text in (label.partition("=") for label in dict.fromkeys(labels)):
                if equals:
                    found[queue].setdefault(name, []).append(text)
        return found

    @cached_property
    def _host_groups(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for row in self.table("node_groups"):
            found[row["group_name"]].append(row["node"])
        return found

    def has_job(self, number: str) -> bool:
        return any(row["job_id"].partition(".")[0] == number for row in self.table("jobs"))

    def has_reservation(self, number: str) -> bool:
        return any(row["reservation"] == number for row in self.table("reservations"))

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
        hosts = list(self.instances[queue])
        if not where.startswith("@"):
            return [host for host in hosts if matches_host(where, host)]
        groups = [members for group, members in self._host_groups.items() if matches(where, group)]
        members = {host for group in groups for host in group}
        return [host for host in hosts if host in members] if groups or "host_group" in self.listed else None


def _own(kind: type, stored: dict[str, Any]) -> dict[str, Any]:
    """Parser version 1 stored more."""
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}


def _load(settings: Settings) -> Site:
    if SETTING not in settings:
        return Site(settings.table, complexes.describe(None, ()))
    site = json.loads(settings[SETTING])
    known = site["complexes"]
    known["by_name"] = {name: Complex(*entry) for name, entry in known["by_name"].items()}
    site["complexes"] = complexes.Complexes(**known)
    site["queues"] = {name: Offer(**_own(Offer, offer)) for name, offer in site["queues"].items()}
    if site.get("host_groups"):
        # Version 1 had no `node_groups`, so a group that is not there may still exist.
        site["listed"] = [kind for kind in site["listed"] if kind != "host_group"]
    return Site(settings.table, **_own(Site, site))


def of(settings: Settings) -> Site:
    return settings.once(_load)
