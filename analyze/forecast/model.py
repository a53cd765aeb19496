"""The forecast. The live answer and the backtest both come through `_Pool.forecast`."""

from collections.abc import Iterator

import polars as pl
from polars import col

from nodetop.analyze.forecast import features, neighbours, weights
from nodetop.analyze.forecast.neighbours import MEMORY

# A forecast is checked on this many past jobs, spread over up to five times as many of the pool's last starts.
_TESTED, _WIDEST_STRIDE, _LEAST_TESTED = 100, 5, 15
HISTORY = MEMORY + _TESTED * _WIDEST_STRIDE  # How many of a pool's last starts bear on a forecast.
_STRETCH_BETWEEN = 0.85, 1.5
_AT_ONCE = 10_000
_FIRST_BOUND = features.log_minutes(pl.lit(3600))  # With no example at all.


def _seconds(log_minutes: pl.Expr) -> pl.Expr:
    return 60 * (log_minutes.clip(0, 16).exp() - 1)


class _Pool:
    """One pool's jobs that started, each described as it was submitted."""

    def __init__(self, described: pl.DataFrame) -> None:
        self.examples = described.sort("started", maintain_order=True).with_columns(
            question=pl.int_range(pl.len()),
            waited=0,
            wait=col("started") - col("eligible"),
            position=weights.POSITION,
            level=weights.LEVEL,
        )
        seen = col(*weights.FEATURES)
        self._ranges = self.examples.select(
            seen.rolling_min(MEMORY, min_samples=1).name.prefix("least_"),
            seen.rolling_max(MEMORY, min_samples=1).name.prefix("most_"),
        )
        self._past = self.examples.select("question").clear()

    def _known(self, asked: pl.DataFrame) -> pl.Series:
        """How many jobs had started before each question was asked."""
        return self.examples["started"].search_sorted(asked["asked_at"], "left").cast(pl.Int64).alias("known")

    def _quantiles(self, asked: pl.DataFrame) -> pl.DataFrame:
        """A feature is held to the range that the pool has seen, as there is no evidence beyond that."""
        asked = asked.with_columns(self._known(asked)).sort("known")
        ranges = self._ranges[(asked["known"] - 1).clip(0, None)]
        held = asked.hstack(ranges).with_columns(
            col(name).clip(f"least_{name}", f"most_{name}") for name in weights.FEATURES
        )
        placed = held.select(
            "question", "known", "own", "waited", position=weights.POSITION, level=weights.LEVEL
        )
        found = neighbours.quantiles(placed, self.examples)
        return (
            asked.select("question", "known")
            .join(found, on="question", how="left")
            .with_columns(col("median", "neighbours").fill_null(0), col("bound").fill_null(_FIRST_BOUND))
        )

    def past(self, places: pl.Series) -> pl.DataFrame:
        """The quantiles that these examples would have been given. Each is worked out once."""
        new = places.filter(~places.is_in(self._past["question"].implode())).unique()
        if len(new):
            self._past = pl.concat([self._past, self._quantiles(self.examples[new])], how="diagonal_relaxed")
        return self._past.filter(col("question").is_in(places.implode()))

    def _record(self, known: pl.Series) -> pl.DataFrame:
        """For each count of examples: how often the bound held lately, and the stretch that makes that 9 in 10."""
        stride = (col("known") // _TESTED).clip(1, _WIDEST_STRIDE)
        places = pl.int_ranges(
            col("known") - 1, (col("known") - 1 - stride * _TESTED).clip(-1, None), -stride
        )
        tests = known.unique().to_frame().with_columns(question=places).explode("question")
        past = self.past(tests["question"].fill_null(0))
        real = features.log_minutes(pl.lit(self.examples["wait"][past["question"]]))
        needed = (real - col("median") - 1e-6) / (col("bound") - col("median")).clip(0.01, None)
        tested = past.with_columns(needed=needed).filter(col("neighbours") > 0).select("question", "needed")
        is_enough = pl.when(pl.len() >= _LEAST_TESTED)
        stretch = col("needed").quantile(0.9, "higher").clip(*_STRETCH_BETWEEN)
        # A wider bound gets no credit for covering the very jobs that widened it.
        return (
            tests.join(tested, on="question")
            .group_by("known")
            .agg(
                coverage=is_enough.then((col("needed") <= stretch.clip(None, 1)).mean()),
                stretch=is_enough.then(stretch),
            )
        )

    def forecast(self, asked: pl.DataFrame, *, is_past: bool = False) -> pl.DataFrame:
        found = self.past(asked["question"]) if is_past else self._quantiles(asked)
        bound = col("median") + col("stretch").fill_null(1) * (col("bound") - col("median"))
        return found.join(self._record(found["known"]), on="known", how="left").select(
            "question",
            "neighbours",
            wait_p50_seconds=_seconds(col("median")).round().cast(pl.Int64),
            wait_p90_seconds=_seconds(bound).ceil().cast(pl.Int64),
            sample_size=col("known").clip(None, MEMORY),
            backtest_coverage=col("coverage").round(2),
        )


def _started(runs: pl.DataFrame) -> pl.DataFrame:
    return runs.drop_nulls("started").with_columns(at="submitted", asked_at="submitted")


def forecast(questions: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """One row for each `question` whose pool has examples.

    A question is a request that joined its queue `at` some instant, and is `asked_at` a later one or the same.
    It has not started within `waited` seconds, and the forecast is of the wait beyond that.
    """
    runs = features.with_groups(runs)
    both = pl.concat([_started(runs), features.with_groups(questions)], how="diagonal_relaxed")
    found = []
    for part in both.hstack(features.describe(both, runs)).partition_by("pool"):
        examples, asked = part.drop_nulls("started"), part.drop_nulls("question")
        if len(examples) and len(asked):
            found.append(_Pool(examples).forecast(asked))
    return pl.concat(found) if found else pl.DataFrame()


def backtest(runs: pl.DataFrame, since: float = 0) -> Iterator[pl.DataFrame]:
    """In batches, each job that started from `since` on, with the forecast that it would have been given."""
    for part in features.with_groups(runs).partition_by("pool"):
        examples = _started(part)
        if len(examples):
            pool = _Pool(examples.hstack(features.describe(examples, part)))
            for asked in pool.examples.filter(col("started") >= since).iter_slices(_AT_ONCE):
                jobs = asked.select("question", "wait", *runs.columns)
                yield jobs.join(pool.forecast(asked, is_past=True), on="question", maintain_order="left")
