"""sbatch's syntax, and its dry run's answers."""
# ruff: noqa: E501 (the scheduler's own lines)

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from nodetop.collect.backend import Settings
from nodetop.collect.record import Output
from nodetop.collect.request import Request
from nodetop.collect.slurm import BACKEND
from nodetop.errors import UsageError

GIB = 2**30
SCRIPT = """#!/bin/bash

# a comment
#SBATCH -p gpu --time=1-12   # the rest is a comment: --nodes=9
#SBATCH --job-name="two words" --mem 8G
  #SBATCH --nodes=5
#SBATCH -c4 --gres=gpu:a100:2
module load cuda
#SBATCH --ntasks=64
"""


def test_a_script_is_read_up_to_its_first_command():
    request = BACKEND.read_script(SCRIPT, [], {})
    assert (request.queues, request.walltime_seconds, request.memory_per_node_bytes) == (
        ("gpu",),
        36 * 3600,
        8 * GIB,
    )
    assert (request.cpus_per_task, request.accelerators_per_node, request.accelerator_kind) == (4, 2, "a100")
    assert (request.nodes, request.tasks, request.ignored) == (None, None, ("--job-name",))


def test_the_command_line_wins_over_the_script():
    request = BACKEND.read_script(SCRIPT, ["--part=open", "--mem=500"], {})
    assert (request.queues, request.memory_per_node_bytes) == (("open",), 500 * 2**20)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 5400), ("1:30", 120), ("1:30:00", 5400), ("2-12", 216000), ("1-0:30", 88200), ("0-0:0:1", 60)],
)
def test_times_are_rounded_up_to_minutes(text, seconds):
    assert BACKEND.read_flags(["-t", text], {}).walltime_seconds == seconds


@pytest.mark.parametrize(
    "flags",
    [
        "-p a,b -A x -q y -N 2-4 -n 8 -c 2 --mem-per-cpu=1500 -t 2-0 --exclusive=user",
        "--gres=gpu:a100:2,shard:3 -C a&(b|c) -L ansys:2 -w n[1-2] -x n3 --array=0-9%2 --reservation=r",
        "-G h100:4 --cpus-per-gpu=8 --mem-per-gpu=10G --hold --hint=nomultithread",
    ],
)
def test_written_flags_mean_the_same_job(flags):
    request = BACKEND.read_flags(flags.split(), {})
    assert BACKEND.read_flags(BACKEND.write_flags(request, {}), {}) == request


@pytest.mark.parametrize(
    "flags",
    ["-t soon", "--mem=1.5G", "-N 0", "-c", "--mem=1G --mem-per-cpu=1G", "--gpu=1", "job.sh", "-w n[1"],
)
def test_what_sbatch_refuses_is_refused(flags):
    with pytest.raises(UsageError):
        BACKEND.read_flags(flags.split(), {})


@pytest.mark.parametrize("flag", ["-C[a*2&b*1]", "--site-plugin=1", "--bb=x", "-m arbitrary"])
def test_a_flag_that_could_change_placement_is_named(flag):
    assert len(BACKEND.read_flags(flag.split(), {}).unmodelled) == 1


def test_nothing_from_a_script_can_undo_the_dry_run():
    flags = [
        "--wrap=rm x",
        "--comment=",
        "--site-plugin=1",
        "-Q",
        "-W",
        "--export=KEY=k",
        "-A",
        "a b",
        "--late",
    ]
    [query] = BACKEND.dry_run(replace(BACKEND.read_flags(flags, {}), queues=("--",)), {})
    assert query.argv[:3] == ("sbatch", "--test-only", "--wrap=true")
    assert query.argv[3:] == ("--partition=--", "--account=a b", "--comment=", "--site-plugin=1", "--late")


# Each text is what Slurm 22.05 or 26.05 printed, but for the last six.
@pytest.mark.parametrize(
    ("code", "stderr", "expected"),
    [
        (0, "sbatch: Job 20 to start at 2026-12-25T12:59:06 a using 4 processors on nodes cn[03-06] in partition batch", ("OK", None, None)),
        (0, "sbatch: Using QOS: debug\nsbatch: Verification: ***PASSED***\nsbatch: Job 9 to start at 2026-12-25T05:26:20 using 1 processors on nodes op-07 in partition debug", ("OK", "passed", "debug")),
        (1, "sbatch: error: Verification: ***PASSED***\nallocation failure: Invalid account or account/partition combination specified", ("ACCOUNT_MISMATCH", "passed", None)),
        (1, "sbatch: error: Verification: ***REJECTED***\nsbatch: error: Reason: Invalid membership to account [pi-okafor]\nallocation failure: Unspecified error", ("NOT_ENTITLED", "rejected", None)),
        (1, "sbatch: error: QOSMaxGRESPerJob\nallocation failure: Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)", ("QUOTA_EXCEEDED", None, None)),
        (1, "allocation failure: Invalid qos specification", ("INVALID_QOS", None, None)),
        (1, "allocation failure: Requested node configuration is not available", ("SHAPE_UNAVAILABLE", None, None)),
        (1, "allocation failure: Unable to contact slurm controller (connect failure)", ("CONTROL_PLANE_DOWN", None, None)),
        (1, "allocation failure: Job can not start due to maintenance reservation.", ("SHAPE_UNAVAILABLE", None, None)),
        (1, "allocation failure: System submissions disabled", ("POLICY_DENIED", None, None)),
        (1, "allocation failure: Protocol authentication error", ("UNKNOWN", None, None)),
        (1, "sbatch: error: something new", ("UNKNOWN", None, None)),
        (0, "", ("UNKNOWN", None, None)),
    ],
)  # fmt: skip
def test_both_the_filter_and_the_controller_are_read(code, stderr, expected):
    said = BACKEND.read_dry_run(
        Request(), [Output("dry_run", ("sbatch",), code, "", stderr)], Settings(lambda _: []), UTC
    )
    assert (said.category, said.filter_verdict, said.effective_qos) == expected


def test_a_refusal_by_sbatch_itself_is_final():
    said = "sbatch: fatal: --segment=2 does not fit the job size (3): node count must be evenly divisible by segment size"
    output = Output("dry_run", ("sbatch",), 1, "", said)
    assert BACKEND.read_dry_run(Request(), [output], Settings(lambda _: []), UTC).outcome == "rejected"


@pytest.mark.parametrize(("begins", "category"), [(13, "OK"), (11, "SHAPE_UNAVAILABLE")])
def test_a_job_whose_reservation_has_not_begun_is_not_taken_as_refused(begins, category):
    tables = {
        "snapshots": [{"captured_at": datetime(2026, 12, 25, 12, tzinfo=UTC)}],
        "reservations": [{"reservation": "course", "starts_at": datetime(2026, 12, 25, begins, tzinfo=UTC)}],
    }
    output = Output("dry_run", ("sbatch",), 1, "", "allocation failure: Invalid time specified")
    settings = Settings(lambda name: tables.get(name, []))
    assert BACKEND.read_dry_run(Request(reservation="course"), [output], settings, UTC).category == category


def test_directives_for_another_scheduler_are_not_passed_over():
    assert BACKEND.read_script("#!/bin/sh\n#SBATCH -t 5\n#PBS -l nodes=9\n", [], {}).unmodelled


def test_qos_columns_are_recognised_in_any_order():
    assert BACKEND.recognise("MaxWall|Name\n1:00:00|short\n") == "qos"
