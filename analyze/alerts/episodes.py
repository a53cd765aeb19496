"""Runs one alert's SQL over a cluster's snapshots, and joins its rows into stretches of time."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta

import polars as pl
from polars import col

from nodetop.analyze.alerts.rules import Rule
from nodetop.analyze.history import trend_time
from nodetop.analyze.sources.history import History
from nodetop.analyze.sql import statements
from nodetop.errors import UsageError

_INSTANT = pl.Datetime("us", "UTC")
_SNAPSHOTS = """
select snapshot_id, captured_at from snapshots
anti join (from gaps where cause in ('failed', 'damaged') and list_contains($1::varchar[], fact)) using (snapshot_id)
order by captured_at
"""


@dataclass(frozen=True)
class Episode:
    """`until` is the first snapshot without the condition, and None while it lasts."""

    subject: str
    since: datetime
    until: datetime | None
    detail: str
    held: timedelta  # How long it was seen to hold.


def _rows(history: History, rule: Rule, now: datetime) -> pl.DataFrame:
    offered = rule.thresholds | {"now": now, "window_seconds": rule.window.total_seconds()}
    named = set(re.findall(r"\$(\w+)", re.sub("--.*", "", rule.sql).lower()))
    rows = statements.frame(history, rule.sql, {k: v for k, v in offered.items() if k.lower() in named})
    rows.columns = [name.lower() for name in rows.columns]
    if "subject" not in rows.columns or not (
        "snapshot_id" in rows.columns or {"since", "until"} <= {*rows.columns}
    ):
        raise UsageError("it must give the columns snapshot_id and subject, and may give detail")
    if "detail" not in rows.columns:
        rows = rows.with_columns(detail=pl.lit(rule.comment))
    return rows.with_columns(col("subject", "detail").cast(pl.String).fill_null(""))


def _joined(rows: pl.DataFrame, seen: pl.DataFrame) -> pl.DataFrame:
    """Snapshots in a row make one episode, which has the detail of its last."""
    seen = seen.with_columns(col("captured_at").cast(_INSTANT), position=pl.int_range(pl.len()))
    held = rows.select("snapshot_id", "subject", "detail").join(
        seen.with_columns(next_at=col("captured_at").shift(-1)), on="snapshot_id"
    )
    is_first = (col("position").diff() > 1) | (col("subject") != col("subject").shift())
    return (
        held.sort("subject", "position", "detail")
        .group_by(is_first.fill_null(True).cum_sum().alias("episode"), maintain_order=True)
        .agg(
            col("subject", "detail").last(),
            since=col("captured_at").first(),
            until=col("next_at").last(),
            held=col("captured_at").last() - col("captured_at").first(),
        )
        .drop("episode")
    )


def episodes(history: History, rule: Rule, now: datetime) -> tuple[list[Episode], list[datetime]]:
    """In order of time, however short; and when each snapshot that the rule could judge was taken."""
    seen = trend_time.frame(history.database, _SNAPSHOTS, [rule.needs])
    try:
        rows = _rows(history, rule, now)
        if "snapshot_id" in rows.columns:
            rows = _joined(rows, seen)
        else:
            rows = rows.select("subject", "detail", col("since", "until").cast(_INSTANT)).drop_nulls("since")
            rows = rows.with_columns(held=col("until").fill_null(pl.lit(now, _INSTANT)) - col("since"))
    except pl.exceptions.PolarsError as error:
        raise UsageError(f"a column has the wrong type: {str(error).splitlines()[0]}") from None
    return [Episode(**row) for row in rows.sort("since").iter_rows(named=True)], seen["captured_at"].to_list()
