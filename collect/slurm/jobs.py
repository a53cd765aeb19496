"""`scontrol --details show job`."""

import re
import sys
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import lru_cache

from nodetop.collect import hostlist
from nodetop.collect.record import Capture, Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import gres, job_flags, reasons, records, scheduling
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.preemption import Preemption
from nodetop.collect.slurm.records import Fields, mebibytes, tres, value
from nodetop.collect.units import LARGEST_COUNT, clock, count

# A name is free text. It ends at the last place where the fixed fields can begin.
_FIXED_START = re.compile(r"UserId=(?<=\sUserId=)\S+ GroupId=\S+(?: MCS_label=\S+)?\s+Priority=")
_SHARE = re.compile(r"Nodes=(?<=\sNodes=)(\S+) CPU_IDs=(\S*) Mem=(\S*)(?: GRES(?:_IDX)?=(\S*))?")
_STATES = {"RUNNING": "running", "CONFIGURING": "running", "PENDING": "pending", "SUSPENDED": "suspended"}
_STATES |= {"STOPPED": "suspended", "REQUEUE_HOLD": "held", "SPECIAL_EXIT": "held", "RESV_DEL_HOLD": "held"}
_ENDED = {"COMPLETED", "CANCELLED", "FAILED", "TIMEOUT", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"}
_ENDED |= {"OUT_OF_MEMORY", "REVOKED"}
# Listed for the nodes of some jobs that fit no partition, and multiplied into their memory.
_NO_COUNT = 2**32 - 1
_OWN_COLUMNS = ("cpus", "memory_bytes", "nodes", "accelerators")


def _named_fields(record: str) -> tuple[str | None, Fields]:
    start = record.index("Name=")
    fixed = [match.start() for match in _FIXED_START.finditer(record, start)]
    if not fixed:
        return None, records.fields(record[:start])
    name = re.sub(r"(?:\s+(?:SLUID|HetJobIdSet)=\S+)+\s*$", "", record[start + 5 : fixed[-1]]).strip()
    return name, records.fields(record[fixed[-1] :]) | records.fields(record[:start])


def _sharing(job: Fields) -> str:
    word = job.get("Exclusive") or {"NO": "NODE", "USER": "USER"}.get(job.get("OverSubscribe", ""))
    return {"NODE": "node", "TOPO": "node", "USER": "user"}.get(word or "", "shared")


@lru_cache(maxsize=4096)
def _totals(text: str | None, licenses: str | None) -> Row:
    amounts = tres(text)
    if amounts.get("nodes") == _NO_COUNT:
        amounts = amounts | {"nodes": None, "memory_bytes": None}
    others = {name: amount for name, amount in amounts.items() if name not in _OWN_COLUMNS and amount}
    return {
        "cpus": amounts.get("cpus"),
        "memory_bytes": amounts.get("memory_bytes"),
        "node_count": min(amounts.get("nodes") or 0, LARGEST_COUNT) or None,
        "accelerators": min(amounts.get("accelerators") or 0, LARGEST_COUNT),
        "resources": others | records.licenses(licenses),
    }


def _hosts(text: str | None) -> list[str]:
    try:
        return hostlist.expand(text or "")
    except ValueError:
        return []


def _shares(record: str, job: Fields, row: Row, held: dict[str, list[Holding]]) -> list[Row]:
    job_id = row["job_id"]
    shares: list[Row] = []
    owner, may_share = (row["queue"], row["reservation"]), job.get("OverSubscribe") == "YES"
    keeps_block = "TOPO" in (job.get("OverSubscribe"), job.get("Exclusive"))
    can_be_ended = row.get("is_preemptible", False) and not row.get("yields_only_cpus")
    for hosts, cpus, memory, devices in _SHARE.findall(record, max(0, record.rfind("Socks/Node="))):
        kinds = {item.kind for item in gres.read(devices) if item.name == "gpu" and item.amount}
        share = {
            "accelerator_kind": kinds.pop() if len(kinds) == 1 else None,
            "job_id": job_id,
            "cpus": records.indexes(cpus),
            "memory_bytes": mebibytes(memory),
            "accelerators": gres.total(gres.read(devices), "gpu"),
        }
        holding = Holding(*owner, cpus, devices, may_share, can_be_ended, keeps_block)
        for node in _hosts(hosts):
            shares.append(share | {"node": node})
            if row["state"] == "running":
                held.setdefault(node, []).append(holding)
    if shares:
        # The TRES leave out GPUs where they are not tracked.
        row["accelerators"] = row["accelerators"] or min(
            sum(s["accelerators"] or 0 for s in shares), LARGEST_COUNT
        )
        return shares
    nodes = _hosts(value(job, "NodeList"))
    own = {key: row[key] for key in ("cpus", "memory_bytes", "accelerators")} if len(nodes) == 1 else {}
    return [{"job_id": job_id, "node": node, **own} for node in nodes]


def _without_guessed_most(job: Fields, asked_nodes: int | None, config: Config) -> Fields:
    """From 23.11 a job that gave only its tasks is listed with Slurm's guess of its nodes for a most too.

    That shows where the guess, or the job's plan, is more than it asked for. Otherwise it looks like -N.
    """
    guess, _, most = job.get("NumNodes", "").partition("-")
    by_tasks = job.get("CPUs/Task") == "1" and job.get("NtasksPerN:B:S:C", "").startswith("0:")
    if most != guess or not by_tasks or config.is_before((23, 11)):
        return job
    nodes = max(count(guess) or 0, len(_hosts(value(job, "SchedNodeList"))))
    return job | {"NumNodes": guess} if nodes > (asked_nodes or nodes) else job


def _waiting(job: Fields, row: Row, instant: Callable[[str | None], datetime | None]) -> Row:
    reason = job.get("Reason", "None")
    planned = _hosts(value(job, "SchedNodeList"))
    expected = instant(job.get("StartTime"))
    return {
        "reason": reason.replace("_", " "),
        "reason_plain": reasons.in_plain_words(reason),
        "is_contending": row["state"] == "pending"
        and reason in reasons.AWAITING_TURN
        and not (planned and expected),
        "expected_start_at": expected,
        "eligible_at": instant(job.get("EligibleTime")),
        **scheduling.waiting_columns(job),
        "planned_nodes": planned,
        "job_count": records.indexes(job.get("ArrayTaskId", "").partition("%")[0]) or 1,
        "node_count": len(planned) or count(re.split("[-,]", job.get("NumNodes", ""))[0]),
    }


def _spelled(job: Fields) -> str | None:
    """The id that squeue prints for a task of an array, or for a part of a heterogeneous job."""
    if task := job.get("ArrayTaskId"):
        return f"{job.get('ArrayJobId')}_{task if task.isdigit() else f'[{task}]'}"
    return f"{job['HetJobId']}+{job.get('HetJobOffset')}" if "HetJobId" in job else None


def _times(job: Fields, row: Row, capture: Capture) -> Row:
    """How long a job has run, and may run, settles which pass of a repeated hour its times are in."""
    now, zone = capture.captured_at, capture.zone
    start = records.local_time(
        job.get("StartTime"), zone, now - timedelta(seconds=clock(job.get("RunTime")) or 0)
    )
    due = (start or now) + timedelta(seconds=min(row["walltime_seconds"] or 0, 2**31))
    return {"started_at": start, "ends_at": records.local_time(job.get("EndTime"), zone, due)}


def add_jobs(
    rows: Rows,
    text: str,
    site: job_flags.Site,
    preemption: Preemption,
    held: dict[str, list[Holding]],
    ended: scheduling.Ends,
) -> bool:
    """Add the unfinished jobs, and note what they hold and which others ended. Returns whether the listing was whole."""
    instant = records.clock_reader(rows.capture.zone, rows.capture.captured_at)
    is_whole, record = True, ""
    for record in records.split_jobs(text):
        name, job = _named_fields(record)
        word = job.get("JobState")
        if word is None or word in _ENDED:
            is_whole = is_whole and word is not None
            if word:
                rows.add(
                    "ended_jobs", job_id=_spelled(job) or job["JobId"], has_succeeded=word == "COMPLETED"
                )
            ended.append((_hosts(value(job, "NodeList")), instant(job.get("EndTime"))))
            continue
        state = _STATES.get(word, "other")
        if state == "pending" and (job.get("Priority") == "0" or job.get("Reason", "").startswith("JobHeld")):
            state = "held"
        spelled = _spelled(job)
        row = rows.add(
            "jobs",
            job_id=spelled or job["JobId"],
            other_id=job["JobId"] if spelled else None,
            name=name,
            state=state,
            scheduler_state=word,
            user_name=job["UserId"].partition("(")[0],
            group_name=job["GroupId"].partition("(")[0],
            account=value(job, "Account"),
            qos=value(job, "QOS"),
            queue=job.get("Partition"),
            reservation=value(job, "Reservation"),
            priority=records.unsigned(job.get("Priority")),
            sharing=_sharing(job),
            walltime_seconds=clock(job.get("TimeLimit")),
            submitted_at=instant(job.get("SubmitTime")),
            **_totals(value(job, "AllocTRES") or job.get("ReqTRES") or job.get("TRES"), job.get("Licenses")),
        )
        if state in ("pending", "held"):
            asked_nodes = row["node_count"]
            job = _without_guessed_most(job, asked_nodes, site.config)
            row |= _waiting(job, row, instant)
            asked = job_flags.of(job, row | {"node_count": asked_nodes}, site)
            row["flags"] = list(map(sys.intern, asked))
            continue
        row |= _times(job, row, rows.capture)
        if state == "running":
            row |= preemption.of(row, instant(job.get("PreemptEligibleTime")), rows.capture.captured_at)
            if until := preemption.contested_until(row, rows.capture.captured_at):
                ended.append((_hosts(value(job, "NodeList")), until))
        rows.tables["allocations"] += _shares(record, job, row, held)
    if not record and "No jobs in the system" not in text:
        raise ValueError("it printed no job, and did not say that there are none")
    is_whole = is_whole and (not record or (record.endswith("\n") and "Contiguous=" in record))
    if not is_whole:
        rows.gap("jobs", "damaged", "the job listing is cut off; some jobs are missing", prevents_start=True)
    return is_whole


def add_end_times(rows: Rows, text: str) -> None:
    """All that nodetop 0.x recorded of jobs: where each runs, and when it ends."""
    instant = records.clock_reader(rows.capture.zone, rows.capture.captured_at)
    for number, line in enumerate(text.splitlines(), start=1):
        nodes, _, end = line.partition("|")
        rows.add("jobs", job_id=f"unnamed-{number}", state="running", ends_at=instant(end))
        rows.tables["allocations"] += [
            {"job_id": f"unnamed-{number}", "node": node} for node in _hosts(nodes)
        ]
