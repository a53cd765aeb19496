"""Pod and Job manifests, which are Kubernetes's job scripts."""

import re
from typing import Any

from nodetop.collect.kubernetes import pods
from nodetop.collect.kubernetes.documents import documents, flatten
from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import KEPT, NEW_JOB, NEW_POD, PRIVATE, Object, at, pick
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.units import LARGEST_COUNT
from nodetop.errors import UsageError

MAX_VALUES = 100_000
MAX_DEPTH = 50
MAX_PODS = 100_000
RESTART_POLICIES = ("Always", "OnFailure", "Never")
_NAME = re.compile(r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VERSIONS = {"Pod": "v1", "Job": "batch/v1", "CronJob": "batch/v1"}
_FIELDS = {"apiVersion", "kind", "metadata", "spec", "status"}
_CLAIM_KINDS = ("ResourceClaim", "ResourceClaimTemplate", "PersistentVolumeClaim")


def _without_nulls(value: Any, depth: int = 0) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if isinstance(value, dict):
        return {key: _without_nulls(item, depth + 1) for key, item in value.items() if item is not None}
    return [_without_nulls(item, depth + 1) for item in value] if isinstance(value, list) else value


def _metadata(item: Object) -> Object:
    metadata: Object = pick(item.get("metadata", {}), NEW_POD["metadata"])
    if not _NAME.fullmatch(metadata.get("name") or "unnamed"):
        raise ValueError(f"the name {metadata['name'][:60]!r} may hold only a-z, 0-9, and inner - and .")
    metadata.get("annotations", {}).pop(_LAST_APPLIED, None)
    return metadata


def _check_quantities(holder: Object) -> None:
    given = holder.get("resources", {})
    if unknown := given.keys() - {"requests", "limits", "claims"}:
        raise ValueError(f"resources has requests and limits, and no field {min(unknown)}")
    for name, quantity in (*given.get("requests", {}).items(), *given.get("limits", {}).items()):
        value = amount(name, quantity)
        if value is None:
            raise ValueError(f"{name}: {str(quantity)[:40]!r} is not a quantity such as 2, 500m or 4Gi")
        if "/" in name and (value >= 2**20 or amount("cpu", quantity) != value * 1000):
            raise ValueError(f"{name}: {quantity} is not a whole number of devices")


def checked_pod(document: Object) -> Object:
    """A pod's metadata and spec, fit to be read without further checks. Raises ValueError."""
    document = _without_nulls(document)
    pick(document, NEW_POD)
    spec = document.get("spec", {})
    if not spec.get("containers"):
        raise ValueError("the pod has no containers")
    if not 0 < spec.get("activeDeadlineSeconds", 1) <= LARGEST_COUNT:
        raise ValueError(f"activeDeadlineSeconds must be from 1 to {LARGEST_COUNT}")
    if spec.get("restartPolicy", "Always") not in RESTART_POLICIES:
        raise ValueError(f"restartPolicy must be one of {', '.join(RESTART_POLICIES)}")
    _check_quantities(spec)
    for container in pods.containers(spec):
        if not (container.get("name") and container.get("image")):
            raise ValueError("each container needs a name and an image")
        _check_quantities(container)
        for key in PRIVATE:
            container.pop(key, None)
    if (
        None in pods.requests({"spec": spec}).values()
        or max(filter(None, pods.asked(spec).values()), default=0) >= 2**60
    ):
        raise ValueError("the pod's requests or overhead are not usable quantities")
    return {"metadata": _metadata(document), "spec": spec}


def checked_job(document: Object) -> Object:
    """What is kept of a Job besides its template. Raises ValueError."""
    pick(document, NEW_JOB)
    spec = document.get("spec") or {}
    return {"metadata": _metadata(document), "spec": {key: spec[key] for key in spec if key != "template"}}


def _job(document: Object) -> Workload:
    document = _without_nulls(document)
    job, spec = checked_job(document), document.get("spec", {})
    pod = checked_pod(spec.get("template", {}))
    if pod["spec"].get("restartPolicy") not in ("Never", "OnFailure"):
        raise ValueError("a Job's template needs restartPolicy Never or OnFailure")
    count = min(spec.get("parallelism", 1), spec.get("completions", MAX_PODS + 1))
    if not 0 < count <= MAX_PODS:
        raise ValueError(f"a Job's parallelism and completions must be from 1 to {MAX_PODS:,}")
    return Workload(pod, count, job)


def _workload(objects: list[Object]) -> Workload:
    runnable = [item for item in objects if item["kind"] in _VERSIONS]
    if len(runnable) != 1:
        kinds = ", ".join(item["kind"][:40] or "an object with no kind" for item in objects[:5]) or "nothing"
        raise ValueError(f"it must hold exactly one Pod, Job or CronJob, and holds {kinds}")
    item = runnable[0]
    version = _VERSIONS[item["kind"]]
    if item.get("apiVersion", version) != version:
        raise ValueError(f"a {item['kind']} needs apiVersion {version}")
    if unknown := item.keys() - _FIELDS:
        raise ValueError(f"a {item['kind']} has no field {min(unknown)}; check its indentation")
    if item["kind"] == "CronJob":
        pick(item, {"spec": {"jobTemplate": {}}})
        item = {**(at(item, "spec", "jobTemplate") or {}), "kind": "Job", "metadata": item.get("metadata")}
    workload = Workload(checked_pod(item)) if item["kind"] == "Pod" else _job(item)
    workload.claims = [
        {"kind": item["kind"], **pick(item, KEPT[item["kind"]])}
        for item in objects
        if item["kind"] in _CLAIM_KINDS
    ]
    return workload


def read_manifest(text: str) -> Workload:
    try:
        return _workload(flatten(documents(text, MAX_VALUES)))
    except ValueError as error:
        raise UsageError(f"cannot read the manifest: {str(error)[:200]}") from None
