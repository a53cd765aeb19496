"""The parts of `trend` that a decision to buy rests on: the answer, the headline, causes of waiting, waits and hours."""

from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import NamedTuple

from nodetop.analyze.history.trend_findings import NOUNS, about, kinds, percent
from nodetop.analyze.history.trend_headline import WAITING, short_amount, short_name, short_places
from nodetop.analyze.wording import span
from nodetop.collect.record import Row
from nodetop.reports.page import QUIET, STRONG, Cell, Column, Page
from nodetop.reports.waits import size_range

QUESTION = "Would more hardware have helped?"
_ROWS = 8


class Figure(NamedTuple):
    label: str
    now: str
    before: str | None


def headline(body: Row) -> Iterator[Figure]:
    first, second = kinds(body)
    noun = NOUNS[first]
    wanted: list[tuple[str, str, Callable[[float], str]]] = [
        (f"{noun} allocated", f"{first}_allocated_share", percent),
        (f"{noun} stranded", f"{first}_stranded_share", percent),
        (f"{noun} waiting for hardware", f"{first}_waiting_for_hardware", about),
        (f"{noun} waiting on other causes", f"{first}_kept_back", about),
        (f"{NOUNS[second]} allocated", f"{second}_allocated_share", percent),
        (f"{NOUNS[second]} waiting for hardware", f"{second}_waiting_for_hardware", about),
        ("median wait", "wait_p50_seconds", span),
        ("90th percentile wait", "wait_p90_seconds", span),
        *((f"{NOUNS[kind][:-1]}-hours", f"{kind[:-1]}_hours", about) for kind in (first, second)),
    ]
    earlier = body["previous"]["headline"] if body["previous"] else {}
    for label, key, written in wanted:
        now, before = body["headline"].get(key), earlier.get(key)
        if now is not None and (now or before or not key.endswith("_hours")):
            yield Figure(label, written(now), None if before is None else written(before))


def previous_words(body: Row) -> str | None:
    if not (before := body["previous"]):
        return None
    length = span((before["until"] - before["since"]).total_seconds())
    seen = (
        f", {percent(before['coverage'])} of it seen" if body["totals"] and before["coverage"] < 0.9 else ""
    )
    return f"the {length} before{seen}"


def runs_words(body: Row) -> str | None:
    """Accounting can reach further back than the snapshots."""
    if body["usage"] and body["period"]["since"] - body["usage"]["since"] > timedelta(days=1):
        return f"waits and hours reach back to {body['usage']['since']:%Y-%m-%d}, before the first snapshot"
    return None


def top(page: Page, body: Row) -> None:
    if answer := body["hardware"]:
        page.blank()
        page.prose(f"{QUESTION} {answer['verdict']}", STRONG)
        for reason in answer["reasons"]:
            page.prose(reason, "", ("- ", QUIET))
    figures, before = list(headline(body)), previous_words(body)
    if figures:
        page.blank()
        columns = [
            Column("", least=20),
            Column("this period", True),
            Column("previous" if before else "", True),
        ]
        page.table(columns, ([label, (now, STRONG), earlier] for label, now, earlier in figures))
        for remark in filter(None, (before and f"previous is {before}", runs_words(body))):
            page.prose(remark, QUIET)


def _table(
    page: Page, title: str, remark: str, names: list[str], rows: list[list[Cell]], more: int = 0
) -> None:
    page.blank()
    page.items([(title, STRONG), (remark, QUIET)])
    page.table(
        [
            Column(names[0], least=14),
            *(Column(name, name not in ("size", "mostly in")) for name in names[1:]),
        ],
        rows,
    )
    if more:
        page.line((f"and {more} more: --all shows them", QUIET))


def _amounts(body: Row, row: Row) -> list[Cell]:
    return [about(row["mean"][name]) if row["mean"][name] else None for name in ("jobs", *kinds(body))]


def waiting(page: Page, body: Row, show_all: bool) -> None:
    names = ["jobs", *(NOUNS[kind].lower() for kind in kinds(body))]
    rows: list[list[Cell]] = [
        [WAITING[row["cause"]], *_amounts(body, row), "yes" if row["hardware_would_serve"] else "no"]
        for row in body["waiting_by_cause"]
    ]
    _table(page, "why jobs waited", "means of what they asked for", ["cause", *names, "hardware helps"], rows)
    if limits := body["waiting_by_limit"]:
        rows = [[row["limit_name"], *_amounts(body, row)] for row in limits]
        _table(page, "held by limits", "means", ["limit", *names], rows, body["waiting_by_limit_not_shown"])


def shortage(page: Page, body: Row, show_all: bool) -> None:
    rows: list[list[Cell]] = [
        [
            short_name(row),
            percent(row["mean"]["share_of_time"]),
            *(short_amount(row, figure, page.look.units) for figure in ("mean", "peak")),
            about(row["mean"]["jobs"]),
            short_places(row),
        ]
        for row in body["shortages"]
    ]
    names = ["short of", "of the time", "mean", "peak", "jobs", "mostly in"]
    _table(page, "what was short", "asked for by jobs that lacked only hardware", names, rows)


def wait(page: Page, body: Row, show_all: bool) -> None:
    def cells(row: Row, size: str) -> list[Cell]:
        return [
            row["queue"] or "(not recorded)",
            size,
            f"{row['jobs']:,}",
            span(row["wait_p50_seconds"]),
            span(row["wait_p90_seconds"]),
        ]

    queues = sorted(body["waits"]["queues"], key=lambda row: -row["jobs"])
    shown = queues if show_all else queues[:_ROWS]
    rows = []
    for queue in shown:
        sizes = [row for row in body["waits"]["sizes"] if row["queue"] == queue["queue"]]
        if len(sizes) > 1:
            rows.append(cells(queue, "all"))
        rows += [
            ["" if len(sizes) > 1 else queue["queue"], *cells(row, size_range(row))[1:]] for row in sizes
        ]
    names = ["queue", "size", "jobs", "median", "9 in 10"]
    _table(page, "waits", "of the jobs that started and have ended", names, rows, len(queues) - len(shown))


def _hours(page: Page, body: Row, key: str, show_all: bool) -> None:
    usage, columns = body["usage"], [f"{kind[:-1]}_hours" for kind in kinds(body)]
    listed = usage[f"{key}s"]
    shown = listed if show_all else listed[:_ROWS]
    rows: list[list[Cell]] = [
        [
            row.get(key, "all") or "(none)",
            f"{row['jobs']:,}",
            *(about(row[name]) if row[name] else None for name in columns),
        ]
        for row in [*shown, usage]
    ]
    names = [key, "jobs", *(f"{NOUNS[kind][:-1].lower()}-hours" for kind in kinds(body))]
    period = f"held from {usage['since']:%Y-%m-%d} to {usage['until']:%Y-%m-%d} UTC"
    _table(
        page, f"hours by {key}", period, names, rows, len(listed) - len(shown) + usage[f"{key}s_not_shown"]
    )


def account(page: Page, body: Row, show_all: bool) -> None:
    _hours(page, body, "account", show_all)


def user(page: Page, body: Row, show_all: bool) -> None:
    _hours(page, body, "user", show_all)


# What --by takes, with the part of the report and its drawing.
PARTS = {
    "shortage": ("shortages", shortage),
    "waiting": ("waiting_by_cause", waiting),
    "wait": ("waits", wait),
    "account": ("usage", account),
    "user": ("usage", user),
}
