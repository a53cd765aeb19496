"""Predicts random changes with `--if`, makes each for real in the Slurm lab, and compares.

A change is right if the very jobs that `diff` listed start, and if a random new job then does what `why` said.

usage: python -m benchmarks.whatif [SEED [CHANGES]]
"""

import json
import random
import sys
import time
from collections.abc import Iterator

from tests.labs.handle import Lab
from tests.labs.slurm import passes
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.site import Site, expand
from tests.labs.slurm.sites.dice import hardware
from tests.live import differential
from tests.live.busy.duel import started

USERS = ("ada", "bob", "cyd")
HARDWARE = {"cpu": hardware(8, 1, 32000, "Weight=1"), "gpu": hardware(8, 1, 32000, "Gres=gpu:a100:4")}
LIMITS = {
    "normal:MaxTRESPerUser": ("normal", "MaxTRESPerUser=cpu=", (8, 12, 16, 24, 40)),
    "normal:MaxJobsPerUser": ("normal", "MaxJobsPerUser=", (2, 3, 5, 9)),
    "gpu:MaxTRESPerUser": ("gpu", "MaxTRESPerUser=gres/gpu=", (2, 4, 6, 8)),
    "gpu:MaxTRESPerJob": ("gpu", "MaxTRESPerJob=gres/gpu=", (2, 3, 4, 8)),
}
SITE = Site(
    settings=["GresTypes=gpu", "AccountingStorageTRES=gres/gpu"],
    nodes={"cpu[01-08]": HARDWARE["cpu"], "gpu[01-06]": HARDWARE["gpu"]},
    partitions={
        "cpu": "Nodes=cpu[01-04] Default=YES MaxTime=1-00:00:00 DefMemPerCPU=1000",
        "gpu": "Nodes=gpu[01-02] MaxTime=1-00:00:00 DefMemPerCPU=1000 QOS=gpu",
    },
    qos={
        "normal": "MaxTRESPerUser=cpu=16 MaxJobsPerUser=5",
        "gpu": "MaxTRESPerUser=gres/gpu=4 MaxTRESPerJob=gres/gpu=4",
    },
    accounting=["add account lab", f"add user {','.join(USERS)} Account=lab"],
)
_BACKLOG = 6


class Walk:
    """A cluster that drifts: no change is undone, and the backlog is topped up after each."""

    def __init__(self, lab: Lab, seed: int) -> None:
        self.lab, self.cluster, self.dice = lab, Slurm(lab.lab_dir), random.Random(seed)
        self.members = {"cpu": expand("cpu[01-04]"), "gpu": expand("gpu[01-02]")}
        self.spare = {"cpu": expand("cpu[05-08]"), "gpu": expand("gpu[03-06]")}
        self.drained: list[str] = []

    def job(self) -> tuple[str, list[str]]:
        pick = self.dice.choice
        shape = f"-p cpu -N {pick([1, 1, 1, 2])} -c {pick([2, 4, 6, 8])}"
        if self.dice.random() < 0.4:
            shape = f"-p gpu --gres=gpu:{pick([1, 2, 2, 3, 4])} -c {pick([1, 2, 4])}"
        return pick(USERS), f"{shape} -t {pick([2, 4, 8, 20])}:00:00".split()

    def top_up(self) -> passes.Queue:
        while len((now := passes.settle(self.cluster)).ids() - now.running()) < _BACKLOG:
            for user, flags in (self.job() for _ in range(4)):
                self.lab.run(["sbatch", "--output=/dev/null", *flags, "--wrap=exec sleep infinity"], user)
        # Jobs that can never start would fill the backlog.
        never = [task.job for task in now if "PerJob" in task.reason]
        passes.cancel(self.cluster, never[2:])
        return passes.queue(self.cluster)

    def change(self, now: passes.Queue) -> tuple[str, list[str]]:
        """What to write after --if, and the command that does it."""
        pick, kind = self.dice.choice, self.dice.choice(list(HARDWARE))
        verb = pick(["drain", "resume", "add", "end", "end", "limit", "limit"])
        up = [node for node in self.members[kind] if node not in self.drained]
        if verb == "drain" and len(up) > 1:
            self.drained.append(node := pick(up))
            return f"drain {node}", ["scontrol", "update", f"NodeName={node}", "State=DRAIN", "Reason=test"]
        if verb == "resume" and self.drained:
            self.drained.remove(node := pick(self.drained))
            return f"resume {node}", ["scontrol", "update", f"NodeName={node}", "State=RESUME"]
        if verb == "add" and self.spare[kind]:
            model = pick(self.members[kind])
            self.members[kind].append(self.spare[kind].pop(0))
            nodes = ",".join(self.members[kind])
            return f"add 1 like {model}", ["scontrol", "update", f"PartitionName={kind}", f"Nodes={nodes}"]
        if verb == "end" and now.running():
            return f"end {(job := pick(sorted(now.running())))}", ["scancel", job]
        qos, setting, amounts = LIMITS[name := pick(list(LIMITS))]
        amount = pick(amounts)
        return f"limit {name}={amount}", ["sacctmgr", "-i", "modify", "qos", qos, "set", f"{setting}{amount}"]

    def predict(self, change: str, *arguments: str, user: str = "ada") -> dict:
        done = differential.run(self.lab, "--json", "--if", change, *arguments, user=user)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def step(self) -> tuple[str, list[str]]:
        """One change, and what was wrong about it."""
        before = self.top_up()
        (change, command), (user, flags) = self.change(before), self.job()
        effects = {job["job_id"]: job["effect"] for job in self.predict(change, "diff")["waiting_jobs"]}
        said = self.predict(change, "why", "--no-fixes", "--", *flags, user=user)["outcome"]
        self.cluster.call(*command, check=False)
        time.sleep(1)  # slurmdbd tells the controller in its own time.
        passes.await_pass(self.cluster)
        after = passes.settle(self.cluster)
        return change, list(self.faults(effects, before, after, said, self.lab.truth(flags, user)["outcome"]))

    @staticmethod
    def faults(
        effects: dict, before: passes.Queue, after: passes.Queue, said: str, did: str
    ) -> Iterator[str]:
        listed = {job for job, effect in effects.items() if effect == "starts"}
        if listed != (started := after.running() - before.running()):
            yield f"said {sorted(listed)} would start, and {sorted(started)} did"
        if differential.OBSERVABLE.get(said) != did:
            yield f"said a new job {said}, and it was {did}"


def main() -> None:
    seed, count = (int(word) for word in [*sys.argv[1:], *["1", "50"][len(sys.argv) - 1 :]])
    right = 0
    with started(SITE) as duel:
        walk = Walk(duel.lab, seed)
        for number in range(1, count + 1):
            change, faults = walk.step()
            right += not faults
            print(f"{number:3} {change:40} {'; '.join(faults) or 'right'}", flush=True)
    print(f"{right} of {count} changes were predicted right")


if __name__ == "__main__":
    main()
