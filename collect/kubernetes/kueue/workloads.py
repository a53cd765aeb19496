"""Workloads: what an admitted one holds, and a waiting one as a row of `jobs`."""

from collections import Counter

from nodetop.collect.kubernetes import controllers, flags, jobs, kueue, pods
from nodetop.collect.kubernetes.kueue.cohorts import Key
from nodetop.collect.kubernetes.listings import instant, namespace_of
from nodetop.collect.kubernetes.manifests import MAX_PODS, of_job
from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.workload import known
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.units import LARGEST_COUNT

_PLAIN_REASONS = {
    "Pending": "Kueue has not admitted it yet",
    kueue.RESERVED: "it has its quota, and waits for Kueue's admission checks",
    kueue.DEACTIVATED: "its Workload is deactivated, and waits until spec.active is set to true",
}
# With blockAdmission, which only Kueue's own configuration shows.
_BLOCKED = "waiting for all admitted workloads"


def condition(item: Object, name: str) -> Object:
    return next((each for each in at(item, "status", "conditions") or [] if each.get("type") == name), {})


def _is(workload: Object, name: str) -> bool:
    return condition(workload, name).get("status") == "True"


def _owner(workload: Object) -> Object:
    """A group of pods has several, and goes by the Workload's name."""
    owners = workload["metadata"].get("ownerReferences", [])
    return owners[0] if len(owners) == 1 and owners[0].get("name") else {"name": workload["metadata"]["name"]}


def job_id(workload: Object) -> str:
    return f"{namespace_of(workload)}/{_owner(workload)['name']}"


def priority(workload: Object) -> int:
    return max(min(int(at(workload, "spec", "priority") or 0), LARGEST_COUNT), -LARGEST_COUNT)


def quota_held(workload: Object) -> Counter[tuple[str, Key]]:
    """By ClusterQueue, flavor and resource."""
    admission = {} if _is(workload, "Finished") else at(workload, "status", "admission") or {}
    held: Counter[tuple[str, Key]] = Counter()
    for each in admission.get("podSetAssignments", []):
        for resource, flavor in each.get("flavors", {}).items():
            used = amount(resource, at(each, "resourceUsage", resource)) or 0
            held[admission.get("clusterQueue", ""), (flavor, resource)] += used
    return +held


def _as_job(workload: Object) -> Object:
    """A job with its pod sets: a Job, a PyTorchJob or, for any other kind, a JobSet."""
    sets = {
        each.get("name", "main"): (each.get("count", 1), {"metadata": {}} | each["template"])
        for each in at(workload, "spec", "podSets") or []
        if at(each, "template", "spec", "containers") and 0 < each.get("count", 1) <= MAX_PODS
    }
    labels = {controllers.QUEUE_LABEL: at(workload, "spec", "queueName") or ""}
    job: Object = {"metadata": {"name": _owner(workload)["name"], "labels": labels}}
    if _owner(workload).get("kind") == "PyTorchJob":
        roles = {name.title(): {"replicas": count, "template": pod} for name, (count, pod) in sets.items()}
        return job | {"kind": "PyTorchJob", "spec": {"pytorchReplicaSpecs": roles}}
    specs = {name: {"parallelism": count, "template": pod} for name, (count, pod) in sets.items()}
    if len(specs) == 1:
        return job | {"spec": specs.popitem()[1]}
    replicated = [{"name": name, "template": {"spec": spec}} for name, spec in specs.items()]
    return job | {"kind": "JobSet", "spec": {"replicatedJobs": replicated}}


def _waiting(workload: Object, queue: str, cluster_queue: str | None) -> Row:
    state = "Pending"
    if at(workload, "spec", "active") is False:
        state = kueue.DEACTIVATED
    elif _is(workload, "QuotaReserved"):
        state = kueue.RESERVED
    is_queued = (
        cluster_queue and state == "Pending" and not at(workload, "status", "requeueState", "requeueAt")
    )
    return {
        "state": "held" if state == kueue.DEACTIVATED else "pending",
        "scheduler_state": state,
        "queue": queue,
        "priority": priority(workload),
        "reason": condition(workload, "QuotaReserved").get("message"),
        "reason_plain": _PLAIN_REASONS[state],
        "traits": [kueue.queued_trait(cluster_queue or "")] if is_queued else [],
    }


def _new_row(workload: Object) -> Row:
    job, total = _as_job(workload), pods.Amounts()
    sets = list(controllers.pod_sets(job))
    for each in sets:
        held = known(pods.requests(each.holder["template"])) | {"pods": 1}
        pods.add(total, {name: value * each.count for name, value in held.items()})
    written = flags.of_waiting(of_job(job), job_id(workload)) if sets else []
    return {
        "job_id": job_id(workload),
        "other_id": _owner(workload)["name"],
        "name": _owner(workload)["name"],
        "node_count": 1 if total.get("pods") == 1 else None,
        "submitted_at": instant(workload["metadata"].get("creationTimestamp")),
        "resources": jobs.other_resources(total),
        "flags": written,
        **jobs.share_of(total),
    }


def add(rows: Rows, listed: list[Object], serving: dict[str, str | None]) -> None:
    """`serving` has each local queue's ClusterQueue, or None if its Workloads do not reach one."""
    by_id = {row["job_id"]: row for row in rows.tables["jobs"]}
    admitted = {}
    for workload in (each for each in listed if not _is(each, "Finished")):
        queue = f"{namespace_of(workload)}/{at(workload, 'spec', 'queueName') or ''}".rstrip("/")
        if _is(workload, "Admitted"):
            admitted[job_id(workload)] = queue
            continue
        if job_id(workload) not in by_id:
            by_id[job_id(workload)] = rows.add("jobs", **_new_row(workload))
        by_id[job_id(workload)] |= _waiting(workload, queue, serving.get(queue))
        if _BLOCKED in condition(workload, "QuotaReserved").get("message", ""):
            detail = "Kueue admits nothing until the pods of every admitted Workload are ready"
            for name in serving:
                rows.gap("config", "hidden", detail, prevents_start=True, queue=name)
    _move_pods(rows, {name: queue for name, queue in admitted.items() if queue in serving})


def _move_pods(rows: Rows, admitted: dict[str, str]) -> None:
    """A pod is in the local queue that admitted it, or its maker."""
    keys = {kind.name_label for kind in controllers.KINDS.values()}
    for row in rows.tables["jobs"] if admitted else ():
        labels = (label.partition("=") for label in row.get("labels", []))
        names = [row["job_id"], *(f"{row['queue']}/{value}" for key, _, value in labels if key in keys)]
        row["queue"] = next(filter(None, map(admitted.get, names)), row["queue"])
