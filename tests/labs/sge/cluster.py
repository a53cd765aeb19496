"""The Grid Engine lab's machine, and the scheduler commands that `up` and `truth` share."""

import subprocess
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from tests.labs.common import namespaces
from tests.labs.common.cluster import Cluster
from tests.labs.common.waiting import wait_for
from tests.labs.sge.scene import USERS

# Inside, the state and the unpacked packages appear here, so that no output depends on LAB_DIR.
ROOT = Path("/run/sge")
DIST = Path("/run/sge-dist")
BIN = Path("/usr/lib/gridengine")
SHARE = "usr/share/gridengine"
COMMON = "default/common"


class Task(NamedTuple):
    """One line of qstat. `host` is empty while the job waits."""

    job: str
    state: str
    host: str


class GridEngine(Cluster):
    name = "sge"
    hostname = "head"
    users = tuple(USERS)
    clients = ("qstat", "qhost", "qconf", "qquota", "qselect", "qsub", "qalter", "qdel", "qrstat", "qacct")
    # qsub copies parts of the environment into the job, and `qstat -j` prints them.
    inherits_environment = False

    def home(self, user: str) -> Path:
        return ROOT / "home" / user

    def system_path(self) -> str:
        return f"{ROOT}/path:{namespaces.SYSTEM_PATH}"

    def variables(self, user: str) -> dict[str, str]:
        return {
            "PATH": self.system_path(),
            "HOME": str(self.home(user)),
            "USER": user,
            "LOGNAME": user,
            "SHELL": "/bin/sh",
            "LANG": "C.UTF-8",
            "SGE_ROOT": str(ROOT),
            "SGE_CELL": "default",
            "SGE_QMASTER_PORT": "6444",
            "SGE_EXECD_PORT": "6445",
            "LD_LIBRARY_PATH": str(BIN),
        }

    def exports(self, user: str) -> dict[str, str]:
        return {"SGE_ROOT": str(self.state), "SGE_CELL": "default"}

    def become(self, user: str) -> list[str]:
        return namespaces.become(USERS[user].uid, USERS[user].gid)

    def qsub(self, user: str, *options: str, check: bool = True) -> subprocess.CompletedProcess[str]:
        """Submit a job that sleeps."""
        fixed = ["-terse", "-b", "y", "-shell", "n", "-o", "/dev/null", "-j", "y"]
        return self.call("qsub", *fixed, *options, "/bin/sleep", "infinity", user=user, check=check)

    def tasks(self) -> list[Task]:
        tree = ElementTree.fromstring(self.call("qstat", "-u", "*", "-g", "t", "-xml").stdout)
        return [
            Task(
                job=entry.findtext("JB_job_number", ""),
                state=entry.findtext("state", ""),
                host=entry.findtext("queue_name", "").partition("@")[2],
            )
            for entry in tree.iter("job_list")
        ]

    def scheduling_pass(self) -> None:
        """Trigger a pass, and wait until its log says that it has finished."""
        log = self.state / COMMON / "schedd_runlog"
        log.unlink(missing_ok=True)
        self.call("qconf", "-tsm")
        wait_for("the scheduler", lambda: log.exists() and "STOP-SCHEDULER-RUN" in log.read_text(), 30)
