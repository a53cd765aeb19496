"""The mean, the peak and the series over time of any figure of the snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from nodetop.analyze.history import trend_time
from nodetop.analyze.history.trend_time import mean
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row
from nodetop.collect.store.results import CATCHING_UP


def rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


@dataclass
class Timeline:
    """The snapshots that were read, cut into `count` buckets."""

    history: History
    slices: pl.DataFrame
    count: int
    notes: tuple[str, ...] = ()

    def _series(self, buckets: Sequence[int], values: Sequence[float | None]) -> list[float | None]:
        found = dict(zip(buckets, values, strict=True))
        return [rounded(found.get(bucket)) for bucket in range(self.count)]

    def with_later_figures(self) -> "Timeline":
        """For figures that old snapshots have not stored. If many lack them, a few of those stand for the rest."""
        standing = self.history.stand_ins()
        if not standing:
            return self
        kept = (
            e.snapshot_id
            for e in self.history.entries
            if standing.get(e.snapshot_id, e.snapshot_id) == e.snapshot_id
        )
        slices = self.slices.group_by(
            pl.col("snapshot_id").replace(standing), "bucket", "is_read", "has_jobs"
        )
        note = (
            f"the causes of waiting in {len(standing):,} snapshots of another release are estimated from"
            f" {len(set(standing.values()))} of them; {CATCHING_UP}"
        )
        return Timeline(self.history.subset(kept), slices.agg(pl.col("seconds").sum()), self.count, (note,))

    def observed(self) -> list[float | None]:
        seen = self.slices.group_by("bucket").agg(pl.col("seconds").sum().round())
        return [seconds or 0 for seconds in self._series(seen["bucket"].to_list(), seen["seconds"].to_list())]

    def totals(self, names: Sequence[str]) -> Row:
        series = self.slices.group_by("bucket").agg(map(mean, names)).to_dict(as_series=False)
        return {
            "mean": {
                k: rounded(v) for k, v in self.slices.select(map(mean, names)).row(0, named=True).items()
            },
            "least": self.slices.select(pl.col(names).min()).row(0, named=True),
            "peak": self.slices.select(pl.col(names).max()).row(0, named=True),
            "series": {name: self._series(series["bucket"], series[name]) for name in names},
        }

    def grouped(
        self,
        query: str | pl.DataFrame,
        keys: Sequence[str],
        names: Sequence[str],
        zero_when: str | None = None,
        parameters: Sequence[object] = (),
    ) -> list[Row]:
        """A row for each group of a query or a frame. Where the column `zero_when` holds, no row means zero."""
        slices = self.slices.filter(zero_when or True).select("snapshot_id", "bucket", "seconds")
        sums = [(pl.col(name) * pl.col("seconds")).sum().alias(name) for name in names]
        known = [
            (pl.col(name).is_not_null() * pl.col("seconds")).sum().alias(f"{name}:known") for name in names
        ]
        peaks = [pl.col(name).max().alias(f"{name}:peak") for name in names]

        def fold(batch: pl.DataFrame) -> pl.DataFrame:
            joined = batch.lazy().join(slices.lazy(), on="snapshot_id")
            return joined.group_by(*keys, "bucket").agg(*sums, *known, *peaks).collect()

        if isinstance(query, pl.DataFrame):
            parts = fold(query)
        else:
            parts = pl.concat(trend_time.folded(self.history.database, query, parameters, fold))
        buckets = parts.group_by(*keys, "bucket").agg(
            pl.exclude("^.*:peak$").sum(), pl.col("^.*:peak$").max()
        )
        whole = slices.group_by("bucket").agg(pl.col("seconds").sum())
        rows = []
        for key, group in sorted(
            buckets.partition_by(*keys, as_dict=True).items(), key=lambda pair: str(pair[0])
        ):
            if zero_when:
                group = whole.join(group.drop(keys), on="bucket", how="left").fill_null(0)
                group = group.with_columns(pl.col("seconds").alias(f"{name}:known") for name in names)
            rows.append(
                dict(zip(keys, key, strict=True)) | self._figures(group.to_dict(as_series=False), names)
            )
        return rows

    def _figures(self, sums: dict[str, list[float]], names: Sequence[str]) -> Row:
        figures: Row = {
            "observed_seconds": round(sum(sums[f"{names[0]}:known"])),
            "mean": {},
            "peak": {},
            "series": {},
        }
        for name in names:
            known = sums[f"{name}:known"]
            means = [
                total / seconds if seconds else None for total, seconds in zip(sums[name], known, strict=True)
            ]
            figures["mean"][name] = rounded(sum(sums[name]) / sum(known)) if sum(known) else None
            figures["peak"][name] = rounded(
                max((v for v in sums[f"{name}:peak"] if v is not None), default=None)
            )
            figures["series"][name] = self._series([int(bucket) for bucket in sums["bucket"]], means)
        return figures
