"""The tables of jobs and of their shares of machines."""

from collections import Counter
from datetime import timedelta

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.sge.cell import Cell
from nodetop.collect.sge.listing import JobLine
from nodetop.collect.sge.site import Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import finite, ranges, whole
from nodetop.collect.sge.work import Job, Work
from nodetop.collect.units import LARGEST_COUNT, LARGEST_SIZE

# The scheduler's messages, most telling first, with what each means.
_REASONS = (
    ("error state", "it failed to start, and waits until its error is cleared (qmod -cj)"),
    ("dependenc", "it waits for other jobs to end"),
    ("hold state", "it is on hold"),
    ("execution time", "its start time (-a) has not come"),
    ("max_aj_instances", "the array already runs as many tasks as it may"),
    ("user limit", "its owner already runs as many jobs as one user may (maxujobs)"),
    ("exceed", "it would exceed a resource quota"),
    ("PE ", "its parallel environment cannot offer that many slots; a slot quota can be the cause"),
    ("resource requirements", "no queue instance has what it asks for free"),
    ("offers only", "no queue instance has what it asks for free"),
    ("permission", "its owner is not on the access list"),
    ("project", "it does not have the project that the queue needs"),
    ("forced", "it does not name a resource that the queue requires"),
)


def add(rows: Rows, cell: Cell, work: Work, site: Site) -> None:
    waiting = Counter(job.line.number for job in work.jobs if not job.shares)
    for job in work.jobs:
        line = job.line
        line.messages = line.messages or cell.sources.messages.get(line.number, [])
        job_id = f"{line.number}.{line.tasks}" if line.tasks else line.number
        row = rows.add("jobs", job_id=job_id, **_facts(cell, job))
        if job.shares:
            _add_running(rows, cell, job, row)
        elif row["state"] != "running":
            _add_waiting(rows, cell, site, job, row)
            if line.tasks and waiting[line.number] == 1 and not line.tasks.isdigit():
                row["job_id"], row["other_id"] = line.number, job_id
    if work.unlisted and work.jobs:
        slots = sum(share.slots or 0 for share in work.unlisted)
        detail = (
            f"{slots} slots are held by jobs that the listing leaves out; `qstat -u '*'` shows everyone's"
        )
        rows.gap("jobs", "absent", detail)


def _state(job: Job) -> str:
    letters = set(job.line.state)
    if job.shares or letters & set("rt"):
        return "suspended" if letters & set("sST") else "running"
    if letters & set("hE") or job.line.waits_for or any("hold state" in text for text in job.line.messages):
        return "held"
    return "pending" if "q" in letters or "w" in letters or not letters else "other"


def _facts(cell: Cell, job: Job) -> Row:
    line, known = job.line, cell.complexes
    if job.slots is None and line.requests is not None:
        job.slots = min(part.start for part in ranges(line.pe_range or "1") or [range(1, 2)])
    totals = {known.resource(entry): job.total(entry) for entry in known.counted()}
    no_gpus = 0 if line.requests is not None and known.is_listed else None
    return {
        "name": line.name,
        "state": _state(job),
        "scheduler_state": line.state or None,
        "user_name": line.owner,
        "group_name": line.group,
        "account": line.project or None,
        "priority": line.priority,
        "sharing": "node" if job.is_exclusive(cell) else "shared",
        "cpus": job.slots,
        "memory_bytes": whole(totals.pop("memory_bytes", None), LARGEST_SIZE),
        "accelerators": whole(totals.pop("accelerators", no_gpus)),
        "resources": {name: amount for name, amount in totals.items() if amount},
        "walltime_seconds": whole(finite((line.requests or {}).get("h_rt"))),
        "submitted_at": cell.local(line.submitted_at),
        "started_at": cell.local(line.started_at),
    }


def _add_running(rows: Rows, cell: Cell, job: Job, row: Row) -> None:
    pair = job.shares[0].pair
    row["queue"] = pair.queue if pair else None
    if row["walltime_seconds"] is None and pair and job.line.requests is not None:
        row["walltime_seconds"] = whole(finite(pair.config.get("h_rt")))
    if row["started_at"] and row["walltime_seconds"]:
        row["ends_at"] = row["started_at"] + timedelta(seconds=row["walltime_seconds"])
    known = cell.complexes
    by_host: dict[str, Row] = {share.host: {} for share in job.shares}
    for column, name in (("cpus", "slots"), ("memory_bytes", known.memory), ("accelerators", known.gpu)):
        for share, amount in job.holdings(known.by_name[name]) if name else ():
            before = by_host[share.host].get(column, 0)
            by_host[share.host][column] = None if before is None or amount is None else before + amount
    for host, held in by_host.items():
        rows.add(
            "allocations",
            job_id=row["job_id"],
            node=host,
            cpus=held["cpus"],
            memory_bytes=whole(held.get("memory_bytes"), LARGEST_SIZE),
            accelerators=whole(held.get("accelerators", row["accelerators"])),
        )
    row["node_count"] = len(by_host) if job.shares[0].slots is not None else None


def _add_waiting(rows: Rows, cell: Cell, site: Site, job: Job, row: Row) -> None:
    line = job.line
    queues = list(dict.fromkeys(name for item in line.queues for name in site.queues_named(item) or [item]))
    row["queue"] = ",".join(queues) or None
    row["job_count"] = min(sum(map(len, ranges(line.tasks) or [])) or 1, LARGEST_COUNT)
    row["reason"], row["reason_plain"] = _reason(line)
    rule = site.pes.get(line.pe or "") or ""
    if line.requests is not None:
        asked = Submission(line.queues, line.pe, line.pe_range or "1", line.requests, line.project or None)
        said = " ".join(line.messages)
        # An array that runs all the tasks that it may (-tc) waits for its own to end.
        if awaited := line.waits_for or [line.number] * ("max_aj_instances" in said):
            asked.kept["-hold_jid"] = ",".join(filter(str.isdigit, awaited)) or line.number
        elif "execution time" in said:
            asked.kept["-h"] = ""
        row["flags"] = asked.flags()
        if not line.pe or rule == "$pe_slots":
            row["node_count"] = 1
        elif rule.isdigit() and int(rule) and job.slots:
            row["node_count"] = -(-job.slots // int(rule))
    # A job that the last pass left waiting does not fit, and blocks nothing unless it has a reservation.
    interval = timedelta(seconds=min(finite(cell.scheduler.get("schedule_interval")) or 0, 3600))
    is_new = row["submitted_at"] is not None and cell.capture.captured_at - row["submitted_at"] <= interval
    row["is_contending"] = row["state"] == "pending" and is_new and not line.messages and bool(interval)
    if line.reserves and row["state"] == "pending" and finite(cell.scheduler.get("max_reservation")):
        detail = f"waiting job {line.number} reserves resources (-R y), and no listing shows where"
        for queue in queues or list(cell.queues):
            if not any(gap["queue"] == queue and "(-R y)" in gap["detail"] for gap in rows.tables["gaps"]):
                rows.gap("reservations", "hidden", detail, queue=queue, prevents_start=True)


def _reason(line: JobLine) -> tuple[str | None, str | None]:
    said = [text for text in line.messages if not text.startswith(("queue instance ", "(Collecting"))]
    implied = {"error state": "E" in line.state, "dependenc": line.waits_for, "hold state": "h" in line.state}
    for words, meaning in _REASONS:
        found = next((text for text in said if words in text), None)
        if found or implied.get(words):
            return found or line.state or None, meaning
    return next((text for text in said if "hard queue list" not in text), None), None
