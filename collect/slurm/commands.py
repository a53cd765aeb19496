"""The listings that are run, and how their saved output is recognised."""

import re

from nodetop.collect.record import Query
from nodetop.collect.slurm import last_pass, records

_ASSOCIATION_COLUMNS = (
    "Cluster,Account,User,Partition,ParentName,QOS,DefaultQOS,GrpTRES,GrpTRESMins,GrpTRESRunMins,"
    "GrpJobs,GrpSubmit,GrpWall,MaxJobs,MaxSubmit,MaxWall,MaxTRES,MaxTRESPerNode,MaxTRESMins"
)

# The slow database calls go first. Nodes and jobs start together, so that they describe one instant.
QUERIES = (
    Query("associations", ("sacctmgr", "-P", "show", "assoc", f"format={_ASSOCIATION_COLUMNS}"), 60),
    Query("qos", ("sacctmgr", "-P", "show", "qos")),
    # Not among the default columns, whose names differ between releases.
    Query(
        "limit_factors", ("sacctmgr", "-P", "show", "qos", "format=Name,LimitFactor"), is_for_verdicts=True
    ),
    Query("nodes", ("scontrol", "--all", "--details", "show", "node"), 60),
    Query("jobs", ("scontrol", "--all", "--details", "show", "job"), 120),
    Query("usage", ("scontrol", "show", "assoc_mgr"), 60),
    Query("partitions", ("scontrol", "--all", "show", "partition")),
    Query("config", ("scontrol", "show", "config")),
    Query("reservations", ("scontrol", "show", "reservation")),
    Query("licenses", ("scontrol", "show", "licenses"), is_for_verdicts=True),
    Query(
        "shares", ("sshare", "-a", "-m", "-P", "-o", "Account,User,Partition,FairShare"), is_for_verdicts=True
    ),
    last_pass.QUERY,
)


_OPENINGS = {
    "nodes": records.NODE_HEAD,
    "partitions": r"PartitionName=\S+\s+\w+=",
    "jobs": f"{records.JOB_HEAD}|No jobs in the system",
    "reservations": r"ReservationName=|No reservations in the system",
    "licenses": r"LicenseName=|No licenses configured",
    "config": r"Configuration data as of |AccountingStorageBackupHost += ",
    "usage": r"Current Association Manager state",
    "limit_factors": r"Name\|LimitFactor$",
    "shares": r"Account\|User\|(?:\w+\|)*FairShare(?:\||$)",
    "users": r"User\|Def Acct\|",
    "qos": r"(?!.*\bServer\b)(?=(?:\w+\|)*Name(?:\||$))(?=(?:\w+\|)*(?:Priority|Flags|MaxWall)(?:\||$))[\w|]+$",
    # sacct, sshare and sreport have these two columns too.
    "associations": r"(?!.*\b(?:JobID|RawShares|Login)\b)"
    r"(?=(?:[\w ]+\|)*Account(?:\||$))(?=(?:[\w ]+\|)*User(?:\||$))[\w |]+$",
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


def recognise(text: str) -> str | None:
    head = "\n".join(map(str.rstrip, text[:4000].split("\n")))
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
