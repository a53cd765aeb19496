"""What dry runs are made, and what is made of their answers."""

import re
from datetime import datetime, timedelta

import pytest

from tests.standins import ACCEPTED, StandIns
from tests.support import run, run_json

CLUSTER = "lab"
NOT_A_MEMBER = "sbatch: error: Reason: Invalid membership to account\nallocation failure: Unspecified error\n"


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    return StandIns(tmp_path, monkeypatch)


def test_a_refused_account_is_followed_by_one_that_works(slurm):
    slurm.answer("sbatch", code=1, stderr=NOT_A_MEMBER)
    slurm.answer("sbatch", "--account=rcc-staff", stderr=ACCEPTED)
    status = run_json("status", "--test-all")
    listed = {queue["name"]: queue["access"] for queue in status["listed"]}
    assert {listed[name] for name in ("open", "gpu", "wide", "build")} == {"confirmed"}
    assert {queue["name"] for queue in status["excluded"] if queue["reason"] == "refused"} == {
        "owner",
        "pi-okafor",
    }
    assert len(slurm.take_dry_runs()) <= len(listed) + 2 + 25


def test_the_budget_ends_in_unconfirmed_and_not_in_refused(slurm):
    slurm.answer("sbatch", code=1, stderr=NOT_A_MEMBER)
    status = run_json("status", "--test-all")
    candidates = status["funnel"]["shown"] + status["funnel"]["refused"]
    assert len(slurm.take_dry_runs()) == candidates + 25
    assert len(status["unconfirmed_names"]) == status["funnel"]["shown"] > 10


@pytest.mark.parametrize(
    "stderr", ["sbatch: error: Unable to contact slurm controller", "sbatch: error: ???"]
)
def test_no_answer_is_neither_yes_nor_no(slurm, stderr):
    slurm.answer("sbatch", code=1, stderr=stderr)
    [place] = run_json("where", "-q", "open")["placements"]
    assert (place["verdict"], place["outcome"], place["access"]) == ("NO ANSWER", "unknown", "unconfirmed")
    assert (run("where", "-q", "open").status, run("check", "-q", "open").status) == (0, 1)


def test_access_is_remembered_and_check_asks_anyway(slurm, monkeypatch):
    run_json("status", "--test-all")
    assert slurm.take_dry_runs()
    again = run_json("status")
    assert slurm.take_dry_runs() == []
    assert all(queue["access_age_seconds"] is not None for queue in again["listed"])
    assert run("check", "-q", "open").status == 0
    assert len(slurm.take_dry_runs()) == 1
    monkeypatch.setenv("NODETOP_ACCESS_TTL", "0")
    run_json("status")
    assert slurm.take_dry_runs()


def test_a_pass_for_one_shape_says_nothing_of_another(slurm):
    slurm.answer(
        "sbatch",
        "--cpus-per-task=8",
        code=1,
        stderr="sbatch: error: no\nallocation failure: Unspecified error\n",
    )
    outcomes = [run_json("why", "-q", "open", "-c", cpus)["outcome"] for cpus in (1, 8, 2)]
    assert outcomes == ["starts", "rejected", "starts"]


def test_the_qos_that_the_filter_chose_is_the_one_judged(slurm):
    slurm.answer("sbatch", "--partition=debug", stderr=f"sbatch: Using QOS: debug\n{ACCEPTED}")
    why = run_json("why", "-q", "debug", "-t", "60")
    assert (why["outcome"], why["qos"], why["blockers"][0]["limit"]) == ("stuck", "debug", "debug:MaxWall")
    assert [fix["submit_flags"][-1] for fix in why["fixes"] if fix["queue"] == "debug"] == ["--time=00:15:00"]


def test_a_search_shows_the_job_that_was_tested_under_the_qos_that_the_filter_chose(slurm):
    slurm.answer("sbatch", "--partition=debug", stderr=f"sbatch: Using QOS: debug\n{ACCEPTED}")
    for minutes, outcome in ((60, "stuck"), (15, "starts")):
        [place] = run_json("where", "-q", "debug", "-t", minutes, "-A", "general")["placements"]
        assert (place["outcome"], place["qos"], place["access"]) == (outcome, "debug", "confirmed")
        assert not any(flag.startswith("--qos") for flag in place["submit_flags"])


def test_check_names_disagreements_and_flags_that_took_no_part(slurm):
    slurm.answer(
        "sbatch",
        "--partition=mig",
        code=1,
        stderr="sbatch: error: Verification: ***PASSED***\nallocation failure: Invalid qos specification",
    )
    check = run_json(
        "check", "-q", "gpu,mig", "-g", "1", "--needs", "bf16", "-A", "general", "--qos", "normal"
    )
    assert (check["accepted"], check["filter_scheduler_disagreements"], check["not_covered"]) == (
        1,
        ["mig"],
        ["--needs"],
    )


@pytest.mark.parametrize("flags", [["--declared"], ["--as", "bob"]])
def test_some_questions_make_no_dry_run(slurm, flags):
    assert run_json("where", "-q", "open", *flags)["placements"][0]["access"] == "declared"
    assert slurm.take_dry_runs() == []


