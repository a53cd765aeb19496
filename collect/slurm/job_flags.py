"""A waiting job's request as sbatch would take it, from what `scontrol show job` lists of it."""

import re
from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from math import prod
from typing import NamedTuple

from nodetop.collect.record import Row
from nodetop.collect.slurm import flags, gres, layout, records
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.options import Options
from nodetop.collect.slurm.records import Fields, value
from nodetop.collect.slurm.script import HETEROGENEOUS
from nodetop.collect.units import count

_CLOCK_SKEW = timedelta(minutes=1)
_AS_LISTED = {
    "Partition": "partition",
    "Account": "account",
    "QOS": "qos",
    "Reservation": "reservation",
    "Features": "constraint",
    "Licenses": "licenses",
    "ReqNodeList": "nodelist",
    "ExcNodeList": "exclude",
    "Dependency": "dependency",
    "TimeMin": "time-min",
    "Deadline": "deadline",
    "Prefer": "prefer",
    "ArrayTaskId": "array",
    "BatchFeatures": "batch",
    "ClusterFeatures": "cluster-constraint",
    "Switches": "switches",
    "SegmentSize": "segment",
    "NtasksPerTRES": "ntasks-per-gpu",
}
# Each of these lists its counts between colons, with 0 or * for one that was not asked for.
_COUNTS = {
    "Socks/Node": ["sockets-per-node"],
    "ReqB:S:C:T": ["", "", "cores-per-socket", "threads-per-core"],
    "NtasksPerN:B:S:C": ["ntasks-per-node", "", "ntasks-per-socket", "ntasks-per-core"],
    "CoreSpec": ["core-spec"],
    "ThreadSpec": ["thread-spec"],
}
_SWITCHES = {
    ("OverSubscribe", "YES"): "oversubscribe",
    ("Contiguous", "1"): "contiguous",
    ("Reboot", "1"): "reboot",
    ("SpreadJob", "Yes"): "spread-job",
    ("SpreadSegments", "Yes"): "spread-segments",
    ("ConsolidateSegments", "Yes"): "consolidate-segments",
}
_GRES_FLAGS = {
    "GresEnforceBind": {"Yes": "enforce-binding", "No": "disable-binding"},
    "GresOneTaskPerSharing": {"Yes": "one-task-per-sharing", "No": "multiple-tasks-per-sharing"},
}
_GPUS = {"TresPerJob": "gpus", "TresPerTask": "gpus-per-task", "TresPerSocket": "gpus-per-socket"}
_TRES = (*_GPUS, "TresPerNode")
# All that `_shape` is shown of a job. A long queue has few shapes, so each is worked out once.
_SHAPE_COLUMNS = ("queue", "node_count", "accelerators", "memory_bytes")
_SHAPE_FIELDS = (
    *"NumNodes NumCPUs NumTasks CPUs/Task MinCPUsNode CpusPerTres MinTmpDiskNode".split(),
    *"MinMemoryNode MinMemoryCPU MinMemoryTRES MemPerTres".split(),
    *(*_TRES, *_COUNTS, *_GRES_FLAGS, *(key for key, _ in _SWITCHES)),
)


class Site(NamedTuple):
    config: Config
    now: datetime
    default_memory: Mapping[str, Collection[int | None]]  # By partition: for each CPU, and for each node.
    shapes: dict[tuple[object, ...], Options]


def _words(*parts: object) -> str:
    return ":".join(str(part) for part in parts if part is not None)


def _devices(job: Fields) -> Options:
    per_task = gres.read(job.get("TresPerTask"))
    options = {
        "gres": ",".join(dict.fromkeys(_words(*g[:3]) for g in gres.read(job.get("TresPerNode")))),
        **{
            name: ",".join(_words(g.kind, g.amount) for g in gres.read(job.get(key)) if g.name == "gpu")
            for key, name in _GPUS.items()
        },
        "tres-per-task": ",".join(
            _words("gres", *g[:3]) for g in per_task if g.name not in ("cpu", "gpu") and "/" not in g.name
        ),
    }
    options = {name: text for name, text in options.items() if text}
    # A site's defaults for these are listed with every job, though they bear only on some.
    bears = {"GresEnforceBind": bool(options), "GresOneTaskPerSharing": "tres-per-task" in options}
    words = [said[job[key]] for key, said in _GRES_FLAGS.items() if bears[key] and job.get(key) in said]
    return options | ({"gres-flags": ",".join(words)} if words else {})


def _wants_gpus(job: Fields) -> bool:
    return any(item.name == "gpu" for key in _TRES for item in gres.read(job.get(key)))


def _own_per_gpu(job: Fields, key: str) -> int | None:
    """A partition's default is listed too. From 21.08 it lacks the `gres` that begins all that the job asked for."""
    is_marked = any("gres" in job.get(name, "") for name in _TRES)
    found = gres.read(job.get(key))
    return found[0].amount if found and (job[key].startswith("gres") or not is_marked) else None


