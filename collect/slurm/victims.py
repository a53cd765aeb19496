"""The jobs that a dry run would preempt, and what else their end sets off."""

import re

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import admission

_PREEMPTS = re.compile(r"Preempts: ([0-9,]+)")
# A limit on nodes is eased only when the last of the account's jobs leaves a node.
_EASED = re.compile(r"Assoc(?:Grp(?!Node)|MaxJobs)")


def named_in(said: str) -> set[str]:
    found = _PREEMPTS.search(said)
    return set(found[1].split(",")) if found else set()


def behind_released(request: Request, said: str, partition: Row, settings: Settings) -> Request | None:
    """The job, held, if its victims use up the limit of an account that has a job waiting in its partition.

    Their end can release that job, which then claims the room.
    """
    victims = named_in(said)
    if not (victims and partition) or len(request.queues) > 1:
        return None
    jobs, queue = settings.table("jobs"), partition["queue"]
    accounts = {job["account"] for job in jobs if (job["other_id"] or job["job_id"]) in victims}
    for job in (job for job in jobs if job["state"] == "pending" and job["account"] in accounts):
        if _EASED.match(job["reason"] or "") and queue in job["queue"].split(","):
            detail = (
                f"the jobs that it must preempt use up the limit that holds job {job['job_id']},"
                " which can then claim the room first"
            )
            return admission.prepare(request, queue, settings).refused("JOBS_AHEAD", detail, "waits")
    return None