def test_sbatch_variables_apply_unless_a_flag_overrides_them(slurm, monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "class")
    asked = [run_json("why", "--no-fixes", "--", "-p", "open", *flags) for flags in ([], ["-A", "general"])]
    assert [(why["account"], why["outcome"]) for why in asked] == [("class", "waits"), ("general", "starts")]


def test_one_closed_partition_does_not_refuse_a_job_for_the_others(slurm):
    config = slurm.capture.by_question["config"].stdout
    slurm.answer(
        "show config", stdout=config.replace("EnforcePartLimits       = NO", "EnforcePartLimits = ALL")
    )
    closed = "allocation failure: Required partition not available (inactive or drain)"
    slurm.answer("sbatch", "--partition=draining", code=1, stderr=closed)
    assert run_json("why", "--", "-p", "draining,open")["outcome"] == "starts"


def passed(partition, hours=0):
    start = datetime.now().astimezone() + timedelta(hours=hours)
    return (
        f"sbatch: Job 9 to start at {start:%Y-%m-%dT%H:%M:%S} on cluster {CLUSTER} a using 1 processors"
        + (f" on nodes n in partition {partition}")
    )


def without_filter(slurm):
    config = slurm.capture.by_question["config"].stdout
    slurm.answer("show config", stdout=re.sub(r"(?m)^(JobSubmitPlugins +=).*", r"\1 (null)", config))


def test_an_ordinary_question_makes_five_and_says_what_it_left(slurm):
    where = run_json("where", "-c", "1")
    assert len(slurm.take_dry_runs()) == 5
    assert [place["access"] for place in where["placements"][:6]] == [*["confirmed"] * 5, "unconfirmed"]
    assert any("--test-all" in caveat for caveat in where["caveats"])


def test_without_a_filter_only_starts_are_tested(slurm):
    without_filter(slurm)
    run_json("status")
    # The stand-in's user has no Unix groups, so two lists cannot be checked.
    assert {argv[3] for argv in slurm.take_dry_runs()} == {"--partition=staff", "--partition=members"}
    assert run_json("where", "-q", "open")["placements"][0]["access"] == "confirmed"


def test_a_refusal_is_kept_only_for_the_request_that_met_it(slurm):
    slurm.answer("sbatch", "--job-name=x", code=1, stderr="allocation failure: Invalid qos specification")
    asked = [run_json("why", "--no-fixes", "--", "-p", "open", *flags) for flags in (["-Jx"], [], ["-Jx"])]
    assert [why["outcome"] for why in asked] == ["rejected", "starts", "rejected"]
    assert len(slurm.take_dry_runs()) == 2


def test_the_partition_that_the_filter_chose_is_the_one_judged(slurm):
    slurm.answer("sbatch", stderr=passed("open"))
    why = run_json("why", "--", "-p", "draining", "-t", "5")
    assert (why["outcome"], why["queue"], why["submit_flags"][0]) == (
        "starts",
        "open",
        "--partition=draining",
    )


def test_a_pass_disproves_a_refusal(slurm):
    slurm.answer("sbatch", stderr=passed("open"))
    flags = ["--", "-p", "open", "-q", "nosuch", "-t", "5"]
    assert [run_json("why", *more, *flags)["outcome"] for more in (["--declared"], [])] == [
        "rejected",
        "starts",
    ]


@pytest.mark.parametrize(
    ("hours", "flag", "outcome"), [(0, "--site-plugin=1", "starts"), (9000, "-c1", "waits")]
)
def test_the_start_time_lifts_a_doubt_or_vetoes_a_start(slurm, hours, flag, outcome):
    slurm.answer("sbatch", stderr=passed("open", hours))
    assert run_json("why", "--no-fixes", "--", "-p", "open", "-t", "5", flag)["outcome"] == outcome


def test_several_clusters_in_the_environment_are_named(slurm):
    slurm.answer(
        "scontrol",
        "show",
        code=1,
        stderr="scontrol: fatal: Only one cluster can be used at a time with scontrol",
    )
    assert "SLURM_CLUSTERS" in run("--backend", "slurm", "status").stderr


def test_variables_that_a_neutral_request_leaves_out_are_named(slurm, monkeypatch):
    monkeypatch.setenv("SBATCH_ACCOUNT", "class")
    monkeypatch.setenv("SBATCH_EXCLUSIVE", "exclusive")
    assert any(
        "(SBATCH_EXCLUSIVE)" in said for said in run_json("where", "-q", "open", "--declared")["caveats"]
    )


def test_a_fix_in_the_partition_that_refused_the_job_must_itself_have_passed(slurm):
    refusal = "sbatch: error: Jobs here must ask for a GPU.\nallocation failure: Unspecified error\n"
    slurm.answer("sbatch", code=1, stderr=refusal)
    why = run_json("why", "-q", "open", "-N", "2", "-c", "30")
    assert why["outcome"] == "rejected"
    assert [fix["submit_line"] for fix in why["fixes"] if fix["queue"] == "open"] == []
