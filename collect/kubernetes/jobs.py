"""Pods as rows: each unfinished pod is a job."""

import json
from collections import defaultdict
from datetime import timedelta

from nodetop.collect.kubernetes import devices, flags, pods, resources
from nodetop.collect.kubernetes.listings import Listings, instant, namespace_of
from nodetop.collect.kubernetes.pods import Amounts
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.workload import DEFAULT_SCHEDULER
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.units import LARGEST_COUNT, LARGEST_SIZE

_PLAIN_REASONS = {
    "Unschedulable": "no node can take it now",
    "SchedulingGated": "a scheduling gate holds it until a controller lifts the gate",
    "ContainerCreating": "it has a node, and its containers are being set up",
    "PodInitializing": "it has a node, and its init containers are running",
    "ImagePullBackOff": "it has a node, but its image cannot be pulled",
    "ErrImagePull": "it has a node, but its image cannot be pulled",
    "InvalidImageName": "it has a node, but its image's name is not valid",
    "CreateContainerConfigError": "it has a node, but a Secret or ConfigMap that it uses is missing",
    "CrashLoopBackOff": "it has a node, but a container keeps failing",
}


def _waiting(pod: Object) -> Row:
    """The columns of a pod that has no node."""
    spec, status = pod["spec"], pod.get("status", {})
    ruling: Object = next((c for c in status.get("conditions", []) if c.get("type") == "PodScheduled"), {})
    is_gated = bool(spec.get("schedulingGates"))
    code = ruling.get("reason") or ("SchedulingGated" if is_gated else "")
    is_leaving = "deletionTimestamp" in pod["metadata"]
    # A pod that the scheduler has turned down would have taken the free room if it could.
    is_unseen = not code and spec.get("schedulerName", DEFAULT_SCHEDULER) == DEFAULT_SCHEDULER
    return {
        "state": "other" if is_leaving else "held" if is_gated else "pending",
        "reason": ": ".join(filter(None, (code, ruling.get("message")))) or None,
        "reason_plain": _PLAIN_REASONS.get(code),
        "is_contending": is_unseen and not is_leaving,
        "flags": flags.of_waiting_pod(pod),
    }


def _placed(pod: Object) -> Row:
    status = pod.get("status", {})
    states = (*status.get("initContainerStatuses", []), *status.get("containerStatuses", []))
    reason = next(filter(None, (at(state, "state", "waiting", "reason") for state in states)), None)
    state = {"Running": "running", "Pending": "pending"}.get(status.get("phase", ""), "other")
    otherwise = "it has a node, and has not started there yet" if state == "pending" else None
    return {"state": state, "reason": reason, "reason_plain": _PLAIN_REASONS.get(reason or "", otherwise)}


def share_of(held: Amounts, claimed_gpus: int = 0) -> Row:
    gpus = [value for name, value in held.items() if resources.is_accelerator(name)]
    memory = held.get("memory", 0)
    return {
        "cpus": resources.neutral_amount("cpu", held.get("cpu", 0)),
        "memory_bytes": memory if (memory or 0) < LARGEST_SIZE else None,
        "accelerators": None if None in gpus else devices.small(sum(filter(None, gpus)) + claimed_gpus),
    }


def other_resources(held: Amounts) -> dict[str, int]:
    return {
        resources.neutral_name(resource): value
        for resource, value in held.items()
        if value and resource not in ("cpu", "memory")
    }


def _times(pod: Object) -> Row:
    started = instant(at(pod, "status", "startTime"))
    deadline = pod["spec"].get("activeDeadlineSeconds", 0)
    deadline = deadline if 0 < deadline <= LARGEST_COUNT else None
    ends = [instant(pod["metadata"].get("deletionTimestamp"))]
    ends.append(started + timedelta(seconds=deadline) if started and deadline else None)
    return {
        "walltime_seconds": deadline,
        "submitted_at": instant(pod["metadata"].get("creationTimestamp")),
        "started_at": started,
        "ends_at": min(filter(None, ends), default=None),
    }


def _neighbourly(pod: Object) -> Row:
    """The columns by which it decides where other pods can go."""
    spec = pod["spec"]
    claims = (at(volume, "persistentVolumeClaim", "claimName") for volume in spec.get("volumes", []))
    return {
        "labels": [f"{key}={value}" for key, value in pod["metadata"].get("labels", {}).items()],
        "repels": [json.dumps(term) for term in at(spec, "affinity", "podAntiAffinity", REQUIRED) or []],
        "sole_uses": [
            *(f"port {port} {address}" for port, address in pods.host_ports(spec)),
            *(f"volume {namespace_of(pod)}/{name}" for name in claims if name),
        ],
    }


def add_jobs(rows: Rows, listings: Listings, slices: devices.Slices) -> dict[str, Amounts]:
    """Returns what the pods hold on each node."""
    by_node: dict[str, Amounts] = defaultdict(dict)
    for pod in listings.of("pods"):
        if pods.is_finished(pod):
            continue
        spec, namespace, name = pod["spec"], namespace_of(pod), pod["metadata"]["name"]
        job_id, node = f"{namespace}/{name}", spec.get("nodeName")
        held = pods.requests(pod) | {"pods": 1}
        if None in held.values():
            rows.gap("occupancy", "damaged", f"what pod {job_id} requests could not all be read")
        share = share_of(held, slices.gpus_of_pod.get((namespace, name), 0))
        is_leaving = "deletionTimestamp" in pod["metadata"]
        priority = spec.get("priority", 0)
        rows.add(
            "jobs",
            job_id=job_id,
            other_id=name,
            name=name,
            scheduler_state="Terminating" if is_leaving else at(pod, "status", "phase"),
            queue=namespace,
            qos=spec.get("priorityClassName"),
            priority=priority if abs(priority) <= LARGEST_COUNT else None,
            node_count=1,
            resources=other_resources(held),
            **share,
            **_times(pod),
            **_neighbourly(pod),
            **(_placed(pod) if node else _waiting(pod)),
        )
        if node:
            rows.add("allocations", job_id=job_id, node=node, **share)
        # The scheduler keeps room for a pod on the node where it has preempted others.
        if where := node or at(pod, "status", "nominatedNodeName"):
            pods.add(by_node[where], held)
    return dict(by_node)
