"""The job form. The verdicts are what the lab's Slurm did with the same jobs, in submissions.json."""

import shlex

from nodetop.browser.sheet import Canvas
from nodetop.collect.source import Source
from nodetop.reports.page import Look
from tests.browser.driving import browser, piloted
from tests.standins import StandIns


@piloted
async def test_verdicts_follow_what_is_typed():
    async with browser(size=(120, 40)) as screen:
        await screen.press("w", "3")
        assert "RUN NOW gpu 4" in screen.words
        await screen.press("backspace", "4")
        assert "LIMIT gpu 4" in screen.words
        await screen.open("mi250")
        assert "allows 6 GPUs, with 3 GPUs in use" in screen.words and "ask for 3 GPUs" in screen.words
        await screen.press("c")
        assert "--gres=gpu:3" in shlex.split(screen.app.clipboard)
        await screen.press("escape", "escape", "escape", "w", "tab", "tab", "tab", *"1::")
        assert "'1::' is not a time" in screen.words and "RUN NOW" not in screen.words
        await screen.press("q")
        assert screen.app.return_code == 0


@piloted
async def test_enter_waits_for_the_shape_that_was_typed():
    async with browser() as screen:
        await screen.press("w", "2", "tab", "8", "enter")
        assert "1 node, 8 CPUs, 2 GPUs" in screen.words and "✓ hardware" in screen.words


@piloted
async def test_typing_makes_no_dry_run_but_heeds_those_already_made(tmp_path, monkeypatch):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer("sbatch", "--partition=mig", code=1, stderr="sbatch: error: Access/permission denied")
    async with browser(Source(tests_all=True), (120, 50)) as screen:
        slurm.take_calls()
        await screen.press("w", "1", "a")
        assert "RUN NOW gpu " in screen.words and "BLOCKED mig " in screen.words
        assert slurm.take_calls() == []


def test_a_long_submit_line_is_continued_as_a_shell_takes_it():
    words = [
        "qsub",
        "-l",
        "select=1:ncpus=4:mem=16gb:ngpus=2:host=a-long-host-name",
        "-N",
        "two words",
        "-q",
        "x",
    ]
    for width in range(20, 70):
        page = Canvas(Look(width=width))
        page.verbatim(shlex.join(words))
        assert max(map(len, page.text().splitlines())) <= width
        assert shlex.split(page.text().replace("\\\n", "")) == words
