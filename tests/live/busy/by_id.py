"""Asks `why JOBID` about jobs that really wait. Their requests are known only from what Slurm lists of them."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tests.labs.slurm import passes, truth
from tests.labs.slurm.sites.scripts import Script
from tests.labs.slurm.workload import Workload
from tests.live.busy.cases import Case, DryRun, Run
from tests.live.busy.duel import Duel


class ById(Duel):
    def run(self, name: str, scripts: Sequence[Script], *, ask=True, record=False, **_: bool) -> Run:
        """Each script as a held job that is then released, and again if it pends; then as many of the backlog."""
        site, self._asks, self._records = self.site, ask, record
        cases = [case for script in scripts for case in self._submitted(script)]
        queue = {task.job: task for task in passes.queue(self._cluster)}
        workload = Workload.load(self._cluster)
        for job_id, job in list(workload.pending.items())[: len(scripts)]:
            script = Script(job.user, workload.fill_in(job.flags).split())
            pending = {"outcome": "pending", "reason": queue[job_id].reason, "nodes": None}
            cases.append(replace(self._case(script, ["--no-fixes", job_id]), truth=pending))
        self.empty_for(cases, most=len(cases))
        numbered = [replace(case, number=number) for number, case in enumerate(cases, 1)]
        return Run(f"by-id-{name}", site, numbered, self._snapshots)

    def _case(self, script: Script, about: list[str]) -> Case:
        snapshot = (
            self._snapshot(script.user, passes.queue(self._cluster).placement()) if self._records else None
        )
        answer = self._ask(script.user, about) if self._asks else None
        return Case(script, DryRun(1, "not made", time.time()), {}, answer, snapshot, about=about)

    def _submitted(self, script: Script) -> Iterator[Case]:
        script = self._prepared(script)
        held = [] if "--hold" in script.flags else list(self._waiting(script, is_held=True))
        yield from held
        if not any(case.truth["outcome"] == "started" for case in held):
            yield from self._waiting(script, is_held=False)

    def _waiting(self, script: Script, *, is_held: bool) -> Iterator[Case]:
        """No case if the job is refused, or gone or running before it can be asked about."""
        command = truth.command(["--hold"] * is_held + ["job.sh"], script.env)
        done = self._cluster.call(*command, user=script.user, check=False)
        if done.returncode:
            return
        job_id, case = truth.job_id(done.stdout), None
        now = passes.settle(self._cluster, lambda now: is_held or job_id in now.running())
        if job_id in now.ids() - now.running():
            case = self._case(script, ["--no-fixes"] * (not is_held) + [job_id])
        if is_held:
            self._cluster.call("scontrol", "release", job_id, user=script.user, check=False)
        fate = dict(truth.fate(self._cluster, job_id))
        self._is_plan_stale = True
        if case:
            yield replace(case, truth=fate, once_empty="stuck" if fate["reason"] == truth.CANCELLED else None)
