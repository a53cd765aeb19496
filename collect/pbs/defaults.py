"""A request as one queue would hold it, with its defaults."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from nodetop.collect import units
from nodetop.collect.backend import Settings
from nodetop.collect.pbs import admission, flags, shapes, values
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import (
    DEFAULT_PARTITION,
    DEFAULT_PROJECT,
    OTHER_GROUP,
    Site,
    group_trait,
    share_of,
    site_of,
)
from nodetop.collect.request import Clause, Demand, Request
from nodetop.errors import UsageError


def _readable(resources: dict[str, str], site: Site) -> dict[str, str]:
    """Defaults without any that we cannot read: those are the site's doing, not a usage error."""
    kept = {}
    for name, value in resources.items():
        with suppress(UsageError):
            shapes.amount_of(name, value, site)
            kept[name] = value
    return kept


def _with_default_room(request: Request, defaults: dict[str, str], site: Site) -> Request:
    """A job that asks for no room at all gets the queue's `select` or `nodes`."""
    name = next((name for name in ("select", "nodes") if name in defaults), None)
    asked = shapes.shape_of(request, site).resources
    if (
        not name
        or request.native.get("syntax") != "plain"
        or (asked.keys() - {"mem"} if site.is_torque else asked)
    ):
        return request
    try:
        given = flags.from_resources({name: defaults[name], **asked}, site)
    except UsageError:
        return replace(request, unmodelled=(*request.unmodelled, f"resources_default.{name}"))
    native = {key: value for key, value in request.native.items() if key != "syntax"} | given.native
    request = replace(request, native=native, unmodelled=request.unmodelled + given.unmodelled)
    return shapes.with_shape(request, shapes.shape_of(given, site), site)


def _overrides_tie(shape: Shape, queue: str, site: Site) -> bool:
    ties = site.ties.get(queue, {})
    return any(
        shapes.clause(name, shape.resources[name], site) != shapes.clause(name, ties[name], site)
        for name in ties.keys() & shape.resources.keys()
    )


def _own_machines(queue: str, site: Site) -> Clause:
    if queue in site.tied_queues:
        return Clause((f"queue={queue}",))
    return Clause(tuple(f"queue={name}" for name in site.tied_queues), negated=True)


def _inside_reservation(request: Request, queue: str, site: Site) -> Request:
    """What a running reservation holds is asked of it, and not of the machines."""
    cpus = 1 if request.cpus_per_task is None else request.cpus_per_task
    moves: dict[str, tuple[float, float, dict[str, Any]]] = {
        "cpus": (0, cpus, {"cpus_per_task": 0}),
        "memory_bytes": (
            request.memory_per_node_bytes or 0,
            request.memory_per_task_bytes or 0,
            {"memory_per_node_bytes": None, "memory_per_task_bytes": None},
        ),
        "accelerators": (
            request.accelerators_per_node,
            request.accelerators_per_task,
            {"accelerators_per_node": 0, "accelerators_per_task": 0},
        ),
    }
    for resource in site.shares.get(queue, ()):
        per_node, per_task, cleared = moves[resource]
        demand = Demand(share_of(queue, resource), per_node, per_task)
        request = replace(request, demands=(*request.demands, demand), **cleared)
    return request


def _unfitted(request: Request, shape: Shape, place: str, queue: str, site: Site) -> list[str]:
    """What one row for each machine cannot decide."""
    uneven = [name for name in shape.resources if name in site.uneven]
    partitions = {attributes.get("partition", DEFAULT_PARTITION) for attributes in site.queues.values()}
    found = {
        f"{', '.join(uneven)}, which differs between the vnodes of a host": bool(uneven),
        "resources_default.place": "group=" in place and "place" not in request.native and shape.count > 1,
        "ncpus=0": shape.resources.get("ncpus") == "0",
        "vnode": shape.resources.get("vnode") in site.hosts,
        "place=excl inside a reservation": "excl" in place and queue in site.shares,
        "another queue's nodes, among partitions": len(partitions) > 1 and _overrides_tie(shape, queue, site),
    }
    return [name for name, applies in found.items() if applies]


