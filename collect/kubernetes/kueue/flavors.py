"""Which flavors Kueue would give a Workload, as its flavorassigner.go chooses them."""

from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import coverage, limit_ranges, matching, pods, validation
from nodetop.collect.kubernetes.kueue.quota import Quotas
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload, known


@dataclass
class Need:
    """One pod set, as Kueue counts it."""

    spec: Object
    totals: dict[str, int]
    faults: list[str]  # Why Kueue finds it invalid with the defaults that it gave it.


@dataclass
class Assignment:
    """Where nothing has room, it holds the flavors that come nearest."""

    flavors: list[list[Object]] = field(default_factory=list)  # The specs of each pod set's flavors.
    usage: Counter[tuple[str, str]] = field(default_factory=Counter)  # By flavor and resource.
    fits: bool = True
    is_first_choice: bool = True  # Whether each flavor is the only one that suits, or the first and has room.
    passed_over: list[dict[tuple[str, str], int]] = field(default_factory=list)  # Usage that had no room.
    faults: list[str] = field(default_factory=list)  # Why it can never be admitted.
    doubts: list[str] = field(default_factory=list)


def needs(sets: list[Workload], namespace: str, site: Site) -> list[Need]:
    """Kueue gives a template a LimitRange's default request before it takes a limit for a request."""
    found, ranges = [], site.namespace(namespace).get("limitranges", [])
    for each in sets:
        spec = deepcopy(each.spec)
        limit_ranges.apply_defaults(ranges, spec, limits_first=False)
        runtime = site.find("runtimeclasses", spec.get("runtimeClassName", ""))
        spec.setdefault("overhead", at(runtime, "overhead", "podFixed"))
        one = known(pods.requests({"spec": spec})) | {"pods": 1}
        faults = [*validation.of_sizes(spec), *limit_ranges.outside_pod_bounds(ranges, spec)]
        found.append(Need(spec, {name: value * each.count for name, value in one.items()}, faults))
    return found


def _mismatch(spec: Object, flavor: Object) -> str | None:
    """Only the keys that the flavor itself has are compared."""
    tolerations = [*spec.get("tolerations", []), *flavor.get("tolerations", [])]
    for taint in flavor.get("nodeTaints", []):
        if taint.get("effect") != "PreferNoSchedule" and not any(
            matching.tolerates(t, taint) for t in tolerations
        ):
            return f"has the taint {matching.taint_text(taint)}"
    labels = flavor.get("nodeLabels", {})
    terms = [
        {"matchExpressions": [item for item in term.get("matchExpressions", []) if item.get("key") in labels]}
        for term in at(spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms") or [{}]
    ]
    is_selected = all(labels.get(key, value) == value for key, value in spec.get("nodeSelector", {}).items())
    if is_selected and any(matching.selects(term, labels) for term in terms):
        return None
    return f"is for nodes with {', '.join(f'{key}={value}' for key, value in labels.items())}"


def _asked_of_groups(need: Need, cluster: Object) -> Iterator[tuple[Object, dict[str, int]]]:
    for group in cluster.get("resourceGroups", []):
        if asked := {
            name: value for name, value in need.totals.items() if name in group.get("coveredResources", [])
        }:
            yield group, asked


def _choose(options: dict[str, dict[tuple[str, str], int]], quotas: Quotas, found: Assignment) -> str:
    """`options` has the usage that each flavor would come to, in the ClusterQueue's order."""
    fitting = [name for name, usage in options.items() if quotas.has_room(usage)]
    if at(quotas.spec, "flavorFungibility", "whenCanBorrow") == "TryNextFlavor":
        fitting.sort(key=lambda name: quotas.borrows(options[name]))
    possible = [name for name, usage in options.items() if quotas.could_have_room(usage)]
    chosen = [*fitting, *possible, *options][0]
    before = possible[: possible.index(chosen)] if fitting else possible
    found.passed_over += [options[name] for name in before if name not in fitting]
    found.fits &= bool(fitting)
    found.is_first_choice &= len(options) == 1 or fitting[:1] == [*options][:1]
    return chosen


def assign(needs: list[Need], quotas: Quotas, site: Site) -> Assignment:
    found = Assignment()
    covered = {
        name for group in quotas.spec.get("resourceGroups", []) for name in group.get("coveredResources", [])
    }
    for need in needs:
        found.flavors.append([])
        found.faults += [
            f"with the LimitRange's defaults as Kueue applies them, {each}" for each in need.faults
        ]
        if others := [
            name for name, value in need.totals.items() if value and name not in (*covered, "pods")
        ]:
            found.faults.append(f"ClusterQueue {quotas.name} has no quota for {', '.join(others)}")
        for group, asked in _asked_of_groups(need, quotas.spec):
            names = [flavor.get("name", "") for flavor in group.get("flavors", [])]
            specs = {name: at(site.find("resourceflavors", name), "spec") or {} for name in names}
            mismatches = {name: _mismatch(need.spec, spec) for name, spec in specs.items()}
            options = {
                name: {
                    (name, resource): found.usage[name, resource] + value for resource, value in asked.items()
                }
                for name in names
                if not mismatches[name]
            }
            if not options:
                reasons = "; ".join(f"{name} {reason}" for name, reason in mismatches.items())
                found.faults.append(f"no flavor of ClusterQueue {quotas.name} suits it: {reasons}")
                continue
            name = _choose(options, quotas, found)
            found.usage.update({(name, resource): value for resource, value in asked.items()})
            found.flavors[-1].append(specs[name])
            found.doubts += [f"{key} of flavor {name}" for key in coverage.FLAVOR.unmodelled(specs[name])]
            if site.find("resourceflavors", name) is None:
                found.doubts.append(f"flavor {name}, which could not be read")
    found.fits &= not found.faults
    return found


def apply(flavors: list[Object], spec: Object) -> None:
    """On admission a pod is held to its flavors' nodes, and given their tolerations."""
    for flavor in flavors:
        spec["nodeSelector"] = flavor.get("nodeLabels", {}) | spec.get("nodeSelector", {})
        spec["tolerations"] = [*spec.get("tolerations", []), *flavor.get("tolerations", [])]
