"""`scontrol update`, as far as a waiting job's owner may use it."""

import re

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import flags, records
from nodetop.collect.slurm.choices import named_partitions
from nodetop.collect.slurm.options import Options
from nodetop.collect.slurm.script import HETEROGENEOUS
from nodetop.collect.units import MIB

_FIELDS = {
    "account": "Account",
    "cpus-per-task": "CPUsPerTask",
    "dependency": "Dependency",
    "exclude": "ExcNodeList",
    "gres": "Gres",
    "mem": "MinMemoryNode",
    "mem-per-cpu": "MinMemoryCPU",
    "nodelist": "ReqNodeList",
    "nodes": "NumNodes",
    "ntasks": "NumTasks",
    "partition": "Partition",
    "qos": "QOS",
    "reservation": "ReservationName",
    "time": "TimeLimit",
}
_CLEARED_IF_EMPTY = {"dependency", "exclude", "nodelist"}
_CPU_OPTIONS = {"cpus-per-task", "nodes", "ntasks"}
_MEMORY_OPTIONS = {"mem", "mem-per-cpu"}
_MEMORY_FIELDS = ("memory_per_node_bytes", "memory_per_cpu_bytes", "memory_per_accelerator_bytes")
# What its owner can lift, by the scheduler's reason: the option, and the change in words.
_HOLDS = {
    "JobHeldUser": ("--hold", "release it"),
    "DependencyNeverSatisfied": ("--dependency", "drop its dependency"),
}


def unheld(job: Row) -> tuple[str, list[str]] | None:
    if job["reason"] not in _HOLDS:
        return None
    option, words = _HOLDS[job["reason"]]
    return words, [flag for flag in job["flags"] if flag.partition("=")[0] != option]


def _cpus(wanted: Request) -> dict[str, str]:
    """Slurm worked these out at submission, and does not do so again."""
    nodes, each = wanted.nodes or 1, int(wanted.cpus_per_task or 1)
    tasks = wanted.tasks or nodes * (wanted.tasks_per_node or 1)
    per_node = each * (wanted.tasks_per_node or 1)
    return {"NumTasks": str(tasks), "NumCPUs": str(tasks * each), "MinCPUsNode": str(per_node)}


def _fields(changed: Options, wanted: Request) -> dict[str, str]:
    fields = {_FIELDS[name]: text for name, text in changed.items()}
    for name in _MEMORY_OPTIONS & changed.keys():
        fields[_FIELDS[name]] = str((records.mebibytes(changed[name]) or 0) // MIB)
    if "nodes" in changed:
        fields["NumNodes"] = f"{wanted.nodes}-{wanted.max_nodes or wanted.nodes}"
    return fields | (_cpus(wanted) if _CPU_OPTIONS & changed.keys() else {})


def _gets_other_memory(was: Request, wanted: Request, settings: Settings) -> bool:
    """A job that named no memory gets the default of the partition that it is moved to, even if it names the old amount."""
    amounts = [getattr(was, name) for name in _MEMORY_FIELDS]
    if amounts != [getattr(wanted, name) for name in _MEMORY_FIELDS]:
        return False
    old, new = (
        {
            tuple(row[f"default_{name}"] for name in _MEMORY_FIELDS)
            for row in named_partitions(request, settings)
        }
        for request in (was, wanted)
    )
    may_be_default = set(amounts) == {None} or any(
        own is not None and own == given for row in old for own, given in zip(amounts, row, strict=True)
    )
    return may_be_default and old != new


def _follows_gpus(request: Request, settings: Settings) -> bool:
    """With CPUs or memory for each GPU, a job's totals follow from counts that scontrol cannot set."""
    has_own = (
        request.cpus_per_accelerator or request.memory_per_accelerator_bytes or request.accelerators_per_task
    )
    return bool(has_own) or any(
        request.wants_accelerators
        and (row["default_cpus_per_accelerator"] or row["default_memory_per_accelerator_bytes"])
        for row in named_partitions(request, settings)
    )


def commands(job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
    before, after = flags.to_ask_for(was), flags.to_ask_for(wanted)
    dropped = before.keys() - after.keys() - ({"mem-per-cpu"} if "mem" in after else set())
    changed = {name: text for name, text in after.items() if before.get(name) != text}
    changed |= dict.fromkeys(sorted(dropped & _CLEARED_IF_EMPTY), "")
    if HETEROGENEOUS in before or dropped - _CLEARED_IF_EMPTY - {"hold"} or changed.keys() - _FIELDS.keys():
        return []
    if changed.keys() & {"gres", *_CPU_OPTIONS} and _follows_gpus(wanted, settings):
        return []
    if _gets_other_memory(was, wanted, settings):
        return []
    if changed.keys() & {"partition", "qos"}:
        # Slurm 22.05 checks the new limits as if a job had no memory, unless the update names it.
        changed |= {name: after[name] for name in _MEMORY_OPTIONS & after.keys()}
    job_id = re.sub("%[0-9]+", "", job["job_id"])
    pairs = [f"{key}={text}" for key, text in _fields(changed, wanted).items()]
    update = [["scontrol", "update", f"JobId={job_id}", *pairs]] if pairs else []
    return update + [["scontrol", "release", job_id]] * ("hold" in dropped)
