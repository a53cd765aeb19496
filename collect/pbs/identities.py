"""Users' groups. A job counts against one group only, and qstat does not show which."""

import re

from nodetop.collect.pbs import values
from nodetop.collect.pbs.jobs import owner
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.record import Capture
from nodetop.collect.rows import Rows

_IN_COMMENT = re.compile(r"group (\S+?)'s limit")


def _printed(capture: Capture, *questions: str) -> str:
    return "".join(output.stdout for output in capture.outputs if output.question in questions)


def named_groups(capture: Capture) -> set[str]:
    policy = _printed(capture, "queues", "server").replace("\n\t", "")
    listed = (item for line in re.findall(r"acl_groups = (.*)", policy) for item in values.items(line))
    limited = re.findall(r"\[g:([^=\]]+)=", policy)
    return {name.lstrip("+-").partition("@")[0] for name in (*listed, *limited)} - {"", "PBS_GENERIC"}


def _looked_up(capture: Capture) -> dict[str, str]:
    """From `getent passwd` and `getent group`."""
    numbers = re.findall(r"(?m)^([^:\n]+):[^:\n]*:[0-9]*:([0-9]+)", _printed(capture, "owners"))
    groups = re.findall(r"(?m)^([^:\n]+):[^:\n]*:([0-9]+):", _printed(capture, "owner_groups"))
    names = {number: name for name, number in groups}
    return {user: names[number] for user, number in numbers if number in names}


def primary_groups(capture: Capture, jobs: dict[str, Attributes]) -> dict[str, str]:
    """By user. The scheduler gives one away when a group's limit holds one of that user's jobs."""
    groups = {}
    for job in jobs.values():
        named = _IN_COMMENT.search(job.get("comment", ""))
        if named and "group_list" not in job and (user := owner(job)):
            groups[user] = named[1]
    groups |= _looked_up(capture)
    if capture.user and capture.groups:
        groups[capture.user] = capture.groups[0]
    return groups


def add_user_groups(rows: Rows) -> None:
    """Every group satisfies an access list; only the primary one is bound by limits."""
    capture = rows.capture
    primary = _looked_up(capture)
    pairs = [(user, group) for group, users in capture.group_members.items() for user in users]
    if capture.user and capture.groups:
        primary[capture.user] = capture.groups[0]
        pairs += [(capture.user, group) for group in capture.groups]
    for user, group in dict.fromkeys([*primary.items(), *pairs]):
        rows.add(
            "user_groups",
            user_name=user,
            group_name=group,
            counts_for_limits=primary.get(user, group) == group,
        )


def submit_host(capture: Capture, jobs: dict[str, Attributes]) -> str | None:
    """The node where the capture was taken, else the one from which its user last submitted."""
    asked = capture.by_question.get("host")
    if asked and asked.ok and asked.stdout.split():
        return asked.stdout.split()[-1]
    own = (job.get("Job_Owner", "") for job in reversed(jobs.values()) if owner(job) == capture.user)
    return next(own, "").partition("@")[2] or None
