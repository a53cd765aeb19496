"""`scontrol show licenses`: licences, and hierarchical resources, which are licences of groups of nodes."""

from collections import defaultdict

from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import coverage, records
from nodetop.collect.slurm.records import Fields
from nodetop.collect.units import count

IN_RESERVATION = "in the reservation {}"


def _used(record: Fields) -> int | None:
    """Free allows for what a licence server says is used elsewhere, and not for reservations."""
    total, free = count(record.get("Total")), count(record.get("Free"))
    return (
        None if total is None or free is None else max(total - free + (count(record.get("Reserved")) or 0), 0)
    )


def _add_license(rows: Rows, record: Fields) -> None:
    """A licence is a limit on everyone. What a reservation keeps counts as used, except for its own jobs."""
    name, used = record["LicenseName"], _used(record)
    resource, now = f"license:{name}", rows.capture.captured_at
    is_readable = not coverage.in_force(coverage.LICENSE_FIELDS, record)
    kept = {
        IN_RESERVATION.format(row["reservation"]): row["resources"][resource]
        for row in rows.tables["reservations"]
        if resource in row["resources"] and row["starts_at"] <= now
    }
    limit: Row = {"resource": resource, "measure": "running", "when_too_big": "rejected"}
    limit["amount"] = count(record.get("Total")) if is_readable else None
    rows.add("limits", limit_id=resource, name=f"{name}:Licenses", traits_excluded=list(kept), **limit)
    rows.add("reported_usage", limit_id=resource, used=used)
    for trait, amount in kept.items():
        limit_id = f"{resource} {trait}"
        rows.add("limits", limit_id=limit_id, name=f"{name}:Licenses {trait}", traits=[trait], **limit)
        rows.add("reported_usage", limit_id=limit_id, used=used and max(used - amount, 0))


def _add_hierarchy(rows: Rows, name: str, layers: list[Fields]) -> None:
    """In mode 1 any layer that holds a node may serve its job. In the other modes every one must."""
    pick = max if layers[0].get("Mode") == "1" else min
    over: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for layer in layers:
        total = count(layer.get("Total")) or 0
        used = _used(layer)
        for node in hostlist.expand(layer["Nodes"]):
            over[node].append((total, 0 if used is None else total - used))
    for node, amounts in over.items():
        total, free = (pick(column) for column in zip(*amounts, strict=True))
        rows.add("node_resources", node=node, resource=f"license:{name}", total=total, allocated=total - free)


def add_licenses(rows: Rows, text: str) -> None:
    hierarchies: dict[str, list[Fields]] = defaultdict(list)
    for record in records.whole_listing(text, "LicenseName=", "Free", "No licenses"):
        if records.value(record, "Nodes"):
            hierarchies[record["LicenseName"]].append(record)
        else:
            _add_license(rows, record)
    for name, layers in hierarchies.items():
        _add_hierarchy(rows, name, layers)
