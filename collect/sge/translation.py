"""Between qsub's options and the neutral request."""

import json
import math
from dataclasses import asdict, replace
from typing import Any

from nodetop.collect.request import Request
from nodetop.collect.sge import complexes
from nodetop.collect.sge.coverage import OPTIONS
from nodetop.collect.sge.parallel import Layout, layout, pes_named, rule_of, suiting
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.site import Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import finite, matches, number, ranges, whole
from nodetop.collect.units import GIB, LARGEST_SIZE, MIB, count, write_clock

_NATIVE = "qsub"
_CHOSEN_PE = "pe"
_MOST_SPELLINGS = 4


def canonical(site: Site, resources: dict[str, str]) -> dict[str, str]:
    entries = ((site.complexes.find(name), name, text) for name, text in resources.items())
    return {entry.name if entry else name: text for entry, name, text in entries}


def to_request(submission: Submission, site: Site) -> Request:
    """What has a neutral field moves there; the rest stays in `native`."""
    rest = replace(
        submission, resources=canonical(site, submission.resources), project=None, reservation=None
    )
    pe = next(iter(pes_named(site, rest.pe, [])), rest.pe) if rest.pe else None
    shape = layout(rest.slots, rule_of(site, pe)) if pe else Layout(1, 1)
    shape = shape or layout(rest.slots, None) or Layout(1, 1)
    queues = (name for item in rest.queues for name in site.queues_named(item) or [item])
    request = Request(
        queues=tuple(dict.fromkeys(queues)),
        account=submission.project,
        reservation=submission.reservation,
        nodes=shape.hosts,
        tasks=None if shape.per_host else shape.slots,
        tasks_per_node=shape.per_host if shape.hosts != 1 else None,
        cpus_per_task=shape.slots if shape.hosts == 1 else 1,
        job_count=sum(map(len, ranges(rest.kept.get("-t", "1")) or ())),
        most_at_once=count(rest.kept.get("-tc")),
        only_nodes=_only_hosts(rest.queues, site),
        unmodelled=(*rest.opaque, *OPTIONS.unmodelled(rest.kept)),
        ignored=tuple(dict.fromkeys(rest.ignored)),
    )
    if rest.is_on("-now"):
        note = "with -now y, as qrsh and qlogin have by default, a job that must wait is refused; -now n lets it wait"
        request = replace(request, notes=(*request.notes, note))
    request = _take_resources(request, rest.resources, site, shape)
    noted = asdict(rest) | {"size": shape.slots, "is_narrowed": bool(request.only_nodes)}
    return replace(request, native={_NATIVE: json.dumps(noted)})


def _only_hosts(items: list[str], site: Site) -> tuple[str, ...]:
    """The hosts that -q names, if every item of it names some."""
    named = [site.hosts_in(items, queue) for item in items for queue in site.queues_named(item)]
    if None in named or not all("@" in item for item in items):
        return ()
    return tuple(dict.fromkeys(host for hosts in named for host in hosts or ()))


def _take_resources(request: Request, resources: dict[str, str], site: Site, shape: Layout) -> Request:
    def take(name: str | None) -> tuple[Complex, int] | None:
        """Only a whole, positive amount can be written again exactly."""
        entry = site.complexes.by_name.get(name or "")
        amount = finite(resources.get(name or ""))
        if (
            not entry
            or not amount
            or amount != whole(amount, 2**31 if entry.type != "MEMORY" else LARGEST_SIZE)
        ):
            return None
        return (entry, int(amount)) if is_readable(entry, resources[entry.name]) else None

    if found := take("h_rt"):
        request = replace(request, walltime_seconds=found[1])
        del resources["h_rt"]
    if found := take(_memory_name(site)):
        if complexes.is_per_slot(found[0]):
            request = replace(request, memory_per_cpu_bytes=found[1])
        else:
            request = replace(request, memory_per_node_bytes=found[1])
        del resources[found[0].name]
    if found := take(site.complexes.gpu):
        if not complexes.is_per_slot(found[0]):
            request = replace(request, accelerators_per_node=found[1])
        elif shape.per_host:
            request = replace(request, accelerators_per_node=found[1] * shape.per_host)
        else:
            request = replace(request, accelerators_per_task=found[1])
        del resources[found[0].name]
    if (name := site.complexes.exclusive()) and resources.get(name, "").lower() in ("true", "1"):
        request = replace(request, sharing="node")
        del resources[name]
    return request


