"""Text for `trend`, and the first lines of any report about a period."""

from collections.abc import Callable
from dataclasses import replace

from nodetop.analyze.history.trend_findings import WEEKDAYS, about, kinds, limit_amount, percent
from nodetop.analyze.history.trend_period import zone_of
from nodetop.analyze.wording import resource_name
from nodetop.collect.record import Row
from nodetop.reports import charts, common, trend_planning
from nodetop.reports.page import GOOD, QUIET, STRONG, WARN, Cell, Column, Look, Page
from nodetop.result import Result

_MARGIN = 9
_HEIGHT = 8
_ROWS = 8
_BLUE = "color(33)"
# What --by takes, with the part of the report and the columns that name a row.
GROUPS = {
    "queue": ("queues", ["queue"]),
    "model": ("models", ["model"]),
    "cause": ("stranded", ["cause"]),
    "pending": ("pending", ["queue"]),
    "limit": ("limits", ["limit_id", "name", "resource"]),
}
KINDS = {
    "cpus": ("CPUs", "cpus_total", "cpus_allocated", "cpus_stranded", "effective_free_cpus"),
    "accelerators": (
        "GPUs",
        "accelerators_total",
        "accelerators_allocated",
        "accelerators_stranded",
        "effective_free_accelerators",
    ),
}


def points(look: Look) -> int:
    """How many buckets a chart has room for."""
    return look.width - _MARGIN


def allowance(limit: Row, units: str) -> str:
    """What a limit allowed; first and last, if that changed."""
    if changes := limit["changes"]:
        return " then ".join(
            limit_amount(limit, amount, units) for amount in (changes[0]["before"], changes[-1]["after"])
        )
    return limit_amount(limit, limit["mean"]["capacity"], units)


def period_header(page: Page, result: Result) -> None:
    period = result.body["period"]
    dated = replace(result, snapshot=result.snapshot or {"time_zone": "UTC"})
    ends = [common.local_time(dated, period[end]) for end in ("since", "until") if period[end]]
    page.items(
        [
            (", ".join(period["clusters"]), STRONG),
            ("SIMULATED", WARN) if period["simulated"] else None,
            ("HYPOTHETICAL", WARN) if result.snapshot.get("hypothetical") else None,
            f"{ends[0][:16]} to {ends[1]}" if ends else None,
            (f"{period['snapshots']:,} snapshot{'s' * (period['snapshots'] != 1)}", QUIET),
            (f"{percent(period['coverage'])} of the time seen", QUIET) if "coverage" in period else None,
        ]
    )


