"""What makes a pod or a Job invalid in any namespace of any cluster."""

import re
from collections.abc import Iterator

from nodetop.collect.kubernetes import controllers, pods
from nodetop.collect.kubernetes.commands import is_name
from nodetop.collect.kubernetes.quantities import amount, is_size, written
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.workload import Workload, known

_LABEL_VALUE = re.compile(r"(?:[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)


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


def _of_roles(workload: Workload) -> Iterator[str]:
    """What the Training Operator's webhook refuses."""
    if workload.job and workload.kind == "PyTorchJob":
        if not any(container["name"] == "pytorch" for container in workload.spec["containers"]):
            yield "each role of a PyTorchJob needs a container named pytorch"
        roles = {each.name: each.count for each in controllers.pod_sets(workload.job)}
        if roles.keys() - {"Master", "Worker"} or roles.get("Master", 1) != 1:
            yield "a PyTorchJob has at most one Master, and its only other role is Worker"


def as_written(workload: Workload) -> list[str]:
    """The faults that it has before any default is applied."""
    spec = workload.spec
    return [
        *of_sizes(spec),
        *exceeds_pod(_without_limits(spec)),
        *(lacks_memory(spec) if workload.job else ()),
        *_of_names(workload),
        *_of_tolerations(spec),
        *_of_roles(workload),
    ]
