"""Kubernetes's resource names, and what the neutral tables call them."""

import re

from nodetop.collect.kubernetes.quantities import is_size

NVIDIA_GPU = "nvidia.com/gpu"
AMD_GPU = "amd.com/gpu"
# Any of these serves a request for "a GPU". MIG and other partitions must be asked for by name.
GENERIC_GPUS = (NVIDIA_GPU, AMD_GPU, "gpu.intel.com/i915", "gpu.intel.com/xe", "nvidia.com/gpu.shared")
_ACCELERATOR = re.compile(
    r"nvidia\.com/(?!gpumem|gpucores|priority|hostdev|mlnx|rdma|sriov|roce).+"
    r"|amd\.com/(?:gpu|[sdtqc]px_nps[0-9]+)|gpu\.intel\.com/(?:i915|xe)"
    r"|volcano\.sh/vgpu-number|habana\.ai/gaudi|google\.com/tpu|aws\.amazon\.com/neuron"
    # The drivers that publish GPUs in ResourceSlices, with the type of device if it is not a whole card.
    r"|gpu\.(?:nvidia|amd|intel|example)\.com(?:/(?:mig|vfio|amdgpu-partition))?"
)
# HAMi lists each card as many shares, and gives a pod whole idle cards unless it asks for parts of them.
PARTS_OF_CARD = ("nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores")
IDLE_CARDS = "whole GPU cards"
# Before the name of a DeviceClass, this makes a resource that a container can ask for.
OF_CLASS = "deviceclass.resource.kubernetes.io/"
CLAIMS = "count/resourceclaims.resource.k8s.io"
CLAIMED_DEVICES = ".deviceclass.resource.k8s.io/devices"


def is_accelerator(resource: str) -> bool:
    return bool(_ACCELERATOR.fullmatch(resource))


def published(kind: str) -> str:
    """The resource that a claim needs, where its devices go by a name that a device plugin could serve too."""
    return f"{kind} devices"


def neutral_name(resource: str) -> str:
    if resource == "cpu":
        return "cpus"
    if is_size(resource):
        return f"{resource}_bytes"
    return f"accelerators:{resource}" if is_accelerator(resource) else resource


def limit_name(resource: str) -> str:
    """The name under which a quota counts containers' limits, as opposed to their requests."""
    return f"limits.{resource}_bytes" if is_size(resource) else f"limits.{resource}"


def neutral_amount(resource: str, value: int | None) -> float | None:
    return value / 1000 if resource == "cpu" and value is not None else value
