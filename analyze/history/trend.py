"""`trend`: capacity, demand and limits over a stretch of history."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import tzinfo

import polars as pl

from nodetop.analyze.history import trend_findings, trend_period, trend_time
from nodetop.analyze.history.trend_time import HOUR, mean
from nodetop.analyze.sources.history import History
from nodetop.collect import duck
from nodetop.collect.record import Row
from nodetop.errors import SourceError, UsageError, near
from nodetop.result import Result

POINTS = 200
LIMITS = 8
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
_SNAPSHOTS = """
select
    s.snapshot_id, epoch(s.captured_at) as start, s.weight_seconds as seconds, s.gap_seconds, s.usual_seconds,
    c.nodes is not null and not coalesce(g.is_cut, false) as is_read,
    coalesce(g.is_partial, false) as is_partial,
    coalesce(g.hides_jobs, false) as hides_jobs,
    not coalesce(g.lacks_jobs, false) as has_jobs,
    c.* exclude (snapshot_id),
    c.nodes - c.nodes_schedulable as nodes_out,
    c.cpus_free_advertised - c.effective_free_cpus as cpus_stranded,
    c.accelerators_free_advertised - c.effective_free_accelerators as accelerators_stranded,
    if(has_jobs, coalesce(p.jobs, 0), null) as pending_jobs,
    if(has_jobs, coalesce(p.cpus, 0), null) as pending_cpus,
    if(has_jobs, coalesce(p.accelerators, 0), null) as pending_accelerators
