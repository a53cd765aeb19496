"""Between qsub's options and the neutral request."""

import json
import math
from dataclasses import asdict, replace
from typing import NamedTuple

from nodetop.collect.request import Request
from nodetop.collect.sge import complexes
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.site import Offer, Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import finite, matches, number, ranges, whole
from nodetop.collect.units import GIB, LARGEST_SIZE, MIB, count, write_clock

_NATIVE = "qsub"
_ONE_HOST = "$pe_slots"
_SPREADING = ("$round_robin", "$fill_up")
_ONE_HOST_NAMES = ("smp", "shm", "sm", "openmp", "omp", "threads", "threaded", "sharedmem", "shared")


class Layout(NamedTuple):
    """A job's slots. `per_host` is None where the scheduler spreads them as it can."""

    slots: int
    per_host: int | None

    @property
    def hosts(self) -> int | None:
        return self.slots // self.per_host if self.per_host else None


def rule_of(site: Site, pe: str) -> str | None:
    """A parallel environment's allocation rule or, if it was not read, what its name suggests."""
    return site.pes.get(pe) or (_ONE_HOST if pe in _ONE_HOST_NAMES else None)


def layout(slots: str, rule: str | None) -> Layout | None:
    """The smallest size in a range that the rule can grant, since a job starts once that fits."""
    fixed = count(rule)
    sizes = (size for part in ranges(slots) or () for size in part[: (fixed or 1) + 1][:100_000] if size)
    smallest = min((size for size in sizes if size % (fixed or 1) == 0), default=None)
    if smallest is None:
        return None
    return Layout(smallest, fixed or (smallest if rule == _ONE_HOST or smallest == 1 else None))


def pes_named(site: Site, pattern: str, offered: list[str]) -> list[str]:
    """The environments that fit, those that the queue offers first and among them the least fussy."""
    found = [pe for pe in site.pes if matches(pattern, pe)]
    return sorted(found, key=lambda pe: (pe not in offered, rule_of(site, pe) not in _SPREADING))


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
        ignored=tuple(dict.fromkeys(rest.ignored)),
    )
    request = _take_resources(request, rest.resources, site, shape)
    return replace(request, native={_NATIVE: json.dumps(asdict(rest) | {"size": shape.slots})})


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


def written_queues(request: Request) -> list[str]:
    """The items of -q, as the user wrote them."""
    return list(json.loads(request.native.get(_NATIVE, "{}")).get("queues", ()))


def to_submission(request: Request, site: Site) -> Submission:
    noted = json.loads(request.native.get(_NATIVE, "{}"))
    size = noted.pop("size", None)
    submission = Submission(**noted)
    submission.project, submission.reservation = request.account, request.reservation
    submission.queues = _queues(request, submission.queues, site)
    offers = [offer for name, offer in site.queues.items() if name in request.queues or not request.queues]
    cores = math.ceil(request.cpus_per_task or 1)
    hosts = request.nodes or 1
    slots = (request.tasks or hosts * (request.tasks_per_node or 1)) * cores
    per_host = max(-(-slots // hosts), 1)
    if slots != size:
        submission.slots = str(slots)
    if slots > 1 and not submission.pe:
        submission.pe = _choose_pe(site, offers, hosts, per_host)
    submission.resources = _resources(request, site, cores, per_host) | submission.resources
    submission.resources |= _selection(request, site, submission.resources, offers)
    return submission


def _queues(request: Request, written: list[str], site: Site) -> list[str]:
    """As written if they still name the same queues; else each queue, with any hosts named for it."""
    named = {item: site.queues_named(item) or [item] for item in written}
    if {name for found in named.values() for name in found} == set(request.queues):
        return written
    items = []
    for queue in request.queues:
        places = [item.partition("@")[2] for item, found in named.items() if queue in found and item != queue]
        is_narrowed = places and all(places) and queue not in written
        items += [f"{queue}@{place}" for place in places] if is_narrowed else [queue]
    return items


def _choose_pe(site: Site, offers: list[Offer], hosts: int, per_host: int) -> str:
    """One that lays the slots out as asked, or else comes closest. The queue's own are tried first."""
    wanted = (_ONE_HOST, str(per_host)) if hosts == 1 else (str(per_host), *_SPREADING)
    offered = {pe for offer in offers for pe in offer.pes}
    fitting = [pe for pe in site.pes if rule_of(site, pe) in wanted]
    unread = [pe for pe in site.pes if rule_of(site, pe) is None]

    def rank(pe: str) -> tuple[bool, int, bool]:
        rule = rule_of(site, pe)
        return pe not in offered, wanted.index(rule) if rule else len(wanted), pe not in ("smp", "mpi")

    return min(fitting + unread, key=rank, default="smp" if hosts == 1 else "mpi")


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
    return resources


def _selection(request: Request, site: Site, given: dict[str, str], offers: list[Offer]) -> dict[str, str]:
    """The resources that steer a job to the hosts that the neutral fields pick."""
    terms: dict[str, list[str]] = {}
    if wanted := request.only_nodes or request.required_nodes:
        terms["hostname"] = ["|".join(wanted)]
    if request.excluded_nodes:
        terms.setdefault("hostname", []).append(f"!({'|'.join(request.excluded_nodes)})")
    for clause in request.selector[0] if len(request.selector) == 1 else ():
        labels = [label.partition("=") for label in clause.any_of]
        if len({name for name, _, _ in labels}) == 1:
            values = "|".join(value or "true" for _, _, value in labels)
            terms.setdefault(labels[0][0], []).append(f"!({values})" if clause.negated else values)
    for offer in offers if request.queues else ():
        for name in offer.forced:
            if name not in given and any(matches(glob, name) for glob in request.tolerates):
                terms.setdefault(name, offer.values.get(name, ["1"])[:1])
    selection = {}
    for name, parts in terms.items():
        entry = site.complexes.by_name.get(name)
        if name in given and (not entry or complexes.is_text(entry)):
            parts = [given[name], *parts]
        grouped = (
            f"({part})" if "|" in part and len(parts) > 1 and part[0] != "!" else part for part in parts
        )
        selection[name] = "&".join(grouped)
    return selection
