"""The geometry of the page's charts. The template writes the SVG, and escapes its text."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, tzinfo
from itertools import groupby

from nodetop.analyze.history.trend_findings import about
from nodetop.collect.record import Row
from nodetop.reports import charts
from nodetop.reports.charts import Values

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 920, 62, 10, 10, 42
_PLOT = WIDTH - LEFT - RIGHT
_TICK_ROOM = 62


@dataclass(frozen=True)
class Layer:
    label: str
    colour: str  # A class of the style sheet.
    values: Values
    mean: float | None


def _runs(values: Values) -> Iterator[list[int]]:
    """The indexes of each stretch without a gap."""
    for is_gap, run in groupby(range(len(values)), lambda at: values[at] is None):
        if not is_gap:
            yield list(run)


def _area(lower: Sequence[float], upper: Values, left: float, step: float) -> str:
    """A stepped band between two rows of heights, broken at each gap."""
    path = []
    for run in _runs(upper):
        path.append(f"M{left + run[0] * step:.1f} {lower[run[0]]:.1f}")
        path += [f"V{upper[at]:.1f}H{left + (at + 1) * step:.1f}" for at in run]
        path += [f"V{lower[at]:.1f}H{left + at * step:.1f}" for at in reversed(run)]
        path.append("Z")
    return "".join(path)


def _round_ticks(peak: float) -> list[float]:
    """From zero to just past the peak, in steps of 1, 2 or 5 times a power of ten."""
    peak = max(peak, 1)
    power = 10 ** math.floor(math.log10(peak / 5))
    step = max(next(power * n for n in (1, 2, 5, 10) if peak / (power * n) <= 5), 1)
    return [step * count for count in range(math.ceil(round(peak / step, 6)) + 1)]


def sparkline(values: Values, top: float | None, width: int = 160, height: int = 22) -> Row:
    top = top or max((value or 0 for value in values), default=0) or 1
    heights = [None if value is None else height * (1 - min(value / top, 1)) for value in values]
    return {
        "width": width,
        "height": height,
        "path": _area([height] * len(values), heights, 0, width / len(values)),
    }


@dataclass(frozen=True)
class Timeline:
    times: Sequence[datetime]
    step_seconds: int
    gaps: Sequence[Row]
    zone: tzinfo

    def _x(self, moment: datetime) -> float:
        whole = self.times[-1] + timedelta(seconds=self.step_seconds) - self.times[0]
        return LEFT + _PLOT * min(max((moment - self.times[0]) / whole, 0), 1)

    def _tip(self, at: int, layers: Sequence[Layer]) -> str:
        when = (
            self.times[at]
            .astimezone(self.zone)
            .strftime("%a %d %b %Y" + ", %H:%M" * (self.step_seconds < 86400))
        )
        values = [
            f"{layer.label}: {about(layer.values[at])}" for layer in layers if layer.values[at] is not None
        ]
        return "\n".join([when, *(reversed(values) if values else ["not seen"])])

    def stacked(self, title: str, unit: str, layers: Sequence[Layer], height: int = 260) -> Row:
        count, floor = len(self.times), height - BOTTOM
        step = _PLOT / count
        ticks = _round_ticks(max(sum(layer.values[at] or 0 for layer in layers) for at in range(count)))
        scale = (floor - TOP) / ticks[-1]
        bands, lower = [], [float(floor)] * count
        for layer in layers:
            upper = [
                None if value is None else base - value * scale
                for base, value in zip(lower, layer.values, strict=True)
            ]
            bands.append(
                {
                    "label": layer.label,
                    "colour": layer.colour,
                    "mean": layer.mean,
                    "path": _area(lower, upper, LEFT, step),
                }
            )
            lower = [base if top is None else top for base, top in zip(lower, upper, strict=True)]
        labelled = charts.ticks(self.times, self.zone, math.ceil(_TICK_ROOM / step))
        return {
            "title": title,
            "unit": unit,
            "box": {
                "width": WIDTH,
                "height": height,
                "left": LEFT,
                "right": WIDTH - RIGHT,
                "top": TOP,
                "floor": floor,
            },
            "bands": bands,
            "y_ticks": [(round(floor - tick * scale, 1), about(tick)) for tick in ticks],
            "x_ticks": [
                (round(x, 1), label) for at, label in labelled if (x := LEFT + at * step) < WIDTH - 22
            ],
            "gaps": [
                (round(self._x(g["from"]), 1), round(max(self._x(g["to"]) - self._x(g["from"]), 1), 1))
                for g in self.gaps
            ],
            "hovers": [(round(LEFT + at * step, 1), self._tip(at, layers)) for at in range(count)],
            "step": round(step, 2),
        }
