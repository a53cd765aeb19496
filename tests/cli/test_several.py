"""Several clusters in one answer, from a store and over ssh."""

import threading
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.analyze.sources import several
from nodetop.collect import snapshot_file
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from nodetop.errors import SchedulerUnavailableError
from tests.shell.stores import capture
from tests.support import FIXTURES, run, run_json


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Each Slurm node has 8 CPUs; B is busy. The ssh pool is of another scheduler, and another user."""
    folder, now = tmp_path_factory.mktemp("several"), datetime.now(UTC)
    slurm = {"busy": ("BB", 0), "free": ("B..", 0), "old": ("....", 30), "down": (None, 0)}
    captures = [
        replace(capture("10:00", marks), cluster=name, captured_at=now - timedelta(hours=age))
        for name, (marks, age) in slurm.items()
    ]
    pool = snapshot_file.read(FIXTURES / "sshpool-1" / "snapshot.json.gz").capture
    add_captures(
        Store(folder),
        [*captures, replace(pool, cluster="pool", captured_at=now, user="al", recorded_id=None)],
    )
    return ("--store", folder)


def test_where_ranks_them_together_and_names_those_that_are_down_or_stale(store):
    report = run_json(*store, "--cluster", "busy,old,down,free", "where", "-c", "8")
    assert [(p["cluster"], p["verdict"]) for p in report["placements"]] == [
        ("free", "RUN NOW"),
        ("old", "RUN NOW"),
        ("busy", "QUEUE"),
    ]
    states = {one["cluster"]: one["state"] for one in report["clusters"]}
    assert states == {"busy": "answered", "old": "stale", "down": "down", "free": "answered"}
    assert list(report["errors"]) == ["down"]


def test_each_has_its_own_submit_line_and_user(store):
    report = run_json(*store, "--cluster", "free,pool", "--as", "free=bob", "where")
    assert {(p["cluster"], p["user"], p["submit_line"].split()[0]) for p in report["placements"]} == {
        ("free", "bob", "sbatch"),
        ("pool", "al", "ssh"),
    }


def test_status_sums_them(store):
    report = run_json(*store, "--cluster", "busy,free", "status")
    assert (report["nodes"], report["effective_free_cpus"], report["funnel"]["total"]) == (5, 16, 2)
    assert [(row["cluster"], row["effective_free_cpus"]) for row in report["listed"]] == [
        ("busy", 0),
        ("free", 16),
    ]


def test_metrics_of_all(store):
    lines = run(*store, "--cluster", "all", "metrics").stdout.splitlines()
    assert {'nodetop_up{cluster="down"} 0.0', 'nodetop_cpus_usable{cluster="free"} 16.0'} <= set(lines)
    assert sum(line.startswith("# TYPE nodetop_up ") for line in lines) == 1


def test_exit_statuses(store):
    assert run(*store, "--cluster", "busy,free", "where", "-c", "9").status == 1
    assert run(*store, "--cluster", "busy,down", "where", "-c", "9").status == 0
    assert run(*store, "--cluster", "down,", "status").status == 3
    ran = run(*store, "--cluster", "busy,free", "nodes")
    assert (ran.status, "one cluster" in ran.stderr) == (2, True)


def test_a_cluster_with_such_a_name_means_itself(tmp_path):
    add_captures(Store(tmp_path), [replace(capture("10:00", "."), cluster=name) for name in ("all", "other")])
    report = run_json("--store", tmp_path, "--replay", "latest", "--cluster", "all", "status")
    assert (report["snapshot"]["cluster"], report["nodes"]) == ("all", 1)


def test_a_host_that_hangs_does_not_hold_up_the_rest(monkeypatch):
    def take_live(source, runner):
        if source.via == "hung":
            released.wait()
            raise SchedulerUnavailableError("too late")
        return replace(capture("10:00", "B."), cluster=source.cluster)

    released = threading.Event()
    monkeypatch.setattr("nodetop.analyze.sources.opening.take_live", take_live)
    monkeypatch.setattr(several, "GRACE_SECONDS", 0)
    report = run_json("--via", "hung,a", "--cluster", "north,south", "--declared", "gpus")
    released.set()
    assert [(one["cluster"], one["state"]) for one in report["clusters"]] == [
        ("north", "down"),
        ("south", "answered"),
    ]
