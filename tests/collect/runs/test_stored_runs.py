"""Runs in a store: each is there once, and a range finds those that touch it."""

import errno
import itertools
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.collect.runs import ledger, upkeep, writing
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.store.layout import Store
from nodetop.errors import SourceError
from tests import support
from tests.collect.store.history import flip_a_bit, history
from tests.support import run_json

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


@pytest.fixture
def store(tmp_path):
    writing.add(store := Store(tmp_path / "store"), "lab", [run("1", 0, 1, 2), run("2", 30, 31, 32)])
    return store


@pytest.mark.parametrize("step", range(3))
def test_a_full_disk_at_any_step_leaves_whole_files_that_the_next_writer_adds_to(store, monkeypatch, step):
    """It leaves what a kill at that step would, but for the drafts."""
    place, steps = Store.place, itertools.count()

    def failing(*arguments):
        if next(steps) >= step:
            raise OSError(errno.ENOSPC, "No space left on device")
        place(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SourceError, match="No space left"):
        patch.setattr(Store, "place", failing)
        writing.add(store, "lab", [run("3", 3, 4, 5)])
    assert {job for job, *_ in held(store)} == {"1", "2", *"3" * (step == 2)}
    writing.add(store, "lab", [run("3", 3, 4, 5)])
    assert len(held(store)) == upkeep.overview(store, "lab", verify=True)["runs"] == 3


def test_concurrent_writers_lose_nothing_and_a_reader_follows_them(store):
    opened = history(store.root).database
    assert opened.rows("select count(*) as n from job_runs") == [{"n": 2}]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: writing.add(Store(store.root), "lab", [run(f"x{n}", n, 8, 9)]), range(3)))
    assert opened.rows("select count(distinct job_id) as n from job_runs") == [{"n": 5}]


def test_damage_is_named_and_left_out_until_it_is_pruned(store):
    flip_a_bit(path := ledger.month_file(store, "lab", "2026-01"))
    answer = run_json("--store", store.root, "sql", "--history", "select job_id from job_runs")
    assert (answer["rows"], str(path) in answer["caveats"][0]) == ([{"job_id": "2"}], True)
    assert support.run("--store", store.root, "store", "--verify").status == 2
    assert run_json("--store", store.root, "prune", "--damaged")["runs_pruned"] == 1
    assert support.run("--store", store.root, "store", "--verify").status == 0


def test_prune_deletes_only_the_runs_that_had_ended(store):
    writing.add(store, "lab", [run("3", 0, 1, 40)])
    assert run_json("--store", store.root, "prune", "--before", "2026-02-01T00:00Z")["runs_pruned"] == 1
    assert [job for job, *_ in held(store)] == ["3", "2"]
