"""What LSF's documented rules do with each request on the made-up cluster, worked out from its files."""

import shlex
import shutil

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, shape, why
from nodetop.collect import snapshot_file
from nodetop.collect.source import Source
from tests.collect.lsf.scene import changed, text_of
from tests.support import FIXTURES, replay_of, run, run_json

HARBOR = replay_of("lsf-10.1")

CASES = [
    ("ada", "", "starts"),
    # She holds 24 of the queue's 48 slots a user, 4 of them suspended.
    ("ada", "-n 24 -R span[hosts=1]", "starts"),
    ("ada", "-n 25 -R span[hosts=1]", "waits"),
    ("ada", "-n 49", "stuck"),
    ("cyd", "-n 33 -R span[hosts=1]", "stuck"),
    ("ada", "-W 48:01", "rejected"),
    ("ada", "-M 241G", "rejected"),
    # Each project but `default` has 40 slots, and lattice holds 36.
    ("cyd", "-P lattice -n 4", "starts"),
    ("cyd", "-P lattice -n 5", "waits"),
    ("cyd", "-n 44", "starts"),
    # She may reserve half of cn01's 256 GiB, and has 50. Only cn07, which is nearly full, is exempt.
    ("ada", "-m cn01 -R rusage[mem=78G]", "starts"),
    ("ada", "-m cn01 -R rusage[mem=79G]", "waits"),
    ("ada", "-m cn03 -R rusage[mem=129G]", "stuck"),
    ("ada", "-R rusage[mem=129G]", "waits"),
    # Three quarters of a host's 400 GiB of scratch.
    ("ada", "-m cn03 -R rusage[tmp=300G]", "starts"),
    ("ada", "-m cn03 -R rusage[tmp=301G]", "stuck"),
    ("ada", "-m cn01 -R rusage[tmp=201G]", "waits"),
    ("ada", "-R rusage[abaqus=2]", "starts"),
    ("ada", "-R rusage[abaqus=3]", "waits"),
    ("ada", "-R rusage[abaqus=11]", "stuck"),
    # The group holds 3 of its 6 GPUs.
    ("ada", "-q gpu -gpu num=3", "starts"),
    ("ada", "-q gpu -gpu num=4", "waits"),
    ("ada", "-q gpu -gpu num=5", "stuck"),
    ("ada", "-q gpu -gpu num=2:gmodel=NVIDIAA100", "waits"),
    ("ada", "-q gpu -gpu num=1:gmem=40G", "starts"),
    ("ada", "-q gpu -R rusage[nvme=500] -m gpu02", "stuck"),
    ("bob", "-q gpu -gpu num=1", "rejected"),
    # On big01 each user has 24 slots, and she holds 8.
    ("ada", "-q bigmem -n 16", "starts"),
    ("ada", "-q bigmem -n 17", "waits"),
    ("ada", "-q bigmem -M 1G", "rejected"),
    ("ada", "-q short -m big01", "stuck"),
    ("ada", "-q short -R bigmem", "starts"),
    ("ada", "-q short -n 1", "rejected"),
    ("ada", "-q short -n 13", "stuck"),
    ("ada", "-q short -n 17", "rejected"),
    ("ada", "-q physics", "rejected"),
    ("cyd", "-q physics -n 16 -R span[hosts=1]", "starts"),
    ("cyd", "-q physics -n 17 -R span[hosts=1]", "stuck"),
    ("cyd", "-q physics -x -m cn03", "starts"),
    ("cyd", "-q physics -x -m cn01", "waits"),
    ("bob", "-q physics -n 13", "waits"),
    ("ada", "-q chem -n 16", "starts"),
    ("ada", "-q chem -n 17", "waits"),
    ("ada", "-q idle -m cn01", "waits"),
    ("ada", "-m cn04", "stuck"),
    ("ada", "-m cn05", "waits"),
    ("ada", "-m cn09 -W 90", "starts"),
    ("ada", "-m cn09 -W 3:00", "waits"),
    ("ada", "-R 'select[avx512 && ncpus<32]'", "stuck"),
    ("ada", "-q interactive", "rejected"),
    ("ada", "-q interactive -Is -W 30", "starts"),
    ("ada", "-q night", "waits"),
    ("ada", "-q paused", "stuck"),
    ("ada", "-q retired", "rejected"),
    ("ada", "-q nosuch", "rejected"),
    ("ada", "-U course#1", "rejected"),
    ("ada", "-app cfd", "unknown"),
]


def outcomes(replay, user, lines):
    analysis = open_analysis(Source(replay=str(replay), as_user=user))
    asks = [judge.Ask(shape.to_request(analysis, shape.Shape(), flags=shlex.split(line))) for line in lines]
    return {line: best.outcome for line, best in zip(lines, judge.judge(analysis, asks), strict=True)}


