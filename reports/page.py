"""A page of styled lines that fits a width. Every text report is drawn on one.

Rows are padded here and not by rich's tables, which take seconds for ten thousand nodes.
"""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size

from nodetop.collect.text import printable

Span = tuple[str, str]  # Text, and a rich style.
Cell = str | Span | list[Span] | None
Line = list[Span]

BAD, WARN, GOOD, QUIET, STRONG = "red", "color(172)", "color(35)", "color(244)", "bold"
# Cold to warm, readable on light and dark, and with no red: a full or empty meter is no alarm.
SCALE = tuple(f"color({number})" for number in (62, 33, 38, 37, 36, 71, 106, 142))
DASH = "—"

_EIGHTHS = " ▏▎▍▌▋▊▉"
_TO_ASCII = str.maketrans(
    {
        "·": "|",
        "—": "-",
        "…": "~",
        "≤": "<",
        "●": "*",
        "○": "o",
        "◐": "+",
        "▲": "!",
        "✗": "x",
        "✓": "+",
        "─": "-",
        "█": "#",
    }
    | {"░": ".", "≥": ">", "→": ">"}
    | dict.fromkeys(_EIGHTHS[1:], "=")
)


@dataclass(frozen=True)
class Look:
    width: int = 100
    color: bool = False
    ascii: bool = False
    units: str = "human"


@dataclass(frozen=True)
class Column:
    """`optional` columns are dropped to fit, highest first. `least` is how far a text may be cut before that."""

    title: str
    right: bool = False
    optional: int = 0
    least: int = 0


def _width(text: str) -> int:
    return len(text) if text.isascii() else cell_len(text)


def meter(part: float | None, whole: float | None, tone: float | None = None, cells: int = 10) -> Cell:
    """A bar in eighths of a cell. Anything shows as something, and only all as full. `tone` is from 0 to 1."""
    if part is None or not whole:
        return None
    share = min(max(part / whole, 0), 1)
    eighths = min(max(round(share * cells * 8), 1 if part > 0 else 0), cells * 8 - (share < 1))
    bar = "█" * (eighths // 8) + _EIGHTHS[eighths % 8].strip()
    style = SCALE[min(int((share if tone is None else tone) * len(SCALE)), len(SCALE) - 1)]
    return [(bar, style), ("░" * (cells - len(bar)), QUIET)]


class Page:
    def __init__(self, look: Look) -> None:
        self.look = look
        self.lines: list[Line] = []

    def _clean(self, text: str) -> str:
        if text.isascii():
            return printable(text)
        text = printable(text)
        return text.translate(_TO_ASCII).encode("ascii", "replace").decode() if self.look.ascii else text

    def _spans(self, cell: Cell) -> Line:
        if isinstance(cell, list):
            return [(self._clean(text), style) for text, style in cell]
        if isinstance(cell, tuple):
            return [(self._clean(cell[0]), cell[1])]
        return [(self._clean(cell), "")] if cell else []

    def _cut(self, line: Line, width: int) -> Line:
        if sum(_width(text) for text, _ in line) <= width:
            return line
        kept, left = [], width - 1
        for text, style in line:
            kept.append((text if _width(text) <= left else set_cell_size(text, max(left, 0)), style))
            left -= _width(kept[-1][0])
        return [*kept, (self._clean("…"), QUIET)]

    def blank(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append([])

    def line(self, *cells: Cell) -> None:
        """One line, cut to the width."""
        self.lines.append(self._cut([span for cell in cells for span in self._spans(cell)], self.look.width))

    def verbatim(self, text: str, style: str = "") -> None:
        """A line that is there to be copied, so it is never cut or wrapped."""
        self.lines.append(self._spans((text, style)))

    def items(self, cells: Iterable[Cell]) -> None:
        """Short facts with separators, on as many lines as they need."""
        line: Line = []
        for spans in filter(None, map(self._spans, cells)):
            joined = [*line, *self._spans(("  ·  ", QUIET)), *spans] if line else spans
            if line and sum(_width(text) for text, _ in joined) > self.look.width:
                self.line(line)
                joined = spans
            line = joined
        self.line(line)

    def prose(self, text: str, style: str = "", lead: Cell = None) -> None:
        """Wrapped text that hangs after its lead. It never breaks at a hyphen, which would invent a flag or a host."""
        head = self._spans(lead)
        indent = sum(_width(part) for part, _ in head)
        room = max(self.look.width - indent, 10)
        text = self._clean(text)
        wrapper = textwrap.TextWrapper(
            room if _width(text) == len(text) else room // 2, break_on_hyphens=False
        )
        # A host list too long for a line may break after a comma.
        words = [word.replace(",", ", ") if len(word) > wrapper.width else word for word in text.split(" ")]
        for number, part in enumerate(wrapper.wrap(" ".join(words)) or [""]):
            self.line([(" " * indent, "")] if number else head, (part, style))

    def table(self, columns: Sequence[Column], rows: Iterable[Sequence[Cell]], indent: int = 0) -> None:
        """A column with nothing in it is left out; None in any other is a dash."""
        cells = [[self._spans(cell) if cell is not None else None for cell in row] for row in rows]
        sizes = [[sum(_width(text) for text, _ in cell) if cell else 0 for cell in row] for row in cells]
        widths = {
            at: max(_width(column.title), *(row[at] for row in sizes))
            for at, column in enumerate(columns)
            if any(row[at] for row in sizes)
        }
        self._fit(columns, widths, self.look.width - indent)
        dash = self._spans((DASH, QUIET))
        titles: list[Line | None] = [self._spans((column.title, QUIET)) for column in columns]
        head = (
            [(titles, [_width(column.title) for column in columns])]
            if any(columns[at].title for at in widths)
            else []
        )
        for row, measured in [*head, *zip(cells, sizes, strict=True)]:
            line: Line = []
            gap = indent
            for at, width in widths.items():
                cell, size = row[at], measured[at]
                if cell is None and columns[at].title:
                    cell, size = dash, 1
                if cell and size > width:
                    cell, size = self._cut(cell, width), width
                if cell:
                    line.append((" " * (gap + (width - size if columns[at].right else 0)), ""))
                    line += cell
                    gap = 2 + (0 if columns[at].right else width - size)
                else:
                    gap += width + 2
            self.lines.append(line)

    @staticmethod
    def _fit(columns: Sequence[Column], widths: dict[int, int], room: int) -> None:
        def excess() -> int:
            return sum(widths.values()) + 2 * (len(widths) - 1) - room

        def slack(at: int) -> int:
            return max(widths[at] - columns[at].least, 0) if columns[at].least else 0

        while excess() > sum(map(slack, widths)) and any(columns[at].optional for at in widths):
            del widths[max(widths, key=lambda at: columns[at].optional)]
        while excess() > 0 and max(widths.values()) > 1:
            widths[max(widths, key=lambda at: (slack(at), not columns[at].right, widths[at]))] -= 1

    def text(self) -> str:
        return "".join("".join(text for text, _ in line).rstrip() + "\n" for line in self.lines)

    def ansi(self) -> str:
        """With colour as deep as the terminal shows."""
        from rich.console import COLOR_SYSTEMS, Console
        from rich.style import Style

        system = COLOR_SYSTEMS[Console(force_terminal=True).color_system or "standard"]
        return "".join(
            "".join(
                Style.parse(style).render(text, color_system=system) if style else text
                for text, style in line
            )
            + "\n"
            for line in self.lines
        )
