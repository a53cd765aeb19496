"""The limits of the server and of each queue."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from nodetop.collect.pbs import values
from nodetop.collect.pbs.machines import Machine
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site
from nodetop.collect.pbs.usage import Usage, held_by
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_ENTRY = re.compile(r"\[\s*([ugpo]):\s*\"?([^=\]\"]+?)\"?\s*=\s*([^\]]*?)\s*\]")
_EACH, _ALL = "PBS_GENERIC", "PBS_ALL"
_DIMENSIONS = {"u": ("users", "per_user"), "g": ("groups", "per_group"), "p": ("accounts", "per_account")}
_INSTANCES = {"u": "user_name", "g": "group_name", "p": "account"}
# What each attribute counts, and for the older ones that hold a plain number, whom it binds.
_ATTRIBUTES = {
    "max_run": ("running", None),
    "max_run_res": ("running", None),
    "max_queued": ("submitted", None),
    "max_queued_res": ("submitted", None),
    "queued_jobs_threshold": ("waiting", None),
    "queued_jobs_threshold_res": ("waiting", None),
    "max_running": ("running", "o"),
    "max_user_run": ("running", "u"),
    "max_user_res": ("running", "u"),
    "max_group_run": ("running", "g"),
    "max_group_res": ("running", "g"),
    "max_queuable": ("submitted", "o"),
    "max_user_queuable": ("submitted", "u"),
    "resources_available": ("running", "o"),
}
_ALWAYS_POOLED = ("ncpus", "mem", "vmem", "nodect", "mpiprocs")


@dataclass(frozen=True)
class _Entry:
    attribute: str
    name: str
    counts: str  # running, submitted or waiting.
    resource: str
    amount: float | None
    kind: str  # u, g, p or o.
    member: str


def _is_pool(name: str, attributes: Attributes, site: Site) -> bool:
    """Whether jobs use up this `resources_available`. Torque leaves that to the site's scheduler."""
    if name in _ALWAYS_POOLED or name == site.gpu_resource:
        return not site.is_torque
    return bool(site.has_flag(name, "q")) or f"resources_assigned.{name}" in attributes


def _entries(attributes: Attributes, site: Site) -> Iterator[_Entry]:
    for attribute, text in attributes.items():
        family, _, name = attribute.partition(".")
        counts, kind = _ATTRIBUTES.get(family.removesuffix("_soft"), (None, None))
        if not counts or (family == "resources_available" and not _is_pool(name, attributes, site)):
            continue
        plain = [(kind or "o", _EACH if kind in ("u", "g") else _ALL, text)]
        for entry_kind, member, value in plain if kind else _ENTRY.findall(text) or plain:
            quantity = site.quantity(name, value) if name else ("jobs", values.number(value))
            resource, amount = quantity or (name, None)
            title = attribute if kind else f"{attribute} [{entry_kind}:{member}]"
            yield _Entry(attribute, title, counts, resource, amount, entry_kind, member)


def counted_resources(everyone: list[Attributes], site: Site) -> set[str]:
    """The resources, by PBS's names, whose usage some limit sums."""
    found = {
        entry.attribute.partition(".")[2] for attributes in everyone for entry in _entries(attributes, site)
    }
    return found - {"", "ncpus", "mem", "nodect", site.gpu_resource}


def _scope(entry: _Entry, entries: list[_Entry]) -> Row:
    if entry.kind == "o":
        return {}
    members, each = _DIMENSIONS[entry.kind]
    scope: Row = {each: True}
    if entry.member == _EACH:
        # A named entry replaces the generic one, even when it is higher.
        others = (
            other for other in entries if (other.attribute, other.kind) == (entry.attribute, entry.kind)
        )
        scope[f"{members}_excluded"] = [other.member for other in others if other.member != _EACH]
    else:
        scope[members] = [entry.member]
    return scope


def _report_waiting(rows: Rows, limit: Row, entry: _Entry, jobs: list[Row]) -> None:
    """A threshold counts only the jobs that are not running, which no measure sums."""
    column = _INSTANCES.get(entry.kind)
    used: dict[str | None, float] = defaultdict(float)
    for job in jobs:
        member = job[column] if column else None
        is_bound = entry.member in (_EACH, _ALL, member) and (member or not column)
        if job["state"] in ("pending", "held") and is_bound:
            used[member] += held_by(job, entry.resource)
    for member, amount in used.items():
        rows.add(
            "reported_usage", limit_id=limit["limit_id"], used=amount, **({column: member} if column else {})
        )


