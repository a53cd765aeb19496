"""`trend`: capacity, demand and limits over a stretch of history."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from typing import TypeVar

import polars as pl

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.forecast.past import HOW_TO_FILL
from nodetop.analyze.history import (
    trend_demand,
    trend_findings,
    trend_headline,
    trend_limits,
    trend_period,
    trend_runs,
    trend_time,
)
from nodetop.analyze.history.trend_series import Timeline
from nodetop.analyze.history.trend_time import HOUR, mean
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row
from nodetop.errors import SourceError, UsageError, near
from nodetop.queries import catalog
from nodetop.result import Result

T = TypeVar("T")

POINTS = 200
CPUS = ("cpus_total", "cpus_allocated", "cpus_free_advertised", "effective_free_cpus")
ACCELERATORS = (
    "accelerators_total",
    "accelerators_allocated",
    "accelerators_free_advertised",
    "effective_free_accelerators",
)
_CAPACITY = ("nodes", "nodes_schedulable", *CPUS, *ACCELERATORS)
_PENDING = ("jobs", "cpus", "accelerators")
_TOTALS = (
    *_CAPACITY,
    "nodes_out",
    "cpus_stranded",
    "accelerators_stranded",
    *(f"pending_{n}" for n in _PENDING),
)
# Totals are of whole cards. Slices have rows of their own among the models.
_CARDS = "select * replace ({}) ".format(
    ", ".join(
        f"{name} - coalesce({name.replace('accelerators', 'slices')}, 0) as {name}" for name in ACCELERATORS
    )
)


def _with_shares(row: Row) -> Row:
    """Each mean as a part of what is installed. Stranded is advertised less usable."""
    shares: Row = {}
    for kind, names in (("cpus", CPUS), ("accelerators", ACCELERATORS)):
        total, allocated, advertised, usable = (row["mean"].get(name) for name in names)
        stranded = None if advertised is None or usable is None else advertised - usable
        parts = {"allocated": allocated, "stranded": stranded, "usable": usable}
        shares[kind] = (
            {part: None if amount is None else round(amount / total, 4) for part, amount in parts.items()}
            if total
            else None
        )
    return row | {"share": shares}


def _heat_map(read: pl.DataFrame, zone: tzinfo) -> list[Row]:
    names = ("effective_free_cpus", "effective_free_accelerators", "cpus_allocated", "pending_jobs")
    cells = trend_time.by_local_hour(read.select("start", "seconds", *names), zone).group_by(
        "weekday", "hour"
    )
    counted = cells.agg(*(mean(name).round(2) for name in names), snapshots=pl.len())
    return counted.sort("weekday", "hour").to_dicts()


def _outages(spans: pl.DataFrame) -> list[Row]:
    """Stretches with at least a twentieth of the nodes out beyond the usual number, worst first."""
    read = spans.filter("is_read")
    usual = trend_time.median(read, "nodes_out") or 0
    extra = pl.col("nodes_out") - usual
    is_out = pl.when("is_read").then(extra >= (pl.col("nodes") / 20).clip(1))
    found = trend_time.stretches(
        spans,
        # The controller often stops answering partway through, which does not end the outage.
        is_out.forward_fill() & is_out.backward_fill(),
        nodes_out=extra.filter("is_read").max(),
        node_hours=((extra * pl.col("seconds")).filter("is_read").sum() / HOUR).round(1),
    )
    return sorted(found, key=lambda outage: -outage["node_hours"])


def _groups(timeline: Timeline, later: Timeline, queues: Sequence[str], subject: str | None) -> Row:
    def chosen(rows: list[Row]) -> list[Row]:
        return [row for row in rows if not queues or row["queue"] in queues]

    def largest(rows: list[Row], *names: str) -> list[Row]:
        return sorted(rows, key=lambda row: [-(row["mean"][name] or 0) for name in names])

    capacity = timeline.grouped(
        f"select snapshot_id, queue, {', '.join(_CAPACITY)} from ({_CARDS} from queue_capacity)",
        ["queue"],
        _CAPACITY,
    )
    source, prefix, own = (later, "queue_", " where queue = $1") if subject else (timeline, "", "")
    models = source.grouped(
        f"select * replace (coalesce(model, 'unidentified') as model) from {prefix}model_capacity{own}",
        ["model"],
        ACCELERATORS,
        parameters=queues if subject else (),
    )
    stranded = source.grouped(
        "select * replace (accelerators - coalesce(slices, 0) as accelerators)"
        f" from {prefix}stranded_capacity{own}",
        ["cause"],
        ("cpus", "accelerators"),
        "is_read",
        queues if subject else (),
    )
    for cause in stranded:
        cause["cpu_hours"] = round(cause["mean"]["cpus"] * cause["observed_seconds"] / HOUR, 1)
        cause["accelerator_hours"] = round(
            cause["mean"]["accelerators"] * cause["observed_seconds"] / HOUR, 1
        )
    pending = timeline.grouped("select * from pending_demand", ["queue"], _PENDING, "has_jobs")
    busiest = largest(chosen(capacity), "cpus_allocated", "cpus_total")
    # A queue that never offered anything would lead with the work of others on its nodes.
    busiest.sort(key=lambda row: not row["peak"]["effective_free_cpus"])
    return {
        "queues": [_with_shares(row) for row in busiest],
        "models": [_with_shares(row) for row in largest(models, "accelerators_total")],
        "stranded": largest(stranded, "cpus", "accelerators"),
        "pending": largest(chosen(pending), "jobs"),
    }


def _snapshots(history: History, subject: str | None) -> pl.DataFrame:
    if subject is None:
        query = catalog.select("trend/snapshots").format(
            subject=f"{_CARDS} from cluster_capacity", of_subject="true"
        )
        return trend_time.frame(history.database, query)
    # A queue is listed with no nodes when they could not be read.
    of_queue = f"{_CARDS} from queue_capacity semi join cluster_capacity using (snapshot_id) where queue = $1"
    return trend_time.frame(
        history.database,
        catalog.select("trend/snapshots").format(subject=of_queue, of_subject="queue = $1"),
        [subject],
    )


def _check_queues(history: History, names: Sequence[str], term: str) -> None:
    known = [
        row["queue"] for row in history.database.rows("select distinct queue from queue_capacity order by 1")
    ]
    for name in names:
        if name not in known:
            raise UsageError(f"no {term} {name!r} in that period; {near(name, known)}")


def _caveats(spans: pl.DataFrame) -> list[str]:
    counts = {
        "could not be read, and count as a gap": (~spans["is_read"]).sum(),
        "are partial, and count as far as they go": (spans["is_read"] & spans["is_partial"]).sum(),
        "hide other users' jobs, so more may have been pending": spans["hides_jobs"].sum(),
    }
    caveats = [f"{count:,} of {len(spans):,} snapshots {text}" for text, count in counts.items() if count]
    if len(spans) == 1:
        caveats.append("one snapshot shows no trend; `nodetop collect` records a history")
    return caveats


@dataclass
class _Period:
    """The snapshots of a history, cut into steps."""

    spans: pl.DataFrame
    timeline: Timeline
    body: Row

    @classmethod
    def of(
        cls, history: History, subject: str | None, zone: tzinfo, step: int | None, points: int
    ) -> "_Period":
        spans = _snapshots(history, subject)
        read = spans.filter("is_read", pl.col("seconds") > 0)
        if read.is_empty():
            raise _NothingSeen(
                f"none of the {len(spans):,} snapshots in that period shows the cluster's nodes"
            )
        period = trend_time.coverage(spans)
        step = step or trend_time.choose_step(spans, points, period["usual_interval_seconds"])
        at = trend_time.edges(spans, step, zone)
        timeline = Timeline(history, trend_time.sliced(read, at), len(at) - 1)
        body = {
            "period": period,
            "subject": subject,
            "step_seconds": step,
            "times": [trend_time.instant(edge) for edge in at[:-1]],
            "observed_seconds": timeline.observed(),
            "totals": _with_shares(timeline.totals(_TOTALS)),
        }
        return cls(spans, timeline, body)


class _NothingSeen(SourceError):
    pass


def _subject(history: History, queues: Sequence[str]) -> tuple[Analysis, str | None]:
    """The newest snapshot, and the queue that the totals are of, if one is named."""
    trend_period.require_one_cluster(history)
    last = trend_period.newest(history)
    if not set(queues) <= set(last.queues if queues else ()):
        _check_queues(history, queues, last.header["queue_term"])
    return last, queues[0] if len(queues) == 1 else None


def _steadily(history: History, measure: Callable[[], T]) -> T:
    """A file found damaged on the way takes its snapshots out of the later figures only, so it is all done again."""
    while True:
        listed, measured = len(history.entries), measure()
        if len(history.entries) == listed:
            return measured


def capacity(history: History, *, queues: Sequence[str] = (), step: int | None = None) -> Row:
    """Only the series of capacity: in all, and by queue, model and cause."""
    last, subject = _subject(history, queues)

    def measure() -> Row:
        period = _Period.of(history, subject, trend_period.zone_of(last.header), step, POINTS)
        later = period.timeline.with_later_figures() if subject else period.timeline
        return period.body | _groups(period.timeline, later, queues, subject)

    return _steadily(history, measure)


def _previous(
    history: History, end: datetime, cluster: str, queues: Sequence[str], zone: tzinfo
) -> Row | None:
    """The headline figures of as long a time before the period."""
    if not (before := history.preceding(end, cluster)):
        return None
    body: Row = {}
    with suppress(_NothingSeen):
        if before.entries:
            period = _Period.of(before, queues[0] if len(queues) == 1 else None, zone, None, 3)
            body = period.body | trend_demand.demand(period.timeline.with_later_figures(), queues)
    runs = trend_runs.report(before, queues)
    return trend_headline.previous(body | runs, before.asked)


def trend(
    history: History,
    *,
    queues: Sequence[str] = (),
    step: int | None = None,
    points: int = POINTS,
    show_all: bool = False,
) -> Result:
    """With one queue, all is that queue's. `step` is in seconds; by default it fits `points`."""
    if not history.entries and (runs := trend_runs.report(history, queues, show_all=show_all))["usage"]:
        return _of_runs_alone(history, queues, runs)
    last, subject = _subject(history, queues)
    zone = trend_period.zone_of(last.header)

    def measure() -> tuple[Row, list[str]]:
        period = _Period.of(history, subject, zone, step, points)
        timeline, later = period.timeline, period.timeline.with_later_figures()
        demand = trend_demand.demand(later, queues)
        own = trend_limits.own(last, subject, demand["waiting_by_limit"]) if subject else None
        body = period.body | {
            **_groups(timeline, later, queues, subject),
            **trend_demand.shortened(demand, show_all),
            **trend_limits.limits(timeline, period.spans, subject, own, show_all),
            "outages": _outages(period.spans),
            "heat_map": _heat_map(period.spans.filter("is_read", pl.col("seconds") > 0), zone),
        }
        return body, [*_caveats(period.spans), *later.notes]

    body, caveats = _steadily(history, measure)
    body |= trend_runs.report(history, queues, show_all=show_all)
    if len(queues) > 1:
        caveats.append(
            "with several queues, the totals, stranded capacity and limits are the whole cluster's"
        )
    if not body["usage"]:
        caveats.append(f"waits and hours need job runs, and this period has none; {HOW_TO_FILL}")
    end = max(
        history.entries[-1].captured_at, (body["usage"] or {}).get("until") or history.entries[-1].captured_at
    )
    body |= trend_headline.headline(body, _previous(history, end, last.header["cluster"], queues, zone))
    body["stranded"].sort(key=lambda row: -row["mean"][body["leading"]])
    body = {"findings": trend_findings.findings(body, last.header, zone)} | body
    return trend_period.result(history, "trend", body, caveats, last)


def _of_runs_alone(history: History, queues: Sequence[str], runs: Row) -> Result:
    """Accounting can reach back before the first snapshot."""
    usage = runs["usage"]
    body = runs | trend_headline.headline(
        runs, _previous(history, usage["until"], usage["cluster"], queues, UTC)
    )
    period = {"clusters": [usage["cluster"]], "since": usage["since"], "until": usage["until"]}
    body |= {
        "period": period,
        "subject": queues[0] if len(queues) == 1 else None,
        "totals": None,
        "findings": [],
    }
    return trend_period.result(
        history, "trend", body, ["there is no snapshot in that period, so only job runs are shown"]
    )
