"""Everything that makes one Slurm site, as data that can be saved, changed and started."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from tests.labs.common.errors import LabError

USERS = {name: uid for uid, name in enumerate("ada bob cyd dee eli fay gus hal ivy jon".split(), 61001)}

Version = tuple[int, int]


class Job(NamedTuple):
    """A job of the standing workload. In `flags`, `{running}` is the id of a running job."""

    user: str
    flags: str
    age: int = 0
    """Priority points, given as a SiteFactor, in place of days spent waiting."""


@dataclass
class Site:
    settings: list[str] = field(default_factory=list)
    """Lines of slurm.conf. They replace the lab's own lines for the same settings."""
    scheduler: list[str] = field(default_factory=list)
    """Items of SchedulerParameters."""
    nodes: dict[str, str] = field(default_factory=dict)
    """Host list: its settings in slurm.conf."""
    partitions: dict[str, str] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=dict)
    """Lines of other files beside slurm.conf. Without a gres.conf, GPUs are spread over the sockets."""
    groups: dict[str, str] = field(default_factory=dict)
    """Unix group: its members."""
    qos: dict[str, str] = field(default_factory=dict)
    """Name: its settings in sacctmgr."""
    accounting: list[str] = field(default_factory=list)
    """sacctmgr commands."""
    usage: dict[str, float] = field(default_factory=dict)
    """User: past CPU-seconds, for fair share."""
    admin: list[str] = field(default_factory=list)
    """scontrol commands, run before any job is submitted."""
    running: list[Job] = field(default_factory=list)
    """Any that does not start is left out."""
    pending: list[Job] = field(default_factory=list)
    """Any that is refused is left out. Any that starts goes on running."""
    runs_jobs: bool = False
    """Whether each node keeps its slurmd, so that jobs are real processes."""

    @classmethod
    def from_dict(cls, given: dict[str, Any]) -> "Site":
        jobs = {key: [Job(*job) for job in given.get(key, [])] for key in ("running", "pending")}
        return cls(**given | jobs)

    @classmethod
    def read(cls, path: Path) -> "Site":
        """The `site` of a recipe."""
        try:
            return cls.from_dict(json.loads(path.read_text())["site"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise LabError(f"{path} is not a recipe: {type(error).__name__}: {error}") from None

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}

    def setting(self, name: str) -> str:
        """The value of a line of `settings`; empty if there is none."""
        values = dict(line.partition("=")[::2] for line in self.settings)
        return {key.lower(): value for key, value in values.items()}.get(name.lower(), "")

    def hardware(self) -> dict[str, dict[str, str]]:
        """Each node's settings."""
        return {name: fields(text) for hosts, text in self.nodes.items() for name in expand(hosts)}


def lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines() if line.strip()]


def fields(text: str) -> dict[str, str]:
    """The KEY=VALUE words of a line."""
    return dict(word.split("=", 1) for word in text.split() if "=" in word)


def expand(hostlist: str) -> list[str]:
    """cn[01-02],m1 -> cn01 cn02 m1. Brackets hold one range."""
    names = []
    for part in hostlist.split(","):
        if match := re.fullmatch(r"(.*)\[(\d+)-(\d+)\]", part):
            stem, low, high = match.groups()
            names += [f"{stem}{i:0{len(low)}d}" for i in range(int(low), int(high) + 1)]
        else:
            names.append(part)
    return names


def devices(node: dict[str, str]) -> list[tuple[str, str, int]]:
    """A node's Gres as (name, type, count); the type may be empty."""
    items = [item.replace(":no_consume", "").split(":") for item in node.get("Gres", "").split(",") if item]
    return [(name, "".join(kind), int(count)) for name, *kind, count in items]
