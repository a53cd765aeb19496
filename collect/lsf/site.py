"""What reading a request needs to know of the cluster. It travels as JSON in the settings table."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property, lru_cache

from nodetop.collect import hostlist
from nodetop.collect.backend import Settings
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.rows import Rows
from nodetop.collect.units import KIB, MIB

DEFAULT_ROUTE = "(default)"  # Stands for several default queues, which LSF tries in order.
MEMORY_LIMIT = "memory_limit_bytes"  # What -M sets: a ceiling on use, apart from what is reserved.


@dataclass
class QueueRules:
    hosts: list[str] | None = None  # Its HOSTS line.
    res_req: str = ""
    reserve_ranges: dict[str, list[str]] = field(default_factory=dict)  # RESRSV_LIMIT: least and most.
    policies: list[str] | None = None
    default_tasks: int | None = None
    limited: list[str] = field(default_factory=list)  # The names of its maximum limits.
    shut_window: str | None = None
    seconds_to_close: int | None = None  # What is left of its run window.


@dataclass
class Site:
    unit: int | None = None  # LSF_UNIT_FOR_LIMITS, in bytes.
    is_unit_lost: bool = False  # lsf.conf was asked for and could not be read.
    takes_units: bool = True  # Whether bsub reads 8GB, as it does from 10.1.
    is_limit_per_job: bool = False
    reserves_per_task: bool = False
    methods: dict[str, str] = field(default_factory=dict)  # job, host or task, by resource.
    default_project: str = "default"
    max_array: int | None = None
    hosts: str | None = None
    host_groups: dict[str, list[str]] | None = None
    values: dict[str, list[str]] | None = None  # What each of lshosts' columns holds on some host.
    host_resources: list[str] = field(default_factory=list)
    shared_resources: dict[str, str | None] = field(default_factory=dict)  # Their hosts; None for all.
    gpu_hosts: dict[str, str] = field(default_factory=dict)  # By model.
    queues: dict[str, QueueRules] = field(default_factory=dict)

    @property
    def reserve_unit(self) -> int:
        return self.unit or MIB

    @property
    def limit_unit(self) -> int:
        return self.unit or KIB

    @cached_property
    def host_names(self) -> frozenset[str]:
        return frozenset(hostlist.expand(self.hosts or ""))

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.host_groups, self.host_names)

    def method(self, resource: str) -> str:
        """Whether a reserved amount counts once for the job, for each host or for each task."""
        usual = "task" if self.reserves_per_task else "job" if resource in self.shared_resources else "host"
        return self.methods.get(resource, usual)

    def save(self, rows: Rows) -> None:
        rows.add("settings", name="_site", value=json.dumps(asdict(self), separators=(",", ":")))


@lru_cache(maxsize=2)
def _decode(text: str) -> Site:
    values = json.loads(text)
    queues = {name: QueueRules(**rules) for name, rules in values.pop("queues", {}).items()}
    return Site(**values, queues=queues)


def load(settings: Settings) -> Site:
    return _decode(settings.get("_site", "{}"))
