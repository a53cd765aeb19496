"""Pastes the lines that `why` and `where` say would start a job now, and sees whether it does."""

import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tests.labs.slurm import passes, truth
from tests.labs.slurm.sites.scripts import Script
from tests.labs.slurm.workload import Workload
from tests.live import differential
from tests.live.busy.cases import Answer, Case, DryRun, Run
from tests.live.busy.duel import Duel


def _starting(offers):
    return [one for one in offers if one and one["outcome"] == "starts"]


class Offers(Duel):
    """A case has the offer's flags for its script, so that `judge` can ask about that job."""

    def paste_all(self, name: str, scripts: Sequence[Script], *, record: bool = False) -> Run:
        """The lines for these scripts, and then those that alter as many of the waiting jobs."""
        site = self.site
        cases = [case for script in scripts for case in self._submit_offers(script, record)]
        waiting = list(Workload.load(self._cluster).pending.items())[: len(scripts)]
        cases += [case for job_id, job in waiting for case in self._alter(job_id, job.user, record)]
        numbered = [replace(case, number=number) for number, case in enumerate(cases, 1)]
        return Run(name, site, numbered, self._snapshots)

    def _said(self, user: str, *question: str, **env: str) -> dict:
        self._forget_trial()
        return json.loads(differential.run(self.lab, "--json", *question, user=user, **env).stdout or "{}")

    def _tested(self, user: str, offer: dict) -> DryRun:
        done = self.lab.run(["sbatch", "--test-only", *offer["submit_flags"], "--wrap=true"], user)
        return DryRun(done.returncode, done.stderr, time.time())

    def _submit_offers(self, script: Script, record: bool) -> Iterator[Case]:
        script, user = self._prepared(script), script.user
        before = passes.queue(self._cluster).placement()
        snapshot = self._snapshot(user, before) if record else None
        why, where = (self._said(user, verb, "job.sh", **script.env) for verb in ("why", "where"))
        offers = [*why.get("fixes", ()), *where.get("placements", ()), *where.get("elsewhere", ())]
        for line, offer in {
            one["submit_line"]: one for one in _starting([*offers, where.get("best_fix")])
        }.items():
            tested = self._tested(user, offer)
            if passes.queue(self._cluster).placement() != before:
                return  # An earlier offer preempted jobs, and they were not put back just as they were.
            found = dict(truth.paste(self._cluster, user, line, script.env))
            self._is_plan_stale = True
            said = Answer("starts", f"`{line}`, for {script}")
            yield Case(Script(user, offer["submit_flags"]), tested, found, said, snapshot)

    def _alter(self, job_id: str, user: str, record: bool) -> Iterator[Case]:
        snapshot = self._snapshot(user, passes.queue(self._cluster).placement()) if record else None
        fixes = _starting(self._said(user, "why", job_id).get("fixes", ()))
        for fix in [fix for fix in fixes if fix["alter_line"]][:1]:
            tested = self._tested(user, fix)
            found = dict(truth.alter(self._cluster, user, job_id, fix["alter_line"]))
            self._is_plan_stale = True
            said = Answer("starts", f"`{fix['alter_line']}`")
            yield Case(Script(user, fix["submit_flags"]), tested, found, said, snapshot)
