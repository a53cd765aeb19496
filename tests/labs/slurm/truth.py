"""What Slurm really does with a submission."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from tests.labs.common.definition import Truth
from tests.labs.common.errors import LabError
from tests.labs.common.waiting import poll
from tests.labs.slurm.cluster import Slurm


class _Job(NamedTuple):
    state: str
    nodes: str
    reason: str


def submit(cluster: Slurm, user: str, flags: Sequence[str]) -> Truth:
    """Submit with these sbatch flags, wait for a backfill pass, and cancel."""
    done = cluster.sbatch(user, flags, check=False)
    if done.returncode:
        reason = done.stderr.strip().rpartition("\n")[2].rpartition("failed: ")[2]
        return Truth(outcome="rejected", reason=reason, stderr=done.stderr, nodes=None)
    job_id = done.stdout.strip()
    if not job_id:
        raise LabError("sbatch submitted nothing")
    try:
        job = _ruling(cluster, job_id)
    finally:
        _withdraw(cluster, job_id)
    if job.state == "RUNNING":
        return Truth(outcome="started", reason=None, stderr=done.stderr, nodes=job.nodes)
    return Truth(outcome="pending", reason=job.reason, stderr=done.stderr, nodes=None)


def _jobs(cluster: Slurm, *selection: str) -> list[_Job]:
    rows = cluster.call("squeue", "-ah", "-o%T|%N|%r", *selection, check=False).stdout.splitlines()
    return [_Job(*row.split("|", 2)) for row in rows]


def _ruling(cluster: Slurm, job_id: str) -> _Job:
    """The job after the scheduler has seen it; of an array, a running task if there is one."""

    def running() -> list[_Job]:
        return [job for job in _jobs(cluster, "-j", job_id) if job.state == "RUNNING"]

    cluster.await_backfill(time.time() + 1, running)
    if jobs := running() or _jobs(cluster, "-j", job_id):
        return jobs[0]
    raise LabError("the job vanished")


def _withdraw(cluster: Slurm, job_id: str) -> None:
    """Leave the lab as it was, including the scene's job that this one may have preempted."""
    cluster.call("scancel", job_id, check=False)
    poll(lambda: not _jobs(cluster, "-j", job_id) and not _jobs(cluster, "--name=filler", "-tPD,CG"), 60)
