"""What the API server does to a new pod, as far as the listings show: its defaults and its refusals."""

from dataclasses import dataclass, field

from nodetop.collect.kubernetes import coverage, limit_ranges, pods, quotas, security, validation
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.request import Refusal


@dataclass
class Findings:
    """What stops a pod, and what might."""

    refusals: list[Refusal] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def add(self, other: "Findings") -> None:
        self.refusals += other.refusals
        self.doubts += other.doubts


def is_one_container(workload: Workload) -> bool:
    spec = workload.spec
    has_more = spec.get("overhead") or spec.get("resources") or len(pods.containers(spec)) > 1
    return workload.count == 1 and len(workload.sets()) == 1 and not has_more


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
    elif default := site.default_priority_class:
        spec["priorityClassName"] = default["metadata"]["name"]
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
    as_written = validation.as_written(workload)
    found.doubts += coverage.needs_dry_run(spec)
    found.doubts += [
        f"the {word} of namespace {namespace}, which could not be read" for word in space.get("unread", [])
    ]
    limit_ranges.apply_defaults(ranges, spec)
    _apply_classes(spec, site, space, found)
    _select_nodes(spec, space.get("selector", {}), f"namespace {namespace}", found)
    sizes = [
        f"{detail} once the LimitRange's defaults are applied"
        for detail in validation.of_sizes(spec)
        if not as_written
    ]
    sizes += limit_ranges.breaches(ranges, spec, is_one_container=is_one_container(workload))
    for quota in space.get("resourcequotas", []):
        if keys := quotas.unspecified(quota, spec):
            sizes.append(
                f"quota {quota['metadata']['name']} needs each container to set {' and '.join(keys)}"
            )
    found.refusals += [Refusal("SIZE_LIMIT", detail) for detail in dict.fromkeys(sizes)]
    faults = () if as_written else (*validation.exceeds_pod(spec), *validation.lacks_memory(spec))
    found.refusals += [Refusal("POLICY_DENIED", detail) for detail in faults]
    level = space.get("labels", {}).get(security.ENFORCE, "privileged")
    # A listed Workload keeps no security context.
    if not workload.waiting_as and (broken := security.violations(level, spec)):
        detail = f"Pod Security level {level} refuses a pod with {', '.join(broken)}"
        found.refusals.append(Refusal("POLICY_DENIED", detail))
    if workload.job:
        # The Job itself is accepted. It is its controller that is refused, again and again.
        found.refusals = [Refusal(refusal.code, refusal.detail, "stuck") for refusal in found.refusals]
    found.refusals += [Refusal("POLICY_DENIED", detail) for detail in as_written]
    return found
