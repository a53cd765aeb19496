"""What a job asks of licences, and of its reservation."""

from math import inf

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Demand, Request
from nodetop.collect.slurm import layout, records
from nodetop.collect.slurm.accounting import NO_RESERVATION
from nodetop.collect.slurm.choices import LICENSES
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.flags import MAGNET
from nodetop.collect.slurm.licenses import IN_RESERVATION
from nodetop.collect.slurm.members import nodes_of, partition_named, reservation_named
from nodetop.collect.slurm.reservations import RESERVED


def _amount_of(limit_id: str, settings: Settings) -> float | None:
    return next((row["amount"] for row in settings.table("limits") if row["limit_id"] == limit_id), None)


def _licenses_left(name: str, request: Request, seconds: int | None, settings: Settings) -> float:
    """How many stay free while the job runs, once others' reservations have begun; unlimited if none begins."""
    now = settings.table("snapshots")[0]["captured_at"]
    booked = sum(
        row["resources"][name]
        for row in settings.table("reservations")
        if name in (row["resources"] or ())
        and row["reservation"] != request.reservation
        and 0 < (row["starts_at"] - now).total_seconds() < (seconds or inf)
    )
    if not booked:
        return inf
    total = _amount_of(name, settings)
    used = next((row["used"] for row in settings.table("reported_usage") if row["limit_id"] == name), None)
    left: float = (total or 0) - (used or 0) - booked
    return left


def with_licenses(request: Request, seconds: int | None, settings: Settings) -> Request:
    """A hierarchical resource is a licence of some nodes, and each of the job's nodes takes the amount."""
    given = request.native
    wanted = records.licenses(
        f"{given.get(LICENSES, given.get('licenses', ''))},{given.get('resources', '')}"
    )
    if not wanted:
        return request
    counted = {row["resource"] for row in settings.table("limits")}
    on_nodes = {row["resource"] for row in settings.table("node_resources")}
    may_omit_server = Config(settings).parameter("LicenseParameters", "remotefuzzymatch") is not None
    for name, amount in wanted.items():
        if may_omit_server and name not in counted:
            name = next((known for known in counted if known.startswith(f"{name}@")), name)
        if name in on_nodes:
            request = request.demanding([Demand(name, per_node=amount)])
            if layout.spans_nodes(request):
                request = request.doubting(f"{name} on several nodes")
            continue
        request = request.demanding([Demand(name, per_job=amount)])
        if name not in counted and "Licenses" in settings:
            request = request.refused("UNKNOWN_RESOURCE", f"there is no {name}")
        elif amount > _licenses_left(name, request, seconds, settings):
            detail = f"a reservation takes the {name} that it needs before it would end"
            request = request.refused("LICENSES_RESERVED", detail, "waits")
    return request


def _beyond_reservation(request: Request, own: Row, queue: str, settings: Settings) -> Request:
    """Before 24.11 the main scheduler passes over a FLEX job that needs other nodes; but it may start at submission."""
    config = Config(settings)
    is_deferred = config.parameter("SchedulerParameters", "defer") is not None
    if not (own["nodes"] and is_deferred and config.is_before((24, 11))):
        return request
    inside = {node["node"] for node in nodes_of(queue, settings)}.intersection(own["nodes"])
    if len(inside) >= (request.nodes or 1):
        return request
    if config.has_backfill:
        return replace(request, needs_backfill=True)
    detail = f"{queue} has too few nodes of {own['reservation']}, so the scheduler never looks at it"
    return request.refused("RESERVATION_DENIED", detail, "stuck")


def _drawn_in(request: Request, own: Row, queue: str, seconds: float | None, settings: Settings) -> Request:
    """From 25.11.1 a magnetic reservation draws in no job that would run past its end; from 26.05, unless it is FLEX."""
    config = Config(settings)
    if (
        config.is_before((25, 11, 1))
        or not own["ends_at"]
        or (own["allows_other_times"] and config.version >= (26, 5))
    ):
        return request
    left = (own["ends_at"] - settings.table("snapshots")[0]["captured_at"]).total_seconds()
    if (seconds or _amount_of(f"partition:{queue}:MaxTime", settings) or inf) <= left:
        return request
    if (request.min_walltime_seconds or inf) <= left:
        return replace(request, needs_backfill=True)
    return request.refused("RESERVATION_DENIED", f"it would run past the end of {own['reservation']}")


def in_reservation(request: Request, queue: str, seconds: float | None, settings: Settings) -> Request:
    """A reservation of cores gives its jobs no more than those cores, and its GPUs."""
    name = request.reservation
    # A magnetic reservation draws a job in only after it was accepted without one.
    if not name or name == request.native.get(MAGNET):
        request = replace(request, traits=(*request.traits, NO_RESERVATION))
        if name and partition_named(queue, settings).get("needs_reservation"):
            return request.refused("RESERVATION_DENIED", f"a job in {queue} must name its reservation")
    if not name:
        return request
    request = replace(request, traits=(*request.traits, IN_RESERVATION.format(name)))
    row = reservation_named(name, settings)
    if row is None:
        return request
    if name == request.native.get(MAGNET):
        request = _drawn_in(request, row, queue, seconds, settings)
    request = request.doubting(*row["unmodelled"])
    if queue in row["queues_denied"]:
        request = request.refused("RESERVATION_DENIED", f"the AllowedPartitions of {name} leave out {queue}")
    if row["allows_other_nodes"]:
        return _beyond_reservation(request, row, queue, settings)
    if not row["cpus_per_node"]:
        return request
    gpus = max(request.accelerators_per_node, min(request.accelerators_per_job, 1))
    demands = [
        Demand(RESERVED.format("CPUs", name), per_task=request.cpus_per_task or 1),
        Demand(RESERVED.format("GPUs", name), per_node=gpus, per_task=request.accelerators_per_task),
    ]
    counted = {row["resource"] for row in settings.table("node_resources")}
    return request.demanding([demand for demand in demands if demand.resource in counted])
