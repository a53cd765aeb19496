"""Where the pods already placed let a new one go: by affinity, spread constraints and host ports."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nodetop.collect.kubernetes import matching, pods
from nodetop.collect.kubernetes.matching import HOSTNAME
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload


class RuledOut(NamedTuple):
    nodes: Iterable[str]
    reason: str
    is_lasting: bool = False  # Whether it would hold after the pods there have ended.


def _aims_at(term: Object, owner_space: str, space: str, labels: dict[str, str], site: Site) -> bool:
    """Whether a pod in `space` with these labels is one that an affinity term is about."""
    if term.get("namespaces") or "namespaceSelector" in term:
        space_labels = site.namespace(space).get("labels", {})
        is_near = space in term.get("namespaces", []) or matching.selects(
            term.get("namespaceSelector"), space_labels
        )
    else:
        is_near = space == owner_space
    return is_near and matching.selects(term.get("labelSelector"), labels)


def _near(term: Object, nodes: Iterable[str], site: Site) -> set[str]:
    """The nodes that share a term's topology domain with any of these."""
    key = term.get("topologyKey", "")
    values = {labels[key] for node in nodes if key in (labels := site.nodes.get(node, {}))}
    return {node for node, labels in site.nodes.items() if labels.get(key) in values} if values else set()


def _affinity(workload: Workload, namespace: str, site: Site) -> Iterator[RuledOut]:
    def nodes_with(terms: list[Object]) -> list[str]:
        return [
            node
            for space, labels, nodes in site.neighbours
            if all(_aims_at(term, namespace, space, labels, site) for term in terms)
            for node in nodes
        ]

    own = workload.final_labels
    if wanted := workload.terms("podAffinity"):
        # The first of a group that is drawn to itself may go anywhere.
        is_own = all(_aims_at(term, namespace, namespace, own, site) for term in wanted)
        nodes = nodes_with(wanted) or (list(site.nodes) if is_own else [])
        for term in wanted:
            yield RuledOut(
                site.nodes.keys() - _near(term, nodes, site), "not near the pods that it must join", True
            )
    for term in workload.terms("podAntiAffinity"):
        if nodes := nodes_with([term]):
            yield RuledOut(_near(term, nodes, site), "near a pod that it must avoid")
    for space, term, node in site.repellers:
        if _aims_at(term, space, namespace, own, site):
            yield RuledOut(_near(term, [node], site), "near a pod whose anti-affinity keeps it away")


def _ports(spec: Object, site: Site) -> Iterator[RuledOut]:
    for port, address in pods.host_ports(spec):
        if taken := site.nodes_with_port(port, address):
            yield RuledOut(taken, f"host port {port} is in use")


def _constraints(workload: Workload) -> list[Object]:
    return [
        matching.with_own_keys(item, workload.final_labels)
        for item in workload.spec.get("topologySpreadConstraints", [])
        if item.get("whenUnsatisfiable") != "ScheduleAnyway"
    ]


def _is_selected(spec: Object, node: str, site: Site) -> bool:
    required = at(spec, "affinity", "nodeAffinity", REQUIRED)
    labels = site.nodes[node]
    return spec.get("nodeSelector", {}).items() <= labels.items() and (
        required is None or matching.selects_node(required, node, labels)
    )


def _spread(workload: Workload, namespace: str, site: Site) -> Iterator[RuledOut]:
    """The domains that would not get too far ahead of the emptiest, even if its nodes are full or down."""
    constraints = _constraints(workload)
    keys = {item.get("topologyKey", "") for item in constraints}
    for item in constraints:
        key, selector = item.get("topologyKey", ""), item.get("labelSelector")
        domains = {
            node: labels[key]
            for node, labels in site.nodes.items()
            if keys <= labels.keys()
            and (item.get("nodeAffinityPolicy") == "Ignore" or _is_selected(workload.spec, node, site))
        }
        counts = dict.fromkeys(domains.values(), 0)
        # Here an empty selector counts no pod.
        for space, labels, nodes in site.neighbours if any((selector or {}).values()) else ():
            if space == namespace and matching.selects(selector, labels):
                for node in nodes.keys() & domains.keys():
                    counts[domains[node]] += nodes[node]
        least = min(counts.values(), default=0) if len(counts) >= item.get("minDomains", 1) else 0
        most = least + item.get("maxSkew", 0) - matching.selects(selector, workload.final_labels)
        yield RuledOut(
            [node for node, labels in site.nodes.items() if key not in labels], f"no label {key}", True
        )
        full = [node for node, labels in site.nodes.items() if counts.get(labels.get(key, ""), most) > most]
        yield RuledOut(full, f"too many such pods in its {key}")


def ruled_out(workload: Workload, namespace: str, site: Site) -> Iterator[RuledOut]:
    yield from _affinity(workload, namespace, site)
    yield from _ports(workload.spec, site)
    if not _is_spread_in_doubt(workload):
        yield from _spread(workload, namespace, site)


def _is_spread_in_doubt(workload: Workload) -> bool:
    return any(
        item.get("nodeTaintsPolicy") == "Honor"
        or (workload.count > 1 and matching.selects(item.get("labelSelector"), workload.final_labels))
        for item in _constraints(workload)
    )


def doubts(workload: Workload, site: Site) -> Iterator[str]:
    minds_others = (
        workload.terms("podAffinity") or workload.terms("podAntiAffinity") or _constraints(workload)
    )
    if site.lacks_pod_labels and (minds_others or pods.host_ports(workload.spec)):
        yield "the labels and ports of other pods, which this stored snapshot no longer has"
    if _is_spread_in_doubt(workload):
        yield "topologySpreadConstraints"
    is_zoned = any(term.get("topologyKey") != HOSTNAME for term in workload.own_terms("podAntiAffinity"))
    if workload.count > 1 and (is_zoned or workload.own_terms("podAffinity")):
        yield "the pods' affinity to each other"
