"""Asks nodetop and `sbatch --test-only` about a script, and then really submits it."""

import json
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from tests.labs.handle import Lab
from tests.labs.slurm import passes, truth
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.site import Job, Site, fields
from tests.labs.slurm.sites.scripts import Script
from tests.labs.slurm.workload import Workload
from tests.live import differential
from tests.live.busy import offline, starts
from tests.live.busy.cases import Answer, Case, DryRun, Run

_SNAPSHOT_LIFE_SECONDS = 240
_EMPTIED_FOR = 12  # jobs of each site
_NEVER_ENDING = ("DAILY", "WEEK", "HOURLY", "TIME_FLOAT")
_WAITING_FOR = ("--begin", "--dependency")


@contextmanager
def started(site: Site, slurm: Path | None = None) -> Iterator["Duel"]:
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump({"site": site.as_dict()}, file)
        file.flush()
        with Lab("slurm", "--site", file.name, *(["--slurm", str(slurm.resolve())] if slurm else [])) as lab:
            yield Duel(lab, site)


class Duel:
    def __init__(self, lab: Lab, site: Site) -> None:
        self.lab, self._cluster, self._site = lab, Slurm(lab.lab_dir), site
        self._is_plan_stale = False
        self._snapshots: dict[str, str] = {}
        self._latest: dict[str, tuple[object, float, str]] = {}

    @property
    def site(self) -> Site:
        """With only the jobs that really run and wait."""
        jobs = Workload.load(self._cluster)
        return replace(self._site, running=list(jobs.running.values()), pending=list(jobs.pending.values()))

    def replace_jobs(self, running: Sequence[Job], pending: Sequence[Job]) -> None:
        Workload.start(self._cluster, running, pending)

    def run(self, name: str, scripts: Sequence[Script], **how: bool) -> Run:
        """Play each script, with the options of `play`. This empties the site."""
        site = self.site
        cases = [replace(self.play(script, **how), number=number) for number, script in enumerate(scripts, 1)]
        self.empty_for(cases)
        return Run(name, site, cases, self._snapshots)

    def likely_to_start(self, scripts: Sequence[Script]) -> list[Script]:
        """Those that their user's snapshot alone does not rule out. Only they can be a false start."""
        placement = passes.queue(self._cluster).placement()
        cases = [
            Case(self._prepared(script), DryRun(1, "", 0), {}, None, self._snapshot(script.user, placement))
            for script in scripts
        ]
        offline.judge(Run("", self._site, cases, self._snapshots), with_dry_runs=False, together=True)
        pairs = zip(scripts, cases, strict=True)
        return [script for script, case in pairs if case.nodetop.outcome in ("starts", "unknown")]

    def play(self, script: Script, *, ask: bool = True, record: bool = False, twice: bool = False) -> Case:
        """A miss is submitted a second time, as is everything with `twice`."""
        workload, script = Workload.load(self._cluster), self._prepared(script)
        before = passes.queue(self._cluster).placement()
        snapshot = self._snapshot(script.user, before) if record else None
        answer = self._ask(script.user, ["--no-fixes", "job.sh"], **script.env) if ask else None
        tested = self.lab.run(["sbatch", "--test-only", "job.sh"], script.user, script.env)
        dry_run = DryRun(tested.returncode, tested.stderr, time.time())
        has_moved = passes.queue(self._cluster).placement() != before
        case = Case(script, dry_run, self._submit(script), answer, snapshot, is_steady=not has_moved)
        case.is_timed = starts.has_exact_plans(self._site)
        if case.truth["reason"] == truth.CANCELLED:
            case.once_empty = "stuck"
        if has_moved:
            workload.restore(self._cluster)
        elif twice or (case.miss and answer and answer.outcome in differential.OBSERVABLE):
            case.is_steady = self._submit(script)["outcome"] == case.truth["outcome"]
        return case

    def empty_for(self, cases: Sequence[Case], most: int = _EMPTIED_FOR) -> None:
        """Let all end that ends by itself, and see which of the jobs that pended would start then."""
        self.replace_jobs([], [])
        left = [case for case in cases if case.truth["outcome"] == "pending" and not case.once_empty]
        timed = ("--hold", "--deadline", "--switches")  # Emptying the site does not settle these.
        left = [case for case in left if not any(flag in case.script.text for flag in timed)][:most]
        reservations = [fields(line) for line in self._site.admin if "ReservationName=" in line]
        for case in left:
            case.once_empty = self._fate(case.script)
        # A job may be kept out by a reservation, or be waiting for its own to begin.
        left = [case for case in left if case.once_empty == "stuck" and reservations]
        recurs = False
        for reservation in reservations if left else []:
            self._cluster.call("scontrol", "delete", f"ReservationName={reservation['ReservationName']}")
            recurs |= any(flag in reservation.get("Flags", "") for flag in _NEVER_ENDING)
        for case in left:
            fate = None if "--reservation" in case.script.text else self._fate(case.script)
            case.once_empty = None if fate == "waits" and recurs else fate

    def _fate(self, script: Script) -> str | None:
        script = replace(script, flags=[flag for flag in script.flags if not flag.startswith(_WAITING_FOR)])
        self._write(script)
        return {"started": "waits", "pending": "stuck"}.get(self._submit(script)["outcome"])

    def _forget_trial(self) -> None:
        """The plan that backfill shows makes room for a cancelled job until its next pass."""
        if self._is_plan_stale:
            passes.await_pass(self._cluster)
        self._is_plan_stale = False

    def _prepared(self, script: Script) -> Script:
        """With this run's job ids filled in, and written as its user's job.sh."""
        script = replace(script, flags=list(map(Workload.load(self._cluster).fill_in, script.flags)))
        self._write(script)
        return script

    def _write(self, script: Script) -> None:
        (self.lab.lab_dir / "home" / script.user / "job.sh").write_bytes(script.text.encode())

    def _submit(self, script: Script) -> dict:
        found = dict(truth.submit(self._cluster, script.user, ["job.sh"], script.env))
        self._is_plan_stale |= found["outcome"] != "rejected"
        return found

    def _ask(self, user: str, about: Sequence[str], **env: str) -> Answer:
        self._forget_trial()
        done = differential.run(self.lab, "--json", "why", *about, user=user, **env)
        return Answer.of_why(done.stdout, done.stderr)

    def _snapshot(self, user: str, placement: object) -> str:
        """One snapshot serves a user's cases for as long as the queue stands still."""
        seen, at, key = self._latest.get(user, (None, 0, ""))
        if seen != placement or time.monotonic() - at > _SNAPSHOT_LIFE_SECONDS:
            self._forget_trial()
            done = differential.run(self.lab, "snapshot", user=user)
            assert done.returncode == 0, done.stderr
            key = f"{len(self._snapshots)}-{user}"
            self._snapshots[key] = done.stdout
            self._latest[user] = placement, time.monotonic(), key
        return key
