"""`where --since`: how often a job would have started, by the rules that `where` applies to one snapshot."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cache
from typing import TYPE_CHECKING

import polars as pl

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import trend_period, trend_time
from nodetop.analyze.sources.history import History
from nodetop.analyze.sql import statements
from nodetop.analyze.verdicts import judge as fit
from nodetop.analyze.verdicts import shape, where
from nodetop.analyze.wording import counted
from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.snapshot import TableSource
from nodetop.errors import SourceError
from nodetop.queries import catalog
from nodetop.result import Result

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

# Work is counted in rows and not in seconds, so that the same store gives the same answer on any machine.
SAMPLE_WORK = 1_500_000
BATCH_WORK = 1_500_000
LEAST_SAMPLE = 48
FIRST_LOOK = 12
BEST_HOURS = 3
_RULED_OUT = ("BLOCKED", "WRONG HW")
_GOLDEN = 0.6180339887
_SPANS = """
select snapshot_id, epoch(captured_at) as start, weight_seconds as seconds, gap_seconds, usual_seconds
from snapshot_spans order by start, snapshot_id
"""
_JUDGED = "select snapshot_id, entry as queue, outcome, verdict, blockers[1].code as code from _best"
_WORK = """
with rows as (
    select queue, 25 as work from _candidates
    union all select c.queue, 2 from _fits inner join _candidates as c using (way_id)
    union all select null, 1 from nodes
    union all select null, 1 from queue_nodes
)
select queue, sum(work)::double as work from rows group by queue
"""


@cache
def _words_of_rules() -> frozenset[str]:
    rules = (statement.sql for statement in catalog.statements().values() if statement.kind != "table")
    return frozenset(re.findall(r"\w+", re.sub("--.*", "", "\n".join(rules))))


@dataclass
class _InMemory(TableSource):
    """A few snapshots' tables, read from the store once, as the rules read each many times."""

    part: History
    left_empty: Sequence[str]

    def load(self, connection: "Connection", table: str) -> None:
        if table in self.left_empty:
            duck.load_rows(connection, table, catalog.tables()[table].columns, [])
            return
        # Decoding is most of the time, so a column that no rule names is not read.
        columns = ", ".join(
            f'"{column.name}"'
            if column.name in _words_of_rules()
            else f'null::{column.type} as "{column.name}"'
            for column in catalog.tables()[table].columns
        )
        connection.register("_arriving", statements.arrow(self.part, f"select {columns} from {table}"))
        connection.execute(f"create or replace table {table} as from _arriving")
        connection.unregister("_arriving")


@dataclass
class _Judge:
    history: History
    job_rows: int  # In one snapshot.
    notes: list[str] = field(default_factory=list)
    work: dict[str | None, float] = field(default_factory=dict)  # For one snapshot, by queue, as last seen.

    def _batch(self, ids: Sequence[str], requests: list[Row], left_empty: Sequence[str]) -> pl.DataFrame:
        part = self.history.subset(ids)
        with closing(Database(_InMemory(part, left_empty))) as database, closing(part.database):
            database.bind("_viewer", [{"user_name": self.history.viewer}])
            database.bind("_requests", requests)
            judged = trend_time.frame(database, _JUDGED)
            self.work |= {row["queue"]: row["work"] / len(ids) for row in database.rows(_WORK)}
        if len(part.entries) < len(ids):
            self.notes += part.notes
        return judged.filter(pl.col("snapshot_id").is_in([entry.snapshot_id for entry in part.entries]))

    def snapshots_within(self, work: int, requests: list[Row]) -> int:
        each = sum(self.work.get(queue, 0) for queue in {None, *(row["queue"] for row in requests)})
        return max(int(work / (each + self.job_rows)), 1) if each else FIRST_LOOK

    def outcomes(
        self, picks: pl.DataFrame, requests: list[Row], left_empty: Sequence[str] = ()
    ) -> pl.DataFrame:
        """In batches, to bound memory."""
        left, parts = picks["snapshot_id"].to_list(), []
        while left:
            size = self.snapshots_within(BATCH_WORK, requests)
            # Each batch is planned afresh, which a few stragglers are not worth.
            size = len(left) if len(left) < 1.5 * size else size
            parts.append(self._batch(left[:size], requests, left_empty))
            left = left[size:]
        return picks.join(pl.concat(parts), on="snapshot_id").sort("at")


