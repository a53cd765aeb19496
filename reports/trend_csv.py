"""CSV for `trend`."""

from collections.abc import Iterator
from typing import IO, Any

from nodetop.analyze.history.trend_findings import WEEKDAYS
from nodetop.errors import UsageError
from nodetop.reports.sql import write_csv
from nodetop.reports.trend import GROUPS
from nodetop.result import Result

_WAITING = {"waiting": ("waiting_by_cause", ["cause"]), "shortage": ("shortages", ["short_of", "model"])}
_LISTS = {"wait": ("waits", "sizes"), "account": ("usage", "accounts"), "user": ("usage", "users")}


def csv(file: IO[str], result: Result, by: str | None) -> None:
    """A row for each step, and group if there is one. What was not seen is empty, not zero."""
    body = result.body
    if by in _LISTS:
        part, name = _LISTS[by]
        listed = body[part][name] if body[part] else []
        write_csv(file, list(listed[0]) if listed else [by], (row.values() for row in listed))
        return
    if not body["totals"]:
        raise UsageError(
            "there is no snapshot in that period; its job runs can be written --by wait, account or user"
        )
    if by == "hour":
        write_csv(
            file,
            list(body["heat_map"][0]),
            ((c | {"weekday": WEEKDAYS[c["weekday"]]}).values() for c in body["heat_map"]),
        )
        return
    key, names = (GROUPS | _WAITING).get(by or "", (None, []))
    groups = body[key] if key else [body["totals"]]

    def rows() -> Iterator[list[Any]]:
        for at, moment in enumerate(body["times"]):
            for group in groups:
                own = [moment, *(group[name] for name in names), body["observed_seconds"][at]]
                yield own + [values[at] for values in group["series"].values()]

    write_csv(file, ["time", *names, "observed_seconds", *(groups[0]["series"] if groups else ())], rows())
