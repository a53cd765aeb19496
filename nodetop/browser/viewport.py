"""One level on the stack: its sheet, its filter, the cursor, and the part that is on screen."""

from nodetop.browser.sheet import Level, Sheet, Spot
from nodetop.reports.page import QUIET, Line

_LEAST_SCROLLING_LINES = 5


class Viewport:
    def __init__(self, level: Level) -> None:
        self.level = level
        self.sheet: Sheet | None = None
        self.is_stale = False  # The sheet answers an earlier question, and a new one is on its way.
        self.filter = ""
        self.lines: list[Line] = []
        self.spots: list[Spot] = []
        self.cursor = 0
        self.aside_height = 0
        self._height = 1
        self._head = 0
        self._first_row = 0
        self._scrolled = 0

    @property
    def spot(self) -> Spot | None:
        return self.spots[self.cursor] if self.spots else None

    @property
    def submit_line(self) -> str | None:
        shown = (self.spot and self.spot.aside) or self.sheet
        return shown.submit_line if shown else None

    @property
    def rows(self) -> int:
        return len(self.spots) - self._first_row

    @property
    def pinned(self) -> int:
        """The head stays put, unless that would leave no room for the rows."""
        return self._head if self._height - self._head >= _LEAST_SCROLLING_LINES else 0

    @property
    def _most_scrolled(self) -> int:
        return max(len(self.lines) - self._height, 0)

    def show(self, sheet: Sheet) -> None:
        self.is_stale = sheet.is_pending and self.sheet is not None and not self.sheet.is_pending
        if not self.is_stale:
            self.sheet = sheet
            self.aside_height = max((len(e.aside.tail) for e in sheet.entries if e.aside), default=0)
            self._lay_out()

    def set_filter(self, text: str) -> None:
        self.filter = text
        self._lay_out()
        self.go_to(self._first_row if text and self.cursor < self._first_row else self.cursor)

    def resize(self, height: int) -> None:
        if height != self._height:
            self._height = height
            self._scrolled = min(self._scrolled, self._most_scrolled)
            self._follow()

    def _lay_out(self) -> None:
        """The cursor stays on the same thing, wherever that is now."""
        sheet, was, words = self.sheet or Sheet(), self.spot, self.filter.lower().split()
        self.lines, self.spots = list(sheet.head), list(sheet.terms)
        self._head, self._first_row = len(sheet.head), len(sheet.terms)
        for entry in sheet.entries:
            if all(word in entry.text for word in words):
                self.spots.append(Spot(entry.opens, len(self.lines), len(entry.lines), aside=entry.aside))
                self.lines += entry.lines
        if words and not self.rows:
            self.lines.append([("no row matches the filter", QUIET)])
        self.lines += sheet.tail
        same = (at for at, spot in enumerate(self.spots) if was and spot.opens == was.opens)
        self.cursor = next(same, min(self._first_row, max(len(self.spots) - 1, 0)))
        self._scrolled = min(self._scrolled, self._most_scrolled)
        if self.spot != was:
            self._follow()

    def _follow(self) -> None:
        spot, pinned = self.spot, self.pinned
        if spot and spot.line >= pinned:
            least = 0 if self.cursor <= self._first_row else self._scrolled
            self._scrolled = min(max(least, spot.line + spot.height - self._height), spot.line - pinned)

    def scroll(self, lines: int) -> None:
        self._scrolled = min(max(self._scrolled + lines, 0), self._most_scrolled)

    def go_to(self, cursor: int) -> None:
        self.cursor = min(max(cursor, 0), max(len(self.spots) - 1, 0))
        self._follow()

    def _is_at_end(self, direction: int) -> bool:
        return self.cursor == (len(self.spots) - 1 if direction > 0 else 0)

    def step(self, by: int) -> None:
        """One row. At either end, what is written beyond comes into view before the cursor wraps."""
        has_more = self._scrolled < self._most_scrolled if by > 0 else self._scrolled > 0
        if not self.spots or (has_more and self._is_at_end(by)):
            self.scroll(by)
        else:
            self.go_to((self.cursor + by) % len(self.spots))

    def leap(self, lines: int) -> None:
        """Scroll, and take the cursor along."""
        spot = self.spot
        self.scroll(lines)
        if spot and self.rows and not self._is_at_end(lines):
            rows = range(self._first_row, len(self.spots))
            ahead = rows if lines > 0 else reversed(rows)
            beyond = (at for at in ahead if (self.spots[at].line - spot.line - lines) * lines >= 0)
            self.go_to(next(beyond, rows[-1] if lines > 0 else rows[0]))

    def page(self, by: int) -> None:
        self.leap(by * max(self._height - self.pinned - 1, 1))

    def home(self) -> None:
        self._scrolled = 0
        self.go_to(self._first_row if self.rows else 0)

    def end(self) -> None:
        self._scrolled = self._most_scrolled
        self.go_to(len(self.spots))

    def sideways(self, by: int) -> bool:
        """Move to the next term on this line, if there is one."""
        at = self.cursor + by
        is_beside = 0 <= at < len(self.spots) and self.spots[at].line == self.spots[self.cursor].line
        if is_beside:
            self.cursor = at
        return is_beside

    def visible(self) -> list[int]:
        """The number of each line on screen."""
        pinned, last = self.pinned, min(self._scrolled + self._height, len(self.lines))
        return [*range(pinned), *range(pinned + self._scrolled, last)]

    def spot_at(self, row: int, column: int) -> int | None:
        visible = self.visible()
        if not 0 <= row < len(visible):
            return None
        for at, spot in enumerate(self.spots):
            if 0 <= visible[row] - spot.line < spot.height and (not spot.columns or column in spot.columns):
                return at
        return None

    def position(self) -> str:
        """Where the cursor is among the rows, and whether more lies out of sight."""
        parts = []
        if self.rows and self.cursor >= self._first_row:
            parts.append(f"row {self.cursor - self._first_row + 1} of {self.rows}")
        if below := self._most_scrolled - self._scrolled:
            parts.append(f"{below} line{'s' * (below > 1)} below")
        return ", ".join(parts)
