"""The bmod command with which its owner changes a waiting job."""

from nodetop.collect.backend import Settings
from nodetop.collect.lsf import bsub, submit_line
from nodetop.collect.record import Row
from nodetop.collect.request import Request

# bmod takes each of these, and undoes one with an n after it.
_CHANGEABLE = frozenset("-gpu -m -M -n -P -q -R -U -W -x".split())


def commands(job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
    old, new = (bsub.split(submit_line.write(one, settings))[0] for one in (was, wanted))
    changed = {flag for flag, _ in {*old} ^ {*new}}
    # Most options cannot be changed for one element of an array.
    if not changed or changed - _CHANGEABLE or "[" in job["job_id"]:
        return []
    if "-q" in changed:  # A run limit that came from the old queue would not go with the job.
        changed.add("-W")
    words = [word for pair in new if pair[0] in changed for word in pair if word is not None]
    undone = [f"{flag}n" for flag in dict(old) if flag in changed and flag not in dict(new)]
    return [["bmod", *words, *undone, job["job_id"]]]
