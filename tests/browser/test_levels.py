"""Going in and out of the recorded lab. The expected facts are those of its scontrol output."""

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.browser import frame
from nodetop.browser.app import Browser
from nodetop.browser.feed import Feed
from nodetop.browser.levels import Overview
from nodetop.collect.source import Source
from nodetop.reports.page import Look
from tests.browser.driving import LAB, POINTER, browser, piloted
from tests.support import FIXTURES, replay_of, run


@piloted
async def test_each_level_replaces_the_last_and_going_back_finds_the_same_row():
    async with browser(size=(80, 24)) as screen:
        await screen.press("j", "down")
        assert screen.pointed.startswith("gpu 9 ")
        await screen.press("enter", "G", "k")
        assert screen.pointed.startswith("gn-03") and "gpu-strict" not in screen.text
        await screen.press("right")
        assert screen.pointed.startswith("11 cyd gpu running")
        await screen.press(" ")
        assert "name cpu-only" in screen.words and "32 CPUs, 125 GiB on gn-03" in screen.words
        assert len(screen.lines) == 24 and "q quit" in screen.lines[-1]
        await screen.press("escape", "left")
        assert screen.pointed.startswith("gn-03")
        await screen.press("backspace", "left")
        assert screen.pointed.startswith("gpu 9 ") and screen.app.return_code is None
        await screen.press("home")
        assert screen.pointed.startswith("amd")
        await screen.press("escape")
        assert screen.app.return_code == 0


@piloted
async def test_the_overview_is_the_printed_report(monkeypatch):
    monkeypatch.setenv("COLUMNS", "117")
    printed = run("--replay", LAB.replay, "status").stdout.splitlines()[1:]
    async with browser(size=(120, 50)) as screen:
        shown = [line[2:] for line in screen.lines]
        assert len(printed) > 25 and [line for line in printed if line not in shown] == []


@piloted
async def test_each_term_of_the_funnel_opens_the_queues_that_it_counts():
    async with browser(size=(140, 50)) as screen:

        def listed():
            return sorted(spot.opens.name for spot in screen.app.navigator.view.spots)

        await screen.press("up")
        assert screen.pointed == "4 down"
        await screen.press("enter")
        assert listed() == ["draining", "paused", "retired", "test"]
        assert "paused 2 0 of 32 state DOWN" in screen.words
        await screen.press("escape", "left", "enter")
        assert listed() == ["physics", "pi-tanaka", "staff"]
        assert "not admitted" in screen.words
        await screen.press("escape", "k", "k", "enter")
        recorded = (FIXTURES / "slurm-22.05/saved/scontrol-show-partition-all.txt").read_text()
        assert len(listed()) == recorded.count("PartitionName=")


@piloted
async def test_a_node_gives_its_whole_reason_and_says_why_it_has_no_jobs():
    async with browser(size=(60, 24)) as screen:
        await screen.open("gpu mi250")
        await screen.open("gn-06")
        assert "gn-06 DOWN" in screen.words and "reason GPU fell off the bus set by root" in screen.words
        assert "nothing runs here, and nothing can start" in screen.words
        await screen.press("escape", "escape")
        await screen.open("gn-05")
        assert "nothing runs here" in screen.words and "can start" not in screen.words


@piloted
async def test_a_node_shows_each_jobs_share_of_it():
    async with browser() as screen:
        await screen.open("wide")
        await screen.open("cn-007")
        assert screen.pointed.startswith("2 cyd wide running 3 40 60 GiB")
        await screen.press("enter")
        assert "holds 3 nodes, 120 CPUs, 180 GiB share 40 CPUs, 60 GiB on cn-007" in screen.words
        assert "cn-[007-009]" in screen.words


