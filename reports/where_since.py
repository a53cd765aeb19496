"""Text for `where --since`."""

from nodetop.analyze.history.trend_findings import percent
from nodetop.collect.record import Row
from nodetop.reports import charts
from nodetop.reports.common import plural, span
from nodetop.reports.page import GOOD, QUIET, STRONG, Cell, Column, Page, meter
from nodetop.reports.verdicts import request_words
from nodetop.result import Result

_MOST_BY_HOUR = 8


def _wait(wait: Row | None) -> Cell:
    return ("≥" if wait["at_least"] else "") + span(wait["seconds"]) if wait else None


def _cells(name: Cell, place: Row) -> list[Cell]:
    best = place["best_hours"]
    return [
        name,
        percent(place["starts_share"]),
        meter(place["starts_share"], 1),
        (f"{place['snapshots_starting']}/{place['snapshots']}", QUIET),
        _wait(place["typical_wait"]),
        _wait(place["worst_wait"]),
        best
        and [
            (f"{best['from_hour']:02d}-{best['to_hour']:02d}", ""),
            (f" {percent(best['share'])} of {best['snapshots']}", QUIET),
        ],
        next((verdict for verdict in place["verdicts"] if verdict != "RUN NOW"), None),
    ]


def _by_hour(page: Page, result: Result, places: list[Row]) -> None:
    width = min(max(len(place["queue"]) for place in places), page.look.width - 50)
    page.blank()
    page.items([("starts at once, by hour", STRONG), (result.snapshot["time_zone"], QUIET)])
    page.line((" " * (width + 2) + "".join(f"{hour:02d}    " for hour in range(0, 24, 3)), QUIET))
    for place in places:
        shares = {row["hour"]: row["share"] for row in place["hours"]}
        line = charts.sparkline(page, [shares.get(hour) for hour in range(24)], 1, GOOD, 2)
        page.line(f"{place['queue'][:width]:<{width}}  ", line)


def availability(page: Page, result: Result) -> None:
    body, places = result.body, result.body["placements"]
    page.prose(request_words(page, body["request"]) + (f", as {body['user']}" if body["user"] else ""))
    page.blank()
    columns = [
        Column(result.snapshot["queue_term"], least=10),
        Column("starts", True),
        Column("", optional=3),
        Column("snapshots", True),
        Column("wait", True),
        Column("worst", True),
        Column("best hours", optional=1),
        Column("otherwise", optional=2),
    ]
    rows = [_cells(place["queue"] + " (slices)" * place["on_slices"], place) for place in places]
    if sum(place["starts_share"] > 0 for place in places) > 1:
        rows.append(_cells(("any", STRONG), body["anywhere"]))
    if rows:
        page.table(columns, rows)
    if varied := [place for place in places if place["best_hours"]]:
        _by_hour(page, result, varied[:_MOST_BY_HOUR])
    page.blank()
    page.prose(
        "starts: the share of the time that it would have started at once. wait, worst: from the other "
        "snapshots, the median and the longest time until it would have; "
        "≥ where a gap or the period's end cut that short.",
        QUIET,
    )
    if body["ruled_out"]:
        page.prose(f"{plural(result, body['ruled_out'])} never could take it: --all shows them", QUIET)
