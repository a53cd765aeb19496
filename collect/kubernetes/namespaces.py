"""Namespaces as queues, and who may create pods in each."""

from collections import defaultdict

from nodetop.collect.kubernetes.commands import CREATED
from nodetop.collect.kubernetes.listings import Listings, namespace_of
from nodetop.collect.kubernetes.shapes import NAMESPACE_SELECTORS, Object, at
from nodetop.collect.rows import Rows

_SYSTEM = ("kube-system", "kube-public", "kube-node-lease")


def known_namespaces(listings: Listings) -> dict[str, Object]:
    """By name. One that was not listed, but that must exist, is an empty object."""
    found = {item["metadata"]["name"]: item for item in listings.of("namespaces")}
    if listings.is_whole("namespaces") and found:
        return found
    names = [
        namespace_of(item) for kind in ("pods", "resourcequotas", "limitranges") for item in listings.of(kind)
    ]
    if listings.of("nodes") or listings.is_whole(f"pods:{listings.context.namespace}"):
        names.append(listings.context.namespace)
    return {name: {} for name in names} | found


def node_selector(namespace: Object) -> dict[str, str]:
    """The labels that admission adds to the node selector of every pod here."""
    annotations = at(namespace, "metadata", "annotations") or {}
    pairs = [
        pair for key in NAMESPACE_SELECTORS for pair in annotations.get(key, "").split(",") if pair.strip()
    ]
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}


def add_queues(rows: Rows, listings: Listings, namespaces: dict[str, Object]) -> None:
    nodes = {node["metadata"]["name"]: node["metadata"].get("labels", {}) for node in listings.of("nodes")}
    if listings.is_whole("namespaces") and not listings.of("namespaces"):
        rows.gap("queues", "damaged", "the list of namespaces is empty", prevents_start=True)
    for name, namespace in namespaces.items():
        phase, selector = at(namespace, "status", "phase"), node_selector(namespace)
        rows.add(
            "queues",
            queue=name,
            state=phase,
            accepts_jobs=phase != "Terminating",
            starts_jobs=True,
            is_hidden=name in _SYSTEM and name != listings.context.namespace,
            is_default=name == listings.context.namespace,
            is_node_list_partial=not listings.is_whole("nodes"),
        )
        rows.tables["queue_nodes"] += [
            {"queue": name, "node": node}
            for node, labels in nodes.items()
            if selector.items() <= labels.items()
        ]
        if selector:
            value = ",".join(f"{key}={value}" for key, value in selector.items())
            rows.add("settings", name=f"Namespace {name} node selector", value=value)


def add_identity(rows: Rows, listings: Listings) -> None:
    for review in listings.of("whoami"):
        if user := at(review, "status", "userInfo", "username"):
            rows.user = user
            for group in at(review, "status", "userInfo", "groups") or []:
                rows.add("user_groups", user_name=user, group_name=group)


def may_create(listings: Listings) -> dict[str, dict[str, bool]]:
    """The reviews' answers, by namespace and kind."""
    kinds = {resource: kind for kind, (_, resource) in CREATED.items()}
    answers: dict[str, dict[str, bool]] = defaultdict(dict)
    for review in listings.of("access"):
        asked, status = at(review, "spec", "resourceAttributes") or {}, review.get("status", {})
        is_decided = status.get("allowed") or ("allowed" in status and not status.get("evaluationError"))
        if asked.get("verb") == "create" and asked.get("resource") in kinds and is_decided:
            answers[asked.get("namespace", "")][kinds[asked["resource"]]] = status["allowed"]
    return answers


def add_access(rows: Rows, listings: Listings, namespaces: dict[str, Object]) -> None:
    answers = may_create(listings)
    for name in namespaces:
        denied = [kind for kind, is_allowed in answers[name].items() if not is_allowed]
        if denied:
            # The reviews speak only of whoever asked, and a rule cannot name both a user and a kind.
            who = {"users": [rows.user]} if rows.user and len(denied) == len(CREATED) else {"traits": denied}
            detail = (
                f"{rows.user or 'this user'} may not create {' or '.join(f'{kind}s' for kind in denied)} here"
            )
            rows.add("access_rules", queue=name, effect="deny", outcome="rejected", detail=detail, **who)
    unasked = [name for name in namespaces if len(answers[name]) < len(CREATED)]
    if unasked and listings.is_whole("access"):
        rows.gap("access", "absent", f"the access review did not cover {len(unasked)} of the namespaces")