def _add_counted(rows: Rows, queue: str | None, entry: _Entry, limit: Row, usage: Usage) -> None:
    measure = limit["measure"]
    unseen = usage.unlisted(queue, entry.resource, measure)
    if entry.kind == "g" and unseen is not None:
        unseen += usage.without_group(queue, entry.resource, measure)
    # The server's totals include reservations, which use up a pool but count against no run limit.
    is_total_exact = entry.attribute.startswith("resources_available") or (queue and not usage.is_whole)
    reported = usage.reported(queue, entry.resource) if is_total_exact else None
    if entry.kind == "o" and measure == "running" and reported is not None:
        rows.add("limits", **limit, usage_source="reported")
        rows.add("reported_usage", limit_id=limit["limit_id"], used=reported)
        return

    parts = [(limit, unseen)]
    user = usage.only_user
    if entry.kind == "u" and user and unseen != 0 and user not in limit.get("users_excluded", ()):
        own = limit | {"users": [user]}
        others = limit | {
            "limit_id": f"{limit['limit_id']}:others",
            "users_excluded": [*limit.get("users_excluded", ()), user],
        }
        parts = (
            [(own, 0), (others, unseen)]
            if entry.member == _EACH
            else [(limit, 0 if entry.member == user else unseen)]
        )
    for part, most in parts:
        source = "hidden" if most is None else "reported" if entry.counts == "waiting" else "jobs"
        rows.add("limits", **part, usage_source=source, unseen_usage=most)
        if source == "reported":
            _report_waiting(rows, part, entry, usage.jobs_in(queue))


def _add_sizes(rows: Rows, queue: str | None, attributes: Attributes, site: Site) -> None:
    """Bounds on one job. A queue's maximum replaces the server's, even when it is higher."""
    for family, measure in (("resources_max", "job"), ("resources_min", "job_min")):
        for name, value in values.under(attributes, family).items():
            # Torque compares the leading count of a node specification.
            is_node_count = name == "nodes" and site.is_torque and value[:1].isdigit()
            quantity = (
                ("nodes", values.number(re.split("[:+]", value)[0]))
                if is_node_count
                else site.quantity(name, value)
            )
            if quantity:
                rows.add(
                    "limits",
                    limit_id=f"{_owner(queue)}:{family}.{name}",
                    name=f"{queue or 'server'} {family}.{name}",
                    resource=quantity[0],
                    measure=measure,
                    amount=quantity[1],
                    queues=[queue] if queue else None,
                    precedence_group=f"{family}.{name}",
                    rank=0 if queue else 1,
                    when_too_big="rejected",
                    usage_source="jobs",
                )


def _owner(queue: str | None) -> str:
    return f"queue:{queue}" if queue else "server"


def add_limits(rows: Rows, queue: str | None, attributes: Attributes, site: Site, usage: Usage) -> None:
    """The limits of one queue or, with no queue, of the server."""
    _add_sizes(rows, queue, attributes, site)
    entries = list(_entries(attributes, site))
    for entry in entries:
        is_at_submit = entry.counts != "running"
        limit = {
            "limit_id": f"{_owner(queue)}:{entry.name}",
            "name": f"{queue or 'server'} {entry.name}",
            "resource": entry.resource,
            "measure": "submitted" if is_at_submit else "running",
            "amount": entry.amount,
            "queues": [queue] if queue else None,
            "when_too_big": "rejected" if is_at_submit else "stuck",
            "when_full": "rejected" if is_at_submit else "waits",
            "is_enforced": "_soft" not in entry.attribute,
        }
        _add_counted(rows, queue, entry, limit | _scope(entry, entries), usage)


def add_node_limits(rows: Rows, listed: list[Machine], usage: Usage) -> None:
    """Limits on the jobs of one vnode. On a divided host they are held against the whole host."""
    hosts = defaultdict(list)
    for machine in listed:
        for attribute in ("max_running", "max_user_run", "max_group_run"):
            amounts = [values.number(vnode.get(attribute)) for vnode in machine.working]
            if (amount := min((each for each in amounts if each is not None), default=None)) is not None:
                hosts[attribute, amount].append(machine.name)
    for (attribute, amount), names in hosts.items():
        kind = _ATTRIBUTES[attribute][1] or "o"
        is_seen = usage.is_whole and not (kind == "g" and usage.without_group(None, "jobs", "running"))
        rows.add(
            "limits",
            limit_id=f"node:{attribute}:{amount:g}",
            name=f"node {attribute}",
            resource="jobs",
            measure="running",
            amount=amount,
            hosts=names,
            per_host=True,
            usage_source="jobs" if is_seen or (kind == "u" and usage.only_user) else "hidden",
            **({_DIMENSIONS[kind][1]: True} if kind in _DIMENSIONS else {}),
        )
