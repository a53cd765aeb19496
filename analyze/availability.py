"""`where --since`: how often a job would have started, by the rules that `where` applies to one snapshot."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import tzinfo

import polars as pl

from nodetop.analyze import fit, placement, shape, sql, trend_period, trend_time
from nodetop.analyze.analysis import Analysis, Result
from nodetop.analyze.database import Database
from nodetop.analyze.history import History
from nodetop.collect import duck
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.snapshot import TableSource
from nodetop.errors import SourceError

# Work is counted in rows of nodes, jobs and queue_nodes, with a fixed cost for each queue that is judged.
QUEUE_ROWS = 40
BATCH_ROWS = 1_000_000
SAMPLE_ROWS = 1_000_000
LEAST_SAMPLE = 48
BEST_HOURS = 3
_GOLDEN = 0.6180339887
_SPANS = """
select snapshot_id, epoch(captured_at) as start, weight_seconds as seconds, gap_seconds, usual_seconds
from snapshot_spans order by start, snapshot_id
"""
_JUDGED = "select snapshot_id, entry as queue, outcome, verdict, blockers[1].code as code from _best"
_SIZE = """
select (select count(*) from nodes) + (select count(*) from jobs) + (select count(*) from queue_nodes) as size
"""


@dataclass
class _InMemory(TableSource):
    """A few snapshots' tables, read from the store once, as the rules read each many times."""

    part: History

    def load(self, connection: "duck.Connection", table: str) -> None:
        connection.register("_arriving", sql.arrow(self.part, f"from {table}"))
        connection.execute(f"create or replace table {table} as from _arriving")
        connection.unregister("_arriving")


def _judge(history: History, ids: Sequence[str], requests: list[Row], notes: list[str]) -> pl.DataFrame:
    part = history.subset(ids)
    with closing(Database(_InMemory(part))) as database, closing(part.database):
        database.bind("_viewer", [{"user_name": history.viewer}])
        database.bind("_requests", requests)
        judged = trend_time.frame(database, _JUDGED)
    notes += [note for note in part.notes if note.endswith("left out")]
    return judged.filter(pl.col("snapshot_id").is_in([entry.snapshot_id for entry in part.entries]))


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
    asks = placement.searches(last, request, accounts)
    if not request.queues:
        had = history.database.rows("select distinct queue from queues where not is_route_only order by 1")
        gone = tuple(row["queue"] for row in had if row["queue"] not in last.queues)
        asks += placement.searches(last, replace(request, queues=gone), accounts) if gone else []
    return fit.bind_asks(last, asks).rows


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
    size = last.rows(_SIZE)[0]["size"] + QUEUE_ROWS * len(requests) + 1
    picks = sampled(spans, len(spans) if every_snapshot else max(SAMPLE_ROWS // size, LEAST_SAMPLE))
    batches = picks["snapshot_id"].to_frame().iter_slices(max(BATCH_ROWS // size, 1))
    damaged: list[str] = []
    judged = pl.concat(
        _judge(history, batch["snapshot_id"].to_list(), requests, damaged) for batch in batches
    )
    zone = trend_period.zone_of(last.header)
    outcomes = picks.join(judged, on="snapshot_id").sort("at")
    places = [
        {"queue": queue} | summary(rows, zone)
        for (queue,), rows in outcomes.partition_by("queue", as_dict=True).items()
    ]
    places.sort(key=lambda p: (-p["starts_share"], -p["outcomes"].get("waits", 0), p["queue"]))
    hopeful = [place for place in places if set(place["verdicts"]) - {"BLOCKED", "WRONG HW"}]
    shown = places if show_all or request.queues else hopeful or places
    best_first = pl.col("outcome").replace_strict(
        ["starts", "unknown", "waits", "stuck", "rejected"], range(5)
    )
    anywhere = outcomes.sort("at", best_first, "queue").unique(
        "snapshot_id", keep="first", maintain_order=True
    )
    is_sampled = len(picks) < period["snapshots_read"]
    step = round(period["observed_seconds"] / len(picks))
    caveats = [
        "access is as the lists declared it: the past cannot be given a dry run",
        *placement.request_caveats(last, request),
    ]
    if is_sampled:
        caveats.insert(
            0,
            f"{len(picks):,} of {period['snapshots_read']:,} snapshots were judged, spread evenly, so an"
            f" opening of under {step // 60 or 1} minutes can be missed; --every-snapshot judges them all",
        )
    body = {
        "request": shape.summary(request),
        "user": last.user,
        "period": period
        | {"snapshots_judged": len(picks), "sampled": is_sampled, "resolution_seconds": step},
        "placements": shown,
        "anywhere": summary(anywhere, zone) if len(anywhere) else None,
        "ruled_out": len(places) - len(shown),
    }
    result = trend_period.result(history, "where", body, [*dict.fromkeys(damaged), *caveats], last)
    return replace(
        result, exit_status=int(all(set(place["outcomes"]) <= set(placement.NEVER) for place in places))
    )