def sampled(spans: pl.DataFrame, count: int) -> pl.DataFrame:
    """About `count` of the snapshots that were read, each standing for its neighbours up to any gap.

    `run` numbers the unbroken stretches. The pick wanders within each group, so that it cannot fall in step
    with a daily cycle.
    """
    breaks = (pl.col("gap_seconds") > 0) | ~pl.col("is_read")
    read = spans.with_columns(run=breaks.shift(fill_value=False).cum_sum()).filter("is_read")
    groups = read.with_columns(group=pl.int_range(pl.len()) * min(count, len(read)) // len(read))
    pick = (pl.col("group").first() * _GOLDEN % 1 * pl.len()).cast(pl.Int64)
    return groups.group_by("run", "group", maintain_order=True).agg(
        pl.col("snapshot_id").get(pick),
        pl.col("start").first(),
        pl.col("seconds").sum(),
        at=pl.col("start").get(pick),
    )


def _waits(rows: pl.DataFrame) -> Row:
    """From each snapshot where it would not start to the next where it would.

    A wait that runs into a gap, an unknown outcome or the end is only known to be at least so long.
    """
    is_end = pl.col("outcome").is_in(["starts", "unknown"])
    is_start = pl.col("outcome") == "starts"
    ends = rows.with_columns(
        until=pl.when(is_end).then("at").backward_fill().over("run"),
        is_exact=pl.when(is_end).then(is_start).backward_fill().over("run").fill_null(False),
        last=pl.col("at").max().over("run"),
    )
    waits = ends.filter(~is_end).with_columns(wait=pl.coalesce("until", "last") - pl.col("at"))
    typical, worst = trend_time.median(waits, "wait"), waits["wait"].max()
    if typical is None or not isinstance(worst, float) or not rows.select(is_start.any()).item():
        return {"typical_wait": None, "worst_wait": None}
    cut = waits.filter(~pl.col("is_exact"))["wait"]
    # The median is a lower bound only if letting the cut waits run on would move it.
    longest = trend_time.median(
        waits.with_columns(wait=pl.when("is_exact").then("wait").otherwise(1e18)), "wait"
    )
    return {
        "typical_wait": {"seconds": round(typical), "at_least": longest != typical, "snapshots": len(waits)},
        "worst_wait": {"seconds": round(worst), "at_least": worst in cut, "snapshots": len(waits)},
    }


def _hours(rows: pl.DataFrame, zone: tzinfo) -> Row:
    """Each snapshot counts in the hour that it was taken."""
    local = [trend_time.instant(at).astimezone(zone).hour for at in rows["at"]]
    known = rows.with_columns(hour=pl.Series(local), share=(pl.col("outcome") == "starts").cast(pl.Float64))
    sums = known.group_by("hour").agg(
        trend_time.mean("share").round(4), pl.col("seconds").sum(), snapshots=pl.len()
    )
    found = {row["hour"]: row for row in sums.iter_rows(named=True) if row["share"] is not None}
    windows = []
    for hour in range(24):
        window = [found.get((hour + step) % 24) for step in range(BEST_HOURS)]
        if len(seen := [row for row in window if row]) == BEST_HOURS:
            share = sum(row["share"] * row["seconds"] for row in seen) / sum(row["seconds"] for row in seen)
            own = {"from_hour": hour, "to_hour": (hour + BEST_HOURS) % 24, "share": round(share, 4)}
            windows.append(own | {"snapshots": sum(row["snapshots"] for row in seen)})
    is_flat = len({window["share"] for window in windows}) < 2
    return {
        "best_hours": None if is_flat else max(windows, key=lambda window: window["share"]),
        "hours": [
            {key: found[hour][key] for key in ("hour", "share", "snapshots")} for hour in sorted(found)
        ],
    }


def summary(rows: pl.DataFrame, zone: tzinfo) -> Row:
    """One queue's figures, from its outcomes in time order."""
    whole = rows["seconds"].sum() or 1

    def shares(name: str, among: pl.DataFrame) -> Row:
        sums = (
            among.drop_nulls(name)
            .group_by(name)
            .agg(pl.col("seconds").sum())
            .sort("seconds", name, descending=[True, False])
        )
        return {key: round(seconds / whole, 4) for key, seconds in sums.iter_rows()}

    outcomes = shares("outcome", rows)
    return {
        "starts_share": outcomes.get("starts", 0),
        "snapshots": len(rows),
        "snapshots_starting": (rows["outcome"] == "starts").sum(),
        "outcomes": outcomes,
        "verdicts": shares("verdict", rows),
        "blockers": shares("code", rows.filter(pl.col("outcome") != "starts")),
        **_waits(rows),
        **_hours(rows, zone),
    }


def _requests(history: History, last: Analysis, request: Request, accounts: Sequence[str]) -> list[Row]:
    """The request as the newest snapshot reads it, for every queue that the period has had."""
    asks = where.searches(last, request, accounts)
    if not request.queues:
        had = history.database.rows("select distinct queue from queues where not is_route_only order by 1")
        gone = tuple(row["queue"] for row in had if row["queue"] not in last.queues)
        asks += where.searches(last, replace(request, queues=gone), accounts) if gone else []
    return fit.bind_asks(last, asks).rows


def _outcomes(
    judge: _Judge, spans: pl.DataFrame, requests: list[Row], every_snapshot: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The outcomes, and apart from them those of the queues that a first look found hopeless throughout."""
    if every_snapshot or spans["is_read"].sum() <= FIRST_LOOK:
        outcomes = judge.outcomes(sampled(spans, len(spans)), requests)
        return outcomes, outcomes.clear()
    # Jobs are most of a store, and rule no queue out.
    first = judge.outcomes(sampled(spans, FIRST_LOOK), requests, ("jobs", "allocations"))
    hopeful = set(first.filter(~pl.col("verdict").is_in(_RULED_OUT))["queue"]) or set(first["queue"])
    glanced = first.filter(~pl.col("queue").is_in(list(hopeful)))
    requests = [row for row in requests if row["entry"] not in set(glanced["queue"])]
    count = max(judge.snapshots_within(SAMPLE_WORK, requests), LEAST_SAMPLE)
    return judge.outcomes(sampled(spans, count), requests), glanced


def availability(
    history: History,
    request: Request,
    *,
    accounts: Sequence[str] = (),
    show_all: bool = False,
    every_snapshot: bool = False,
    last: Analysis | None = None,
) -> Result:
    """`last` is `trend_period.newest(history)`, if the caller has opened it to read the request."""
    trend_period.require_one_cluster(history)
    last = last or trend_period.newest(history)
    requests = _requests(history, last, request, accounts)
    spans = trend_time.frame(history.database, _SPANS)
    spans = spans.with_columns(
        is_read=pl.col("snapshot_id").is_in([e.snapshot_id for e in history.entries if not e.is_outage])
    )
    if not spans["is_read"].any():
        raise SourceError(f"none of the {len(spans):,} snapshots in that period shows the cluster")
    period = trend_time.coverage(spans)
    [listed] = last.rows("select (select count(*) from jobs) + (select count(*) from allocations) as rows")
    judge, zone = _Judge(history, listed["rows"]), trend_period.zone_of(last.header)
    outcomes, glanced = _outcomes(judge, spans, requests, every_snapshot)
    places = [
        {"queue": queue} | summary(rows, zone)
        for (queue,), rows in pl.concat([outcomes, glanced]).partition_by("queue", as_dict=True).items()
    ]
    places.sort(key=lambda p: (-p["starts_share"], -p["outcomes"].get("waits", 0), p["queue"]))
    hopeful = [place for place in places if set(place["verdicts"]) - set(_RULED_OUT)]
    shown = places if show_all or request.queues else hopeful or places
    best_first = pl.col("outcome").replace_strict(
        ["starts", "unknown", "waits", "stuck", "rejected"], range(5)
    )
    anywhere = outcomes.sort("at", best_first, "queue").unique(
        "snapshot_id", keep="first", maintain_order=True
    )
    count = max(len(anywhere), 1)
    is_sampled = count < period["snapshots_read"]
    step = round(period["observed_seconds"] / count)
    caveats = [
        "access is as the lists declared it: the past cannot be given a dry run",
        *where.request_caveats(last, request),
    ]
    if is_sampled:
        caveats.insert(
            0,
            f"{count:,} of {period['snapshots_read']:,} snapshots were judged, spread evenly, so an"
            f" opening of under {step // 60 or 1} minutes can be missed; --every-snapshot judges them all",
        )
    if len(glanced):
        queues = counted(glanced["queue"].n_unique(), last.header["queue_term"])
        caveats.append(
            f"{queues} ruled out in each of {glanced['snapshot_id'].n_unique()} snapshots across the period,"
            " and not judged in the rest; --every-snapshot does so"
        )
    body = {
        "request": shape.summary(request),
        "user": last.user,
        "period": period | {"snapshots_judged": count, "sampled": is_sampled, "resolution_seconds": step},
        "placements": shown,
        "anywhere": summary(anywhere, zone) if len(anywhere) else None,
        "ruled_out": len(places) - len(shown),
    }
    result = trend_period.result(history, "where", body, [*dict.fromkeys(judge.notes), *caveats], last)
    return replace(
        result, exit_status=int(all(set(place["outcomes"]) <= set(where.NEVER) for place in places))
    )
