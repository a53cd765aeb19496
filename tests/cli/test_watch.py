"""`watch` against stand-ins for Slurm's clients, on a clock that the test turns."""

import re

import pytest

from nodetop.analyze.verdicts.shape import Shape, to_request
from nodetop.analyze.watch.loop import Watch
from nodetop.analyze.watch.subjects import WatchedJob, WatchedRequest
from nodetop.collect.source import Source
from tests.standins import StandIns
from tests.support import run, run_json

DOWN = {"code": 1, "stderr": "slurm_load_node error: Unable to contact slurm controller (connect failure)\n"}


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    return StandIns(tmp_path, monkeypatch)


def watched(subject, *changes, timeout=None):
    """The states that it saw, and its pauses. One change is made in each pause."""
    pauses, left = [], list(changes)

    def sleep(seconds):
        pauses.append(seconds)
        if left:
            left.pop(0)()

    watch = Watch(Source(), subject, clock=lambda: sum(pauses), sleep=sleep)
    return [sight.state for sight in watch.sights(timeout)], pauses


def set_state(slurm, job_id, state):
    output = slurm.capture.by_question["jobs"]
    text = re.sub(rf"(?s)(JobId={job_id} .*?JobState=)\w+", rf"\g<1>{state}", output.stdout, count=1)
    slurm.answer(" ".join(output.argv), stdout=text)


def restore(slurm):
    for output in slurm.capture.outputs:
        slurm.answer(" ".join(output.argv), code=output.exit_code, stdout=output.stdout)


def test_it_rides_out_an_outage_more_and_more_slowly_until_the_job_runs(slurm):
    def outage():
        slurm.answer("scontrol", **DOWN)

    def recovery():
        restore(slurm)
        set_state(slurm, 20, "RUNNING")

    states, pauses = watched(WatchedJob("20"), outage, outage, outage, recovery)
    assert states == ["waits", "unreadable", "unreadable", "unreadable", "started"]
    for pause, least in zip(pauses, (60, 60, 120, 240), strict=True):
        assert least <= pause <= 1.2 * least
    assert not slurm.take_dry_runs()


def test_a_job_that_ran_between_two_looks_has_started(slurm):
    assert watched(WatchedJob("20"), lambda: set_state(slurm, 20, "COMPLETED"))[0] == ["waits", "started"]


def test_a_job_that_leaves_without_a_record_is_not_called_started(slurm):
    states, _ = watched(WatchedJob("20"), lambda: set_state(slurm, 20, "CANCELLED"))
    assert states == ["waits", "unknown", "gone"]


def test_a_request_that_waits_costs_no_dry_run_and_times_out_without_hurrying(slurm):
    shape = Shape(gpus=4, queue=["gpu"])
    states, pauses = watched(WatchedRequest(lambda analysis: to_request(analysis, shape), []), timeout=100)
    assert (states, sum(pauses)) == (["waits", "waits"], pytest.approx(100))
    assert not slurm.take_dry_runs()


def test_a_start_is_confirmed_by_a_dry_run_and_then_the_command_runs(slurm, tmp_path):
    ran = run("watch", "-q", "open", "--timeout", "0", "--exec", f'echo "$NODETOP_QUEUE" > {tmp_path}/said')
    assert (ran.status, (tmp_path / "said").read_text()) == (0, "open\n")
    submits = [argv for _, argv in slurm.take_calls() if argv[0] == "sbatch"]
    assert len(submits) == 1
    assert "--test-only" in submits[0]


def test_what_the_dry_run_refuses_never_starts_and_runs_no_command(slurm, tmp_path):
    slurm.answer(
        "sbatch --test-only",
        code=1,
        stderr="allocation failure: Invalid account or account/partition combination specified\n",
    )
    answer = run_json(
        "watch", "-q", "open", "-A", "general", "--timeout", "0", "--exec", f"touch {tmp_path}/said"
    )
    assert answer["result"] == "never"
    assert not (tmp_path / "said").exists()


def test_a_fresh_store_spares_the_controller(slurm):
    assert run("collect").status == 0
    slurm.take_calls()
    ran = run("watch", "20", "--timeout", "0")
    assert (ran.status, slurm.take_calls()) == (1, [])
    assert "QUEUE in amd" in ran.stderr


@pytest.mark.parametrize("arguments", [["999"], ["20", "-g", "1"], ["20", "--timeout", "soon"]])
def test_bad_input_is_a_usage_error(arguments):
    assert run("--replay", "demo", "watch", *arguments).status == 2
