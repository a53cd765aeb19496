"""The manager's part of `trend`, on the recorded lab with a workload whose figures can be worked out by hand.

Snapshots are an hour apart from 00:00 to 07:00. From 04:00 the GPU cap is 8, not 6, and an array of 434 tasks waits on it.
"""

import csv
import io
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.runs import writing
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from nodetop.collect.store.times import parse_moment
from tests.support import FIXTURES, run, run_json

START = datetime(2025, 3, 3, tzinfo=UTC)


def hour(count):
    return START + timedelta(hours=count)


def later(output):
    text = output.stdout
    if output.question == "jobs":
        text = text.replace("JobId=22 ", "JobId=22 ArrayJobId=22 ArrayTaskId=1-434 ")
        text = text.replace("QOSMaxGRESPerJob", "QOSMaxGRESPerUser")
        record = re.search(r"JobId=22 .*?(?=^JobId=|\Z)", text, re.DOTALL | re.MULTILINE)[0]
        text = text.replace(record, re.sub(r"(gpu[=:])\d+", r"\g<1>1", record))
    return replace(
        output, stdout=text.replace("gres/gpu=6", "gres/gpu=8") if output.question == "qos" else text
    )


def run_of(job_id, user, queue, cpus, gpus, *hours):
    times = dict(zip(("submitted_at", "started_at", "ended_at"), map(hour, hours), strict=True))
    row = {"job_id": job_id, "user_name": user, "account": user[0], "queue": queue, "cpus": cpus}
    return row | times | {"accelerators": gpus, "state": "completed", "source": "sacct"}


RUNS = [
    run_of("101", "ada", "gpu", 8, 2, 0, 0, 6),
    run_of("102", "bob", "gpu", 4, 1, 4, 5, 6),
    run_of("103", "bob", "gpu", 4, 1, 2, 5, 7),
    run_of("104", "bob", "wide", 64, 0, 1, 1, 2),
]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    recorded = snapshot_file.read(FIXTURES / "slurm-22.05" / "snapshot.json.gz").capture
    changed = tuple(map(later, recorded.outputs))
    captures = [
        replace(
            recorded, captured_at=hour(at), outputs=changed if at >= 4 else recorded.outputs, recorded_id=None
        )
        for at in range(8)
    ]
    add_captures(Store(folder), captures)
    writing.add(Store(folder), "lab", RUNS)
    return ("--store", folder, "trend")


PERIOD = ("--since", hour(4).isoformat(), "--until", hour(8).isoformat())


@pytest.fixture(scope="module")
def gpu(store):
    return run_json(*store, "-q", "gpu", *PERIOD)


def test_an_array_under_a_cap_is_no_reason_to_buy(gpu):
    assert gpu["totals"]["mean"]["pending_accelerators"] == 434
    assert (
        gpu["headline"]["accelerators_waiting_for_hardware"],
        gpu["headline"]["accelerators_kept_back"],
    ) == (0, 434)
    assert gpu["hardware"]["verdict"].startswith("No")
    assert "gpu:MaxTRESPerUser" in gpu["hardware"]["reasons"][0]


def test_one_queues_report_is_about_that_queue(gpu):
    assert gpu["leading"] == "accelerators"
    assert [limit["name"] for limit in gpu["limits"]] == ["gpu:MaxTRESPerUser"]
    assert (
        sum(cause["mean"]["cpus"] for cause in gpu["stranded"]) == gpu["totals"]["mean"]["cpus_stranded"] > 0
    )


def test_hours_are_cut_at_the_period_and_stand_beside_the_previous_ones(gpu):
    hours = {row["user"]: (row["cpu_hours"], row["accelerator_hours"]) for row in gpu["usage"]["users"]}
    assert hours == {"ada": (16, 4), "bob": (12, 3)}
    assert (gpu["headline"]["cpu_hours"], gpu["previous"]["headline"]["cpu_hours"]) == (28, 32)
    [size] = gpu["waits"]["sizes"]
    assert (size["jobs"], size["most"], size["wait_p50_seconds"], size["wait_p90_seconds"]) == (
        2,
        1,
        7200,
        10080,
    )


def test_a_limit_that_changed_is_marked_and_a_shortage_is_named(store):
    text = " ".join(run(*store).stdout.split())
    assert "gpu:MaxTRESPerUser (GPU) went from 6 to 8 on Mon 03 Mar" in text
    assert "of 6 then 8" in text
    assert "short of cores 100% of the time" in text
    assert "<mark>changed 03 Mar</mark>" in run(*store, "--html", "-").stdout


def test_job_runs_alone_give_waits_and_hours(tmp_path):
    writing.add(Store(tmp_path), "lab", RUNS)
    rows = csv.DictReader(
        io.StringIO(run("--store", tmp_path, "trend", "--by", "account", "--format", "csv").stdout)
    )
    assert {row["account"]: float(row["cpu_hours"]) for row in rows} == {"a": 48, "b": 76}
    assert "hours by user" in run("--store", tmp_path, "trend").stdout
    assert "Who used it" in run("--store", tmp_path, "trend", "--html", "-").stdout


def test_a_few_snapshots_of_another_release_stand_for_the_rest(store, gpu, monkeypatch):
    monkeypatch.setattr("nodetop.collect.store.schema.rules_version", lambda: "another")
    monkeypatch.setattr("nodetop.analyze.sources.history._STAND_INS", 2)
    monkeypatch.setattr("nodetop.analyze.sources.history._ROWS_WORKED_OUT", 0)
    estimated = run_json(*store, "-q", "gpu", *PERIOD)
    assert estimated["headline"] == gpu["headline"]
    assert any("4 snapshots of another release are estimated from 2" in note for note in estimated["caveats"])


def test_a_month_means_its_start():
    assert parse_moment("2026-11", START) == datetime(2026, 11, 1).astimezone()
