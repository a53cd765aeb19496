"""What Kueue and then the scheduler really do with a job. The lab plays the kubelets and the missing operators."""

import json
import secrets
import time
from collections.abc import Iterator
from random import Random

from tests.labs.common.definition import Truth
from tests.labs.common.errors import LabError
from tests.labs.common.waiting import wait_for
from tests.labs.kubernetes.cluster import Kubernetes, ruling
from tests.labs.kubernetes.kueue import draws
from tests.labs.kubernetes.kueue.api import KUEUE, Api
from tests.labs.kubernetes.kueue.site import CANARY
from tests.labs.kubernetes.objects import Object, container, obj

_MAKERS = {
    "Job": "batch.kubernetes.io/job-name",
    "PyTorchJob": "training.kubeflow.org/job-name",
    "JobSet": "jobset.sigs.k8s.io/jobset-name",
}
_GATE = "kueue.x-k8s.io/admission"
_PATIENCE = 240
# Kueue gathers the Workloads that it will try again for a second.
_REQUEUE_SECONDS = 1.1


def _name(item: Object) -> str:
    """That of the job which it is, or belongs to. Names are unique across the lab's namespaces."""
    metadata = item["metadata"]
    names = [metadata.get("labels", {}).get(label) for label in _MAKERS.values()]
    owners = [owner["name"] for owner in metadata.get("ownerReferences", [])]
    return str(next(filter(None, [*names, *owners, metadata["name"]])))


def _condition(workload: Object, name: str) -> Object:
    return next(
        (each for each in workload.get("status", {}).get("conditions", []) if each["type"] == name), {}
    )


def _is_admitted(workload: Object) -> bool:
    return _condition(workload, "Admitted").get("status") == "True"


def _is_stopped(job: Object) -> bool:
    spec = job["spec"]
    return bool(
        spec.get("runPolicy", spec).get("suspend") or {"name": _GATE} in spec.get("schedulingGates", [])
    )


def _templates(job: Object) -> Iterator[Object]:
    """One for each pod that it runs at once."""
    spec = job["spec"]
    if job["kind"] == "Job":
        yield from [spec["template"]] * spec["parallelism"]
    for role in spec.get("pytorchReplicaSpecs", {}).values():
        yield from [role["template"]] * role["replicas"]
    for part in spec.get("replicatedJobs", []):
        inner = part["template"]["spec"]
        yield from [inner["template"]] * part["replicas"] * inner["parallelism"]


