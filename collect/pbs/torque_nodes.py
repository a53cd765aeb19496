"""Torque's nodes: `np` slots, with memory and GPUs as each one's daemon reports them."""

import re
from collections import defaultdict

from nodetop.collect import units
from nodetop.collect.pbs import machines, values
from nodetop.collect.pbs.machines import HELD_STATES, Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_PHYSICAL_MEMORY = re.compile(r"\bphysmem=(\w+)")
_GPU_MODEL = re.compile(r"gpu_product_name=([^;,]+)")
_GPU_MEMORY = re.compile(r"gpu_memory_total=([0-9]+ ?[MG]i?B)")
_GPU_IN_USE = re.compile(r"gpu_state=(?!Unallocated)")


def slots_by_job(text: str) -> dict[str, int] | None:
    """From `0-3,8/501.head,4/502.head`, where commas part both the jobs and one job's slots."""
    held: dict[str, int] = defaultdict(int)
    ranges: list[str] = []
    for item in values.items(text):
        span, slash, job_id = item.partition("/")
        ranges.append(span)
        if slash:
            slots = 1 if len(ranges) == 1 and span.isdigit() else values.span_count(",".join(ranges))
            if slots is None:
                return None
            held[job_id] += slots
            ranges = []
    return None if ranges else held


def _held(shares: dict[str, Row], jobs: dict[str, int] | None, column: str, largest: int) -> int | None:
    """What the jobs on a node hold of it, if every one of them is in the job listing."""
    if jobs is None:
        return None
    amounts = [shares.get(job_id.partition(".")[0], {}).get(column) for job_id in jobs]
    return None if None in amounts else min(largest, sum(amount or 0 for amount in amounts))


def _gpus_taken(node: Attributes, gpus: int | None, by_jobs: int | None) -> int | None:
    if not gpus:
        return gpus
    status = node.get("gpu_status", "")
    if status.count("gpu_state=") < gpus:
        return by_jobs
    return min(gpus, max(len(_GPU_IN_USE.findall(status)), by_jobs or 0))


def _add_node(rows: Rows, name: str, node: Attributes, shares: dict[str, Row], is_whole: bool) -> Row:
    words = machines.states(node)
    jobs = slots_by_job(node.get("jobs", "")) if is_whole else None
    slots = units.count(node.get("np"))
    taken = None if jobs is None else max(sum(jobs.values()), units.count(node.get("dedicated_threads")) or 0)
    is_held = bool(HELD_STATES.intersection(words))
    if is_held and not jobs:  # The jobs that hold it are not shown.
        jobs = None
    memory = _PHYSICAL_MEMORY.search(node.get("status", ""))
    gpus = units.count(node.get("gpus", "0"))
    gpus_taken = _gpus_taken(node, gpus, _held(shares, jobs, "accelerators", units.LARGEST_COUNT))
    labels = values.items(node.get("properties"))
    if gpus:
        status = node.get("gpu_status", "")
        sizes = [units.size(size, units.MIB) for size in _GPU_MEMORY.findall(status)]
        rows.add(
            "accelerators",
            node=name,
            hints=[*dict.fromkeys(_GPU_MODEL.findall(status)), *labels],
            total=gpus,
            allocated=gpus_taken,
            memory_bytes=min(filter(None, sizes), default=None),
        )
    return rows.add(
        "nodes",
        node=name,
        state=node.get("state"),
        out_cause=machines.out_cause(words),
        reason=node.get("note"),
        cpus_total=slots,
        cpus_allocated=taken,
        memory_total_bytes=values.size(memory[1]) if memory else None,
        memory_allocated_bytes=_held(shares, jobs, "memory_bytes", units.LARGEST_SIZE),
        accelerators_total=gpus,
        accelerators_allocated=gpus_taken,
        labels=labels,
        # job-exclusive is also Torque's word for a node whose slots are merely all in use.
        is_held_whole=is_held and (taken or 0) < (slots or 0),
        is_asleep=node.get("power_state", "Running") != "Running",
    )


def properties(listed: list[Machine]) -> list[str]:
    return sorted({name for machine in listed for name in values.items(machine.working[0].get("properties"))})


def add_nodes(rows: Rows, listed: list[Machine], cut_node: str | None) -> dict[str, Row]:
    """Needs the allocations, since Torque keeps no count of memory."""
    shares: dict[str, dict[str, Row]] = defaultdict(dict)
    for share in rows.tables["allocations"]:
        shares[share["node"]][share["job_id"].partition(".")[0]] = share
    return {
        machine.name: _add_node(
            rows, machine.name, machine.working[0], shares[machine.name], cut_node not in machine.vnodes
        )
        for machine in listed
    }