class _Drawing:
    def __init__(self, page: Page, result: Result, show_all: bool) -> None:
        self.page, self.result, self.body, self.show_all = page, result, result.body, show_all
        self.count = min(len(self.body["times"]), points(page.look))
        self.wide = min(points(page.look) // self.count, 3)

    def title(self, text: str, remark: str = "") -> None:
        self.page.blank()
        self.page.items([(text, STRONG), (remark, QUIET) if remark else None])

    def series(self, row: Row, name: str) -> list[float | None]:
        return list(row["series"][name][-self.count :])

    def axis(self) -> None:
        times, zone = self.body["times"][-self.count :], zone_of(self.result.snapshot)
        self.page.line(
            " " * _MARGIN, (charts.time_axis(times, zone, self.wide, points(self.page.look)), QUIET)
        )

    def capacity(self, kind: str) -> None:
        page, totals = self.page, self.body["totals"]
        noun, total, *parts = KINDS[kind]
        if not (top := totals["peak"][total]):
            return
        glyphs = "#x." if page.look.ascii else "█▒░"
        marks = list(zip(glyphs, (_BLUE, WARN, GOOD), strict=True))
        self.title(
            f"{noun} of {self.body['subject']}" if self.body["subject"] else noun,
            f"{common.span(self.body['step_seconds'])} a step",
        )
        layers = [(self.series(totals, name), mark) for name, mark in zip(parts, marks, strict=True)]
        labels = {0: about(top), _HEIGHT - 1: "0"}
        for at, row in enumerate(charts.stacked(layers, top, _HEIGHT, self.wide)):
            page.line((f"{labels.get(at, ''):>{_MARGIN - 1}} ", QUIET), row)
        self.axis()
        words = zip(marks, ("allocated", "stranded", "usable"), parts, strict=True)
        legend: list[Cell] = [
            [mark, (f" {word} {about(totals['mean'][name])}", "")] for mark, word, name in words
        ]
        page.items([*legend, (f"{charts.GAP} not seen", QUIET) if None in layers[0][0] else None])

    def lines(self) -> None:
        totals = self.body["totals"]
        rows = [
            row
            for row in (("out", "nodes_out", "nodes out"), ("pending", "pending_jobs", "jobs pending"))
            if totals["peak"][row[1]]
        ]
        if rows:
            self.title(
                " and ".join(row[2] for row in rows),
                f"peak {' and '.join(about(totals['peak'][row[1]]) for row in rows)}",
            )
            for label, name, _ in rows:
                line = charts.sparkline(self.page, self.series(totals, name), None, WARN, self.wide)
                self.page.line((f"{label:>{_MARGIN - 1}} ", QUIET), line)
            self.axis()

    def table(
        self,
        key: str,
        columns: list[Column],
        cells: Callable[[Row], list[Cell]],
        curve: tuple[str, str | None] | None,
    ) -> None:
        """With `curve`, that series of each row is drawn below, scaled to the peak of another."""
        rows = self.body[key]
        shown = [row for at, row in enumerate(rows) if self.show_all or at < _ROWS or row.get("changes")]
        self.page.table(columns, map(cells, shown))
        if hidden := len(rows) - len(shown) + self.body.get(f"{key}_not_shown", 0):
            self.page.line((f"and {hidden} more: --all shows them", QUIET))
        if curve:
            self.page.blank()
            for row in shown:
                top = row["peak"][curve[1]] if curve[1] else 1 if curve[0] == "fraction" else None
                self.page.line((f"{cells(row)[0]}", ""))
                self.page.line(
                    " " * _MARGIN,
                    charts.sparkline(self.page, self.series(row, curve[0]), top, _BLUE, self.wide),
                )
            self.axis()

    def queue(self, curves: bool) -> None:
        def cells(row: Row) -> list[Cell]:
            mean, gpus = row["mean"], row["mean"]["accelerators_total"]
            cpus = ("cpus_total", "cpus_allocated", "cpus_free_advertised", "effective_free_cpus")
            return [
                row["queue"],
                *(about(mean[name]) for name in cpus),
                *(
                    about(mean[name]) if gpus else None
                    for name in (
                        "accelerators_total",
                        "accelerators_allocated",
                        "effective_free_accelerators",
                    )
                ),
            ]

        term = self.result.snapshot["queue_term"]
        self.title(f"by {term}", "means" + ", then usable CPUs" * curves)
        columns = [
            Column(term, least=12),
            Column("cpus", True),
            Column("allocated", True),
            Column("free", True, optional=2),
            Column("usable", True),
        ]
        columns += [
            Column("gpus", True, optional=1),
            Column("allocated", True, optional=3),
            Column("usable", True, optional=1),
        ]
        self.table("queues", columns, cells, ("effective_free_cpus", "cpus_total") if curves else None)

    def model(self, curves: bool) -> None:
        self.title("by GPU model", "means" + ", then usable GPUs" * curves)
        columns = [
            Column("model", least=12),
            *(Column(name, True) for name in ("gpus", "allocated", "free", "usable")),
        ]
        curve = ("effective_free_accelerators", "accelerators_total") if curves else None
        self.table("models", columns, lambda row: [row["model"], *map(about, row["mean"].values())], curve)

    def cause(self, curves: bool) -> None:
        def cells(row: Row) -> list[Cell]:
            amounts = (
                row["mean"]["cpus"],
                row["peak"]["cpus"],
                row["cpu_hours"],
                row["mean"]["accelerators"],
                row["accelerator_hours"],
            )
            return [row["cause"], *(about(amount) if amount else None for amount in amounts)]

        self.title("stranded", "advertised as free, and no job could have it")
        columns = [
            Column("cause"),
            *(Column(name, True) for name in ("cpus", "peak", "cpu-hours", "gpus", "gpu-hours")),
        ]
        self.table("stranded", columns, cells, ("cpus", None) if curves else None)

    def pending(self, curves: bool) -> None:
        def cells(row: Row) -> list[Cell]:
            amounts = (
                row["mean"]["jobs"],
                row["peak"]["jobs"],
                row["mean"]["cpus"],
                row["mean"]["accelerators"],
            )
            return [row["queue"] or "(none)", *(about(amount) if amount else None for amount in amounts)]

        self.title("pending", "means of what waiting jobs asked for")
        columns = [
            Column(self.result.snapshot["queue_term"], least=12),
            *(Column(n, True) for n in ("jobs", "peak", "cpus", "gpus")),
        ]
        self.table("pending", columns, cells, ("jobs", None) if curves else None)

    def limit(self, curves: bool) -> None:
        def cells(row: Row) -> list[Cell]:
            units = self.page.look.units
            left, most = limit_amount(row, row["mean"]["headroom"], units), allowance(row, units)
            full: Cell = (common.span(row["full_seconds"]), WARN) if row["full_seconds"] else None
            used = [percent(row[figure]["fraction"]) for figure in ("mean", "peak")]
            return [
                row["name"],
                resource_name(row["resource"]),
                *used,
                (f"{left} of {most}", WARN if row["changes"] else ""),
                full,
            ]

        self.title("limits", "the fullest instance of each")
        columns = [
            Column("limit", least=18),
            Column("on", optional=2),
            Column("used", True),
            Column("peak", True, optional=1),
        ]
        columns += [Column("headroom", True), Column("full for", True)]
        self.table("limits", columns, cells, ("fraction", None) if curves else None)

    def hour(self, with_both: bool) -> None:
        for noun, total, *_, name in [KINDS[kind] for kind in kinds(self.body)][: 1 + with_both]:
            cells = {(c["weekday"], c["hour"]): c[name] for c in self.body["heat_map"] if c[name] is not None}
            if not cells or not self.body["totals"]["peak"][total]:
                continue
            low, high = min(cells.values()), max(cells.values())
            self.title(f"usable {noun} by hour", self.result.snapshot["time_zone"])
            self.page.line(("    " + "".join(f"{hour:02d}    " for hour in range(0, 24, 3)), QUIET))
            for day, word in enumerate(WEEKDAYS):
                values = [cells.get((day, hour)) for hour in range(24)]
                self.page.line((f"{word[:3]} ", QUIET), charts.shades(self.page, values, low, high))
            key = charts.shades(
                self.page, [low + (high - low) * (step + 0.5) / 5 for step in range(5)], low, high
            )
            self.page.line((f"    {about(low)} ", QUIET), key, (f" {about(high)}; blank was not seen", QUIET))


def _planning(page: Page, body: Row, by: str | None, show_all: bool) -> None:
    parts = [
        draw for name, (key, draw) in trend_planning.PARTS.items() if by in (None, name) and body.get(key)
    ]
    for draw in parts:
        draw(page, body, show_all)
    if by not in (None, "total") and not parts:
        page.blank()
        page.line(f"there is nothing to show by {by} in this period")


def trend(page: Page, result: Result, by: str | None = None, show_all: bool = False) -> None:
    body = result.body
    if by in (None, "total"):
        trend_planning.top(page, body)
    if not body["totals"] or by in trend_planning.PARTS:
        _planning(page, body, by, show_all)
        return
    drawing = _Drawing(page, result, show_all)
    if by in (None, "total"):
        page.blank()
        for finding in body["findings"]:
            page.prose(finding["text"], "", ("- ", QUIET))
        for kind in kinds(body):
            drawing.capacity(kind)
        drawing.lines()
    if by is None:
        _planning(page, body, by, show_all)
    for name, (key, _) in GROUPS.items():
        if body[key] and (
            by == name or (by is None and not (body["subject"] and name in ("queue", "pending")))
        ):
            getattr(drawing, name)(by == name)
        elif by == name:
            page.blank()
            page.line(f"there is nothing to show by {name} in this period")
    if by == "hour" or (by is None and len(body["heat_map"]) >= 24):
        drawing.hour(by == "hour")
    if drawing.count < len(body["times"]) and by != "hour":
        page.blank()
        page.prose(
            f"the charts have room for the last {drawing.count} of {len(body['times']):,} steps", QUIET
        )
