"""Queues, their routes, and the nodes that each one uses."""

import re
from collections import defaultdict

from nodetop.collect.pbs import nodes, values
from nodetop.collect.pbs.listings import Listings, records_of
from nodetop.collect.pbs.machines import Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import DEFAULT_PARTITION, Site
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_RESERVATION_QUEUE = re.compile(r"[RSM][0-9]+")


def _partition(attributes: Attributes) -> str:
    return attributes.get("partition") or DEFAULT_PARTITION


def _running(queue: Attributes) -> int:
    return values.state_counts(queue.get("state_count")).get("Running", 0)


def tying_defaults(name: str, queue: Attributes, site: Site) -> Attributes:
    """The text and boolean `default_chunk` values by which a queue picks its vnodes.

    The scheduler matches only resources in its private configuration. If no vnode has one,
    and the queue runs jobs all the same, that one is not among them.
    """
    return {
        resource: value
        for resource, value in site.inherited(name, "default_chunk").items()
        if site.quantity(resource, value) is None and (resource in site.offered or not _running(queue))
    }


def _has(vnode: Attributes, resource: str, value: str, site: Site) -> bool:
    offered = nodes.offers(vnode, resource, site)
    if site.kind(resource, value) == "boolean":
        return bool(offered) == bool(values.boolean(value))
    return values.unquote(value) in offered or offered == [values.VARIOUS]


class _Vnodes:
    """Vnodes grouped by all that a queue picks them by, so that each group is judged once."""

    def __init__(self, listed: list[Machine], site: Site) -> None:
        self._site = site
        self._machines = {machine.name: machine for machine in listed}
        picked_by = {resource for ties in site.ties.values() for resource in ties}
        keys = [
            "queue",
            "partition",
            "properties",
            *(f"resources_available.{resource}" for resource in picked_by),
        ]
        self._groups: dict[tuple[str | None, ...], list[tuple[str, Attributes]]] = defaultdict(list)
        for machine in listed:
            for vnode in machine.working:
                self._groups[tuple(map(vnode.get, keys))].append((machine.name, vnode))

    def _serves(self, vnode: Attributes, name: str, queue: Attributes) -> bool:
        site = self._site
        if site.is_torque:
            return set(site.required_properties(name)) <= set(values.items(vnode.get("properties")))
        tied_to = name if name in site.tied_queues else None
        if vnode.get("queue") not in (tied_to, values.VARIOUS) or _partition(vnode) != _partition(queue):
            return False
        return all(_has(vnode, resource, value, site) for resource, value in site.ties[name].items())

    def serving(self, name: str, queue: Attributes) -> dict[str, list[Attributes]]:
        """The vnodes that a queue uses, by node."""
        found = defaultdict(list)
        for group in self._groups.values():
            if self._serves(group[0][1], name, queue):
                for machine, vnode in group:
                    found[machine].append(vnode)
        # Maui and Moab read a host list that the server does not enforce as the queue's nodes.
        if self._site.is_torque and not values.boolean(queue.get("acl_host_enable")):
            named = {host.lstrip("+").partition(".")[0] for host in values.items(queue.get("acl_hosts"))}
            return {
                node: vnodes for node, vnodes in found.items() if node.partition(".")[0] in named
            } or found
        return found

    def is_all_of(self, machine: str, vnodes: list[Attributes]) -> bool:
        found = self._machines[machine]
        return len(found.vnodes) == 1 or len(vnodes) == len(found.working)


def _cpus(vnodes: list[Attributes], family: str) -> float:
    return sum(values.number(vnode.get(f"{family}.ncpus")) or 0 for vnode in vnodes)


def _add_members(
    rows: Rows, name: str, queue: Attributes, vnodes: _Vnodes, node_rows: dict[str, Row]
) -> None:
    for node, found in vnodes.serving(name, queue).items():
        row = rows.add("queue_nodes", queue=name, node=node)
        if not vnodes.is_all_of(node, found):
            row.update(
                cpus_limit=_cpus(found, "resources_available"), cpus_used=_cpus(found, "resources_assigned")
            )
            node_rows[node]["doubt"] = (
                "its vnodes serve different queues, and only its CPUs are counted apart"
            )


def _destinations(rows: Rows, name: str, queue: Attributes, site: Site) -> list[str]:
    local = []
    for destination in values.items(queue.get("route_destinations")):
        target, _, host = destination.partition("@")
        if host and not site.is_own_server(host):
            detail = f"{name} also routes to {destination}, on a server that is not read"
            rows.gap("queues", "absent", detail, prevents_start=True, queue=name)
            target = destination
        local.append(target)
    return local


def _is_scheduled(queue: Attributes, found: Listings) -> bool:
    """Torque's own scheduler is off wherever Maui or Moab does the work."""
    if found.is_torque:
        return True
    schedulers = records_of(found.schedulers).values()
    own = next((sched for sched in schedulers if _partition(sched) == _partition(queue)), None)
    if _partition(queue) == DEFAULT_PARTITION:
        own = found.server_attributes
    return values.boolean((own or {}).get("scheduling")) is not False


def _add_queue(rows: Rows, name: str, queue: Attributes, found: Listings, site: Site) -> None:
    # A switch that was never set is off, and is not printed.
    is_cut = found.queues is not None and found.queues.is_cut and name == next(reversed(found.queues.records))
    is_trimmed = is_cut or "queue_type" not in queue or not queue.keys() & {"enabled", "started"}
    enabled, started = (
        values.boolean(queue.get(key, "" if is_trimmed else "False")) for key in ("enabled", "started")
    )
    is_scheduled = site.is_route(name) or _is_scheduled(queue, found)
    switches = ((enabled, "enabled", "disabled"), (started, "started", "stopped"))
    words = [on if switch else off for switch, on, off in switches if switch is not None]
    rows.add(
        "queues",
        queue=name,
        state=",".join(words if is_scheduled else [*words, "scheduling off"]) or None,
        accepts_jobs=enabled,
        starts_jobs=started if is_scheduled else False,
        is_default=name == found.server_attributes.get("default_queue"),
        routes_to=_destinations(rows, name, queue, site) if site.is_route(name) else [],
        is_route_only=bool(values.boolean(queue.get("from_route_only"))),
        default_walltime_seconds=None
        if site.is_route(name)
        else values.duration(site.defaults(name).get("walltime")),
        is_node_list_partial=found.nodes is None or found.nodes.is_cut,
    )


def add_queues(
    rows: Rows,
    found: Listings,
    site: Site,
    listed: list[Machine],
    node_rows: dict[str, Row],
    reserved: dict[str, list[str]],
) -> None:
    """`reserved` has the nodes of each reservation's queue."""
    vnodes = _Vnodes(listed, site)
    for name, queue in records_of(found.queues).items():
        _add_queue(rows, name, queue, found, site)
        if name in reserved or (_RESERVATION_QUEUE.fullmatch(name) and "acl_users" in queue):
            for node in reserved.get(name, ()):
                if node in node_rows:
                    rows.add("queue_nodes", queue=name, node=node)
        elif not site.is_route(name):
            _add_members(rows, name, queue, vnodes, node_rows)
