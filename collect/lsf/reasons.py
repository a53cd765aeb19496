"""Pending reasons in plain words. Sites can reword them, and an unknown one is shown as it is."""

import re
from functools import lru_cache

_NEW = "It has not been considered yet."
# Most telling first: a job lists one reason for each set of hosts that it cannot use.
_PLAIN = (
    ("suspended by the user|suspended by LSF admin", "It is held until someone runs bresume."),
    ("dependency condition invalid|never satisfied", "It depends on a job that can no longer end that way."),
    ("dependency", "It waits for another job."),
    ("specified start time|begin time", "It asked not to start before a later time."),
    ("job array has reached", "Its array already runs as many elements as it allows."),
    ("inactivated by its time window|run window|dispatch window", "Its queue's time window is shut."),
    ("queue is inactivated", "An administrator has stopped its queue from starting jobs."),
    ("limit defined", "A resource allocation limit is used up."),
    ("per-user job slot limit", "Its owner holds all the slots that the queue gives one user."),
    ("user('s)? group.*slot limit|one of the user's groups", "Its owner's group holds all of its slots."),
    ("user.*job slot limit", "Its owner holds all the slots that one user may have."),
    ("queue.*job slot limit", "Its queue holds all the slots that it may have."),
    ("advance reservation.*(inactive|not active)", "Its reservation has not begun."),
    ("new job is waiting", _NEW),
    ("ngpus|gpu", "It waits for GPUs."),
    (r"\((mem|swp|tmp)\)|\(resource: (mem|swp|tmp)\)", "It waits for memory or scratch space."),
    (
        "reserving resource|resource reservation",
        "It waits for a resource that it reserves, such as a licence.",
    ),
    ("exclusive", "It waits for a host with no other job, or a host is held by one job."),
    ("job slot|not enough processors|not enough hosts|spanning", "It waits for free slots."),
    ("load (information|threshold)|beyond threshold", "The hosts that it could use are too loaded."),
    ("closed by LSF admin|unavailable|unable to reach", "The hosts that it could use are closed or down."),
    ("resource requirements? not satisfied|no suitable hosts", "No host meets its resource requirement now."),
)


@lru_cache(maxsize=1024)
def plain(reason: str) -> str | None:
    return next((words for mark, words in _PLAIN if re.search(mark, reason, re.IGNORECASE)), None)


def is_contending(reason: str) -> bool:
    """LSF passes over a job that did not fit, and counts the slots that it keeps for one as used."""
    return plain(reason) == _NEW
