"""Kueue's objects as rows. This runs last: a local queue takes over the rules of its namespace."""

import json
from collections import defaultdict

from nodetop.collect.kubernetes import coverage, matching
from nodetop.collect.kubernetes.kueue import cohorts, limits, workloads
from nodetop.collect.kubernetes.listings import Listings, namespace_of
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_NEEDED = {
    "clusterqueues": "ClusterQueues",
    "resourceflavors": "ResourceFlavors",
    "workloads": "Workloads",
    "cohorts": "Cohorts",
}


def _by_name(listings: Listings, kind: str) -> dict[str, Object]:
    return {item["metadata"]["name"]: item for item in listings.of(kind)}


def _fault(local: Object, cluster: Object | None, namespace: Object) -> str | None:
    """Why the local queue admits nothing until an administrator acts."""
    for item in filter(None, (local, cluster)):
        if (policy := at(item, "spec", "stopPolicy")) not in (None, "None"):
            return f"{item['kind']} {item['metadata']['name']} has stopPolicy {policy}"
    for item in filter(None, (cluster, local)):
        if (active := workloads.condition(item, "Active")).get("status") == "False":
            return f"{item['kind']} {item['metadata']['name']} is inactive: {active.get('message', '')}"
    labels, selector = at(namespace, "metadata", "labels"), at(cluster, "spec", "namespaceSelector")
    if cluster and (labels or selector is None) and not matching.selects(selector, labels or {}):
        return (
            f"the namespaceSelector of ClusterQueue {cluster['metadata']['name']} leaves this namespace out"
        )
    return None


def _doubts(listings: Listings, local: Object, cluster: Object | None, namespace: Object) -> list[str]:
    found = [f"{key} of the LocalQueue" for key in coverage.LOCAL_QUEUE.unmodelled(local.get("spec", {}))]
    if not cluster:
        return [*found, f"ClusterQueue {at(local, 'spec', 'clusterQueue')}, which could not be read"]
    name, spec = cluster["metadata"]["name"], cluster.get("spec", {})
    found += [f"{key} of ClusterQueue {name}" for key in coverage.CLUSTER_QUEUE.unmodelled(spec)]
    if spec.get("namespaceSelector") and not at(namespace, "metadata", "labels"):
        found.append(f"the namespaceSelector of ClusterQueue {name}, since the namespace could not be read")
    has_cohort = bool(cohorts.parent_name(cluster))
    has_order = has_cohort or spec.get("queueingStrategy") == "StrictFIFO"
    is_missing = {
        "clusterqueues": has_cohort and not listings.is_whole("clusterqueues"),
        "resourceflavors": not listings.of("resourceflavors"),
        "workloads": has_order and not listings.is_whole("workloads") and _has_strict_backlog(listings),
        "cohorts": has_cohort and listings.has_failed("cohorts") and not listings.is_unserved("cohorts"),
    }
    return found + [f"the {_NEEDED[kind]}, which could not be read" for kind in _NEEDED if is_missing[kind]]


def _has_strict_backlog(listings: Listings) -> bool:
    return any(
        at(item, "spec", "queueingStrategy") == "StrictFIFO" and at(item, "status", "pendingWorkloads") != 0
        for item in listings.of("clusterqueues")
    )


def _add_queues(rows: Rows, listings: Listings, settings: dict[str, Object]) -> None:
    """Each local queue has its namespace's rows, and those of its nodes that some flavor selects."""
    clusters, flavors = _by_name(listings, "clusterqueues"), _by_name(listings, "resourceflavors")
    labels = {name: node["metadata"].get("labels", {}) for name, node in _by_name(listings, "nodes").items()}
    inherited: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for table in ("queues", "queue_nodes", "access_rules", "gaps"):
        for row in rows.tables[table]:
            inherited[table, row["queue"]].append(row)
    local_queues = defaultdict(list)
    for queue, local in settings.items():
        namespace = queue.partition("/")[0]
        local_queues[namespace].append(queue)
        own = next(iter(inherited["queues", namespace]), {})
        state = {"state": "Inactive" if local["fault"] else "Active", "starts_jobs": not local["fault"]}
        rows.add("queues", **own | state | {"queue": queue, "is_default": False, "is_searched": True})
        # Jobs here belong in a local queue: `where` does not suggest going round it.
        own["is_searched"] = False
        groups = at(clusters.get(local["clusterQueue"]), "spec", "resourceGroups") or []
        names = [flavor.get("name", "") for group in groups for flavor in group.get("flavors", [])]
        selectors = [at(flavors.get(name), "spec", "nodeLabels") or {} for name in names] or [{}]
        rows.tables["queue_nodes"] += [
            row | {"queue": queue}
            for row in inherited["queue_nodes", namespace]
            if any(each.items() <= labels[row["node"]].items() for each in selectors)
        ]
        for table in ("access_rules", "gaps"):
            rows.tables[table] += [row | {"queue": queue} for row in inherited[table, namespace]]
    for limit in rows.tables["limits"]:
        limit["queues"] = [name for space in limit["queues"] for name in (space, *local_queues[space])]


def add(rows: Rows, listings: Listings, namespaces: dict[str, Object]) -> None:
    clusters, settings = _by_name(listings, "clusterqueues"), {}
    served: dict[str, list[str]] = defaultdict(list)
    for local in listings.of("localqueues"):
        queue, name = f"{namespace_of(local)}/{local['metadata']['name']}", at(local, "spec", "clusterQueue")
        cluster, namespace = clusters.get(name), namespaces.get(namespace_of(local), {})
        fault = _fault(local, cluster, namespace)
        doubts = [] if fault else _doubts(listings, local, cluster, namespace)
        settings[queue] = {"clusterQueue": name, "fault": fault, "doubts": doubts}
        served[name].append(queue)
        rows.add("settings", name=f"LocalQueue {queue} ClusterQueue", value=name)
    if settings:
        _add_queues(rows, listings, settings)
    try:
        members = cohorts.tree(list(clusters.values()), listings.of("cohorts"))
        limits.add(rows, members, served, listings.of("workloads"))
        for local in listings.of("localqueues"):
            if at(local, "spec", "clusterQueue") not in clusters:
                limits.add_usage_only(rows, local)
    except ValueError as error:
        rows.gap("limits", "damaged", str(error))
        for each in settings.values():
            each["doubts"].append(f"Kueue's quotas: {error}")
    serving = {queue: None if each["fault"] else each["clusterQueue"] for queue, each in settings.items()}
    workloads.add(rows, listings.of("workloads"), serving)
    if settings:
        rows.add("settings", name="_localqueues", value=json.dumps(settings, separators=(",", ":")))
