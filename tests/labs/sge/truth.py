"""What Grid Engine really does with a submission."""

import re
from collections.abc import Sequence

from tests.labs.common.definition import Truth
from tests.labs.common.errors import LabError
from tests.labs.common.waiting import wait_for
from tests.labs.sge.cluster import GridEngine, Task


def submit(cluster: GridEngine, user: str, options: Sequence[str]) -> Truth:
    """Submit with these qsub options, wait for the scheduler, and delete the job."""
    done = cluster.qsub(user, *options, check=False)
    if done.returncode:
        return Truth(outcome="rejected", reason=" ".join(done.stderr.split()), stderr=done.stderr, nodes=[])
    number = re.search(r"^\d+", done.stdout, re.MULTILINE)
    if not number:
        raise LabError(f"these options submit no job: {done.stdout}")
    job = number[0]

    def tasks() -> list[Task]:
        return [task for task in cluster.tasks() if task.job == job]

    try:
        cluster.scheduling_pass()
        cluster.scheduling_pass()  # the second proves that the orders of the first have reached qmaster
        hosts = sorted({task.host for task in tasks() if task.host})
        if not hosts:
            return Truth(outcome="pending", reason=_why_pending(cluster, job), stderr=done.stderr, nodes=[])
        # Deleting a job that is still in transfer can leave it behind for a long time.
        wait_for("the job to arrive", lambda: all(task.state != "t" for task in tasks()), 30)
        return Truth(outcome="started", reason="", stderr=done.stderr, nodes=hosts)
    finally:
        cluster.call("qdel", job, check=False)
        wait_for("the job to go", lambda: not tasks())


def _why_pending(cluster: GridEngine, job: str) -> str:
    info = cluster.call("qstat", "-j", job).stdout.partition("scheduling info:")[2]
    return "\n".join(row.strip() for row in info.strip().splitlines())
