"""What a trend takes from job runs: the waits, and the hours that each account and user held."""

from collections.abc import Sequence
from datetime import UTC, timedelta

import polars as pl
from polars import col

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import waits
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row
from nodetop.errors import UsageError

_MOST_ROWS = 50
_RUNNING = """
select job_id, user_name, account, queue, cpus, accelerators, started_at
from jobs where state = 'running' and started_at is not null
"""
_SAME_START = timedelta(minutes=1)  # Some listings give a start only to the minute.


def _with_running(runs: pl.LazyFrame, last: Analysis) -> pl.LazyFrame:
    """Accounting gives a run once it has ended, so those that the newest snapshot shows running are added."""
    schema = runs.collect_schema()
    running = pl.DataFrame(last.database.arrow(_RUNNING)).lazy()
    running = running.with_columns(col("started_at").cast(schema["started_at"]))
    recorded = running.join(runs.select("job_id", at="started_at"), on="job_id")
    recorded = recorded.filter((col("at") - col("started_at")).abs() <= _SAME_START)
    running = running.join(recorded, on="job_id", how="anti")
    ended = pl.lit(last.captured_at.astimezone(UTC), schema["ended_at"])
    return pl.concat([runs, running.with_columns(ended_at=ended)], how="diagonal_relaxed")


def _usage(runs: pl.LazyFrame, history: History, show_all: bool) -> Row | None:
    since, until = history.asked.since, history.asked.until
    start = col("started_at").clip(lower_bound=since) if since else col("started_at")
    held = (
        runs.with_columns(start=start, end=col("ended_at").clip(upper_bound=until))
        .filter(col("end") > col("start"))
        .group_by("account", user="user_name")
        .agg(col("start").min(), col("end").max(), jobs=pl.len(), **_held())
        .collect()
    )
    if held.is_empty():
        return None
    sums = col("jobs", "cpu_hours", "accelerator_hours").sum().round(4)
    usage = held.select(sums, since=col("start").min(), until=col("end").max()).row(0, named=True)
    for key, name in (("account", "accounts"), ("user", "users")):
        rows = held.group_by(key).agg(sums)
        share = sum(col(kind) / (usage[kind] or 1) for kind in ("cpu_hours", "accelerator_hours"))
        rows = rows.sort(share, key, descending=[True, False])
        usage[name] = (rows if show_all else rows.head(_MOST_ROWS)).to_dicts()
        usage[f"{name}_not_shown"] = len(rows) - len(usage[name])
    return usage


def _held() -> dict[str, pl.Expr]:
    hours = (col("end") - col("start")).dt.total_milliseconds() / 3.6e6
    return {
        "cpu_hours": (col("cpus") * hours).sum(),
        "accelerator_hours": (col("accelerators") * hours).sum(),
    }


def report(history: History, queues: Sequence[str], *, show_all: bool = False) -> Row:
    """Both are None where the period has no runs. Only the part of a run that is inside the period counts."""
    clusters = {entry.cluster for entry in history.entries}
    held = [
        runs for runs in history.runs if runs.ledger.months and runs.cluster in (clusters or [runs.cluster])
    ]
    if len(held) > 1:
        names = ", ".join(runs.cluster for runs in held[:12])
        raise UsageError(f"the store has several clusters; choose one with --cluster: {names}")
    if not held:
        return {"waits": None, "usage": None}
    stored = held[0].scan()
    runs = stored.filter(col("ended_at").is_not_null()).select(
        "job_id", "user_name", "account", "queue", "cpus", "accelerators", "started_at", "ended_at"
    )
    if last := history.present(held[0].cluster):
        runs = _with_running(runs, last)
    usage = _usage(runs.filter(col("queue").is_in(list(queues))) if queues else runs, history, show_all)
    return {
        "waits": waits.by_queue_and_size(held[0], queues),
        "usage": usage and {"cluster": held[0].cluster} | usage,
    }
