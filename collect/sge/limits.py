"""The limits that no quota set or queue defines, and advance reservations."""

import re
from collections import Counter
from typing import Any

from nodetop.collect.rows import Rows
from nodetop.collect.sge import complexes, stocks
from nodetop.collect.sge.cell import Cell
from nodetop.collect.sge.qconf import Complex
from nodetop.collect.sge.site import Site, pe_trait
from nodetop.collect.sge.values import finite, whole
from nodetop.collect.sge.work import Work
from nodetop.collect.units import LARGEST_SIZE, count


def add(rows: Rows, cell: Cell, work: Work, site: Site) -> None:
    for entry in cell.complexes.by_name.values():
        if complexes.is_counted(entry) and (stock := stocks.of_host(cell.everywhere, entry, work)):
            site.shared.append(entry.name)
            resource = cell.complexes.resource(entry)
            _add_pool(rows, f"global/{entry.name}", f"global {entry.name}", resource, _settled(stock))
    for name, record in cell.records["pe"].items():
        slots = count(record["slots"])
        used = float(sum(job.slots or 0 for job in work.running if job.line.pe == name))
        if not work.is_whole or any(job.line.requests is None for job in work.running):
            # All the slots in use are the most that it can hold.
            used = sum(pair.listed.used or 0 for pair in cell.pairs())
        stock = stocks.Stock(slots, used)
        _add_pool(rows, f"pe/{name}", f"parallel environment {name}", "cpus", stock, traits=[pe_trait(name)])
    if not cell.sources.quota_sets:
        _add_reported_only(rows, cell)
    _add_job_counts(rows, cell, work)
    _add_reservations(rows, cell)


def _settled(stock: stocks.Stock) -> stocks.Stock:
    """With nothing free and no total, at least one is in use."""
    return stocks.Stock(1, 1) if stock.total is None and stock.is_total_guessed else stock


def _add_pool(rows: Rows, limit_id: str, name: str, resource: str, stock: stocks.Stock, **scope: Any) -> None:
    source = "hidden" if stock.taken is None else "reported"
    limit = {"name": name, "resource": resource, "amount": stock.total, "usage_source": source, **scope}
    rows.add("limits", limit_id=limit_id, measure="running", **limit)
    if stock.taken:
        rows.add("reported_usage", limit_id=limit_id, used=stock.taken)


def _add_job_counts(rows: Rows, cell: Cell, work: Work) -> None:
    """An array is one job at submission, and each of its tasks is one when running."""
    submitted = {job.line.number: job.line.owner for job in work.jobs}
    usage: dict[str, Counter[str | None]] = {
        "maxujobs": Counter(job.line.owner for job in work.running),
        "max_u_jobs": Counter(submitted.values()),
        "max_jobs": Counter({None: len(submitted)}),
    }
    for name, by_owner in usage.items():
        if amount := count((cell.scheduler | cell.cluster).get(name)):
            outcome = "waits" if name == "maxujobs" else "rejected"
            rows.add(
                "limits",
                limit_id=name,
                name=name,
                resource="jobs",
                measure="running",
                amount=amount,
                per_user=name != "max_jobs",
                when_full=outcome,
                usage_source="reported" if cell.sources.qstat else "hidden",
            )
            for owner, used in by_owner.items():
                rows.add("reported_usage", limit_id=name, user_name=owner, used=used)


def _add_reservations(rows: Rows, cell: Cell) -> None:
    for number, reservation in cell.sources.advance.items():
        slots: dict[str, int] = {}
        for instance, text in reservation.slots.items():
            if machine := cell.find(instance.partition("@")[2]):
                slots[machine.name] = slots.get(machine.name, 0) + (count(text) or 0)
        if not slots or not reservation.starts_at:
            detail = (
                f"the hosts of advance reservation {number} are not known; `qrstat -ar {number}` shows them"
            )
            rows.gap("reservations", "absent", detail, prevents_start=True)
            continue
        entries = filter(None, map(cell.complexes.find, reservation.resources))
        rows.add(
            "reservations",
            reservation=number,
            starts_at=cell.local(reservation.starts_at),
            ends_at=cell.local(reservation.ends_at),
            nodes=list(slots),
            # The table has no column for other consumables, so one that books any is taken to hold its hosts.
            cpus_per_node=None if any(entry.consumable != "NO" for entry in entries) else max(slots.values()),
        )


def _add_reported_only(rows: Rows, cell: Cell) -> None:
    """Without the rules, each line of qquota is a limit on just the members that it names."""
    for usage in cell.sources.usage or ():
        entry = cell.complexes.find(usage.resource) or Complex(usage.resource, usage.resource, "INT")
        if usage.used is None:
            continue
        scope = {name: text.split(",") for name, text in usage.members.items()}
        is_plain = (
            not any(re.search(r"[@!*]", text) for text in usage.members.values()) and "pes" not in scope
        )
        limit_id = "/".join(["quota", usage.rule, entry.name, *usage.members.values()])
        rows.add(
            "limits",
            limit_id=limit_id,
            name=usage.rule,
            resource="accelerators" if complexes.names_gpus(entry.name) else cell.complexes.resource(entry),
            measure="running",
            amount=whole(finite(usage.amount), LARGEST_SIZE),
            users=scope.get("users"),
            accounts=scope.get("projects"),
            queues=scope.get("queues"),
            hosts=scope.get("hosts"),
            is_enforced=is_plain,
        )
        rows.add("reported_usage", limit_id=limit_id, used=max(usage.used, 0))
        if not is_plain:
            detail = f"quota rule {usage.rule} cannot be applied without `qconf -srqs`"
            rows.gap("limits", "absent", detail, prevents_start=True)
