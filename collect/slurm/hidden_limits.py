"""Where PrivateData hides the limits of an account, its waiting jobs show which there are, and what each has left."""

import re
from collections import defaultdict

from nodetop.collect.record import Row
from nodetop.collect.rows import Rows
from nodetop.collect.slurm.accounting import Accounting
from nodetop.collect.slurm.limits import ASSOCIATION

_REASON = re.compile(
    r"AssocGrp(?P<what>Cpu|CPU|Mem|Node|GRES|Billing|Jobs)(?P<how>RunMinutes|Minutes|)(?:Limit)?"
)
_RESOURCES = {"cpu": "cpus", "mem": "memory_bytes", "node": "nodes", "gres": "accelerators"}
_NAMES = {"running": "GrpTRES", "running_minutes": "GrpTRESRunMins", "budget_minutes": "GrpTRESMins"}
_MEASURES = {"": "running", "RunMinutes": "running_minutes", "Minutes": "budget_minutes"}


def _resource(what: str, job: Row) -> str:
    kind = what == "GRES" and job.get("accelerator_kind")
    return f"accelerators:{kind}" if kind else _RESOURCES.get(what.lower(), what.lower())


def _asked(job: Row, resource: str, measure: str) -> float:
    """0 if it asks for none, or if that is not known."""
    name, _, kind = resource.partition(":")
    if kind and job.get("accelerator_kind") != kind:
        return 0
    amounts = {**job.get("resources", {}), **job, "jobs": 1, "nodes": job.get("node_count")}
    minutes = 1 if measure == "running" else (job.get("walltime_seconds") or 0) / 60
    return float(amounts.get(name) or 0) * minutes


def _escapes(job: Row, of_qos: list[Row]) -> bool:
    """Whether the job's QOS, or that of one of its partitions, sets one of these limits in the account's place."""
    queues = set(job["queue"].split(","))
    return any(job["qos"] in row["qos"] or queues.intersection(row["attached_queues"]) for row in of_qos)


def _add_types(rows: Rows, account: str, job_id: str) -> None:
    """An account with a limit on GPUs may have one on each type too, and be near it for a type that it is using."""
    running = (job for job in rows.tables["jobs"] if job["state"] == "running" and job["account"] == account)
    for resource in sorted(
        {name for job in running for name in job["resources"] if name.startswith("accelerators:")}
    ):
        rows.add(
            "limits",
            limit_id=f"hidden:{account}:any:{resource}",
            name=f"{account}:GrpTRES for that type (hidden; one on GPUs holds job {job_id})",
            resource=resource,
            measure="running",
            accounts=[account],
            precedence_group=f"GrpTRES:{resource}",
            rank=ASSOCIATION,
        )


def add(rows: Rows, accounting: Accounting) -> None:
    """A limit has less left than a job that it holds asks for, and at least what a job with a plan does.

    Each becomes a limit of that size with nothing in use. Call it after the limits that are listed.
    """
    if not any(gap["fact"] == "limits" and gap["cause"] == "hidden" for gap in rows.tables["gaps"]):
        return
    accounts = {association["Account"] for association in accounting.associations}
    waiting = [job for job in rows.tables["jobs"] if job["state"] == "pending" and job["account"] in accounts]
    # Where the user has such a limit, so have the others, and it may be theirs that holds them.
    own = {(limit["resource"], limit["measure"]) for limit in rows.tables["limits"] if limit.get("users")}
    held: dict[tuple[str, str, str], list[tuple[float, str]]] = defaultdict(list)
    for job in waiting:
        # A job that takes whole nodes is counted for more than is listed.
        if (said := _REASON.fullmatch(job["reason"])) and job.get("sharing") != "node":
            kind = _resource(said["what"], job), _MEASURES[said["how"]]
            if kind not in own and (asked := _asked(job, *kind)):
                held[job["account"], *kind].append((asked, job["job_id"]))
    for (account, resource, measure), jobs in held.items():
        too_much, job_id = min(jobs)
        name = "GrpJobs" if resource == "jobs" else _NAMES[measure]
        limit_id, group = f"hidden:{account}:{measure}:{resource}", f"{name}:{resource}"
        planned = (job for job in waiting if job["account"] == account and job.get("planned_nodes"))
        of_qos = [
            row for row in rows.tables["limits"] if row.get("precedence_group") == group and row.get("qos")
        ]
        bound = (job for job in planned if not _escapes(job, of_qos))
        passed = (asked for job in bound if (asked := _asked(job, resource, measure)) < too_much)
        rows.add(
            "limits",
            limit_id=limit_id,
            name=f"what is left of {account}:{name} (hidden; it holds job {job_id})",
            resource=resource,
            measure=measure,
            amount=too_much - 1,
            unseen_usage=too_much - 1 - max(passed, default=0),
            accounts=[account],
            precedence_group=group,
            rank=ASSOCIATION,
            when_too_big="waits",
        )
        rows.add("reported_usage", limit_id=limit_id, used=0)
        if (resource, measure) == ("accelerators", "running"):
            _add_types(rows, account, job_id)
