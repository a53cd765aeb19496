"""What makes a pod or a Job invalid in any namespace of any cluster."""

import re
from collections.abc import Iterator

from nodetop.collect.kubernetes import pods
from nodetop.collect.kubernetes.commands import is_name
from nodetop.collect.kubernetes.quantities import amount, is_size, written
from nodetop.collect.kubernetes.shapes import NEW_JOB, NEW_POD, Object, at
from nodetop.collect.kubernetes.workload import Workload, known

_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
# The fields of Kubernetes 1.34, beyond those that we read.
_POD_FIELDS = {
    *NEW_POD["spec"],
    *("automountServiceAccountToken", "dnsConfig", "dnsPolicy", "enableServiceLinks", "hostAliases"),
    *("hostIPC", "hostPID", "hostUsers", "hostname", "hostnameOverride", "imagePullSecrets", "os"),
    *("preemptionPolicy", "readinessGates", "serviceAccount", "serviceAccountName", "setHostnameAsFQDN"),
    *("shareProcessNamespace", "subdomain", "terminationGracePeriodSeconds"),
}
_CONTAINER_FIELDS = {
    *NEW_POD["spec"]["containers"][0],
    *("imagePullPolicy", "resizePolicy", "restartPolicyRules", "stdin", "stdinOnce", "tty", "workingDir"),
    *("terminationMessagePath", "terminationMessagePolicy", "volumeDevices", "volumeMounts"),
}
_JOB_FIELDS = {
    *NEW_JOB["spec"],
    *("activeDeadlineSeconds", "backoffLimit", "backoffLimitPerIndex", "manualSelector", "maxFailedIndexes"),
    *("podFailurePolicy", "podReplacementPolicy", "selector", "successPolicy", "ttlSecondsAfterFinished"),
}


def strange_fields(workload: Workload) -> Iterator[str]:
    """Each is a slip, which the server refuses, or comes from a later version."""
    holders = [
        (workload.spec, _POD_FIELDS),
        *((container, _CONTAINER_FIELDS) for container in pods.containers(workload.spec)),
        (at(workload.job, "spec") or {}, _JOB_FIELDS),
    ]
    for holder, fields in holders:
        yield from (f"the field {key[:60]}, which may be misspelt" for key in sorted(holder.keys() - fields))


def of_sizes(spec: Object) -> Iterator[str]:
    for holder in (spec, *pods.containers(spec)):
        who = "the pod" if holder is spec else f"container {holder.get('name')}"
        requests, limits = (known(pods.own(holder, side)) for side in ("requests", "limits"))
        for name, request in requests.items():
            limit = limits.get(name)
            page = amount(name, name.removeprefix("hugepages-"))
            if name != "cpu" and not is_size(name) and "/" not in name:
                yield f"{who} asks for {name}, but a device's name needs a domain and a slash"
            elif ("/" in name or name.startswith("hugepages-")) and limit != request:
                yield f"{who} must have a {name} limit equal to its request"
            elif limit is not None and request > limit:
                asked, most = written(name, request), written(name, limit)
                yield f"{who} requests {asked} {name}, above its limit of {most}"
            elif page and request % page:
                yield f"{who} must ask for a whole number of pages of {name}"


def exceeds_pod(spec: Object) -> Iterator[str]:
    inside = known(pods.of_containers(spec, "requests"))
    for name, request in known(pods.amounts(at(spec, "resources", "requests"))).items():
        if inside.get(name, 0) > request:
            yield f"the containers request more {name} than the pod does"


def lacks_memory(spec: Object) -> Iterator[str]:
    for container in pods.containers(spec):
        names = pods.own(container, "requests").keys()
        if any(name.startswith("hugepages-") for name in names) and not names & {"cpu", "memory"}:
            yield f"container {container['name']} asks for huge pages, so it must ask for cpu or memory too"


def _without_limits(spec: Object) -> Object:
    """As a Job's template is checked: there, a limit does not yet stand in for a missing request."""
    return spec | {
        key: [
            item | {"resources": {"requests": at(item, "resources", "requests") or {}}} for item in spec[key]
        ]
        for key in ("containers", "initContainers")
        if key in spec
    }


def _of_names(workload: Workload) -> Iterator[str]:
    spec = workload.spec
    names = [container["name"] for container in pods.containers(spec)]
    if len(set(names)) < len(names) or not all(map(is_name, names)):
        yield "each container needs a name of its own, of at most 63 of a-z, 0-9 and inner -"
    for key, value in (*workload.final_labels.items(), *spec.get("nodeSelector", {}).items()):
        if not _LABEL_VALUE.fullmatch(value):
            yield f"label {key[:80]} may hold at most 63 letters, digits, and inner -, _ and ."
    volumes = {volume.get("name") for volume in spec.get("volumes", [])}
    for container in pods.containers(spec):
        for mount in container.get("volumeMounts", []):
            if mount.get("name") not in volumes:
                yield f"container {container['name']} mounts {mount.get('name')}, which is not in volumes"


def _of_tolerations(spec: Object) -> Iterator[str]:
    for toleration in spec.get("tolerations", []):
        if toleration.get("operator") == "Exists" and toleration.get("value"):
            yield "a toleration with the operator Exists cannot have a value"
        elif toleration.get("operator") != "Exists" and not toleration.get("key"):
            yield "a toleration without a key needs the operator Exists"


def as_written(workload: Workload) -> list[str]:
    """The faults that it has before any default is applied."""
    spec = workload.spec
    return [
        *of_sizes(spec),
        *exceeds_pod(_without_limits(spec)),
        *(lacks_memory(spec) if workload.job else ()),
        *_of_names(workload),
        *_of_tolerations(spec),
    ]
