"""Jobs and their allocations."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from functools import cache, partial

from nodetop.collect.lsf import job_listing, reasons, resreq, times
from nodetop.collect.lsf.columns import Record
from nodetop.collect.lsf.site import Site
from nodetop.collect.lsf.source import Source
from nodetop.collect.rows import Rows
from nodetop.collect.units import LARGEST_COUNT, LARGEST_SIZE, count

_STATES = {
    "RUN": "running",
    "PROV": "running",
    "PEND": "pending",
    "WAIT": "pending",
    "PSUSP": "held",
    "USUSP": "suspended",
    "SSUSP": "suspended",
}
_FINISHED = ("DONE", "EXIT", "PDONE", "PERR")
_INDEX = re.compile(r"\[([0-9]+)\]$")
_SHORTEST_CUT = 7
_FLAGS = {"QUEUE": "-q", "PROJ_NAME": "-P", "ASK_HOSTS": "-m", "RSVID": "-U", "APPLICATION": "-app"}


def read(source: Source) -> list[Record] | None:
    none: list[Record] = []
    found = source.read("jobs", "jobs", job_listing.parse, nothing=none, decides=False)
    waiting = source.read(
        "pending_reasons", "jobs", job_listing.parse, nothing=none, needed=False, decides=False
    )
    why = {_job_id(job): job.get("PEND_REASON", "") for job in waiting or ()}
    for job in found or () if why else ():
        job["PEND_REASON"] = why.get(_job_id(job), "")
    return found


def _job_id(job: Record) -> str:
    """A name that ends in brackets is an array's element, unless JOBINDEX says otherwise."""
    number = job["JOBID"].partition("[")[0]
    marked = _INDEX.search(job["JOBID"]) or _INDEX.search(job.get("JOB_NAME", ""))
    given = job.get("JOBINDEX", "").strip("-")
    index = count(given or (marked[1] if marked else None))
    return f"{number}[{index}]" if index else number


def restore_names(found: list[Record], users: Collection[str], site: Site) -> bool:
    """Undo the cuts that bjobs makes without -w. Returns whether every job's queue is now a known one."""
    known = {"USER": users, "QUEUE": site.queues, "EXEC_HOST": site.host_names}

    @cache
    def whole(column: str, name: str) -> str:
        if name in known[column] or len(name) < _SHORTEST_CUT:
            return name
        alike = [other for other in known[column] if other.startswith(name)]
        return alike[0] if len(alike) == 1 else name

    for job in found:
        for column in known.keys() & job.keys():
            job[column] = "".join(whole(column, piece) for piece in re.split("([:*])", job[column]))
    return not site.queues or all(job.get("QUEUE") in site.queues for job in found)


def slots_by_host(text: str) -> Counter[str]:
    slots: Counter[str] = Counter()
    for item in filter(None, text.strip("-").split(":")):
        repeats, _, host = item.rpartition("*")
        slots[host] += count(repeats) or 1
    return slots


def _requirement(job: Record) -> resreq.ResReq | None:
    try:
        return resreq.parse(job.get("EFFECTIVE_RESREQ") or job["COMBINED_RESREQ"])
    except (KeyError, ValueError):
        return None


def _reserved(wanted: resreq.ResReq | None, name: str, slots: int, hosts: int, site: Site) -> float | None:
    """How much of a resource these slots on these hosts reserve."""
    if wanted is None or wanted.opaque:
        return None
    printed, method = wanted.rusage.get(name, ("0", ""))
    each = resreq.amount(name, printed, site.reserve_unit)
    times_over = {"task": slots, "host": hosts, "job": 1}[method or site.method(name)]
    return None if each is None or each * times_over > LARGEST_SIZE else each * times_over


def _share(
    job: Record, wanted: resreq.ResReq | None, slots: int, hosts: int, site: Site
) -> dict[str, int | None]:
    memory = _reserved(wanted, "mem", slots, hosts, site)
    gpu_name = wanted.gpu_resource if wanted else None
    if gpu_name and wanted and (wanted.rusage[gpu_name][1] or "GPU_NUM" not in job):
        gpus = _reserved(wanted, gpu_name, slots, hosts, site)
    else:
        each = count(job.get("GPU_NUM"))
        gpus = each * hosts if each is not None else 0 if wanted else None
    return {
        "memory_bytes": None if memory is None else int(memory),
        "accelerators": None if gpus is None else min(int(gpus), LARGEST_COUNT),
    }


