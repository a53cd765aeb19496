"""The configuration that a request's meaning depends on, and what the neutral tables say of the hosts."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property

from nodetop.collect.backend import Settings
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.lsf.resreq import SIZES
from nodetop.collect.record import Row
from nodetop.collect.units import KIB, MIB

SETTING = "_site"
DEFAULT_ROUTE = "(default)"  # Stands for several default queues, which LSF tries in order.
MEMORY_LIMIT = "memory_limit_bytes"  # What -M sets: a ceiling on use, apart from what is reserved.
LABELLED = ("type", "model", "cpuf", "ncpus", "maxmem")  # The columns of lshosts that become labels.
SHARED = "shared:"  # Starts the id of the limit that stands for a resource that hosts share.


@dataclass
class QueueRules:
    hosts: list[str] | None = None  # Its HOSTS line.
    res_req: str = ""
    reserve_ranges: dict[str, list[str]] = field(default_factory=dict)  # RESRSV_LIMIT: least and most.
    policies: list[str] | None = None
    least_tasks: int | None = None
    default_tasks: int | None = None


@dataclass
class Config:
    """This travels as JSON in the settings table."""

    is_openlava: bool = False  # OpenLava or an heir, such as volclava.
    unit: int | None = None  # LSF_UNIT_FOR_LIMITS, in bytes.
    is_unit_lost: bool = False  # lsf.conf was asked for and could not be read.
    are_methods_lost: bool = False  # bparams was asked, and refused.
    takes_units: bool = True  # Whether bsub reads 8GB, as it does from 10.1.
    is_limit_per_job: bool = False
    reserves_per_task: bool = False
    methods: dict[str, str] = field(default_factory=dict)  # job, host or task, by resource.
    default_project: str = "default"
    max_array: int | None = None
    max_priority: int | None = None  # 0 where users may not set one.
    resource_names: list[str] | None = None  # All that are defined; None if not listed.
    are_groups_listed: bool = False
    queues: dict[str, QueueRules] = field(default_factory=dict)


class Site(Config):
    """Each cached property reads a table, so a parser may ask for it only once that table is filled."""

    table: Callable[[str], Sequence[Row]]

    @property
    def reserve_unit(self) -> int:
        return self.unit or MIB

    @property
    def limit_unit(self) -> int:
        return self.unit or KIB

    @cached_property
    def host_names(self) -> frozenset[str]:
        return frozenset(node["node"] for node in self.table("nodes"))

    @cached_property
    def groups(self) -> Groups:
        members: dict[str, list[str]] = defaultdict(list)
        for row in self.table("node_groups"):
            members[row["group_name"]] += filter(None, [row["node"]])
        return Groups(dict(members) if self.are_groups_listed else None, self.host_names)

    @cached_property
    def labels(self) -> frozenset[str]:
        return frozenset(label for node in self.table("nodes") for label in node["labels"])

    @cached_property
    def values(self) -> dict[str, list[str]] | None:
        """What each of lshosts' columns holds on some host; None without that listing."""
        pairs = sorted(label.partition("=")[::2] for label in self.labels)
        return {name: [v for n, v in pairs if n == name] for name in LABELLED} if pairs else None

    @cached_property
    def host_resources(self) -> set[str]:
        """What each host has an amount of, by LSF's names."""
        names = {resource: name for name, resource in SIZES.items()}
        listed: set[str] = {row["resource"] for row in self.table("node_resources")}
        return {names.get(resource, resource) for resource in listed}

    @cached_property
    def shared_resources(self) -> dict[str, set[str]]:
        """What hosts share an amount of, each with those hosts."""
        found: dict[str, set[str]] = defaultdict(set)
        for limit in self.table("limits"):
            if limit["limit_id"].startswith(SHARED):
                found[limit["resource"]].update(limit["hosts"] or self.host_names)
        return dict(found)

    @cached_property
    def gpu_hosts(self) -> dict[str, set[str]]:
        """By model."""
        found: dict[str, set[str]] = defaultdict(set)
        for cards in self.table("accelerators"):
            found[cards["kind"] or ""].add(cards["node"])
        return dict(found)

    def method(self, resource: str) -> str:
        """Whether a reserved amount counts once for the job, for each host or for each task."""
        usual = "task" if self.reserves_per_task else "job" if resource in self.shared_resources else "host"
        return self.methods.get(resource, usual)

    def write(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))


def _known(kind: type, stored: Row) -> Row:
    """An earlier release stored more."""
    return {each.name: stored[each.name] for each in fields(kind) if each.name in stored}


def _read(settings: Settings) -> Site:
    stored = json.loads(settings.get(SETTING, "{}"))
    queues = {
        name: QueueRules(**_known(QueueRules, rules)) for name, rules in stored.pop("queues", {}).items()
    }
    site = Site(**_known(Config, stored), queues=queues)
    site.table = settings.table
    return site


def load(settings: Settings) -> Site:
    return settings.once(_read)
