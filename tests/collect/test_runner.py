import os
import subprocess
import sys
import time

from nodetop.collect.record import NOT_STARTED, TIMED_OUT, Query
from nodetop.collect.runner import Runner
from nodetop.collect.slurm import BACKEND
from tests.standins import is_alive


def test_a_timeout_ends_the_whole_process_group(tmp_path):
    script = f"sleep 600 & echo $! > {tmp_path}/pid; wait"
    assert Runner().run(Query("q", ("sh", "-c", script), timeout_seconds=3)).exit_code == TIMED_OUT
    pid = int((tmp_path / "pid").read_text())
    for _ in range(200):
        if not is_alive(pid):
            break
        time.sleep(0.05)
    assert not is_alive(pid)


def test_the_environment_cannot_change_the_output(monkeypatch):
    for name in (
        "SQUEUE_USERS",
        "SCONTROL_ALL",
        "SBATCH_ACCOUNT",
        "SLURM_TIME_FORMAT",
        "LC_ALL",
        "SLURM_CONF",
    ):
        monkeypatch.setenv(name, "x")
    seen = dict(
        line.split("=", 1)
        for line in Runner().run(Query("q", ("env", "-0")), BACKEND).stdout.split("\0")
        if line
    )
    assert not {"SQUEUE_USERS", "SCONTROL_ALL", "SBATCH_ACCOUNT"} & seen.keys()
    assert (seen["SLURM_TIME_FORMAT"], seen["LC_ALL"], seen["SLURM_CONF"]) == ("standard", "C", "x")
    assert os.environ["LC_ALL"] == "x"


def test_a_missing_program_is_a_failed_query():
    output = Runner().run(Query("q", ("no-such-program",)))
    assert (output.exit_code, output.failure) == (
        NOT_STARTED,
        "no-such-program: cannot run no-such-program: No such file or directory",
    )


def test_bytes_that_are_not_utf8_are_kept():
    assert Runner().run(Query("q", ("printf", r"a\377b"))).stdout == r"a\xffb"


# A worker goes on to its next command as soon as its last one is killed, and the process lives a moment longer.
_EXITING = """import os, threading, time
from nodetop.collect.record import Query
from nodetop.collect.runner import Runner, end_children
def work():
    Runner().run(Query("hung", ("sh", "-c", "touch hung; sleep 600")))
    Runner().run(Query("next", ("touch", "next")))
(worker := threading.Thread(target=work)).start()
while not os.path.exists("hung"):
    time.sleep(0.01)
end_children()
worker.join()"""


def test_an_exiting_process_starts_no_more_commands(tmp_path):
    subprocess.run([sys.executable, "-c", _EXITING], cwd=tmp_path, timeout=120, check=True)
    assert os.listdir(tmp_path) == ["hung"]
