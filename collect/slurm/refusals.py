"""What sbatch or the controller refuses, or holds, before it looks for room."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import PurePath

from nodetop.collect import units
from nodetop.collect.backend import Settings
from nodetop.collect.record import zone_named
from nodetop.collect.request import Refusal, Request
from nodetop.collect.slurm import constraint, coverage, dependencies, records, shards, task_tres, times
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.flags import FOREVER, MAGNET
from nodetop.collect.slurm.options import Inherited

_UNTIL_A_PASS = timedelta(seconds=30)


def _now(settings: Settings) -> datetime:
    [snapshot] = settings.table("snapshots")
    now: datetime = snapshot["captured_at"]
    return now.astimezone(zone_named(snapshot["time_zone"]))


def instant(request: Request, option: str, settings: Settings) -> datetime | None:
    """None if the option is not given, or is in a form that we cannot read."""
    try:
        return times.instant(request.native[option], _now(settings))
    except (KeyError, ValueError, OverflowError):
        return None


def _contradictions(request: Request, config: Config) -> Iterator[str]:
    given = request.native
    wants_gpus = request.wants_accelerators
    wants_gpus = (
        wants_gpus
        or bool(given.keys() & {"ntasks-per-gpu", "gpus-per-socket"})
        or "gpu" in given.get("tres-per-task", "")
    )
    for name in given.keys() & coverage.SINCE.keys():
        if config.is_before(coverage.SINCE[name]):
            yield "this sbatch has no --{}, which came with Slurm {}.{:02}".format(
                name, *coverage.SINCE[name]
            )
    if "nodes" in given and config.is_before((23, 2)):
        yield "this sbatch takes no list of node counts, which came with Slurm 23.02"
    for name, allowed_from in (("partition", (25, 11)), ("gres", (23, 11))):
        if given.get(name) == "" and config.is_before(allowed_from):
            yield f"--{name} has no value, which this Slurm refuses"
    if given.get("exclusive", "").lower() == "topo" and config.is_before((24, 5)):
        yield "this sbatch has no --exclusive=topo, which came with Slurm 24.05"
    if "gpus-per-node" in given and config.version >= (26, 5):
        yield "sbatch takes only one of --gpus-per-node and --gres=gpu"
    yield from task_tres.refusals(request, config)
    if given.keys() >= {"core-spec", "thread-spec"}:
        yield "sbatch takes only one of --core-spec and --thread-spec"
    if (
        "oversubscribe" in given
        and ("exclusive" in given or request.sharing != "shared")
        and config.version >= (23, 2)
    ):
        yield "sbatch takes only one of --exclusive and --oversubscribe"
    if request.cpus_per_task and request.cpus_per_accelerator and (wants_gpus or config.version >= (23, 11)):
        yield "sbatch takes only one of --cpus-per-task and --cpus-per-gpu"
    per_gpu = request.memory_per_accelerator_bytes or request.cpus_per_accelerator
    is_checked = request.memory_per_accelerator_bytes or shards.asked(request) or config.version >= (23, 2)
    if per_gpu and is_checked and not wants_gpus:
        yield "--mem-per-gpu and --cpus-per-gpu need a request for GPUs"
    if wants_gpus and shards.asked(request):
        yield "a job cannot have both whole GPUs and shares of one"
    by_job = request.accelerators_per_job or request.accelerators_per_task or "gpus-per-socket" in given
    if (per_gpu or by_job) and not config.counts_gpus_by_job:
        yield f"under {config.values['SelectType']}, GPUs can be asked only for each node, with --gres"
    if (request.min_walltime_seconds or 0) > (request.walltime_seconds or float("inf")):
        yield "--time-min is longer than --time"
    tasks, threads = (units.count(given.get(f"{what}-per-core")) for what in ("ntasks", "threads"))
    if tasks and threads and tasks > threads and config.version >= (23, 2):
        yield "--ntasks-per-core is more than --threads-per-core"
    together = 0 if request.tasks_per_node else units.count(given.get("ntasks-per-socket")) or tasks or 0
    since = (24, 5) if request.accelerators_per_task else (25, 11)
    if wants_gpus and 0 < (request.tasks or 0) < together and config.version >= since:
        yield "a job with GPUs cannot have fewer tasks than --ntasks-per-socket or --ntasks-per-core"
    if request.max_nodes and len(request.required_nodes) > request.max_nodes and config.version < (23, 2):
        yield "--nodelist names more nodes than --nodes allows"
    has_step_manager = (
        "stepmgr" in given or config.parameter("SlurmctldParameters", "enable_stepmgr") is not None
    )
    if (requeue := given.get("requeue")) and requeue.lower() != "expedite" and config.version >= (26, 5):
        yield f"--requeue and SBATCH_REQUEUE take no value but expedite; leave out {requeue!r}"
    elif requeue and not isinstance(requeue, Inherited) and config.is_before((25, 11)):
        yield "this sbatch takes no value for --requeue"
    if "resv-ports" in given and config.values and not has_step_manager:
        yield "--resv-ports needs --stepmgr"
    if request.part_count > 1 and "array" in given:
        yield "a heterogeneous job cannot be an array"
    if request.part_count > 1 and not config.has_backfill:
        yield "a heterogeneous job needs sched/backfill"
    if "one-task" in given.get("gres-flags", "").lower() and not config.selects_by(
        "multiple_sharing_gres_pj"
    ):
        yield "--gres-flags=one-task-per-sharing needs MULTIPLE_SHARING_GRES_PJ, which is not set here"
    if "require_timelimit" in config.submit_plugins and request.walltime_seconds in (None, FOREVER):
        yield "this site needs a --time on every job"
    plane = re.search("(?i)plane=([0-9]{1,9})", given.get("distribution", ""))
    nodes = request.nodes or 1
    if plane and (nodes - 1) * int(plane[1]) >= (request.tasks or nodes * (request.tasks_per_node or 1)):
        yield f"there are too few tasks to give each node its turn under --distribution={plane[0]}"
    if set(request.required_nodes) & set(request.excluded_nodes):
        yield "--nodelist and --exclude name the same node"


def _features(settings: Settings) -> set[str]:
    return {name for node in settings.table("nodes") for name in node["labels"] + node["labels_after_reboot"]}


def _node_names(settings: Settings) -> set[str]:
    return {node["node"] for node in settings.table("nodes")}


def _unknown_names(request: Request, settings: Settings, config: Config) -> Iterator[Refusal]:
    for option in constraint.FLAGS:
        is_checked = config.parameter("SchedulerParameters", f"ignore_{option}_validation") is None
        for name in constraint.features(request.native.get(option, "")):
            if is_checked and settings.table("nodes") and name not in settings.once(_features):
                yield Refusal("UNKNOWN_FEATURE", f"no node has the feature {name}")
    named = (*request.required_nodes, *request.excluded_nodes)
    if named and not any(gap["fact"] == "nodes" for gap in settings.table("gaps")):
        known = settings.once(_node_names)
        if missing := next((name for name in request.excluded_nodes if name not in known), None):
            yield Refusal("INVALID_REQUEST", f"--exclude names {missing}, and there is no such node")
    listed = {row["qos"] for row in settings.table("qos")} if "," in request.native.get("qos", "") else None
    for name in records.names(request.native["qos"].lower()) if listed else ():
        if name not in (listed or ()):
            yield Refusal("INVALID_REQUEST", f"--qos names {name}, and there is no such QOS")
    largest = units.count(settings.get("MaxArraySize"))
    indexes = re.findall(r"(?<![:%0-9])[0-9]{1,9}", request.native.get("array", ""))
    if largest is not None and any(int(index) >= largest for index in indexes):
        yield Refusal("ARRAY_TOO_LARGE", f"array indexes must be below MaxArraySize={largest}")
    most = units.count(config.parameter("SchedulerParameters", "max_array_tasks")) if indexes else None
    if most and request.job_count > most:
        yield Refusal("ARRAY_TOO_LARGE", f"an array may have at most max_array_tasks={most} tasks")


def _times(request: Request, seconds: int | None, settings: Settings) -> Iterator[Refusal]:
    given = request.native
    if not given.keys() & {"begin", "deadline", MAGNET}:
        return
    now, begin = _now(settings), instant(request, "begin", settings)
    if "begin" in given and (begin is None or begin > now):
        when = f"{begin:%Y-%m-%d %H:%M}" if begin else given["begin"]
        yield Refusal("BEGIN_TIME", f"it may not begin before {when}", "waits")
    least = timedelta(seconds=request.min_walltime_seconds or seconds or 0)
    deadline = instant(request, "deadline", settings)
    if deadline and deadline < (end := max(begin or now, now) + least) + _UNTIL_A_PASS:
        # One that is only just too late is accepted, and ended at the next pass. Before 23.02, so are most.
        is_old = Config(settings).is_before((23, 2)) and deadline > now and not request.min_walltime_seconds
        is_taken = is_old or deadline >= end
        detail = f"it could not finish by its --deadline, {deadline:%Y-%m-%d %H:%M}"
        yield Refusal("INVALID_REQUEST", detail, "stuck" if is_taken else "rejected")


def _name(request: Request) -> str | None:
    """sbatch names a job after its script."""
    script = request.command and request.command.script
    return request.native.get("job-name") or (PurePath(script).name if script else None)


def is_operator(settings: Settings) -> bool:
    return "_operator" in settings or settings.table("snapshots")[0]["captured_by"] == "root"


def of(request: Request, seconds: int | None, settings: Settings) -> Iterator[Refusal]:
    """`request` is as it was written. `seconds` is the time limit that it would get."""
    config, given = Config(settings), request.native
    yield from (Refusal("INVALID_REQUEST", detail) for detail in _contradictions(request, config))
    yield from _unknown_names(request, settings, config)
    yield from _times(request, seconds, settings)
    privileged = ["a negative --nice"] * given.get("nice", "").startswith("-") + ["--reboot"] * (
        "reboot" in given
    )
    if privileged and not is_operator(settings):
        yield Refusal("INVALID_REQUEST", f"only an operator may give {privileged[0]}")
    if given.get("dependency"):
        yield from dependencies.holds(given["dependency"], _name(request), settings)
