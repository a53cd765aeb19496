"""Slurm's reasons for a waiting job, in plain words."""

import re

AWAITING_TURN = frozenset({"None", "Priority", "Resources"})
# Newer releases give these in place of Resources.
NO_TOPOLOGY = r"Required.nodes.(?:lack|do.not)|[A-Z][\w -]*[ _]topology"

_WORDS = (
    (r"None$", "the scheduler has not looked at it yet"),
    (r"Priority$", "jobs with a higher priority go first"),
    (r"Resources$", "it is next, and waits for running jobs to free enough room"),
    (NO_TOPOLOGY, "it waits for enough room in one part of the network"),
    (r"JobHeldUser", "its owner is holding it; `scontrol release` lets it go"),
    (r"JobHeldAdmin|JobHoldMaxRequeue|.*requeued.(?:held|in)", "it is held until someone releases it"),
    (r"DependencyNeverSatisfied", "it depends on a job that ended the wrong way, so it will never start"),
    (r"Dependency", "it waits for another job"),
    (r"BeginTime", "its --begin time has not come"),
    (r"JobArrayTaskLimit", "its array already runs as many tasks as its % allows"),
    (r"Licenses", "the licences that it asks for are in use"),
    (r"Reservation", "its reservation has not begun, or has no room"),
    (r"PartitionDown|PartitionInactive", "its partition starts no jobs"),
    (r"PartitionTimeLimit", "it asks for more time than its partition allows"),
    (r"PartitionNodeLimit", "it asks for more or fewer nodes than its partition allows"),
    (r"PartitionConfig|BadConstraints", "its partition cannot run it as it was asked for"),
    (r"ReqNodeNotAvail.*maintenance", "it would still be running when a maintenance window begins"),
    (r"ReqNodeNotAvail|Nodes.required", "nodes that it needs are down, drained or reserved"),
    (
        r".*(?:not.permitted|not.in.group|NotAllowed)|Invalid(?:Account|QOS)",
        "its account, QOS or group may not use this partition",
    ),
    (r"(?:QOS|Assoc)MaxWall", "it asks for more time than its {} allows"),
    (
        r"(?:QOS|Assoc)M(?:ax|in)\w+Per(?:Job|Node)|QOSMin",
        "its size is outside what its {} allows for one job",
    ),
    (r"(?:QOS|Assoc)Grp\w*RunMinutes", "running jobs hold all the resource-minutes of its {}"),
    (r"(?:QOS|Assoc)Grp\w*(?:Minutes|Wall)", "the budget of its {} does not cover it"),
    (r"(?:QOS|Assoc)\w*Jobs", "its {} allows no more running jobs"),
    (r"QOSMax\w+PerUser", "with its owner's running jobs it would pass a limit of its QOS"),
    (r"QOS|Assoc|Max\w+PerAccount", "with the jobs already running it would pass a limit of its {}"),
)


def in_plain_words(reason: str) -> str | None:
    words = next((words for pattern, words in _WORDS if re.match(pattern, reason)), None)
    return words and words.format("account" if reason.startswith("Assoc") else "QOS")
