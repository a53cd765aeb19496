"""Why a job waits, from its state and the scheduler's comment, in plain words."""

import math
import re
from functools import lru_cache

from nodetop.collect.pbs import values
from nodetop.collect.pbs.records import Attributes

_POOL = r"Insufficient amount of (?:server|queue) resource:? (\w+)"
_COMMENTS = (
    (r"Can Never Run", "no node or limit leaves room for it as it is written"),
    (r"Queue not started", "its queue starts no jobs"),
    (r"concurrent running subjobs", "its array already runs as many subjobs as its % allows"),
    (
        r"running job limit|job limit (?:has been )?reached|limit of running jobs",
        "a limit on running jobs is reached",
    ),
    (r"limit (?:reached )?on resource (\w+)", "it would pass a limit on {}"),
    (_POOL, "the pool of {} is used up"),
    (r"Insufficient amount of resource:? (ncpus|mem|vmem|ngpus)\b", "no set of nodes has enough {} free"),
    # The scheduler names the first resource that failed on any node, which is often not the cause.
    (
        r"Insufficient amount of resource|free nodes|enough of the right",
        "the nodes that match it are busy, down or too small",
    ),
    (r"ineligible state", "the nodes that match it are down, offline or full"),
    (
        r"conflict with reservation|top job",
        "it would run into a reservation, or delay a job with a higher priority",
    ),
    (r"starving|strict (?:sorted )?order", "a job ahead of it must start first"),
    (r"[Dd]edicated [Tt]ime", "it would run into time that is set aside"),
    (r"prime ?time", "it may not run at this time of day"),
    (r"too many failed attempts", "it failed to start too often, and is held"),
    (r"[Pp]lacement set", "no placement set has room for it"),
    (r"exclusive", "it needs nodes to itself, or the nodes are held by such a job"),
)


@lru_cache(maxsize=1024)
def _from_comment(comment: str) -> str | None:
    for pattern, words in _COMMENTS:
        if match := re.search(pattern, comment):
            return words.format(*match.groups())
    return None


def awaits_others(job: Attributes) -> str | None:
    """The dependencies that hold this job; `before...` ones hold the other job."""
    kinds = [kind for kind in job.get("depend", "").split(",") if kind.startswith(("after", "on:"))]
    return ",".join(re.sub(r"@[^:]*", "", kind) for kind in kinds) or None


def is_array_full(job: Attributes) -> bool:
    running = values.state_counts(job.get("array_state_count")).get("Running", 0)
    return running >= (values.number(job.get("max_run_subjobs")) or math.inf)


def short_pool(job: Attributes) -> str | None:
    """The server's or queue's resource that the scheduler found too little of."""
    match = re.search(_POOL, job.get("comment", ""))
    return match[1] if match else None


def from_attributes(job: Attributes) -> str | None:
    """Held and deferred jobs have no comment, so the attribute that stops them stands for it."""
    if job.get("job_state") == "W":
        name = "Execution_Time"
    else:
        name = "depend" if awaits_others(job) and "u" not in job.get("Hold_Types", "") else "Hold_Types"
    return f"{name} = {job[name]}" if job.get(name, "n") != "n" else None


def plain(job: Attributes) -> str | None:
    state = job.get("job_state")
    if state == "W":
        return f"it may not start before {job.get('Execution_Time', 'the time given to -a')}"
    if state == "H" and "u" in job.get("Hold_Types", ""):
        return "its owner is holding it; `qrls` lets it go"
    if state == "H" and awaits_others(job):
        return "it waits for another job"
    found = _from_comment(job.get("comment", ""))
    return found or ("it is held until an operator releases it" if state == "H" else None)
