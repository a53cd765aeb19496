"""The devices that a pod asks for through ResourceClaims."""

from collections import Counter
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import devices, pods, resources
from nodetop.collect.kubernetes.admission import Findings
from nodetop.collect.kubernetes.commands import KINDS
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload, known
from nodetop.collect.request import Refusal


@dataclass
class Claimed:
    """For each pod."""

    by_kind: Counter[str] = field(default_factory=Counter)
    by_quota_key: Counter[str] = field(default_factory=Counter)
    node_selectors: list[Object] = field(default_factory=list)


def _count(spec: Object, site: Site, claimed: Claimed, *, is_new: bool) -> bool:
    """False if the claim asks for more than so many devices of a plain class."""
    for request in at(spec, "devices", "requests") or []:
        exact = request.get("exactly", request)
        name, count = exact.get("deviceClassName", ""), exact.get("count", 1)
        kind = devices.kind_of_class(site.find("deviceclasses", name))
        is_special = (
            exact.get("selectors") or exact.get("adminAccess") or exact.get("allocationMode") == "All"
        )
        if not kind or is_special or count < 1 or not devices.small(count):
            return False
        claimed.by_kind[kind] += count
        if is_new:
            claimed.by_quota_key[name + resources.CLAIMED_DEVICES] += count
    return not at(spec, "devices", "constraints")


def resolve(workload: Workload, namespace: str, site: Site, found: Findings) -> Claimed:
    claimed = Claimed()
    for entry in workload.spec.get("resourceClaims", []):
        is_template = "resourceClaimTemplateName" in entry
        name = entry.get("resourceClaimTemplateName") or entry.get("resourceClaimName", "")
        question = "resourceclaimtemplates" if is_template else "resourceclaims"
        kind = KINDS[question].name
        item = site.find(question, name, namespace) or workload.brings(kind, name)
        claimed.by_quota_key[resources.CLAIMS] += is_template
        if item is None and site.is_whole(question, namespace):
            found.refusals.append(Refusal("SHAPE_UNAVAILABLE", f"there is no {kind} named {name}", "stuck"))
        elif item is None:
            found.doubts.append(f"{kind} {name}, which could not be read")
        elif (allocation := at(item, "status", "allocation")) is not None:
            claimed.node_selectors += filter(None, [allocation.get("nodeSelector")])
        elif not is_template and workload.count > 1:
            found.doubts.append(f"{kind} {name}, which several pods share")
        elif not _count(
            at(item, "spec", "spec") if is_template else item.get("spec", {}),
            site,
            claimed,
            is_new=is_template,
        ):
            found.doubts.append(f"the device selectors of {kind} {name}")
    if claimed.by_kind and site.has_failed("resourceslices"):
        found.doubts.append("the ResourceSlices, which could not be read")
    return claimed


def needs(workload: Workload, claimed: Claimed, site: Site, found: Findings) -> dict[str, int]:
    """All that one pod takes from its node, under the names that the tables have."""
    asked = Counter(known(pods.requests({"spec": workload.spec}))) + Counter({"pods": 1})
    through_dra = Counter(claimed.by_kind)
    for name in [name for name in asked if name.startswith(resources.OF_CLASS)]:
        if kind := devices.kind_of_class(site.find("deviceclasses", name.removeprefix(resources.OF_CLASS))):
            through_dra[kind] += asked.pop(name)
    extended = devices.extended_names(site.every("deviceclasses"))
    for kind, count in through_dra.items():
        asked[extended.get(kind, kind)] += count
        if kind in extended:
            asked[resources.published(kind)] += count
    if site.has_virtual_gpus:
        parts = [name for name in resources.PARTS_OF_CARD if asked.pop(name, 0)]
        found.doubts += [f"{name}, a part of a card" for name in parts]
        asked[resources.IDLE_CARDS] += 0 if parts else asked[resources.NVIDIA_GPU]
    return dict(+asked)
