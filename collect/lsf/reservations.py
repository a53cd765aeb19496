"""Advance reservations, from brsvs."""

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from nodetop.collect.lsf import columns, times
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.lsf.nodes import Machine
from nodetop.collect.lsf.site import Site
from nodetop.collect.rows import Rows
from nodetop.collect.units import count

_HOST = re.compile(r"(?<!\S)([A-Za-z][\w.@-]*):(?:([0-9]{1,9}|-)/)?([0-9]{1,9})(?!\S)")
_DATE = r"((?:[0-9]{1,4}/){3,4}[0-9]{1,2})"
_ONCE = re.compile(rf"{_DATE}-{_DATE}")


@dataclass
class Reservation:
    name: str
    kind: str
    owner: str
    window: str
    slots: dict[str, tuple[int, int]] = field(default_factory=dict)  # Used and reserved, by host.


def parse(text: str, flaws: columns.Flaws) -> list[Reservation]:
    found: list[Reservation] = []
    for line in columns.under_header(text, "RSVID")[1]:
        if not line[0].isspace():
            words = line.rstrip(" *").split()
            if len(words) < 6 or "-" not in words[-1]:
                flaws.append(f"the line for {line.split()[0][:40]} is incomplete")
                continue
            found.append(Reservation(words[0], words[1], words[2], words[-1]))
        for host, used, reserved in _HOST.findall(line) if found else ():
            found[-1].slots[host] = (count(used) or 0, int(reserved))
    if not found:
        raise ValueError("it has a header and no reservation")
    return found


def _span(window: str, now: datetime) -> tuple[datetime | None, datetime | None]:
    if not (once := _ONCE.fullmatch(window)):
        return times.next_opening(window, now) or (None, None)
    first, last = ([None, *map(int, date.split("/"))][-5:] for date in once.groups())
    # A reservation is listed until it ends, so its end is ahead and its start is before that.
    end = times.dated(last[0], tuple(part or 0 for part in last[1:]), now, timedelta(days=364))
    return times.dated(first[0], tuple(part or 0 for part in first[1:]), end or now, timedelta(0)), end


def add(
    found: list[Reservation], machines: dict[str, Machine], users: Groups, site: Site, rows: Rows
) -> None:
    now = rows.capture.captured_at.astimezone(rows.capture.zone)
    for reservation in found:
        starts_at, ends_at = _span(reservation.window, now)
        slots = {site.groups.host_named(host) or host: pair for host, pair in reservation.slots.items()}
        is_system = reservation.kind.startswith("sys")
        is_whole = is_system or all(
            host in machines and reserved >= (count(machines[host].slots.get("MAX")) or reserved + 1)
            for host, (_, reserved) in slots.items()
        )
        rows.add(
            "reservations",
            reservation=reservation.name,
            starts_at=starts_at or now,
            ends_at=ends_at,
            nodes=list(slots),
            # The slots that its own jobs use are already among a host's NJOBS.
            cpus_per_node=None
            if is_whole
            else max(0, *(reserved - used for used, reserved in slots.values())),
            is_maintenance=is_system,
        )
        owners = users.expand([reservation.owner + ("/" if reservation.kind == "group" else "")])
        if not owners.is_everyone:
            rows.add(
                "access_rules",
                reservation=reservation.name,
                effect="allow",
                users=[] if is_system else sorted(owners.names),
                groups=sorted(owners.unknown) or None,
                outcome="rejected",
                detail=f"reserved for {reservation.owner}",
            )
