"""`trend --html`: one page that needs no other file and no network."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nodetop._version import __version__
from nodetop.analyze.history.trend_findings import CAUSES, WEEKDAYS, about, percent
from nodetop.analyze.history.trend_period import SIMULATED, zone_of
from nodetop.analyze.wording import resource_name
from nodetop.collect.record import Row
from nodetop.collect.text import printable
from nodetop.reports import charts, common, html_charts
from nodetop.reports.html_charts import Layer, Timeline
from nodetop.reports.trend import KINDS, limit_amount
from nodetop.result import Result

_SHADES = 7
_COLOURS = 8
_MOST_GAPS = 400


def _charts(body: Row, timeline: Timeline) -> Row:
    totals = body["totals"]

    def layer(label: str, colour: str, name: str) -> Layer:
        return Layer(label, colour, totals["series"][name], totals["mean"][name])

    drawn: Row = dict.fromkeys((*KINDS, "stranded", "nodes_out", "pending_jobs"))
    for kind, (noun, total, *parts) in KINDS.items():
        if totals["peak"][total]:
            layers = [
                layer(word, word, name)
                for word, name in zip(("allocated", "stranded", "usable"), parts, strict=True)
            ]
            drawn[kind] = timeline.stacked(f"{noun} over time", noun, layers, 270 if kind == "cpus" else 210)
    if causes := [row for row in body["stranded"] if row["peak"]["cpus"]]:
        layers = [
            Layer(row["cause"], f"c{at % _COLOURS}", row["series"]["cpus"], row["mean"]["cpus"])
            for at, row in enumerate(causes)
        ]
        drawn["stranded"] = timeline.stacked("Stranded CPUs by cause", "CPUs", layers, 210)
    for name, label, unit, colour in (
        ("nodes_out", "out of service", "Nodes", "c1"),
        ("pending_jobs", "waiting", "Jobs", "c4"),
    ):
        if totals["peak"][name]:
            drawn[name] = timeline.stacked(f"{unit} {label}", unit, [layer(label, colour, name)], 160)
    return drawn


def _heat_map(body: Row, noun: str, name: str) -> Row | None:
    cells = {(cell["weekday"], cell["hour"]): cell for cell in body["heat_map"] if cell[name] is not None}
    if len(cells) < 2:
        return None
    low, high = (pick(cell[name] for cell in cells.values()) for pick in (min, max))

    def drawn(day: int, hour: int) -> Row:
        when = f"{WEEKDAYS[day]} {hour:02d}:00"
        if (cell := cells.get((day, hour))) is None:
            return {"shade": "none", "tip": f"{when}\nnot seen"}
        tip = f"{when}\nusable {noun}: {about(cell[name])}\nsnapshots: {cell['snapshots']}"
        return {"shade": charts.level(cell[name] - low, high - low, _SHADES), "tip": tip}

    rows = [(word[:3], [drawn(day, hour) for hour in range(24)]) for day, word in enumerate(WEEKDAYS)]
    return {"noun": noun, "rows": rows, "low": low, "high": high, "shades": _SHADES}


def page(result: Result, units: str = "human") -> str:
    body, zone = result.body, zone_of(result.snapshot)
    longest = sorted(body["period"]["gaps"], key=lambda gap: -gap["seconds"])[:_MOST_GAPS]
    maps = (
        _heat_map(body, noun, usable)
        for noun, total, *_, usable in KINDS.values()
        if body["totals"]["peak"][total]
    )
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "about": about,
        "percent": percent,
        "span": common.span,
        "resource": resource_name,
        "when": lambda moment, form="%a %d %b %Y, %H:%M": moment.astimezone(zone).strftime(form),
        "printable": printable,
    }
    text = environment.get_template("trend.html.j2").render(
        body,
        snapshot=result.snapshot,
        caveats=[printable(caveat) for caveat in result.caveats if caveat != SIMULATED],
        simulated=SIMULATED,
        charts=_charts(body, Timeline(body["times"], body["step_seconds"], longest, zone)),
        heat_maps=list(filter(None, maps)),
        causes=CAUSES,
        sparkline=html_charts.sparkline,
        limit_amount=partial(limit_amount, units=units),
        version=__version__,
    )
    return text.encode("ascii", "xmlcharrefreplace").decode() + "\n"
