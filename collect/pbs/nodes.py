"""The nodes of PBS Professional and OpenPBS, each the sum of its vnodes."""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from nodetop.collect import units
from nodetop.collect.pbs import coverage, machines, values
from nodetop.collect.pbs.machines import HELD_STATES, Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import SINGLE_NODE_ONLY, Site, read_amount
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_IDENTITY = ("host", "vnode")
_NAMES_A_GPU = re.compile("gpu|accel", re.IGNORECASE)
_NAMES_A_TYPE = re.compile("model|type|arch|feature", re.IGNORECASE)


@dataclass
class _Sums:
    """By neutral resource name. An amount that could not be read makes its sum None."""

    totals: dict[str, float | None] = field(default_factory=dict)
    allocated: dict[str, float | None] = field(default_factory=dict)
    labels: dict[str, None] = field(default_factory=dict)


def _add(sums: dict[str, float | None], resource: str, amount: float | None) -> None:
    before = sums.get(resource, 0)
    sums[resource] = None if amount is None or before is None else before + amount


def _whole(amount: float | None, largest: int) -> int | None:
    return None if amount is None or amount > largest else int(amount)


def offers(vnode: Attributes, name: str, site: Site) -> list[str]:
    """The values by which a chunk can match this resource of a vnode. An unset boolean is false."""
    value = vnode.get(f"resources_available.{name}", "")
    if site.kind(name, value) == "boolean":
        return ["True"] if values.boolean(value) else []
    return values.items(value)


def _setting_labels(vnode: Attributes) -> list[str]:
    """Labels for what keeps a vnode to one queue, one scheduler, or jobs on one node."""
    ties = [f"{name}={vnode[name]}" for name in ("queue", "partition") if vnode.get(name)]
    return [*ties, SINGLE_NODE_ONLY] if values.boolean(vnode.get("no_multinode_jobs")) else ties


def _is_occupancy_listed(vnode: Attributes) -> bool:
    """JSON leaves out what is zero, so silence means idle only where the vnode names no work."""
    if "resources_assigned.ncpus" in vnode:
        return True
    return not vnode.get("jobs") and not HELD_STATES.intersection(machines.states(vnode))


def _add_vnode(sums: _Sums, vnode: Attributes, site: Site, *, is_closed: bool, is_whole: bool) -> None:
    unlisted = "0" if is_whole and _is_occupancy_listed(vnode) else "?"
    for name, value in values.under(vnode, "resources_available").items():
        # A value such as @cn01 points to a resource that is counted on that vnode.
        if name in _IDENTITY or value[:1] == "@":
            continue
        quantity = site.quantity(name, value)
        if quantity is None:
            sums.labels.update((f"{name}={item}", None) for item in offers(vnode, name, site))
            continue
        resource, total = quantity
        assigned = vnode.get(f"resources_assigned.{name}", unlisted)
        used = total if is_closed else read_amount(site.kind(name, value), assigned)
        _add(sums.totals, resource, total)
        _add(sums.allocated, resource, used)
    sums.labels.update(dict.fromkeys(_setting_labels(vnode)))


def _hints(labels: list[str]) -> list[str]:
    pairs = [label.partition("=")[::2] for label in labels]
    named = [name if value == "True" else value for name, value in pairs if _NAMES_A_GPU.search(name)]
    typed = [value for name, value in pairs if _NAMES_A_TYPE.search(name) and value != "linux"]
    return list(dict.fromkeys(named + typed))


def _is_held_whole(machine: Machine, open_vnodes: list[Attributes], sums: _Sums) -> bool:
    words = {word for vnode in machine.working for word in machines.states(vnode)}
    # A node that is given to one job at a time has no room while anything runs on it.
    if machine.is_given_whole and sums.allocated.get("cpus") and "resv-exclusive" not in words:
        return True
    if open_vnodes:
        return False
    is_full = (sums.allocated.get("cpus") or 0) >= (sums.totals.get("cpus") or 0)
    return bool(words & {"job-exclusive", "job-sharing"}) or ("job-busy" in words and not is_full)


