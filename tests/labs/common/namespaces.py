"""Making, entering and emptying a lab's private namespaces.

A holder process keeps them open. The network namespace has a loopback device and nothing else, and only
the lab's processes are in it. Process ids are private too: a scheduler signals jobs as root, by ids that may
have been reused, and must not be able to reach a process outside.
"""

import os
import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tests.labs.common.errors import LabError
from tests.labs.common.processes import Process
from tests.labs.common.waiting import wait_for

SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
PACKAGES = ["util-linux", "mount", "iproute2"]

_HOLDER_NAME = "nodetop-lab-holder"
_HOLDER = """set -e
ip link set lo up
echo {hostname} > /proc/sys/kernel/hostname
{setup}
echo ready
while :; do sleep 86400; done
"""


def create(hostname: str, setup: str, *, folder: Path, log: Path) -> Process:
    """Start a holder, which first runs the shell commands `setup` in `folder`."""
    argv = ["unshare", "--net", "--mount", "--uts", "--pid", "--fork", "--mount-proc"]
    with log.open("ab") as errors:
        child = subprocess.Popen(
            [*argv, "bash", "-c", _HOLDER.format(hostname=hostname, setup=setup), _HOLDER_NAME],
            cwd=folder,
            env={"PATH": SYSTEM_PATH},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            start_new_session=True,
        )
    assert child.stdout
    try:
        with child.stdout:
            if not child.stdout.readline():
                raise LabError("could not set up the namespaces")
    except BaseException:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()
        raise
    return Process.of("holder", int(Path(f"/proc/{child.pid}/task/{child.pid}/children").read_text()))


def enter(holder: Process) -> list[str]:
    """The argv prefix that steps into the holder's namespaces."""
    return ["/usr/bin/nsenter", f"--target={holder.pid}", "--net", "--mount", "--uts", "--pid"]


def become(uid: int, gid: int) -> list[str]:
    """The argv prefix that takes a user's ids and groups."""
    return ["/usr/bin/setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups"]


def destroy(recorded: Sequence[Process]) -> None:
    """End the recorded processes and their descendants, which detach but cannot leave the network."""
    # Within a private PID namespace the recorded ids mean nothing, and a live lab would look dead.
    if _HOLDER_NAME.encode() in Path("/proc/1/cmdline").read_bytes():
        raise LabError("run `down` from outside the lab")
    if not recorded:
        return
    # An open descriptor stops the kernel from giving the namespace's number to another one meanwhile.
    with open(f"/proc/{recorded[0].pid}/ns/net") as pin:
        network = f"net:[{os.fstat(pin.fileno()).st_ino}]"
        if network == _network_of("self"):
            raise LabError("run `down` from outside the lab")
        doomed = set(recorded)

        def all_gone() -> bool:
            doomed.update(_members(network))
            left = [process for process in doomed if process.is_alive()]
            for process in left:
                process.kill()
            return not left

        wait_for("the lab's processes to end", all_gone, 30)


def _network_of(pid: str) -> str | None:
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:
        return None


def _members(network: str) -> list[Process]:
    pids = filter(str.isdigit, os.listdir("/proc"))
    return [Process.of("member", int(pid)) for pid in pids if _network_of(pid) == network]
