"""Manifests of pods and jobs, which are Kubernetes's job scripts."""

import re
from typing import Any

from nodetop.collect.kubernetes import controllers, pods, resources
from nodetop.collect.kubernetes.documents import documents, flatten
from nodetop.collect.kubernetes.new_shapes import NEW_JOBS, NEW_POD, PRIVATE
from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import KEPT, Object, at, pick
from nodetop.collect.kubernetes.workload import Workload, known
from nodetop.collect.units import LARGEST_COUNT
from nodetop.errors import UsageError

MAX_VALUES = 100_000
MAX_DEPTH = 50
MAX_PODS = 100_000
MAX_TEMPLATES = 50
RESTART_POLICIES = ("Always", "OnFailure", "Never")
_NAME = re.compile(r"[a-z0-9](?:[-.a-z0-9]{0,251}[a-z0-9])?")
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_VERSIONS = {"Pod": "v1", "CronJob": "batch/v1"} | {
    name: kind.version for name, kind in controllers.KINDS.items()
}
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


def _checked_sets(job: Object) -> list[controllers.PodSet]:
    """Check every template of the job, and leave only what is kept of each. Raises ValueError."""
    sets = list(controllers.pod_sets(job))
    for each in sets:
        if not 0 <= each.count <= MAX_PODS or each.replicas < 0:
            raise ValueError(
                f"parallelism, completions and replicas must come to between 1 and {MAX_PODS:,} pods"
            )
        if "template" in each.holder:
            each.holder["template"] = checked_pod(each.holder["template"])
    if len(sets) > MAX_TEMPLATES:
        raise ValueError(f"a job may have {MAX_TEMPLATES} pod templates at most")
    return sets


def _kept_job(document: Object) -> Object:
    document = _without_nulls(document)
    kind = str(document.get("kind", "Job"))
    if kind not in NEW_JOBS:
        raise ValueError(f"{kind[:40]} is not one of {', '.join(NEW_JOBS)}")
    pick(document, NEW_JOBS[kind])
    return {
        **({} if kind == "Job" else {"kind": kind}),
        "metadata": _metadata(document),
        "spec": document.get("spec", {}),
    }


def checked_job(document: Object) -> Object:
    """A job with all its templates but the one that the flags describe. Raises ValueError."""
    job = _kept_job(document)
    bare = [each for each in _checked_sets(job) if "template" not in each.holder]
    if len(bare) != 1 or not bare[0].count:
        raise ValueError("its job must lack exactly one pod template")
    return job


def _size(each: controllers.PodSet) -> tuple[int, ...]:
    asked = known(pods.asked(each.holder["template"]["spec"]))
    gpus = sum(value for name, value in asked.items() if resources.is_accelerator(name))
    return each.count > 0, gpus, asked.get("cpu", 0), asked.get("memory", 0), each.count


def of_job(job: Object) -> Workload:
    """The template with the largest pods is taken out of the job: it is the one that flags and fixes change."""
    main = max(controllers.pod_sets(job), key=_size)
    return Workload(main.holder.pop("template"), main.count, job)


def _job(document: Object) -> Workload:
    job = _kept_job(document)
    sets = _checked_sets(job)
    if not all("template" in each.holder for each in sets) or not sets:
        raise ValueError("the pod has no containers")
    if not any(each.count for each in sets):
        raise ValueError(f"parallelism, completions and replicas must be from 1 to {MAX_PODS:,}")
    workload = of_job(job)
    if workload.kind == "Job" and workload.spec.get("restartPolicy") not in ("Never", "OnFailure"):
        raise ValueError("a Job's template needs restartPolicy Never or OnFailure")
    return workload


def _workload(objects: list[Object]) -> Workload:
    runnable = [item for item in objects if item["kind"] in _VERSIONS]
    if len(runnable) != 1:
        kinds = ", ".join(item["kind"][:40] or "an object with no kind" for item in objects[:5]) or "nothing"
        raise ValueError(
            f"it must hold exactly one Pod, Job, CronJob, PyTorchJob or JobSet, and holds {kinds}"
        )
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