from snapshot_spans as s
left join ({subject}) as c using (snapshot_id)
left join (
    select snapshot_id, sum(jobs)::double as jobs, sum(cpus) as cpus,
        sum(accelerators)::double as accelerators
    from pending_demand where {of_subject} group by snapshot_id
) as p using (snapshot_id)
left join (
    select
        snapshot_id,
        bool_or(fact = 'nodes' and cause = 'damaged') as is_cut,
        bool_or(cause in ('failed', 'damaged')) as is_partial,
        bool_or(fact = 'jobs' and cause = 'hidden') as hides_jobs,
        bool_or(fact = 'jobs' and cause != 'hidden') as lacks_jobs
    from gaps group by snapshot_id
) as g using (snapshot_id)
order by start, s.snapshot_id
"""
_LIMITS = """
select snapshot_id, limit_id, fraction, headroom, capacity, (instances_full > 0)::int as full_share
from limit_headroom where limit_id in ({chosen})
"""
_TIGHTEST_FIRST = """
select limit_id, any_value(name) as name, any_value(resource) as resource
from limit_usage where used is not null and capacity > 0 group by limit_id
order by count(*) filter (where used >= capacity) desc, max(used / capacity) desc, limit_id
"""


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, 4)


@dataclass
class _Timeline:
    """The snapshots that were read, cut into `count` buckets."""

    history: History
    slices: pl.DataFrame
    count: int

    def _series(self, buckets: Sequence[int], values: Sequence[float | None]) -> list[float | None]:
        found = dict(zip(buckets, values, strict=True))
        return [_rounded(found.get(bucket)) for bucket in range(self.count)]

    def observed(self) -> list[float | None]:
        seen = self.slices.group_by("bucket").agg(pl.col("seconds").sum().round())
        return [seconds or 0 for seconds in self._series(seen["bucket"].to_list(), seen["seconds"].to_list())]

    def totals(self) -> Row:
        series = self.slices.group_by("bucket").agg(map(mean, _TOTALS)).to_dict(as_series=False)
        return {
            "mean": {
                k: _rounded(v) for k, v in self.slices.select(map(mean, _TOTALS)).row(0, named=True).items()
            },
            "least": self.slices.select(pl.col(_TOTALS).min()).row(0, named=True),
            "peak": self.slices.select(pl.col(_TOTALS).max()).row(0, named=True),
            "series": {name: self._series(series["bucket"], series[name]) for name in _TOTALS},
        }

    def grouped(
        self, query: str, keys: Sequence[str], names: Sequence[str], zero_when: str | None = None
    ) -> list[Row]:
        """A row for each group of a query. Where the column `zero_when` holds, no row means zero."""
        slices = self.slices.filter(zero_when or True).select("snapshot_id", "bucket", "seconds")
        sums = [(pl.col(name) * pl.col("seconds")).sum().alias(name) for name in names]
        known = [
            (pl.col(name).is_not_null() * pl.col("seconds")).sum().alias(f"{name}:known") for name in names
        ]
        peaks = [pl.col(name).max().alias(f"{name}:peak") for name in names]

        def fold(batch: pl.DataFrame) -> pl.DataFrame:
            joined = batch.lazy().join(slices.lazy(), on="snapshot_id")
            return joined.group_by(*keys, "bucket").agg(*sums, *known, *peaks).collect()

        parts = pl.concat(trend_time.folded(self.history.database, query, (), fold))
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
            figures["mean"][name] = _rounded(sum(sums[name]) / sum(known)) if sum(known) else None
            figures["peak"][name] = _rounded(
                max((v for v in sums[f"{name}:peak"] if v is not None), default=None)
            )
            figures["series"][name] = self._series([int(bucket) for bucket in sums["bucket"]], means)
        return figures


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


def _groups(timeline: _Timeline, queues: Sequence[str]) -> Row:
    def chosen(rows: list[Row]) -> list[Row]:
        return [row for row in rows if not queues or row["queue"] in queues]

    def largest(rows: list[Row], *names: str) -> list[Row]:
        return sorted(rows, key=lambda row: [-(row["mean"][name] or 0) for name in names])

    capacity = timeline.grouped(
        f"select snapshot_id, queue, {', '.join(_CAPACITY)} from ({_CARDS} from queue_capacity)",
        ["queue"],
        _CAPACITY,
    )
    models = timeline.grouped(
        "select * replace (coalesce(model, 'unidentified') as model) from model_capacity",
        ["model"],
        ACCELERATORS,
    )
    stranded = timeline.grouped(
        "select * replace (accelerators - coalesce(slices, 0) as accelerators) from stranded_capacity",
        ["cause"],
        ("cpus", "accelerators"),
        "is_read",
    )
    for cause in stranded:
        cause["cpu_hours"] = round(cause["mean"]["cpus"] * cause["observed_seconds"] / HOUR, 1)
        cause["accelerator_hours"] = round(
            cause["mean"]["accelerators"] * cause["observed_seconds"] / HOUR, 1
        )
    pending = timeline.grouped("select * from pending_demand", ["queue"], _PENDING, "has_jobs")
    busiest = largest(chosen(capacity), "cpus_allocated", "cpus_total")
    # A queue that never offered anything would lead with the work of others on its machines.
    busiest.sort(key=lambda row: not row["peak"]["effective_free_cpus"])
    return {
        "queues": [_with_shares(row) for row in busiest],
        "models": [_with_shares(row) for row in largest(models, "accelerators_total")],
        "stranded": largest(stranded, "cpus", "accelerators"),
        "pending": largest(chosen(pending), "jobs"),
    }


def _limits(timeline: _Timeline, show_all: bool) -> Row:
    """A site can have a limit for each user, so only the tightest are followed, and a few at a time."""
    labels = {row["limit_id"]: row for row in timeline.history.database.rows(_TIGHTEST_FIRST)}
    ranked = list(labels)
    limits: list[Row] = []
    for start in range(0, len(ranked) if show_all else min(len(ranked), LIMITS), LIMITS):
        query = _LIMITS.format(chosen=", ".join(map(duck.quote, ranked[start : start + LIMITS])))
        names = ("fraction", "headroom", "capacity", "full_share")
        limits += [labels[row["limit_id"]] | row for row in timeline.grouped(query, ["limit_id"], names)]
    for limit in limits:
        limit["full_seconds"] = round(limit["mean"]["full_share"] * limit["observed_seconds"])
    limits.sort(key=lambda limit: (-limit["full_seconds"], -limit["peak"]["fraction"]))
    return {"limits": limits, "limits_not_shown": 0 if show_all else max(len(ranked) - LIMITS, 0)}


def _snapshots(history: History, subject: str | None) -> pl.DataFrame:
    if subject is None:
        query = _SNAPSHOTS.format(subject=f"{_CARDS} from cluster_capacity", of_subject="true")
        return trend_time.frame(history.database, query)
    # A queue is listed with no machines when they could not be read.
    of_queue = f"{_CARDS} from queue_capacity semi join cluster_capacity using (snapshot_id) where queue = $1"
    return trend_time.frame(
        history.database, _SNAPSHOTS.format(subject=of_queue, of_subject="queue = $1"), [subject]
    )


def _check_queues(history: History, names: Sequence[str], term: str) -> None:
    known = [
        row["queue"] for row in history.database.rows("select distinct queue from queue_capacity order by 1")
    ]
    for name in names:
        if name not in known:
            raise UsageError(f"no {term} {name!r} in that period; {near(name, known)}")


def _caveats(spans: pl.DataFrame, subject: str | None) -> list[str]:
    counts = {
        "could not be read, and count as a gap": (~spans["is_read"]).sum(),
        "are partial, and count as far as they go": (spans["is_read"] & spans["is_partial"]).sum(),
        "hide other users' jobs, so more may have been pending": spans["hides_jobs"].sum(),
    }
    caveats = [f"{count:,} of {len(spans):,} snapshots {text}" for text, count in counts.items() if count]
    if len(spans) == 1:
        caveats.append("one snapshot shows no trend; `nodetop collect` records a history")
    if subject:
        caveats.append(
            f"the charts are of {subject}; stranded causes, GPU models and limits are the whole cluster's"
        )
    return caveats


def trend(
    history: History,
    *,
    queues: Sequence[str] = (),
    step: int | None = None,
    points: int = POINTS,
    show_all: bool = False,
) -> Result:
    """With one queue, the totals are that queue's. `step` is in seconds; by default it fits `points`."""
    trend_period.require_one_cluster(history)
    last = trend_period.newest(history)
    zone, subject = trend_period.zone_of(last.header), queues[0] if len(queues) == 1 else None
    if not set(queues) <= set(last.queues if queues else ()):
        _check_queues(history, queues, last.header["queue_term"])
    while True:
        listed = len(history.entries)
        body, caveats = _measure(history, queues, subject, zone, step, points, show_all)
        # A file found damaged on the way takes its snapshots out of the later figures only.
        if len(history.entries) == listed:
            break
    body = {"findings": trend_findings.findings(body, last.header, zone)} | body
    return trend_period.result(history, "trend", body, caveats, last)


def _measure(
    history: History,
    queues: Sequence[str],
    subject: str | None,
    zone: tzinfo,
    step: int | None,
    points: int,
    show_all: bool,
) -> tuple[Row, list[str]]:
    spans = _snapshots(history, subject)
    read = spans.filter("is_read", pl.col("seconds") > 0)
    if read.is_empty():
        raise SourceError(f"none of the {len(spans):,} snapshots in that period shows the cluster's nodes")
    period = trend_time.coverage(spans)
    step = step or trend_time.choose_step(spans, points, period["usual_interval_seconds"])
    at = trend_time.edges(spans, step, zone)
    timeline = _Timeline(history, trend_time.sliced(read, at), len(at) - 1)
    body = {
        "period": period,
        "subject": subject,
        "step_seconds": step,
        "times": [trend_time.instant(edge) for edge in at[:-1]],
        "observed_seconds": timeline.observed(),
        "totals": _with_shares(timeline.totals()),
        **_groups(timeline, queues),
        **_limits(timeline, show_all),
        "outages": _outages(spans),
        "heat_map": _heat_map(read, zone),
    }
    return body, _caveats(spans, subject)
