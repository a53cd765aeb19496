"""Writes a request as bsub's flags."""

import json
from math import ceil

from nodetop.collect.backend import Settings
from nodetop.collect.lsf import resreq, site
from nodetop.collect.lsf.site import DEFAULT_ROUTE, Site
from nodetop.collect.request import Clause, Request
from nodetop.collect.units import GIB, MIB

_NAMES = {resource: name for name, resource in resreq.SIZES.items()}


def slots(request: Request) -> tuple[int, int | None]:
    """The job's slots, and how many go on each host unless they may be spread."""
    cpus = ceil(request.cpus_per_task or 1)
    if request.tasks is not None and request.nodes is None:
        return request.tasks * cpus, None if request.tasks > 1 else cpus
    hosts = request.nodes or 1
    each = request.tasks_per_node or ceil((request.tasks or hosts) / hosts)
    return min(request.tasks or hosts * each, hosts * each) * cpus, each * cpus


def reserved_memory(request: Request, where: Site) -> tuple[int, str] | None:
    """The amount in rusage[mem=...], and the method to write after it if that is not the site's own."""
    usual = where.method("mem")
    if request.memory_per_cpu_bytes:
        return request.memory_per_cpu_bytes, "" if usual == "task" else "/task"
    if not request.memory_per_node_bytes:
        return None
    if usual != "task":
        return request.memory_per_node_bytes, ""
    each = slots(request)[1]
    if each is None:
        return request.memory_per_node_bytes, "/host"
    return ceil(request.memory_per_node_bytes / each / MIB) * MIB, ""


def memory_limit(request: Request, where: Site) -> int | None:
    """The amount after -M: as typed, or else what is reserved, which many sites insist on."""
    if "memory_limit" in request.native:
        return int(request.native["memory_limit"] or 0) or None
    reserved = reserved_memory(request, where)
    if reserved and not request.native and where.is_limit_per_job:
        return request.memory_per_node_bytes
    return reserved[0] if reserved else None


def _size(amount: float, bare: int, where: Site) -> str:
    if not where.takes_units:
        return str(ceil(amount / bare))
    return f"{amount // GIB:.0f}GB" if amount % GIB == 0 else f"{ceil(amount / MIB)}MB"


def _clause(clause: Clause) -> str:
    text = " || ".join(label.replace("=", "==") for label in clause.any_of)
    return f"!({text})" if clause.negated else f"({text})" if len(clause.any_of) > 1 else text


def own_conditions(request: Request) -> list[str]:
    """The select section as typed. Only a job that asks for an exclusive resource is let onto its hosts."""
    typed: list[str] = json.loads(request.native.get("select", "[]"))
    return typed + [name for name in request.tolerates if name.isidentifier()]


def _select(request: Request) -> list[str]:
    conditions = own_conditions(request)
    if terms := [" && ".join(map(_clause, term)) for term in request.selector if term]:
        conditions.append(terms[0] if len(terms) == 1 else f"({' || '.join(f'({term})' for term in terms)})")
    return conditions + [f"hname!='{host}'" for host in request.excluded_nodes]


def _rusage(request: Request, where: Site) -> list[str]:
    items = []
    if memory := reserved_memory(request, where):
        items.append(f"mem={_size(memory[0], where.reserve_unit, where)}{memory[1]}")
    amounts = [
        (
            _NAMES.get(demand.resource, demand.resource),
            {"task": demand.per_task, "host": demand.per_node, "job": demand.per_job},
        )
        for demand in request.demands
    ]
    if name := request.native.get("gpu_resource"):
        amounts.append((name, {"task": request.accelerators_per_task, "host": request.accelerators_per_node}))
    for name, by_method in amounts:
        for method, amount in by_method.items():
            if amount:
                printed = (
                    _size(amount, where.reserve_unit, where) if name in resreq.SIZES else f"{amount:.10g}"
                )
                items.append(f"{name}={printed}" + ("" if method == where.method(name) else f"/{method}"))
    return items


def _span(request: Request) -> str:
    if "nnodes" in request.native:
        return ""
    total, each = slots(request)
    if each is None:
        return request.native.get("span", "")
    return "" if total == 1 else "hosts=1" if each >= total else f"ptile={each}"


def _gpu(request: Request) -> str | None:
    number = request.accelerators_per_node or request.accelerators_per_task
    if not number or ("gpu_resource" in request.native and "gpu" not in request.native):
        return None
    options = [f"num={number}" + ("" if request.accelerators_per_node else "/task")]
    options += [f"gmodel={request.accelerator_kind}"] if request.accelerator_kind else []
    if "gpu" in request.native:
        return ":".join(filter(None, [*options, request.native["gpu"]]))
    # By default LSF shares a GPU between jobs, and what was counted is free ones.
    return ":".join([*options, "j_exclusive=yes"])


def _size_flag(request: Request) -> tuple[str, str | None]:
    total, most = slots(request)[0], int(request.native.get("most_tasks", 0))
    if "nnodes" in request.native:
        return "-nnodes", str(request.nodes or 1)
    if total == 1 and "no_tasks" in request.native:
        return "-n", None
    return "-n", f"{total},{most}" if most > total else str(total)


def write(request: Request, settings: Settings) -> list[str]:
    where, native = site.load(settings), request.native
    sections = {
        "select": " && ".join(_select(request)),
        "rusage": ":".join(_rusage(request, where)),
        "span": _span(request),
    }
    requirement = [f"{name}[{text}]" for name, text in sections.items() if text]
    limit = memory_limit(request, where)
    values = [
        ("-q", " ".join(queue for queue in request.queues if queue != DEFAULT_ROUTE)),
        ("-P", None if request.account == where.default_project else request.account),
        ("-U", request.reservation),
        _size_flag(request),
        (
            "-W",
            request.walltime_seconds and "{}:{:02d}".format(*divmod(ceil(request.walltime_seconds / 60), 60)),
        ),
        ("-M", limit and _size(limit, where.limit_unit, where)),
        ("-R", " ".join(requirement + json.loads(native.get("sections", "[]")))),
        *(("-R", text) for text in json.loads(native.get("opaque", "[]"))),
        ("-gpu", _gpu(request)),
        ("-m", " ".join(request.only_nodes) or native.get("hosts")),
    ]
    flags = [str(word) for flag, value in values if value for word in (flag, value)]
    flags += ["-x"] if request.sharing == "node" else []
    return flags + [
        word for pair in json.loads(native.get("kept", "[]")) for word in pair if word is not None
    ]
