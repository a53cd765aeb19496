"""`diff --jobs`: the jobs that came, started and ended between two snapshots."""

from datetime import datetime

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import job_runs
from nodetop.collect.record import Row
from nodetop.collect.runs.reading import StoredRuns

_SHOWN = "job_id, user_name as user, queue, node_count, cpus, accelerators"
_LISTED = f"select {_SHOWN}, state in ('running', 'suspended') as is_running, submitted_at from jobs"
_KEYS = ("job_id", "user", "queue", "node_count", "cpus", "accelerators")


def _ended_between(after: Analysis, first: datetime) -> list[Row]:
    """Runs show the jobs that neither snapshot lists."""
    if not (after.store and job_runs.has_store(after)) or first >= after.captured_at:
        return []
    stored = StoredRuns(after.store, after.header["cluster"], first, after.captured_at)
    sql = (
        f"select {_SHOWN}, submitted_at, started_at from ({stored.select(stored.files())})"
        " where ended_at > ? and ended_at <= ?"
    )
    runs = after.rows(sql, [first, after.captured_at])
    after.notes += stored.notes
    return runs


def _array(job_id: str) -> str:
    return job_id.partition("_")[0]


def changes(before: Analysis, after: Analysis) -> Row:
    """A job may be in all three lists."""
    first = before.captured_at
    old, new = ({job["job_id"]: job for job in side.rows(_LISTED)} for side in (before, after))
    runs = _ended_between(after, first)
    # The id of an array's waiting tasks changes as they start, though no job has come or gone.
    old_arrays = {_array(key) for key in old if "_" in key}
    new_arrays = {_array(job["job_id"]) for job in (*new.values(), *runs) if "_" in job["job_id"]}
    came = [job for key, job in new.items() if key not in old and _array(key) not in old_arrays]
    came += [run for run in runs if run["submitted_at"] > first and run["job_id"] not in old]
    started = [
        job for key, job in new.items() if job["is_running"] and not old.get(key, {}).get("is_running")
    ]
    started += [run for run in runs if run["started_at"] and run["started_at"] > first]
    ended = [job for key, job in old.items() if "_[" not in key or _array(key) not in new_arrays] + runs
    found = {"came": came, "started": started, "ended": [job for job in ended if job["job_id"] not in new]}
    return {name: _listed(jobs) for name, jobs in found.items()}


def _listed(jobs: list[Row]) -> list[Row]:
    each = {job["job_id"]: {key: job[key] for key in _KEYS} for job in jobs}
    return sorted(each.values(), key=lambda job: (len(_array(job["job_id"])), job["job_id"]))
