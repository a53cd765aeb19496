"""The real program on a real pseudo-terminal, under a shell's job control."""

import fcntl
import json
import os
import select
import signal
import struct
import subprocess
import sys
import termios
import time

import pytest

from tests.browser.driving import LAB
from tests.standins import StandIns, is_alive

ENTERED, LEFT = b"\x1b[?1049h", b"\x1b[?1049l"
_PATIENCE_SECONDS = 120
# Takes the terminal as its controlling one, as a login does, and becomes the program. Under nohup, the tests
# would hand down an ignored SIGHUP.
_LOGIN = """import fcntl, os, signal, sys, termios
signal.signal(signal.SIGHUP, signal.SIG_DFL)
fcntl.ioctl(1, termios.TIOCSCTTY, 0)
os.execv(sys.argv[1], sys.argv[1:])"""


class Terminal:
    def __init__(self, *arguments, size=(24, 80), stdin=None, flags=(), **environment):
        self.master, self.slave = os.openpty()
        fcntl.ioctl(self.slave, termios.TIOCSWINSZ, struct.pack("HHHH", *size, 0, 0))
        self.modes = termios.tcgetattr(self.slave)
        self.seen, self._read_to = b"", 0
        self.process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LOGIN, sys.executable, *flags, "-m", "nodetop", *arguments],
            stdin=stdin or self.slave,
            stdout=self.slave,
            stderr=self.slave,
            env=os.environ | {"TERM": "xterm-256color"} | environment,
            start_new_session=True,
        )

    def until(self, is_so):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_so():
            assert time.monotonic() < deadline, self.seen[-2000:]
            self._read(0.02)

    def _read(self, patience):
        if select.select([self.master], [], [], patience)[0]:
            self.seen += os.read(self.master, 2**16)
            return True
        return False

    def expect(self, text):
        self.until(lambda: text in self.seen[self._read_to :])
        self._read_to = self.seen.index(text, self._read_to) + len(text)

    def send(self, keys):
        os.write(self.master, keys)

    def finish(self):
        self.until(lambda: self.process.poll() is not None)
        while self._read(0.05):
            pass
        return self.process.returncode

    @property
    def is_restored(self):
        def is_last(undo, do):
            return self.seen.rfind(undo) > self.seen.rfind(do)

        is_drawn_back = is_last(LEFT, ENTERED) and is_last(b"\x1b[?25h", b"\x1b[?25l")
        return is_drawn_back and termios.tcgetattr(self.slave) == self.modes


@pytest.fixture
def terminal():
    opened = []

    def start(*arguments, **options):
        opened.append(Terminal(*arguments, **options))
        return opened[-1]

    yield start
    for one in opened:
        one.process.kill()
        one.process.wait()
        for descriptor in {one.master, one.slave} - {None}:
            os.close(descriptor)


def test_arrows_the_mouse_and_ctrl_z(terminal):
    tty = terminal("--replay", LAB.replay)
    tty.expect(b"gpu-strict")
    tty.send(b"\x1b[B\x1b[B\r")
    tty.expect(b"gn-06")
    tty.send(b"\x1a")
    tty.until(lambda: os.waitid(os.P_PID, tty.process.pid, os.WSTOPPED | os.WNOHANG))
    tty.until(lambda: tty.is_restored)
    tty.process.send_signal(signal.SIGCONT)
    tty.expect(ENTERED)
    tty.expect(b"gn-06")
    tty.send(b"\x1b[<0;4;11M\x1b[<0;4;11m")
    tty.expect(b"nothing runs here")
    tty.send(b"q")
    assert tty.finish() == 0 and tty.is_restored


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        (b"\x03", 130),
        (signal.SIGINT, 130),
        (signal.SIGTERM, -signal.SIGTERM),
        (signal.SIGHUP, -signal.SIGHUP),
    ],
)
def test_every_ending_restores_the_terminal_and_ends_a_hung_dry_run(
    terminal, tmp_path, monkeypatch, ending, status
):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer("sbatch", code=None)
    tty = terminal()
    tty.expect(b"gpu-strict")
    tty.until(lambda: "sbatch" in (slurm.folder / "calls").read_text())
    assert not tty.is_restored
    (tty.send if isinstance(ending, bytes) else tty.process.send_signal)(ending)
    assert tty.finish() == status and tty.is_restored and b"Traceback" not in tty.seen
    dry_runs = [pid for pid, argv in slurm.take_calls() if argv[0] == "sbatch"]
    tty.until(lambda: not any(map(is_alive, dry_runs)))


def test_it_ends_when_the_connection_drops(terminal):
    tty = terminal("--replay", LAB.replay)
    tty.expect(b"gpu-strict")
    os.close(tty.master)
    tty.master = None
    assert tty.process.wait(_PATIENCE_SECONDS) == -signal.SIGHUP


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (["--static"], {}),
        ([], {"TERM": "dumb"}),
        ([], {"size": (8, 80)}),
        ([], {"stdin": subprocess.DEVNULL}),
    ],
)
def test_it_prints_where_it_cannot_browse(terminal, arguments, options):
    tty = terminal("--replay", LAB.replay, *arguments, flags=["-X", "importtime"], **options)
    assert tty.finish() == 0 and b"gpu-strict" in tty.seen
    assert ENTERED not in tty.seen and b"textual" not in tty.seen


def test_json_is_printed_on_a_terminal_too(terminal):
    tty = terminal("--replay", LAB.replay, "--json")
    assert tty.finish() == 0 and json.loads(tty.seen[tty.seen.index(b"{") :])["funnel"]["total"] == 29


def test_an_unreadable_cluster_is_one_line_and_no_screen(terminal, tmp_path, monkeypatch):
    StandIns(tmp_path, monkeypatch).answer("scontrol", code=1, stderr="Unable to contact slurm controller")
    tty = terminal()
    assert tty.finish() == 3 and ENTERED not in tty.seen and b"Unable to contact" in tty.seen
