"""sbatch's options as a neutral request, and back."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nodetop.collect import hostlist, units
from nodetop.collect.backend import Settings
from nodetop.collect.record import zone_named
from nodetop.collect.request import Demand, Refusal, Request
from nodetop.collect.slurm import constraint, gpu_counts, gres, records, times
from nodetop.collect.slurm.nodes import ONE_DEVICE, SHARED_KINDS
from nodetop.collect.slurm.options import HARMLESS, MODELLED, Options
from nodetop.errors import UsageError

FOREVER = 365 * 86400
_COUNTS = {
    "ntasks": "tasks",
    "ntasks-per-node": "tasks_per_node",
    "cpus-per-task": "cpus_per_task",
    "cpus-per-gpu": "cpus_per_accelerator",
}
_SIZES = {
    "mem": "memory_per_node_bytes",
    "mem-per-cpu": "memory_per_cpu_bytes",
    "mem-per-gpu": "memory_per_accelerator_bytes",
}
_GPUS = {
    "gpus": "accelerators_per_job",
    "gpus-per-node": "accelerators_per_node",
    "gpus-per-task": "accelerators_per_task",
}
# These have no neutral field that says all of it, and are written again as they were given.
_VERBATIM = ("constraint", "licenses", "array", "hold", "dependency", "begin", "nice", "time-min")


def _bad(name: str, text: str, example: str) -> UsageError:
    return UsageError(f"sbatch cannot read --{name}={text}; try --{name}={example}")


def _count(name: str, text: str) -> int:
    number = units.count(text)
    if not number or number > 10**7:
        raise _bad(name, text, "4")
    return number


def _hosts(name: str, text: str) -> tuple[str, ...]:
    try:
        return tuple(dict.fromkeys(hostlist.expand(text)))
    except ValueError:
        raise _bad(name, text, "cn-[001-004]") from None


def _shape(options: Options) -> dict[str, Any]:
    shape: dict[str, Any] = {
        field: _count(name, options[name]) for name, field in _COUNTS.items() if name in options
    }
    for name in _SIZES.keys() & options.keys():
        shape[_SIZES[name]] = records.mebibytes(options[name])
        if shape[_SIZES[name]] is None or "." in options[name]:
            raise _bad(name, options[name], "8G")
    if "nodes" in options:
        least, _, most = options["nodes"].partition("-")
        shape["nodes"], shape["max_nodes"] = _count("nodes", least), _count("nodes", most or least)
    if "time" in options:
        seconds = (
            0 if options["time"].upper() in ("UNLIMITED", "INFINITE", "-1") else units.clock(options["time"])
        )
        if seconds is None:
            raise _bad("time", options["time"], "1-12:00:00")
        shape["walltime_seconds"] = -(-seconds // 60) * 60 or FOREVER
    if "time-min" in options:
        shape["min_walltime_seconds"] = -(-(units.clock(options["time-min"]) or 0) // 60) * 60 or None
    if "nice" in options:
        shape["nice"] = units.count(options["nice"] or "100") or 0
    if "array" in options:
        shape["job_count"] = records.indexes(options["array"].partition("%")[0])
        if not shape["job_count"]:
            raise _bad("array", options["array"], "0-9%4")
    return shape


def _resources(options: Options) -> dict[str, Any]:
    wanted = [("accelerators_per_node", "gres", item) for item in gres.read(options.get("gres"))]
    for name in _GPUS.keys() & options.keys():
        wanted += [(_GPUS[name], name, gres.read(f"gpu:{part}")[0]) for part in options[name].split(",")]
    found: dict[str, Any] = {}
    demands = []
    for field, name, item in wanted:
        if item.amount is None or (item.name == "gpu" and item.amount > 10**6):
            raise _bad(name, options[name], "gpu:2" if name == "gres" else "2")
        if item.name == "gpu" and field not in found:
            found |= {field: item.amount, "accelerator_kind": item.kind}
        elif item.name != "none":
            resource = records.resource_of(
                f"gres/{item.name}:{item.kind}" if item.kind else f"gres/{item.name}"
            )
            demands.append(Demand(resource, per_node=item.amount))
    for name, _, amount in (
        item.partition(":") for item in re.split("[,;]", options.get("licenses", "")) if item
    ):
        demands.append(Demand(f"license:{name}", per_job=_count("licenses", amount or "1")))
    return found | {"demands": tuple(demands)}


def _holds(options: Options) -> tuple[Refusal, ...]:
    holds = []
    if "hold" in options:
        holds.append(Refusal("HELD", "it is held, and waits until it is released", "waits"))
    if after := options.get("dependency"):
        detail = "its array runs all the tasks that it may" if after == "array" else f"it depends on {after}"
        holds.append(Refusal("DEPENDENCY", detail, "waits"))
    if options.get("begin", "now") != "now":
        holds.append(Refusal("BEGIN_TIME", f"it may not begin before {options['begin']}", "waits"))
    return tuple(holds)


def to_request(options: Options) -> Request:
    selector = constraint.read(options["constraint"]) if options.get("constraint") else ()
    unmodelled = [name for name in options if name not in MODELLED | HARMLESS]
    native = {name: options[name] for name in [*_VERBATIM, *unmodelled] if name in options}
    unmodelled += ["constraint"] if selector is None else []
    unmodelled += ["exclusive"] if options.get("exclusive") not in (None, "", "user") else []
    unmodelled += ["licenses"] if "|" in options.get("licenses", "") else []
    return Request(
        queues=tuple(dict.fromkeys(records.names(options.get("partition")))),
        account=options.get("account", "").lower() or None,
        qos=options.get("qos", "").lower() or None,
        reservation=options.get("reservation") or None,
        selector=selector or (),
        required_nodes=_hosts("nodelist", options.get("nodelist", "")),
        excluded_nodes=_hosts("exclude", options.get("exclude", "")),
        sharing={None: "shared", "user": "user"}.get(options.get("exclusive"), "node"),
        refusals=_holds(options),
        unmodelled=tuple(f"--{name}" for name in unmodelled),
        ignored=tuple(f"--{name}" for name in options if name in HARMLESS),
        native=native,
        **_shape(options),
        **_resources(options),
    )


def _refusals(request: Request, settings: Settings) -> list[Refusal]:
    """What sbatch or the controller refuses before it looks at any partition."""
    found = []
    nodes = settings.table("nodes") if "constraint" in request.native else ()
    if nodes:
        known = {name for node in nodes for name in (*node["labels"], *node["labels_after_reboot"])}
        missing = [name for name in constraint.features(request.native["constraint"]) if name not in known]
        found += [Refusal("UNKNOWN_FEATURE", f"no node has the feature {name}") for name in missing]
    licenses = [d.resource for d in request.demands if d.per_job]
    if licenses and "Licenses" in settings and "--licenses" not in request.unmodelled:
        known = {row["resource"] for table in ("limits", "node_resources") for row in settings.table(table)}
        found += [
            Refusal("UNKNOWN_RESOURCE", f"there is no {name}") for name in licenses if name not in known
        ]
    largest = units.count(settings.get("MaxArraySize"))
    indexes = re.findall(r"(?<![:%0-9])[0-9]{1,9}", request.native.get("array", ""))
    if largest is not None and any(int(index) >= largest for index in indexes):
        found.append(Refusal("ARRAY_TOO_LARGE", f"array indexes must be below MaxArraySize={largest}"))
    if (
        request.max_nodes
        and len(request.required_nodes) > request.max_nodes
        and _is_before(settings, "23.02")
    ):
        found.append(Refusal("INVALID_REQUEST", "--nodelist names more nodes than --nodes allows"))
    return found


def _is_before(settings: Settings, version: str) -> bool:
    return settings.get("SLURM_VERSION", "") < version


def _capped(settings: Settings) -> set[str]:
    """The partitions whose MaxCPUsPerNode is less than any of their nodes has."""
    pairs = [pair for pair in settings.table("queue_nodes") if pair["cpus_limit"]]
    cpus = {node["node"]: node["cpus_total"] or 0 for node in settings.table("nodes")} if pairs else {}
    return {p["queue"] for p in pairs} - {p["queue"] for p in pairs if cpus[p["node"]] <= p["cpus_limit"]}


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    if request.tasks and request.nodes and request.tasks < request.nodes:
        request = replace(request, nodes=request.tasks, max_nodes=request.tasks)
    request = gpu_counts.settled(request)
    changes: dict[str, Any] = {"refusals": (*request.refusals, *_refusals(request, settings))}
    if request.max_nodes and len(request.required_nodes) > request.max_nodes:
        changes |= {"required_nodes": (), "only_nodes": request.required_nodes}
    shares = [(d.resource.partition(":")[0], d.per_node) for d in request.demands]
    on_one = [
        Demand(ONE_DEVICE.format(name), per_node=amount) for name, amount in shares if name in SHARED_KINDS
    ]
    if "begin" in request.native:
        [snapshot] = settings.table("snapshots")
        now = snapshot["captured_at"].astimezone(zone_named(snapshot["time_zone"]))
        with suppress(ValueError):
            changes["begins_at"] = times.instant(request.native["begin"], now)
    if "CR_ONE_TASK_PER_CORE" in settings.get("SelectTypeParameters", ""):
        changes["takes_whole_cores"] = True
    # Once a whole-node partition has looked at a job, the job keeps whole nodes in its other partitions too.
    if len(request.queues) > 1 and any(
        row["queue"] in request.queues and row["sharing"] == "node" for row in settings.table("queues")
    ):
        changes["sharing"] = "node"
    if changes.get("sharing", request.sharing) == "node" and queue in settings.once(_capped):
        detail = "a whole node is more than the partition's MaxCPUsPerNode"
        outcome = "rejected" if request.sharing == "node" else "stuck"
        changes["refusals"] += (Refusal("UNAVAILABLE_RESOURCE", detail, outcome),)
    return replace(request, demands=(*request.demands, *on_one), **changes)


def _size(amount: int) -> str:
    return (
        "0"
        if not amount
        else f"{amount // units.GIB}G"
        if amount % units.GIB == 0
        else f"{-(-amount // units.MIB)}M"
    )


def _gres(request: Request) -> str:
    items = [(d.resource.replace("accelerators", "gpu"), d.per_node) for d in request.demands if d.per_node]
    if request.accelerators_per_node:
        items.insert(
            0, (":".join(filter(None, ["gpu", request.accelerator_kind])), request.accelerators_per_node)
        )
    return ",".join(f"{name}:{amount:.0f}" for name, amount in items)


def write(request: Request) -> list[str]:
    kind = f"{request.accelerator_kind}:" if request.accelerator_kind else ""
    is_range = request.max_nodes not in (None, request.nodes)
    seconds = request.walltime_seconds
    options = {
        "partition": ",".join(request.queues),
        "account": request.account,
        "qos": request.qos,
        "reservation": request.reservation,
        "nodes": f"{request.nodes}-{request.max_nodes}" if is_range else request.nodes,
        **{
            name: (amount := getattr(request, field)) and f"{-(-amount // 1):.0f}"
            for name, field in _COUNTS.items()
        },
        **{
            name: _size(amount)
            for name, field in _SIZES.items()
            if (amount := getattr(request, field)) is not None
        },
        "gres": _gres(request),
        "gpus": request.accelerators_per_job and f"{kind}{request.accelerators_per_job}",
        "gpus-per-task": request.accelerators_per_task and f"{kind}{request.accelerators_per_task}",
        "time": seconds and ("UNLIMITED" if seconds == FOREVER else units.write_clock(seconds)),
        "nodelist": hostlist.collapse(request.required_nodes),
        "exclude": hostlist.collapse(request.excluded_nodes),
    }
    flags = [f"--{name}={text}" for name, text in options.items() if text]
    flags += {"node": ["--exclusive"], "user": ["--exclusive=user"]}.get(request.sharing, [])
    return flags + [f"--{name}={text}" if text else f"--{name}" for name, text in request.native.items()]
