"""What the server makes of a request's own words, before any limit or node is looked at."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace

from nodetop.collect import units
from nodetop.collect.pbs import shapes, values
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import BUILT_IN, SHRINK_TO_FIT, Site, write_quantity
from nodetop.collect.request import Refusal, Request

_PLACING_ARGUMENTS = re.compile(r"(?:^|\s)-(?:[lqPah]|W\s*depend)")


def _chunk_refusals(chunk: Attributes, queue: str, site: Site) -> Iterator[Refusal]:
    for name, value in chunk.items():
        is_defined = name in BUILT_IN or name in (site.definitions or ())
        if not site.is_torque and is_defined and not site.is_host_level(name):
            yield Refusal("INVALID_REQUEST", f"{name} is for the whole job, and cannot be inside select")
        # A minimum ignores a resource that is not named, but not one that is named as zero.
        least = site.queues.get(queue, {}).get(f"resources_min.{name}")
        if value == "0" and values.size(least):
            yield Refusal("BELOW_MINIMUM", f"{queue} needs {name} to be at least {least}")


def _is_offered(name: str, wanted: str, offered: str, site: Site) -> bool:
    if site.kind(name, offered) == "boolean":
        return values.boolean(wanted) == values.boolean(offered)
    return wanted == offered or wanted in values.items(offered)


def _wide_refusals(wide: Attributes, pools: Attributes, site: Site) -> Iterator[Refusal]:
    """Sites publish such things as the state of a file system as a server's text or boolean resource."""
    for name in sorted(wide.keys() & pools.keys()):
        if site.quantity(name, pools[name]) is None and not _is_offered(name, wide[name], pools[name], site):
            yield Refusal("RESOURCE_UNAVAILABLE", f"it needs {name}={wide[name]}, not {pools[name]}", "stuck")


def _walltime_refusals(wide: Attributes, queue: str, site: Site) -> Iterator[Refusal]:
    """A shrink-to-fit job is fitted at min_walltime, so only its other end is checked here."""
    least, most = (values.duration(wide.get(name)) for name in SHRINK_TO_FIT)
    if most is None:
        return
    longest = site.inherited(queue, "resources_max").get("walltime")
    if least is None or least > most:
        yield Refusal("INVALID_REQUEST", "max_walltime needs a min_walltime that is no longer")
    elif most > (values.duration(longest) or most):
        yield Refusal("WALLTIME_LIMIT", f"max_walltime is over the {longest} that {queue} allows")


def _queue_refusals(request: Request, queue: str, site: Site) -> Iterator[Refusal]:
    own = site.queues.get(queue, {})
    for attributes in (own, site.server):
        largest = units.count(attributes.get("max_array_size") or attributes.get("max_job_array_size"))
        if largest is not None and request.job_count > max(largest, 1):
            yield Refusal("ARRAY_TOO_LARGE", f"an array may have at most {largest} subjobs")
    if site.is_route(queue) and not own.get("route_destinations"):
        yield Refusal("QUEUE_DISABLED", f"{queue} only routes jobs, and has no destination")


def checked(request: Request, queue: str, site: Site) -> Request:
    """The request with the server's refusals, and with what no listing can settle marked as unmodelled."""
    chunk = shapes.shape_of(request, site).resources
    wide: Attributes = json.loads(request.native.get("wide", "{}"))
    amounts = [write_quantity(demand.resource, 1)[0] for demand in request.demands if demand.per_job]
    pools = site.inherited(queue, "resources_available")
    refusals = [
        *_chunk_refusals(chunk, queue, site),
        *_wide_refusals(wide, pools, site),
        *_walltime_refusals(wide, queue, site),
        *_queue_refusals(request, queue, site),
    ]
    # An amount with no listed pool may be a licence that a script counts.
    unseen = list(amounts)
    if site.definitions is None:
        unseen += [name for name in wide if name not in site.defaults(queue)]
    else:
        named = (*chunk, *wide, *amounts, *values.items(request.native.get("unset")))
        unknown = (name for name in named if name not in BUILT_IN | site.definitions)
        refusals += [Refusal("UNKNOWN_RESOURCE", f"the server has no resource {name}") for name in unknown]
    unmodelled = [f"-l {name}" for name in unseen if name not in BUILT_IN and name not in pools]
    if _PLACING_ARGUMENTS.search(site.server.get("default_qsub_arguments", "")):
        unmodelled.append("the server's default_qsub_arguments")
    return replace(
        request,
        refusals=tuple(dict.fromkeys([*request.refusals, *refusals])),
        unmodelled=tuple(dict.fromkeys([*request.unmodelled, *unmodelled])),
    )
