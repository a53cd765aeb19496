"""qsub's syntax. What qsub does with each form was seen in the lab."""

import json
import shlex
from dataclasses import replace
from datetime import UTC

import pytest

from nodetop.collect.record import Output
from nodetop.collect.request import Clause, Request
from nodetop.collect.sge import BACKEND
from nodetop.errors import UsageError

GIB = 2**30


def written(cell, **fields):
    return " ".join(BACKEND.write_flags(Request(**fields), cell))


def read(cell, line):
    return BACKEND.read_flags(shlex.split(line), cell)


@pytest.mark.parametrize(
    ("fields", "line"),
    [
        ({"walltime_seconds": 129600}, "-l h_rt=36:00:00"),
        ({"cpus_per_task": 4, "memory_per_node_bytes": 16 * GIB}, "-pe smp 4 -l h_vmem=4G"),
        ({"cpus_per_task": 3, "memory_per_node_bytes": 64 * GIB}, "-pe smp 3 -l h_vmem=21845M"),
        ({"nodes": 3, "cpus_per_task": 4}, "-pe mpi4 12"),
        ({"nodes": 2, "tasks_per_node": 3, "cpus_per_task": 2}, "-pe mpi 12"),
        ({"cpus_per_task": 4, "accelerators_per_node": 2}, "-pe smp 4 -l gpu=2"),
        ({"excluded_nodes": ("a", "b"), "account": "survey"}, "-l hostname=!(a|b) -P survey"),
        ({"selector": ((Clause(("gpu_model=a100", "gpu_model=h100")),),)}, "-l gpu_model=a100|h100"),
    ],
)
def test_neutral_requests(cell, fields, line):
    assert written(cell, queues=("all.q",), **fields) == f"-q all.q {line}"


def test_a_parallel_job_names_its_hosts_in_the_queue(cell):
    line = written(cell, queues=("all.q",), cpus_per_task=2, excluded_nodes=("cpu-idle", "cpu-dead"))
    assert line == "-q all.q@!(cpu-idle|cpu-dead) -pe smp 2"


def test_a_tolerated_forced_resource_is_named_only_where_it_is_needed(cell):
    assert written(cell, queues=("owner.q",), tolerates=("owner",)) == "-q owner.q -l owner=true"
    assert written(cell, queues=("all.q",), tolerates=("owner",)) == "-q all.q"


def test_gpus_that_count_for_each_slot_are_divided(live, edited, settings_of):
    cell = settings_of(edited(live, "complexes", "YES         JOB", "YES         YES"))
    assert written(cell, cpus_per_task=4, accelerators_per_node=1) == "-pe smp 4 -l gpu=0.25"
    assert BACKEND.prepare(read(cell, "-pe smp 4 -l gpu=1"), "gpu.q", cell).accelerators_per_node == 4


def test_memory_is_a_load_value_where_none_is_consumable(live, edited, settings_of):
    cell = settings_of(edited(live, "complexes", "YES        1G", "NO         0"))
    assert written(cell, cpus_per_task=4, memory_per_node_bytes=16 * GIB) == "-pe smp 4 -l mem_free=16G"


@pytest.mark.parametrize(
    "line",
    [
        "-q all.q@cpu-busy,short.q -pe smp 2-8 -l h_rt=01:00:00,h_vmem=1500M",
        "-q *@@healthy -pe mpi* 6 -l gpu=2,exclusive=true,licence=1 -P survey",
        "-pe mpi4 6 -l h_vmem=0,gpu=0.5,hostname=!cpu-*",
        "-t 1-9:2 -tc 2 -h -w e -soft -q gpu.q -l gpu_model=h100 -hard",
    ],
)
def test_options_are_written_as_they_were_read(cell, line):
    assert BACKEND.write_flags(read(cell, line), cell) == line.split()


def test_a_changed_request_keeps_the_rest(cell):
    request = read(cell, "-q all.q@cpu-busy -pe smp 2-8 -l h_vmem=2G,lic=1")
    moved = replace(request, queues=("short.q",), cpus_per_task=3)
    assert " ".join(BACKEND.write_flags(moved, cell)) == "-q short.q -pe smp 3 -l h_vmem=2G,licence=1"


def test_the_command_line_wins_over_a_script(cell):
    script = "#!/bin/sh\n#$ -q gpu.q -l gpu=1,h_rt=100 -pe smp 2\n"
    script += "echo x\n#$ -N x # why\n  #$ -P no\n#$-l h_vmem=2G\n"
    request = BACKEND.read_script(script, ["-q", "all.q", "-l", "h_rt=5", "-pe", "mpi", "3"], cell)
    assert (
        " ".join(BACKEND.write_flags(request, cell)) == "-q all.q -pe mpi 3 -l h_rt=00:00:05,h_vmem=2G,gpu=1"
    )
    assert BACKEND.write_flags(BACKEND.read_script(script, ["-clear"], cell), cell) == []


