"""Quantiles of the waits of the past jobs whose situation was most like a question's, within one pool.

The examples are the jobs that started, in that order. A question sees only the first `known` of them.
"""

import polars as pl
from polars import col

from nodetop.analyze.forecast import weights
from nodetop.analyze.forecast.features import log_minutes

MEMORY = 3000  # How many of its last known examples a question sees.
NEAREST = 80
_AT_ONCE = 250
# Each figure is the mean of three quantiles, which steadies it.
_MEDIAN, _BOUND = (0.4, 0.5, 0.6), (0.82, 0.9, 0.96)
# The bound is wider where even the nearest examples are far.
_WIDENING = 0.15
_SQUARE = col("position").arr.dot(col("position"))


def _adjusted(wait: pl.Expr, own_level: pl.Expr, asked_level: pl.Expr) -> pl.Expr:
    """An example's wait, scaled for how much harder the question's situation is than its own was."""
    return wait * (asked_level - own_level).exp()


def _distances(point: pl.Series, user: str, first: int, count: int) -> pl.Expr:
    return col(user).slice(first, count) - col("doubled").slice(first, count).arr.dot(pl.lit(point))


def _nearest(asked: pl.DataFrame, examples: pl.DataFrame, most: int) -> pl.DataFrame:
    """One row for each question and near example: its `place` among them, and its squared `distance`.

    Each question is a column of distances, which is several times quicker than a join. They are |a|² - 2ab + |b|².
    """
    depth = max(min(MEMORY, asked.select(col("known").max()).item()), 1)
    seen = examples.select("own", doubled=col("position") + col("position"), square=_SQUARE)
    seen = pl.concat([seen.clear(depth), seen], rechunk=True)
    newer = pl.int_range(depth - 1, -1, -1, dtype=pl.Int32)
    staleness = pl.select(((newer / 50).log1p() * weights.STALENESS).cast(pl.Float32)).to_series()
    found = []
    for batch in asked.iter_slices(_AT_ONCE):
        users = {str(own): own for own in batch["own"]}
        start, end = batch.select(col("known").min().alias("start"), col("known").max()).row(0)
        penalty = pl.lit(weights.OTHER_USER, pl.Float32)
        window = seen[start : end + depth].with_columns(
            **{name: col("square") + (col("own") != own) * penalty for name, own in users.items()}
        )
        points = batch["position"]
        columns = window.select(
            _distances(points[row : row + 1], str(own), known - start, depth).alias(str(row))
            for row, (own, known) in enumerate(batch.select("own", "known").iter_rows())
        )
        # The distance and the example's age share one integer, which also breaks ties.
        packed = ((pl.all() + staleness) * 1000).cast(pl.Int64) * 4096 + newer
        best = columns.select(packed.bottom_k(most)).unpivot(variable_name="row", value_name="packed")
        owners = batch.select("question", "known", square=_SQUARE)
        found.append(best.hstack(owners[best["row"].cast(pl.Int32)]).drop_nulls("packed"))
    return pl.concat(found).select(
        "question",
        place=col("known") - 1 - col("packed") % 4096,
        distance=(col("packed") // 4096 / 1000 + col("square")).clip(0, None),
    )


def quantiles(asked: pl.DataFrame, examples: pl.DataFrame) -> pl.DataFrame:
    """For each question with any example: `median` and `bound` in log minutes, and how many `neighbours`.

    A job that has `waited` already learns only from those that waited longer, and is told what remains.
    """
    near = _nearest(asked, examples, MEMORY if (asked["waited"] > 0).any() else NEAREST)
    pairs = (
        near.with_columns(examples["wait"][near["place"]], own_level=examples["level"][near["place"]])
        .join(asked.select("question", "level", "waited"), on="question")
        .with_columns(wait=_adjusted(col("wait"), col("own_level"), col("level")) - col("waited"))
        .filter(col("wait") >= 0)
        .sort("question", "distance", "place")
        .filter(pl.int_range(pl.len()).over("question") < NEAREST)
        .with_columns(
            weight=(1 + col("distance")) ** -2, sixth=col("distance").head(6).last().over("question")
        )
        .sort("question", "wait", "place")
        .with_columns(share=(col("weight").cum_sum() / col("weight").sum()).over("question"))
    )

    def at(shares: tuple[float, ...]) -> pl.Expr:
        return pl.mean_horizontal(log_minutes(col("wait").filter(col("share") >= s).first()) for s in shares)

    return pairs.group_by("question").agg(
        median=at(_MEDIAN), bound=at(_BOUND) + _WIDENING * col("sixth").first().log1p(), neighbours=pl.len()
    )
