"""A node's accelerators: those that a device plugin counts, and those in ResourceSlices."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from nodetop.collect.kubernetes import resources, shares
from nodetop.collect.kubernetes.listings import Listings, namespace_of
from nodetop.collect.kubernetes.pods import Amounts
from nodetop.collect.kubernetes.quantities import amount
from nodetop.collect.kubernetes.shapes import EXTENDED_CLAIM, Object, at
from nodetop.collect.record import Row
from nodetop.collect.units import GIB, MIB, size

_PRODUCT_LABELS = {
    "nvidia.com": ("nvidia.com/gpu.product", "gpu.nvidia.com/model", "gpu.nvidia.com/class"),
    "amd.com": ("amd.com/gpu.product-name", "beta.amd.com/gpu.product-name"),
    "gpu.intel.com": ("gpu.intel.com/product",),
}
_CLOUD_LABELS = (
    "cloud.google.com/gke-accelerator",
    "k8s.amazonaws.com/accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "eks.amazonaws.com/instance-gpu-name",
    "accelerator",
    "gpuType",
)
_MIG_MEMORY = re.compile(r"mig-(?:[0-9]+c\.)?[0-9]+g\.([0-9]{1,4})gb")
# The one form of selector that is understood: a driver, and perhaps its type of device.
_SELECTOR = re.compile(r"device\.driver=='([^']+)'(?:&&device\.attributes\['\1'\]\.type=='([^']+)')?")
# A cluster can publish the same cards both ways.
_SAME_CARDS = {"gpu.nvidia.com": resources.NVIDIA_GPU, "gpu.amd.com": resources.AMD_GPU}


def _memory(resource: str, labels: Mapping[str, str]) -> int | None:
    if resource == resources.AMD_GPU:
        return size(labels.get("amd.com/gpu.vram") or labels.get("beta.amd.com/gpu.vram"), bare=MIB)
    if reported := size(labels.get(f"{resource.removesuffix('.shared')}.memory"), bare=MIB):
        return reported
    profile = _MIG_MEMORY.search(resource)
    return int(profile[1]) * GIB if profile else None


def plugin_accelerators(node: Object, totals: Amounts, used: Amounts | None) -> list[Row]:
    labels = at(node, "metadata", "labels") or {}
    found = []
    for resource, total in totals.items():
        if resources.is_accelerator(resource) and total != 0:
            stem = resource.removesuffix(".shared")
            keys = (f"{stem}.product", *_PRODUCT_LABELS.get(resource.partition("/")[0], ()), *_CLOUD_LABELS)
            cards = shares.registered(node, resource)
            names = [*(labels[key] for key in keys if labels.get(key)), *(card.model for card in cards)]
            found.append(
                {
                    "kind": resource,
                    "hints": list(dict.fromkeys([*names, resource])),
                    "total": small(total),
                    "allocated": None if used is None else small(used.get(resource, 0)),
                    "memory_bytes": _memory(resource, labels)
                    or min((card.memory_bytes for card in cards), default=None),
                    "is_generic": resource in resources.GENERIC_GPUS,
                    "shared_by": shares.per_card(node, resource, total),
                }
            )
    return found


def small(value: int | None) -> int | None:
    """A count of devices, if it is believable."""
    return value if value is not None and value < 2**20 else None


def device_kind(driver: str, device_type: str | None) -> str:
    return driver if device_type in (None, "gpu", "amdgpu") else f"{driver}/{device_type}"


def kind_of_class(device_class: Object | None) -> str | None:
    texts = [at(item, "cel", "expression") or "" for item in at(device_class, "spec", "selectors") or []]
    match = _SELECTOR.fullmatch("".join("&&".join(texts).replace('"', "'").split()))
    return device_kind(match[1], match[2]) if match else None


def extended_names(device_classes: list[Object]) -> dict[str, str]:
    """By kind of device, the name such as nvidia.com/gpu under which a container can ask for it."""
    named = ((kind_of_class(item), at(item, "spec", "extendedResourceName")) for item in device_classes)
    return {kind: name for kind, name in named if kind and name}


@dataclass
class _Pool:
    total: int = 0
    allocated: int | None = 0
    hints: dict[str, None] = field(default_factory=dict)
    sizes: set[int | None] = field(default_factory=set)


class Slices:
    """The devices that pods get through ResourceClaims."""

    def __init__(self, listings: Listings) -> None:
        self._pools: dict[str, dict[str, _Pool]] = defaultdict(lambda: defaultdict(_Pool))
        self.gpus_of_pod: dict[tuple[str, str], int] = defaultdict(int)
        self._extended = extended_names(listings.of("deviceclasses"))
        taken = self._read_claims(listings)
        specs = [item["spec"] for item in listings.of("resourceslices") if at(item, "spec", "nodeName")]
        newest: dict[tuple[str, str], int] = defaultdict(int)
        for spec in specs:
            newest[_pool_of(spec)] = max(newest[_pool_of(spec)], at(spec, "pool", "generation") or 0)
        for spec in specs:
            if (at(spec, "pool", "generation") or 0) == newest[_pool_of(spec)]:
                for device in spec.get("devices", []):
                    self._add(spec, device | device.get("basic", {}), taken)

    def _read_claims(self, listings: Listings) -> set[tuple[str, ...]] | None:
        taken = set()
        for claim in listings.of("resourceclaims"):
            results = at(claim, "status", "allocation", "devices", "results") or []
            held = [
                (result.get("driver", ""), result.get("pool", ""), result.get("device", ""))
                for result in results
                if not result.get("adminAccess")
            ]
            taken.update(held)
            # Pods can share a claim; its devices are counted once, unless the pod's requests have them already.
            is_requested = at(claim, "metadata", "annotations", EXTENDED_CLAIM)
            for user in (at(claim, "status", "reservedFor") or [])[: 0 if is_requested else 1]:
                gpus = sum(resources.is_accelerator(driver) for driver, _, _ in held)
                self.gpus_of_pod[namespace_of(claim), user.get("name", "")] += gpus
        is_known = listings.is_whole("resourceclaims") or (
            listings.of("resourceclaims") and not listings.has_failed("resourceclaims")
        )
        return set(taken) if is_known else None

    def _add(self, spec: Object, device: Object, taken: set[tuple[str, ...]] | None) -> None:
        driver, name = _pool_of(spec)
        pool = self._pools[spec["nodeName"]][device_kind(driver, at(device, "attributes", "type", "string"))]
        pool.total += 1
        is_tainted = any(taint.get("effect") != "None" for taint in device.get("taints", []))
        # Partitions draw on shared counters, so one that is unclaimed may still not be free.
        if taken is None or pool.allocated is None or device.get("consumesCounters"):
            pool.allocated = None
        elif is_tainted or (driver, name, device.get("name", "")) in taken:
            pool.allocated += 1
        if product := at(device, "attributes", "productName", "string"):
            pool.hints[product] = None
        pool.sizes.add(amount("memory", at(device, "capacity", "memory", "value")))

    def accelerators(self, node: str, plugin_totals: Amounts) -> list[Row]:
        return [
            {
                "kind": self._extended.get(kind, kind),
                "hints": list(pool.hints),
                "total": pool.total,
                "allocated": pool.allocated,
                "memory_bytes": min(size or 0 for size in pool.sizes) or None,
                "is_generic": self._extended.get(kind) in resources.GENERIC_GPUS,
            }
            for kind, pool in self._pools.get(node, {}).items()
            if resources.is_accelerator(self._extended.get(kind, kind))
            and not plugin_totals.get(self._extended.get(kind) or _SAME_CARDS.get(kind, ""))
        ]

    def other_resources(self, node: str, plugin_totals: Amounts) -> list[Row]:
        found = []
        for kind, pool in self._pools.get(node, {}).items():
            name = self._extended.get(kind, kind)
            names = [] if resources.is_accelerator(name) else [name]
            names += [resources.published(kind)] * (kind in self._extended)
            if not plugin_totals.get(name):
                found += [
                    {"resource": each, "total": pool.total, "allocated": pool.allocated} for each in names
                ]
        return found


def _pool_of(spec: Object) -> tuple[str, str]:
    return spec.get("driver", ""), at(spec, "pool", "name") or ""
