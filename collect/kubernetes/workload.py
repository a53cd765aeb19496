"""The pods that a request stands for, and how they map to and from the neutral request.

A request carries its pod in `native`. Where a neutral field differs from that pod, the field wins.
"""

import json
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from nodetop.collect.kubernetes import controllers, matching, pods, resources
from nodetop.collect.kubernetes.matching import HOSTNAME
from nodetop.collect.kubernetes.quantities import written
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import GROUP_LABEL, Site
from nodetop.collect.request import Demand, Request

DEFAULT_SCHEDULER = "default-scheduler"
NAME = "job"
IMAGE = "busybox"
_NATIVE = "workload"
_UNNAMED = "not-yet-named"


@dataclass
class Workload:
    pod: Object
    count: int = 1
    job: Object | None = None  # The Job, PyTorchJob or JobSet that makes the pods, less this one's template.
    is_existing: bool = False  # Whether the pod is already in the cluster, waiting.
    waiting_as: str | None = None  # The id of the waiting pod or Workload that this is.
    claims: list[Object] = field(default_factory=list)  # Claims and their templates from the same manifest.

    @property
    def spec(self) -> Object:
        spec: Object = self.pod["spec"]
        return spec

    @property
    def labels(self) -> dict[str, str]:
        return at(self.pod, "metadata", "labels") or {}

    @property
    def final_labels(self) -> dict[str, str]:
        """With those that a Job gives its pods. The values that the server picks match no other pod's."""
        if not self.job:
            return self.labels
        name = at(self.job, "metadata", "name") or _UNNAMED
        if self.kind != "Job":
            return {controllers.KINDS[self.kind].name_label: name} | self.labels
        added = {"job-name": name, "controller-uid": _UNNAMED}
        return added | {f"batch.kubernetes.io/{key}": value for key, value in added.items()} | self.labels

    @property
    def kind(self) -> str:
        return controllers.kind_of(self.job) if self.job else "Pod"

    @property
    def top_labels(self) -> dict[str, str]:
        """Those of the object that is submitted."""
        return at(self.job or self.pod, "metadata", "labels") or {}

    def sets(self) -> list["Workload"]:
        """The pods of each template. This one, which has the largest, is among them."""
        if not self.job:
            return [self]
        return [
            replace(self, pod=each.holder["template"], count=each.count)
            if "template" in each.holder
            else self
            for each in controllers.pod_sets(self.job)
            if each.count
        ]

    def pod_manifest(self) -> Object:
        """One of the pods. Only a lone one keeps its name."""
        metadata = dict(self.pod["metadata"])
        if self.job or self.count > 1:
            metadata.pop("name", None)
        return {"apiVersion": "v1", "kind": "Pod", "metadata": _named(metadata), "spec": self.spec}

    def job_manifest(self) -> Object:
        assert self.job is not None
        job = deepcopy(self.job)
        own = next(each for each in controllers.pod_sets(job) if "template" not in each.holder)
        own.holder["template"] = self.pod
        own.resize(self.count)
        version = controllers.KINDS[self.kind].version
        return {
            "apiVersion": version,
            "kind": self.kind,
            "metadata": _named(job["metadata"]),
            "spec": job["spec"],
        }

    def brings(self, kind: str, name: str) -> Object | None:
        """The claim of this name from the same manifest."""
        return next(
            (item for item in self.claims if (item["kind"], at(item, "metadata", "name")) == (kind, name)),
            None,
        )

    def terms(self, side: str) -> list[Object]:
        """The required terms of `podAffinity` or `podAntiAffinity`."""
        terms = at(self.spec, "affinity", side, REQUIRED) or []
        return [matching.with_own_keys(term, self.final_labels) for term in terms]

    def own_terms(self, side: str) -> list[Object]:
        """Those that these pods have towards each other."""
        labels = self.final_labels
        return [term for term in self.terms(side) if matching.selects(term.get("labelSelector"), labels)]

    @property
    def is_apart(self) -> bool:
        """Whether no two of the pods can share a node."""
        return bool(self.own_terms("podAntiAffinity") or pods.host_ports(self.spec))


def _named(metadata: Object) -> Object:
    return metadata if metadata.get("name") else {"generateName": f"{NAME}-", **metadata}


def plain_pod() -> Object:
    return {
        "metadata": {"generateName": f"{NAME}-", "labels": {"run": NAME}},
        "spec": {"restartPolicy": "Never", "containers": [{"name": NAME, "image": IMAGE}]},
    }


def sized(request: Request, workload: Workload, count: int, needs: dict[str, int]) -> Request:
    """The request with these amounts for each pod, by Kubernetes's names."""
    rest = {name: value for name, value in needs.items() if value}
    cpus, memory = rest.pop("cpu", 0) / 1000, rest.pop("memory", None)
    kind = next(filter(resources.is_accelerator, rest), None)
    gpus = rest.pop(kind, 0) if kind else 0
    is_packed = count > 1 and not workload.is_apart
    each = "per_task" if is_packed else "per_node"
    return replace(
        request,
        nodes=None if is_packed else count,
        tasks=count if is_packed else None,
        cpus_per_task=cpus,
        memory_per_node_bytes=None if is_packed else memory,
        memory_per_task_bytes=memory if is_packed else None,
        accelerators_per_node=0 if is_packed else gpus,
        accelerators_per_task=gpus if is_packed else 0,
        accelerator_kind=kind,
        demands=tuple(Demand(resources.neutral_name(name), **{each: value}) for name, value in rest.items()),
        walltime_seconds=workload.spec.get("activeDeadlineSeconds"),
        qos=workload.spec.get("priorityClassName") or None,
    )


