"""What people wrote into Slurm's listings is not kept, and cannot change what is read."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nodetop.collect.parse import parse
from nodetop.collect.slurm import BACKEND
from tests.analyze.slurm.listings import texts
from tests.support import FIXTURES, capture_of

HALF_FULL = texts("half-full")


@pytest.mark.parametrize("field", ["Comment", "Extra"])
def test_a_nodes_free_text_is_removed(field):
    nodes = HALF_FULL["nodes"].rstrip("\n") + f"\n   {field}=bmc hunter2\nState=DOWN hunter2\n\n"
    kept = BACKEND.redact("nodes", nodes)
    assert "hunter2" not in kept
    assert [node["out_cause"] for node in parse(capture_of("slurm", nodes=kept))["nodes"]] == [None]


@pytest.mark.parametrize(
    "name", ["JobCompLoc", "AccountingStorageHost", "AccountingStorageType", "SomethingNew"]
)
def test_a_password_in_a_url_is_removed(name):
    kept = BACKEND.redact(
        "config", f"{name}    = https://slurm:hunter2@db.example.org/x\n" + HALF_FULL["config"]
    )
    assert "hunter2" not in kept
    assert BACKEND.redact("config", kept) == kept


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_command_can_neither_invent_a_job_nor_swallow_one(gap):
    jobs = (FIXTURES / "slurm-22.05/saved/scontrol-show-job-details.txt").read_text()
    forged = (
        f"Command=x{gap}JobId=999 JobName=ghost\n   UserId=eve(1) GroupId=eve(1) MCS_label=N/A\n   Priority=1"
    )
    forged += " JobState=RUNNING Contiguous=0 hunter2 "
    kept = BACKEND.redact("jobs", jobs.replace("Command=", forged, 1))
    ids = [[job["job_id"] for job in parse(capture_of("slurm", jobs=text))["jobs"]] for text in (jobs, kept)]
    assert ids[0] == ids[1]
    assert "hunter2" not in kept


def test_a_time_in_the_repeated_hour_is_read_by_how_long_the_job_has_run():
    capture = capture_of("slurm", jobs=(FIXTURES / "slurm-oddities/repeated-hour-job.txt").read_text())
    now = datetime(2026, 11, 1, 6, 20, tzinfo=UTC)
    [job] = parse(replace(capture, captured_at=now, time_zone="America/New_York"))["jobs"]
    assert (job["ends_at"] - now).total_seconds() == 30 * 60


def test_the_parts_of_a_heterogeneous_job_have_the_ids_that_squeue_prints():
    jobs = parse(capture_of("slurm", jobs=texts("heterogeneous")["jobs"]))["jobs"]
    assert [(job["job_id"], job["name"]) for job in jobs if "+" in job["job_id"]] == [
        ("230+0", "mesh"),
        ("230+1", "mesh"),
    ]
