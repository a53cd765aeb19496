"""`scontrol show config`, and what it means for the other listings."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from nodetop.collect import units
from nodetop.collect.slurm.records import Fields, names

_LINE = re.compile(r"^(\w+) +=(?: (.*?))? *$", re.MULTILINE)
# These change by themselves, and would show in every comparison of two snapshots.
VOLATILE = frozenset({"BOOT_TIME", "NEXT_JOB_ID", "HASH_VAL"})
_NEEDED = ("AccountingStorageEnforce", "SelectType", "SLURM_VERSION")


def read_config(text: str) -> Fields:
    values = dict(reversed(_LINE.findall(text)))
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
        return tuple(map(int, re.findall(r"[0-9]{1,4}", self.values.get("SLURM_VERSION", ""))[:2]))

    def enforces(self, what: str) -> bool:
        words = self._words("AccountingStorageEnforce")
        implied_by = {"associations": {"limits", "qos", "safe", "wckeys"}, "limits": {"safe"}}
        return not self.values or bool(words & {what, "all", *implied_by.get(what, ())})

    def hides(self, what: str) -> bool:
        return what in self._words("PrivateData")

    def selects_by(self, word: str) -> bool:
        return any(word in parameter for parameter in self._words("SelectTypeParameters"))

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
    def partition_limits(self) -> str:
        """NO, ANY or ALL."""
        return self.values.get("EnforcePartLimits", "NO").upper()

    @property
    def over_partition_limit(self) -> str:
        return "stuck" if self.partition_limits == "NO" else "rejected"

    def preempts_by(self, plugin: str) -> bool:
        return self.values.get("PreemptType", "").endswith(plugin)

    def weight(self, factor: str) -> int:
        multifactor = "multifactor" in self.values.get("PriorityType", "")
        return (units.count(self.values.get(f"PriorityWeight{factor}")) or 0) if multifactor else 0