class Scene:
    def __init__(self, cluster: Kubernetes) -> None:
        self._cluster, self._api = cluster, Api(cluster)
        self._refusals: dict[str, str] = {}

    def _pass_a_cycle(self) -> None:
        sets = [{"name": "main", "count": 1, "template": {"spec": {"containers": [container("main", "1m")]}}}]
        canary = obj(
            KUEUE,
            "Workload",
            f"canary-{secrets.token_hex(4)}",
            CANARY,
            spec={"queueName": CANARY, "podSets": sets},
        )
        self._api.create(canary)
        wait_for("a cycle of Kueue", lambda: _is_admitted(self._api.get(canary)), _PATIENCE)
        self._api.delete(canary)

    def _operate(self, job: Object, pods: list[Object]) -> None:
        name, namespace = job["metadata"]["name"], job["metadata"]["namespace"]
        if _is_stopped(job):
            for pod in pods:
                self._api.delete(pod)
            return
        owner = {key: job[key] for key in ("apiVersion", "kind")} | {
            "name": name,
            "uid": job["metadata"]["uid"],
        }
        made = {pod["metadata"]["name"] for pod in pods}
        self._refusals.pop(name, None)
        for number, template in enumerate(_templates(job)):
            pod = obj(
                "v1",
                "Pod",
                f"{name}-{number}",
                namespace,
                {_MAKERS[job["kind"]]: name},
                spec=template["spec"],
            )
            pod["metadata"]["ownerReferences"] = [owner | {"controller": True}]
            if pod["metadata"]["name"] not in made and (refusal := self._api.try_create(pod)):
                self._refusals[name] = refusal

    def _has_settled(self, job: Object, workload: Object | None, pods: list[Object]) -> bool:
        if _is_stopped(job):
            is_idle = job["kind"] == "Pod" or not pods
            return (
                is_idle
                and workload is not None
                and _condition(workload, "QuotaReserved").get("status") != "True"
            )
        rulings = list(map(ruling, pods))
        if len(pods) < len(list(_templates(job))) and not self._refusal(job):
            return False
        return all(each and "not yet" not in each.message for each in rulings)

    def _refusal(self, job: Object) -> str | None:
        """Why a pod of the job could not be created."""
        events = self._api.items(
            "Event", f"involvedObject.uid%3D{job['metadata']['uid']},reason%3DFailedCreate"
        )
        return events[0]["message"] if events else self._refusals.get(job["metadata"]["name"])

    def _step(self) -> list[object] | None:
        """Do what the missing programs would. Returns the state, once nothing is left to do."""
        pods, is_settled = self._api.items("Pod"), True
        workloads = {
            _name(item): item
            for item in self._api.items("Workload")
            if item["metadata"]["namespace"] != CANARY
        }
        for pod in pods:
            if pod["metadata"].get("deletionTimestamp"):
                self._api.delete(pod)
                is_settled = False
        bare = [pod for pod in pods if not pod["metadata"].get("ownerReferences")]
        for job in (*bare, *(job for kind in _MAKERS for job in self._api.items(kind))):
            own = [pod for pod in pods if _name(pod) == job["metadata"]["name"]]
            if job["kind"] in ("PyTorchJob", "JobSet"):
                self._operate(job, own)
            is_settled &= self._has_settled(job, workloads.get(job["metadata"]["name"]), own)
        names = {pod["metadata"]["name"] for pod in pods}
        for claim in self._api.items("ResourceClaim"):
            if _name(claim) not in names:
                self._api.delete(claim)
                is_settled = False
        if not is_settled or any(
            _condition(each, "Evicted").get("status") == "True" and _is_admitted(each)
            for each in workloads.values()
        ):
            return None
        usage = [
            item["status"].get("flavorsReservation")
            for item in self._api.items("ClusterQueue")
            if item["metadata"]["name"] != CANARY
        ]
        usage += [item["status"].get("used") for item in self._api.items("ResourceQuota")]
        placed = sorted((pod["metadata"]["name"], pod["spec"].get("nodeName", "")) for pod in pods)
        return [placed, sorted((name, _is_admitted(item)) for name, item in workloads.items()), usage]

    def settle(self) -> list[object]:
        """The state, once two more cycles of Kueue leave it as it is."""
        for _ in range(30):
            before = wait_for("the jobs to settle", self._step, _PATIENCE)
            time.sleep(_REQUEUE_SECONDS)
            self._pass_a_cycle()
            self._pass_a_cycle()
            if self._step() == before:
                return before
        raise LabError("the scene does not settle")

    def _remove(self, kinds: tuple[str, ...], name: str | None = None) -> None:
        def are_gone() -> bool:
            left = [
                item
                for kind in kinds
                for item in self._api.items(kind)
                if name in (None, _name(item)) and item["metadata"]["name"] != CANARY
            ]
            for item in left:
                self._api.delete(item)
            return not left

        wait_for("objects to go", are_gone, _PATIENCE)

    def draw(self, seed: int) -> None:
        random = Random(f"scene {seed}")
        queues = draws.queues(random)
        self.build(
            queues, [draws.job(random, f"standing-{number}") for number in range(random.randint(3, 10))]
        )

    def build(self, queues: list[Object], jobs: list[Object], *, in_order: bool = False) -> None:
        """Replace the queues and the standing jobs."""
        self._remove((*_MAKERS, "Pod", "Workload", "ResourceClaim"))
        self._remove(("LocalQueue", "ClusterQueue", "Cohort"))
        for item in queues:
            self._api.create(item)
        wait_for(
            "the queues",
            lambda: all(item.get("status", {}).get("conditions") for item in self._api.items("LocalQueue")),
            _PATIENCE,
        )
        for job in jobs:
            self._api.try_create(job)
            if in_order:
                self.settle()
        self.settle()
        for pod in self._api.items("Pod"):
            if pod["spec"].get("nodeName"):
                self._api.report_running(pod)

    def submit(self, user: str, namespace: str, manifest: str) -> Truth:
        """Create the job as the user, see what becomes of it, and delete it."""
        done = self._cluster.call(
            "kubectl",
            "create",
            "-o",
            "json",
            "-n",
            namespace,
            "-f",
            "-",
            user=user,
            check=False,
            stdin=manifest,
        )
        if done.returncode:
            return Truth(outcome="rejected", reason=done.stderr.strip(), stderr=done.stderr, nodes=[])
        job = json.loads(done.stdout)
        name = job["metadata"]["name"]
        try:
            self.settle()
            job = self._api.get(job)
            rulings = [
                found for pod in self._api.items("Pod") if _name(pod) == name and (found := ruling(pod))
            ]
            reasons = [each.message for each in rulings if not each.node]
            if _is_stopped(job):
                workload = next(item for item in self._api.items("Workload") if _name(item) == name)
                reasons = [
                    f"Kueue: {_condition(workload, 'QuotaReserved').get('message', 'not yet looked at')}"
                ]
            elif len(rulings) < len(list(_templates(job))):
                reasons.append(self._refusal(job) or "")
        finally:
            self._remove((*_MAKERS, "Pod", "Workload"), name)
        nodes = sorted(each.node for each in rulings if each.node)
        return Truth(
            outcome="pending" if reasons else "started",
            reason="; ".join(reasons[:1]),
            stderr=done.stderr,
            nodes=nodes,
        )
