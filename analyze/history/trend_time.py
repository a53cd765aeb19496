"""Means over time. A snapshot weighs as much as the time that it stands for, and a gap weighs nothing."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta, tzinfo

import polars as pl

from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.errors import UsageError

HOUR, DAY = 3600, 86400
MOST_POINTS = 20_000
_STEPS = (
    1,
    5,
    15,
    60,
    300,
    900,
    1800,
    *(HOUR * n for n in (1, 2, 3, 4, 6, 8, 12)),
    *(DAY * n for n in (1, 2, 4, 7, 14)),
)


def frame(database: Database, query: str, parameters: Sequence[object] = ()) -> pl.DataFrame:
    return pl.DataFrame(database.arrow(query, parameters))


def instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(round(seconds), UTC)


def bounds(spans: pl.DataFrame) -> tuple[float, float]:
    """`spans` has a row for each snapshot, in order, with `start` (since the epoch) and `seconds`."""
    return spans["start"][0], spans["start"][-1] + max(spans["seconds"][-1], 1e-3)


def choose_step(spans: pl.DataFrame, points: int, usual_seconds: float) -> int:
    """The shortest round step that gives at most `points`, and no finer than the snapshots."""
    first, last = bounds(spans)
    least = max((last - first) / max(points - 2, 1), usual_seconds * 0.9)
    return next((step for step in _STEPS if step >= least), -int(-least // (7 * DAY)) * 7 * DAY)


def edges(spans: pl.DataFrame, step: int, zone: tzinfo) -> list[float]:
    """Where each bucket starts, and where the last ends. They count from a local midnight."""
    first, last = bounds(spans)
    if (last - first) / step > MOST_POINTS and step < HOUR:
        raise UsageError(f"that step gives more than {MOST_POINTS:,} points; try a longer --step")
    midnight = datetime.fromtimestamp(first, zone).replace(hour=0, minute=0, second=0, microsecond=0)

    def edge(count: int) -> float:
        # Whole days follow the wall clock through a change of daylight saving.
        return (
            (midnight + timedelta(seconds=count * step)).timestamp()
            if step % DAY == 0
            else midnight.timestamp() + count * step
        )

    count = 0 if step % DAY == 0 else int((first - midnight.timestamp()) // step)
    found = [edge(count)]
    while found[-1] < last:
        found.append(edge(count + len(found)))
    return found


def sliced(spans: pl.DataFrame, at: Sequence[float]) -> pl.DataFrame:
    """Each row once for every bucket that it reaches into, with `bucket`, and its `seconds` there."""
    cuts = pl.Series(at, dtype=pl.Float64)
    spans = spans.with_columns(end=pl.col("start") + pl.col("seconds")).filter(pl.col("seconds") > 0)
    first = cuts.search_sorted(spans["start"], side="right").cast(pl.Int64) - 1
    after = cuts.search_sorted(spans["end"], side="left").cast(pl.Int64)
    parts = spans.with_columns(bucket=pl.int_ranges(first, after)).explode("bucket").drop_nulls("bucket")
    opens, closes = cuts.gather(parts["bucket"]), cuts.gather(parts["bucket"] + 1)
    return parts.with_columns(
        seconds=pl.min_horizontal("end", closes) - pl.max_horizontal("start", opens)
    ).drop("end")


def by_local_hour(spans: pl.DataFrame, zone: tzinfo) -> pl.DataFrame:
    """The rows cut at each full hour, with `weekday` (Monday is 0) and `hour`."""
    at = edges(spans, HOUR, zone)
    moments = [datetime.fromtimestamp(edge, zone) for edge in at]
    parts = sliced(spans, at)
    return parts.with_columns(
        weekday=pl.Series([moment.weekday() for moment in moments]).gather(parts["bucket"]),
        hour=pl.Series([moment.hour for moment in moments]).gather(parts["bucket"]),
    )


def mean(name: str) -> pl.Expr:
    """Weighted by `seconds`, over the rows where the value is known; null if there are none."""
    known = pl.col("seconds").filter(pl.col(name).is_not_null()).sum()
    return pl.when(known > 0).then((pl.col(name) * pl.col("seconds")).sum() / known).alias(name)


def median(rows: pl.DataFrame, name: str) -> float | None:
    """Weighted by `seconds`."""
    ordered = rows.drop_nulls(name).sort(name)
    past = ordered.filter(pl.col("seconds").cum_sum() >= pl.col("seconds").sum() / 2)
    return past[name][0] if len(past) else None


def stretches(spans: pl.DataFrame, condition: pl.Expr, **figures: pl.Expr) -> Iterator[Row]:
    """Each unbroken run of rows where the condition holds. `gap_seconds` after a row breaks a run."""
    holds = condition.fill_null(False)
    is_first = holds.ne_missing(holds.shift()) | (pl.col("gap_seconds").shift(fill_value=0) > 0)
    runs = (
        spans.with_columns(run=is_first.cum_sum(), holds=holds)
        .filter("holds")
        .group_by("run", maintain_order=True)
    )
    for run in (
        runs.agg(pl.col("start").first(), pl.col("seconds").sum(), **figures)
        .drop("run")
        .iter_rows(named=True)
    ):
        yield stretch(run.pop("start"), run.pop("seconds")) | run


def stretch(start: float, seconds: float) -> Row:
    return {"from": instant(start), "to": instant(start + seconds), "seconds": round(seconds)}


def coverage(spans: pl.DataFrame) -> Row:
    """How much of the period was seen. `is_read` says whether a snapshot shows the cluster."""
    missed = spans.filter(pl.col("gap_seconds") > 0).select(
        pl.col("start") + pl.col("seconds"), "gap_seconds"
    )
    gaps = [stretch(*row) | {"cause": "not collected"} for row in missed.iter_rows()]
    gaps += [run | {"cause": "not readable"} for run in stretches(spans, ~pl.col("is_read"))]
    first, last = bounds(spans)
    observed = float(spans.filter("is_read")["seconds"].sum())
    return {
        "snapshots_read": spans["is_read"].sum(),
        "usual_interval_seconds": round(spans.select(pl.col("usual_seconds").median()).item()),
        "observed_seconds": round(observed),
        "coverage": round(min(observed / (last - first), 1), 4),
        "gaps": sorted(gaps, key=lambda gap: gap["from"]),
    }
