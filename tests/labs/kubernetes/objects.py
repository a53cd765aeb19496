"""Builders of Kubernetes API objects."""

import time
from collections.abc import Mapping
from typing import Any

Object = dict[str, Any]

GPU = "nvidia.com/gpu"
_IMAGE = "example.invalid/idle:1"  # never pulled


def obj(
    version: str,
    kind: str,
    name: str,
    namespace: str | None = None,
    labels: Mapping[str, str] | None = None,
    **fields: object,
) -> Object:
    meta = {"name": name, "namespace": namespace, "labels": labels}
    return {"apiVersion": version, "kind": kind, "metadata": {k: v for k, v in meta.items() if v}, **fields}


def node(
    name: str,
    cpu: str,
    memory: str,
    extra: Mapping[str, str] | None = None,
    labels: Mapping[str, str] | None = None,
    taint: tuple[str, str, str] | None = None,
    *,
    ready: str = "True",
    pressure: str | None = None,
    cordon: bool = False,
    pods: str = "110",
    capacity: Mapping[str, str] | None = None,
) -> Object:
    """cpu and memory are allocatable; `capacity` overrides what the hardware has."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    states = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": ready}
    if pressure:
        states[pressure] = "True"
    allocatable = {"cpu": cpu, "memory": memory, "pods": pods, "ephemeral-storage": "100Gi", **(extra or {})}
    spec: Object = {"unschedulable": cordon}
    if taint:
        spec["taints"] = [dict(zip(("key", "value", "effect"), taint, strict=True))]
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        **(labels or {}),
    }
    return obj(
        "v1",
        "Node",
        name,
        labels=labels,
        spec=spec,
        status={
            "allocatable": allocatable,
            "capacity": {**allocatable, **(capacity or {})},
            "conditions": [
                {"type": t, "status": s, "lastHeartbeatTime": now, "lastTransitionTime": now}
                for t, s in states.items()
            ],
        },
    )


def nvidia(product: str, mib: int, count: int, **more: str) -> dict[str, str]:
    """Labels in the style of NVIDIA's GPU feature discovery."""
    labels = {"gpu.product": product, "gpu.memory": str(mib), "gpu.count": str(count), **more}
    return {f"nvidia.com/{k}": v for k, v in labels.items()}


def container(
    name: str,
    cpu: str | None = None,
    memory: str | None = None,
    extra: Mapping[str, str] | None = None,
    **fields: object,
) -> Object:
    requests = {k: v for k, v in {"cpu": cpu, "memory": memory, **(extra or {})}.items() if v}
    limits = {k: v for k, v in requests.items() if "/" in k}  # extended resources need limit == request
    return {"name": name, "image": _IMAGE, "resources": {"requests": requests, "limits": limits}, **fields}


def pod(
    name: str,
    namespace: str,
    on: str | None,
    cpu: str | None = None,
    memory: str | None = None,
    extra: Mapping[str, str] | None = None,
    **spec: object,
) -> Object:
    spec.setdefault("containers", [container("main", cpu, memory, extra)])
    if on:
        spec["nodeName"] = on
    return obj("v1", "Pod", name, namespace, spec={"restartPolicy": "Never", **spec})
