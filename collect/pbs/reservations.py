"""`pbs_rstat -f`. A reservation that has not begun shows on its nodes only by name."""

from collections import defaultdict

from nodetop.collect.pbs import values
from nodetop.collect.pbs.machines import Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site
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


def _share(reservation: Attributes, site: Site) -> tuple[list[str], float | None]:
    """Its machines and the most CPUs that it takes of one; None if it may need them whole."""
    cpus: dict[str, float] = defaultdict(float)
    is_whole = "excl" in reservation.get("Resource_List.place", "")
    for vnode, chunk in values.placed_chunks(reservation.get("resv_nodes")):
        cpus[site.hosts.get(vnode) or vnode.partition("[")[0]] += values.number(chunk.get("ncpus")) or 0
        is_whole = is_whole or chunk.keys() != {"ncpus"}
    return list(cpus), None if is_whole else max(cpus.values(), default=None)


def add_reservations(
    rows: Rows,
    listed: dict[str, Attributes],
    on_nodes: dict[str, list[str]],
    node_rows: dict[str, Row],
    site: Site,
) -> dict[str, list[str]]:
    """Returns the machines of each reservation's queue."""
    zone = rows.capture.zone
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
        if reservation.get("reserve_state") not in _OVER:
            rows.add(
                "reservations",
                reservation=name,
                starts_at=starts_at,
                ends_at=values.instant(reservation.get("reserve_end"), zone),
                nodes=nodes,
                cpus_per_node=cpus,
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
