"""What the API server does to a new pod, as far as the listings show: its defaults and its refusals."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import limit_ranges, pods, quotas, security
from nodetop.collect.kubernetes.quantities import is_size, written
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload, known
from nodetop.collect.request import Refusal


@dataclass
class Findings:
    """What stands in a pod's way, and what might."""

    refusals: list[Refusal] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)


def is_one_container(workload: Workload) -> bool:
    spec = workload.spec
    has_more = spec.get("overhead") or spec.get("resources") or len(pods.containers(spec)) > 1
    return workload.count == 1 and not has_more


def _invalid(spec: Object) -> Iterator[str]:
    for holder in (spec, *pods.containers(spec)):
        who = "the pod" if holder is spec else f"container {holder.get('name')}"
        limits = known(pods.own(holder, "limits"))
        for name, request in known(pods.own(holder, "requests")).items():
            limit = limits.get(name)
            if name != "cpu" and not is_size(name) and "/" not in name:
                yield f"{who} asks for {name}, but a device's name needs a domain and a slash"
            elif ("/" in name or name.startswith("hugepages-")) and limit != request:
                yield f"{who} must have a {name} limit equal to its request"
            elif limit is not None and request > limit:
                asked, most = written(name, request), written(name, limit)
                yield f"{who} requests {asked} {name}, above its limit of {most}"


def _exceeds_pod(spec: Object) -> Iterator[str]:
    inside = known(pods.of_containers(spec, "requests"))
    for name, request in known(pods.amounts(at(spec, "resources", "requests"))).items():
        if inside.get(name, 0) > request:
            yield f"the containers request more {name} than the pod does"


def _without_limits(spec: Object) -> Object:
    """As a Job's template is checked: there, a limit does not yet stand in for a missing request."""
    return spec | {
        key: [
            item | {"resources": {"requests": at(item, "resources", "requests") or {}}} for item in spec[key]
        ]
        for key in ("containers", "initContainers")
        if key in spec
    }


def _select_nodes(spec: Object, labels: dict[str, str], source: str, found: Findings) -> None:
    selector = spec.get("nodeSelector", {})
    if clashes := [f"{key}={value}" for key, value in labels.items() if selector.get(key, value) != value]:
        detail = f"the node selector conflicts with {', '.join(clashes)} of {source}"
        found.refusals.append(Refusal("POLICY_DENIED", detail))
    elif labels:
        spec["nodeSelector"] = selector | labels


def _class(site: Site, kind: str, title: str, name: str, code: str, found: Findings) -> Object:
    item = site.find(kind, name)
    if item is None and site.is_whole(kind):
        found.refusals.append(Refusal(code, f"there is no {title} named {name}"))
    elif item is None:
        found.doubts.append(f"{title} {name}, which could not be read")
    return item or {}


def _apply_classes(spec: Object, site: Site, space: Object, found: Findings) -> None:
    if name := spec.get("priorityClassName"):
        _class(site, "priorityclasses", "PriorityClass", name, "INVALID_QOS", found)
    elif defaults := [item for item in site.every("priorityclasses") if item.get("globalDefault")]:
        spec["priorityClassName"] = min(defaults, key=lambda item: item.get("value", 0))["metadata"]["name"]
    elif site.has_failed("priorityclasses") and quotas.depends_on_priority(space.get("resourcequotas", [])):
        found.doubts.append("the default PriorityClass, which could not be read")
    if name := spec.get("runtimeClassName"):
        runtime = _class(site, "runtimeclasses", "RuntimeClass", name, "POLICY_DENIED", found)
        if overhead := at(runtime, "overhead", "podFixed"):
            spec["overhead"] = overhead
        _select_nodes(spec, at(runtime, "scheduling", "nodeSelector") or {}, f"RuntimeClass {name}", found)
        spec["tolerations"] = spec.get("tolerations", []) + (at(runtime, "scheduling", "tolerations") or [])


def admit(workload: Workload, namespace: str, site: Site) -> Findings:
    """Give the workload's pod its defaults, and say what would refuse it."""
    spec, space, found = workload.spec, site.namespace(namespace), Findings()
    ranges = space.get("limitranges", [])
    as_written = [*_invalid(spec), *_exceeds_pod(_without_limits(spec))]
    found.doubts += [
        f"the {word} of namespace {namespace}, which could not be read" for word in space.get("unread", [])
    ]
    limit_ranges.apply_defaults(ranges, spec)
    _apply_classes(spec, site, space, found)
    _select_nodes(spec, space.get("selector", {}), f"namespace {namespace}", found)
    sizes = [
        f"{detail} once the LimitRange's defaults are applied" for detail in _invalid(spec) if not as_written
    ]
    sizes += limit_ranges.breaches(ranges, spec, is_one_container=is_one_container(workload))
    for quota in space.get("resourcequotas", []):
        if keys := quotas.unspecified(quota, spec):
            sizes.append(
                f"quota {quota['metadata']['name']} needs each container to set {' and '.join(keys)}"
            )
    found.refusals += [Refusal("SIZE_LIMIT", detail) for detail in dict.fromkeys(sizes)]
    found.refusals += [Refusal("POLICY_DENIED", detail) for detail in _exceeds_pod(spec) if not as_written]
    level = space.get("labels", {}).get(security.ENFORCE, "privileged")
    if broken := security.violations(level, spec):
        detail = f"Pod Security level {level} refuses a pod with {', '.join(broken)}"
        found.refusals.append(Refusal("POLICY_DENIED", detail))
    if workload.job:
        # The Job itself is accepted. It is its controller that is refused, again and again.
        found.refusals = [Refusal(refusal.code, refusal.detail, "stuck") for refusal in found.refusals]
    found.refusals += [Refusal("POLICY_DENIED", detail) for detail in as_written]
    return found
