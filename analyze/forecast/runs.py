"""Job runs in the form that the forecast reads: whole seconds since 1970, in order, with one size."""

import polars as pl

from nodetop.collect.runs.reading import StoredRuns

COLUMNS = (
    "job_id user_name queue node_count cpus accelerators walltime_seconds"
    " submitted_at eligible_at started_at ended_at"
).split()
# A queue's jobs with GPUs and those without wait for different things, so each is a pool of its own.
POOL = ["queue", "uses_gpus"]
_WEEK = 7 * 86400


def request_columns() -> dict[str, pl.Expr]:
    """A job's size is its GPUs if it has any, and else its CPUs. No time limit counts as a week."""
    amounts = (pl.col(name) for name in ("accelerators", "cpus", "node_count"))
    size = pl.coalesce(*(pl.when(amount > 0).then(amount.cast(pl.Float64)) for amount in amounts), 1)
    walltime = pl.when(pl.col("walltime_seconds") > 0).then("walltime_seconds").otherwise(_WEEK)
    return {
        "user": pl.col("user_name").fill_null(""),
        "queue": pl.col("queue").fill_null("").str.replace(",.*", ""),
        "uses_gpus": pl.col("accelerators").fill_null(0) > 0,
        "size": size.clip(1, 2**24).ceil().cast(pl.Int64),
        "walltime": walltime.clip(1, 52 * _WEEK).cast(pl.Int64),
    }


def prepared(job_runs: pl.DataFrame, *kept: str) -> pl.DataFrame:
    """`job_runs` has COLUMNS, and may have `job_count` where a row stands for several waiting tasks."""
    submitted, eligible, started, ended = (
        pl.col(f"{event}_at").dt.epoch("s") for event in ("submitted", "eligible", "started", "ended")
    )
    started = pl.when(started.is_not_null()).then(pl.max_horizontal(started, submitted))
    ended = pl.when(ended.is_not_null()).then(pl.max_horizontal(ended, started, submitted))
    return job_runs.select(
        "job_id",
        *kept,
        **request_columns(),
        tasks=pl.col("job_count") if "job_count" in job_runs.columns else pl.lit(1, pl.Int64),
        submitted=submitted,
        eligible=pl.min_horizontal(pl.max_horizontal(eligible, submitted), started, ended),
        started=started,
        ended=ended,
    ).sort("submitted", maintain_order=True)


def stored(runs: StoredRuns) -> pl.DataFrame:
    """Some logs do not say when a cancelled job left the queue. It is left out, or it would wait for ever."""
    is_timed = pl.col("started_at").is_not_null() | pl.col("ended_at").is_not_null()
    kept = runs.scan().filter(is_timed | pl.col("state").is_in(["unknown", "running"]))
    return kept.select(*COLUMNS, "accelerator_model").collect()
