"""Runs in a store: each is there once, and a range finds those that touch it."""

from datetime import UTC, datetime, timedelta

from nodetop.collect.runs import writing
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.store.layout import Store

T0 = datetime(2026, 1, 31, tzinfo=UTC)


def at(hours):
    return None if hours is None else T0 + timedelta(hours=hours)


def run(job_id, submitted, started, ended, source="sacct"):
    times = {"submitted_at": at(submitted), "started_at": at(started), "ended_at": at(ended)}
    return {"job_id": job_id, "source": source} | times


def held(store, *span, columns=("job_id", "source", "ended_at")):
    return StoredRuns(store, "lab", *span).frame(columns).rows()


def test_each_run_is_kept_once_and_the_better_record_wins(tmp_path):
    store = Store(tmp_path)
    first = [run("1", 0, None, 3, "snapshots"), run("2", 1, 2, None), run("3", 30, 31, 32)]
    assert [writing.add(store, "lab", first) for _ in range(2)] == [3, 0]
    assert writing.add(store, "lab", [run("1", 0, 1, 2), run("2", 1, 2, 5), run("3", 30, 33, 34)]) == 1
    assert writing.add(store, "lab", first) == 0
    assert held(store) == [(job, "sacct", at(end)) for job, end in (("1", 2), ("2", 5), ("3", 32), ("3", 34))]


def test_a_range_finds_the_runs_that_waited_or_ran_in_it(tmp_path):
    store = Store(tmp_path)
    assert held(store) == []
    writing.add(
        store, "lab", [run("1", 0, 1, 2), run("2", 0, 1, 900), run("3", 50, 70, 80), run("4", 61, 62, 63)]
    )
    assert held(store, at(40), at(60), columns=["job_id", "eligible_at"]) == [("2", at(0)), ("3", at(50))]