def _fit_pbs(request: Request, shape: Shape, queue: str, defaults: dict[str, str], site: Site) -> Request:
    is_plain = request.native.get("syntax") == "plain"
    place = shapes.place_of(request) or ("" if is_plain else defaults.get("place", ""))
    if request.tasks and "place" not in request.native:
        shape.arrangement = shapes.arrangement_of(place)
    unmodelled = _unfitted(request, shape, place, queue, site)
    only_nodes = request.only_nodes
    if vnode := shape.resources.get("vnode"):
        only_nodes = (site.hosts.get(vnode, vnode),)

    # The queue's machines already match its ties, unless the job names another value for one.
    is_elsewhere = _overrides_tie(shape, queue, site)
    inherited = site.inherited(queue, "default_chunk")
    given = {
        name: value for name, value in inherited.items() if site.quantity(name, value) and name != "nchunk"
    }
    given |= site.ties.get(queue, {}) if is_elsewhere else {}
    if is_plain:
        given |= {name: value for name, value in defaults.items() if site.is_host_level(name)}
    chunk = _readable(given, site) | shape.resources

    # Limits count chunks as nodes, and sum every amount, whether or not the scheduler fits it.
    totals = {} if shape.arrangement == "scatter" and not request.tasks else {"nodes": float(shape.count)}
    for name, value in list(chunk.items()):
        if name not in ("host", "vnode") and (name == "mpiprocs" or not shapes.is_checked(name, site)):
            if found := shapes.amount_of(name, value, site):
                totals[found[0]] = found[1] * shape.count
            if name != "mpiprocs":
                del chunk[name]
    if "mem" not in chunk and (memory := values.size(defaults.get("mem"))):
        totals["memory_bytes"] = memory
    if "excl" in place or queue in site.shares:  # It is charged what it asks, not what it is fitted into.
        for name in {"ncpus", "mem", site.gpu_resource} & chunk.keys():
            if found := shapes.amount_of(name, chunk[name], site):
                totals[found[0]] = found[1] * shape.count
    demands = (*request.demands, *(Demand(resource, per_job=amount) for resource, amount in totals.items()))
    fitted = shapes.with_shape(replace(request, demands=demands), replace(shape, resources=chunk), site)
    if is_elsewhere:
        clauses = (*(fitted.selector[0] if fitted.selector else ()), _own_machines(queue, site))
        fitted = replace(fitted, any_machine=True, selector=(clauses,))
    return replace(
        _inside_reservation(fitted, queue, site),
        account=request.account or DEFAULT_PROJECT,
        reservation=site.reservations.get(queue),
        only_nodes=only_nodes,
        sharing="node" if "excl" in place and queue not in site.shares else "shared",
        unmodelled=(*request.unmodelled, *unmodelled),
    )


def _fit_torque(request: Request, shape: Shape, defaults: dict[str, str], site: Site) -> Request:
    chunk = dict(shape.resources)
    if request.native.get("syntax") == "plain" and units.count(defaults.get("ncpus")):
        chunk = _readable({"ncpus": defaults["ncpus"]}, site) | chunk
    per_process = next((int(d.per_job) for d in request.demands if d.resource == "pmem_bytes"), 0)
    asked = values.size(chunk.get("mem")) or -(-(values.size(defaults.get("mem")) or 0) // shape.count)
    if memory := min(units.LARGEST_SIZE, max(asked, per_process * int(chunk.get("ncpus", 1)))):
        chunk["mem"] = f"{memory}b"
    fitted = shapes.with_shape(request, replace(shape, resources=chunk), site)
    traits = ["batch"] if "interactive" not in request.traits else []
    traits += ["rerunable"] if "nonrerunable" not in request.traits else []
    traits += ["job_array"] if request.job_count > 1 else []
    sharing = "node" if shapes.wants_whole_nodes(request) else "shared"
    return replace(fitted, traits=(*request.traits, *traits), sharing=sharing)


def _with_wide_defaults(request: Request, defaults: dict[str, str], site: Site) -> Request:
    named = {demand.resource for demand in request.demands}
    found = (
        site.quantity(name, value)
        for name, value in defaults.items()
        if not site.is_host_level(name) and name not in ("walltime", "nodect", "procs", "procct")
    )
    demands = [
        Demand(item[0], per_job=item[1]) for item in found if item and item[1] and item[0] not in named
    ]
    walltime = request.walltime_seconds
    return replace(
        request,
        demands=(*request.demands, *demands),
        walltime_seconds=values.duration(defaults.get("walltime")) if walltime is None else walltime,
    )


def _with_group(request: Request, queue: str, site: Site) -> Request:
    """Group limits are matched by the owner's own group, so they cannot judge a job that names another."""
    group = request.native.get("group")
    if not group or [group] == site.own_groups[:1]:
        return request
    unmodelled = ("-W group_list",) if queue in site.group_limited or group not in site.own_groups else ()
    return replace(
        request,
        traits=(*request.traits, OTHER_GROUP, group_trait(group)),
        unmodelled=request.unmodelled + unmodelled,
    )


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    site = site_of(settings)
    defaults = site.defaults(queue)
    request = admission.checked(request, queue, site)
    request = _with_wide_defaults(_with_default_room(request, defaults, site), defaults, site)
    request = _with_group(request, queue, site)
    shape = shapes.shape_of(request, site)
    if site.is_torque:
        return _fit_torque(request, shape, defaults, site)
    return _fit_pbs(request, shape, queue, defaults, site)
