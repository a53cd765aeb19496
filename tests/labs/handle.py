"""A lab as an object, for tests.

with Lab("slurm", "--set", "EnforcePartLimits=ALL") as lab:
    assert lab.truth(["-p", "draining"])["outcome"] == "rejected"
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from tests.labs.common.cluster import Cluster
from tests.labs.common.definition import Definition
from tests.labs.common.errors import LabError

__all__ = ["KINDS", "Lab", "LabError"]

KINDS = ("slurm", "sge", "kubernetes")
_DEFAULT_CACHE = "/var/cache/nodetop-labs"
_REPOSITORY = Path(__file__).resolve().parents[2]


class Lab:
    """A lab that runs for the length of a `with` block. `options` are those of `up`."""

    def __init__(self, kind: str, *options: str) -> None:
        if kind not in KINDS:
            raise LabError(f"no such lab {kind}; there are {', '.join(KINDS)}")
        self.kind = kind
        self._options = options
        self._definition: Definition[Cluster] = import_module(f"tests.labs.{kind}.definition").LAB
        self._cluster: Cluster | None = None
        self._owned = False

    @classmethod
    def attach(cls, kind: str, lab_dir: str | Path) -> "Lab":
        """Use a lab that is already running. `stop` leaves it up."""
        lab = cls(kind)
        lab._cluster = lab._definition.cluster(Path(lab_dir))
        lab._cluster.holder()
        return lab

    def __enter__(self) -> "Lab":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def lab_dir(self) -> Path:
        return self._running().lab_dir

    def start(self) -> "Lab":
        """Start the lab in a new temporary folder, unless this handle already has one."""
        if self._cluster:
            return self
        self._cluster = self._definition.cluster(Path(tempfile.mkdtemp(prefix=f"nodetop-{self.kind}-")))
        self._owned = True
        try:
            self.lab_dir.chmod(0o755)
            self._up()
        except BaseException:
            self.stop()
            raise
        return self

    def stop(self) -> None:
        """End a lab that this handle started, and delete its folder. Safe to repeat."""
        if not (self._cluster and self._owned):
            return
        self._cluster.down()
        shutil.rmtree(self.lab_dir, ignore_errors=True)
        self._cluster = None

    def run(
        self,
        argv: Sequence[str | Path],
        user: str = "ada",
        env: Mapping[str, str] | None = None,
        stdin: str | None = None,
    ) -> subprocess.CompletedProcess[str]:
        """Run a command inside as `user`, in their home. `env` is laid over the lab's environment."""
        cluster = self._running()
        return subprocess.run(
            cluster.command(user, argv),
            env={**cluster.environment(user), **(env or {})},
            input=stdin or "",
            capture_output=True,
            text=True,
        )

    def truth(self, options: Sequence[str], user: str = "ada") -> dict[str, Any]:
        """Submit for real, and return the `outcome`, `reason`, `stderr` and `nodes`."""
        return dict(self._definition.truth(self._running(), user, options))

    def _running(self) -> Cluster:
        if self._cluster is None:
            raise LabError(f"the {self.kind} lab is not started")
        return self._cluster

    def _up(self) -> None:
        """In a process of its own, so that the daemons are not children of the test run."""
        cache = Path(os.environ.get("LAB_CACHE") or _DEFAULT_CACHE).resolve()
        with subprocess.Popen(
            [sys.executable, "-m", f"tests.labs.{self.kind}", "up", *self._options],
            cwd=_REPOSITORY,
            env={**os.environ, "LAB_DIR": str(self.lab_dir), "LAB_CACHE": str(cache)},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as child:
            try:
                _, errors = child.communicate()
            except BaseException:
                child.terminate()
                child.communicate()
                raise
        if child.returncode:
            raise LabError(errors.strip())
