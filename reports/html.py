"""`trend --html`: one page that needs no other file and no network."""

from datetime import tzinfo
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nodetop._version import __version__
from nodetop.analyze.history.trend_findings import (
    CAUSES,
    NOUNS,
    WEEKDAYS,
    about,
    kinds,
    limit_amount,
    percent,
)
from nodetop.analyze.history.trend_headline import WAITING, short_amount, short_name, short_places
from nodetop.analyze.history.trend_period import SIMULATED, zone_of
from nodetop.analyze.wording import resource_name
from nodetop.collect.record import Row
from nodetop.collect.text import printable
from nodetop.reports import charts, common, html_charts, trend_planning
from nodetop.reports.html_charts import Layer, Timeline
from nodetop.reports.trend import KINDS, allowance
from nodetop.reports.waits import size_range
from nodetop.result import Result

_SHADES = 7
_COLOURS = 8
_MOST_GAPS = 400
# Reds for what hardware would have served, and quiet colours for the rest.
_WAITING_COLOURS = {"room": "c1", "priority": "c8", "limit": "c4", "dependency": "c5", "held": "c2"}
_WAITING_COLOURS |= {"not_before": "c3", "closed": "c6", "impossible": "c7", "unknown": "c9"}


def _charts(body: Row, timeline: Timeline) -> Row:
    totals = body["totals"]

    def layer(label: str, colour: str, name: str) -> Layer:
        return Layer(label, colour, totals["series"][name], totals["mean"][name])

    drawn: Row = dict.fromkeys((*KINDS, "stranded", "nodes_out", "waiting"))
    for kind, (noun, total, *parts) in KINDS.items():
        if totals["peak"][total]:
            layers = [
                layer(word, word, name)
                for word, name in zip(("allocated", "stranded", "usable"), parts, strict=True)
            ]
            drawn[kind] = timeline.stacked(
                f"{noun} over time", noun, layers, 270 if kind == body["leading"] else 210
            )
    kind, noun = body["leading"], NOUNS[body["leading"]]
    if waited := [row for row in body["waiting_by_cause"] if row["peak"][kind]]:
        layers = [
            Layer(
                WAITING[row["cause"]], _WAITING_COLOURS[row["cause"]], row["series"][kind], row["mean"][kind]
            )
            for row in waited
        ]
        drawn["waiting"] = timeline.stacked(f"{noun} that waiting jobs asked for", noun, layers, 210)
    if causes := [row for row in body["stranded"] if row["peak"][kind]]:
        layers = [
            Layer(row["cause"], f"c{at % _COLOURS}", row["series"][kind], row["mean"][kind])
            for at, row in enumerate(causes)
        ]
        drawn["stranded"] = timeline.stacked(f"Stranded {noun} by cause", noun, layers, 210)
    if totals["peak"]["nodes_out"]:
        layers = [layer("out of service", "c1", "nodes_out")]
        drawn["nodes_out"] = timeline.stacked("Nodes out of service", "Nodes", layers, 160)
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


def _pictures(body: Row, zone: tzinfo) -> Row:
    longest = sorted(body["period"]["gaps"], key=lambda gap: -gap["seconds"])[:_MOST_GAPS]
    maps = (
        _heat_map(body, noun, usable)
        for noun, total, *_, usable in map(KINDS.__getitem__, kinds(body))
        if body["totals"]["peak"][total]
    )
    timeline = Timeline(body["times"], body["step_seconds"], longest, zone)
    return {"charts": _charts(body, timeline), "heat_maps": list(filter(None, maps))}


def page(result: Result, units: str = "human") -> str:
    body, zone = result.body, zone_of(result.snapshot)
    unseen = {"cluster": ", ".join(body["period"]["clusters"]), "time_zone": "UTC", "queue_term": "queue"}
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
        snapshot=result.snapshot or unseen,
        caveats=[printable(caveat) for caveat in result.caveats if caveat != SIMULATED],
        simulated=SIMULATED,
        **(_pictures(body, zone) if body["totals"] else {}),
        kinds=kinds(body),
        nouns=NOUNS,
        question=trend_planning.QUESTION,
        figures=list(trend_planning.headline(body)),
        previous_words=trend_planning.previous_words(body),
        runs_words=trend_planning.runs_words(body),
        waiting_words=WAITING,
        waiting_colours=_WAITING_COLOURS,
        short_name=short_name,
        short_places=short_places,
        short_amount=partial(short_amount, units=units),
        size_range=size_range,
        allowance=partial(allowance, units=units),
        causes=CAUSES,
        sparkline=html_charts.sparkline,
        limit_amount=partial(limit_amount, units=units),
        version=__version__,
    )
    return text.encode("ascii", "xmlcharrefreplace").decode() + "\n"
