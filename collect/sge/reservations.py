"""qrstat: advance reservations."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from nodetop.collect.sge import qconf
from nodetop.collect.sge.listing import STAMP, moment, root_name, whole_lines, xml_tree
from nodetop.collect.sge.values import assignments, names

HEADER = re.compile(r"^ar-id +name +owner +state +start at", re.MULTILINE)
DETAIL_START = re.compile(r"^-{20,}\nid +([0-9]+)\nname\b.*\nowner ", re.MULTILINE)
_LINE = re.compile(rf" *([0-9]+) .*?({STAMP})\S* +({STAMP}).*")


@dataclass
class Reservation:
    number: str
    starts_at: datetime | None
    ends_at: datetime | None
    slots: dict[str, str] = field(default_factory=dict)  # By queue instance; only in the long form.
    resources: list[str] = field(default_factory=list)


def read(text: str) -> list[Reservation]:
    if root_name(text):
        return [
            Reservation(
                entry.findtext("id", ""),
                moment(entry.findtext("start_time")),
                moment(entry.findtext("end_time")),
                {
                    part.get("queue_instance", ""): part.get("slots", "")
                    for part in entry.iter("granted_slots")
                },
                [part.get("name", "") for part in entry.iterfind("resource_list/*")],
            )
            for entry in xml_tree(text, "qrstat").iter("ar_summary")
        ]
    if HEADER.search(text):
        matches = filter(None, map(_LINE.fullmatch, whole_lines(text)))
        return [Reservation(match[1], moment(match[2]), moment(match[3])) for match in matches]
    if not DETAIL_START.search(text):
        raise ValueError("it has no header")
    return [
        Reservation(
            record["id"],
            moment(record.get("start_time")),
            moment(record.get("end_time")),
            assignments(record.get("granted_slots_list")),
            [item.partition("=")[0] for item in names(record.get("resource_list"))],
        )
        for record in qconf.split_records(text, "id")
    ]
