"""Adds runs to a store, each once. A month's file is replaced whole, by one rename."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from nodetop.collect import arrow, duck
from nodetop.collect.record import Row
from nodetop.collect.runs import ledger, reading
from nodetop.collect.runs.ledger import ABSENT, Ledger, Month
from nodetop.collect.store import index, locks
from nodetop.collect.store.layout import Store
from nodetop.collect.store.writing import plain_errors
from nodetop.collect.text import printable
from nodetop.errors import SourceError
from nodetop.queries import catalog

SCHEMA = arrow.schema_of(reading.table_columns())
_ROWS_AT_ONCE = 100_000
_GROUP_ROWS = 32_768


@dataclass
class Writer:
    """Changes one cluster's runs, under their lock."""

    store: Store
    cluster: str
    ledger: Ledger

    def add(self, runs: Iterable[Row]) -> int:
        """Gives how many are new. Each needs `job_id` and `source`; one with no `submitted_at` is left out."""
        before, rows = self._count(), (run for run in runs if run.get("submitted_at"))
        while some := [self._complete(run) for run in islice(rows, _ROWS_AT_ONCE)]:
            table = pa.Table.from_pylist(some, SCHEMA)
            months = pc.strftime(table["submitted_at"].cast(pa.timestamp("us")), "%Y-%m")
            for month in pc.unique(months).to_pylist():
                self.rewrite(
                    month, catalog.select("store/merged_runs"), table.filter(pc.equal(months, month))
                )
        return self._count() - before

    def save(self) -> None:
        ledger.write(self.store, self.cluster, self.ledger)

    def _count(self) -> int:
        return sum(month.runs for month in self.ledger.months.values())

    def _complete(self, run: Row) -> Row:
        texts = {name: printable(text) for name, text in run.items() if isinstance(text, str)}
        eligible = run.get("eligible_at") or run["submitted_at"]
        # Slurm moves it when a job is changed or requeued, even past the start.
        eligible = min(eligible, run.get("started_at") or eligible)
        return run | texts | {"cluster": self.cluster, "eligible_at": eligible}

    def rewrite(self, month: str, sql: str, arriving: pa.Table | None = None) -> None:
        """Replace a month by the rows of a query over `stored` and `arriving`."""
        path, known = ledger.month_file(self.store, self.cluster, month), self.ledger.months.get(month)
        if known and not ledger.is_intact(path, known):
            raise SourceError(f"{path} is damaged; `nodetop prune --damaged` removes it")
        with self.store.drafts(ledger.lock_name(self.cluster)) as folder:
            with plain_errors(), duck.connect() as connection:
                if arriving is not None:
                    connection.register("arriving", arriving)
                connection.execute(f"create view stored as {reading.select([path] if path.exists() else [])}")
                rows = connection.sql(sql).to_arrow_table().cast(SCHEMA)
            if not len(rows):
                return self.remove(month)
            with arrow.writer(folder / month, SCHEMA, arrow.QUICK_LEVEL, **_ENCODING) as file:
                file.write_table(rows, _GROUP_ROWS)
            new = _described(folder / month)
            if new != known:
                # The ledger changes first, so that it is right whichever file a kill leaves.
                either = [*new.checksums, index.checksum(path) if path.exists() else ABSENT]
                self.ledger.months[month] = replace(new, checksums=either)
                self.save()
                self.store.place(folder / month, path)
                self.ledger.months[month] = new
                self.save()

    def remove(self, month: str) -> None:
        if month in self.ledger.months:
            self.ledger.months[month].checksums.append(ABSENT)
            self.save()
            self.store.remove(ledger.month_file(self.store, self.cluster, month))
            del self.ledger.months[month]
            self.save()


_ENCODING = {
    "use_dictionary": [name for name in SCHEMA.names if not name.endswith(("_id", "_at"))],
    "write_statistics": [name for name in SCHEMA.names if name.endswith("_at")],
}


def _described(path: Path) -> Month:
    with duck.connect() as connection:
        connection.execute(f"create view stored as {reading.select([path])}")
        [extent] = connection.execute(catalog.select("store/month_extent")).fetchall()
    return Month([index.checksum(path)], *extent)


def _recovered(store: Store, cluster: str) -> Ledger:
    """A ledger made from the files. How far accounting was read is lost, so it can be read again."""
    import duckdb

    found = Ledger()
    for month in ledger.month_names(store, cluster):
        if (path := ledger.month_file(store, cluster, month)).exists():
            try:
                found.months[month] = _described(path)
            except (duckdb.Error, UnicodeDecodeError):
                found.months[month] = Month([], 0, 0, 2**35)
    return found


@contextlib.contextmanager
def writer(store: Store, cluster: str, patience: float = locks.PATIENCE_SECONDS) -> Iterator[Writer]:
    with locks.hold(store.create(), ledger.lock_name(cluster), patience):
        held = Writer(store, cluster, ledger.read(store, cluster))
        if held.ledger.is_damaged or (not held.ledger.months and ledger.month_names(store, cluster)):
            held.ledger = _recovered(store, cluster)
            held.save()
        yield held


def add(store: Store, cluster: str, runs: Iterable[Row]) -> int:
    with writer(store, cluster) as held:
        return held.add(runs)
