"""`scontrol show reservation` and `show licenses`."""

import re

from nodetop.collect import hostlist
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import records
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.records import Fields, names, tres, value
from nodetop.collect.units import count


def _records(text: str, head: str, last_field: str, none: str) -> list[Fields]:
    found = [records.fields(re.split(r"\sComment=", record)[0]) for record in records.split(text, head)]
    if not found and none not in text:
        raise ValueError("it printed nothing that could be read")
    if found and not (text.endswith("\n") and last_field in found[-1]):
        raise ValueError("the output is cut off")
    return found


def read_reservations(text: str) -> list[Fields]:
    return _records(text, "ReservationName=", "Users", "No reservations")


def unix_groups(reservations: list[Fields]) -> set[str]:
    return {group for reservation in reservations for group in names(reservation.get("Groups"))}


def add_reservations(rows: Rows, text: str, accounting: Accounting) -> None:
    instant = records.clock_reader(rows.capture.zone)
    for record in read_reservations(text):
        name, flags = record["ReservationName"], names(record.get("Flags"))
        nodes = hostlist.expand(value(record, "Nodes") or "")
        starts_at = instant(record.get("StartTime"))
        if starts_at is None:
            raise ValueError(f"the start of {name} is not a standard time; unset SLURM_TIME_FORMAT")
        cpus = tres(record.get("TRES")).get("cpus") if "CoreIDs" in record else None
        rows.add(
            "reservations",
            reservation=name,
            starts_at=starts_at,
            ends_at=instant(record.get("EndTime")),
            nodes=nodes,
            cpus_per_node=-(-cpus // len(nodes)) if cpus and nodes else None,
            is_maintenance="MAINT" in flags,
            is_magnetic="MAGNETIC" in flags,
            queue=value(record, "PartitionName"),
        )
        for key in ("Users", "Groups", "Accounts", "QOS"):
            if members := names(record.get(key)):
                effect = "deny" if members[0].startswith("-") else "allow"
                members = [member.lstrip("-") for member in members]
                if key == "Accounts":
                    members = [child for member in members for child in accounting.family(member)]
                rule = {key.lower(): members, "effect": effect, "detail": f"{key}={record[key]}"}
                rows.add("access_rules", reservation=name, outcome="rejected", **rule)


def add_licenses(rows: Rows, text: str) -> list[str]:
    """A licence is a limit on everyone. Returns their names."""
    licenses = _records(text, "LicenseName=", "Free", "No licenses")
    for record in licenses:
        name, total, free = record["LicenseName"], count(record.get("Total")), count(record.get("Free"))
        limit = {"name": f"{name}:Licenses", "resource": f"license:{name}", "amount": total}
        rows.add("limits", limit_id=f"license:{name}", measure="running", when_too_big="rejected", **limit)
        used = (
            None
            if total is None or free is None
            else max(0, total - free + (count(record.get("Reserved")) or 0))
        )
        rows.add("reported_usage", limit_id=f"license:{name}", used=used)
    return [record["LicenseName"] for record in licenses]
