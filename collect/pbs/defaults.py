"""A request as one queue would hold it, with its defaults."""

import json
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from typing import Any

from nodetop.collect import units
from nodetop.collect.backend import Settings
from nodetop.collect.pbs import admission, eligibility, flags, selections, shapes, unequal, values, vnodes
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import (
    DEFAULT_PARTITION,
    DEFAULT_PROJECT,
    Site,
    group_trait,
    share_of,
    site_of,
)
from nodetop.collect.request import Clause, Demand, Request
from nodetop.errors import UsageError

_UNEQUAL = "this mix of chunk sizes"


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
        return request.doubting(f"resources_default.{name}")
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


def _reservation_shares(queue: str, settings: Settings) -> list[str]:
    """What the queue's reservation holds, if it is running."""
    named = {row["resource"] for row in settings.table("node_resources")}
    return [name for name in ("cpus", "memory_bytes", "accelerators") if share_of(queue, name) in named]


def _inside_reservation(request: Request, queue: str, held: list[str]) -> Request:
    """What a running reservation holds is asked of it, and not of the nodes."""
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
    for resource in held:
        per_node, per_task, cleared = moves[resource]
        demand = Demand(share_of(queue, resource), per_node, per_task)
        request = replace(request, demands=(*request.demands, demand), **cleared)
    return request


def _with_chunk_defaults(shape: Shape, request: Request, queue: str, site: Site, *, has_ties: bool) -> Shape:
    inherited = site.inherited(queue, "default_chunk")
    given = {
        name: value for name, value in inherited.items() if site.quantity(name, value) and name != "nchunk"
    }
    given |= site.ties.get(queue, {}) if has_ties else {}
    if request.native.get("syntax") == "plain":
        given |= {name: value for name, value in site.defaults(queue).items() if site.is_host_level(name)}
    return replace(shape, resources=_readable(given, site) | shape.resources)


def _as_equal_chunks(
    request: Request, chunks: list[Shape], place: str, queue: str, site: Site, settings: Settings
) -> tuple[Request, Shape, bool]:
    """The request and the shape to fit, and whether a fit of that shape proves that the job starts."""
    if len(chunks) == 1 or request.only_nodes or request.required_nodes:
        return request, chunks[0], len(chunks) == 1
    reading = request.native.get(unequal.READING)
    if reading == "rounded up" and (rounded := unequal.rounded_up(chunks, site)):
        return request, rounded, True
    is_plain = not eligibility.set_keys(place, queue, site) and not vnodes.caps(
        chunks[0], place.split(":"), queue, site, settings
    )
    if (
        reading == "first fit"
        and is_plain
        and (fit := unequal.first_fit(chunks, "excl" in place, queue, site, settings))
    ):
        return replace(request, required_nodes=fit[1]), fit[0], True
    return request, unequal.hardest_part(chunks, queue, site, settings), False


def _totals(chunks: list[Shape], defaults: dict[str, str], site: Site) -> list[Demand]:
    """Limits count chunks as nodes, and sum what was asked, whatever the job is fitted into."""
    totals: dict[str, float] = defaultdict(float)
    for chunk in chunks:
        totals["nodes"] += chunk.count
        for name, value in chunk.resources.items():
            is_summed = site.has_flag(name, "nfq") is not False
            if is_summed and (found := shapes.amount_of(name, value, site)):
                totals[found[0]] += found[1] * chunk.count
    if "memory_bytes" not in totals and (memory := values.size(defaults.get("mem"))):
        totals["memory_bytes"] = memory
    return [Demand(resource, per_job=amount) for resource, amount in totals.items() if amount]


def _unfitted(shape: Shape, place: str, is_reserved: bool, is_elsewhere: bool, site: Site) -> list[str]:
    uneven = [name for name in shape.resources if name in site.uneven]
    partitions = {attributes.get("partition", DEFAULT_PARTITION) for attributes in site.queues.values()}
    found = {
        f"{', '.join(uneven)}, which differs between the vnodes of a host": bool(uneven),
        "ncpus=0": shape.resources.get("ncpus") == "0",
        "place=excl inside a reservation": "excl" in place and is_reserved,
        "another queue's nodes, among partitions": len(partitions) > 1 and is_elsewhere,
    }
    return [name for name, applies in found.items() if applies]


