"""The Textual application: it turns keys and clicks into moves, and paints the frame."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.app import App, ComposeResult
from textual.binding import BindingType
from textual.geometry import Region
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from nodetop.browser import frame
from nodetop.browser.feed import Feed
from nodetop.browser.navigator import Navigator
from nodetop.browser.sheet import Level
from nodetop.collect.text import printable
from nodetop.reports.page import Line, Look

_WHEEL_LINES = 3
_TICK_SECONDS = 0.25


@lru_cache(maxsize=256)
def _style(name: str, has_color: bool) -> Style:
    style = Style.parse(name) if name else Style()
    return style if has_color else style.without_color


class Glass(Widget):
    """Shows lines. Only those that changed are sent to the terminal, so nothing flickers."""

    def __init__(self, has_color: bool) -> None:
        super().__init__()
        self.shown: list[Line] = []
        self._has_color = has_color

    def show(self, lines: list[Line]) -> None:
        before, self.shown = self.shown, lines
        for row in range(max(len(before), len(lines))):
            if before[row : row + 1] != lines[row : row + 1]:
                self.refresh(Region(0, row, self.size.width, 1))

    def render_line(self, y: int) -> Strip:
        line = self.shown[y] if y < len(self.shown) else []
        segments = [Segment(text, _style(style, self._has_color)) for text, style in line]
        return Strip(segments).adjust_cell_length(self.size.width, Style())


class Changed(Message):
    """Posted from another thread, with what to do about it on this one."""

    def __init__(self, then: Callable[[], object]) -> None:
        super().__init__()
        self.then = then


class Browser(App[None], inherit_bindings=False):
    """It keeps the terminal's own foreground and background, and so suits light and dark alike."""

    CSS = "Glass { width: 100%; height: 100%; }"
    BINDINGS: ClassVar[list[BindingType]] = []
    ENABLE_COMMAND_PALETTE = False
    ALLOW_SELECT = False

    def __init__(self, feed: Feed, look: Look, first: Level) -> None:
        super().__init__(ansi_color=True)
        self.feed = feed
        self.navigator = Navigator(feed, first, lambda then: self.post_message(Changed(then)))
        self.glass = Glass(look.color)
        self.failure: Exception | None = None
        self._look = look
        self._frame = frame.Frame(look)
        self._busy_since: float | None = None

    def compose(self) -> ComposeResult:
        yield self.glass

    def on_mount(self) -> None:
        self.feed.start(lambda: self.post_message(Changed(self.navigator.redraw)))
        self.set_interval(_TICK_SECONDS, self._tick)
        self.app_resume_signal.subscribe(self, lambda _: self.refresh(layout=True))

    def on_resize(self, event: events.Resize) -> None:
        self._look = replace(self._look, width=event.size.width)
        self.navigator.set_look(frame.inner(self._look))
        self._paint()

    def on_changed(self, message: Changed) -> None:
        message.then()
        self._paint()

    def _tick(self) -> None:
        self.feed.tick()
        self._paint()

    def _paint(self) -> None:
        navigator, now = self.navigator, time.monotonic()
        self._busy_since = (self._busy_since or now) if navigator.is_busy else None
        mood = replace(navigator.mood, is_working=now - (self._busy_since or now) >= _TICK_SECONDS)
        self._frame = frame.compose(self._look, self.size.height, self.feed, navigator.drawn, mood)
        self.glass.show(self._frame.lines)
        if navigator.to_copy:
            self.copy_to_clipboard(navigator.to_copy)
            navigator.to_copy = None
        if navigator.exit_status is not None:
            self.exit(return_code=navigator.exit_status)

    def on_key(self, event: events.Key) -> None:
        event.prevent_default()
        if event.key == "ctrl+z":
            self.action_suspend_process()
            return
        self.navigator.press(event.character if event.is_printable and event.character else event.key)
        self._paint()

    def on_paste(self, event: events.Paste) -> None:
        self.navigator.paste(printable(event.text).strip()[:200])
        self._paint()

    def on_click(self, event: events.Click) -> None:
        row, column = event.screen_offset.y, event.screen_offset.x
        # The second click of a pair would land on the level that the first has opened.
        if event.chain > 1 or event.button != 1:
            return
        for at, columns, kind, what in self._frame.clicks:
            if at == row and column in columns:
                self.navigator.choose(kind, what)
                break
        else:
            self.navigator.click(row - self._frame.body_top, column - frame.GUTTER)
        self._paint()

    def on_mouse_scroll_down(self) -> None:
        self.navigator.wheel(_WHEEL_LINES)
        self._paint()

    def on_mouse_scroll_up(self) -> None:
        self.navigator.wheel(-_WHEEL_LINES)
        self._paint()

    def _fatal_error(self) -> None:
        """Textual would print a traceback with every local variable; the command line says it in a line."""
        self.failure = self._exception
        self._close_messages_no_wait()
