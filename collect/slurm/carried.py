"""What a GPU job keeps from the defaults of one partition of its list, when it is tried in the next."""

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.members import partition_named

_CPUS, _MEMORY = "default_cpus_per_accelerator", "default_memory_per_accelerator_bytes"


def _earlier(request: Request, partition: Row, default: str, settings: Settings) -> float:
    """The largest value of a default in the partitions that may be tried first, if it is larger than here; or else 0."""
    listed = (partition_named(name, settings) for name in request.queues if request.wants_accelerators)
    tier = partition.get("priority_tier", 0)
    most: float = max(
        (row[default] or 0 for row in listed if row and row["priority_tier"] >= tier), default=0
    )
    return most if most > (partition.get(default) or 0) else 0


def cpus(request: Request, partition: Row, settings: Settings) -> Request:
    """Before 24.11 they are worked out afresh."""
    has_own = request.cpus_per_task or request.cpus_per_accelerator or request.accelerators_per_task
    earlier = _earlier(request, partition, _CPUS, settings)
    if has_own or not earlier or Config(settings).is_before((24, 11)):
        return request
    return replace(request, cpus_per_accelerator=earlier)


def memory(request: Request, partition: Row, settings: Settings) -> Request:
    """DefMemPerGPU sets the job's memory for a node to 0. Where there is no such default, that means all of it."""
    named = request.memory_per_node_bytes, request.memory_per_cpu_bytes, request.memory_per_accelerator_bytes
    earlier = _earlier(request, partition, _MEMORY, settings)
    if named != (None, None, None) or not earlier or partition.get(_MEMORY):
        return request
    return replace(request, memory_per_node_bytes=0)