def _memory(job: Fields, row: Row, defaults: Collection[int | None]) -> Options:
    """Sizes are listed as 187.50G, which sbatch refuses. `defaults` are those of its partitions."""
    if each := _own_per_gpu(job, "MemPerTres"):
        return {"mem-per-gpu": str(each)}
    if "MinMemoryTRES" in job:  # Newer releases then list only the total of a job that named its memory.
        by_default = (records.mebibytes(job["MinMemoryTRES"]) or 0) * row["accelerators"]
        total = row["memory_bytes"] if by_default and row["memory_bytes"] != by_default else None
        return {"mem": flags.size(total // (row["node_count"] or 1))} if total else {}
    name, key = ("mem-per-cpu", "MinMemoryCPU") if "MinMemoryCPU" in job else ("mem", "MinMemoryNode")
    amount = records.mebibytes(job.get(key))
    # Written out, the default that is listed would switch DefMemPerGPU off.
    is_default = amount in defaults or (amount == 0 and "MemPerTres" in job)
    return {} if amount is None or (is_default and _wants_gpus(job)) else {name: flags.size(amount)}


def _node_range(job: Fields, row: Row, config: Config) -> tuple[int, int | None]:
    """Once backfill has planned a job, NumNodes begins with the planned count. The TRES keep what was asked."""
    guess, _, most = job.get("NumNodes", "").partition("-")
    least = row["node_count"] or count(guess) or 1
    # As a range, a most that Slurm added would have the job take as many nodes as it can.
    is_added = config.caps_nodes_at_tasks or "SpreadJob" in job
    is_added = is_added and least == 1 and most == job.get("NumTasks") != "1"
    return least, None if is_added else count(most)


def _nodes(job: Fields, least: int, most: int | None) -> Options:
    if re.search("[,:]", job.get("NumNodes", "")):
        return {"nodes": job["NumNodes"]}
    return {"nodes": f"{least}-{most}" if most else str(least)} if most or least > 1 else {}


def _tasks(job: Fields, least: int, most: int | None) -> Options:
    options = {
        name: text
        for key, names in _COUNTS.items()
        for name, text in zip(names, job.get(key, "").split(":"), strict=False)
        if name and count(text)
    }
    tasks, each = (count(job.get(key)) or 1 for key in ("NumTasks", "CPUs/Task"))
    per_node = int(options.get("ntasks-per-node", 1))
    # A job that named no tasks is listed with those of its fewest nodes. Written out, they would cap its nodes.
    is_default = tasks == least * per_node and (tasks == 1 or (most or 0) > least)
    is_implied = prod(int(options.get(name, 1)) for name in layout.GEOMETRY) > 1
    is_needed = "gpu" in job.get("TresPerTask", "")  # sbatch refuses --gpus-per-task without it.
    if count(job.get("NumTasks")) and (is_implied or is_needed or not is_default):
        options["ntasks"] = str(tasks)
    if tasks > max(least, count(job.get("NumCPUs", "").partition("-")[0]) or tasks):
        options["overcommit"] = ""
    if "CpusPerTres" in job:
        per_gpu = _own_per_gpu(job, "CpusPerTres")
        return options | ({"cpus-per-gpu": str(per_gpu)} if per_gpu else {})
    if (count(job.get("MinCPUsNode")) or 0) > each * per_node:
        options["mincpus"] = job["MinCPUsNode"]
    # Written out, the one CPU that is listed for each task would switch DefCpuPerGPU off.
    is_own = each > 1 or "cpu=" in job.get("TresPerTask", "") or not _wants_gpus(job)
    return options | ({"cpus-per-task": str(each)} if is_own and count(job.get("CPUs/Task")) else {})


def _sharing(job: Fields, row: Row) -> Options:
    """A label that the site would have given the job anyway was not asked for."""
    word, label = (job.get("Exclusive") or job.get("OverSubscribe", "")).lower(), value(job, "MCS_label")
    options = (
        {} if label in (None, row["account"], row["user_name"], row["group_name"]) else {"mcs-label": label}
    )
    if word in ("user", "mcs", "topo"):
        options["exclusive"] = word
    elif row["sharing"] == "node":
        options["exclusive"] = ""
    return options


def _conditions(job: Fields, row: Row, now: datetime) -> Options:
    """What it waits for, room apart."""
    reason = job.get("Reason")
    options = {"hold": ""} if row["state"] == "held" else {}
    if reason == "BeginTime" or (row["eligible_at"] or now) > now + _CLOCK_SKEW:
        options["begin"] = job.get("EligibleTime", "")
    if reason == "JobArrayTaskLimit":
        options["dependency"] = "array"
    return options


def _shape(job: Fields, row: Row, site: Site) -> Options:
    nodes = _node_range(job, row, site.config)
    defaults = [size for name in records.names(row["queue"]) for size in site.default_memory.get(name, ())]
    options = _memory(job, row, defaults) | _devices(job) | _nodes(job, *nodes) | _tasks(job, *nodes)
    if scratch := records.mebibytes(job.get("MinTmpDiskNode")):
        options["tmp"] = flags.size(scratch)
    return options | {name: "" for (key, word), name in _SWITCHES.items() if job.get(key) == word}


def of(job: Fields, row: Row, site: Site) -> list[str]:
    """`row` has the nodes that the job asked for, not those planned for it."""
    alike = (*map(job.get, _SHAPE_FIELDS), *map(row.get, _SHAPE_COLUMNS))
    if alike not in site.shapes:
        listed = {name: job[name] for name in _SHAPE_FIELDS if name in job}
        site.shapes[alike] = _shape(listed, {name: row[name] for name in _SHAPE_COLUMNS}, site)
    options = {name: text for key, name in _AS_LISTED.items() if key in job and (text := value(job, key))}
    options |= site.shapes[alike] | _sharing(job, row)
    if job.get("Nice", "0") != "0":
        options["nice"] = job["Nice"]
    if row["walltime_seconds"]:
        options["time"] = job["TimeLimit"]
    if "HetJobId" in job:
        options[HETEROGENEOUS] = ""
    return flags.as_flags(options | _conditions(job, row, site.now))
