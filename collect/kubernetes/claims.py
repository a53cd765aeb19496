"""The devices that a pod asks for through ResourceClaims."""

import re
from collections import Counter
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import devices, resources
from nodetop.collect.kubernetes.admission import Findings
from nodetop.collect.kubernetes.commands import KINDS
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload
from nodetop.collect.request import Refusal

# The one form of selector that is understood: a driver, and perhaps its type of device.
_SELECTOR = re.compile(r"device\.driver=='([^']+)'(?:&&device\.attributes\['\1'\]\.type=='([^']+)')?")


@dataclass
class Claimed:
    """For each pod."""

    by_kind: Counter[str] = field(default_factory=Counter)
    by_quota_key: Counter[str] = field(default_factory=Counter)
    node_selectors: list[Object] = field(default_factory=list)


def _kind_of(device_class: Object | None) -> str | None:
    texts = [at(item, "cel", "expression") or "" for item in at(device_class, "spec", "selectors") or []]
    match = _SELECTOR.fullmatch("".join("&&".join(texts).replace('"', "'").split()))
    return devices.device_kind(match[1], match[2]) if match else None


def _count(spec: Object, site: Site, claimed: Claimed, *, is_new: bool) -> bool:
    """False if the claim asks for more than so many devices of a plain class."""
    for request in at(spec, "devices", "requests") or []:
        exact = request.get("exactly", request)
        name, count = exact.get("deviceClassName", ""), exact.get("count", 1)
        kind = _kind_of(site.find("deviceclasses", name))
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
