"""The tables of queues and queue instances, and the limits that a queue's configuration sets."""

from collections import Counter

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.sge import attributes, complexes, coverage, states, stocks
from nodetop.collect.sge.cell import Cell, Pair
from nodetop.collect.sge.site import Offer, Site
from nodetop.collect.sge.values import finite, names, whole
from nodetop.collect.sge.work import Work
from nodetop.collect.units import LARGEST_SIZE, count


class _Queues:
    def __init__(self, rows: Rows, cell: Cell, work: Work, site: Site) -> None:
        self.rows, self.cell, self.work, self.site = rows, cell, work, site
        self.outlook = states.Outlook(cell, work)
        self.consumables = [entry for entry in cell.complexes.by_name.values() if entry.consumable != "NO"]
        self.turns = {key: turn for turn, key in enumerate(sorted(set(map(self.outlook.turn, cell.pairs()))))}
        self.forced = cell.complexes.forced()
        loads = ((cell.complexes.by_name.get(name), source) for name, source in cell.value_sources)
        # What a host's own figure can hold a job to, and where that figure comes from.
        self.amounts = [
            (entry.name, source)
            for entry, source in loads
            if entry
            and (source[:1] == "h" if complexes.is_counted(entry) else attributes.is_gauge(entry, source))
        ]
        self.stocked = {
            queue: {name for pair in pairs.values() for name in pair.stock}
            for queue, pairs in cell.queues.items()
        }
        shares = (share for job in work.running if job.is_exclusive(cell) for share in job.shares)
        self.held_whole = {(share.pair.queue, share.host) for share in shares if share.pair}

    def add(self, queue: str, pairs: list[Pair]) -> None:
        offer = self.site.queues[queue] = Offer()
        offer.pes = sorted(
            {pe for text in {pair.config.get("pe_list") for pair in pairs} for pe in names(text)}
        )
        present = [self._consumables(pair) for pair in pairs]
        counts = Counter(name for found in present for name in found)
        offer.everywhere = sorted(name for name, times in counts.items() if times == len(pairs))
        for pair, found in zip(pairs, present, strict=True):
            row = self._add_pair(pair, offer)
            row["labels"] += sorted(found.difference(offer.everywhere))
        self._add_ceilings(queue, pairs)
        self._add_closed_periods(queue, pairs)
        self._add_queue(queue, pairs)

    def _add_closed_periods(self, queue: str, pairs: list[Pair]) -> None:
        periods = {pair.host: self.outlook.closed_periods(pair) for pair in pairs}
        is_uniform = len({pair.config.get("calendar") for pair in pairs}) == 1
        for host, found in list(periods.items())[: 1 if is_uniform else None]:
            for period in found:
                self.rows.add("closed_periods", queue=queue, node=None if is_uniform else host, **period)

    def _consumables(self, pair: Pair) -> set[str]:
        places = (pair.stock, pair.listed.values, pair.machine.stock, pair.machine.values)
        return {
            entry.name
            for entry in self.consumables
            if any(entry.name in place for place in (*places, self.cell.everywhere.stock))
            or entry.name in ("slots", *complexes.QUEUE_LIMITS)
        }

    def _unmodelled(self, queue: str) -> list[str]:
        cell, records = self.cell, self.cell.records["queue"]
        return [
            *coverage.in_force(coverage.CLUSTER, cell.cluster),
            *coverage.in_force(coverage.SCHEDULER, cell.scheduler),
            *coverage.in_force(coverage.HOST, cell.everywhere.config),
            *coverage.in_force(coverage.QUEUE, records.get(queue, {})),
            *["a slot-wise subordinate_list"] * (queue in coverage.slotwise_subordinates(records)),
        ]

    def _add_queue(self, queue: str, pairs: list[Pair]) -> None:
        shown = [pair.listed.state for pair in pairs if pair.listed.state is not None]
        is_shut = bool(pairs) and all(map(self.outlook.is_shut, pairs))
        trouble = states.trouble("".join(shown)) if shown and all(shown) else None
        hostlist = names(self.cell.records["queue"].get(queue, {}).get("hostlist"))
        is_listed = any(listing.instances for listing in self.cell.sources.qstat + self.cell.sources.qhost)
        is_expanded = hostlist and all(
            self.cell.members(item) is not None for item in hostlist if "@" in item
        )
        self.rows.add(
            "queues",
            queue=queue,
            state=trouble[1] if trouble else "enabled" if shown else None,
            accepts_jobs=True,
            starts_jobs=not is_shut if shown or is_listed else None,
            is_default=True,
            is_node_list_partial=not is_listed and not is_expanded,
            unmodelled=self._unmodelled(queue),
        )
        if group := self.cell.unknown_groups.get(queue):
            detail = f"{queue} has other settings for {group}, and this source has no `qconf -shgrp {group}`"
            self.rows.gap("queues", "absent", detail, queue=queue, prevents_start=True)
        is_configured = queue in self.cell.records["queue"] or any("slots" in pair.config for pair in pairs)
        if self.cell.records["queue"] and not is_configured:
            is_live = self.cell.capture.origin == "live"
            cause, detail = "damaged" if is_live else "absent", f"`qconf -sq` does not show {queue}"
            self.rows.gap("queues", cause, detail, queue=queue, prevents_start=is_live)
        if is_listed and len(shown) < len(pairs):
            detail = f"no listing shows the state of {len(pairs) - len(shown)} of the instances of {queue}"
            self.rows.gap("occupancy", "absent", detail, queue=queue)

    def _add_pair(self, pair: Pair, offer: Offer) -> Row:
        own = attributes.of_pair(self.cell, pair)
        for name in self.forced:
            if name in pair.stock or name in pair.machine.values or name in pair.machine.stock:
                _note(offer.forced, name)
        self._add_stocks(pair, offer)
        slots = pair.listed.slots if pair.listed.slots is not None else count(pair.config.get("slots"))
        trouble = states.trouble(pair.listed.state or "")
        below = self.outlook.slots_below_threshold(pair)
        return self.rows.add(
            "queue_nodes",
            queue=pair.queue,
            node=pair.host,
            out_cause=trouble[0] if trouble else "overloaded" if below == 0 else None,
            cpus_limit=slots,
            cpus_used=self._used(pair, slots, None if trouble else below),
            try_order=self.turns[self.outlook.turn(pair)],
            max_walltime_seconds=whole(finite(pair.config.get("h_rt")), LARGEST_SIZE),
            labels=attributes.labels(own),
            taints=[name for name in self.forced if name in pair.stock],
        )

    def _used(self, pair: Pair, slots: int | None, below: int | None) -> int | None:
        """Slots that an exclusive job or the load threshold keeps from new jobs count as used."""
        if slots is None or pair.listed.used is None:
            return None
        exclusive = [entry.name for entry in self.consumables if entry.relation == "EXCL"]
        is_held = (pair.queue, pair.host) in self.held_whole
        for name in exclusive:
            value = pair.listed.values.get(name)
            if (is_held and name in pair.stock) or (
                value and value.source == "qc" and not finite(value.text)
            ):
                return slots
        return max(pair.listed.used, 0 if below is None else slots - below)

    def _add_stocks(self, pair: Pair, offer: Offer) -> None:
        known = self.cell.complexes
        for name, source in self.amounts:
            if name in pair.machine.values and pair.machine.values[name].source == source:
                _note(offer.on_hosts, name)
        for entry in self.consumables:
            if not complexes.is_counted(entry) or entry.name == "slots":
                continue
            stock = stocks.of_pair(pair, entry, self.work)
            if stock or entry.name in pair.machine.stock:
                _note(offer.on_hosts, entry.name)
            if stock:
                _note(offer.own, entry.name)
            elif entry.name in self.stocked[pair.queue]:
                stock = stocks.of_host(pair.machine, entry, self.work)
            if stock:
                resource = known.own_resource(entry, pair.queue)
                self.rows.add(
                    "node_resources",
                    node=pair.host,
                    resource=resource,
                    total=stock.total,
                    allocated=stock.taken,
                )

    def _add_ceilings(self, queue: str, pairs: list[Pair]) -> None:
        """The most that any instance allows. Where some allow less, labels keep the job off them."""
        for name in complexes.QUEUE_LIMITS:
            entry = self.cell.complexes.by_name.get(name)
            amounts = [finite(text) for text in {pair.config.get(name) for pair in pairs}]
            if entry and amounts and None not in amounts:
                _note(self.site.ceilings, name)
                self.site.queues[queue].capped.append(name)
                self.rows.add(
                    "limits",
                    limit_id=f"queue/{queue}/{name}",
                    name=f"{queue} {name}",
                    resource=complexes.ceiling(entry),
                    measure="job",
                    amount=max(0, *(amount or 0 for amount in amounts)),
                    queues=[queue],
                )


def _note(found: list[str], name: str) -> None:
    if name not in found:
        found.append(name)


def add(rows: Rows, cell: Cell, work: Work, site: Site) -> None:
    builder = _Queues(rows, cell, work, site)
    for queue, pairs in cell.queues.items():
        builder.add(queue, list(pairs.values()))
