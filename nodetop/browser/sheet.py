"""A level as drawn: a report's own lines, with what each row opens."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from rich.cells import cell_len, chop_cells

from nodetop.browser.reading import Reading
from nodetop.reports.page import Cell, Column, Line, Look, Page

_SHELL_WORD = re.compile(r"""(?:[^\s'"]|'[^']*'|"[^"]*")+""")


def text_of(line: Line) -> str:
    return "".join(text for text, _ in line)


class Level(ABC):
    """A place in the browser. Equal levels are the same place, whichever snapshot they are drawn from."""

    @abstractmethod
    def title(self, reading: Reading) -> str:
        """Its step in the trail at the top."""

    @abstractmethod
    def draw(self, page: "Canvas", reading: Reading) -> "Sheet":
        """Called off the screen's thread, since it may query."""

    def widened(self) -> "Level | None":
        """The same place with its hidden rows shown, or hidden again; None if it hides nothing."""
        return None


@dataclass(frozen=True)
class Entry:
    """A row of a list. The filter searches `text`, which holds what the columns had to cut."""

    lines: list[Line]
    text: str
    opens: Level
    aside: "Sheet | None" = None  # Shown below the list while the cursor is on this row.


@dataclass(frozen=True)
class Spot:
    """Where the cursor can rest: whole lines or, with `columns`, a few words."""

    opens: Level
    line: int
    height: int = 1
    columns: range | None = None
    aside: "Sheet | None" = None


@dataclass
class Sheet:
    """`head` stays put while the entries and `tail` scroll. With `is_pending`, a fuller sheet will follow."""

    head: list[Line] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    tail: list[Line] = field(default_factory=list)
    terms: list[Spot] = field(default_factory=list)
    submit_line: str | None = None
    is_pending: bool = False


class Canvas(Page):
    """A page that remembers where its first table went, so that any report can be put under a cursor."""

    def __init__(self, look: Look) -> None:
        super().__init__(look)
        self.extra: tuple[Column, Sequence[Cell]] | None = None  # One more column for that table.
        self._first_row = 0
        self._texts: list[str] | None = None
        self._submit_line: str | None = None

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[Cell]], indent: int = 0) -> None:
        if self._texts is not None:
            super().table(columns, rows, indent)
            return
        cells = [list(row) for row in rows]
        if self.extra:
            # Beside the first meter, whose past it shows.
            at = next(at for at, column in enumerate(columns) if at and not column.title) + 1
            columns = [*columns[:at], self.extra[0], *columns[at:]]
            for row, cell in zip(cells, self.extra[1], strict=True):
                row.insert(at, cell)
        super().table(columns, cells, indent)
        self._first_row = len(self.lines) - len(cells)
        self._texts = [" ".join(map(_words, row)).lower() for row in cells]

    def verbatim(self, text: str, style: str = "") -> None:
        """A screen cannot let a long command run on, so it is continued as the shell would take it."""
        self._submit_line = self._submit_line or text
        room, lines = self.look.width - 2, [""]
        for word in _SHELL_WORD.findall(text):
            if lines[-1] and cell_len(lines[-1] + word) >= room:
                lines.append("")
            lines[-1] += word + " "
        parts = [part for line in lines for part in chop_cells(line, room + 1)] or [""]
        for part in parts[:-1]:
            super().verbatim(part + "\\", style)
        super().verbatim(parts[-1].rstrip(), style)

    def aside(self, reason: str | None, submit_line: str | None = None) -> Sheet:
        page = Canvas(self.look)
        if submit_line:
            page.verbatim(submit_line)
        if reason:
            page.prose(reason)
        return page.sheet()

    def sheet(self, opens: Sequence[Level] = (), asides: Sequence[Sheet] = ()) -> Sheet:
        """What was drawn. Each row of the first table opens its level; with none, it all just scrolls."""
        while self.lines and not self.lines[-1]:
            self.lines.pop()
        if not opens or self._texts is None:
            return Sheet(tail=self.lines, submit_line=self._submit_line)
        first, last = self._first_row, self._first_row + len(opens)
        entries = [
            Entry([self.lines[first + at]], self._texts[at], level, asides[at] if asides else None)
            for at, level in enumerate(opens)
        ]
        return Sheet(self.lines[:first], entries, self.lines[last:], submit_line=self._submit_line)


def _words(cell: Cell) -> str:
    return text_of(cell) if isinstance(cell, list) else cell[0] if isinstance(cell, tuple) else cell or ""
