"""A lab's private machine: its folder, its processes, and commands run on it."""

import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from tests.labs.common import namespaces
from tests.labs.common.errors import LabError
from tests.labs.common.processes import Process, Record


class Cluster(ABC):
    """One lab under one LAB_DIR. It is driven from outside, so nothing inside reads the checkout."""

    name: ClassVar[str]
    hostname: ClassVar[str]
    users: ClassVar[Sequence[str]]
    admin: ClassVar[str] = "root"
    clients: ClassVar[Sequence[str]]
    """The programs that `env` puts on PATH."""
    default_folder: ClassVar[str] = "nodetop-lab"
    keeps_directory: ClassVar[bool] = True
    """Whether `run` and `env` start a command in the caller's directory rather than the user's home."""
    inherits_environment: ClassVar[bool] = True

    def __init__(self, lab_dir: Path) -> None:
        self.lab_dir = lab_dir.resolve()
        self.tools = self.lab_dir / f"{self.name}-tools"
        self.logs = self.state / "log"
        self.shims = self.state / "shims"
        self.record = Record(self.state / f"{self.name}-lab.pids")

    @property
    def state(self) -> Path:
        """The folder that `down` deletes."""
        return self.lab_dir / f"{self.name}-state"

    @abstractmethod
    def home(self, user: str) -> Path:
        """The user's own folder, as seen from inside."""

    @abstractmethod
    def variables(self, user: str) -> dict[str, str]:
        """What the lab sets in the user's environment."""

    @abstractmethod
    def exports(self, user: str) -> dict[str, str]:
        """What `env` sets for a program outside the lab, besides LAB_DIR and PATH."""

    def become(self, user: str) -> list[str]:
        """The argv prefix that takes the user's Unix identity, where users have one."""
        return []

    def inherited(self) -> dict[str, str]:
        """The caller's environment, less its own XDG folders and the shims on its PATH, which work only outside."""
        if not self.inherits_environment:
            return {}
        folders = os.environ.get("PATH", namespaces.SYSTEM_PATH).split(":")
        kept = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        return {**kept, "PATH": ":".join(f for f in folders if Path(f).parent != self.shims)}

    def holder(self) -> Process:
        if holder := self.record.find("holder"):
            return holder
        raise LabError(f"not up (LAB_DIR={self.lab_dir})")

    def check_user(self, user: str) -> None:
        if user not in self.users:
            raise LabError(f"no such user {user}; there are {', '.join(self.users)}")

    def enter(self) -> list[str]:
        return namespaces.enter(self.holder())

    def command(self, user: str, argv: Sequence[str | Path], cwd: Path | None = None) -> list[str]:
        """The argv that runs a command inside as `user`, by default in their home."""
        self.check_user(user)
        change_directory = ["/usr/bin/env", f"--chdir={cwd or self.home(user)}"]
        return [*self.enter(), *change_directory, *self.become(user), *map(str, argv)]

    def environment(self, user: str) -> dict[str, str]:
        """The environment of a command that someone runs in the lab."""
        return {**self.inherited(), **self.variables(user)}

    def _clean_environment(self, user: str) -> dict[str, str]:
        """The environment of the lab's own commands, which the caller's settings must not change."""
        return {**self.variables(user), "PATH": self.system_path()}

    def system_path(self) -> str:
        """Where the scheduler's programs and the system's are found inside."""
        return namespaces.SYSTEM_PATH

    def call(
        self, *argv: str | Path, user: str | None = None, check: bool = True, stdin: str = ""
    ) -> subprocess.CompletedProcess[str]:
        """Run one of the lab's own commands, by default as the administrator."""
        user = user or self.admin
        command, env = self.command(user, argv), self._clean_environment(user)
        done = subprocess.run(command, env=env, input=stdin, capture_output=True, text=True)
        if check and done.returncode:
            raise LabError(
                f"{shlex.join(map(str, argv))} exited {done.returncode}:\n{done.stdout}{done.stderr}"
            )
        return done

    def succeeds(self, *argv: str | Path) -> bool:
        return self.call(*argv, check=False).returncode == 0

    def spawn(
        self, name: str, *argv: str | Path, cwd: Path = Path("/"), env: Mapping[str, str] | None = None
    ) -> None:
        """Start a daemon inside, and record it."""
        with (self.logs / f"{name}.out").open("ab") as log:
            child = subprocess.Popen(
                self.command(self.admin, argv, cwd),
                env={**self._clean_environment(self.admin), **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.record.add(Process.of(name, child.pid))

    def create_state(self) -> None:
        """Make an empty state folder, clearing away a lab that died but nothing else."""
        self.down()
        if self.state.exists() and any(self.state.iterdir()):
            raise LabError(f"{self.state} holds something that is not a lab")
        self.logs.mkdir(parents=True)
        self.record.path.touch()

    def create_namespaces(self, setup: str = "") -> None:
        """Start the holder. `setup` is shell text that runs inside, in the state folder."""
        log = self.logs / "holder.out"
        self.record.add(namespaces.create(self.hostname, setup, folder=self.state, log=log))

    def stop(self) -> None:
        """End the processes and keep the files."""
        namespaces.destroy(self.record.alive())

    def down(self) -> None:
        """End the processes and delete the state. A folder without a record is not ours to delete."""
        if not self.record.path.exists():
            return
        self.stop()
        shutil.rmtree(self.state)
