"""The real process, as a guest on a login node."""

import os
import resource
import signal
import subprocess
import sys
import time

import pytest

from tests.standins import StandIns, is_alive

NODETOP = [sys.executable, "-m", "nodetop"]


def tight():
    resource.setrlimit(resource.RLIMIT_AS, (2 * 2**30, 2 * 2**30))


@pytest.mark.parametrize(
    "line", ["status", "where -g 8", "trend", "sql --history select/**/count(*)from/**/nodes"]
)
def test_commands_work_in_two_gigabytes_with_no_home_and_no_utf8(line):
    env = {"PATH": os.environ["PATH"], "HOME": "/proc/nowhere", "LANG": "C"}
    argv = [*NODETOP, "--replay", "demo", *line.split()]
    done = subprocess.run(argv, env=env, cwd="/proc", capture_output=True, preexec_fn=tight, check=False)
    assert (done.returncode in (0, 1), done.stderr, done.stdout.isascii()) == (True, b"", True)
    assert done.stdout


def test_a_closed_pipe_is_silent():
    with subprocess.Popen([*NODETOP, "--replay", "demo", "nodes", "--json"], stdout=-1, stderr=-1) as child:
        child.stdout.close()
        assert child.stderr.read() == b""


@pytest.mark.parametrize("line", ["--version", "--replay demo nodes --json"])
def test_a_full_disk_under_the_output_is_named_once(line):
    with open("/dev/full", "w") as full:
        done = subprocess.run([*NODETOP, *line.split()], stdout=full, stderr=-1, check=False)
    assert (done.returncode, done.stderr) == (
        2,
        b"nodetop: cannot write the output: No space left on device\n",
    )


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -signal.SIGTERM)])
@pytest.mark.parametrize("hanging", ["show node", "--test-only"])
def test_a_signal_leaves_no_child_behind(number, status, hanging, tmp_path, monkeypatch):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer(hanging, code=None)
    # A process that was started in the background ignores Ctrl-C, and so would its children.
    with subprocess.Popen(
        NODETOP, stdout=-1, stderr=-1, preexec_fn=lambda: signal.signal(2, signal.SIG_DFL)
    ) as child:
        while hanging not in (slurm.folder / "calls").read_text().replace('", "', " "):
            assert child.poll() is None
            time.sleep(0.05)
        child.send_signal(number)
        assert (child.communicate(timeout=60), child.returncode) == ((b"", b""), status)
    pids = [pid for pid, _ in slurm.take_calls()]
    for _ in range(200):
        if any(map(is_alive, pids)):
            time.sleep(0.05)
    assert not any(map(is_alive, pids))


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("nodetop wh", ["where", "why"]), ("nodetop where --gpu-", ["--gpu-mem", "--gpu-model"])],
)
def test_shell_completion(typed, offered):
    env = os.environ | {
        "_NODETOP_COMPLETE": "complete_bash",
        "COMP_WORDS": typed,
        "COMP_CWORD": str(typed.count(" ")),
    }
    assert (
        sorted(subprocess.run(NODETOP, env=env, capture_output=True, text=True, check=True).stdout.split())
        == offered
    )
