"""Verdicts against what a real server did, and against its documented rules."""

import json
import shutil

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, why
from nodetop.collect.pbs import BACKEND
from nodetop.collect.source import Source
from tests.collect.pbs.scenes import LAB, TORQUE, job, node, queue, server
from tests.support import replay_of, run_json

TRUTH = json.loads((LAB / "truth.json").read_text())
AGREES = {"started": {"starts"}, "pending": {"waits", "stuck"}, "rejected": {"rejected"}}
CAPTURED_AT = (LAB / "captured_at").read_text().strip()


def opened(path, **options):
    return open_analysis(Source(replay=str(path), captured_at=CAPTURED_AT, **options))


def judged(analysis, lines):
    asks = [judge.Ask(BACKEND.read_flags(line.split(), analysis.settings)) for line in lines]
    return dict(zip(lines, judge.judge(analysis, asks), strict=True))


def check(analysis, expected):
    assert {line: best.outcome for line, best in judged(analysis, list(expected)).items()} == expected


def cluster(tmp_path, *texts):
    shutil.copy(LAB / "saved/id.txt", tmp_path)
    for number, text in enumerate(texts):
        (tmp_path / f"{number}.txt").write_text(text)
    return opened(tmp_path)


def answers(analysis):
    found = judged(analysis, [" ".join(case["qsub_args"]) for case in TRUTH])
    return zip(TRUTH, found.values(), strict=True)


def test_what_the_server_did():
    found = list(answers(opened(LAB / "saved")))
    assert [case for case, best in found if best.outcome not in AGREES[case["outcome"]]] == []
    assert all(best.queue == case["ran_in_queue"] for case, best in found if case["outcome"] == "started")
    assert len(found) == 46


@pytest.mark.parametrize("missing", ["qstat_ftw.txt", "pbs_rstat_f.txt", "id.txt"])
def test_a_missing_listing_gives_the_truth_or_no_answer(tmp_path, missing):
    shutil.copytree(LAB / "saved", tmp_path / "saved", ignore=shutil.ignore_patterns(missing))
    found = list(answers(opened(tmp_path / "saved")))
    assert [case for case, best in found if best.outcome not in {"unknown", *AGREES[case["outcome"]]}] == []
    assert any(best.outcome == "starts" for _, best in found)


def test_further_requests_on_the_recording():
    expected = {
        "-q physics -l select=1:mem=128gb": "starts",
        "-q physics -l select=1:mem=129gb": "stuck",
        "-q gpu -l select=1:ngpus=1:gpu_model=v100": "starts",
        "-q gpu -l select=1:ngpus=1:gpu_model=V100": "stuck",
        "-q gpu -l select=1:ngpus=0": "rejected",
        "-q members -l select=2:ncpus=4": "starts",
        "-q members -l select=2:ncpus=4 -l place=scatter": "stuck",
        "-q small -l select=3:ncpus=1": "rejected",
        "-q members -l select=1:scratch=801gb": "stuck",
        "-q viz -l select=1:Qlist=members": "starts",
        "-q workq -l select=1:ncpus=4:host=cn01": "waits",
        "-q workq -l select=1:ncpus=1+2:ncpus=4": "starts",
        "-q projects -l select=1:ncpus=4 -P climate": "waits",
        "-q projects -l select=1:ncpus=4 -l place=excl": "starts",
        "-q workq -J 1-40": "rejected",
        "-q nowhere": "rejected",
    }
    check(opened(LAB / "saved"), expected)


def test_the_owner_of_a_running_reservation_gets_its_share():
    expected = {"-q R0 -l select=1:ncpus=32": "starts", "-q R0 -l select=1:ncpus=33": "rejected"}
    check(opened(LAB / "saved", as_user="chen"), expected)


def test_with_other_users_jobs_hidden(tmp_path):
    files = [*(LAB / "private-jobs").iterdir(), LAB / "saved/pbsnodes_av.txt", LAB / "saved/pbs_rstat_f.txt"]
    expected = {
        "-q workq -l select=1:ncpus=4:mem=8gb": "starts",
        "-q sharedcap -l select=1:ncpus=8": "waits",
        "-q groupcap -l select=1:ncpus=8": "unknown",
        "-q groupcap -l select=1:ncpus=4": "starts",
    }
    check(cluster(tmp_path, *(path.read_text() for path in files)), expected)


