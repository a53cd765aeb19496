"""`--if`, on a few rows whose answers can be counted. benchmarks/whatif.py holds it against a real Slurm."""

import pytest

from nodetop import Cluster, UsageError
from nodetop.analyze.history import diff
from nodetop.analyze.verdicts import judge, why
from nodetop.analyze.whatif import reading, waiting
from nodetop.collect.request import Request
from tests.queries.scene import Scene
from tests.shell.stores import at, tiny
from tests.support import run, run_json


def site():
    """n1 is full with job 1, n2 is drained, and jobs 2 to 4 each want 2 of the CPUs that bob's limit of 8 allows."""
    scene = Scene()
    scene.node("n1", ["q"], cpus_allocated=8)
    scene.node("n2", ["q"], out_cause="drained")
    scene.node("n3", ["q"])
    scene.job("1", "q", "n1", cpus=8)
    scene.limit("cap", "cpus", "running", 8, per_user=True)
    scene.add("reported_usage", limit_id="cap", user_name="bob", used=8)
    for job_id in "234":
        scene.job(job_id, "q", cpus=2, priority=1, reason="cap", flags=["--partition=q", "--cpus-per-task=2"])
    scene.job("5", "q", cpus=1, priority=0, user_name="cyd", flags=["--partition=q", "--nodes=2"])
    return scene.open()


def effects(*changes):
    body = diff.with_and_without(reading.changed(site(), changes)).body
    return {job["job_id"]: job["effect"] for job in body["waiting_jobs"]}


def test_a_raised_limit_starts_only_as_many_as_fit_in_it():
    assert effects("limit cap=12") == {"2": "starts", "3": "starts"}


def test_a_lowered_limit_leaves_jobs_stuck():
    assert effects("LIMIT Cap = cpu = 1") == dict.fromkeys("2345", "stuck")


def test_a_drained_node_hurts_some_and_stops_others():
    assert effects("drain n3") == dict.fromkeys("234", "hurt") | {"5": "stuck"}


def test_a_job_that_ends_gives_back_room_and_usage():
    assert effects("end 1") == dict.fromkeys("2345", "starts")


@pytest.mark.parametrize("change", ["resume n2", "add 1 like n1"])
def test_one_more_node(change):
    assert effects(change) == {"5": "starts"}


def test_the_jobs_that_a_change_starts_go_before_a_new_one():
    after = waiting.settled(reading.changed(site(), ["limit cap=12"]))
    assert [why.why_job(after, job, with_fixes=False).body["outcome"] for job in "34"] == ["starts", "waits"]
    [new] = judge.judge(after.seen_by("bob", None), [judge.Ask(Request(queues=("q",)))])
    assert [(one.subject, one.used) for one in new.blockers] == [("cap", 12)]


def test_over_history():
    # Five whole nodes are never free of the four. With two more, they are whenever three were: 40 minutes of 90.
    report = run_json(*tiny(), "--if", "add 2 like n1", "where", "-N", "5", "-c", "8", "--since", at("00:00"))
    assert report["placements"][0]["starts_share"] == pytest.approx(40 / 90, abs=1e-3)
    assert "hypothetical" in report["caveats"][0]
    assert "held fixed" in report["caveats"][1]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--if", "melt n1", "status"], "cannot be read"),
        (["--if", "drain n[1-9]", "status"], "no node 'n5'"),
        (["--if", "add 0 like n1", "status"], "from 1 to"),
        (["--if", "end 77", "status"], "no unfinished job"),
        (["--if", "limit main:MaxTim=5", "status"], "did you mean main:MaxTime"),
        (["--if", "limit main:MaxTime=soon", "status"], "soon"),
        (["--if", "drain n1", "snapshot"], "real cluster"),
        (["--if", "drain n1", "sql", "--history", "select 1"], "one snapshot"),
    ],
)
def test_what_is_refused(arguments, said):
    ran = run(*tiny(), "--replay", at("10:00"), *arguments)
    assert (ran.status, ran.stdout) == (2, "")
    assert said in ran.stderr


def test_every_report_says_so():
    source = (*tiny(), "--replay", at("10:00"), "--if", "drain n1")
    assert "HYPOTHETICAL" in run(*source, "nodes").stdout
    ran = run(*source, "exclude", "--unschedulable")
    assert (ran.stdout, "hypothetical" in ran.stderr) == ("n1\n", True)


def test_the_library_leaves_the_real_cluster_as_it_is(tmp_path):
    real = Cluster.replay(at("10:00"), store=tiny()[1], user="ada")
    changed = real.what_if("drain n[1-3]")
    sql = "select nodes_schedulable from cluster_capacity"
    assert (changed.sql(sql).item(), real.sql(sql).item()) == (1, 4)
    with pytest.raises(UsageError, match="hypothetical"):
        changed.save(tmp_path / "no.json")