@pytest.mark.parametrize(
    "line",
    [
        "-pe smp",
        "-pe smp x",
        "-l",
        "-q ''",
        "--mem=4G",
        "job.sh",
        "-now maybe",
        "-w x",
        "-P 'a b'",
        "-hold_jid '1 -w n'",
        "-t a",
    ],
)
def test_bad_options(cell, line):
    with pytest.raises(UsageError):
        read(cell, line)


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        ("-pe nope 2", "rejected"),
        ("-pe smp 0", "rejected"),
        ("-pe mpi4 6", "stuck"),
        ("-pe mpi4 6 -w e", "rejected"),
        ("-q all.q@gpu-a100", "rejected"),
        ("-q all.q,nope.q", "rejected"),
        ("-l h=nohost", "rejected"),
        ("-l load_avg=1", "rejected"),
        ("-l slots=2", "rejected"),
        ("-l h_vmem=1x", "rejected"),
        ("-l h_rt=1:30", "rejected"),
        ("-soft -l nope=1", "rejected"),
        ("-soft -l gpu=1", "rejected"),
        ("-P nope", "rejected"),
        ("-ar 77", "rejected"),
        ("-t 1-100000", "rejected"),
        ("-masterq all.q@cpu-idle", "rejected"),
        ("-h", "waits"),
        ("-hold_jid 9999,4", "waits"),
    ],
)
def test_refusals(cell, line, outcome):
    refusals = BACKEND.prepare(read(cell, line), "all.q", cell).refusals
    assert [refusal.outcome for refusal in refusals] == [outcome]


@pytest.mark.parametrize(
    "line", ["-hold_jid train", "-a 202701010000", "-@ more", "-jsv check", "-l cpu=50", "-p 5"]
)
def test_what_is_not_modelled_is_said(cell, line):
    assert BACKEND.prepare(read(cell, line), "all.q", cell).unmodelled


def test_a_dry_run_cannot_become_a_submission(cell):
    request = read(
        cell, "-w n -sync y -now y -jsv mine -@ more -v KEY=secret -q all.q -clear -q short.q -w e"
    )
    assert [query.argv for query in BACKEND.dry_run(request, cell)] == [
        ("qsub", "-q", "short.q", "-w", mode, "-b", "y", "/bin/true") for mode in "pv"
    ]


@pytest.mark.parametrize(
    ("name", "category", "outcome"),
    [
        ("ok", "OK", None),
        ("load-alarm", "OK", None),
        ("gpu-quota", "QUOTA_EXCEEDED", "waits"),
        ("gpu-too-many", "QUOTA_EXCEEDED", "stuck"),
        ("h_rt", "TIME_LIMIT", "stuck"),
        ("acl", "ACCESS_DENIED", "stuck"),
        ("xacl", "ACCESS_DENIED", "stuck"),
        ("no-project", "ACCOUNT_MISMATCH", "stuck"),
        ("project-denied", "ACCOUNT_MISMATCH", "rejected"),
        ("forced", "SHAPE_UNAVAILABLE", "stuck"),
        ("memory-consumed", "SHAPE_UNAVAILABLE", "waits"),
        ("exclusive", "SHAPE_UNAVAILABLE", "waits"),
        ("licence", "SHAPE_UNAVAILABLE", "waits"),
        ("unknown-pe", "SHAPE_UNAVAILABLE", "rejected"),
        ("unknown-queue", "UNKNOWN_QUEUE", "rejected"),
    ],
)
def test_recorded_dry_runs(lab, cell, name, category, outcome):
    recorded = json.loads((lab / "dry-runs.json").read_text())[name]
    outputs = [Output(mode, ("qsub",), **recorded[mode]) for mode in "pv"]
    answer = BACKEND.read_dry_run(BACKEND.read_flags(recorded["options"], cell), outputs, cell, UTC)
    assert (answer.category, None if category == "OK" else answer.outcome) == (category, outcome)


@pytest.mark.parametrize(
    ("exit_code", "stderr", "category"),
    [
        (1, "error: commlib error: got select error (Connection refused)", "CONTROL_PLANE_DOWN"),
        (124, "", "CONTROL_PLANE_DOWN"),
        (127, "", "NOT_SUPPORTED"),
        (0, "", "UNKNOWN"),
    ],
)
def test_no_answer_is_no_refusal(cell, exit_code, stderr, category):
    outputs = [Output(mode, ("qsub",), exit_code, "", stderr) for mode in "pv"]
    assert BACKEND.read_dry_run(Request(), outputs, cell, UTC).category == category
