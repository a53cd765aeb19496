"""The listings that are run, how their saved output is recognised, and what is removed from it."""

import re

from nodetop.collect.record import Query
from nodetop.collect.slurm import records

_ASSOCIATION_COLUMNS = (
    "Cluster,Account,User,Partition,ParentName,QOS,DefaultQOS,GrpTRES,GrpTRESMins,GrpTRESRunMins,"
    "GrpJobs,GrpSubmit,GrpWall,MaxJobs,MaxSubmit,MaxWall,MaxTRES,MaxTRESPerNode,MaxTRESMins"
)

# Nodes and jobs start together, so that they describe one instant; the slow database calls come next.
QUERIES = (
    Query("nodes", ("scontrol", "--all", "--details", "show", "node"), 60),
    Query("jobs", ("scontrol", "--all", "--details", "show", "job"), 120),
    Query("associations", ("sacctmgr", "-P", "show", "assoc", f"format={_ASSOCIATION_COLUMNS}"), 60),
    Query("qos", ("sacctmgr", "-P", "show", "qos")),
    Query("usage", ("scontrol", "show", "assoc_mgr"), 60),
    Query("partitions", ("scontrol", "--all", "show", "partition")),
    Query("config", ("scontrol", "show", "config")),
    Query("reservations", ("scontrol", "show", "reservation")),
    Query("licenses", ("scontrol", "show", "licenses")),
)

SAVED = (
    "scontrol show node, partition, job, config, reservation, licenses and assoc_mgr",
    "sacctmgr -P show assoc, qos and user",
)

NODE_HEAD = r"NodeName=\S+\s+(?:Arch|CoresPerSocket|CPU\w+|State)="

_OPENINGS = {
    "nodes": NODE_HEAD,
    "partitions": r"PartitionName=\S+\s+\w+=",
    "jobs": f"{records.JOB_HEAD}|No jobs in the system",
    "reservations": r"ReservationName=|No reservations in the system",
    "licenses": r"LicenseName=|No licenses configured",
    "config": r"Configuration data as of |AccountingStorageBackupHost += ",
    "usage": r"Current Association Manager state",
    "users": r"User\|Def Acct\|",
    "qos": r"(?=(?:\w+\|)*Name(?:\||$))(?=(?:\w+\|)*(?:Priority|Flags|MaxWall)(?:\||$))[\w|]+$",
    "associations": r"(?=(?:[\w ]+\|)*Account(?:\||$))(?=(?:[\w ]+\|)*User(?:\||$))[\w |]+$",
    "tres": r"Type\|Name\|ID$",
}
_ACCOUNT_AND_QOS = re.compile(r"(?:[a-z][\w.-]*\|[a-z][\w.,-]*\n)+")
_LEGACY = {
    "scontrol show config": "config",
    "scontrol show node": "nodes",
    "scontrol show partition": "partitions",
    "sacctmgr -nP show qos": "qos",
    "sacctmgr -nP show assoc": "own_associations",
    "squeue -h -t RUNNING -o %N|%e": "end_times",
}
_KEPT_AFTER_COMMAND = re.compile(
    r"(?<=\s)(?:TresPer(?:Job|Node|Socket|Task)|CpusPerTres|MemPerTres)=[\w:/=,.-]+"
)
_PASSWORD = re.compile(r"^(\w*(?:Pass|Password|JobCompLoc|JobCompParams) += ).*$", re.MULTILINE)


def recognise(text: str) -> str | None:
    head = text[:4000]
    found = [
        (match.start(), question)
        for question, opening in _OPENINGS.items()
        if (match := re.search(f"^(?:{opening})", head, re.MULTILINE))
        and head.count("\n", 0, match.start()) < 4
    ]
    if found:
        return min(found, key=lambda pair: pair[0])[1]
    return "own_associations" if len(text) < 100_000 and _ACCOUNT_AND_QOS.fullmatch(text) else None


def legacy_question(command: str) -> str | None:
    return next((question for start, question in _LEGACY.items() if command.startswith(start)), None)


def _without_command(record: str) -> str:
    """A job up to its command line. All that follows is the user's own text, but for a few counts."""
    start = record.find("\n   Command=")
    if start < 0:
        found = re.search(r"\s(?:Command|SubmitLine)=", record[max(0, record.find(" Contiguous=")) :])
        if not found:
            return record
        start = max(0, record.find(" Contiguous=")) + found.start()
    tail = record[start:]
    counts = (
        _KEPT_AFTER_COMMAND.findall(tail, max(0, tail.rfind("StdOut=")))
        if "PerT" in tail or "TresP" in tail
        else []
    )
    gap = "\n   " if tail[0] == "\n" else " "
    ending = "\n" * min(2, tail[len(tail.rstrip()) :].count("\n"))
    return record[:start] + gap.join(["", "Command=", *counts]) + ending


def redact(question: str, text: str) -> str:
    if question == "config":
        return _PASSWORD.sub(r"\1", text)
    if question != "jobs":
        return text
    first = re.search(f"^ ?{records.JOB_HEAD}", text, re.MULTILINE)
    preamble = text[: first.start()] if first else text
    if "=" in preamble:
        raise ValueError("the listing starts in mid-record")
    if all(_without_command(job) == job for job in records.split_jobs(text)):
        return text
    return preamble + "".join(map(_without_command, records.split_jobs(text)))
