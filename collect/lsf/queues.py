"""Queues as rows: their state, their hosts, who may use them, and the size of job that they take."""

import re
from contextlib import suppress

from nodetop.collect.lsf import coverage, queue_listings, resreq, times, usage_limits
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.lsf.nodes import Machine
from nodetop.collect.lsf.queue_listings import Queue
from nodetop.collect.lsf.site import DEFAULT_ROUTE, MEMORY_LIMIT, QueueRules, Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.rows import Rows
from nodetop.collect.units import count, size

_CUT_AT = 15  # Without -w, a queue's name is cut to this length.
Threshold = tuple[str, str, str]


def read(source: Source) -> dict[str, Queue]:
    detailed = source.read("queue_details", "queues", queue_listings.parse_details) or {}
    listed = source.read("queues", "queues", queue_listings.parse_table, needed=False, decides=False) or {}
    known = {name[:_CUT_AT] for name in detailed if len(name) > _CUT_AT} | detailed.keys()
    return detailed | {name: queue for name, queue in listed.items() if name not in known}


def add(
    queues: dict[str, Queue], machines: dict[str, Machine], default_order: list[str], site: Site, rows: Rows
) -> None:
    marked = [name for name in default_order if name in queues] or [
        n for n, q in queues.items() if q.is_default
    ]
    defaults = [name for name in marked if "ONLY_INTERACTIVE" not in queues[name].policies] or marked
    for name, queue in queues.items():
        site.queues[name] = _rules(queue)
        admission, _, dispatch = queue.counts["STATUS"].partition(":")
        is_partial = _add_hosts(name, queue, machines, site, rows)
        rows.add(
            "queues",
            queue=name,
            state=queue.counts["STATUS"],
            accepts_jobs=admission == "Open",
            # A shut window opens by itself, so its jobs only wait.
            starts_jobs=dispatch == "Active" or queue.is_shut,
            is_default=defaults == [name],
            is_node_list_partial=is_partial,
            default_walltime_seconds=times.run_limit(queue.defaults.get("RUNLIMIT")),
            priority_tier=count(queue.counts.get("PRIO")),
        )
        _add_job_limits(name, queue, site, rows)
        _note_unmodelled(name, queue, rows)
    if len(defaults) > 1:
        open_route = {"state": "Open:Active", "accepts_jobs": True, "starts_jobs": True}
        rows.add(
            "queues", queue=DEFAULT_ROUTE, is_default=True, is_hidden=True, routes_to=defaults, **open_route
        )


def _note_unmodelled(name: str, queue: Queue, rows: Rows) -> None:
    labelled = {label.replace(" ", "_"): value for label, value in queue.labelled.items()}
    unmodelled = (
        *coverage.in_force(coverage.QUEUE, labelled),
        *coverage.POLICIES.unmodelled(queue.policies),
        *(coverage.in_force(coverage.QUEUE_LIMITS, queue.maxima) if queue.is_detailed else ()),
    )
    if unmodelled:
        detail = f"queue {name} sets {', '.join(unmodelled)[:100]}, which nodetop does not model"
        rows.gap("config", "absent", detail, queue=name, prevents_start=True)
    if "PREEMPTIVE" in queue.policies or labelled.get("PREEMPTION", "").startswith("PREEMPTIVE"):
        detail = f"{name} is PREEMPTIVE, which nodetop does not model: a job there may start sooner than said"
        rows.gap("config", "absent", detail, queue=name)


def _rules(queue: Queue) -> QueueRules:
    rules = QueueRules(
        hosts=queue.words("HOSTS"),
        res_req=queue.labelled.get("RES_REQ", ""),
        policies=queue.policies if queue.is_detailed else None,
        least_tasks=queue.task_limits[0],
        default_tasks=queue.task_limits[1],
    )
    for name, bounds in re.findall(r"\[\s*(\w+)\s*=([^\]]*)\]", queue.labelled.get("RESRSV_LIMIT", "")):
        rules.reserve_ranges[name] = ["0", *(bound.strip() for bound in bounds.split(","))][-2:]
    return rules


def _requirement(queue: Queue, site: Site) -> tuple[resreq.Selector, list[Threshold]]:
    """What the queue asks of a host's hardware, and of its load."""
    thresholds = [
        (index, "<=" if index in resreq.RISING_LOADS else ">=", value)
        for index, value in queue.thresholds.items()
        if index in resreq.RISING_LOADS + resreq.FALLING_LOADS
    ]
    chosen = resreq.ANY_HOST
    with suppress(ValueError):
        for condition in resreq.parse(queue.labelled.get("RES_REQ", "")).select:
            if threshold := resreq.load_condition(condition):
                thresholds.append(threshold)
            elif site.values is not None and condition not in (*site.host_resources, *site.shared_resources):
                with suppress(resreq.UnmodelledError):
                    chosen = resreq.both(chosen, resreq.selector(condition, site.values, site.reserve_unit))
    return chosen, thresholds


