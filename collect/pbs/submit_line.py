"""A request as arguments to qsub."""

import json
import shlex

from nodetop.collect.backend import Settings
from nodetop.collect.pbs import shapes, values
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import DEFAULT_PROJECT, Site, site_of, write_quantity
from nodetop.collect.request import Request
from nodetop.collect.units import write_clock


def _on_hosts(request: Request, count: int) -> list[tuple[int, str | None]]:
    """How many chunks go to each named host, and how many to any."""
    if request.required_nodes:
        named = request.required_nodes[:count]
        return [*((1, host) for host in named), *([(count - len(named), None)] if count > len(named) else [])]
    if len(request.only_nodes) > 1:
        return [(1, host) for host in request.only_nodes[:count]]
    return [(count, request.only_nodes[0] if request.only_nodes else None)]


def _pairs(resources: dict[str, str], host: str | None) -> list[str]:
    return [
        f"{name}={values.quote(value)}"
        for name, value in (resources | ({"host": host} if host else {})).items()
    ]


def _with_others(terms: list[str], request: Request) -> str:
    return "+".join(filter(None, [*terms, request.native.get("other_chunks")]))


def _pbs_room(request: Request, shape: Shape) -> list[str]:
    place, spread = shapes.place_of(request), _on_hosts(request, shape.count)
    if request.native.get("syntax") == "plain" and shape.count == 1:
        plain = _pairs(shape.resources, spread[0][1])
        if not (plain and place):
            return [*plain, *([f"place={place}"] if place else [])]
    terms = [":".join([str(count), *_pairs(shape.resources, host)]) for count, host in spread]
    return [f"select={_with_others(terms, request)}", *([f"place={place}"] if place else [])]


def _torque_room(request: Request, shape: Shape, site: Site) -> list[str]:
    chunk = dict(shape.resources)
    chunk.pop("mpiprocs", None)
    cpus, memory, gpus = (chunk.pop(name, None) for name in ("ncpus", "mem", site.gpu_resource))
    words = [name if value == "True" else f"{name}={value}" for name, value in chunk.items()]
    if shape.arrangement == "free" or (request.native.get("syntax") == "plain" and not request.only_nodes):
        room = [f"procs={shape.count}"] if shape.arrangement == "free" else [f"ncpus={cpus}"] if cpus else []
        room += [f"gpus={gpus}"] * bool(gpus) + [f"feature={':'.join(words)}"] * bool(words)
    else:
        words = [
            f"ppn={cpus or 1}",
            *[f"gpus={gpus}"] * bool(gpus),
            *filter(None, [request.native.get("modes")]),
            *words,
        ]
        terms = [":".join([host or str(count), *words]) for count, host in _on_hosts(request, shape.count)]
        room = [f"nodes={_with_others(terms, request)}"]
    if each := values.size(memory):
        typed = values.size(request.native.get("mem")) or 0
        room.append(
            f"mem={values.write_size(typed if -(-typed // shape.count) == each else each * shape.count)}"
        )
    return room


def resources_of(request: Request, site: Site) -> list[str]:
    """Each NAME=VALUE for -l."""
    shape = shapes.shape_of(request, site)
    resources = _torque_room(request, shape, site) if site.is_torque else _pbs_room(request, shape)
    if request.walltime_seconds is not None:
        resources.append(f"walltime={write_clock(request.walltime_seconds, days=False)}")
    resources += ["=".join(write_quantity(d.resource, d.per_job)) for d in request.demands if d.per_job]
    wide = json.loads(request.native.get("wide", "{}"))
    unset = values.items(request.native.get("unset"))
    resources += [
        f"{name}=" for name in unset if not any(given.startswith(f"{name}=") for given in resources)
    ]
    return resources + [
        f'{name}="{value}"' if "," in value else f"{name}={value}" for name, value in wide.items()
    ]


def write_flags(request: Request, settings: Settings) -> list[str]:
    site = site_of(settings)
    destination = "@".join([*(request.queues[:1] or [""]), *filter(None, [request.native.get("server")])])
    flags = ["-q", destination] if destination else []
    flags += [word for resource in resources_of(request, site) for word in ("-l", resource)]
    kept = shlex.split(request.native.get("options", ""))
    account = None if request.account == DEFAULT_PROJECT else request.account
    if account and not site.is_torque:
        flags += ["-P", account]
    # Limits follow the project, while most sites charge by -A, so a neutral account is given as both.
    if account and "project" not in request.native and "-A" not in kept:
        flags += ["-A", account]
    if site.is_torque and shapes.wants_whole_nodes(request):
        flags.append("-n")
    return flags + kept
