"""The kinds of object that make pods, and where each keeps its pod templates."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from nodetop.collect.kubernetes.shapes import Object, at

# On a job or a pod, it names a Kueue LocalQueue.
QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


class Kind(NamedTuple):
    version: str
    resource: str  # As `kubectl auth can-i` and a quota's count/ name it.
    name_label: str  # The label that gives each pod the name of its maker.


KINDS = {
    "Job": Kind("batch/v1", "jobs.batch", "batch.kubernetes.io/job-name"),
    "PyTorchJob": Kind("kubeflow.org/v1", "pytorchjobs.kubeflow.org", "training.kubeflow.org/job-name"),
    "JobSet": Kind("jobset.x-k8s.io/v1alpha2", "jobsets.jobset.x-k8s.io", "jobset.sigs.k8s.io/jobset-name"),
}


@dataclass
class PodSet:
    """One template, and how many pods of it run at once. Both mappings are parts of the job itself."""

    name: str
    holder: Object  # It has `template`.
    job_spec: Object | None = None  # Where `parallelism` is, for pods that a Job makes.
    replicated: Object | None = None  # Where `replicas` is.

    @property
    def replicas(self) -> int:
        return 1 if self.replicated is None else int(self.replicated.get("replicas", 1))

    @property
    def _parallelism(self) -> int:
        spec = self.job_spec or {}
        parallelism: int = spec.get("parallelism", 1)
        return min(parallelism, int(spec.get("completions", parallelism)))

    @property
    def count(self) -> int:
        return self.replicas * self._parallelism

    def resize(self, count: int) -> None:
        if self.replicated is not None:
            is_whole_jobs = count % self._parallelism == 0
            self.replicated["replicas"] = count // self._parallelism if is_whole_jobs else 1
            if is_whole_jobs:
                return
        assert self.job_spec is not None
        self.job_spec["parallelism"] = count
        if "completions" in self.job_spec:
            self.job_spec["completions"] = max(self.job_spec["completions"], count)


def kind_of(job: Object) -> str:
    return str(job.get("kind", "Job"))


def pod_sets(job: Object) -> Iterator[PodSet]:
    """In the order in which Kueue gives them quota."""
    spec = job["spec"]
    if kind_of(job) == "PyTorchJob":
        for role, holder in sorted(spec.get("pytorchReplicaSpecs", {}).items()):
            yield PodSet(role, holder, replicated=holder)
    elif kind_of(job) == "JobSet":
        for item in spec.get("replicatedJobs", []):
            holder = item.setdefault("template", {}).setdefault("spec", {})
            yield PodSet(item.get("name", ""), holder, holder, item)
    else:
        yield PodSet("main", spec, spec)


def run_policy(job: Object) -> Object:
    """The mapping that has `suspend` and `managedBy`."""
    policy: Object = (at(job, "spec", "runPolicy") or {}) if kind_of(job) == "PyTorchJob" else job["spec"]
    return policy


def objects_made(job: Object) -> dict[str, int]:
    """What it adds to a quota's counts of objects, apart from pods."""
    made = {f"count/{KINDS[kind_of(job)].resource}": 1}
    if kind_of(job) == "JobSet":
        made["count/jobs.batch"] = sum(each.replicas for each in pod_sets(job))
    return made
