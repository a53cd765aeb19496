"""`qstat -f`: jobs, and their shares of nodes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, timedelta

from nodetop.collect import units
from nodetop.collect.pbs import reasons, values
from nodetop.collect.pbs.machines import Hosts
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import ARRAY_FULL, DEFAULT_PROJECT, Site
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_STATES = {"R": "running", "Q": "pending", "W": "pending", "B": "pending", "H": "held"}
_STATES |= dict.fromkeys("SU", "suspended")
_FINISHED = frozenset("CFMX")  # Still listed where history is kept, but they count against nothing.
_SUBJOB = re.compile(r"\[[0-9]+\]")
_TORQUE_REQUEST = ("nodes", "procs", "ncpus", "mem", "pmem", "feature", "walltime")
_PBS_REQUEST = ("select", "place", "walltime", "min_walltime", "max_walltime")


@dataclass
class Context:
    site: Site
    hosts: Hosts
    groups: Mapping[str, str]  # Each user's primary group, where it is known.
    reservations: Mapping[str, str]  # By queue.
    counted: set[str]  # The resources that limits name.
    on_nodes: set[str]  # The jobs that the node listing names, without their server.


def short_id(job_id: str) -> str:
    return job_id.partition(".")[0]


def owner(job: Attributes) -> str | None:
    return job.get("euser") or job.get("Job_Owner", "").partition("@")[0] or None


def _remainder(parent: Attributes) -> int:
    waiting = values.state_counts(parent.get("array_state_count")).get("Queued")
    if waiting is not None:
        return waiting
    indices = parent.get("array_indices_remaining") or parent.get("job_array_request", "").partition("%")[0]
    return 0 if indices == "-" else values.span_count(indices) or 1


def _unfolded(listed: dict[str, Attributes], on_nodes: set[str]) -> Iterator[tuple[str, Attributes, int]]:
    """Each job with how many it stands for. An array gives its started subjobs, and one row for the rest."""
    parents = {short_id(job_id) for job_id in listed if "[]" in job_id}
    known = set(map(short_id, listed)) if parents else set()
    started = defaultdict(list)
    for job_id in sorted(on_nodes - known) if parents else ():
        started[_SUBJOB.sub("[]", job_id)].append(job_id)
    for job_id, job in listed.items():
        state, short = job.get("job_state"), short_id(job_id)
        if short in parents:
            # Without -t, running subjobs are named only by the nodes that they run on.
            for subjob in started[short]:
                yield job_id.replace(short, subjob), job | {"job_state": "R", "comment": ""}, 1
            if remainder := _remainder(job):
                yield job_id, job | {"job_state": "Q"} if state == "R" else job, remainder
        elif state != "X" and not (state in ("Q", "H", "W") and _SUBJOB.sub("[]", short) in parents):
            yield job_id, job, 1


def _torque_shares(job: Attributes, row: Row) -> dict[str, Row]:
    """From `a/0-23+b/0` and `a-gpu/0`. Memory is asked for the whole job, so it follows the slots."""
    slots: Counter[str] = Counter()
    for part in filter(None, job.get("exec_host", "").split("+")):
        node, _, spans = part.partition("/")
        slots[node] += values.span_count(spans) or 1
    gpus: Counter[str] = Counter()
    for node, spans in re.findall(r"([^+/]+)-gpu/([0-9,-]+)", job.get("exec_gpus", "")):
        gpus[node] += values.span_count(spans) or 1
    if slots:
        row["cpus"] = slots.total()
    are_gpus_placed = bool(gpus) or not row["accelerators"]
    return {
        node: {
            "cpus": held,
            "memory_bytes": None
            if row["memory_bytes"] is None
            else row["memory_bytes"] * held // slots.total(),
            "accelerators": min(gpus[node], units.LARGEST_COUNT) if are_gpus_placed else None,
        }
        for node, held in slots.items()
    }


def _torque_size(asked: Attributes) -> Row:
    """Totals, from `nodes=2:ppn=8:gpus=1+n04`."""
    nodes = cpus = gpus = 0
    for part in filter(None, asked.get("nodes", "").partition("#")[0].split("+")):
        first, *words = part.split(":")
        options = dict(word.split("=", 1) for word in words if "=" in word)
        count = units.count(first) or 1
        nodes += count
        cpus += count * (units.count(options.get("ppn")) or 1)
        gpus += count * (units.count(options.get("gpus")) or 0)
    cpus = cpus + (units.count(asked.get("procs")) or 0) or units.count(asked.get("ncpus")) or 1
    memory = max(values.size(asked.get("mem")) or 0, (values.size(asked.get("pmem")) or 0) * cpus)
    return {
        "node_count": min(nodes, units.LARGEST_COUNT) or units.count(asked.get("nodect")),
        "cpus": float(cpus),
        "memory_bytes": min(memory, units.LARGEST_SIZE),
        "accelerators": min(gpus, units.LARGEST_COUNT),
    }


def _pbs_size(asked: Attributes, site: Site) -> Row:
    return {
        "node_count": units.count(asked.get("nodect")),
        "cpus": units.count(asked.get("ncpus")),
        "memory_bytes": values.size(asked.get("mem", "0")),
        "accelerators": units.count(asked.get(site.gpu_resource, "0")),
    }


def _flags(job: Attributes, asked: Attributes, context: Context) -> list[str]:
    """Its request. The rest of Resource_List is totals, defaults and what hooks added."""
    site = context.site
    is_select = "select" in asked or not site.is_torque
    names = [name for name in (_PBS_REQUEST if is_select else _TORQUE_REQUEST) if name in asked]
    if is_select:
        counted = context.counted | {reasons.short_pool(job)}
        pooled = (name for name in asked if name in counted and not site.is_host_level(name))
        names += [name for name in pooled if name not in ("nodect", "nodes", *names)]
    flags = ["-q", job["queue"]] if job.get("queue") else []
    flags += [word for name in names for word in ("-l", f"{name}={asked[name]}")]
    if job.get("project", DEFAULT_PROJECT) != DEFAULT_PROJECT:
        flags += ["-P", job["project"]]
    if job.get("Account_Name"):
        flags += ["-A", job["Account_Name"]]
    if job.get("group_list"):
        flags += ["-W", f"group_list={job['group_list']}"]
    state, after = job.get("job_state"), reasons.awaits_others(job)
    if state == "H":
        flags += ["-W", f"depend={after}"] if after and "u" not in job.get("Hold_Types", "") else ["-h"]
    elif reasons.is_array_full(job):
        flags += ["-W", f"depend={ARRAY_FULL}"]
    return flags


def _waiting(job: Attributes, asked: Attributes, rows: Rows, context: Context) -> Row:
    zone, comment = rows.capture.zone, job.get("comment")
    flags = _flags(job, asked, context)
    not_before = values.instant(job.get("Execution_Time"), zone) if job.get("job_state") == "W" else None
    if not_before:
        flags += ["-a", not_before.astimezone(zone).strftime("%Y%m%d%H%M")]
    return {
        "reason": comment or reasons.from_attributes(job),
        "reason_plain": reasons.plain(job),
        # A comment means that the scheduler tried the job and it did not fit.
        "is_contending": job.get("job_state") == "Q" and not comment and bool(asked),
        "expected_start_at": values.instant(job.get("estimated.start_time"), zone) or not_before,
        "planned_nodes": list(context.hosts.shares(job.get("estimated.exec_vnode"))),
        "flags": flags if asked else [],
    }


def _add_job(rows: Rows, job_id: str, job: Attributes, count: int, context: Context) -> None:
    site, zone, user = context.site, rows.capture.zone, owner(job)
    letter = job.get("job_state", "")
    asked = values.under(job, "Resource_List")
    named_group = job.get("egroup") or re.split("[@,]", job.get("group_list", ""))[0]
    others = (site.quantity(name, asked[name]) for name in context.counted & asked.keys())
    row = rows.add(
        "jobs",
        job_id=job_id,
        other_id=short_id(job_id) if "." in job_id else None,
        name=job.get("Job_Name"),
        state=_STATES.get(letter, "other"),
        scheduler_state=letter or None,
        user_name=user,
        group_name=named_group or context.groups.get(user or ""),
        account=job.get("Account_Name") if site.is_torque else job.get("project"),
        queue=job.get("queue"),
        reservation=context.reservations.get(job.get("queue", "")),
        priority=units.count(job.get("Priority")),
        job_count=0 if letter in _FINISHED else count,
        sharing="node" if "excl" in asked.get("place", "") else "shared",
        resources={found[0]: float(found[1]) for found in others if found and found[1] is not None},
        walltime_seconds=values.duration(asked.get("walltime")),
        submitted_at=values.instant(job.get("ctime") or job.get("qtime"), zone),
    )
    if asked:
        row.update(
            _torque_size(asked) if site.is_torque and "select" not in asked else _pbs_size(asked, site)
        )
    if row["state"] in ("pending", "held"):
        row.update(_waiting(job, asked, rows, context))
        plan = context.hosts.partial_shares(job.get("estimated.exec_vnode"), asked.get("place", ""))
        for node, share in plan.items():
            rows.add("booked_shares", job_id=job_id, node=node, **share)
        return
    row["started_at"] = values.instant(job.get("stime") or job.get("start_time"), zone)
    if letter in ("R", "E"):
        if row["started_at"] and row["walltime_seconds"] is not None:
            row["ends_at"] = row["started_at"].astimezone(UTC) + timedelta(seconds=row["walltime_seconds"])
        shares = (
            _torque_shares(job, row)
            if site.is_torque and asked
            else context.hosts.shares(job.get("exec_vnode"))
        )
        for node, share in shares.items():
            rows.add("allocations", job_id=job_id, node=node, **share)


def add_jobs(rows: Rows, listed: dict[str, Attributes], context: Context) -> None:
    for job_id, job, count in _unfolded(listed, context.on_nodes):
        _add_job(rows, job_id, job, count, context)


def held_hosts(listed: dict[str, Attributes], hosts: Hosts) -> set[str]:
    """Nodes that a running job took whole, though it may use one vnode of each."""
    return {
        node
        for job in listed.values()
        if job.get("job_state") == "R" and "exclhost" in job.get("Resource_List.place", "")
        for node in hosts.shares(job.get("exec_vnode"))
    }
