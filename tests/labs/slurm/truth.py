"""What Slurm really does with a submission."""

import shlex
from collections.abc import Mapping, Sequence

from tests.labs.common.definition import Truth
from tests.labs.common.errors import LabError
from tests.labs.slurm import passes
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.workload import SBATCH, SLEEP, Workload

CANCELLED = "accepted, then cancelled"  # The reason of a job that Slurm ended itself, as at its deadline.


def submit(cluster: Slurm, user: str, flags: Sequence[str], env: Mapping[str, str] | None = None) -> Truth:
    """Submit with these sbatch flags, which may end in a script, and leave the lab as it was."""
    return _outcome(cluster, user, command(flags, env))


def _with(env: Mapping[str, str] | None, *argv: str) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in (env or {}).items()), *argv]


def command(flags: Sequence[str], env: Mapping[str, str] | None = None) -> list[str]:
    body = [] if flags and flags[-1].endswith(".sh") else [SLEEP]
    return _with(env, *SBATCH, *flags, *body)


def job_id(stdout: str) -> str:
    if not (job := stdout.strip().partition(";")[0]):
        raise LabError("sbatch submitted nothing")
    return job


def paste(cluster: Slurm, user: str, line: str, env: Mapping[str, str] | None = None) -> Truth:
    """The same for a line of shell that calls sbatch."""
    return _outcome(cluster, user, _with(env, "sh", "-c", line.replace("sbatch", shlex.join(SBATCH), 1)))


def alter(cluster: Slurm, user: str, job: str, line: str) -> Truth:
    """What becomes of a waiting job once its owner runs this line. The job is then cancelled."""
    done = cluster.call("sh", "-c", line, user=user, check=False)
    return _refusal(done.stderr) if done.returncode else fate(cluster, job, done.stderr)


def _refusal(stderr: str) -> Truth:
    reason = stderr.strip().rpartition("\n")[2].rpartition("failed: ")[2]
    return Truth(outcome="rejected", reason=reason, stderr=stderr, nodes=None)


def _outcome(cluster: Slurm, user: str, argv: Sequence[str]) -> Truth:
    done = cluster.call(*argv, user=user, check=False)
    return _refusal(done.stderr) if done.returncode else fate(cluster, job_id(done.stdout), done.stderr)


def fate(cluster: Slurm, job: str, stderr: str = "") -> Truth:
    """What has become of a job once the queue is at rest. The job is then cancelled."""
    try:
        tasks = [task for task in passes.settle(cluster, lambda now: job in now.running()) if task.job == job]
    finally:
        passes.cancel(cluster, [job])
        Workload.load(cluster).restore(cluster)
    if running := [task for task in tasks if task.state == "RUNNING"]:
        return Truth(outcome="started", reason=None, stderr=stderr, nodes=running[0].nodes)
    if not tasks:
        return Truth(outcome="pending", reason=CANCELLED, stderr=stderr, nodes=None)
    found = Truth(outcome="pending", reason=tasks[0].reason, stderr=stderr, nodes=None)
    if planned := [task.start for task in tasks if task.start[:1].isdigit()]:
        found["planned_start"] = f"{min(planned)}+00:00"
    return found
