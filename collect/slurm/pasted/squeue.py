"""The tables of squeue."""

import re
from collections.abc import Collection
from datetime import timedelta

from nodetop.collect.record import Capture
from nodetop.collect.slurm.pasted.columns import Table
from nodetop.collect.slurm.pasted.listings import Listings
from nodetop.collect.slurm.records import Fields
from nodetop.collect.units import clock

_STATES = dict(
    pair.split(":")
    for pair in """
    PD:PENDING R:RUNNING CG:COMPLETING CF:CONFIGURING S:SUSPENDED ST:STOPPED CD:COMPLETED CA:CANCELLED F:FAILED
    TO:TIMEOUT NF:NODE_FAIL PR:PREEMPTED BF:BOOT_FAIL DL:DEADLINE OOM:OUT_OF_MEMORY RV:REVOKED RQ:REQUEUED
    RH:REQUEUE_HOLD RF:REQUEUE_FED RD:RESV_DEL_HOLD SE:SPECIAL_EXIT RS:RESIZING SI:SIGNALING SO:STAGE_OUT
    """.split()
)
_JOB_ID = re.compile(r"([0-9]{1,10})(?:_([0-9]+)|_\[([0-9,:%-]+)(\]?)|\+([0-9]{1,4}))?")
_KEYS = {
    "NAME": "JobName",
    "ACCOUNT": "Account",
    "QOS": "QOS",
    "NODES": "NumNodes",
    "TIME_LIMIT": "TimeLimit",
    "START_TIME": "StartTime",
    "END_TIME": "EndTime",
    "SUBMIT_TIME": "SubmitTime",
    "SCHEDNODES": "SchedNodeList",
    "TRES_PER_NODE": "TresPerNode",
    "TRES_PER_JOB": "TresPerJob",
    "FEATURES": "Features",
    "RESERVATION": "Reservation",
    "DEPENDENCY": "Dependency",
    "LICENSES": "Licenses",
    "REQ_NODES": "ReqNodeList",
    "EXC_NODES": "ExcNodeList",
}
_DEFAULT_WIDTH = 8  # Of a user's name and of a state; a partition has one more.


def _uncut(text: str, names: Collection[str]) -> str:
    """The one name that squeue would have cut to this."""
    fits = [name for name in names if name.startswith(text)]
    return fits[0] if len(fits) == 1 and len(text) >= _DEFAULT_WIDTH else text


def _identity(written: str) -> Fields | None:
    if not (match := _JOB_ID.fullmatch(written)):
        return None
    number, task, tasks, closed, part = match.groups()
    if part:
        return {"JobId": str(int(number) + int(part)), "HetJobId": number, "HetJobOffset": part}
    if tasks and not closed:
        tasks = re.sub(r"[,:%-][0-9]*$", "", tasks)
    return {"JobId": number} | ({"ArrayJobId": number, "ArrayTaskId": task or tasks} if task or tasks else {})


def _times(row: Fields, capture: Capture) -> Fields:
    """A running job's start and end, from how long it has run and has left."""
    elapsed, left, limit = (clock(row.get(title)) for title in ("TIME", "TIME_LEFT", "TIME_LIMIT"))
    if left is None and elapsed is not None and limit is not None:
        left = limit - elapsed
    return {
        key: (capture.captured_at + timedelta(seconds=sign * seconds)).isoformat()
        for key, sign, seconds in (("StartTime", -1, elapsed), ("EndTime", 1, left))
        if seconds is not None and seconds < 10**9
    }


def _job(row: Fields, capture: Capture, partitions: Collection[str]) -> Fields | None:
    identity, either = _identity(row.get("JOBID", "")), row.get("NODELIST(REASON)", "")
    reason = either[1:].removesuffix(")") if either.startswith("(") else row.get("REASON")
    nodes = row.get("NODELIST") or ("" if either.startswith("(") else either)
    word = row.get("STATE") or row.get("ST")
    state = _STATES.get(word) or _uncut(word, _STATES.values()) if word else None
    state = state or ("RUNNING" if nodes else "PENDING" if reason else "UNKNOWN")
    if identity is None or not re.fullmatch("[A-Z_]+", state):
        return None
    job = _times(row, capture) if state == "RUNNING" else {}
    job |= {key: row[title] for title, key in _KEYS.items() if row.get(title)} | identity
    counts = [
        f"{name}={row[title]}" for name, title in (("cpu", "CPUS"), ("node", "NODES")) if row.get(title)
    ]
    said = {
        "JobState": state,
        "UserId": _uncut(row.get("USER", ""), [capture.user or ""]),
        "Partition": _uncut(row.get("PARTITION", ""), partitions),
        "Priority": row.get("PRIORITY", "") if row.get("PRIORITY", "").isdigit() else "",
        "Reason": reason,
        "NodeList": nodes,
        "TRES": row.get("TRES_ALLOC") or ",".join(counts),
    }
    return job | {key: text for key, text in said.items() if text}


def add(listings: Listings, table: Table, capture: Capture) -> None:
    listings.records.setdefault("jobs", {})
    for row in table.rows:
        if (job := _job(row, capture, listings.records.get("partitions", {}))) is None:
            table.strays += 1
            continue
        known = listings.record("jobs", row["JOBID"])
        # Of two tables, the one with the wider column says more.
        known |= {
            key: text for key, text in job.items() if key != "TRES" or len(text) > len(known.get(key, ""))
        }
    listings.lacks.append(
        ("jobs", "squeue shows only part of each job, and may have been asked for only some")
    )
