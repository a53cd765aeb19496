"""Describes a job's situation at an instant, from what had happened in its pool before that second.

Every look at other jobs goes through `_before`, which keeps the future out.
"""

import math

import polars as pl
from polars import col

from nodetop.analyze.forecast.runs import POOL

_MONTH = 30 * 86400
_JOINED, _STARTED = col("eligible"), col("started")
# A log may have lost a job's start or end, so no job counts as waiting or running for ever.
_LEFT = pl.min_horizontal(pl.coalesce("started", "ended"), _JOINED + 3 * _MONTH)
_ENDED = pl.min_horizontal("ended", _STARTED + col("walltime") + _MONTH)


def log_minutes(seconds: pl.Expr) -> pl.Expr:
    return (seconds.clip(0, None) / 60).log1p()


def with_groups(jobs: pl.DataFrame) -> pl.DataFrame:
    """Keys for the parts of a pool: a user's `own` jobs, their identical ones, and all of a `similar` shape."""
    powers_of_4 = (col("size", "walltime").log(4) + 1e-9).floor()
    parts: dict[str, list[str | pl.Expr]] = {
        "pool": [],
        "own": ["user"],
        "identical": ["user", "size", "walltime"],
        "similar": [powers_of_4],
    }
    return jobs.with_columns(**{group: pl.struct(*POOL, *by).hash() for group, by in parts.items()})


def _before(asked: pl.DataFrame, events: pl.DataFrame, group: str) -> pl.DataFrame:
    """For each question, the last event in its group before its second. Both are in time order."""
    return asked.select("at", group).join_asof(
        events, on="at", by=group, allow_exact_matches=False, check_sortedness=False
    )


def _totals(
    asked: pl.DataFrame, runs: pl.DataFrame, group: str, first: pl.Expr, last: pl.Expr, **amounts: pl.Expr
) -> pl.DataFrame:
    """Sums over the runs that are between their `first` and `last`. Integers, so that no rounding builds up."""
    present = runs.lazy().filter(first < last).select(group, first=first, last=last, **amounts)
    changes = pl.concat(
        [present.select(group, *amounts, at="first"), present.select(group, -col(*amounts), at="last")]
    )
    events = changes.sort("at").with_columns(col(*amounts).cum_sum().over(group))
    return _before(asked, events.collect(), group).fill_null(0)


def _waiting(asked: pl.DataFrame, runs: pl.DataFrame, group: str) -> pl.DataFrame:
    state = _totals(asked, runs, group, _JOINED, _LEFT, jobs=col("tasks"), joined=col("tasks") * _JOINED)
    if group == "own":
        return state.select(waiting=col("jobs").log1p())
    # A job becomes the oldest once all that joined before it have left.
    line = runs.lazy().select(group, oldest=_JOINED, left=_LEFT).sort("oldest")
    turns = line.with_columns(at=pl.max_horizontal("oldest", col("left").cum_max().shift().over(group)))
    oldest = _before(asked, turns.filter(col("at") < col("left")).sort("at").collect(), group)["oldest"]
    anyone = pl.when(col("jobs") > 0)
    return state.with_columns(oldest).select(
        waiting=col("jobs").log1p(),
        oldest_age=anyone.then(log_minutes(col("at") - col("oldest"))),
        mean_age=anyone.then(log_minutes(col("at") - col("joined") / col("jobs"))),
    )


def _starts(asked: pl.DataFrame, started: pl.DataFrame, group: str) -> pl.DataFrame:
    """The last starts in the group. The wait is null where it has had none."""
    recent = col("wait").rolling_mean(5, min_samples=1).over(group)
    events = started.select(group, "at", last="at", recent_wait=recent)
    idle = (col("at") - col("last")).fill_null(_MONTH).clip(None, _MONTH)
    return _before(asked, events, group).select("recent_wait", since_start=log_minutes(idle))


def _room(asked: pl.DataFrame, started: pl.DataFrame) -> pl.DataFrame:
    """The most that the pool has lately had in use stands for its capacity, which no log records."""

    def used(at: pl.DataFrame, until: pl.Expr) -> pl.Series:
        return _totals(at, started, "pool", _STARTED, until, used=col("size"))["used"]

    after_starts = started.select("pool", "at", used(started.select("pool", at=col("at") + 1), _ENDED))
    peaks = after_starts.with_columns(col("used").rolling_max(1000, min_samples=1).over("pool"))
    in_an_hour = pl.min_horizontal(_ENDED, _STARTED + col("walltime") - 3600)
    capacity = pl.max_horizontal(_before(asked, peaks, "pool")["used"], "size")
    free, soon = (capacity - used(asked, until) for until in (_ENDED, in_an_hour))
    return asked.select("size", capacity=capacity, free=free, soon=soon).select(
        now=((col("free").clip(0, None) + 0.5) / col("size")).log().clip(-3, 3),
        in_an_hour=((col("soon").clip(0, None) + 0.5) / col("size")).log().clip(-3, 3),
        fits=col("free") >= col("size"),
        free_share=(col("free") / col("capacity")).clip(0, 1).sqrt(),
    )


def _running(asked: pl.DataFrame, started: pl.DataFrame, group: str) -> pl.DataFrame:
    jobs = _totals(asked, started, group, _STARTED, _ENDED, running=col("tasks"))
    return jobs.select(col("running").log1p())


def describe(questions: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """One row of features for each question, which is a request and an instant `at`. Both come `with_groups`."""
    asked = questions.with_row_index("order").sort("at")
    started = (
        runs.drop_nulls("started")
        .sort("started", maintain_order=True)
        .with_columns(at="started", wait=log_minutes(_STARTED - _JOINED))
    )
    angle = col("at") % 86400 / 86400 * math.tau
    parts = [
        ("job", asked.select(col("size").log(), log_minutes(col("walltime")))),
        ("day", asked.select(cos=angle.cos(), sin=angle.sin())),
        ("room", _room(asked, started)),
        *((group, _running(asked, started, group)) for group in ("own", "similar")),
        *((group, _waiting(asked, runs, group)) for group in ("pool", "own", "identical", "similar")),
        *((group, _starts(asked, started, group)) for group in ("own", "identical", "similar")),
    ]
    features = pl.DataFrame(
        [column.alias(f"{name}_{column.name}") for name, part in parts for column in part]
    )
    recent = col("own_recent_wait", "identical_recent_wait").fill_null(col("similar_recent_wait"))
    return features.with_columns(recent).cast(pl.Float32).fill_null(0)[asked["order"].arg_sort()]
