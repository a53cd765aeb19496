"""A submission as one queue would hold it: what it needs of each host, and what is refused outright."""

import math
from dataclasses import replace
from typing import Any

from nodetop.collect.request import Clause, Demand, Refusal, Request
from nodetop.collect.sge import complexes, first_host, parallel, refusals, translation
from nodetop.collect.sge.parallel import Layout
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.site import (
    BATCH,
    INTERACTIVE,
    PARALLEL,
    WHOLE_HOST,
    Offer,
    Site,
    pe_trait,
)
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import is_pattern, matches_host, number, whole
from nodetop.collect.units import LARGEST_COUNT, LARGEST_SIZE

_CAUTIOUS = "cautious"


class _Placement:
    def __init__(self, asked: Submission, queue: str, site: Site) -> None:
        self.asked, self.queue, self.site = asked, queue, site
        self.offer = site.queues.get(queue, Offer())
        self.fields: dict[str, Any] = {}
        self.clauses: list[Clause] = []
        self.demands: list[Demand] = []
        self.refusals = refusals.of(asked, site)
        self.unmodelled = refusals.doubts(asked, site)
        self.excluded: set[str] = set()
        self.shape = Layout(1, 1)
        self.is_spread = False
        self.traits = [INTERACTIVE if asked.is_on("-now") else BATCH]

    def lay_out(self, request: Request) -> None:
        pattern = self.asked.pe
        if not pattern:
            return
        found = translation.chosen_pe(
            request, parallel.pes_named(self.site, pattern, self.offer.pes) or [pattern]
        )
        shapes = [(pe, parallel.layout(self.asked.slots, parallel.rule_of(self.site, pe))) for pe in found]
        pe, shape = next((entry for entry in shapes if entry[1] and entry[0] in self.offer.pes), shapes[0])
        rule = parallel.rule_of(self.site, pe)
        self.traits = [PARALLEL, pe_trait(pe)]
        self.unmodelled += [f"{key} of {pe}" for key in self.site.pe_doubts.get(pe, [])]
        if rule is None:
            self.unmodelled.append(f"-pe {pe}")
        if shape is None and (rule or "").isdigit():
            detail = f"{pe} puts {rule} slots on each host, and {self.asked.slots} is no multiple of that"
            self.refusals.append(Refusal("SHAPE_UNAVAILABLE", detail, self.asked.when_hopeless))
        self.shape = shape or parallel.layout(self.asked.slots, None) or self.shape
        self.is_spread = not self.shape.per_host
        if translation.is_neutral(request) and request.nodes and self.is_spread:
            # The environment may spread the slots in other ways too; the one asked for must be among them.
            self.shape = Layout(self.shape.slots, max(self.shape.slots // request.nodes, 1))

    def narrow_hosts(self) -> None:
        items = self.asked.queues
        hosts = self.site.hosts_in(items, self.queue) if any("@" in item for item in items) else []
        if hosts is None:
            self.unmodelled.append(f"-q {','.join(items)}")
        self.fields["only_nodes"] = tuple(hosts or ())

    def ask(self, name: str, text: str) -> None:
        entry = self.site.complexes.by_name.get(name)
        if entry is None or not translation.is_readable(entry, text):
            self.unmodelled.append(f"-l {name}")
        elif name == "hostname":
            self.excluded |= {
                host for host in self.site.instances[self.queue] if not matches_host(text, host)
            }
        elif name == "qname":
            if not complexes.satisfies(entry, text, self.queue):
                self.clauses.append(Clause((f"qname={text}",)))
        elif name == "h_rt":
            self.fields["walltime_seconds"] = int(min(number(text) or 0, LARGEST_COUNT)) or None
        elif name in complexes.QUEUE_LIMITS:
            self._stay_below(entry, text)
        elif not self.site.has_values or name in self.site.unfitted or name == "calendar":
            self.unmodelled.append(f"-l {name}")
        elif entry.consumable != "NO":
            self._need(entry, text)
        elif name in self.offer.on_hosts:
            amount = min(number(text) or 0, LARGEST_SIZE)
            self.demands.append(Demand(self.site.complexes.resource(entry), per_node=amount))
        else:
            self._select(entry, text)
        if entry and name in self.site.ceilings and name != "h_rt":
            self.demands.append(
                Demand(complexes.ceiling(entry), per_job=min(number(text) or 0, LARGEST_SIZE))
            )

    def _split(self, entry: Complex, text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The labels that satisfy the request, and those that do not."""
        values = self.site.values[self.queue].get(entry.name, [])
        fits = {f"{entry.name}={value}": complexes.satisfies(entry, text, value) for value in values}
        return tuple(label for label in fits if fits[label]), tuple(
            label for label in fits if not fits[label]
        )

    def _select(self, entry: Complex, text: str) -> None:
        fitting, others = self._split(entry, text)
        self.clauses.append(Clause(fitting or (f"{entry.name}={text}",)))
        if others and not complexes.is_text(entry):
            # Where the host and the queue both set it, each must allow the job.
            self.clauses.append(Clause(others, negated=True))

    def _stay_below(self, entry: Complex, text: str) -> None:
        fitting, others = self._split(entry, text)
        # If every instance refuses, the queue's limit says so in better words.
        if others and (fitting or entry.name not in self.offer.capped):
            self.clauses.append(Clause(others, negated=True))

    def _need(self, entry: Complex, text: str) -> None:
        if entry.name not in self.offer.everywhere:
            self.clauses.append(Clause((entry.name,)))
        if entry.relation == "EXCL" and number(text):
            self.demands.append(Demand(WHOLE_HOST, per_node=1))
        if "(" in text:
            self.unmodelled.append(f"-l {entry.name}")

    def charge(self, entry: Complex) -> None:
        """A consumable that the job names, or that has a default."""
        name, known = entry.name, self.site.complexes
        amount = min(number(self.asked.resources.get(name, entry.default)) or 0, LARGEST_SIZE // 2**20)
        if amount <= 0:
            return
        if name not in self.asked.resources and name in complexes.QUEUE_LIMITS:
            self.ask(name, entry.default)
        is_per_slot = complexes.is_per_slot(entry)
        if entry.consumable == "?" and not is_per_slot and self.shape.slots > 1:
            self.unmodelled.append(f"-l {name}")
        resource = known.resource(entry)
        if name in self.offer.own:
            self.demands.append(_on_hosts(known.own_resource(entry, self.queue), amount, is_per_slot))
        is_wanted_gpu = name == known.gpu and name in self.asked.resources and name not in self.site.shared
        if name not in self.offer.on_hosts and not is_wanted_gpu:
            self.demands.append(Demand(resource, per_job=amount * (self.shape.slots if is_per_slot else 1)))
        elif name == known.memory:
            self.fields["memory_per_task_bytes" if is_per_slot else "memory_per_node_bytes"] = math.ceil(
                amount
            )
        elif name == known.gpu:
            self._charge_gpus(entry, amount)
        else:
            self.demands.append(_on_hosts(resource, amount, is_per_slot))

    def _charge_gpus(self, entry: Complex, amount: float) -> None:
        per_host = self.shape.per_host
        if complexes.is_per_slot(entry):
            key, amount = ("node", amount * per_host) if per_host else ("task", amount)
        else:
            # Only the master's host is charged. One GPU can be on any host; for more, all must fit.
            key = "job" if entry.consumable == "JOB" and self.shape.hosts != 1 and amount <= 1 else "node"
        self.fields[f"accelerators_per_{key}"] = whole(min(amount, 2**20)) or 1

    def first_unsuited(self) -> first_host.Unsuited | None:
        """A wildcard may be granted any of its environments, so for it every host counts."""
        is_spread = is_pattern(self.asked.pe or "") or self.is_spread
        return first_host.find(
            self.asked, self.queue, self.site, 1 if is_spread else self.shape.per_host or 1
        )

    def mind_first_host(self, is_cautious: bool) -> None:
        first = self.first_unsuited()
        if first and is_cautious and first.safe:
            self.fields["only_nodes"] = tuple(first.safe)
        elif first and first.is_sure:
            self.refusals.append(
                Refusal("FIRST_HOST_UNSUITED", first_host.DETAIL.format(host=first.host), "waits")
            )
        elif first:
            self.unmodelled.append(f"a quota may hold it if the scheduler tries {first.host} first")


def _on_hosts(resource: str, amount: float, is_per_slot: bool) -> Demand:
    return Demand(resource, per_task=amount) if is_per_slot else Demand(resource, per_node=amount)


def readings(request: Request, site: Site) -> list[Request]:
    """The request and, if a host that does not suit could hold it, the same kept to the hosts before it."""
    plain = replace(request, native={key: text for key, text in request.native.items() if key != _CAUTIOUS})
    asked = translation.to_submission(plain, site)
    for queue in (request.queues or site.queues) if asked.pe else ():
        placement = _Placement(asked, queue, site)
        placement.lay_out(plain)
        if (first := placement.first_unsuited()) and first.safe:
            return [plain, replace(plain, native=plain.native | {_CAUTIOUS: ""})]
    return [plain]


def prepare(request: Request, queue: str, site: Site) -> Request:
    """Fits the very options that would be written for the request, so that the answer is about them."""
    asked = translation.to_submission(request, site)
    placement = _Placement(asked, queue, site)
    placement.lay_out(request)
    placement.narrow_hosts()
    for name, text in asked.resources.items():
        placement.ask(name, text)
    for entry in site.complexes.counted():
        placement.charge(entry)
    placement.mind_first_host(_CAUTIOUS in request.native)
    gpu = site.complexes.by_name.get(site.complexes.gpu or "")
    shape = placement.shape
    wants_gpus_on_each = (
        translation.is_neutral(request) and request.accelerators_per_node and shape.hosts != 1
    )
    if gpu and gpu.consumable == "JOB" and wants_gpus_on_each:
        placement.unmodelled.append(f"-l {gpu.name} (granted on the first host only)")
    return Request(
        queues=request.queues,
        account=request.account,
        reservation=request.reservation,
        nodes=shape.hosts,
        tasks=None if shape.per_host else shape.slots,
        tasks_per_node=shape.per_host,
        cpus_per_task=1,
        accelerator_memory_bytes=request.accelerator_memory_bytes,
        needs=request.needs,
        demands=tuple(placement.demands),
        selector=(tuple(placement.clauses),) if placement.clauses else (),
        tolerates=tuple(asked.resources),
        excluded_nodes=tuple(sorted(placement.excluded)),
        job_count=request.job_count,
        is_verified=asked.when_hopeless == "rejected",
        traits=tuple(placement.traits),
        refusals=tuple(dict.fromkeys([*request.refusals, *placement.refusals])),
        unmodelled=tuple(dict.fromkeys([*request.unmodelled, *placement.unmodelled])),
        ignored=request.ignored,
        native=request.native,
        **placement.fields,
    )
