"""What differs between two clusters, and the alerts of a history."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from nodetop._library.boundary import reworded
from nodetop.collect.record import Row
from nodetop.result import Result

Kind = Literal[
    "capacity",
    "nodes",
    "queue",
    "queue_capacity",
    "limit",
    "limit_usage",
    "reservation",
    "configuration",
    "job",
]
# The parts of `diff`, with what each row is and the key that names it.
_PARTS: dict[str, tuple[Kind, str]] = {
    "nodes": ("nodes", "nodelist"),
    "queues": ("queue", "name"),
    "queue_capacity": ("queue_capacity", "queue"),
    "limits": ("limit", "name"),
    "limit_usage": ("limit_usage", "name"),
    "reservations": ("reservation", "name"),
    "configuration": ("configuration", "name"),
    "waiting_jobs": ("job", "job_id"),
}
_DETAILS = ("cause", "reason", "detail", "resource", "user", "group", "account", "host")


@dataclass(frozen=True, kw_only=True)
class Change:
    """One thing that differs. For nodes, `name` is a host list."""

    kind: Kind
    name: str
    change: str
    """As `diff` words it, such as added, removed, changed, went_out or filled."""
    fields: Mapping[str, tuple[object, object]] = field(hash=False)
    """Each value that differs, before and after."""
    detail: str | None


@dataclass(frozen=True, kw_only=True)
class Diff:
    """What either side could not read is not compared, and `caveats` says so."""

    changes: tuple[Change, ...]
    caveats: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Alert:
    """A stretch of time in which an alert's condition held for one subject."""

    cluster: str
    name: str
    subject: str
    since: datetime
    until: datetime | None
    """None while it lasts."""
    detail: str


def _pairs(row: Row) -> dict[str, tuple[object, object]]:
    pairs = {key: pair for key, pair in (row | row.get("fields", {})).items() if isinstance(pair, dict)}
    if "effect" in row:
        pairs["outcome"] = row
    return {
        key: (pair["before"], pair["after"])
        for key, pair in pairs.items()
        if pair.keys() >= {"before", "after"} and pair["before"] != pair["after"]
    }


def _changes(body: Row, cluster: str) -> Iterator[Change]:
    if totals := _pairs(body["capacity"]):
        yield Change(kind="capacity", name=cluster, change="changed", fields=totals, detail=None)
    for part, (kind, key) in _PARTS.items():
        for row in body.get(part) or ():
            yield Change(
                kind=kind,
                name=row[key],
                change=row.get("change") or row.get("effect") or "changed",
                fields=_pairs(row),
                detail=", ".join(row[name] for name in _DETAILS if row.get(name)) or None,
            )


def diff(result: Result) -> Diff:
    changes = tuple(_changes(result.body, result.snapshot["cluster"]))
    return Diff(changes=changes, caveats=tuple(map(reworded, result.caveats)))
