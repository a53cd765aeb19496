"""`scontrol show config`, and what it means for the other listings."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from nodetop.collect import units
from nodetop.collect.slurm import coverage
from nodetop.collect.slurm.records import Fields, names, unsigned

_LINE = re.compile(r"^(\w+) +=(?: (.*?))? *$", re.MULTILINE)
_SECTION = re.compile(r"^[A-Z][\w ]+ Configuration:", re.MULTILINE)
# These change by themselves, and would show in every comparison of two snapshots.
VOLATILE = frozenset({"BOOT_TIME", "NEXT_JOB_ID", "HASH_VAL"})
UNFEDERATED = "_unfederated"  # A row of `settings`.
_FORESEEN_PLUGINS = frozenset({"all_partitions", "logging", "require_timelimit", "syslog"})
_NEEDED = ("AccountingStorageEnforce", "SelectType", "SLURM_VERSION")


def read_config(text: str) -> Fields:
    """The controller's settings. The sections after them belong to plugins that run on the nodes."""
    values = dict(reversed(_LINE.findall(_SECTION.split(text, maxsplit=1)[0])))
    if missing := [name for name in _NEEDED if name not in values]:
        raise ValueError(f"the output is cut off before {missing[0]}")
    return values


@dataclass(frozen=True)
class Config:
    """With no values, each property gives the reading that claims less."""

    values: Fields = field(default_factory=dict)

    def _words(self, name: str) -> set[str]:
        return set(names(self.values.get(name, "").lower().replace(" ", "")))

    @cached_property
    def version(self) -> tuple[int, ...]:
        return tuple(map(int, re.findall(r"[0-9]{1,4}", self.values.get("SLURM_VERSION", ""))[:3]))

    def is_before(self, version: tuple[int, ...]) -> bool:
        """False if the release is not known."""
        return () < self.version < version

    def enforces(self, what: str) -> bool:
        words = self._words("AccountingStorageEnforce")
        implied_by = {"associations": {"limits", "qos", "safe", "wckeys"}, "limits": {"safe"}}
        return not self.values or bool(words & {what, "all", *implied_by.get(what, ())})

    def hides(self, what: str) -> bool:
        return what in self._words("PrivateData")

    def selects_by(self, word: str) -> bool:
        return any(word in parameter for parameter in self._words("SelectTypeParameters"))

    @property
    def consumable(self) -> str:
        """What CPUs are handed out by."""
        return next((unit for unit in ("socket", "cpu") if self.selects_by(f"cr_{unit}")), "core")

    @property
    def has_accounting(self) -> bool:
        return "slurmdbd" in self.values.get("AccountingStorageType", "slurmdbd")

    @property
    def enforces_memory(self) -> bool:
        return not self.values or self.selects_by("memory")

    @property
    def gives_whole_nodes(self) -> bool:
        return self.values.get("SelectType", "").endswith("linear")

    @property
    def caps_nodes_at_tasks(self) -> bool:
        """These releases give every job without --nodes a most of one node for each task."""
        return (26, 5) <= self.version <= (26, 5, 3)

    @property
    def counts_gpus_by_job(self) -> bool:
        return self.values.get("SelectType", "cons_tres").endswith("cons_tres")

    @property
    def is_unfederated(self) -> bool:
        """In a federation, the top bits of a job id are the number of its cluster. False if that is not known."""
        return 0 < (units.count(self.values.get("NEXT_JOB_ID")) or 0) < 2**26

    def is_elsewhere(self, clusters: str | None) -> bool:
        """Whether --clusters can send a job to another cluster than this."""
        return bool(clusters) and clusters != self.values.get("ClusterName")

    @property
    def partition_limits(self) -> str:
        """NO, ANY or ALL."""
        return self.values.get("EnforcePartLimits", "NO").upper()

    @property
    def over_partition_limit(self) -> str:
        return "stuck" if self.partition_limits == "NO" else "rejected"

    def has_gres(self, name: str) -> bool:
        return name in self._words("GresTypes")

    @property
    def preempts(self) -> bool:
        return self.values.get("PreemptMode", "OFF") != "OFF"

    def preempts_by(self, plugin: str) -> bool:
        return self.values.get("PreemptType", "").endswith(plugin)

    def parameter(self, setting: str, name: str) -> str | None:
        """The value of `name=value` in a list; empty for a bare name, None if it is not there."""
        pairs = (word.partition("=") for word in self._words(setting))
        return next((text for key, _, text in pairs if key == name), None)

    @cached_property
    def submit_plugins(self) -> set[str]:
        words = self._words("JobSubmitPlugins") | self._words("CliFilterPlugins")
        return {word.rpartition("/")[2] for word in words}

    @property
    def always_checks_groups(self) -> bool:
        """From 23.02, AllowGroups is one of the limits that EnforcePartLimits governs."""
        return self.version < (23, 2)

    @property
    def has_submit_filter(self) -> bool:
        """Whether a plugin may change or refuse a job in ways that we cannot foresee."""
        return not self.values or not self.submit_plugins <= _FORESEEN_PLUGINS

    @property
    def has_mcs(self) -> bool:
        return self.values.get("MCSPlugin", "(null)") not in ("(null)", "mcs/none")

    @cached_property
    def mcs_labels(self) -> str | None:
        """What every job's MCS label names, where a node takes only jobs of one label: accounts or users."""
        if any(self.parameter("MCSParameters", word) is None for word in ("enforced", "select")):
            return None
        return {"mcs/account": "accounts", "mcs/user": "users"}.get(self.values.get("MCSPlugin", ""))

    @cached_property
    def unmodelled(self) -> list[str]:
        """What is in force for every job, and is not modelled."""
        found = coverage.in_force(coverage.SETTINGS, self.values)
        for name, table in coverage.PARAMETERS.items():
            words = table.unmodelled(coverage.flags_of(self.values.get(name)))
            # Those that are declared bear on few jobs, and are named when such a job is asked about.
            found += [f"{name}={word}" for word in words if word not in table]
        if self.parameter("MCSParameters", "select") is not None and not self.mcs_labels:
            found.append("MCSParameters=select")
        return found

    @cached_property
    def has_backfill(self) -> bool:
        is_off = self.parameter("SchedulerParameters", "bf_interval") == "-1"
        return self.values.get("SchedulerType", "sched/backfill") == "sched/backfill" and not is_off

    @property
    def is_multifactor(self) -> bool:
        return "multifactor" in self.values.get("PriorityType", "")

    def weight(self, factor: str) -> int:
        return (unsigned(self.values.get(f"PriorityWeight{factor}")) or 0) if self.is_multifactor else 0
