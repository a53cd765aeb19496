"""`waits`: past waits by queue, size and GPU model, and how well the forecast would have done on them."""

from collections.abc import Sequence
from datetime import UTC, datetime

import polars as pl
from polars import col

from nodetop.analyze.forecast import model, runs
from nodetop.analyze.forecast.past import HOW_TO_FILL, SIMULATED
from nodetop.analyze.forecast.runs import POOL
from nodetop.analyze.history import trend_period
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row
from nodetop.collect.runs.reading import StoredRuns
from nodetop.errors import SourceError, UsageError, near
from nodetop.result import Result

_MOST_TESTED = 3000  # Unless the whole backtest is asked for.
_SIZES = {True: (1, 2, 4, 8, 32, 128), False: (1, 8, 64, 512, 4096)}  # With GPUs, and without.
_WAIT = col("started") - col("eligible")
_FIGURES = {
    "jobs": pl.len(),
    "wait_p50_seconds": _WAIT.quantile(0.5, "linear").round().cast(pl.Int64),
    "wait_p90_seconds": _WAIT.quantile(0.9, "linear").round().cast(pl.Int64),
    "longest_wait_seconds": _WAIT.max(),
}
_SCORES = {
    "tested": pl.len(),
    "backtest_coverage": (col("wait") <= col("wait_p90_seconds")).mean().round(3),
    "median_error_seconds": (col("wait") - col("wait_p50_seconds")).abs().median().round().cast(pl.Int64),
}


def _the_runs(history: History) -> StoredRuns:
    held = [stored for stored in history.runs if stored.ledger.months or stored.ledger.is_damaged]
    if len(held) > 1:
        names = ", ".join(stored.cluster for stored in held[:12])
        raise UsageError(f"the store has several clusters; choose one with --cluster: {names}")
    if not held:
        raise SourceError(f"there are no job runs here; {HOW_TO_FILL}; `nodetop import` takes a job log")
    return held[0]


def _size() -> dict[str, pl.Expr]:
    """The range that a job's size is in. The last has no upper end."""
    least, most = pl.lit(1), pl.lit(None, pl.Int64)
    for uses_gpus, bounds in _SIZES.items():
        for bound, following in zip((0, *bounds), (*bounds, None), strict=True):
            is_above = pl.when(col("uses_gpus") == uses_gpus, col("size") > bound)
            least, most = is_above.then(bound + 1).otherwise(least), is_above.then(following).otherwise(most)
    resource = pl.when("uses_gpus").then(pl.lit("accelerators")).otherwise(pl.lit("cpus"))
    return {"resource": resource, "least": least, "most": most}


def _models(history: History) -> dict[str, str]:
    """For the queues that have one model: accounting names it only where a job asked for it."""
    if not any(not entry.is_outage for entry in history.entries):
        return {}
    rows = trend_period.newest(history).rows("select queue, accelerator_models from _queue_models")
    models = {row["queue"]: list(row["accelerator_models"] or ()) for row in rows}
    return {queue: names[0] for queue, names in models.items() if len(names) == 1}


def _backtest(known: pl.DataFrame, since: int) -> pl.DataFrame:
    """Runs that ended long before `since` bear on nothing, and are left out."""
    earlier = col("started").filter(col("started") < since).top_k(model.HISTORY).min().over(POOL)
    needed = known.filter((col("ended") >= earlier).fill_null(True))
    return pl.concat(model.backtest(needed, since))


def _grouped(started: pl.DataFrame, tested: pl.DataFrame, *keys: str) -> list[Row]:
    scores = tested.group_by(keys).agg(**_SCORES)
    figures = started.group_by(keys).agg(**_FIGURES).join(scores, on=keys, how="left", nulls_equal=True)
    return figures.with_columns(col("tested").fill_null(0)).sort(keys, nulls_last=True).to_dicts()


def by_queue_and_size(stored: StoredRuns, queues: Sequence[str] = ()) -> Row | None:
    """The waits of the jobs that started in the range, with no backtest; None if there are none."""
    started = runs.prepared(runs.stored(stored)).filter(
        col("started").is_between(stored.since.timestamp(), stored.until.timestamp()),
        col("queue").is_in(list(queues)) if queues else True,
    )
    if started.is_empty():
        return None
    keys = ["queue", "resource", "least", "most"]
    return {
        "total": started.select(**_FIGURES).to_dicts()[0],
        "queues": started.group_by("queue").agg(**_FIGURES).sort("queue").to_dicts(),
        "sizes": started.with_columns(**_size()).group_by(keys).agg(**_FIGURES).sort(keys).to_dicts(),
    }


def waits(
    history: History,
    queues: Sequence[str] = (),
    *,
    test_all: bool = False,
) -> tuple[Result, pl.DataFrame]:
    """The report on the jobs that started in the history's range, and the forecast for each that was tested."""
    wanted = _the_runs(history)
    stored = StoredRuns(wanted.store, wanted.cluster, None, wanted.until)
    until = stored.until.timestamp()
    known = runs.prepared(runs.stored(stored), "accelerator_model").with_columns(
        pl.when(col(event) <= until).then(event) for event in ("started", "ended")
    )
    names = known["queue"].unique().sort().to_list()
    if unknown := [name for name in queues if name not in names]:
        raise UsageError(f"no past job is in a queue {unknown[0]!r}; {near(unknown[0], names)}")
    by_queue = col("queue").replace_strict(_models(history), default=None, return_dtype=pl.String)
    known = known.filter(col("queue").is_in(list(queues) or names)).with_columns(
        model=pl.coalesce(by_queue, "accelerator_model"), **_size()
    )
    started = known.filter(col("started") >= wanted.since.timestamp())
    if not len(started):
        raise SourceError("; ".join(["no job in the store started in that period", *stored.notes]))
    chosen = started["started"] if test_all else started["started"].top_k(_MOST_TESTED)
    tested = _backtest(known, chosen.sort()[0])
    first, last = started.select(col("started").min().alias("first"), col("started").max()).row(0)
    body = {
        "cluster": stored.cluster,
        "since": datetime.fromtimestamp(first, UTC),
        "until": datetime.fromtimestamp(last, UTC),
        "simulated": history.source.replay == "demo",
        "total": started.select(**_FIGURES).to_dicts()[0],
        "queues": _grouped(started, tested, "queue"),
        "sizes": _grouped(started, tested, "resource", "least", "most"),
        "models": _grouped(started.filter("uses_gpus"), tested.filter("uses_gpus"), "model"),
        "backtest": tested.select(**_SCORES).to_dicts()[0],
    }
    caveats = [SIMULATED] * bool(body["simulated"]) + stored.notes
    # A job that was requeued is given once, for its first run.
    each = tested.sort("submitted", "started", "job_id").unique("job_id", keep="first", maintain_order=True)
    return Result("waits", {}, {}, caveats, body), each.select(
        "job_id", "wait_p50_seconds", "wait_p90_seconds"
    )
