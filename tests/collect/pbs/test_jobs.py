from collections import Counter
from datetime import UTC, datetime

import pytest

from nodetop.collect import parse
from tests.collect.pbs.scenes import GIB, LAB, TORQUE, by, job, saved, scene


@pytest.mark.parametrize("form", ["saved/qstat_ftw.txt", "forms/qstat_f.txt"])
def test_jobs_agree_with_the_servers_count_with_or_without_subjobs(form):
    jobs = by(scene(LAB, LAB / form), "jobs", "job_id")
    # qstat -Bf: Queued:9 Held:3 Waiting:1 Running:19 Begun:1
    assert Counter(row["scheduler_state"] for row in jobs.values()) == {
        "Q": 9,
        "H": 3,
        "W": 1,
        "R": 19,
        "B": 1,
    }
    assert jobs["8[].head"]["job_count"] == 5
    # qstat -Qf: workq has resources_assigned.ncpus = 120
    assert (
        sum(row["cpus"] for row in jobs.values() if (row["state"], row["queue"]) == ("running", "workq"))
        == 120
    )


def test_allocations_add_up_to_what_each_node_reports():
    tables = parse.parse(scene())
    for node in tables["nodes"]:
        shares = [share for share in tables["allocations"] if share["node"] == node["node"]]
        if node["node"] != "cn12":  # Held by a reservation.
            assert sum(share["cpus"] for share in shares) == node["cpus_allocated"]
        assert sum(share["memory_bytes"] for share in shares) == node["memory_allocated_bytes"]
        assert sum(share["accelerators"] for share in shares) == node["accelerators_allocated"]


def test_a_running_job():
    row = by(scene(), "jobs", "other_id")["2"]
    assert (row["user_name"], row["node_count"], row["cpus"], row["memory_bytes"]) == ("bo", 8, 64, 64 * GIB)
    assert row["ends_at"] == datetime(2026, 12, 25, 15, 18, 47, tzinfo=UTC)


def test_waiting_jobs_keep_their_request_and_reason():
    jobs = by(scene(), "jobs", "other_id")
    assert (
        " ".join(jobs["25"]["flags"])
        == "-q projects -l select=1:ncpus=4 -l place=free -l walltime=10:00:00 -P climate"
    )
    assert jobs["28"]["flags"][-2:] == ["-W", "depend=afterok:3.head"]
    assert jobs["11"]["flags"][-1] == "-h"
    assert jobs["29"]["expected_start_at"] == datetime(2026, 12, 27, 5, 18, tzinfo=UTC)
    assert "Qlist" in jobs["31"]["reason"]
    assert "Qlist" not in jobs["31"]["reason_plain"]
    assert all(row["reason_plain"] for row in jobs.values() if row["state"] in ("pending", "held"))


@pytest.mark.parametrize("form", ["qstat_f.txt", "qstat_fw.txt", "release_qstat_f.json"])
def test_odd_names_and_environments(form):
    jobs = by(saved(LAB / "odd-environment" / form), "jobs", "job_id")
    found = {job_id: (row["name"], row["state"], row["account"]) for job_id, row in jobs.items()}
    assert found == {
        "30.head": ("1e5", "pending", "_pbs_project_default"),
        "57.head": ("nan", "held", "_pbs_project_default"),
        "104.head": ("oddenv", "held", "_pbs_project_default"),
    }


def test_a_group_comes_from_the_caller_or_from_a_comment():
    groups = {row["user_name"]: row["group_name"] for row in parse.parse(scene())["jobs"]}
    assert groups == {"ada": "astro", "bo": "astro", "chen": None, "dara": None}


def test_a_top_job_keeps_its_nodes():
    plan = (
        "estimated.exec_vnode = (n1[0]:ncpus=8)+(n2:ncpus=8)",
        "estimated.start_time = Mon Jan  5 14:00:00 2026",
    )
    (row,) = parse.parse(saved(job("1.head", *plan)))["jobs"]
    assert (row["planned_nodes"], row["expected_start_at"].hour) == (["n1", "n2"], 14)


def test_a_hidden_ordering_policy_is_reported():
    gaps = parse.parse(saved(job("1.head", "comment = Not Running: Job would break strict sorted order")))[
        "gaps"
    ]
    assert [gap["prevents_start"] for gap in gaps if gap["cause"] == "hidden"] == [True]


def test_torque_jobs():
    tables = parse.parse(scene(TORQUE))
    jobs = {row["other_id"]: row for row in tables["jobs"]}
    assert (jobs["500"]["state"], jobs["500"]["job_count"]) == ("other", 0)
    assert (jobs["504"]["node_count"], jobs["504"]["cpus"], jobs["504"]["group_name"]) == (3, 48, "chem")
    held = [(share["node"], share["cpus"], share["accelerators"]) for share in tables["allocations"]]
    assert held == [("t01", 16, 0), ("t02", 8, 0), ("g01", 2, 1)]


def test_summary_tables():
    states = Counter(row["scheduler_state"] for row in parse.parse(saved(LAB / "forms/qstat.txt"))["jobs"])
    assert states == {"R": 16, "Q": 9, "H": 3, "W": 1, "B": 1}
    row = by(saved(LAB / "forms/qstat_ft_u_ada.txt"), "jobs", "job_id")["7.head"]
    assert (row["cpus"], row["walltime_seconds"], row["queue"]) == (24, 36000, "workq")