def is_readable(entry: Complex, text: str) -> bool:
    """Whether qsub takes this as a value of the attribute."""
    if complexes.is_text(entry):
        return bool(text)
    if entry.type == "BOOL":
        return text.lower() in ("true", "false", "1", "0")
    amount = number(text)
    return (
        amount is not None and amount >= 0 and text.count(":") in ((0, 2) if entry.type == "TIME" else (0,))
    )


def _memory_name(site: Site) -> str:
    return site.complexes.memory or "mem_free"


def is_neutral(request: Request) -> bool:
    return _NATIVE not in request.native


def _noted(request: Request) -> dict[str, Any]:
    return dict(json.loads(request.native.get(_NATIVE, "{}")))


def _sized(request: Request) -> tuple[int, int]:
    """Slots in all, and on each host."""
    hosts = request.nodes or 1
    slots = (request.tasks or hosts * (request.tasks_per_node or 1)) * math.ceil(request.cpus_per_task or 1)
    return slots, max(-(-slots // hosts), 1)


def _pe_choices(request: Request, site: Site) -> list[str]:
    """The environments to choose from, unless the one that was written still gives the shape."""
    noted = _noted(request)
    slots, per_host = _sized(request)
    if noted.get("pe"):
        shape = layout(str(slots), rule_of(site, noted["pe"]))
        if slots in (noted["size"], 1) or (shape and shape.hosts in (None, request.nodes)):
            return []
    hosts = request.nodes or (None if request.tasks else 1)
    return suiting(site, request.queues, hosts, per_host) if slots > 1 else []


def spellings(request: Request, site: Site) -> list[Request]:
    """One for each parallel environment that could serve: each has its own access lists and quotas."""
    pes = _pe_choices(request, site) or pes_named(site, _noted(request).get("pe") or "", [])
    offered = {pe for offer in site.offers(request.queues) for pe in offer.pes}
    pes = [pe for pe in pes if pe in offered][:_MOST_SPELLINGS]
    return [replace(request, native=request.native | {_CHOSEN_PE: pe}) for pe in pes] or [request]


def chosen_pe(request: Request, among: list[str]) -> list[str]:
    chosen = request.native.get(_CHOSEN_PE)
    return [chosen] if chosen and chosen in among else among


def to_submission(request: Request, site: Site) -> Submission:
    noted = _noted(request)
    size, was_narrowed = noted.pop("size", None), noted.pop("is_narrowed", False)
    submission = Submission(**noted)
    submission.project, submission.reservation = request.account, request.reservation
    written = [] if was_narrowed and not request.only_nodes else submission.queues
    submission.queues = _queues(request, written, site)
    slots, per_host = _sized(request)
    if slots != size:
        submission.slots = str(slots)
    if choices := _pe_choices(request, site):
        submission.pe = chosen_pe(request, choices)[0]
    neutral = _resources(request, site, math.ceil(request.cpus_per_task or 1), per_host)
    submission.resources = neutral | submission.resources | neutral
    submission.resources |= _selection(request, site, submission.resources)
    if hosts := _hosts(
        () if was_narrowed else request.only_nodes or request.required_nodes, request.excluded_nodes
    ):
        steered = [_steered(item, hosts) for item in submission.queues or ["*"]]
        # A parallel job that names hosts with -l can be held for no good reason: see first_host.py.
        if submission.pe and all(map(site.queues_named, steered)) and "@@" not in "".join(steered):
            submission.queues = steered
        else:
            submission.resources["hostname"] = _both(submission.resources.get("hostname", ""), hosts)
    return submission


def _both(*expressions: str) -> str:
    parts = list(filter(None, expressions))
    return "&".join(f"({part})" if "|" in part and len(parts) > 1 else part for part in parts)


def _hosts(wanted: tuple[str, ...], excluded: tuple[str, ...]) -> str:
    return _both("|".join(wanted), f"!({'|'.join(excluded)})" if excluded else "")


def _steered(item: str, hosts: str) -> str:
    queue, _, place = item.partition("@")
    return item if place.startswith("@") else f"{queue}@{_both(place, hosts)}"


def _queues(request: Request, written: list[str], site: Site) -> list[str]:
    """As written if they still name the same queues; else each queue, with any hosts named for it."""
    named = {item: site.queues_named(item) or [item] for item in written}
    if {name for found in named.values() for name in found} == set(request.queues):
        return written
    items = []
    for queue in request.queues:
        places = [item.partition("@")[2] for item, found in named.items() if queue in found]
        is_narrowed = places and all(places) and "@" not in queue
        items += [f"{queue}@{place}" for place in places] if is_narrowed else [queue]
    return items


def _size(amount: int) -> str:
    return next(
        (f"{amount // unit}{suffix}" for unit, suffix in ((GIB, "G"), (MIB, "M")) if amount % unit == 0),
        str(amount),
    )


def _resources(request: Request, site: Site, cores: int, per_host: int) -> dict[str, str]:
    resources = {}
    if request.walltime_seconds:
        resources["h_rt"] = write_clock(request.walltime_seconds, days=False)
    name = _memory_name(site)
    entry = site.complexes.by_name.get(name)
    memory = request.memory_per_node_bytes or 0
    memory += (request.memory_per_cpu_bytes or 0) * per_host
    memory += (request.memory_per_task_bytes or 0) * max(per_host // cores, 1)
    if memory and entry and complexes.is_per_slot(entry):
        # Rounded down, so that the slots together ask for no more than the job did.
        memory = memory // per_host if memory % per_host == 0 else memory // per_host // MIB * MIB or MIB
    if memory:
        resources[name] = _size(memory)
    name = site.complexes.gpu or "gpu"
    entry = site.complexes.by_name.get(name)
    gpus = float(request.accelerators_per_node or request.accelerators_per_job)
    if entry and complexes.is_per_slot(entry):
        gpus = math.floor(gpus / per_host * 10**6) / 10**6 + request.accelerators_per_task / cores
    if gpus:
        resources[name] = f"{gpus:f}".rstrip("0").rstrip(".")
    if request.sharing == "node":
        resources[site.complexes.exclusive() or "exclusive"] = "true"
    return resources


def _selection(request: Request, site: Site, given: dict[str, str]) -> dict[str, str]:
    """The resources that stand for a selector, and for the forced ones that are tolerated."""
    terms: dict[str, list[str]] = {}
    for clause in request.selector[0] if len(request.selector) == 1 else ():
        labels = [label.partition("=") for label in clause.any_of]
        if len({name for name, _, _ in labels}) == 1:
            values = "|".join(value or "true" for _, _, value in labels)
            terms.setdefault(labels[0][0], []).append(f"!({values})" if clause.negated else values)
    for queue in filter(site.queues.__contains__, request.queues):
        for name in site.queues[queue].forced:
            if name not in given and any(matches(glob, name) for glob in request.tolerates):
                terms.setdefault(name, site.values[queue].get(name, ["1"])[:1])
    selection = {}
    for name, parts in terms.items():
        entry = site.complexes.by_name.get(name)
        if name in given and (not entry or complexes.is_text(entry)):
            parts = [given[name], *parts]
        selection[name] = _both(*parts)
    return selection
