"""Charts in a terminal. Each takes one value for each column, and None is a gap."""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from nodetop.reports.page import QUIET, SCALE, Page, Span

Values = Sequence[float | None]


GAP = "?"


def level(value: float, top: float, levels: int) -> int:
    return min(max(int(value / top * levels), 0), levels - 1) if top else 0


def sparkline(
    page: Page, values: Values, top: float | None = None, style: str = "", wide: int = 1
) -> list[Span]:
    """From zero to `top`, or to its own peak. Only zero is drawn as the baseline."""
    marks = ".:-=+*%#" if page.look.ascii else "▁▂▃▄▅▆▇█"
    top = top or max((value or 0 for value in values), default=0)
    return [
        (GAP * wide, QUIET)
        if value is None
        else (marks[level(value, top, len(marks))] * wide, style)
        if value
        else ("_" * wide, QUIET)
        for value in values
    ]


def stacked(layers: Sequence[tuple[Values, Span]], top: float, height: int, wide: int) -> list[list[Span]]:
    """The rows of a chart, top first. Each layer lies on those before it, and has its own mark."""

    def mark(column: int, height: float) -> Span:
        if layers[0][0][column] is None:
            return (GAP, QUIET)
        reached = 0.0
        for values, own in layers:
            reached += values[column] or 0
            if height < reached:
                return own
        return (" ", "")

    marks = (
        [mark(column, top * (row - 0.5) / height) for column in range(len(layers[0][0]))]
        for row in range(height, 0, -1)
    )
    return [[(text * wide, style) for text, style in row] for row in marks]


def ticks(times: Sequence[datetime], zone: tzinfo, apart: int) -> list[tuple[int, str]]:
    """Labelled buckets, at least `apart` from each other, each the first of its month, day or hour."""
    local = [moment.astimezone(zone) for moment in times]
    days = (times[-1] - times[0]).total_seconds() / 86400
    unit, label = (
        ("%Y%m", "%b %Y")
        if days > 150
        else ("%j", "%d %b")
        if days > 2
        else ("%j%H", "%H:%M")
        if days > 0.1
        else ("%c", "%H:%M")
    )
    starts = [
        at for at in range(1, len(local)) if local[at].strftime(unit) != local[at - 1].strftime(unit)
    ] or [0]
    chosen: list[int] = []
    for at in starts:
        if not chosen or at - chosen[-1] >= apart:
            chosen.append(at)
    return [(at, local[at].strftime(label)) for at in chosen]


def time_axis(times: Sequence[datetime], zone: tzinfo, wide: int, room: int) -> str:
    line = ""
    for at, label in ticks(times, zone, -(-10 // wide)):
        if at * wide + len(label) < room:
            line = f"{line:<{at * wide}}|{label}"
    return line


def shades(page: Page, values: Values, low: float, high: float) -> list[Span]:
    """Two columns for each value, darker for more."""
    marks = ".:+*#" if page.look.ascii else "·░▒▓█"
    return [
        ("  ", "")
        if value is None
        else (
            marks[level(value - low, high - low, len(marks))] * 2,
            SCALE[level(value - low, high - low, len(SCALE))],
        )
        for value in values
    ]
