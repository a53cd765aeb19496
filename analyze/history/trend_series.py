"""The mean, the peak and the series over time of any figure of the snapshots."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from nodetop.analyze.history import trend_time
from nodetop.analyze.history.trend_time import mean
from nodetop.analyze.sources.history import History
from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.collect.store.results import CATCHING_UP

_BY_BUCKET = """
select {keys}, s.bucket, {figures}
from ({query}) as f inner join _slices as s using (snapshot_id) where {counted} group by all
"""
_FIGURE = """
coalesce(sum(f.{name} * s.seconds), 0) as {name}, max(f.{name}) as "{name}:peak",
sum(if(f.{name} is null, 0, s.seconds)) as "{name}:known"
"""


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

    @cached_property
    def _database(self) -> Database:
        """The history's, with the slices as a table."""
        database = self.history.database
        columns = self.slices.select("snapshot_id", "bucket", "seconds", "is_read", "has_jobs")
        duck.load_arrow(database.connection, "_slices", columns.to_arrow())
        return database

    def grouped(
        self,
        query: str,
        keys: Sequence[str],
        names: Sequence[str],
        zero_when: str | None = None,
        parameters: Sequence[object] = (),
    ) -> list[Row]:
        """A row for each group of a query. Where the column `zero_when` holds, no row means zero."""
        sums = _BY_BUCKET.format(
            keys=", ".join(keys),
            figures=", ".join(_FIGURE.format(name=name) for name in names),
            query=query,
            counted=zero_when or "true",
        )
        buckets = trend_time.frame(self._database, sums, parameters)
        whole = self.slices.filter(zero_when or True).group_by("bucket").agg(pl.col("seconds").sum())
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
