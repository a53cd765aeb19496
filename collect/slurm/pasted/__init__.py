"""Output that people paste: the tables of sinfo, squeue and sacctmgr, and the JSON forms.

Each is restated as the listing that nodetop would have run, so one parser knows what a state or a GRES means.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from nodetop.collect import hostlist
from nodetop.collect.record import Capture, Output, Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import records
from nodetop.collect.slurm.pasted import columns, json_forms, sacctmgr, sinfo, squeue
from nodetop.collect.slurm.pasted.listings import UNKNOWN, Listings, written

# `sh -x` writes each command above its output, and `>&` works in bash, zsh and tcsh.
FULL_LISTING = (
    "sh -xc 'id; for x in node job part config res lic assoc; do scontrol -ad show $x; done;"
    " sacctmgr -P show qos; sacctmgr -P show assoc; sshare -aP' >& slurm.txt"
)
_FACTS = {"sinfo": "nodes", "squeue": "jobs", "nodes": "nodes", "jobs": "jobs", "partitions": "queues"}


def _tables(text: str) -> list[columns.Table]:
    return columns.tables(text) or list(filter(None, [sinfo.headless(text)]))


def recognise(text: str) -> str | None:
    """`FORM:SUBJECT`. Tables with other columns are other questions, and add to each other."""
    if subject := json_forms.subject(text):
        return f"json:{subject}"
    if subject := sacctmgr.subject(text):
        return f"sacctmgr:{subject}"
    head = text[:20_000].split("\n")[:8]
    table = next(filter(None, map(columns.header, head)), None)
    if table is None and sinfo.headless("\n".join(head[:3])):
        table = sinfo.headless(text)
    return f"{table.command}:{zlib.crc32(' '.join(table.titles).encode()):08x}" if table else None


def joined(question: str, first: str, second: str) -> str | None:
    """Such as `squeue -u ada` and `squeue -p gpu`, or `scontrol show job` of two jobs."""
    if question == "jobs":
        jobs = {job.split()[0]: job.rstrip() for text in (first, second) for job in records.split_jobs(text)}
        return "".join(f"{job}\n\n" for job in jobs.values()) or first
    return (
        f"{second}\n{first}"
        if question.partition(":")[0] in ("sinfo", "squeue", "nodes", "partitions")
        else None
    )


def redact(question: str, text: str) -> str:
    form = question.partition(":")[0]
    if form == "json":
        return json_forms.redact(text)
    return columns.redact(text) if form in ("sinfo", "squeue") else text


def _read(listings: Listings, capture: Capture, form: str, text: str) -> None:
    if form == "json":
        json_forms.add(listings, text)
    elif form == "sacctmgr":
        sacctmgr.add(listings, text, capture.user)
    else:
        for table in _tables(text):
            if table.command == "sinfo":
                sinfo.add(listings, table)
            else:
                squeue.add(listings, table, capture)
            if table.strays:
                listings.notes.append(
                    f"lines of {table.command}'s table that could not be read: {table.strays}"
                )


def _listings(rows: Rows) -> Listings:
    """Later forms say more, and win. Partitions come before the jobs, whose names for them are cut."""
    listings = Listings()
    for form in ("sinfo", "squeue", "sacctmgr", "json"):
        asked = [question for question in rows.capture.by_question if question.startswith(f"{form}:")]
        for question in sorted(asked, key=lambda question: question != "json:sinfo"):
            fact = _FACTS.get(form) or _FACTS.get(question.partition(":")[2], "limits")
            rows.read(question, fact, partial(_read, listings, rows.capture, form), absent=None)
    return listings


def _with_listings(capture: Capture, listings: Listings) -> Capture:
    """What scontrol itself printed of a node, partition or job wins over what a table says of it."""
    texts = {
        question: text for question, text in listings.texts.items() if question not in capture.by_question
    }
    for question, found in listings.records.items():
        own = capture.by_question.get(question)
        printed = own.stdout if own and "=" in own.stdout else ""
        if question == "jobs":
            listed = [records.fields(record) for record in records.split_jobs(printed)]
            ids = {_spelling(job) for job in listed}
            found = {name: job for name, job in found.items() if _spelling(job) not in ids}
        else:
            words = set(printed.split())
            found = {name: one for name, one in found.items() if f"{_first_key(one)}={name}" not in words}
        listings.records[question] = found
        if found or not printed:
            ending = "\n\n" if "\n\n" in printed or "\n " in printed else "\n"
            texts[question] = written(question, list(found.values()), ending) + printed
    kept = [output for output in capture.outputs if output.question not in texts]
    return replace(
        capture, outputs=(*kept, *(Output(question, (), 0, text) for question, text in texts.items()))
    )


def _first_key(record: records.Fields) -> str:
    return next(iter(record))


def _spelling(job: records.Fields) -> str:
    if task := job.get("ArrayTaskId"):
        return f"{job.get('ArrayJobId')}_{task if task.isdigit() else f'[{task}]'}"
    return job["JobId"]


def _name_partitions(listings: Listings) -> None:
    """A node says which partitions it is in, as scontrol's do."""
    nodes = listings.records.get("nodes", {})
    for name, partition in listings.records.get("partitions", {}).items():
        for node in filter(None, map(nodes.get, hostlist.expand(partition.get("Nodes", "")))):
            node["Partitions"] = ",".join(dict.fromkeys([*records.names(node.get("Partitions")), name]))


