"""Finds what a store knew of one job at a snapshot's instant."""

from datetime import datetime, timedelta

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.source import Source
from nodetop.collect.store.days import days_of
from nodetop.collect.store.reading import StoredTables
from nodetop.errors import SourceError
from nodetop.queries import catalog

# How far back the snapshots are searched for a job that has no run.
_SEARCHED = timedelta(days=31)
_KEYS = "job_id user_name account queue node_count cpus accelerators walltime_seconds state".split()
_TIMES = "submitted_at", "eligible_at", "started_at", "ended_at"


def snapshots(analysis: Analysis, since: datetime, until: datetime) -> History:
    """The cluster's stored snapshots in a range, but for the analysis's own."""
    assert analysis.store
    days = list(
        days_of(
            analysis.store, [analysis.header["cluster"]], since.date().isoformat(), until.date().isoformat()
        )
    )
    entries = [
        entry
        for day in days
        for entry in day.entries
        if since <= entry.captured_at <= until and entry.snapshot_id != analysis.snapshot_id
    ]
    return History(StoredTables(analysis.store, days, entries), Source(units=analysis.units), analysis.user)


def sightings(history: History, job_id: str) -> list[Row]:
    """The job's row in each snapshot that lists it, oldest first."""
    sql = catalog.select("forecast/sightings").replace("is_the_job", job_ids.MATCHES)
    return history.database.rows(sql, {"id": job_id}) if history.entries else []


def summary(row: Row) -> Row:
    """From a row of `jobs` or of `job_runs`."""
    run = {key: row.get(key) for key in (*_KEYS, *_TIMES)}
    if row["state"] in ("pending", "held"):
        run["started_at"] = None
    began = run["eligible_at"] or run["submitted_at"]
    waited = max(int((run["started_at"] - began).total_seconds()), 0) if run["started_at"] and began else None
    return run | {"wait_seconds": waited}


def ended(analysis: Analysis, job_id: str) -> Row | None:
    """The last run of a job that the snapshot does not list."""
    assert analysis.store
    now = analysis.captured_at
    stored = StoredRuns(analysis.store, analysis.header["cluster"], None, now)
    sql = (
        f"select * from ({stored.select(stored.files(by_size=True))}) where ({job_ids.MATCHES}) and ended_at <= $now"
        " order by job_id != $id, submitted_at desc, started_at desc nulls last limit 1"
    )
    if found := analysis.rows(sql, {"id": job_id, "now": now}):
        return summary(found[0])
    seen = sightings(snapshots(analysis, now - _SEARCHED, now), job_id)
    return summary(seen[-1]) | {"state": "unknown"} if seen else None


def has_store(analysis: Analysis) -> bool:
    """A store that cannot be read must not stop an answer about the present."""
    try:
        return bool(analysis.store and analysis.store.marker and not analysis.changes)
    except SourceError:
        return False