def known(amounts: pods.Amounts) -> dict[str, int]:
    return {name: value for name, value in amounts.items() if value is not None}


def to_request(workload: Workload, queue: str | None) -> Request:
    native = {_NATIVE: json.dumps(vars(workload))}
    request = Request(queues=(queue,) if queue else (), native=native)
    return sized(request, workload, workload.count, known(pods.asked(workload.spec)))


def _set(holder: Object, resource: str, value: int, *, with_limit: bool = False) -> None:
    """Change one request. A limit follows if it was equal to the request, or would fall below it."""
    request, limit = (pods.own(holder, side).get(resource) for side in ("requests", "limits"))
    given = holder.setdefault("resources", {})
    must_follow = with_limit or "/" in resource or (limit is not None and (limit == request or limit < value))
    for side in ("requests", "limits") if must_follow else ("requests",):
        if value:
            given.setdefault(side, {})[resource] = written(resource, value)
        else:
            given.get(side, {}).pop(resource, None)


def _resize(spec: Object, resource: str, value: int, *, with_limit: bool) -> None:
    """Make the pod ask for this much. The largest container takes the difference, then the next."""

    def of(holder: Object) -> int:
        return pods.own(holder, "requests").get(resource) or 0

    if value == (pods.asked(spec).get(resource) or 0):
        return
    if of(spec):
        _set(spec, resource, value)
        if value >= (pods.of_containers(spec, "requests").get(resource) or 0):
            return
    sidecars = list(filter(pods.is_sidecar, spec.get("initContainers", [])))
    lasting = sorted([*spec["containers"], *sidecars], key=of, reverse=True)
    for container in lasting:
        if change := value - sum(map(of, lasting)):
            _set(container, resource, max(0, of(container) + change), with_limit=with_limit)
    room = value - sum(map(of, sidecars))
    for container in spec.get("initContainers", []):
        if not pods.is_sidecar(container) and of(container) > room:
            _set(container, resource, room)


def _apply_sizes(request: Request, workload: Workload, site: Site, *, is_plain: bool) -> None:
    spec, tasks = workload.spec, request.tasks_per_node or 1
    if request.cpus_per_task is not None or is_plain:
        cpus = 1 if request.cpus_per_task is None else request.cpus_per_task
        _resize(spec, "cpu", round(cpus * tasks * 1000), with_limit=is_plain)
    memory = request.memory_per_node_bytes or request.memory_per_task_bytes
    _resize(spec, "memory", memory or 0, with_limit=is_plain)
    asked = known(pods.asked(spec))
    before = next((name for name, value in asked.items() if value and resources.is_accelerator(name)), None)
    kind = request.accelerator_kind or before or site.gpus[0]
    if before and before != kind and kind not in asked:
        _resize(spec, before, 0, with_limit=True)
    _resize(spec, kind, request.accelerators_per_node or request.accelerators_per_task, with_limit=True)


def _apply_placement(request: Request, spec: Object, site: Site) -> None:
    for text in request.tolerates:
        tolerations = spec.setdefault("tolerations", [])
        tolerations += [
            item for item in matching.typed_tolerations(text, site.taints) if item not in tolerations
        ]
    named = [
        (names, negated)
        for names, negated in (
            (request.required_nodes, False),
            (request.only_nodes, False),
            (request.excluded_nodes, True),
        )
        if names
    ]
    clauses = tuple(matching.name_clause(names, site.nodes, negated=negated) for names, negated in named)
    if selector := matching.all_of([request.selector or [()], [clauses]]):
        required = _branch(spec, "affinity", "nodeAffinity", REQUIRED)
        required["nodeSelectorTerms"] = matching.write_terms(selector, required.get("nodeSelectorTerms", []))


def _branch(value: Any, *path: str) -> Object:
    for key in path:
        value = value.setdefault(key, {})
    branch: Object = value
    return branch


def _keep_apart(workload: Workload, site: Site) -> None:
    group = {GROUP_LABEL: site.unused_group}
    _branch(workload.pod, "metadata", "labels").update(group)
    term = {"labelSelector": {"matchLabels": group}, "topologyKey": HOSTNAME}
    _branch(workload.spec, "affinity", "podAntiAffinity").setdefault(REQUIRED, []).append(term)


def workload_of(request: Request, site: Site) -> Workload:
    """A new copy of the pods that the request means."""
    stored = request.native.get(_NATIVE)
    workload = Workload(**json.loads(stored)) if stored else Workload(plain_pod())
    workload.count = request.nodes or request.tasks or 1
    _apply_sizes(request, workload, site, is_plain=not stored)
    for key, value in (
        ("activeDeadlineSeconds", request.walltime_seconds),
        ("priorityClassName", request.qos),
    ):
        if value and value != workload.spec.get(key):
            for each in workload.sets():
                each.spec[key] = value
    for each in workload.sets():
        _apply_placement(request, each.spec, site)
    local_queue = "".join(request.queues[:1]).partition("/")[2]
    if not (local_queue or stored) and site.find("localqueues", "default", site.namespace_for(request)):
        local_queue = "default"
    if local_queue:
        # Kueue takes Jobs on every cluster, and bare pods only where it is set up to.
        workload.job = workload.job if stored else {"metadata": {}, "spec": {}}
        _branch(workload.job or workload.pod, "metadata", "labels")[controllers.QUEUE_LABEL] = local_queue
    if (request.nodes or 1) > 1 and not workload.is_apart:
        _keep_apart(workload, site)
    if stored and json.loads(stored) != vars(workload):
        workload.is_existing, workload.waiting_as = False, None
    return workload