@pytest.mark.parametrize("user", ["ada", "bob", "cyd"])
def test_each_request_has_its_outcome(user):
    expected = {flags: outcome for who, flags, outcome in CASES if who == user}
    assert outcomes(FIXTURES / "lsf-10.1" / "snapshot.json.gz", user, list(expected)) == expected


def test_a_saved_queue_listing_bounds_the_usage_that_it_hides(tmp_path):
    for path in (FIXTURES / "lsf-oddities").iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    # 64 slots a user, 16 running in the queue, and 44 free on its hosts.
    expected = {"-q sim -n 44": "starts", "-q sim -n 45": "waits", "-q sim -n 65": "stuck"}
    assert outcomes(tmp_path, "ada", list(expected)) == expected


def test_the_submit_line_that_where_gives_starts():
    best = run_json(*HARBOR, "where", "-g", "1", "-c", "4", "--mem", "64G", "--needs", "bf16")["placements"][
        0
    ]
    assert (best["queue"], best["outcome"], best["access"]) == ("gpu", "starts", "declared")
    assert "hname!='gpu02'" in " ".join(best["submit_flags"])
    assert run_json(*HARBOR, "why", "--", *best["submit_flags"])["outcome"] == "starts"


def test_a_script(tmp_path):
    (tmp_path / "job.lsf").write_text("#!/bin/sh\n#BSUB -q gpu\n#BSUB -gpu num=4\n./train\n")
    answer = run_json(*HARBOR, "why", tmp_path / "job.lsf")
    assert (answer["verdict"], answer["fixes"][0]["submit_flags"]) == (
        "LIMIT",
        ["-q", "gpu", "-gpu", "num=3"],
    )


def test_a_pending_job_is_traced_to_its_limit():
    ran = run(*HARBOR, "why", "4108")
    assert "project_slots allows 40" in ran.stdout


def test_limits_works_out_percentages_and_sums_jobs():
    limits = run_json(*HARBOR, "limits", "all")["limits"]
    counted = {
        limit["name"]: sorted((instance["used"], instance["capacity"]) for instance in limit["instances"])
        for limit in limits
    }
    assert counted["host_share"] == [(50 * 2**30, 128 * 2**30), (64 * 2**30, 128 * 2**30)]
    assert counted["scratch"] == [(100 * 2**30, 300 * 2**30)]
    assert counted["normal JL/U"] == [(4, 48), (24, 48), (32, 48)]


def test_a_job_that_lsf_passed_over_is_not_said_to_start(tmp_path):
    shutil.copytree(FIXTURES / "lsf-10.1" / "saved", tmp_path, dirs_exist_ok=True)
    (tmp_path / "bjobs.txt").write_text(
        "JOBID^STAT^USER^QUEUE^MIN_REQ_PROC^PEND_REASON\n9^PEND^cyd^idle^1^Job group limit reached;\n"
    )
    analysis = open_analysis(Source(replay=str(tmp_path), captured_at="2026-03-04T10:00:00+01:00"))
    assert why.why_job(analysis, "9", with_fixes=False).body["outcome"] == "waits"


def outcomes_with(tmp_path, old, new, expected):
    details = text_of("queue_details")
    assert old in details
    snapshot_file.write(changed(queue_details=details.replace(old, new)), tmp_path / "s.json")
    return outcomes(tmp_path / "s.json", "ada", list(expected))


RESERVE = "RESRSV_LIMIT: [mem=65536,1048576]"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        # It is 10:00.
        (RESERVE, "RUN_WINDOW: 8:00-11:00", {"-q bigmem -W 58": "starts", "-q bigmem -W 61": "waits"}),
        (RESERVE, "DISPATCH_WINDOW: 8:00-11:00", {"-q bigmem -W 61": "starts"}),
        (RESERVE, "SLOT_POOL: a", {"-q bigmem": "unknown", "-q normal": "starts"}),
        (
            "MAXIMUM LIMITS:",
            "MAXIMUM LIMITS:\n CPULIMIT HOSTLIMIT_PER_JOB\n 60.0 min 2\n",
            {
                "-q normal -c 1:00": "starts",
                "-q normal -c 61": "rejected",
                "-q normal -n 2 -R span[ptile=1]": "starts",
                "-q normal -n 3 -R span[ptile=1]": "rejected",
            },
        ),
    ],
    ids=["run window", "dispatch window", "not modelled", "limits on one job"],
)
def test_a_queues_settings(tmp_path, old, new, expected):
    assert outcomes_with(tmp_path, old, new, expected) == expected