def test_routes_thresholds_and_pools(tmp_path):
    queues = (
        queue("in", "queue_type = Route", "route_destinations = full")
        + queue("full", "max_queued = [u:PBS_GENERIC=1]")
        + queue("few", "queued_jobs_threshold = [u:PBS_GENERIC=1]")
        + queue("main")
    )
    own = ("Job_Owner = ada@head", "Resource_List.ncpus = 1")
    jobs = job("1.head", *own, "job_state = H", "queue = full") + job(
        "2.head", *own, "job_state = R", "queue = few"
    )
    pools = server(
        "resources_available.seats = 4", "resources_assigned.seats = 3", "resources_available.fs = False"
    )
    expected = {
        "-q in": "waits",
        "-q full": "rejected",
        "-q few": "starts",
        "-q few -J 1-2": "rejected",
        "-q main -l seats=1": "starts",
        "-q main -l seats=2": "waits",
        "-q main -l tokens=2": "unknown",
        "-q main -l colour=red": "unknown",
        "-q main -l fs=True": "stuck",
    }
    check(cluster(tmp_path, node("a"), queues, pools, jobs), expected)


def test_arrays_partial_reservations_and_jobs_already_routed(tmp_path):
    queues = queue("main", "max_queued_res.ncpus = [u:PBS_GENERIC=12]") + queue(
        "inner", "from_route_only = True"
    )
    own = ("Job_Owner = ada@head", "Resource_List.ncpus = 2", "Resource_List.select = 1:ncpus=2")
    jobs = job("1[].head", *own, "job_state = H", "array_indices_remaining = 1-5")
    jobs += job("2.head", *own, "queue = inner", "job_state = H")
    reservation = (
        "Resv ID: R7.head\nReserve_Name = x\nreserve_state = RESV_CONFIRMED\nresv_nodes = (a:ncpus=4)\n"
        "reserve_start = Fri Dec 25 06:00:00 2026\nreserve_end = Fri Dec 25 09:00:00 2026\n"
    )
    analysis = cluster(tmp_path, node("a", "resv = R7.head"), queues, server(), jobs, reservation)
    expected = {
        "-q main -l select=1:ncpus=2,walltime=2:00:00": "starts",
        "-q main -l select=1:ncpus=2,walltime=2:00:00,place=excl": "waits",
        "-q main -l select=1:ncpus=3,walltime=2:00:00": "rejected",
    }
    check(analysis, expected)
    assert why.why_job(analysis, "2", with_fixes=False).body["outcome"] == "waits"


def test_torque():
    expected = {
        "-l nodes=2:ppn=8": "starts",
        "-l nodes=2:ppn=8,pmem=3gb": "waits",
        "-l nodes=4": "rejected",
        "-q batch -I": "rejected",
        "-q physics -l nodes=1": "rejected",
        "-q physics -l nodes=1 -W group_list=physics": "starts",
        "-q gpu -l nodes=1:gpus=2": "waits",
        "-q batch -W group_list=strangers": "rejected",
    }
    check(opened(TORQUE / "saved"), expected)


@pytest.mark.parametrize(("job_id", "outcome"), [("8[]", "waits"), ("23", "stuck"), ("24.head", "waits")])
def test_a_waiting_job(job_id, outcome):
    assert why.why_job(opened(LAB / "saved"), job_id, with_fixes=False).body["outcome"] == outcome


@pytest.mark.parametrize(("scene", "needs"), [(LAB, "bf16"), (TORQUE, "cuda")], ids=["pbs", "torque"])
def test_a_submit_line_means_the_job_that_was_placed(scene, needs):
    source = replay_of(scene.name)
    best = run_json(*source, "where", "-q", "gpu", "-c", "2", "-g", "1", "--needs", needs)["placements"][0]
    assert (best["outcome"], best["access"]) == ("starts", "declared")
    assert run_json(*source, "why", "--", *best["submit_flags"])["outcome"] == "starts"
    # The queue's free V100 has no bf16, so the line must keep off it.
    assert ("gpu_model=a100" in " ".join(best["submit_flags"])) is (scene is LAB)
