"""Text for `alerts`. It is read in mail, so no line is cut."""

from itertools import groupby

from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.reports.common import local_time, span
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, Page
from nodetop.result import Result

_MOST_SUBJECTS = 12
_SHARED = ("cluster", "since", "name", "until", "detail")


def _subjects(rows: list[Row]) -> str:
    names = [row["subject"] for row in rows]
    if rows[0]["name"].startswith("node"):
        return hostlist.collapse(names)
    more = len(names) - _MOST_SUBJECTS
    return ", ".join(names[:_MOST_SUBJECTS]) + f" and {more} more" * (more > 0)


def alerts(page: Page, result: Result, *, is_news: bool = False) -> None:
    """Those that differ only in their subject share a line."""
    rows = sorted(result.body["alerts"], key=lambda row: [str(row[key]) for key in _SHARED])
    if not rows and not is_news:
        page.line("no alerts")
    for _, alike in groupby(rows, key=lambda row: [row[key] for key in _SHARED]):
        group = list(alike)
        row = group[0]
        word = "CLEARED" if row["until"] else "BEGAN" if is_news else "ACTIVE"
        page.prose(
            f"{row['cluster']} {row['name']} {_subjects(group)}",
            STRONG,
            (f"{word:<8}", GOOD if row["until"] else BAD),
        )
        since = local_time(result, row["since"]) + " or earlier" * row["may_be_older"]
        when = f"{since} to {local_time(result, row['until'])}" if row["until"] else f"since {since}"
        page.prose(row["detail"], "", " " * 8)
        page.prose(f"{when} ({'at least ' * row['may_be_older']}{span(row['seconds'])})", QUIET, " " * 8)


def listing(page: Page, result: Result) -> None:
    for rule in result.body["rules"]:
        spans = {"for": rule["for_seconds"]} | (
            {"window": rule["window_seconds"]} if rule["window_seconds"] else {}
        )
        settings = rule["thresholds"] | {
            key: span(value.total_seconds()).replace(" ", "") for key, value in spans.items()
        }
        page.items([(rule["name"], STRONG), *(f"{key}={value}" for key, value in settings.items())])
        page.prose(rule["comment"], QUIET, "    ")
