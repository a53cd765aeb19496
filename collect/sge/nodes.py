"""The tables of nodes: one row a host, however many queue instances share it."""

from nodetop.collect.rows import Rows
from nodetop.collect.sge import attributes, coverage, states, stocks
from nodetop.collect.sge.cell import Cell, Machine
from nodetop.collect.sge.site import WHOLE_HOST
from nodetop.collect.sge.stocks import Stock, figure
from nodetop.collect.sge.values import whole
from nodetop.collect.sge.work import Work
from nodetop.collect.units import LARGEST_SIZE, count


def add(rows: Rows, cell: Cell, work: Work) -> None:
    whole_hosts = {share.host for job in work.running if job.is_exclusive(cell) for share in job.shares}
    exclusive = [entry.name for entry in cell.complexes.by_name.values() if entry.relation == "EXCL"]
    counted = cell.complexes.counted()
    everywhere = cell.everywhere.stock.keys() | cell.everywhere.values.keys()
    forced = [name for name in cell.complexes.forced() if name not in everywhere]
    places = (place for reservation in cell.sources.advance.values() for place in reservation.slots)
    booked = {cell.spelling(place.partition("@")[2]) for place in places}
    guessed = set()
    for machine in cell.machines.values():
        found = {entry.name: stocks.of_machine(machine, entry, work) for entry in counted}
        guessed |= {name for name, stock in found.items() if stock and stock.is_total_guessed}
        values = attributes.of_host(cell, machine)
        cpus, memory = _slots(cell, machine, work), found.get(cell.complexes.memory or "")
        gpus = _add_gpus(rows, cell, machine, found.get(cell.complexes.gpu or ""), values)
        rows.add(
            "nodes",
            node=machine.name,
            **_state(machine),
            cpus_total=cpus.total,
            cpus_allocated=cpus.taken,
            memory_total_bytes=whole(memory.total if memory else figure(machine, "mem_total"), LARGEST_SIZE),
            memory_allocated_bytes=whole(
                memory.taken if memory else figure(machine, "mem_used"), LARGEST_SIZE
            ),
            is_memory_enforced=memory is not None,
            accelerators_total=whole(gpus.total),
            accelerators_allocated=whole(gpus.taken),
            doubt=", ".join(
                f"{key} is not modelled" for key in coverage.in_force(coverage.HOST, machine.config)
            )
            or None,
            labels=attributes.labels(values),
            taints=[name for name in forced if name in machine.stock or name in machine.values],
            is_held_whole=any(
                figure(machine, name) == 0 or (name in machine.stock and machine.name in whole_hosts)
                for name in exclusive
            ),
        )
        _add_resources(rows, cell, machine, found)
        if exclusive:
            taken = 1 if machine.name in booked else None if cpus.taken is None else min(cpus.taken, 1)
            rows.add("node_resources", node=machine.name, resource=WHOLE_HOST, total=1, allocated=taken)
    for group in cell.records["host_group"]:
        if (hosts := cell.members(group)) is not None:
            rows.tables["node_groups"] += [
                {"group_name": group, "node": host} for host in sorted(hosts) or (None,)
            ]
    if guessed:
        what = ", ".join(sorted(guessed))
        rows.gap(
            "config", "absent", f"without `qconf -se`, what is free of {what} is known, but not the total"
        )


def _state(machine: Machine) -> dict[str, str | None]:
    """A host is out only if all of its queue instances are."""
    shown = [pair.listed for pair in machine.pairs if pair.listed.state is not None]
    letters = "".join(dict.fromkeys("".join(instance.state or "" for instance in shown)))
    if shown and all(instance.state for instance in shown) and (found := states.trouble(letters)):
        reason = next((instance.reason for instance in shown if instance.reason), None)
        is_explained = reason and found[0] in ("down", "overloaded")
        return {"state": letters, "out_cause": found[0], "reason": reason if is_explained else found[1]}
    if machine.is_silent and not shown:
        return {"state": "no load report", "out_cause": "unreachable", "reason": "it reports no load"}
    return {"state": "ok" if shown or machine.values else None}


def _slots(cell: Cell, machine: Machine, work: Work) -> Stock:
    counts = [pair.listed.used for pair in machine.pairs]
    used = sum(filter(None, counts)) if counts and None not in counts else None
    if not counts and work.is_whole:
        used = 0
    entry = cell.complexes.by_name["slots"]
    stock = stocks.of_host(machine, entry, work, used)
    if stock and ("slots" in machine.stock or used is None):
        return stock
    # Unless the host's own limit was read, its queues may together offer more slots than it has cores.
    offered = [pair.listed.slots or count(pair.config.get("slots")) or 0 for pair in machine.pairs]
    cores = figure(machine, "num_proc")
    if stock:
        return Stock(min(stock.total or 0, max([cores or 0, *offered]) or stock.total or 0), used)
    if not any(pair.listed.slots is not None or "slots" in pair.config for pair in machine.pairs):
        return Stock(cores, used)
    return Stock(min(sum(offered), max(cores or 0, *offered)), used)


def _add_gpus(rows: Rows, cell: Cell, machine: Machine, stock: Stock | None, values: dict[str, str]) -> Stock:
    if stock is None:
        return Stock(0, 0) if cell.has_values or machine.config else Stock(None, None)
    if stock.total:
        for pair in machine.pairs:
            values = attributes.of_pair(cell, pair) | values
        hints = [text for name, text in values.items() if "gpu" in name.lower() or "cuda" in name.lower()]
        hints += [name for name, text in values.items() if text == "true"]
        rows.add(
            "accelerators",
            node=machine.name,
            hints=[hint for hint in hints if hint not in ("true", "false") and not hint.isdigit()],
            total=whole(stock.total),
            allocated=whole(stock.taken),
        )
    return stock


def _add_resources(rows: Rows, cell: Cell, machine: Machine, found: dict[str, Stock | None]) -> None:
    known = cell.complexes
    for name, value in machine.values.items():
        entry = known.by_name.get(name)
        if entry and entry.consumable == "NO" and attributes.is_gauge(entry, value.source):
            found[name] = stocks.measured(machine, name)
    for name, stock in found.items():
        if stock and name not in (known.memory, known.gpu):
            resource = known.resource(known.by_name[name])
            rows.add(
                "node_resources",
                node=machine.name,
                resource=resource,
                total=stock.total,
                allocated=stock.taken,
            )