def _is_overloaded(machine: Machine, thresholds: list[Threshold], unit: int) -> bool:
    for index, sign, printed in thresholds:
        load = resreq.amount(index, machine.details.available.get(index) if machine.details else None, unit)
        bound = resreq.amount(index, printed, unit)
        if load is not None and bound is not None and not resreq.COMPARISONS[sign](load, bound):
            return True
    return False


def _add_hosts(name: str, queue: Queue, machines: dict[str, Machine], site: Site, rows: Rows) -> bool:
    """Returns whether some of the queue's hosts could not be named."""
    words = queue.words("HOSTS")
    if words is None:
        return True
    hosts, unknown = site.groups.hosts(words)
    if unknown and machines:
        rows.gap(
            "config",
            "absent",
            f"{name}: `bmgroup` does not list {', '.join(sorted(unknown)[:5])}",
            queue=name,
        )
    chosen, thresholds = _requirement(queue, site)
    if thresholds and not any(machines[host].details for host in hosts):
        detail = f"{name}: without `bhosts -l`, its load thresholds are not checked"
        rows.gap("occupancy", "absent", detail, queue=name, prevents_start=rows.capture.origin == "live")
    asked = resreq.asked_for(chosen)
    for host, machine in machines.items():
        if host in hosts and (chosen == resreq.ANY_HOST or resreq.selects(chosen, machine.labels)):
            is_overloaded = _is_overloaded(machine, thresholds, site.reserve_unit)
            cause = "maintenance" if queue.is_shut else "overloaded" if is_overloaded else None
            taints = [resource for resource in machine.exclusive_resources if resource not in asked]
            rows.add("queue_nodes", queue=name, node=host, out_cause=cause, taints=taints)
    return bool(unknown) or not machines


def _add_job_limits(name: str, queue: Queue, site: Site, rows: Rows) -> None:
    least, _, most = queue.task_limits
    for title, resource, measure, amount in (
        ("RUNLIMIT", "walltime_seconds", "job", times.run_limit(queue.maxima.get("RUNLIMIT"))),
        ("MEMLIMIT", MEMORY_LIMIT, "job", size(queue.maxima.get("MEMLIMIT"), site.limit_unit)),
        ("TASKLIMIT", "cpus", "job", most),
        ("TASKLIMIT", "cpus", "job_min", least if least != 1 else None),
        ("HOSTLIMIT_PER_JOB", "nodes", "job", count(queue.maxima.get("HOSTLIMIT_PER_JOB"))),
        *(
            (title, resource, "job", usage_limits.amount(flag, queue.maxima.get(title), site))
            for flag, (title, resource) in usage_limits.BY_FLAG.items()
        ),
    ):
        if amount is not None:
            rows.add(
                "limits",
                limit_id=f"queue:{name}:{title}:{measure}",
                name=f"{name} {title}",
                resource=resource,
                measure=measure,
                amount=amount,
                queues=[name],
                when_too_big="rejected",
            )


def access_lists(queue: Queue) -> list[tuple[str, list[str]]]:
    """Each list of users that a job must be on, with LSF's words for it."""
    lists = []
    if words := queue.words("USERS"):
        lists.append((f"USERS: {' '.join(words)}", words))
    holders = re.findall(r"\[\s*([^\s,\]]+)\s*,", queue.labelled.get("USER_SHARES", ""))
    if holders and not {"default", "others"} & set(holders):
        lists.append((f"USER_SHARES: {' '.join(holders)}", [word.replace("@", "/") for word in holders]))
    return lists


def add_access(name: str, queue: Queue, groups: Groups, rows: Rows) -> None:
    def add_rule(effect: str, detail: str, **members: list[str] | None) -> None:
        rows.add(
            "access_rules", queue=name, effect=effect, outcome="rejected", detail=detail[:200], **members
        )

    if "ONLY_INTERACTIVE" in queue.policies:
        add_rule("allow", "ONLY_INTERACTIVE", traits=["interactive"])
    for detail, words in access_lists(queue):
        found = groups.expand(words)
        if groups.listed is None:
            # Such a group may be LSF's own, whose members cannot be told from Unix's.
            is_named = found.is_everyone or rows.capture.user in found.names
            if unknown := found.unknown_excluded or (set() if is_named else found.unknown):
                names = ", ".join(sorted(unknown)[:5])
                detail = f"{name}: without `bugroup`, the members of {names} are not known"
                rows.gap("access", "absent", detail, queue=name, prevents_start=True)
                continue
        if not found.is_everyone:
            add_rule("allow", detail, users=sorted(found.names), groups=sorted(found.unknown) or None)
        if found.excluded or found.unknown_excluded:
            add_rule(
                "deny", detail, users=sorted(found.excluded), groups=sorted(found.unknown_excluded) or None
            )
