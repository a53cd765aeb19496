"""`where --since`: how often a job would have started, by the rules that `where` applies to one snapshot."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import get_args

import polars as pl

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import trend_period, trend_time
from nodetop.analyze.history.outcomes import FIRST_LOOK, Judge
from nodetop.analyze.sources.history import History
from nodetop.analyze.verdicts import shape, where
from nodetop.analyze.verdicts.inputs import Ask
from nodetop.analyze.verdicts.judgement import NEVER, Outcome
from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.store.index import wandering
from nodetop.errors import SourceError
from nodetop.result import Result

SAMPLE_WORK = 1_500_000
LEAST_SAMPLE = 48
BEST_HOURS = 3
_ONLY_SLICES = """
select queue from queue_nodes inner join node_accelerators using (node) group by queue having bool_and(is_slice)
"""
# Playing the scheduler's passes over a waiting job costs as much as several rows. A pass reaches a thousand or so.
_JOB_WORK = """
select count(*) + 8 * least(count(*) filter (where state = 'pending'), 1000) + (select count(*) from allocations) as work
from jobs
"""
_SPANS = """
select snapshot_id, epoch(captured_at) as start, weight_seconds as seconds, gap_seconds, usual_seconds
from snapshot_spans order by start, snapshot_id
"""


def sampled(spans: pl.DataFrame, count: int) -> pl.DataFrame:
    """About `count` of the snapshots that were read, each standing for its neighbours up to any gap.

    `run` numbers the unbroken stretches. The pick wanders within each group, so that it cannot fall in step
    with a daily cycle. It falls on a snapshot that `is_quick` to read, if the group has any.
    """
    breaks = (pl.col("gap_seconds") > 0) | ~pl.col("is_read")
    read = spans.with_columns(run=breaks.shift(fill_value=False).cum_sum()).filter("is_read")
    groups = read.with_columns(group=pl.int_range(pl.len()) * min(count, len(read)) // len(read))
    places = groups.group_by("run", "group", maintain_order=True).agg(
        pl.col("start").first(),
        pl.col("seconds").sum(),
        choices=pl.struct("snapshot_id", at="start").filter(pl.col("is_quick") == pl.col("is_quick").any()),
    )
    picks = [wandering(*group) for group in places.select("group", pl.col("choices").list.len()).iter_rows()]
    chosen = pl.col("choices").list.get(pl.lit(pl.Series(picks, dtype=pl.Int64)))
    return places.with_columns(chosen).unnest("choices")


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


def _asks(history: History, last: Analysis, request: Request, accounts: Sequence[str]) -> list[Ask]:
    """The request for every queue that the period has had."""
    asks = where.searches(last, request, accounts)
    if not request.queues:
        had = history.database.rows("select distinct queue from queues where not is_route_only order by 1")
        gone = tuple(row["queue"] for row in had if row["queue"] not in last.queues)
        asks += where.searches(last, replace(request, queues=gone), accounts) if gone else []
    return asks


def _outcomes(
    judge: Judge, spans: pl.DataFrame, asks: list[Ask], every_snapshot: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The outcomes, and apart from them those of the queues that a first look found hopeless throughout."""
    if every_snapshot or spans["is_read"].sum() <= FIRST_LOOK:
        outcomes = judge.outcomes(sampled(spans, len(spans)), asks)
        return outcomes, outcomes.clear()
    # Jobs are most of a store, and rule no queue out.
    first = judge.outcomes(sampled(spans, FIRST_LOOK), asks, ("jobs", "allocations"))
    hopeful = set(first.filter(~pl.col("verdict").is_in(where.RULED_OUT))["queue"]) or set(first["queue"])
    glanced = first.filter(~pl.col("queue").is_in(list(hopeful)))
    asks = [ask for ask in asks if ask.request.queues[0] in hopeful]
    count = max(judge.snapshots_within(SAMPLE_WORK, asks), LEAST_SAMPLE)
    return judge.outcomes(sampled(spans, count), asks), glanced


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
    asks = _asks(history, last, request, accounts)
    spans = trend_time.frame(history.database, _SPANS)
    spans = spans.with_columns(
        is_read=pl.col("snapshot_id").is_in([e.snapshot_id for e in history.entries if not e.is_outage]),
        is_quick=pl.col("snapshot_id").is_in(history.samples),
    )
    if not spans["is_read"].any():
        raise SourceError(f"none of the {len(spans):,} snapshots in that period shows the cluster")
    period = trend_time.coverage(spans)
    [jobs] = last.rows(_JOB_WORK)
    judge, zone = Judge(history, jobs["work"], last.changes), trend_period.zone_of(last.header)
    outcomes, glanced = _outcomes(judge, spans, asks, every_snapshot)
    sliced = {row["queue"] for row in last.rows(_ONLY_SLICES)} if request.wants_accelerators else set()
    places = [
        {"queue": queue, "on_slices": queue in sliced} | summary(rows, zone)
        for (queue,), rows in pl.concat([outcomes, glanced]).partition_by("queue", as_dict=True).items()
    ]
    places.sort(
        key=lambda p: (p["on_slices"], -p["starts_share"], -p["outcomes"].get("waits", 0), p["queue"])
    )
    hopeful = [place for place in places if set(place["verdicts"]) - set(where.RULED_OUT)]
    shown = places if show_all or request.queues else hopeful or places
    best_first = pl.col("outcome").cast(pl.Enum(get_args(Outcome)))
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
    if last.changes:
        fixed = "the recorded workload is held fixed: no other job starts or ends differently for the change"
        caveats[:0] = [*last.hypothetical_notes, fixed]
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
    return replace(result, exit_status=int(all(set(place["outcomes"]) <= set(NEVER) for place in places)))
