"""What each key does: the stack of levels, the filter and the form. It knows nothing of the terminal."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta

from nodetop.browser.feed import Feed
from nodetop.browser.form import FIELDS, Form
from nodetop.browser.frame import Mood
from nodetop.browser.reading import Lane, complaint
from nodetop.browser.sheet import Canvas, Level, Sheet
from nodetop.browser.viewport import Viewport
from nodetop.browser.views import Jobs, Keys, Limits
from nodetop.errors import UsageError
from nodetop.reports.page import BAD, WARN, Look

_SAME_AS = {"k": "up", "j": "down", "g": "home", "G": "end", " ": "enter", "ctrl+h": "backspace"}
_MOVES: dict[str, Callable[[Viewport], None]] = {
    "up": lambda view: view.step(-1),
    "down": lambda view: view.step(1),
    "pageup": lambda view: view.page(-1),
    "pagedown": lambda view: view.page(1),
    "home": Viewport.home,
    "end": Viewport.end,
}
_STEPS = {
    "[": -timedelta.resolution,
    "]": timedelta.resolution,
    "{": timedelta(days=-1),
    "}": timedelta(days=1),
}


class Navigator:
    """`post` has a function called on the screen's thread, which is the only one that may touch this."""

    def __init__(self, feed: Feed, first: Level, post: Callable[[Callable[[], object]], object]) -> None:
        self.stack = [Viewport(first)]
        self.mood = Mood()
        self.to_copy: str | None = None
        self.exit_status: int | None = None
        self._feed, self._post = feed, post
        self._look: Look | None = None
        self._lane = Lane()
        self._asked = self._answered = 0
        self._form = Form()
        self._typed_ahead: list[str] = []
        self._is_widening = False
        self._outdated: set[Viewport] = set()

    @property
    def view(self) -> Viewport:
        return self.stack[-1]

    @property
    def drawn(self) -> list[Viewport]:
        """The last level stays on screen until the next is ready, so that there is no blank between them."""
        return self.stack[:-1] if self.view.sheet is None and len(self.stack) > 1 else self.stack

    @property
    def is_busy(self) -> bool:
        sheet = self.view.sheet
        return self._asked != self._answered or self.view.is_stale or sheet is None or sheet.is_pending

    def set_look(self, look: Look) -> None:
        if look != self._look:
            self._look = look
            self.redraw()

    def redraw(self) -> None:
        """The data or the window has changed. Levels out of sight are drawn again when they come back."""
        self._outdated = set(self.stack)
        self._draw()

    def _draw(self) -> None:
        view, level, reading, look = self.view, self.view.level, self._feed.reading, self._look
        if look is None:
            return
        self._asked = asked = self._asked + 1
        self._outdated.add(view)

        def draw() -> None:
            try:
                sheet = level.draw(Canvas(look), reading)
            except Exception as error:
                page = Canvas(look)
                page.prose(
                    complaint(error), "", ("▲ ", WARN) if isinstance(error, UsageError) else ("✗ ", BAD)
                )
                sheet = page.sheet()
            self._post(lambda: self._receive(asked, view, sheet))

        self._lane.submit(draw)

    def _receive(self, asked: int, view: Viewport, sheet: Sheet) -> None:
        if asked == self._asked:
            self._answered, self._is_widening = asked, False
            view.show(sheet)
            if not sheet.is_pending:
                self._outdated.discard(view)
            waiting, self._typed_ahead = self._typed_ahead, []
            for key in waiting:
                self.press(key)

    def press(self, key: str) -> None:
        self._feed.wake()
        self.mood = replace(self.mood, message="")
        will_filter = self.mood.is_filtering or "/" in self._typed_ahead
        if key == "ctrl+c" or (key == "q" and not will_filter):
            self.exit_status = 130 if key == "ctrl+c" else 0
        elif key == "escape" and (self._typed_ahead or self.view.sheet is None):
            self._typed_ahead.clear()
            self._back()
        elif self._must_wait(key):
            self._typed_ahead.append(key)
        elif self.mood.is_filtering:
            self._filter(key)
        elif not self._fill_in(key):
            self._command(_SAME_AS.get(key, key))

    def _must_wait(self, key: str) -> bool:
        """A key that was typed ahead is meant for the rows that are on their way."""
        if self._typed_ahead or self._is_widening or self.view.sheet is None:
            return True
        return _SAME_AS.get(key, key) in ("enter", "c", "up", "down") and self._is_rejudging()

    def _is_rejudging(self) -> bool:
        """A row of the form stands for the shape that it was judged for, so it must wait for the new one."""
        return isinstance(self.view.level, Form) and self.is_busy

    def _filter(self, key: str) -> None:
        view = self.view
        if key in _MOVES:
            _MOVES[key](view)
        elif key in ("enter", "escape") or (key == "backspace" and not view.filter):
            self.mood = replace(self.mood, is_filtering=False)
            view.set_filter(view.filter if key == "enter" else "")
        elif (text := _edited(view.filter, key)) is not None:
            view.set_filter(text)

    def _fill_in(self, key: str) -> bool:
        form, at = self.view.level, self.mood.field
        if not isinstance(form, Form):
            return False
        if key in ("tab", "shift+tab", "right") or (key == "left" and at):
            by = 1 if key in ("tab", "right") else -1
            self.mood = replace(self.mood, field=(at + by) % len(FIELDS))
            return True
        text = _edited(form.typed[at], key)
        edited = None if text is None else form.holding(at, text)
        if edited and edited != form:
            self.view.level = self._form = edited
            self._draw()
        return edited is not None

    def _command(self, key: str) -> None:
        view = self.view
        views = {"w": self._form, "l": Limits(), "m": Jobs()}
        if key in _MOVES:
            _MOVES[key](view)
        elif key in ("left", "right") and view.sideways(1 if key == "right" else -1):
            pass
        elif key in ("enter", "right"):
            self._open()
        elif key == "escape" and view.filter:
            view.set_filter("")
        elif key == "escape" and len(self.stack) == 1:
            self.exit_status = 0
        elif key in ("escape", "left", "backspace") or (key == "?" and view.level == Keys()):
            self._back()
        elif key == "?":
            self._push(Keys())
        elif key in views:
            self._visit(views[key])
        elif key == "/" and view.sheet and view.sheet.entries:
            self.mood = replace(self.mood, is_filtering=True)
        elif key == "a" and (widened := view.level.widened()):
            view.level, self._is_widening = widened, True
            self._draw()
        elif key == "c" and view.submit_line:
            self.to_copy = view.submit_line
            self._say("the submit line was sent to the terminal's clipboard")
        elif key in _STEPS:
            self._feed.step(_STEPS[key], lambda said: self._post(lambda: self._say(said)))
        elif key == "n":
            self._feed.go_home()
        elif key == "r":
            self._say(self._feed.refresh())

    def _say(self, message: str) -> None:
        self.mood = replace(self.mood, message=message)

    def _push(self, level: Level) -> None:
        self.stack.append(Viewport(level))
        self._draw()

    def _visit(self, level: Level) -> None:
        """A view that is already on the way here is gone back to, so that the trail does not loop."""
        depth = next((at for at, view in enumerate(self.stack) if type(view.level) is type(level)), None)
        if depth is None:
            self._push(level)
        else:
            self._back_to(depth)

    def _open(self) -> None:
        if self.view.spot and not self._is_rejudging():
            self._push(self.view.spot.opens)

    def _back(self) -> None:
        self._back_to(max(len(self.stack) - 2, 0))

    def _back_to(self, depth: int) -> None:
        del self.stack[depth + 1 :]
        self.mood = replace(self.mood, is_filtering=False)
        self._outdated &= set(self.stack)
        self._is_widening = False
        if self.view in self._outdated:
            self._draw()
        else:
            self._answered = self._asked = self._asked + 1

    def paste(self, text: str) -> None:
        """Pasted text goes into a field or the filter, and is never taken for keys."""
        form, at = self.view.level, self.mood.field
        if self.mood.is_filtering:
            self.view.set_filter(self.view.filter + text)
        elif isinstance(form, Form) and (edited := form.holding(at, form.typed[at] + text)):
            self.view.level = self._form = edited
            self._draw()

    def choose(self, kind: str, what: str | int) -> None:
        """A click on the footer, the trail or a field."""
        if isinstance(what, str):
            # A key's name in the footer is never text for a field.
            self._feed.wake()
            if what == "tab":
                self.press(what)
            elif what == "q":
                self.exit_status = 0
            else:
                self._command(what)
        elif kind == "depth":
            self._back_to(what)
        else:
            self.mood = replace(self.mood, field=what)

    def click(self, row: int, column: int) -> None:
        self._feed.wake()
        if (at := self.view.spot_at(row, column)) is not None:
            self.mood = replace(self.mood, is_filtering=False, message="")
            self.view.go_to(at)
            self._open()

    def wheel(self, lines: int) -> None:
        self._feed.wake()
        self.view.leap(lines)


def _edited(text: str, key: str) -> str | None:
    """The text after this key; None for a key that edits nothing."""
    if len(key) == 1:
        return text + key
    return {"backspace": text[:-1], "ctrl+h": text[:-1], "ctrl+u": "", "delete": ""}.get(key)
