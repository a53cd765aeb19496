"""The times at which a queue starts no jobs: outside its windows, and once reserved slots are due."""

from collections import Counter, defaultdict
from datetime import datetime

from nodetop.collect.lsf import jobs, times
from nodetop.collect.lsf.columns import Record
from nodetop.collect.lsf.nodes import Machine
from nodetop.collect.lsf.queue_listings import Queue
from nodetop.collect.rows import Rows
from nodetop.collect.units import count


def add_closed_periods(name: str, queue: Queue, rows: Rows) -> None:
    """The queue's state says whether it is shut now; our clock and its windows only say until when."""
    now = rows.capture.captured_at.astimezone(rows.capture.zone)
    shut = []
    for label in ("RUN_WINDOW", "DISPATCH_WINDOW"):
        windows = queue.labelled.get(label) or queue.labelled.get(label + "S", "")
        if not (opening := times.next_opening(windows, now)):
            continue
        if opening[0] > now:
            shut.append((opening[0], f"{label} {windows}"))
        elif (following := times.next_opening(windows, opening[1])) and following[0] > opening[1]:
            is_deadline = label == "RUN_WINDOW" and "IGNORE_DEADLINE" not in queue.policies
            rows.add(
                "closed_periods",
                queue=name,
                name=f"{label} {windows}",
                starts_at=opening[1],
                ends_at=following[0],
                holds_back="timed" if is_deadline else "none",
            )
    if queue.is_shut:
        opens_at, title = max(shut) if shut else (None, "its time window")
        rows.add("closed_periods", queue=name, name=title, ends_at=opens_at)


def add_backfill(
    listed: list[Record], queues: dict[str, Queue], machines: dict[str, Machine], rows: Rows
) -> None:
    """A full host's reserved slots are open to a BACKFILL queue's jobs that end before they are due."""
    now = rows.capture.captured_at.astimezone(rows.capture.zone)
    slots: Counter[str] = Counter()
    due: dict[str, list[tuple[datetime, str]]] = defaultdict(list)
    for job in listed:
        if starts_at := times.instant(job.get("ESTIMATED_START_TIME"), now, is_future=True):
            for host, reserved in jobs.slots_by_host(job.get("RESERVED_HOSTS", "")).items():
                slots[host] += reserved
                due[host].append((starts_at, job["JOBID"]))
    filling = {name for name, queue in queues.items() if "BACKFILL" in queue.policies}
    served = {pair["node"] for pair in rows.tables["queue_nodes"] if pair["queue"] in filling}
    opened = {
        node["node"]: node
        for node in rows.tables["nodes"]
        if node["node"] in served
        and node["state"] == "closed_Full"
        and 0 < slots[node["node"]] == count(machines[node["node"]].slots.get("RSV"))
    }
    for host, node in opened.items():
        node["cpus_allocated"] = (count(machines[host].slots.get("NJOBS")) or 0) - slots[host]
    for pair in rows.tables["queue_nodes"] if opened else ():
        if pair["node"] in opened and pair["queue"] in filling:
            starts_at, job_id = min(due[pair["node"]])
            period = {"name": f"slots reserved for job {job_id}", "starts_at": starts_at, "holds_back": "all"}
            rows.add("closed_periods", queue=pair["queue"], node=pair["node"], **period)
        elif pair["node"] in opened:
            pair["cpus_limit"] = pair["cpus_used"] = opened[pair["node"]]["cpus_total"]
