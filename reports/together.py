"""Text for an answer about several clusters."""

from dataclasses import replace

from nodetop.reports import common, verdicts
from nodetop.reports.page import STRONG, WARN, Cell, Column, Page
from nodetop.reports.render import Drawing
from nodetop.result import Result


def _heading(page: Page, name: str, part: Result) -> None:
    page.blank()
    common.header(page, replace(part, snapshot=part.snapshot | {"cluster": name}))


def in_turn(page: Page, result: Result, *, draw: Drawing) -> None:
    for name, part in result.parts.items():
        _heading(page, name, part)
        draw(page, part)


def where(page: Page, result: Result) -> None:
    places = result.body["placements"]
    page.prose(verdicts.request_words(page, result.body["request"]), STRONG)
    if not any(place["outcome"] in ("starts", "unknown") for place in places):
        page.line(("NOWHERE NOW", WARN), "  no cluster that answered would start it at once")
    page.blank()
    cells: dict[tuple[str, str], list[Cell]] = {
        (name, place["queue"]): row
        for name, part in result.parts.items()
        for place, row in zip(part.body["placements"], verdicts.placement_cells(part), strict=True)
    }
    stale = {one["cluster"] for one in result.body["clusters"] if one["state"] == "stale"}
    rows = []
    for place in places:
        verdict, *rest = cells[place["cluster"], place["queue"]]
        rows.append(
            [
                verdict,
                (f"{place['cluster']} (stale)", WARN) if place["cluster"] in stale else place["cluster"],
                *rest,
            ]
        )
    neutral = replace(result, snapshot={"queue_term": "queue", "account_term": "account"})
    mark, *columns = verdicts.placement_columns(neutral)
    page.table([mark, Column("cluster", least=10), *columns], rows)
    verdicts.where_legend(page, places)
    for name in dict.fromkeys(place["cluster"] for place in places):
        _heading(page, name, result.parts[name])
        verdicts.where_advice(page, result.parts[name])
