"""Reads a cluster's runs out of a store. Like every reader, it takes no lock."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.runs import ledger
from nodetop.collect.runs.ledger import Ledger
from nodetop.collect.store import scans
from nodetop.collect.store.layout import RUNS, Store
from nodetop.queries import catalog

if TYPE_CHECKING:
    import polars

_FIRST, _LAST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9000, 1, 1, tzinfo=UTC)


class StoredRuns:
    """The runs that were waiting or running at some instant of a range. Damaged files are left out."""

    def __init__(
        self, store: Store, cluster: str, since: datetime | None = None, until: datetime | None = None
    ) -> None:
        self.store, self.cluster = store, cluster
        self.since, self.until = max(since or _FIRST, _FIRST), min(until or _LAST, _LAST)
        self.damaged: list[str] = []
        self.is_read = False

    @cached_property
    def ledger(self) -> Ledger:
        return ledger.read(self.store, self.cluster)

    def files(self, *, by_size: bool = False, watch: Callable[[Path], None] = lambda _: None) -> list[Path]:
        """A file that a writer has just replaced is not damaged, so a finding must hold twice.

        `watch` is told of each file before it is checked.
        """
        self.ledger, self.is_read = ledger.read(self.store, self.cluster), True
        while True:
            months = {
                ledger.month_file(self.store, self.cluster, name): month
                for name, month in sorted(self.ledger.months.items())
                if month.first <= self.until.timestamp() and month.last >= int(self.since.timestamp())
            }
            for path in months:
                watch(path)
            bad = [path for path in months if not ledger.is_intact(path, months[path], by_size=by_size)]
            if not bad or (again := ledger.read(self.store, self.cluster)) == self.ledger:
                break
            self.ledger = again
        lost = [ledger.path_of(self.store, self.cluster)] if self.ledger.is_damaged else bad
        self.damaged = list(map(str, lost))
        return [path for path in months if path not in bad and path.exists()]

    @property
    def notes(self) -> list[str]:
        """What a report that has read these runs must say."""
        notes = [f"{path} is damaged, so its job runs are left out" for path in self.damaged]
        return notes + self.ledger.notes(self.cluster)

    def frame(self, columns: Sequence[str] | None = None) -> "polars.DataFrame":
        """In order of submission. Naming the columns makes it quicker."""
        return self.scan().select(columns or "*").collect()

    def scan(self) -> "polars.LazyFrame":
        import polars as pl

        types = {"varchar": pl.String(), "integer": pl.Int32(), "bigint": pl.Int64(), "double": pl.Float64()}
        schema = {c.name: types.get(c.type, pl.Datetime("us", "UTC")) for c in table_columns()}
        # Each file is read in one piece, so that a writer cannot replace it half way.
        contents = [path.read_bytes() for path in self.files()]
        runs = (
            pl.scan_parquet(contents, schema=schema, missing_columns="insert", extra_columns="ignore")
            if contents
            else pl.LazyFrame(schema=schema)
        )
        submitted, started, ended = pl.col("submitted_at"), pl.col("started_at"), pl.col("ended_at")
        since, until = self.since.astimezone(UTC), self.until.astimezone(UTC)
        in_range = (submitted <= until) & ((ended >= since) | (started >= since) | (submitted >= since))
        return runs.filter(in_range)

    def select(self, files: Sequence[Path]) -> str:
        """The same rows, of these of its files, as a query for DuckDB."""
        since, until = (f"timestamptz {duck.quote(at.isoformat())}" for at in (self.since, self.until))
        return (
            f"{select(files)} where submitted_at <= {until}"
            f" and greatest(submitted_at, started_at, ended_at) >= {since}"
        )


def table_columns() -> tuple[catalog.Column, ...]:
    return catalog.statements()[RUNS].columns


def select(files: Sequence[Path]) -> str:
    """Every column, of which a file from an earlier release may lack some."""
    nulls = ", ".join(f'null::{column.type} as "{column.name}"' for column in table_columns())
    rows = f" union all by name from {scans.parquet(files, by_name=True)}" if files else ""
    names = ", ".join(f'"{column.name}"' for column in table_columns())
    return f"select {names} from (select {nulls} where false{rows})"
