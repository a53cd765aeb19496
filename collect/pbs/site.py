"""The configuration that a request's meaning depends on: the dialect, the resources, and each queue's defaults."""

import json
import re
from dataclasses import asdict, dataclass, field, fields
from functools import lru_cache

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import values
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.units import write_clock

SETTING = "_site"
DEFAULT_PARTITION = "pbs-default"
DEFAULT_PROJECT = "_pbs_project_default"
ARRAY_FULL = "array"  # Stands as the dependency of subjobs that wait for their own array.
SINGLE_NODE_ONLY = "no_multinode_jobs=True"  # A label.
SHRINK_TO_FIT = ("min_walltime", "max_walltime")
GPU_RESOURCES = ("ngpus", "gpus", "ngpu", "naccelerators")  # In order of preference; sites choose the name.

_HOST_LEVEL = {
    "count": "ncpus mpiprocs ompthreads naccelerators",
    "size": "mem vmem hbmem accelerator_memory",
    "text": "arch host vnode vntype aoe eoe accelerator_model",
    "boolean": "accelerator",
}
_JOB_WIDE = {
    "count": "nodect nice procs procct",
    "size": "file pmem pvmem",
    "duration": "walltime cput pcput soft_walltime min_walltime max_walltime",
    "text": "select place nodes software site preempt_targets neednodes prologue epilogue",
}
HOST_LEVEL = {name: kind for kind, names in _HOST_LEVEL.items() for name in names.split()}
BUILT_IN = HOST_LEVEL | {name: kind for kind, names in _JOB_WIDE.items() for name in names.split()}
_KINDS = {"long": "count", "float": "count", "size": "size", "boolean": "boolean"}
_NEUTRAL = {"ncpus": "cpus", "procct": "cpus", "mem": "memory_bytes", "nodect": "nodes"}
_SUFFIXES = {"size": "_bytes", "duration": "_seconds"}


@dataclass
class Site:
    server_name: str | None = None
    is_torque: bool = False
    gpu_resource: str = "ngpus"
    definitions: dict[str, Attributes] | None = None  # The site's own resources; None if not listed.
    server: Attributes = field(default_factory=dict)
    scheduler: Attributes = field(default_factory=dict)  # The default one's.
    queues: dict[str, Attributes] = field(default_factory=dict)
    offered: list[str] = field(default_factory=list)  # Resources that some vnode has; on Torque, properties.
    looks: dict[str, str] = field(default_factory=dict)  # The kind that each has by its values there.
    uneven: list[str] = field(default_factory=list)  # Those that differ between the vnodes of a host.
    ties: dict[str, Attributes] = field(default_factory=dict)  # Chunk defaults that pick a queue's vnodes.
    tied_queues: list[str] = field(default_factory=list)  # Those that a vnode names, and that use no others.

    def kind(self, name: str, value: str) -> str:
        """count, size, duration, boolean or text: by definition, else by the look of its values."""
        if name in BUILT_IN:
            return BUILT_IN[name]
        if self.definitions and name in self.definitions:
            return _KINDS.get(self.definitions[name].get("type", ""), "text")
        return "count" if name == self.gpu_resource else self.looks.get(name) or look_of(value)

    def quantity(self, name: str, value: str) -> tuple[str, float | None] | None:
        """A resource's name in the neutral tables and its amount; None if it is not an amount."""
        kind = self.kind(name, value)
        if kind in ("text", "boolean"):
            return None
        neutral = "accelerators" if name == self.gpu_resource else _NEUTRAL.get(name)
        return neutral or name + _SUFFIXES.get(kind, ""), read_amount(kind, value)

    def has_flag(self, name: str, letters: str) -> bool | None:
        """Whether the site defined the resource with one of these flags; None if that is not known."""
        definition = (self.definitions or {}).get(name)
        return None if definition is None else any(letter in definition.get("flag", "") for letter in letters)

    def is_host_level(self, name: str) -> bool:
        by_flag = self.has_flag(name, "h")
        if name in BUILT_IN or by_flag is not None:
            return name in HOST_LEVEL or bool(by_flag)
        return name == self.gpu_resource or name in self.offered

    def inherited(self, queue: str, attribute: str) -> Attributes:
        """`attribute.X` of the queue, and of the server for each X that the queue leaves unset."""
        return values.under(self.server, attribute) | values.under(self.queues.get(queue, {}), attribute)

    def defaults(self, queue: str) -> Attributes:
        """What a job gets for a resource that it does not name: a default, else a maximum."""
        maxima = self.inherited(queue, "resources_max")
        return {name: value for name, value in maxima.items() if name not in ("select", "place", "nodes")} | (
            self.inherited(queue, "resources_default")
        )

    def required_properties(self, queue: str) -> list[str]:
        """What a Torque queue asks of its nodes."""
        attributes = self.queues.get(queue, {})
        text = (
            f"{attributes.get('resources_default.neednodes', '')}:{attributes.get('features_required', '')}"
        )
        return [word for word in re.split("[:,]", text) if word and not word.isdigit() and "=" not in word]

    def is_route(self, queue: str) -> bool:
        return self.queues.get(queue, {}).get("queue_type", "").lower().startswith("r")

    def is_own_server(self, name: str) -> bool:
        return re.split("[.:]", name)[0] == (self.server_name or "").partition(".")[0]

    def write(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))


def share_of(queue: str, resource: str) -> str:
    """The name under which a node offers a running reservation's part of a resource."""
    return f"{queue}:{resource}"


def group_trait(group: str) -> str:
    return f"group_list={group}"


def look_of(*texts: str) -> str:
    """The kind that fits all of a resource's values: `15` beside `8a` is text, and so is `8b`."""
    if all(values.number(text) is not None for text in texts):
        return "count"
    if all(text.isdigit() or (text[-1:] in "bBwW" and values.size(text) is not None) for text in texts):
        return "size"
    return "boolean" if all(text.lower() in ("true", "false") for text in texts) else "text"


def read_amount(kind: str, value: str) -> float | None:
    if kind == "size":
        return values.size(value)
    # A site's own count may be given as a duration.
    return values.duration(value) if kind == "duration" or ":" in value else values.number(value)


def write_quantity(resource: str, amount: float) -> tuple[str, str]:
    """The reverse of `Site.quantity`, for a resource with no neutral field of its own."""
    if resource.endswith("_bytes"):
        return resource.removesuffix("_bytes"), values.write_size(amount)
    if resource.endswith("_seconds"):
        return resource.removesuffix("_seconds"), write_clock(int(amount), days=False)
    return resource, str(int(amount) if amount == int(amount) else amount)


@lru_cache(maxsize=4)
def _read(text: str) -> Site:
    stored = json.loads(text)  # An earlier release stored more.
    return Site(**{each.name: stored[each.name] for each in fields(Site) if each.name in stored})


def site_of(settings: Settings) -> Site:
    return _read(settings.get(SETTING, "{}"))
