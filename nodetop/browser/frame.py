"""The whole screen as lines: the header, the trail, the level with its cursor, and the footer."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from rich.cells import cell_len

from nodetop.browser.feed import Feed
from nodetop.browser.form import FIELDS, Form
from nodetop.browser.sheet import text_of
from nodetop.browser.viewport import Viewport
from nodetop.reports import common
from nodetop.reports.page import BAD, QUIET, STRONG, Cell, Line, Look, Page
from nodetop.result import Result

GUTTER = 2
_ACCENT = "color(33)"
# Both colours are named, so that the bar reads the same on light and dark terminals.
_CURSOR_BAR, _CURSOR_METER = "color(231) on color(25)", "color(117) on color(25)"
_DRAWN = set("█▏▎▍▌▋▊▉░▁▂▃▄▅▆▇")
_MOST_ASIDE_LINES = 4
_ROOM_FOR_AN_ASIDE = 9
_ROOMY_HEIGHT = 30


@dataclass(frozen=True)
class Mood:
    """What the keys are doing at the moment."""

    is_filtering: bool = False
    is_working: bool = False
    field: int = 0
    message: str = ""


@dataclass
class Frame:
    """`clicks` maps a row and its columns to a key, a depth in the trail, or a field of the form."""

    look: Look
    lines: list[Line] = field(default_factory=list)
    clicks: list[tuple[int, range, str, str | int]] = field(default_factory=list)
    body_top: int = 0

    def glyph(self, unicode: str, ascii: str) -> str:
        return ascii if self.look.ascii else unicode

    def fitted(self, *cells: Cell) -> Line:
        page = Page(self.look)
        page.line(*cells)
        return page.lines[0]

    def rule(self, left: Line, right: Line) -> Line:
        """The left side is cut first, since the right says how far to trust the screen."""
        end = self.fitted(_spaced(right), ("─", QUIET))
        page = Page(replace(self.look, width=max(self.look.width - _width(end) - 1, 2)))
        page.line(("─", QUIET), _spaced(left))
        fill = self.look.width - _width(page.lines[0]) - _width(end)
        return self.fitted(page.lines[0], ("─" * fill, QUIET), end)

    def clickable(self, line: Line, spans: Line, kind: str, what: str | int, offset: int = 0) -> None:
        start = offset + _width(line)
        self.clicks.append((len(self.lines), range(start, start + _width(spans)), kind, what))
        line += spans


def _spaced(line: Line) -> Line:
    return [(" ", ""), *line, (" ", "")] if line else []


def _width(line: Line) -> int:
    return cell_len(text_of(line))


def inner(look: Look) -> Look:
    """The room that a level is drawn in."""
    return replace(look, width=max(look.width - GUTTER - 1, 20))


def compose(look: Look, height: int, feed: Feed, stack: Sequence[Viewport], mood: Mood) -> Frame:
    frame, view = Frame(look), stack[-1]
    page = Page(inner(look))
    common.header(page, Result("", feed.reading.header, feed.reading.errors, [], {}))
    frame.lines += [[(" " * GUTTER, ""), *line] for line in page.lines]
    _trail(frame, feed, stack)
    if trouble := feed.trouble:
        frame.lines.append(frame.fitted(("✗ ", BAD), trouble))
    frame.lines += [[]] * (height >= _ROOMY_HEIGHT)
    if isinstance(view.level, Form):
        _fields(frame, view.level, mood)
    frame.body_top = len(frame.lines)
    room = height - frame.body_top - 2
    aside = min(view.aside_height, _MOST_ASIDE_LINES, room // 3) if room >= _ROOM_FOR_AN_ASIDE else 0
    view.resize(max(room - aside - bool(aside), 1))
    body = [_body_line(frame, view, number) for number in view.visible()]
    frame.lines += body + [[]] * (room - aside - bool(aside) - len(body))
    position = view.position()
    right: Line = [("working…", _ACCENT)] if mood.is_working else [(position, QUIET)] * bool(position)
    left: Line = [(f"/{view.filter}", _ACCENT)] * bool(view.filter and not mood.is_filtering)
    frame.lines.append(frame.rule(left, right))
    if aside:
        said = view.spot.aside.tail if view.spot and view.spot.aside else []
        said = (
            said
            if len(said) <= aside
            else [*said[: aside - 1], frame.fitted(("… Enter shows it all", QUIET))]
        )
        said = [*said, *[[]] * (aside - len(said))]
        frame.lines += [[(" " * GUTTER, ""), *_faded(line, view.is_stale)] for line in said]
        frame.lines.append(frame.rule([], []))
    _footer(frame, feed, stack, mood)
    return frame


def _trail(frame: Frame, feed: Feed, stack: Sequence[Viewport]) -> None:
    """A long one loses its first steps, never the place that is on screen."""
    state, arrow = feed.state(), frame.glyph(" \u203a ", " > ")
    titles = [view.level.title(feed.reading) for view in stack]
    room, first = frame.look.width - _width(state) - 12, 0
    while first < len(titles) - 1 and cell_len(arrow.join(titles[first:])) > room:
        first += 1
    trail: Line = [("…", QUIET)] * bool(first)
    for depth in range(first, len(titles)):
        trail += [(arrow, QUIET)] * bool(depth)
        style = f"bold {_ACCENT}" if depth == len(titles) - 1 else ""
        frame.clickable(trail, [(titles[depth], style)], "depth", depth, GUTTER)
    frame.lines.append(frame.rule(trail, state))


def _fields(frame: Frame, form: Form, mood: Mood) -> None:
    line: Line = [(" " * GUTTER, "")]
    for at, (one, text) in enumerate(zip(FIELDS, form.typed, strict=True)):
        has_caret = at == mood.field and not mood.is_filtering
        spans: Line = [(one.flag.replace("_", "-") + " ", f"bold {_ACCENT}" if has_caret else QUIET)]
        if has_caret:
            rest = "" if text else one.when_empty
            spans += [
                (text, "bold underline"),
                (rest[:1] or " ", "reverse"),
                (rest[1:], f"underline {QUIET}"),
            ]
        else:
            spans.append((text, "bold underline") if text else (one.when_empty, f"underline {QUIET}"))
        shown = len(text_of(spans[1:]))
        spans.append((" " * (max(len(text) + 1, 3) - shown), f"underline {QUIET}"))
        if _width(line) + _width(spans) > frame.look.width:
            frame.lines.append(line)
            line = [(" " * GUTTER, "")]
        frame.clickable(line, spans, "field", at)
        line.append(("  ", ""))
    frame.lines += [line, []]


def _faded(line: Line, is_faded: bool) -> Line:
    return [(text, "dim") for text, _ in line] if is_faded else line


def _body_line(frame: Frame, view: Viewport, number: int) -> Line:
    line, spot = _faded(view.lines[number], view.is_stale), view.spot
    if spot is None or spot.line != number:
        return [(" " * GUTTER, ""), *line]
    pointer = frame.glyph("\u276f", ">")
    bar = _CURSOR_BAR if frame.look.color else "reverse"
    if spot.columns is None:
        padded = [*line, (" " * (frame.look.width - GUTTER - 1 - _width(line)), "")]
        # A meter in reverse video would show what is used as free.
        drawn = _CURSOR_METER if frame.look.color else ""
        lit = [(text, drawn if _DRAWN.intersection(text) else bar) for text, _ in padded]
        return [(pointer.ljust(GUTTER), f"bold {_ACCENT}"), *lit]
    marked: Line = [(" " * GUTTER, "")]
    for text, style in line:
        if _width(marked) - GUTTER == spot.columns.start and text:
            marked[-1:] = [(marked[-1][0][:-2], marked[-1][1]), (f"{pointer} ", f"bold {_ACCENT}")]
            style = bar
        marked.append((text, style))
    return marked


def _footer(frame: Frame, feed: Feed, stack: Sequence[Viewport], mood: Mood) -> None:
    view = stack[-1]
    if mood.is_filtering:
        hint = ("   Enter keeps it, Esc drops it", QUIET)
        frame.lines.append(frame.fitted(("  /", _ACCENT), (view.filter, STRONG), (" ", "reverse"), hint))
        return
    if mood.message:
        frame.lines.append(frame.fitted("  ", mood.message))
        return
    if isinstance(view.level, Form):
        keys = [("Tab", "next field"), ("Enter", "why"), ("Esc", "back")]
    else:
        keys = [("Esc", "back")] * (len(stack) > 1) + [("w", "where"), ("l", "limits"), ("m", "my jobs")]
    keys += [("c", "copy")] * bool(view.submit_line) + [("[ ]", "time")] * feed.has_history
    keys += [("/", "filter")] * bool(view.sheet and view.sheet.entries) + [("?", "keys"), ("q", "quit")]
    while len(keys) > 2 and sum(len(key + word) + 3 for key, word in keys) > frame.look.width:
        del keys[-3]
    line: Line = []
    for key, word in keys:
        line.append(("  ", ""))
        pressed = {"Esc": "escape", "Tab": "tab", "Enter": "enter", "[ ]": "["}.get(key, key)
        frame.clickable(line, [(key, STRONG), (f" {word}", QUIET)], "key", pressed)
    frame.lines.append(line)
