"""A live cluster of stand-in programs, under a clock that the test turns."""

import contextlib
import os
import signal

import pytest

from nodetop.collect.source import Source
from tests.browser.driving import browser, piloted
from tests.library.stores import with_gn07_down
from tests.standins import StandIns, is_alive


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    return StandIns(tmp_path, monkeypatch)


async def wait(screen, clock, seconds):
    clock.now += seconds
    screen.app.feed.tick()
    await screen.settle()


def kill_dry_runs(slurm, flag):
    for pid, argv in slurm.calls():
        if flag in argv and is_alive(pid):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def readings(slurm):
    return sum(argv[-2:] == ["show", "node"] for _, argv in slurm.take_calls())


@piloted
async def test_it_draws_and_moves_before_the_dry_runs_return(slurm):
    slurm.answer("sbatch", "--partition=mig", code=1, stderr="sbatch: error: Access/permission denied")
    slurm.answer("sbatch", "--partition=quiet", code=None)
    async with browser(Source(tests_all=True), settled=False) as screen:
        await screen.until(lambda: "confirming access" in screen.words and " mig " in screen.words)
        screen.type("down", "enter")
        await screen.until(lambda: "op-03" in screen.words)
        await screen.until(lambda: "--partition=quiet" in (slurm.folder / "calls").read_text())
        await screen.until(lambda: kill_dry_runs(slurm, "--partition=quiet") or not screen.app.feed.is_busy)
        await screen.press("escape")
        assert screen.pointed.startswith("open") and "confirming access" not in screen.words
        assert "unconfirmed" in screen.words


@piloted
async def test_a_refused_queue_moves_to_its_own_term(slurm):
    slurm.answer("sbatch", "--partition=mig", code=1, stderr="sbatch: error: Access/permission denied")
    async with browser(Source(tests_all=True)) as screen:
        assert " mig " not in screen.words
        await screen.click("1 refused")
        assert screen.pointed.startswith("mig") and "permission denied" in screen.words


@piloted
async def test_it_refreshes_once_a_minute_and_keeps_the_last_good_view(slurm):
    clock = Clock()
    [nodes] = [output.stdout for output in slurm.capture.outputs if output.question == "nodes"]
    async with browser(Source(), declared=True, clock=clock) as screen:
        await screen.open("gpu mi250")
        await screen.press("down")
        assert screen.pointed.startswith("gn-07 IDLE") and readings(slurm) == 1 and "s ago" in screen.lines[1]

        slurm.answer("show node", stdout=with_gn07_down(nodes))
        await wait(screen, clock, 59)
        await screen.press("r")
        assert readings(slurm) == 0 and "at most once a minute" in screen.words
        await wait(screen, clock, 1)
        assert readings(slurm) == 1 and screen.pointed.startswith("gn-07 DOWN")

        slurm.answer("scontrol", code=1, stderr="Unable to contact slurm controller")
        await wait(screen, clock, 60)
        assert "last good view" in screen.words and screen.pointed.startswith("gn-07 DOWN")
        await wait(screen, clock, 30)
        assert readings(slurm) == 1

        await wait(screen, clock, 3600)
        assert readings(slurm) == 0
        await screen.until(lambda: "paused" in screen.words)
        await screen.press("r")
        assert readings(slurm) == 1


@piloted
async def test_a_failed_job_listing_is_not_an_idle_node(slurm):
    slurm.answer("show job", code=1, stderr="Socket timed out")
    async with browser(Source(), declared=True) as screen:
        await screen.open("gpu mi250")
        await screen.open("gn-01")
        assert "PARTIAL" in screen.lines[0] and "no job is visible" in screen.words


@piloted
async def test_a_long_reason_stays_text_and_can_be_read_whole(slurm):
    [nodes] = [output.stdout for output in slurm.capture.outputs if output.question == "nodes"]
    reason = "[red]first \x1b[2J :a: [/scratch] " + "and so on " * 60 + "last"
    head, name, rest = nodes.partition("NodeName=gn-01")
    slurm.answer("show node", stdout=head + name + rest.replace("\n\n", f"\n   Reason={reason}\n\n", 1))
    async with browser(Source(), (60, 14), declared=True) as screen:
        await screen.open("gpu mi250")
        await screen.open("gn-01")
        assert screen.pointed.startswith("9 ") and "last" in screen.words
        await screen.press("pageup", "pageup")
        assert "[red]first [2J :a: [/scratch]" in screen.words and "\x1b" not in screen.text
