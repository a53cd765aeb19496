"""`pbs_rstat -f`. A reservation that has not begun shows on its nodes only by name."""

from collections import defaultdict

from nodetop.collect.pbs import values
from nodetop.collect.pbs.listings import Listings, records_of
from nodetop.collect.pbs.machines import Hosts, Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import share_of
from nodetop.collect.pbs.usage import Usage
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_OVER = ("RESV_FINISHED", "RESV_BEING_DELETED", "RESV_DELETED", "RESV_DELETING_JOBS")


def queue_of(name: str, reservation: Attributes) -> str:
    return reservation.get("queue") or name.partition(".")[0]


def _named_by_nodes(listed: list[Machine]) -> dict[str, list[str]]:
    """The nodes that name each reservation."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for machine in listed:
        for vnode in machine.vnodes.values():
            for name in values.items(vnode.get("resv")):
                found[name][machine.name] = None
    return {name: list(nodes) for name, nodes in found.items()}


def by_queue(found: Listings, listed: list[Machine]) -> dict[str, str]:
    booked = {**{name: {} for name in _named_by_nodes(listed)}, **records_of(found.reservations)}
    return {queue_of(name, booking): name for name, booking in booked.items()}


def _is_running(reservation: Attributes) -> bool:
    return reservation.get("reserve_state") == "RESV_RUNNING"


def _is_exclusive(reservation: Attributes) -> bool:
    return "excl" in reservation.get("Resource_List.place", "")


def _cpus_per_node(shares: dict[str, Row], nodes: list[str]) -> float | None:
    """The most CPUs that it takes of a node; None if it may need one whole."""
    is_cpus_only = len(shares) == len(nodes) and all(
        share["cpus"] and not share["memory_bytes"] and not share["accelerators"] for share in shares.values()
    )
    return max((share["cpus"] for share in shares.values()), default=None) if is_cpus_only else None


def add_reservations(
    rows: Rows,
    listed: dict[str, Attributes],
    machines: list[Machine],
    node_rows: dict[str, Row],
    hosts: Hosts,
) -> dict[str, list[str]]:
    """Returns the nodes of each reservation's queue."""
    zone, on_nodes = rows.capture.zone, _named_by_nodes(machines)
    found = {queue_of(name, {}): nodes for name, nodes in on_nodes.items()}
    undated = dict(found)
    for name, reservation in listed.items():
        starts_at = values.instant(reservation.get("reserve_start"), zone)
        if starts_at is None or "resv_nodes" not in reservation:
            continue
        short = queue_of(name, {})
        undated.pop(short, None)
        placed = reservation["resv_nodes"]
        nodes = list(dict.fromkeys([*hosts.shares(placed), *found.get(short, ())]))
        found[queue_of(name, reservation)] = nodes
        shares = hosts.partial_shares(placed, reservation.get("Resource_List.place", ""))
        if is_assigned := _is_running(reservation) and not _is_exclusive(reservation):
            # Once it runs, its nodes count its share as assigned, and it must not be taken off twice.
            shares = {}
        if reservation.get("reserve_state") not in _OVER:
            rows.add(
                "reservations",
                reservation=name,
                starts_at=starts_at,
                ends_at=values.instant(reservation.get("reserve_end"), zone),
                nodes=nodes,
                cpus_per_node=0 if is_assigned else _cpus_per_node(shares, nodes),
                is_maintenance=name.startswith("M"),
                queue=queue_of(name, reservation),
            )
            for node, share in shares.items():
                rows.add("booked_shares", reservation=name, node=node, **share)
    for name, nodes in undated.items():
        for node in nodes:
            node_rows[node]["doubt"] = f"it is in reservation {name}, whose times only `pbs_rstat -f` gives"
    if undated:
        names = ", ".join(list(undated)[:5])
        rows.gap(
            "reservations",
            "absent",
            f"nodes are reserved for {names}, at times that only `pbs_rstat -f` gives",
        )
    return found


def add_shares(
    rows: Rows, listed: dict[str, Attributes], node_rows: dict[str, Row], hosts: Hosts, usage: Usage
) -> None:
    """A running reservation's nodes look full, so its own jobs are fitted into resources named after it."""
    for name, reservation in listed.items():
        queue = queue_of(name, reservation)
        if not _is_running(reservation) or all(row["queue"] != queue for row in rows.tables["queues"]):
            continue
        inside = {job["job_id"] for job in usage.jobs_in(queue)}
        used: dict[str, list[Row]] = defaultdict(list)
        for allocation in rows.tables["allocations"] if inside else ():
            if allocation["job_id"] in inside:
                used[allocation["node"]].append(allocation)
        is_known = usage.unlisted(queue, "jobs", "running") == 0
        for node, share in hosts.shares(reservation.get("resv_nodes")).items():
            for resource, total in share.items():
                if total and node in node_rows:
                    taken = sum(job[resource] or 0 for job in used[node]) if is_known else None
                    rows.add(
                        "node_resources",
                        node=node,
                        resource=share_of(queue, resource),
                        total=total,
                        allocated=taken,
                    )
