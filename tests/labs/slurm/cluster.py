"""The Slurm lab's machine, and the scheduler commands that `up` and `truth` share."""

import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.labs.common import namespaces
from tests.labs.common.cluster import Cluster
from tests.labs.common.waiting import poll
from tests.labs.slurm.scene import USERS


class Slurm(Cluster):
    name = "slurm"
    hostname = "login1"
    users = (*USERS, "root")
    clients = (
        "sacct",
        "sacctmgr",
        "salloc",
        "sbatch",
        "scancel",
        "scontrol",
        "sdiag",
        "sinfo",
        "sprio",
        "squeue",
        "srun",
        "sshare",
    )
    default_folder = "slurm-lab"
    keeps_directory = False

    @property
    def state(self) -> Path:
        return self.lab_dir

    def home(self, user: str) -> Path:
        return Path("/root" if user == "root" else f"/home/{user}")

    def variables(self, user: str) -> dict[str, str]:
        return {"HOME": str(self.home(user)), **self.exports(user)}

    def exports(self, user: str) -> dict[str, str]:
        return {"USER": user, "LOGNAME": user, "TZ": "UTC"}

    def become(self, user: str) -> list[str]:
        return [] if user == "root" else namespaces.become(USERS[user], USERS[user])

    def sbatch(self, user: str, flags: Sequence[str], check: bool = True) -> subprocess.CompletedProcess[str]:
        """Submit a job that sleeps."""
        argv = ["sbatch", "--parsable", "--output=/dev/null", *flags, "--wrap=exec sleep infinity"]
        return self.call(*argv, user=user, check=check)

    def await_backfill(self, since: float, done: Callable[[], object] = lambda: False) -> None:
        """Wait until a backfill pass that began after `since` is over, or until `done()`."""

        def passed() -> bool:
            last = re.search(r"Last cycle when:.*\((\d+)\)", self.call("sdiag").stdout)
            return last is not None and int(last[1]) > since + 1

        poll(lambda: done() or passed(), 8)  # backfill skips its pass when it has nothing to plan
