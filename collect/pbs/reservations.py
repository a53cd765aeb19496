"""`pbs_rstat -f`. A reservation that has not begun shows on its nodes only by name."""

from collections import defaultdict

from nodetop.collect.pbs import values
from nodetop.collect.pbs.jobs import shares_of
from nodetop.collect.pbs.machines import Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site, share_of
from nodetop.collect.pbs.usage import Usage
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_OVER = ("RESV_FINISHED", "RESV_BEING_DELETED", "RESV_DELETED", "RESV_DELETING_JOBS")


def queue_of(name: str, reservation: Attributes) -> str:
    return reservation.get("queue") or name.partition(".")[0]


def named_by_nodes(listed: list[Machine]) -> dict[str, list[str]]:
    """The machines that name each reservation."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for machine in listed:
        for vnode in machine.vnodes.values():
            for name in values.items(vnode.get("resv")):
                found[name][machine.name] = None
    return {name: list(nodes) for name, nodes in found.items()}


def _is_running(reservation: Attributes) -> bool:
    return reservation.get("reserve_state") == "RESV_RUNNING"


def _is_exclusive(reservation: Attributes) -> bool:
    return "excl" in reservation.get("Resource_List.place", "")


def _share(reservation: Attributes, site: Site) -> tuple[list[str], float | None]:
    """Its machines and the most CPUs that it takes of one; None if it may need them whole."""
    shares = shares_of(reservation.get("resv_nodes"), site)
    is_cpus_only = all(
        share["cpus"] and not share["memory_bytes"] and not share["accelerators"] for share in shares.values()
    )
    cpus = max((share["cpus"] for share in shares.values()), default=None) if is_cpus_only else None
    return list(shares), None if _is_exclusive(reservation) else cpus


def add_reservations(
    rows: Rows,
    listed: dict[str, Attributes],
    machines: list[Machine],
    node_rows: dict[str, Row],
    site: Site,
) -> dict[str, list[str]]:
    """Returns the machines of each reservation's queue."""
    zone, on_nodes = rows.capture.zone, named_by_nodes(machines)
    given_whole = {machine.name for machine in machines if machine.is_given_whole}
    by_queue = {queue_of(name, {}): nodes for name, nodes in on_nodes.items()}
    undated = dict(by_queue)
    for name, reservation in listed.items():
        starts_at = values.instant(reservation.get("reserve_start"), zone)
        if starts_at is None or "resv_nodes" not in reservation:
            continue
        short = queue_of(name, {})
        undated.pop(short, None)
        nodes, cpus = _share(reservation, site)
        by_queue[queue_of(name, reservation)] = nodes = list(
            dict.fromkeys([*nodes, *by_queue.get(short, ())])
        )
        if given_whole.intersection(nodes):
            cpus = None
        if reservation.get("reserve_state") not in _OVER:
            rows.add(
                "reservations",
                reservation=name,
                starts_at=starts_at,
                ends_at=values.instant(reservation.get("reserve_end"), zone),
                nodes=nodes,
                # Once it runs, its nodes count its share as assigned, and it must not be taken off twice.
                cpus_per_node=0 if _is_running(reservation) and not _is_exclusive(reservation) else cpus,
                is_maintenance=name.startswith("M"),
                queue=queue_of(name, reservation),
            )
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
    return by_queue


def add_shares(
    rows: Rows, listed: dict[str, Attributes], node_rows: dict[str, Row], site: Site, usage: Usage
) -> None:
    """A running reservation's nodes look full, so its own jobs are fitted into resources named after it."""
    for name, reservation in listed.items():
        queue = queue_of(name, reservation)
        if not _is_running(reservation) or queue not in site.queues:
            continue
        inside = {job["job_id"] for job in usage.jobs_in(queue)}
        used: dict[str, list[Row]] = defaultdict(list)
        for allocation in rows.tables["allocations"] if inside else ():
            if allocation["job_id"] in inside:
                used[allocation["node"]].append(allocation)
        is_known = usage.unlisted(queue, "jobs", "running") == 0
        held: dict[str, None] = {}
        for node, share in shares_of(reservation.get("resv_nodes"), site).items():
            for resource, total in share.items():
                if total and node in node_rows:
                    held[resource] = None
                    taken = sum(job[resource] or 0 for job in used[node]) if is_known else None
                    rows.add(
                        "node_resources",
                        node=node,
                        resource=share_of(queue, resource),
                        total=total,
                        allocated=taken,
                    )
        site.shares[queue] = list(held)
