"""Nodes as rows: their state, and what the pods on each hold."""

import re
from collections.abc import Mapping

from nodetop.collect.kubernetes import devices, pods, resources, shares
from nodetop.collect.kubernetes.listings import Listings, instant
from nodetop.collect.kubernetes.matching import labels_of_node, taint_text
from nodetop.collect.kubernetes.pods import Amounts
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

# Taints that say what state a node is in rather than whom it is for, the gravest first.
_STATE_TAINTS = {
    "node.kubernetes.io/unreachable": "unreachable",
    "node.kubernetes.io/not-ready": "down",
    "node.kubernetes.io/out-of-service": "down",
    "node.kubernetes.io/network-unavailable": "down",
    "node.cloudprovider.kubernetes.io/uninitialized": "down",
    "node.cloudprovider.kubernetes.io/shutdown": "down",
    "node.kubernetes.io/unschedulable": "drained",
    "ToBeDeletedByClusterAutoscaler": "drained",
    "karpenter.sh/disrupted": "drained",
    "node.kubernetes.io/disk-pressure": "overloaded",
    "node.kubernetes.io/memory-pressure": "overloaded",
    "node.kubernetes.io/pid-pressure": "overloaded",
}
_BAD_CONDITIONS = {
    "NetworkUnavailable": "down",
    "DiskPressure": "overloaded",
    "MemoryPressure": "overloaded",
    "PIDPressure": "overloaded",
    "OutOfDisk": "overloaded",
}
_GRAVITY = ("unreachable", "down", "drained", "overloaded", "unknown")
# Conditions that a problem detector adds. They stop nothing.
_PROBLEM = re.compile("Problem|Deadlock|Read[oO]nly|Unhealthy|Frequent|Corrupt")


def barring_taints(node: Object) -> list[Object]:
    """The taints that keep pods off a node even when it is well."""
    return [
        taint
        for taint in at(node, "spec", "taints") or []
        if taint.get("effect") != "PreferNoSchedule" and taint.get("key") not in _STATE_TAINTS
    ]


def _fault(cause: str | None, title: str, source: Object) -> Row:
    words = source.get("message") or source.get("reason")
    return {
        "out_cause": cause,
        "reason": f"{title}: {words}" if words else title,
        "reason_set_at": instant(source.get("lastTransitionTime") or source.get("timeAdded")),
    }


def _state(node: Object) -> Row:
    conditions = {item.get("type", ""): item for item in at(node, "status", "conditions") or []}
    taints = {item.get("key"): item for item in at(node, "spec", "taints") or []}
    ready = conditions.get("Ready", {})
    is_cordoned = at(node, "spec", "unschedulable")
    words = ["Ready" if ready.get("status") == "True" else "NotReady" if ready else "Unknown"]
    faults = []
    if ready.get("status") != "True":
        cause = "unknown" if not ready else "down" if ready.get("status") == "False" else "unreachable"
        faults.append(_fault(cause, "not reporting" if cause != "down" else "not ready", ready))
    if is_cordoned:
        words.append("SchedulingDisabled")
        faults.append(_fault("drained", "cordoned", taints.get("node.kubernetes.io/unschedulable", {})))
    holding = {name: item for name, item in conditions.items() if item.get("status") == "True"}
    for name in holding.keys() & _BAD_CONDITIONS.keys():
        words.append(name)
        faults.append(_fault(_BAD_CONDITIONS[name], name, holding[name]))
    faults.sort(key=lambda fault: (_GRAVITY.index(fault["out_cause"]), fault["reason"]))
    for key, cause in _STATE_TAINTS.items():
        if key in taints and taints[key].get("effect") != "PreferNoSchedule":
            faults.append(_fault(cause, f"tainted {key}", taints[key]))
    faults += [
        _fault(None, f"degraded: {name}", item) for name, item in holding.items() if _PROBLEM.search(name)
    ]
    faults += [_fault(None, f"degraded: {text}", {}) for text in _withdrawn_devices(node)]
    return {"state": ",".join([words[0], *sorted(words[1:])]), **(faults[0] if faults else {})}