@piloted
async def test_my_jobs_everyones_and_the_trace_of_a_waiting_one():
    async with browser(size=(100, 50)) as screen:
        await screen.press("m")
        assert sorted(spot.opens.job_id for spot in screen.app.navigator.view.spots) == ["21", "6", "9"]
        await screen.press("a")
        await screen.open("too-many")
        assert "the scheduler says QOSMaxGRESPerJob" in screen.words
        assert "needs 8 GPUs; gpu:MaxTRESPerJob allows 4 GPUs" in screen.words


@piloted
async def test_a_limit_opens_the_jobs_that_hold_it():
    async with browser() as screen:
        await screen.press("l")
        await screen.open("gpu:MaxTRESPerUser")
        assert "3 of 6 used" in screen.words and screen.pointed.startswith("9 ada gpu running")


@piloted
async def test_the_filter_takes_every_letter_and_escape_drops_it():
    async with browser() as screen:
        await screen.press("/", "q", "u")
        assert screen.pointed.startswith("quiet") and "row 1 of 1" in screen.words
        await screen.press("x")
        assert "no row matches the filter" in screen.words
        await screen.press("backspace", "enter", "escape")
        assert screen.pointed.startswith("quiet") and "amd" in screen.words
        await screen.press("?")
        assert "filter the rows" in screen.words
        await screen.press("q")
        assert screen.app.return_code == 0


@piloted
async def test_the_mouse_opens_rows_terms_and_the_trail():
    async with browser(size=(80, 24)) as screen:
        await screen.click("gpu-typed")
        assert screen.pointed.startswith("gt-0")
        await screen.click("partitions")
        assert screen.pointed.startswith("gpu-typed")
        await screen.click("4 down")
        assert screen.pointed.startswith("draining")
        await screen.click("limits")
        assert "my limits" in screen.lines[1]


@piloted
async def test_without_colour_or_unicode_the_cursor_still_shows():
    async with browser(size=(60, 20), look=Look(ascii=True)) as screen:
        for keys in ([], ["up"], ["down", "enter"], ["end", "enter"], ["l"], ["?"], ["w"]):
            await screen.press(*keys)
            assert screen.text.isascii(), screen.text
            styles = [s.style for strip in screen.app.screen._compositor.render_strips() for s in strip]
            assert all(not style.color or style.color.is_default for style in styles if style)
        assert any(line.startswith("> * RUN NOW") for line in screen.lines)


@piloted
async def test_a_small_window_keeps_the_cursor_in_sight_and_reaches_the_notes():
    async with browser(size=(40, 10)) as screen:
        seen = ""
        for _ in range(50):
            screen.app.navigator.press("down")
            screen.app._paint()
            seen += " ".join("".join(text for text, _ in line) for line in screen.app.glass.shown)
            assert len(screen.app.glass.shown) == 10
        assert f"{POINTER} scavenge" in seen and "dry run" in seen
        await screen.pilot.resize_terminal(120, 40)
        await screen.settle()
        assert "H100, L40S" in screen.text and POINTER in screen.text


@pytest.mark.parametrize("scene", ["kubernetes-1.34.3", "lsf-10.1"])
@piloted
async def test_every_view_draws_on_other_schedulers(scene):
    _, folder, _, captured_at = replay_of(scene)
    async with browser(Source(replay=str(folder), captured_at=captured_at), (80, 24)) as screen:
        for keys in (["enter"], ["end", "enter"], ["m", "a"], ["enter"], ["l", "a"], ["enter"], ["w"]):
            await screen.press(*keys)
            assert "Traceback" not in screen.text and len(screen.lines[3:-2]) == 19, screen.text
        assert POINTER in screen.text


def test_a_fault_of_ours_is_handed_back_without_a_traceback(monkeypatch, capfd):
    monkeypatch.setattr(frame, "compose", lambda *_: 1 / 0)
    app = Browser(Feed(LAB, open_analysis(LAB)), Look(), Overview())
    app.run(headless=True)
    assert isinstance(app.failure, ZeroDivisionError) and capfd.readouterr() == ("", "")
