"""Judges the same requests in many snapshots at once, each by its own settings and clock."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from nodetop.analyze.history import trend_time
from nodetop.analyze.sources.history import History
from nodetop.analyze.verdicts import inputs
from nodetop.analyze.verdicts.inputs import Ask, Inputs, Prepared
from nodetop.collect import duck, registry
from nodetop.collect.backend import Settings
from nodetop.collect.changes import Change
from nodetop.collect.database import Database, Given
from nodetop.collect.record import Row
from nodetop.collect.snapshot import TableSource
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

Asks = Sequence[Ask] | Mapping[str, Sequence[Ask]]  # For every snapshot, or for each by its id.
# Work is counted in rows and not in seconds, so that the same store gives the same answer on any computer.
BATCH_WORK = 750_000
FIRST_LOOK = 12
_JUDGED = """
select snapshot_id, entry as queue, outcome, verdict, code from _best left join _worst_blockers using (candidate_id)
"""
_WORK = """
with rows as (
    select queue, 25 as work from _candidates
    union all select r.queue, 2 from _eligibility inner join _requests as r using (row_id)
    union all select null, 1 from nodes
    union all select null, 1 from queue_nodes
)
select queue, sum(work)::double as work from rows group by queue
"""


def _by_snapshot(database: Database) -> Callable[[str, str], Sequence[Row]]:
    @cache
    def whole(table: str) -> Mapping[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for row in database.rows(f"select * from {table}"):
            found.setdefault(row["snapshot_id"], []).append(row)
        return found

    return lambda snapshot_id, table: whole(table).get(snapshot_id, [])


def inputs_for(database: Database, asks: Asks, whole: Database | None = None) -> dict[str, Given]:
    """The asks for every snapshot in the database. They are prepared anew unless nothing that they read has changed.

    `whole` has the same snapshots with every column, if `database` does not.
    """
    read = _by_snapshot(whole or database)
    rows = Inputs(lambda: [row["node"] for row in database.rows("select distinct node from nodes")])
    kept: dict[object, list[Prepared]] = {}
    sql = "select * from _policy_versions inner join snapshots using (snapshot_id) order by snapshot_id"
    for snapshot in database.rows(sql):
        snapshot_id = snapshot["snapshot_id"]
        settings = Settings(lambda table, of=snapshot_id: read(of, table))  # type: ignore[misc]
        queues = {
            row["queue"]: row for row in sorted(read(snapshot_id, "queues"), key=lambda row: row["queue"])
        }
        routes = tuple((name, queue["is_default"], *queue["routes_to"]) for name, queue in queues.items())
        own = asks[snapshot_id] if isinstance(asks, Mapping) else asks
        key = (snapshot["backend"], tuple(settings.items()), routes, id(own))
        prepared = kept.get(key) or inputs.prepare(own, registry.named(snapshot["backend"]), settings, queues)
        if not settings.tables_read:
            kept[key] = prepared
        rows.add(prepared, snapshot_id, snapshot["policy_snapshot_id"])
    return rows.tables()


@cache
def _words_of_rules() -> frozenset[str]:
    """The rules on why jobs wait are no part of a verdict."""
    judging = (rule for rule in catalog.statements().values() if rule.path.parent.name != "waiting")
    rules = (rule.sql for rule in judging if rule.kind != "table")
    return frozenset(re.findall(r"\w+", re.sub("--.*", "", "\n".join(rules))))


@dataclass
class _InMemory(TableSource):
    """A few snapshots' tables, read from the store once, as the rules read each many times."""

    part: History
    left_empty: Sequence[str]
    is_whole: bool

    def load(self, connection: "Connection", table: str) -> None:
        if table in self.left_empty:
            duck.load_rows(connection, table, catalog.tables()[table].columns, [])
            return
        # Decoding the jobs is most of the time, so a column that no rule names is not read.
        columns = ", ".join(
            f'"{column.name}"'
            if self.is_whole or table != "jobs" or column.name in _words_of_rules()
            else f'null::{column.type} as "{column.name}"'
            for column in catalog.tables()[table].columns
        )
        self.part.copy(connection, table, columns)


@contextmanager
def asking(
    part: History,
    asks: Asks,
    left_empty: Sequence[str] = (),
    job_group: str | None = None,
    changes: Sequence[Change] = (),
) -> Iterator[Database]:
    """A database in which the rules answer for these asks in each of a few snapshots."""
    tables = _InMemory(part, left_empty, is_whole=bool(changes))
    database = Database(tables, viewer=part.viewer)
    database.viewer["job_group"] = job_group
    with closing(database), closing(part.database):
        for change in changes:
            database.change(change)
        with database.given(inputs_for(database, asks, None if changes else part.database)):
            yield database


@dataclass
class Judge:
    history: History
    job_work: int  # For one snapshot.
    changes: Sequence[Change] = ()
    notes: list[str] = field(default_factory=list)
    work: dict[str | None, float] = field(default_factory=dict)  # For one snapshot, by queue, as last seen.

    def _batch(self, ids: Sequence[str], asks: Sequence[Ask], left_empty: Sequence[str]) -> pl.DataFrame:
        part = self.history.subset(ids)
        with asking(part, asks, left_empty, changes=self.changes) as database:
            judged = trend_time.frame(database, _JUDGED)
            self.work |= {row["queue"]: row["work"] / len(ids) for row in database.rows(_WORK)}
        if len(part.entries) < len(ids):
            self.notes += part.notes
        return judged.filter(pl.col("snapshot_id").is_in([entry.snapshot_id for entry in part.entries]))

    def snapshots_within(self, work: int, asks: Sequence[Ask]) -> int:
        each = sum(self.work.get(queue, 0) for queue in {None, *(ask.request.queues[0] for ask in asks)})
        return max(int(work / (each + self.job_work)), 1) if each else FIRST_LOOK

    def outcomes(
        self, picks: pl.DataFrame, asks: Sequence[Ask], left_empty: Sequence[str] = ()
    ) -> pl.DataFrame:
        """In batches, to bound memory."""
        left, parts = picks["snapshot_id"].to_list(), []
        while left:
            size = self.snapshots_within(BATCH_WORK, asks)
            # Each batch is planned afresh, which a few stragglers are not worth.
            size = len(left) if len(left) < 1.5 * size else size
            parts.append(self._batch(left[:size], asks, left_empty))
            left = left[size:]
        return picks.join(pl.concat(parts), on="snapshot_id").sort("at")
