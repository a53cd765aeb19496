"""What sbatch makes of a script and its variables, and what its dry run's start time means."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.collect.record import Output
from nodetop.collect.slurm import BACKEND
from nodetop.collect.source import Source
from tests.support import FIXTURES
from tools import make_slurm_coverage

FEATURES = FIXTURES / "slurm-26.05-features"


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("#!/bin/sh\r\n#SBATCH -t 5\r\n", "dos2unix"),
        ("#SBATCH -t 5\n", "#!/bin/bash"),
        ("\ufeff#!/bin/sh\n#SBATCH -t 5\n", "byte order mark"),
        ("#!/bin/sh\n#SBATCH --mem=16GiB\n", "--mem=16G"),
        ("#!/bin/sh\n#SBATCH --mem=1.5G\n", "--mem=8G"),
        ("#!/bin/sh\n#SBATCH --time=2h\n", "--time=1-12:00:00"),
        ("#!/bin/sh\n#SBATCH --ntasks = 4\n", "not an sbatch option"),
        ("#!/bin/sh\n#SBATCH --mail-type=FINISH\n", "--mail-type=END,FAIL"),
        ("#!/bin/sh\n#SBATCH --signal=FOO@10\n", "--signal=B:USR1@120"),
        ("#!/bin/sh\n#SBATCH --open-mode=new\n", "--open-mode=append"),
        ("#!/bin/sh\n#SBATCH -J it's\n", "line 2 of the script has an unclosed quote"),
        ("#!/bin/sh\n#SBATCH --hint=fast\n", "--hint=nomultithread"),
        ("#!/bin/sh\n#SBATCH --mem=1G --mem-per-cpu=1G\n", "--mem and --mem-per-cpu"),
    ],
)
def test_a_script_that_sbatch_refuses_is_rejected_with_its_cure(text, cure):
    request = BACKEND.read_script(text, [], {})
    assert [(refusal.outcome, cure in refusal.detail) for refusal in request.refusals] == [("rejected", True)]
    assert not BACKEND.dry_run(request, {})


def test_skipped_directives_are_pointed_out():
    request = BACKEND.read_script("#!/bin/sh\n# SBATCH -c 2\nset -e\n#SBATCH -c 8\n", [], {})
    assert request.cpus_per_task is None
    assert request.notes == (
        "sbatch skips line 2, which does not begin with #SBATCH: # SBATCH -c 2",
        "sbatch skips line 4, which is below the first command: #SBATCH -c 8",
    )


def test_a_backslash_at_the_end_of_a_directive_is_dropped():
    request = BACKEND.read_script("#!/bin/sh\n#SBATCH -p x \\\n#SBATCH -t 5\n", [], {})
    assert (request.queues, request.walltime_seconds, request.refusals) == (("x",), 300, ())


def test_every_variable_that_bears_on_a_job_is_read():
    environment = {"SBATCH_MEM_PER_NODE": "64G", "SBATCH_EXCLUSIVE": "exclusive", "SBATCH_GPUS_PER_TASK": "1"}
    environment |= {"SLURM_HINT": "nomultithread", "SBATCH_OVERCOMMIT": "0", "SBATCH_EXPORT": "KEY=secret"}
    flags = BACKEND.flags_from(environment, {})
    assert sorted(flags) == [
        "--exclusive=exclusive",
        "--gpus-per-task=1",
        "--hint=nomultithread",
        "--mem=64G",
    ]
    assert BACKEND.read_flags(flags, {}).sharing == "node"


@pytest.mark.parametrize(("version", "flags"), [("22.05.8", []), ("23.02.7", ["--tres-per-task=cpu:2"])])
def test_an_older_sbatch_does_not_know_a_newer_variable(version, flags):
    assert BACKEND.flags_from({"SBATCH_TRES_PER_TASK": "cpu:2"}, {"SLURM_VERSION": version}) == flags


def test_the_dry_run_gets_the_variables_that_sbatch_could_refuse():
    inherited = BACKEND.flags_from({"SBATCH_PROFILE": "most", "SBATCH_OUTPUT": "private.log"}, {})
    [query] = BACKEND.dry_run(BACKEND.read_flags(inherited, {}), {})
    assert query.argv == ("sbatch", "--test-only", "--wrap=true", "--profile=most")


def test_a_variable_overrides_the_same_directive_and_gives_way_to_another_kind_of_memory():
    inherited = BACKEND.flags_from({"SBATCH_MEM_PER_CPU": "2G", "SBATCH_TIMELIMIT": "9"}, {})
    request = BACKEND.read_script("#!/bin/sh\n#SBATCH --mem=1G -t 5\n", inherited, {})
    memory = (request.memory_per_node_bytes, request.memory_per_cpu_bytes)
    assert (memory, request.walltime_seconds, request.refusals) == ((2**30, None), 540, ())


def test_the_dry_run_gets_the_flags_as_they_were_given():
    flags = "--hint=nomultithread --time-min=30 --tmp=1G --gres-flags=enforce-binding --wckey=k --job-name=j"
    [query] = BACKEND.dry_run(BACKEND.read_flags(flags.split(), {}), {})
    assert query.argv[3:] == tuple(flags.split())


def test_the_start_time_tells_room_from_none_behind_a_backlog():
    """Of these recorded answers most are over half an hour away, for jobs that then started at once."""
    analysis = open_analysis(Source(replay=str(FEATURES / "snapshot-ada.json.gz")))
    said = {}
    for case in map(json.loads, (FEATURES / "cases.jsonl").read_text().splitlines()):
        # The test was made within a few seconds of this time.
        asked = datetime.fromisoformat(case["at"]) - timedelta(seconds=4)
        output = Output("dry_run", (), 0, "", case["test_only"], asked, 6)
        # Room is looked for where there is a doubt to lift.
        request = BACKEND.read_flags([*case["flags"], "--site-plugin=1"], analysis.settings)
        has_room = BACKEND.read_dry_run(request, [output], analysis.settings, UTC).has_room
        said.setdefault((case["outcome"], has_room), []).append(" ".join(case["flags"][:-2]))
    assert ("started", False) not in said
    assert len(said["started", True]) >= 35
    assert said["pending", False] == [
        "-N3 --exclusive",
        "-C genoa -c32",
        "-p island -N3",
        "-p nvl --exclusive=topo",
        "-p a100 --gres=gpu:2",
        "-p resv",
        "-p shared -q urgent -w p02 -c8",
    ]


def test_the_page_of_options_and_settings_is_current():
    assert make_slurm_coverage.PAGE.read_text() == make_slurm_coverage.page()


def test_the_dry_run_gets_names_in_the_letter_case_that_a_filter_would_see():
    request = BACKEND.read_flags(["--qos=SHARED", "-A", "Lab"], {})
    [query] = BACKEND.dry_run(request, {})
    assert query.argv[3:] == ("--account=Lab", "--qos=SHARED")
    assert (request.account, request.qos) == ("lab", "shared")
    [query] = BACKEND.dry_run(replace(request, account="other", qos="low"), {})
    assert query.argv[3:] == ("--account=other", "--qos=low")
