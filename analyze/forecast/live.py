"""Forecasts at a snapshot's instant, from the runs that had ended by then and the snapshot's own jobs."""

from collections.abc import Sequence
from dataclasses import asdict

import polars as pl
from polars import col

from nodetop.analyze.analysis import Query
from nodetop.analyze.forecast import model, runs
from nodetop.analyze.forecast.asked import LEAST_STARTS, MOST_QUEUES, Asked
from nodetop.analyze.forecast.runs import POOL
from nodetop.collect.record import Row
from nodetop.collect.runs.reading import StoredRuns
from nodetop.queries import catalog

_LEAST_NEIGHBOURS = 5
_FIELDS = ("wait_p50_seconds", "wait_p90_seconds", "sample_size", "backtest_coverage")
_REQUEST = {"queue": pl.String, "user_name": pl.String, "joined": pl.Int64}
_REQUEST |= dict.fromkeys(("node_count", "cpus", "accelerators", "walltime_seconds"), pl.Float64)


def _unfinished(query: Query, queues: list[str]) -> pl.DataFrame:
    """As plain rows, since importing Arrow would cost more than it saves."""
    rows = query(catalog.select("forecast/unfinished_jobs"), {"queues": queues})
    numbers = dict.fromkeys("node_count cpus accelerators walltime_seconds".split(), pl.Float64)
    whole = dict.fromkeys(("job_count", "submitted_at", "eligible_at", "started_at"), pl.Int64)
    jobs = pl.DataFrame(rows, dict.fromkeys(("job_id", "user_name", "queue"), pl.String) | numbers | whole)
    timed = jobs.with_columns(pl.from_epoch(col("submitted_at", "eligible_at", "started_at")))
    return runs.prepared(timed.with_columns(ended_at=pl.lit(None, pl.Datetime)))


def _ended(stored: StoredRuns, pools: pl.DataFrame) -> pl.DataFrame:
    is_known = col("queue").is_in(pools["queue"].unique().to_list()), col("ended_at") <= stored.until
    ended = (
        stored.scan().filter(is_known).select(*runs.COLUMNS, uses_gpus=runs.request_columns()["uses_gpus"])
    )
    return ended.join(pools.lazy(), on=POOL, how="semi", maintain_order="left").collect()


def _passed_over(ended: pl.DataFrame) -> pl.DataFrame:
    """Each pool takes time, so only those whose last jobs waited least get a forecast."""
    wait = (col("started_at") - col("eligible_at")).drop_nulls().tail(200)
    lately = ended.group_by(POOL).agg(wait=wait.median(), starts=wait.len())
    return lately.filter(col("starts") >= LEAST_STARTS).sort("wait", *POOL).slice(MOST_QUEUES).select(POOL)


def _known_runs(query: Query, ended: pl.DataFrame, pools: pl.DataFrame) -> pl.DataFrame:
    oldest = col("started_at").top_k(model.HISTORY).min()
    kept = ended.group_by(POOL).agg(oldest=oldest).join(pools, on=POOL, how="semi")
    recent = ended.join(kept, on=POOL, maintain_order="left").filter(col("ended_at") >= col("oldest"))
    unfinished = _unfinished(query, pools["queue"].to_list()).join(
        pools, on=POOL, how="semi", maintain_order="left"
    )
    both = pl.concat([runs.prepared(recent), unfinished], how="vertical_relaxed")
    return both.sort("submitted", maintain_order=True)


def _questions(asked: pl.DataFrame, known: pl.DataFrame, now: int) -> pl.DataFrame:
    """Two for each: one that takes into account that it has not started at once, and one that does not."""
    wait = col("started") - col("eligible")
    # The longest that a start "at once" takes here.
    prompt = (5 + 3 * wait.quantile(0.1)).clip(None, 60).cast(pl.Int64)
    pools = known.drop_nulls("started").group_by(POOL).agg(prompt=prompt, starts=pl.len())
    timed = asked.join(pools.filter(col("starts") >= LEAST_STARTS), on=POOL).with_columns(
        at=col("joined").fill_null(now).clip(None, now), asked_at=now
    )
    timed = timed.with_columns(age=now - col("at"))
    return pl.concat(
        [
            timed.with_columns(question=2 * col("number"), waited=pl.max_horizontal("age", "prompt")),
            timed.filter(col("age") < col("prompt")).with_columns(
                question=2 * col("number") + 1, waited="age"
            ),
        ]
    )


def forecasts(query: Query, stored: StoredRuns, wanted: Sequence[Asked]) -> list[Row | str]:
    """For each, its forecast or why there is none."""
    asked = pl.DataFrame(map(asdict, wanted), _REQUEST).select(
        "joined", number=pl.int_range(pl.len()), **runs.request_columns()
    )
    pools = asked.select(POOL).unique()
    ended = _ended(stored, pools)
    passed = _passed_over(ended)
    known = _known_runs(query, ended, pools.join(passed, on=POOL, how="anti"))
    questions = _questions(asked, known, int(stored.until.timestamp()) + 1)
    found: list[Row | str] = ["few"] * len(wanted)
    for number in asked.join(passed, on=POOL)["number"]:
        found[number] = "passed over"
    if not len(questions):
        return found
    answers = questions.join(model.forecast(questions, known), on="question").sort(
        "question", descending=True
    )
    for number in questions["number"]:
        found[number] = "overdue"
    remaining = col("wait_p50_seconds", "wait_p90_seconds") + col("waited") - col("age")
    for row in answers.filter(col("neighbours") >= _LEAST_NEIGHBOURS).with_columns(remaining).to_dicts():
        found[row["number"]] = {name: row[name] for name in _FIELDS}
    return found