def _fit_pbs(request: Request, asked: Shape, queue: str, site: Site, settings: Settings) -> Request:
    defaults = site.defaults(queue)
    place = shapes.place_of(request) or (
        "" if request.native.get("syntax") == "plain" else defaults.get("place", "")
    )
    words = place.split(":")
    others = (
        selections.read_chunks(request.native["other_chunks"]) if "other_chunks" in request.native else []
    )
    if "place" in request.native or request.tasks or others:
        asked.arrangement = shapes.arrangement_of(place)
    # The queue's nodes already match its ties, unless the job names another value for one.
    is_elsewhere = any(_overrides_tie(chunk, queue, site) for chunk in (asked, *others))
    chunks = [
        _with_chunk_defaults(chunk, request, queue, site, has_ties=is_elsewhere) for chunk in (asked, *others)
    ]
    request, shape, is_whole = _as_equal_chunks(request, chunks, place, queue, site, settings)
    shape = replace(shape, resources={n: v for n, v in shape.resources.items() if shapes.is_checked(n, site)})

    reservation = next(
        (row["reservation"] for row in settings.table("reservations") if row["queue"] == queue), None
    )
    held = _reservation_shares(queue, settings) if reservation else []
    unmodelled = _unfitted(shape, place, bool(held), is_elsewhere, site)
    unmodelled += [] if is_whole else [_UNEQUAL]
    request = replace(
        request,
        demands=(*request.demands, *_totals(chunks, defaults, site)),
        account=request.account or DEFAULT_PROJECT,
        reservation=reservation,
        sharing="node" if "excl" in place and not held else "shared",
        unmodelled=(*request.unmodelled, *unmodelled),
    )
    request = eligibility.on_named_hosts(request, shape, settings)
    # Sets are chosen by the job's real size, which a part of it understates.
    if not reservation and is_whole:
        request = eligibility.in_one_set(request, shape, place, queue, site, settings)
    request = eligibility.off_single_job_nodes(request, sum(chunk.count for chunk in chunks), settings)
    caps = [] if held else vnodes.caps(shape, words, queue, site, settings)
    if caps and "vscatter" in words and not request.required_nodes:
        shape.arrangement = "free"
    request = shapes.with_shape(request, shape, site)
    ranks = request.tasks_per_node or 1
    request = replace(request, node_caps=tuple((node, ever * ranks, now * ranks) for node, ever, now in caps))
    if is_elsewhere:
        clauses = (*(request.selector[0] if request.selector else ()), _own_machines(queue, site))
        request = replace(request, any_machine=True, selector=(clauses,))
    return _inside_reservation(request, queue, held)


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
    traits += [group_trait(request.group)] if request.group else []
    return replace(
        fitted,
        traits=(*request.traits, *traits),
        sharing="node" if shapes.wants_whole_nodes(request) else "shared",
        unmodelled=request.unmodelled + ((_UNEQUAL,) if "other_chunks" in request.native else ()),
    )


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
    # A shrink-to-fit job starts if its shortest time fits.
    shortest = values.duration(json.loads(request.native.get("wide", "{}")).get("min_walltime"))
    walltime = shortest or request.walltime_seconds
    return replace(
        request,
        demands=(*request.demands, *demands),
        walltime_seconds=values.duration(defaults.get("walltime")) if walltime is None else walltime,
    )


def prepare(request: Request, queue: str, settings: Settings) -> Request:
    site = site_of(settings)
    defaults = site.defaults(queue)
    request = admission.checked(request, queue, site)
    if site.is_route(queue):  # A hold is told once, by the queue that would run the job.
        request = replace(
            request, refusals=tuple(each for each in request.refusals if each.outcome != "waits")
        )
    request = _with_wide_defaults(_with_default_room(request, defaults, site), defaults, site)
    shape = shapes.shape_of(request, site)
    if site.is_torque:
        return _fit_torque(request, shape, defaults, site)
    return _fit_pbs(request, shape, queue, site, settings)
