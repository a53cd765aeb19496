"""Watching the queue, and waiting for the schedulers by their own counters, so that load changes no result."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from tests.labs.common.errors import LabError
from tests.labs.common.waiting import wait_for
from tests.labs.slurm.cluster import Slurm

_PATIENCE_SECONDS = 600
_MOST_PASSES = 200


class Task(NamedTuple):
    """A row of squeue. `job` is the array's id for a task of one."""

    job: str
    state: str
    nodes: str
    is_preempted: bool
    start: str
    reason: str


class Queue(list[Task]):
    def running(self) -> set[str]:
        return {task.job for task in self if task.state == "RUNNING" and not task.is_preempted}

    def ids(self) -> set[str]:
        return {task.job for task in self}

    def placement(self) -> list[tuple[str, str, str, bool]]:
        """Who runs where and who waits. Reasons change from pass to pass, and are left out."""
        return sorted(task[:4] for task in self)


def queue(cluster: Slurm) -> Queue:
    listing = cluster.call(
        "squeue", "-ah", "-O", "ArrayJobID:|,State:|,NodeList:|,PreemptTime:|,StartTime:|,Reason:"
    )
    rows = (line.split("|", 5) for line in listing.stdout.splitlines())
    return Queue(Task(job, state, nodes, at[:1].isdigit(), *rest) for job, state, nodes, at, *rest in rows)


class _Counters(NamedTuple):
    jobs_started: int
    main_passes: int
    main_queue_length: int
    backfill_passes: int


def _counters(cluster: Slurm) -> _Counters:
    labels = ("Jobs started", "Total cycles", "Last queue length", "Total cycles")
    pattern = ".*?".join(rf"{label}: +(\d+)" for label in labels)
    if not (match := re.search(pattern, cluster.call("sdiag").stdout, re.DOTALL)):
        raise LabError("sdiag printed no counters")
    return _Counters(*map(int, match.groups()))


def await_pass(cluster: Slurm) -> None:
    """Wait until a job starts, or both schedulers have made a pass that began after this call."""
    conf = (cluster.state / "etc/slurm.conf").read_text()
    node = conf.partition("\nNodeName=")[2].split()[0]
    before = _counters(cluster)
    # Backfill skips its pass unless something has changed since the last.
    cluster.call("scontrol", "update", f"NodeName={node}", "Comment=")

    def passed() -> bool:
        now = _counters(cluster)
        if now.jobs_started > before.jobs_started:
            return True
        main_passes = now.main_passes - before.main_passes
        # A backfill pass with no job to plan is not counted.
        if "sched/builtin" in conf or now.main_queue_length == 0:
            return main_passes > 2
        return main_passes > 0 and now.backfill_passes > before.backfill_passes

    wait_for("a pass of the scheduler", passed, _PATIENCE_SECONDS)


def settle(cluster: Slurm, is_enough: Callable[[Queue], object] = lambda _: False) -> Queue:
    """The queue, once a whole pass has changed nothing in it or once `is_enough` says so."""
    now = queue(cluster)
    for _ in range(_MOST_PASSES):
        if is_enough(now):
            return now
        await_pass(cluster)
        before, now = now, queue(cluster)
        if now.placement() == before.placement() and all(task.state != "COMPLETING" for task in now):
            return now
    raise LabError("the queue does not come to rest")


def cancel(cluster: Slurm, jobs: Iterable[str]) -> None:
    if ids := set(jobs):
        cluster.call("scancel", *sorted(ids), check=False)
        wait_for("cancelled jobs to end", lambda: not ids & queue(cluster).ids(), _PATIENCE_SECONDS)
