from nodetop.analyze.verdicts import why
from nodetop.collect.request import Request
from tests.queries.scene import HOUR, Scene, hours
from tests.support import FIXTURES, run_json


def gates(*arguments):
    return {gate["gate"]: gate for gate in run_json(*arguments)["gates"]}


def test_an_unknown_project_fails_access_and_not_the_queue():
    found = gates(
        "--replay", FIXTURES / "sge-8.1.9" / "snapshot.json.gz", "why", "--no-fixes", "--", "-P", "nosuch"
    )
    assert (found["queue"]["status"], found["access"]["status"]) == ("passed", "failed")
    assert "nosuch" in found["access"]["details"][0]


def test_a_gate_with_no_data_is_not_passed():
    jobs = FIXTURES / "slurm-22.05" / "saved" / "scontrol-show-job-details.txt"
    found = gates("--replay", jobs, "--as", "ada", "why", "--no-fixes", "-q", "gpu")
    assert [name for name, gate in found.items() if gate["status"] == "passed"] == []


def test_a_million_excluded_nodes(monkeypatch):
    monkeypatch.setenv("NODETOP_MEMORY", "200MB")
    pool = FIXTURES / "sshpool-1" / "snapshot.json.gz"
    [place] = run_json("--replay", pool, "where", "--exclude", "cn[1-1000000]")["placements"]
    assert place["outcome"] == "starts"


def test_many_plans_share_a_line():
    scene = Scene()
    for number in "12345":
        scene.node(f"n{number}", ["q"])
        scene.job(number, "q", cpus=8, expected_start_at=hours(1), planned_nodes=[f"n{number}"])
    body = why.why(scene.open(), Request(queues=("q",), walltime_seconds=3 * HOUR), with_fixes=False).body
    assert body["gates"][4]["details"] == ["0 nodes free for it now", "5 nodes: kept for 5 jobs ahead of it"]
    assert len(body["blocked_reasons"]) == 5
