"""The standing jobs: submitting them, and putting them back after a trial job has disturbed them."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from tests.labs.slurm import passes
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.site import Job

SBATCH = ("sbatch", "--parsable", "--output=/dev/null")
SLEEP = "--wrap=exec sleep infinity"
# Each waiting job that is taken out leaves its room to the next, so at some point they are let run.
_ROUNDS = 2


@dataclass
class Workload:
    """The jobs by id."""

    running: dict[str, Job]
    pending: dict[str, Job]

    @classmethod
    def load(cls, cluster: Slurm) -> "Workload":
        saved = json.loads((cluster.state / "workload.json").read_text())
        return cls(**{key: {id_: Job(*job) for id_, job in jobs.items()} for key, jobs in saved.items()})

    def _save(self, cluster: Slurm) -> None:
        (cluster.state / "workload.json").write_text(json.dumps(asdict(self)))

    @classmethod
    def start(cls, cluster: Slurm, running: Sequence[Job], pending: Sequence[Job]) -> "Workload":
        """Replace whatever jobs there are with these."""
        passes.cancel(cluster, passes.queue(cluster).ids())
        workload = cls({}, {})
        workload._run(cluster, running)
        # Held until all have their ages, or the first to arrive would have the first pick.
        workload.pending = workload._submit(cluster, pending, "--hold")
        ages = [
            f"update JobId={id_} SiteFactor={job.age}\n" for id_, job in workload.pending.items() if job.age
        ]
        # An update reports any limit that holds the job as an error.
        cluster.call("scontrol", stdin="".join(ages), check=False)
        workload._tell_backlog(cluster, "release")
        workload._accept(cluster)
        return workload

    def fill_in(self, text: str) -> str:
        return text.replace("{running}", next(iter(self.running), "1"))

    def restore(self, cluster: Slurm) -> None:
        """Restart what was preempted, and take out waiting jobs that have started."""
        for _ in range(_ROUNDS):
            now = passes.queue(cluster)
            running, waiting = now.running(), now.ids() - now.running()
            lost = {id_: self.running.pop(id_) for id_ in list(self.running) if id_ not in running}
            strays = {id_: self.pending.pop(id_) for id_ in list(self.pending) if id_ not in waiting}
            if not lost and not strays:
                return
            if lost:
                self._tell_backlog(cluster, "hold")
            passes.cancel(cluster, [*lost, *strays])
            if lost:
                self._run(cluster, list(lost.values()))
                self._tell_backlog(cluster, "release")
            passes.settle(cluster)
            self._save(cluster)
        self._accept(cluster)

    def _accept(self, cluster: Slurm) -> None:
        """Take the queue as it comes to rest, less the jobs that were preempted."""
        now = passes.settle(cluster, lambda _: not self.pending)
        while lost := (self.running.keys() & now.ids()) - now.running():
            passes.cancel(cluster, lost)
            now = passes.settle(cluster)
        for task in now:
            if task.state == "RUNNING" and (job := self.pending.pop(task.job, None)):
                where = "" if "--array" in job.flags else f" -w {task.nodes}"
                self.running[task.job] = Job(job.user, job.flags + where)
        self.running = {id_: job for id_, job in self.running.items() if id_ in now.ids()}
        self.pending = {id_: job for id_, job in self.pending.items() if id_ in now.ids()}
        self._save(cluster)

    def _submit(self, cluster: Slurm, jobs: Sequence[Job], *more: str) -> dict[str, Job]:
        def command(job: Job) -> list[str]:
            as_user = ["env", f"--chdir={cluster.home(job.user)}", *cluster.become(job.user)]
            return [*as_user, *SBATCH, *more, *self.fill_in(job.flags).split(), SLEEP]

        return {id_: job for id_, job in zip(cluster.script(map(command, jobs)), jobs, strict=True) if id_}

    def _run(self, cluster: Slurm, jobs: Sequence[Job]) -> None:
        submitted = self._submit(cluster, jobs)
        started = passes.settle(cluster, lambda _: not submitted).running()
        passes.cancel(cluster, submitted.keys() - started)
        self.running |= {id_: job for id_, job in submitted.items() if id_ in started}

    def _tell_backlog(self, cluster: Slurm, verb: str) -> None:
        if ids := [id_ for id_, job in self.pending.items() if "--hold" not in job.flags]:
            cluster.call("scontrol", verb, ",".join(ids), check=False)
