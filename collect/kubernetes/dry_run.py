"""The dry run: `auth can-i`, and a server-side `create` whose pod is what gets fitted."""

import re
from collections.abc import Sequence

from nodetop.collect.backend import NO_ANSWER, DryRun
from nodetop.collect.kubernetes import commands, controllers, kueue, placement
from nodetop.collect.kubernetes.documents import documents, flatten
from nodetop.collect.kubernetes.manifests import checked_pod
from nodetop.collect.kubernetes.new_shapes import NEW_JOBS
from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import Object, at, pick
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload, workload_of
from nodetop.collect.record import TIMED_OUT, Output, Query
from nodetop.collect.request import Request

# The first that matches decides.
_CATEGORIES = (
    (r"cannot create resource", "ACCESS_DENIED"),
    (r"(?:exceeded|insufficient|failed) quota", "QUOTA_EXCEEDED"),
    (r"usage per (?:Container|Pod)|limit to request ratio|or equal to \S+ limit", "QUOTA_EXCEEDED"),
    (r"is being terminated", "QUEUE_CLOSED"),
    (r'namespaces "[^"]*" not found', "UNKNOWN_QUEUE"),
    (r"no matches for kind", "POLICY_DENIED"),
    (r"no PriorityClass with name", "INVALID_QOS"),
    (r"does not support dry run|unknown flag", "NOT_SUPPORTED"),
    (r"status unknown for quota|\(Conflict\)|failed calling webhook|\(Unauthorized\)", "UNKNOWN"),
    (
        r"\((?:Forbidden|Invalid|BadRequest|AlreadyExists)\)|is invalid|denied (?:the )?request",
        "POLICY_DENIED",
    ),
    (
        r"onnection .*refused|Unable to connect|\((?:ServiceUnavailable|Timeout|TooManyRequests)\)",
        "CONTROL_PLANE_DOWN",
    ),
)
_PREAMBLE = re.compile(r'^(?:Error from server[^:]*: |error: )(?:error when creating "STDIN": )?')


def queries(request: Request, site: Site) -> list[Query]:
    workload, namespace = workload_of(request, site), site.namespace_for(request)
    if workload.is_existing or workload.waiting_as or not commands.is_name(namespace):
        return []
    scope = ("-n", namespace)
    created = controllers.KINDS[workload.kind].resource if workload.job else "pods"
    found = [
        Query("can-i", ("kubectl", "auth", "can-i", "create", created, *scope), 20),
        commands.dry_create("pod", workload.pod_manifest(), *scope),
    ]
    if workload.job:
        found.append(commands.dry_create("job", workload.job_manifest(), *scope))
    return found


def _refusal(output: Output) -> DryRun:
    lines = [line for line in output.stderr.splitlines() if line.strip() and not line.startswith("Warning:")]
    reason = _PREAMBLE.sub("", " ".join(lines))[:400] or output.failure
    if output.exit_code == TIMED_OUT:
        return DryRun("CONTROL_PLANE_DOWN", reason)
    text = " ".join(lines)
    return DryRun(
        next((name for pattern, name in _CATEGORIES if re.search(pattern, text)), "UNKNOWN"), reason
    )


def _returned(output: Output) -> Object:
    """Raises ValueError."""
    (returned,) = flatten(documents(output.stdout))
    return returned


def _take_rewrites(job: Object, returned: Object) -> None:
    """What a queue manager's webhook does to a job. Raises ValueError."""
    returned = pick(returned, NEW_JOBS[controllers.kind_of(job)])
    if label := at(returned, "metadata", "labels", controllers.QUEUE_LABEL):
        job["metadata"].setdefault("labels", {})[controllers.QUEUE_LABEL] = label
    policy = controllers.run_policy({"kind": controllers.kind_of(job), "spec": returned.get("spec", {})})
    holder = (
        job["spec"].setdefault("runPolicy", {}) if controllers.kind_of(job) == "PyTorchJob" else job["spec"]
    )
    holder |= {key: policy[key] for key in ("suspend", "managedBy") if key in policy}


def _as_jobs_own(pod: Object, template: Object) -> Object:
    """Tested alone, a job's pod may be queued as a bare pod, which the job's real pods are not."""
    labels = {key: value for key, value in pod["metadata"].get("labels", {}).items() if "kueue." not in key}
    pod["metadata"]["labels"] = labels | template["metadata"].get("labels", {})
    pod["spec"]["schedulingGates"] = [
        gate for gate in pod["spec"].get("schedulingGates", []) if gate.get("name") != kueue.GATE
    ]
    return pod


def _accepted(request: Request, workload: Workload, answers: dict[str, Output], site: Site) -> DryRun:
    output, pod = answers["pod"], None
    try:
        pod = checked_pod(_returned(output)) if output.ok else None
        if workload.job:
            output = answers["job"]
            _take_rewrites(workload.job, _returned(output))
            pod = pod and _as_jobs_own(pod, workload.pod)
    except ValueError:
        return DryRun("UNKNOWN", f"{output.title} did not print what it would create")
    return DryRun("OK", admitted=placement.prepared(request, workload, site, is_tested=True, pod=pod))


def read(request: Request, outputs: Sequence[Output], site: Site) -> DryRun:
    answers = {output.question: output for output in outputs}
    if "pod" not in answers:
        return DryRun("NOT_SUPPORTED")
    workload, pod = workload_of(request, site), answers["pod"]
    submitted = answers.get("job", pod)
    if not submitted.ok:
        refusal, can = _refusal(submitted), answers.get("can-i")
        if refusal.category in NO_ANSWER and can and can.exit_code == 1 and can.stdout.startswith("no"):
            refusal = DryRun("ACCESS_DENIED", f"{can.title}: no")
        # A refusal of access is remembered for every request, but this one may hold for only one kind.
        if refusal.category == "ACCESS_DENIED" and site.namespace(site.namespace_for(request)).get("is_open"):
            return DryRun("POLICY_DENIED", refusal.reason)
        return refusal
    if pod.ok:
        return _accepted(request, workload, answers, site)
    # The Job was accepted. Its controller makes the pods, with rights of its own, and tries until it can.
    refusal = _refusal(pod)
    if refusal.category == "ACCESS_DENIED":
        return _accepted(request, workload, answers, site)
    if "exceeded quota" in refusal.reason and not _is_over_whole_quota(refusal.reason):
        return DryRun(refusal.category, refusal.reason, "waits")
    return DryRun(refusal.category, refusal.reason, "stuck")


def _is_over_whole_quota(reason: str) -> bool:
    asked, most = (
        dict(re.findall(r"([^=,\s]+)=([^,\s]+)", match[1]))
        if (match := re.search(rf"{word}: (\S+)", reason))
        else {}
        for word in ("requested", "limited")
    )
    return any(
        (amount("cpu", value) or 0) > (amount("cpu", most.get(key)) or 0) for key, value in asked.items()
    )