def _add_machine(rows: Rows, machine: Machine, site: Site, is_whole: bool) -> Row:
    working = machine.working
    states = [machines.states(vnode) for vnode in working]
    causes = [machines.out_cause(words) for words in states]
    is_open = [
        not cause and not HELD_STATES.intersection(words) for cause, words in zip(causes, states, strict=True)
    ]
    sums = _Sums()
    for vnode, is_vnode_open in zip(working, is_open, strict=True):
        # Where only some vnodes take jobs, all that the others have is counted as taken.
        _add_vnode(sums, vnode, site, is_closed=any(is_open) and not is_vnode_open, is_whole=is_whole)
    for vnode in machine.vnodes.values():
        if len(machine.vnodes) > 1 and all(vnode is not other for other in working):
            _add_shared(sums, vnode, site)
    words = list(dict.fromkeys(word for vnode in working for word in values.items(vnode.get("state"))))
    totals, allocated, labels = sums.totals, sums.allocated, list(sums.labels)
    gpus = _whole(totals.pop("accelerators", 0), units.LARGEST_COUNT)
    gpus_taken = _whole(allocated.get("accelerators", 0), units.LARGEST_COUNT)
    open_vnodes = [vnode for vnode, is_vnode_open in zip(working, is_open, strict=True) if is_vnode_open]
    row = rows.add(
        "nodes",
        node=machine.name,
        state=",".join(words) or None,
        out_cause=causes[0] if all(causes) else None,
        reason=next((vnode["comment"] for vnode in machine.vnodes.values() if vnode.get("comment")), None),
        is_held_whole=_is_held_whole(machine, open_vnodes, sums),
        cpus_total=totals.pop("cpus", None),
        cpus_allocated=allocated.get("cpus"),
        memory_total_bytes=_whole(totals.pop("memory_bytes", None), units.LARGEST_SIZE),
        memory_allocated_bytes=_whole(allocated.get("memory_bytes"), units.LARGEST_SIZE),
        accelerators_total=gpus,
        accelerators_allocated=gpus_taken,
        labels=labels,
        is_asleep="sleep" in words,
        is_reserved=not open_vnodes and "resv-exclusive" in words,
    )
    if row["out_cause"]:
        row["reason_set_at"] = row["reason"] and values.instant(
            working[0].get("last_state_change_time"), rows.capture.zone
        )
    if any(value == values.VARIOUS for value in (*words, *(label.partition("=")[2] for label in labels))):
        row["doubt"] = "its vnodes differ, and only `pbsnodes -av` shows how"
    if unmodelled := [name for vnode in working for name in coverage.in_force(coverage.VNODE, vnode)]:
        row["doubt"] = f"it sets {unmodelled[0]}, which nodetop does not model"
    if len(working) > 1:
        for vnode, is_vnode_open in zip(working, is_open, strict=True):
            _add_part(rows, machine, vnode, site, is_vnode_open)
    if gpus:
        rows.add("accelerators", node=machine.name, hints=_hints(labels), total=gpus, allocated=gpus_taken)
    for resource, total in totals.items():
        if total != 0:
            rows.add(
                "node_resources",
                node=machine.name,
                resource=resource,
                total=total,
                allocated=allocated[resource],
            )
    return row


def _add_part(rows: Rows, machine: Machine, vnode: Attributes, site: Site, is_open: bool) -> None:
    sums = _Sums()
    _add_vnode(sums, vnode, site, is_closed=not is_open, is_whole=True)
    rows.add(
        "node_parts",
        node=machine.name,
        part=next(name for name, other in machine.vnodes.items() if other is vnode),
        is_idle=is_open and not vnode.get("jobs") and not sums.allocated.get("cpus"),
        cpus_total=sums.totals.get("cpus", 0),
        cpus_allocated=sums.allocated.get("cpus", 0),
        memory_total_bytes=_whole(sums.totals.get("memory_bytes", 0), units.LARGEST_SIZE),
        memory_allocated_bytes=_whole(sums.allocated.get("memory_bytes", 0), units.LARGEST_SIZE),
        accelerators_total=_whole(sums.totals.get("accelerators", 0), units.LARGEST_COUNT),
        accelerators_allocated=_whole(sums.allocated.get("accelerators", 0), units.LARGEST_COUNT),
    )


def _add_shared(sums: _Sums, vnode: Attributes, site: Site) -> None:
    """What the empty vnode of a divided host holds for all the others, such as scratch space."""
    shared = _Sums()
    _add_vnode(shared, vnode | {"resources_assigned.ncpus": "0"}, site, is_closed=False, is_whole=True)
    for resource, total in shared.totals.items():
        if total:
            _add(sums.totals, resource, total)
            _add(sums.allocated, resource, shared.allocated[resource])


def add_nodes(rows: Rows, listed: list[Machine], site: Site, cut_vnode: str | None) -> dict[str, Row]:
    """`cut_vnode` is the vnode in whose record the listing stops, if it does."""
    return {
        machine.name: _add_machine(rows, machine, site, is_whole=cut_vnode not in machine.vnodes)
        for machine in listed
    }


def offered_values(listed: list[Machine]) -> dict[str, set[str]]:
    """Every value that each resource has on some vnode."""
    pairs: set[tuple[str, str]] = set()
    for machine in listed:
        for vnode in machine.vnodes.values():
            pairs.update(values.under(vnode, "resources_available").items())
    found = defaultdict(set)
    for name, value in pairs:
        if value != values.VARIOUS and value[:1] != "@":
            found[name].add(value)
    return found


def uneven_resources(listed: list[Machine], site: Site) -> list[str]:
    """Text resources whose value differs between the vnodes of one host."""
    uneven = set()
    for machine in listed:
        if len(machine.vnodes) > 1:
            seen = defaultdict(set)
            for vnode in machine.working:
                for name, value in values.under(vnode, "resources_available").items():
                    if name not in _IDENTITY and site.quantity(name, value) is None:
                        seen[name].add(value)
            uneven |= {name for name, found in seen.items() if len(found) > 1}
    return sorted(uneven)
