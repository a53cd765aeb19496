"""`scontrol update`, as far as a waiting job's owner may use it."""

import re

from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import flags, records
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
    "nodelist": "ReqNodeList",
    "nodes": "NumNodes",
    "ntasks": "NumTasks",
    "ntasks-per-node": "TasksPerNode",
    "partition": "Partition",
    "qos": "QOS",
    "reservation": "ReservationName",
    "time": "TimeLimit",
}
_CLEARED_IF_EMPTY = {"dependency", "exclude", "nodelist"}
_CPU_OPTIONS = {"cpus-per-task", "nodes", "ntasks", "ntasks-per-node"}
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
    if "mem" in changed:
        fields["MinMemoryNode"] = str((records.mebibytes(changed["mem"]) or 0) // MIB)
    if "nodes" in changed:
        fields["NumNodes"] = f"{wanted.nodes}-{wanted.max_nodes or wanted.nodes}"
    return fields | (_cpus(wanted) if _CPU_OPTIONS & changed.keys() else {})


def commands(job: Row, was: Request, wanted: Request) -> list[list[str]]:
    before, after = flags.to_options(was), flags.to_options(wanted)
    dropped = before.keys() - after.keys() - ({"mem-per-cpu"} if "mem" in after else set())
    changed = {name: text for name, text in after.items() if before.get(name) != text}
    changed |= dict.fromkeys(sorted(dropped & _CLEARED_IF_EMPTY), "")
    if HETEROGENEOUS in before or dropped - _CLEARED_IF_EMPTY - {"hold"} or changed.keys() - _FIELDS.keys():
        return []
    # With CPUs or memory for each GPU, the job's totals follow from counts that scontrol cannot set.
    if {"cpus-per-gpu", "mem-per-gpu", "gpus-per-task"} & after.keys() and changed.keys() & {
        "gres",
        *_CPU_OPTIONS,
    }:
        return []
    job_id = re.sub("%[0-9]+", "", job["job_id"])
    pairs = [f"{key}={text}" for key, text in _fields(changed, wanted).items()]
    update = [["scontrol", "update", f"JobId={job_id}", *pairs]] if pairs else []
    return update + [["scontrol", "release", job_id]] * ("hold" in dropped)
