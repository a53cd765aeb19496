"""What pasted output says, under the names that scontrol and sacctmgr print, so that their parsers read it."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from nodetop.collect.slurm.records import Fields

# The parsers know a whole record by its first and last fields.
_FRAMES = {
    "nodes": ("NodeName={NodeName} State={State}", "AllocTRES"),
    "partitions": ("PartitionName={PartitionName}", "MaxMemPerNode"),
    "jobs": (
        "JobId={JobId} JobName={JobName} UserId={UserId} GroupId={GroupId} Priority={Priority}",
        "Contiguous",
    ),
    "reservations": ("ReservationName={ReservationName}", "Users"),
    "licenses": ("LicenseName={LicenseName}", "Free"),
}
_NONE = {
    "nodes": "No nodes in the system",
    "partitions": "No partitions in the system",
    "jobs": "No jobs in the system",
    "reservations": "No reservations in the system",
    "licenses": "No licenses configured",
}
UNKNOWN = "?"  # Stands for a name that the record must have, and that the output lacks.
SHARES = "shares"  # In a job: its `Nodes=… CPU_IDs=…` lines, which repeat their keys.


@dataclass
class Listings:
    records: dict[str, dict[str, Fields]] = field(default_factory=dict)  # By question, then by name.
    texts: dict[str, str] = field(default_factory=dict)  # Whole listings, by question.
    lacks: list[tuple[str, str]] = field(default_factory=list)  # A fact, and what of it could hold a job.
    notes: list[str] = field(default_factory=list)

    def record(self, question: str, name: str, **fields: str | None) -> Fields:
        """Add to what is known of one node, partition or job. None says nothing."""
        known = self.records.setdefault(question, {}).setdefault(name, {})
        known.update({key: text for key, text in fields.items() if text is not None})
        return known


def _line(question: str, record: Fields) -> str:
    head, last = _FRAMES[question]
    # Only a job's name and a node's reason may hold spaces.
    words = {key: re.sub(r"\s+", " " if key == "JobName" else "_", text) for key, text in record.items()}
    opening = head.format_map(
        defaultdict(lambda: UNKNOWN, {key: text for key, text in words.items() if text})
    )
    words = {key: text for key, text in words.items() if f"{{{key}}}" not in head and key != SHARES}
    words[last] = words.pop(last, "")
    if question == "nodes" and words.pop("Reason", ""):
        words["Reason"] = " ".join(record["Reason"].split())
    pairs = (f"{key}={text}" for key, text in words.items())
    return " ".join(filter(None, [opening, *pairs, record.get(SHARES)]))


def written(question: str, records: list[Fields], ending: str = "\n") -> str:
    return "".join(_line(question, record) + ending for record in records) or _NONE[question] + "\n"
