"""Stepping through a store in which gn-07 is down for the third and fourth of five hours."""

from nodetop.collect.source import Source
from tests.browser.driving import browser, piloted
from tests.library.stores import fill


@piloted
async def test_keys_step_through_time_and_each_queue_has_a_sparkline(tmp_path):
    async with browser(
        Source(replay="latest", store=str(fill(tmp_path)), as_user="ada"), (120, 40)
    ) as screen:
        # gn-07 is half of gpu-strict, and a cell is two hours.
        [row] = [line for line in screen.lines if "gpu-strict" in line]
        assert "           ▆▃▆ " in row
        await screen.open("gpu-strict")
        await screen.press("/", *"gn-07", "enter", "]")
        assert screen.pointed.startswith("gn-07 IDLE") and "nothing later" in screen.words
        await screen.press("[")
        assert screen.pointed.startswith("gn-07 DOWN") and "1h earlier" in screen.words
        await screen.press("[", "[")
        assert screen.pointed.startswith("gn-07 IDLE") and "2025-03-03 09:00" in screen.lines[0]
        await screen.press("{")
        assert "4h earlier" in screen.words
        await screen.press("n")
        assert "earlier" not in screen.words and "2025-03-03 12:00" in screen.lines[0]


@piloted
async def test_a_file_has_no_past():
    async with browser() as screen:
        await screen.press("[")
        assert "a file is one instant" in screen.words and screen.pointed.startswith("amd")
