"""The limits of a trend: how full each was, and when its amount changed."""

from collections.abc import Collection, Sequence

import polars as pl
from polars import col

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import trend_time
from nodetop.analyze.history.trend_series import Timeline
from nodetop.collect.record import Row
from nodetop.queries import catalog

LIMITS = 8
_FIGURES = ("fraction", "headroom", "capacity", "full_share")


def own(last: Analysis, queue: str, holding: Sequence[Row]) -> set[str]:
    """The ids of a queue's limits: those that are set on it, and those that held its jobs."""
    return {row["limit_id"] for row in (*last.rows(catalog.select("trend/own_limits"), [queue]), *holding)}


def _changes(use: pl.DataFrame, spans: pl.DataFrame) -> list[Row]:
    """Each is dated by the first snapshot that counted usage against the new amount."""
    dated = use.join(spans.select("snapshot_id", "start"), on="snapshot_id").sort("start")
    steps = dated.select("start", before=col("capacity").shift(), after="capacity")
    return [
        {"at": trend_time.instant(start), "before": before, "after": after}
        for start, before, after in steps.filter(col("before") != col("after")).iter_rows()
    ]


def limits(
    timeline: Timeline, spans: pl.DataFrame, queue: str | None, only: Collection[str] | None, show_all: bool
) -> Row:
    """A site can have a limit for each user, so only the tightest and some that changed are followed."""
    database = timeline.history.database
    ranked = database.rows(catalog.select("trend/ranked_limits"), [queue])
    ranked = [row for row in ranked if only is None or row["limit_id"] in only]
    changed = [row for row in ranked[LIMITS:] if row["has_changed"]]
    chosen = ranked if show_all else ranked[:LIMITS] + changed[:LIMITS]
    found: list[Row] = []
    query = catalog.select("trend/limit_use")
    for start in range(0, len(chosen), 2 * LIMITS):
        labels = {row["limit_id"]: row for row in chosen[start : start + 2 * LIMITS]}
        altered = [limit_id for limit_id, row in labels.items() if row.pop("has_changed")]
        use = trend_time.frame(database, query, [queue, altered]) if altered else pl.DataFrame()
        for row in timeline.grouped(query, ["limit_id"], _FIGURES, parameters=[queue, list(labels)]):
            limit_id = row["limit_id"]
            changes = _changes(use.filter(limit_id=limit_id), spans) if limit_id in altered else []
            full_seconds = round(row["mean"]["full_share"] * row["observed_seconds"])
            found.append(labels[limit_id] | row | {"changes": changes, "full_seconds": full_seconds})
    found.sort(key=lambda limit: (-limit["full_seconds"], -limit["peak"]["fraction"]))
    return {"limits": found, "limits_not_shown": len(ranked) - len(chosen)}