def _withdraw_from_job(row: Row, job: records.Fields) -> None:
    for column in ("name", "user_name", "group_name"):
        row[column] = None if row[column] == UNKNOWN else row[column]
    if "ReqTRES" not in job:
        row["other_id"], row["is_contending"] = None, False
        row["accelerators"] = row["accelerators"] if "mem=" in job.get("TRES", "") else None
        if "Reason" not in job:
            row["reason"] = row["reason_plain"] = None
    if "HetJobId" in job and "+" not in row["job_id"]:
        row["job_id"] = f"{job['HetJobId']}+{job['HetJobOffset']}"


def _withdraw_from_node(row: Row, node: records.Fields) -> None:
    if "State" not in node:
        # Only a node that is out has a reason.
        row["state"], row["out_cause"] = None, "unknown" if "Reason" in node else None
    if "Sockets" not in node:
        row |= dict.fromkeys(("sockets", "cores_per_socket", "threads_per_core"))
    if "CfgTRES" not in node and (row["is_asleep"] or row["is_planned"]):
        row["doubt"] = "it must boot first" if row["is_asleep"] else "it is kept for a waiting job"
    elif "ActiveFeatures" not in node:
        row["doubt"] = "its features are not listed"


def _withdraw(rows: Rows, listings: Listings) -> None:
    """The parsers take a field that scontrol leaves out for none. Here it is only not known."""
    nodes, partitions, jobs = (listings.records.get(name, {}) for name in ("nodes", "partitions", "jobs"))
    jobs, renamed = {_spelling(job): job for job in jobs.values()}, {}
    for row in rows.tables["nodes"]:
        if node := nodes.get(row["node"]):
            _withdraw_from_node(row, node)
    for row in rows.tables["jobs"]:
        if job := jobs.get(job_id := row["job_id"]) or jobs.get(row.get("other_id") or ""):
            _withdraw_from_job(row, job)
            renamed[job_id] = row
    for share in rows.tables["allocations"]:
        if owner := renamed.get(share["job_id"]):
            share["job_id"] = owner["job_id"]
            share["accelerators"] = None if owner["accelerators"] is None else share.get("accelerators")
    stateless = {name for name, partition in partitions.items() if "State" not in partition}
    rows.tables["gaps"] = [
        gap for gap in rows.tables["gaps"] if not (gap["cause"] == "damaged" and gap["queue"] in stateless)
    ]
    if stateless:
        rows.gap("queues", "absent", "this form of sinfo does not say whether a partition is up")
    if any(not node.keys() & {"State", "Reason"} for node in nodes.values()):
        rows.gap("occupancy", "absent", "this form of sinfo does not say which nodes are up or busy")
    if any("ActiveFeatures" not in node for node in nodes.values()):
        rows.tables["settings"] = [row for row in rows.tables["settings"] if row["name"] != "_features"]


@contextmanager
def restated(rows: Rows) -> Iterator[Capture]:
    """The capture with pasted output as listings, for the parsers to fill `rows` from."""
    capture, listings = rows.capture, _listings(rows)
    if not (listings.records or listings.texts):
        yield capture
        return
    _name_partitions(listings)
    rows.capture = _with_listings(capture, listings)
    yield rows.capture
    rows.capture = capture
    _withdraw(rows, listings)
    for fact, detail in listings.lacks:
        rows.gap(fact, "absent", detail, prevents_start=True)
    for note in listings.notes:
        rows.gap("other", "absent", note)