def _withdrawn_devices(node: Object) -> list[str]:
    """A device plugin takes an unhealthy device out of `allocatable` and leaves it in `capacity`."""
    offered = pods.amounts(at(node, "status", "allocatable"))
    return [
        f"{installed - left} of {installed} {name} are not allocatable"
        for name, installed in pods.amounts(at(node, "status", "capacity")).items()
        if installed and resources.is_accelerator(name) and (left := offered.get(name) or 0) < installed
    ]


def _sum(found: list[Row], column: str) -> int | None:
    values = [row[column] for row in found]
    return None if None in values else sum(values)


def _add_node(rows: Rows, node: Object, used: Amounts | None, slices: devices.Slices) -> None:
    name = node["metadata"]["name"]
    totals = pods.amounts(at(node, "status", "allocatable"))

    def total(resource: str) -> float | None:
        return resources.neutral_amount(resource, totals.get(resource))

    def allocated(resource: str) -> float | None:
        value = None if used is None else used.get(resource, 0)
        return resources.neutral_amount(resource, value if (value or 0) < 2**60 else None)

    if None in totals.values() or not {"cpu", "memory", "pods"} <= totals.keys():
        rows.gap("nodes", "damaged", f"what node {name} can allocate could not all be read")
    accelerators = devices.plugin_accelerators(node, totals, used) + slices.accelerators(name, totals)
    rows.add(
        "nodes",
        node=name,
        **_state(node),
        cpus_total=total("cpu"),
        cpus_allocated=allocated("cpu"),
        memory_total_bytes=total("memory"),
        memory_allocated_bytes=allocated("memory"),
        accelerators_total=_sum(accelerators, "total") if totals else None,
        accelerators_allocated=_sum(accelerators, "allocated") if totals else None,
        is_held_whole=0 < (totals.get("pods") or 0) <= (allocated("pods") or 0),
        labels=labels_of_node(name, at(node, "metadata", "labels") or {}),
        taints=[taint_text(taint) for taint in barring_taints(node)],
    )
    for row in accelerators:
        rows.add("accelerators", node=name, **row)
    for resource, value in ({"pods": None} | totals).items():
        if resource not in ("cpu", "memory") and not resources.is_accelerator(resource) and value != 0:
            neutral = resources.neutral_name(resource)
            rows.add(
                "node_resources", node=name, resource=neutral, total=value, allocated=allocated(resource)
            )
    for row in slices.other_resources(name, totals):
        rows.add("node_resources", node=name, **row)


def add_nodes(rows: Rows, listings: Listings, held: Mapping[str, Amounts], slices: devices.Slices) -> None:
    """`held` is what the listed pods hold on each node."""
    nodes = listings.of("nodes")
    is_whole = listings.is_whole("pods")
    # A saved list of one namespace's pods may be all that there are, or may not.
    may_be_whole = bool(listings.of("pods")) and not listings.has_failed("pods")
    if nodes and may_be_whole and not is_whole:
        detail = "the saved pods are single pods or single namespaces; `kubectl get pods -A -o json` has all"
        rows.gap("occupancy", "absent", detail, prevents_start=True)
    if not nodes and listings.is_whole("nodes") and held:
        rows.gap("nodes", "damaged", "no node is listed, though pods are on some", prevents_start=True)
    for node in nodes:
        used = held.get(node["metadata"]["name"], {} if is_whole else None)
        _add_node(rows, node, used if is_whole or may_be_whole else None, slices)
    if shares.has_virtual_gpus(nodes):
        by_name = {node["metadata"]["name"]: node for node in nodes}
        for gpus in (row for row in rows.tables["accelerators"] if row["kind"] == resources.NVIDIA_GPU):
            rows.add("node_resources", node=gpus["node"], **shares.idle_cards(by_name[gpus["node"]], gpus))
