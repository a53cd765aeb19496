"""The Slurm lab's machine."""

import re
import shlex
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from tests.labs.common import namespaces
from tests.labs.common.cluster import Cluster
from tests.labs.common.errors import LabError
from tests.labs.slurm.site import USERS, Version

# Where a Slurm from a given folder is mounted inside, so that nothing it prints names that folder.
INSTALLED = "/run/installed"


def version_in(folder: Path | None) -> Version:
    """The version of the Slurm that is installed under `folder`, by default Debian's."""
    program = (folder or Path("/usr")) / "sbin/slurmctld"
    if not program.is_file():
        raise LabError(f"no Slurm is installed there: {program} is missing")
    said = subprocess.run([program, "-V"], capture_output=True, text=True)
    if not (match := re.search(r" (\d+)\.(\d+)\.", said.stdout)):
        raise LabError(f"{program} gave no version: {said.stderr}")
    return int(match[1]), int(match[2])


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

    @property
    def installed(self) -> Path:
        """A link to the folder of `up --slurm`, if one was given."""
        return self.state / "installed"

    @property
    def version(self) -> Version:
        return version_in(self.installed if self.installed.exists() else None)

    def _with_slurm(self, path: str) -> str:
        return f"{INSTALLED}/bin:{INSTALLED}/sbin:{path}" if self.installed.exists() else path

    def system_path(self) -> str:
        return self._with_slurm(super().system_path())

    def inherited(self) -> dict[str, str]:
        variables = super().inherited()
        return {**variables, "PATH": self._with_slurm(variables["PATH"])}

    def home(self, user: str) -> Path:
        return Path("/root" if user == "root" else f"/home/{user}")

    def variables(self, user: str) -> dict[str, str]:
        return {"HOME": str(self.home(user)), "SLURM_CONF": "/etc/slurm/slurm.conf", **self.exports(user)}

    def exports(self, user: str) -> dict[str, str]:
        return {"USER": user, "LOGNAME": user, "TZ": "UTC"}

    def become(self, user: str) -> list[str]:
        return [] if user == "root" else namespaces.become(USERS[user], USERS[user])

    def script(self, commands: Iterable[Sequence[str]]) -> list[str]:
        """Run many commands in one shell, which is far cheaper. Each prints a line, empty if it failed."""
        text = "".join(f"{shlex.join(argv)} </dev/null || echo\n" for argv in commands)
        return self.call("sh", stdin=text).stdout.splitlines()
