"""A request as PBS sees it: equal chunks and their arrangement. It maps to and from the neutral fields."""

import math
from dataclasses import dataclass, field, replace

from nodetop.collect.pbs import values
from nodetop.collect.pbs.site import HOST_LEVEL, Site, write_quantity
from nodetop.collect.request import Clause, Demand, Request
from nodetop.errors import UsageError

MOST = 10**7
_EXAMPLES = {"count": "4", "size": "8gb", "duration": "01:30:00", "boolean": "True"}
NOT_FITTED = ("mpiprocs", "ompthreads")  # They shape the node file, and take no room.


@dataclass
class Shape:
    """`arrangement` is scatter (a node for each chunk), pack (one node) or free."""

    count: int = 1
    arrangement: str = "free"
    resources: dict[str, str] = field(default_factory=dict)  # Of one chunk, by PBS's names.


def amount_of(name: str, value: str, site: Site) -> tuple[str, float] | None:
    """A resource's neutral name and amount; None for text. Raises UsageError for a malformed value."""
    kind, quantity = site.kind(name, value), site.quantity(name, value)
    if quantity is None and (kind == "text" or values.boolean(value) is not None):
        return None
    amount = quantity[1] if quantity else None
    is_counted = quantity is not None and (quantity[0] in ("cpus", "accelerators") or name in NOT_FITTED)
    if quantity is None or amount is None or (is_counted and not (value.isdigit() and amount <= MOST)):
        raise UsageError(f"qsub cannot read {name}={value[:40]}; try {name}={_EXAMPLES[kind]}")
    return quantity[0], amount


def clause(name: str, value: str, site: Site) -> Clause:
    if site.is_torque and value == "True":  # A property.
        return Clause((name,))
    if site.kind(name, value) == "boolean":
        return Clause((f"{name}=True",), negated=not values.boolean(value))
    return Clause((f"{name}={value}",))


def arrangement_of(place: str) -> str:
    words = place.split(":")
    return "scatter" if {"scatter", "vscatter"} & set(words) else "pack" if "pack" in words else "free"


def with_shape(request: Request, shape: Shape, site: Site) -> Request:
    """The request with this shape in its neutral fields. What has no field is kept in native["chunk"]."""
    amounts: dict[str, float] = {}
    clauses, demands, rest = [], [], {}
    is_per_node = shape.arrangement == "scatter" or shape.count == 1
    for name, value in shape.resources.items():
        found = amount_of(name, value, site)
        if name in ("host", "vnode", *NOT_FITTED) or (found and not found[1] and name != "ncpus"):
            rest[name] = value
        elif not found:
            clauses.append(clause(name, value, site))
        elif found[0] in ("cpus", "memory_bytes", "accelerators"):
            amounts[found[0]] = found[1]
        elif is_per_node or site.has_flag(name, "nf") is False:  # A value that is compared, not used up.
            demands.append(Demand(found[0], per_node=found[1]))
        else:
            demands.append(Demand(found[0], per_task=found[1]))
    cpus, ranks = amounts.get("cpus"), int(rest.get("mpiprocs", 1))
    are_tasks = bool(is_per_node and cpus and ranks > 1 and cpus % ranks == 0)
    if are_tasks:
        del rest["mpiprocs"]
    memory = int(amounts["memory_bytes"]) if "memory_bytes" in amounts else None
    gpus = int(amounts.get("accelerators", 0))
    native = {name: value for name, value in request.native.items() if name != "chunk"}
    if rest:
        native["chunk"] = ":".join(f"{name}={value}" for name, value in rest.items())
    return replace(
        request,
        nodes=shape.count if is_per_node else 1 if shape.arrangement == "pack" else None,
        max_nodes=None,
        tasks=None if is_per_node else shape.count,
        tasks_per_node=ranks if are_tasks else None,
        cpus_per_task=cpus if cpus is None else int(cpus) // (ranks if are_tasks else 1),
        memory_per_node_bytes=memory if is_per_node else None,
        memory_per_task_bytes=None if is_per_node else memory,
        memory_per_cpu_bytes=None,
        accelerators_per_node=gpus if is_per_node else 0,
        accelerators_per_task=0 if is_per_node else gpus,
        demands=(*demands, *(demand for demand in request.demands if demand.per_job)),
        selector=(tuple(clauses),) if clauses else (),
        native=native,
    )


def _selected(request: Request) -> dict[str, str]:
    """A chunk can only ask for one value of a resource, so of several the first is taken."""
    chosen = {}
    for part in request.selector[0] if request.selector else ():
        name, equals, value = part.any_of[0].partition("=")
        if not part.negated:
            chosen[name] = value if equals else "True"
        elif value == "True":
            chosen[name] = "False"
    return chosen


def shape_of(request: Request, site: Site) -> Shape:
    if request.tasks:
        shape, ranks = Shape(request.tasks, "pack" if request.nodes == 1 else "free"), 1
    else:
        shape, ranks = Shape(request.nodes or 1, "scatter"), request.tasks_per_node or 1
    chunk = shape.resources
    cpus = math.ceil(ranks * (1 if request.cpus_per_task is None else request.cpus_per_task))
    if request.cpus_per_task is not None or ranks > 1:
        chunk["ncpus"] = str(cpus)
    if ranks > 1:
        chunk["mpiprocs"] = str(ranks)
    if gpus := request.accelerators_per_node + ranks * request.accelerators_per_task:
        chunk[site.gpu_resource] = str(gpus)
    per_task = ranks * (request.memory_per_task_bytes or 0) + cpus * (request.memory_per_cpu_bytes or 0)
    if memory := (request.memory_per_node_bytes or 0) + per_task:
        chunk["mem"] = values.write_size(memory)
    for demand in request.demands:
        if amount := demand.per_node + ranks * demand.per_task:
            chunk.update([write_quantity(demand.resource, amount)])
    chunk.update(_selected(request))
    for name, _, value in (
        pair.partition("=") for pair in request.native.get("chunk", "").split(":") if pair
    ):
        chunk.setdefault(name, value)
    return shape


def wants_whole_nodes(request: Request) -> bool:
    return request.sharing != "shared" or request.memory_per_node_bytes == 0


def place_of(request: Request) -> str | None:
    """The `place` that goes with the request; None leaves it to the queue's default."""
    words = request.native["place"].split(":") if "place" in request.native else []
    if not words and not request.tasks and (request.nodes or 1) > 1 and not request.required_nodes:
        words = ["scatter"]
    wants_whole = wants_whole_nodes(request)
    words = [word for word in words if wants_whole or not word.startswith("excl")]
    if wants_whole and not any(word.startswith("excl") for word in words):
        words.append("excl")
    return ":".join(words) or None


def is_checked(name: str, site: Site) -> bool:
    """Whether the scheduler fits this chunk resource. A built-in one that no vnode has is left unchecked."""
    always = ("ncpus", "mem", "arch", "aoe", "eoe", "host", "vnode", "mpiprocs")
    return name not in HOST_LEVEL or name in site.offered or name in always
