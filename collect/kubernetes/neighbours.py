"""Where the pods already placed let a new one go: by affinity, spread constraints and host ports."""

from collections.abc import Iterable, Iterator

from nodetop.collect.kubernetes import matching, pods
from nodetop.collect.kubernetes.matching import HOSTNAME
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.request import Clause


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


def _domains(term: Object, nodes: Iterable[str], site: Site, *, negated: bool) -> Clause:
    key = term.get("topologyKey", "")
    values = {labels[key] for node in nodes if key in (labels := site.nodes.get(node, {}))}
    return matching.label_clause(key, sorted(values), negated=negated)


def _affinity(workload: Workload, namespace: str, site: Site) -> Iterator[Clause]:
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
        yield from (_domains(term, nodes, site, negated=False) for term in wanted)
    for term in workload.terms("podAntiAffinity"):
        if nodes := nodes_with([term]):
            yield _domains(term, nodes, site, negated=True)
    for space, term, node in site.repellers:
        if _aims_at(term, space, namespace, own, site):
            yield _domains(term, [node], site, negated=True)


def _ports(spec: Object, site: Site) -> Iterator[Clause]:
    for port, address in pods.host_ports(spec):
        if taken := site.nodes_with_port(port, address):
            yield matching.name_clause(taken, site.nodes, negated=True)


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


def _spread(workload: Workload, namespace: str, site: Site) -> Iterator[Clause]:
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
        yield matching.label_clause(key, sorted(name for name, count in counts.items() if count <= most))


def clauses(workload: Workload, namespace: str, site: Site) -> Iterator[Clause]:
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
