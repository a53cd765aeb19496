"""Getting Debian's packages, and keeping programs that are not installed system-wide."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from tests.labs.common.errors import LabError
from tests.labs.common.waiting import locked

# apt waits for dpkg's lock but not for the lock on its lists, so labs that start together queue here.
_APT_TURN = Path("/var/lib/apt")


def run_installer(*argv: str | Path, cwd: Path | None = None) -> None:
    """Run one step of an installation, silently unless it fails."""
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise LabError(f"{shlex.join(map(str, argv))} exited {done.returncode}:\n{done.stdout}{done.stderr}")


def _apt(*arguments: str, cwd: Path | None = None) -> None:
    with locked(_APT_TURN):
        for step in (["update"], arguments):
            run_installer("apt-get", "-o", "DPkg::Lock::Timeout=600", "-qy", *step, cwd=cwd)


def _is_installed(package: str) -> bool:
    argv = ["dpkg-query", "--show", "--showformat=${db:Status-Status}\n", package]
    return "installed" in subprocess.run(argv, capture_output=True, text=True).stdout.split()


def install(packages: Sequence[str]) -> None:
    """Install those of the packages that are missing."""
    if missing := [package for package in packages if not _is_installed(package)]:
        _apt("install", "--no-install-recommends", *missing)


def unpack(packages: Sequence[str], target: Path) -> None:
    """Unpack packages into a folder: no service, no account, nothing on the system's PATH."""
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        _apt("download", *packages, cwd=Path(scratch))
        for archive in Path(scratch).glob("*.deb"):
            run_installer("dpkg", "--extract", archive, target)


def provide(tools: Path, build: Callable[[Path], None]) -> None:
    """Have `build` fill the folder `tools`, once. With LAB_CACHE set, `tools` is a link into the cache."""
    if (cache := os.environ.get("LAB_CACHE")) and not os.path.lexists(tools):
        tools.symlink_to(Path(cache).resolve() / tools.name)
    target = tools.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with locked(target.parent):
        if not (target / ".complete").exists():
            shutil.rmtree(target, ignore_errors=True)
            build(target)
            (target / ".complete").touch()
