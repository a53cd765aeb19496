"""Drives the browser through Textual's pilot, and reads its screen."""

import asyncio
import functools
import time
from contextlib import asynccontextmanager

from nodetop.analyze.sources.opening import open_analysis
from nodetop.browser.app import Browser
from nodetop.browser.feed import Feed
from nodetop.browser.levels import Overview
from nodetop.collect.source import Source
from nodetop.reports.page import Look
from tests.support import FIXTURES

LAB = Source(replay=str(FIXTURES / "slurm-22.05" / "snapshot.json.gz"))
POINTER = "\u276f"
_PATIENCE_SECONDS = 120


def piloted(test):
    @functools.wraps(test)
    def run(*arguments, **named):
        asyncio.run(test(*arguments, **named))

    return run


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    @property
    def lines(self):
        """As Textual would send them to the terminal."""
        return [strip.text.rstrip() for strip in self.app.screen._compositor.render_strips()]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def words(self):
        return " ".join(self.text.split())

    @property
    def pointed(self):
        """What follows the cursor's mark."""
        [line] = [line for line in self.lines if POINTER in line]
        return " ".join(line.partition(POINTER)[2].split())

    async def until(self, is_so):
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not is_so():
            assert time.monotonic() < deadline, self.text
            await asyncio.sleep(0.01)

    async def settle(self):
        def is_idle():
            return not (self.app.feed.is_busy or self.app.navigator.is_busy or self.app.message_queue_size)

        while self.app.return_code is None:
            await self.until(is_idle)
            await self.pilot.pause(0.01)
            if is_idle():
                return

    async def press(self, *keys):
        """All at once, as when typed ahead."""
        self.type(*keys)
        await self.settle()

    def type(self, *keys):
        from textual import events

        for key in keys:
            self.app.post_message(events.Key(key, key if len(key) == 1 else None))

    async def open(self, name):
        await self.press("/", *name, "enter", "enter")

    async def click(self, words):
        row = next(row for row, line in enumerate(self.lines) if words in line)
        await self.pilot.click(offset=(self.lines[row].index(words), row))
        await self.settle()


@asynccontextmanager
async def browser(source=LAB, size=(100, 40), look=None, settled=True, **feeding):
    app = Browser(Feed(source, open_analysis(source), **feeding), look or Look(color=True), Overview())
    async with app.run_test(size=size) as pilot:
        driver = Driver(app, pilot)
        if settled:
            await driver.settle()
        yield driver