def _flags(job: Record, slots: int | None, walltime: int | None, wanted: resreq.ResReq | None) -> list[str]:
    flags = [word for column, flag in _FLAGS.items() if column in job for word in (flag, job[column])]
    flags += ["-n", str(slots)] if slots else []
    flags += ["-W", str(-(-walltime // 60))] if walltime else []
    flags += ["-R", job["COMBINED_RESREQ"]] if wanted and "COMBINED_RESREQ" in job else []
    if "dependency" in job.get("PEND_REASON", "").lower():
        flags += ["-w", job.get("DEPENDENCY", "done(JOB)")]
    if "specified start time" in job.get("PEND_REASON", ""):
        flags += ["-b", "TIME"]
    if count(job.get("GPU_NUM")) and not (wanted and wanted.gpu_resource):
        flags += ["-gpu", f"num={job['GPU_NUM']}"]
    return [*flags, "-x"] if job.get("EXCLUSIVE", "N").upper().startswith("Y") else flags


def add(found: list[Record], site: Site, rows: Rows) -> None:
    now = rows.capture.captured_at.astimezone(rows.capture.zone)
    instant = cache(partial(times.instant, now=now))  # Many jobs share a minute.
    for record in found:
        if record.get("STAT") not in _FINISHED:
            job = {column: value for column, value in record.items() if value not in ("", "-")}
            _add_job(job, instant, site, rows)


def _add_job(job: Record, instant: Callable[..., datetime | None], site: Site, rows: Rows) -> None:
    job_id = _job_id(job)
    state = _STATES.get(job.get("STAT", ""), "other")
    is_waiting = state in ("pending", "held")
    hosts = Counter[str]() if is_waiting else slots_by_host(job.get("EXEC_HOST", ""))
    slots = hosts.total() or count(job.get("NREQ_SLOT") or job.get("MIN_REQ_PROC") or job.get("SLOTS"))
    wanted = _requirement(job)
    span = resreq.hosts_spanned(wanted.span, slots or 1) if wanted else None
    walltime = times.run_limit(job.get("RUNTIMELIMIT")) or None
    started_at = None if is_waiting else instant(job.get("START_TIME"))
    reason = job.get("PEND_REASON", "").strip("; ") if is_waiting else ""
    others = {
        resreq.SIZES.get(name, name): amount
        for name in (wanted.rusage if wanted else ())
        if name != "mem"
        and name not in resreq.GPU_RESOURCES
        and (amount := _reserved(wanted, name, slots or 1, len(hosts) or span or 1, site))
    }
    rows.add(
        "jobs",
        job_id=job_id,
        other_id=job_id.partition("[")[0] if "[" in job_id else None,
        name=job.get("JOB_NAME"),
        state=state,
        scheduler_state=job.get("STAT"),
        user_name=job.get("USER"),
        account=job.get("PROJ_NAME"),
        queue=job.get("QUEUE"),
        reservation=job.get("RSVID"),
        reason=reason or None,
        reason_plain=reasons.plain(reason),
        is_contending=state == "pending" and reasons.is_contending(reason),
        sharing="node" if job.get("EXCLUSIVE", "N").upper().startswith("Y") else "shared",
        node_count=len(hosts) or span,
        cpus=slots,
        resources=others or None,
        walltime_seconds=walltime,
        submitted_at=instant(job.get("SUBMIT_TIME")),
        started_at=started_at,
        ends_at=started_at + timedelta(seconds=walltime)
        if started_at and walltime and walltime < 2**31
        else None,
        expected_start_at=instant(job.get("ESTIMATED_START_TIME"), is_future=True),
        # Without its slots and requirement, a waiting job's request is not known.
        flags=_flags(job, slots, walltime, wanted) if is_waiting and slots else None,
        **_share(job, wanted, slots or 1, len(hosts) or span or 1, site),
    )
    for printed, held in hosts.items():
        host = site.groups.host_named(printed) or printed
        rows.add("allocations", job_id=job_id, node=host, cpus=held, **_share(job, wanted, held, 1, site))
