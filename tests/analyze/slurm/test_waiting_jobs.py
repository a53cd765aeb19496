"""`why JOBID` about recorded jobs. What is expected of each request is what its script asked for."""

import re
from datetime import UTC, datetime

import pytest

from nodetop.analyze import job_ids
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import why
from nodetop.collect.record import Output
from nodetop.collect.runner import Runner
from nodetop.collect.slurm import BACKEND
from nodetop.collect.source import Source
from tests.live.busy import offline
from tests.live.busy.cases import Run
from tests.support import FIXTURES


def recorded(name, number):
    run = Run.read(next(FIXTURES.glob(f"slurm-*-busy/by-id-{name}.json.gz")))
    run.cases = [case for case in run.cases if case.number == number]
    return run


def opened(run, folder):
    (folder / "snapshot.json").write_text(run.snapshots[run.cases[0].snapshot])
    return open_analysis(Source(replay=str(folder / "snapshot.json")))


@pytest.mark.parametrize(
    ("name", "number", "asked"),
    [
        ("sizes-26.05", 37, "--mem=192000M --cpus-per-task=128"),
        ("gpu-22.05", 29, "--mem-per-gpu=40G --gpus-per-task=1g.10gb:1 --ntasks=1"),
        ("gpu-memory-22.05", 14, "--mem=8G"),
        ("gpu-memory-26.05", 22, "--mem=2G"),
        ("layout-22.05", 25, "--array=0-99%10 --mincpus=80 --threads-per-core=1 --exclusive=user"),
        ("layout-22.05", 32, "--sockets-per-node=2 --cpus-per-gpu=2"),
        ("layout-26.05", 4, "--ntasks=128 --ntasks-per-socket=2 --prefer=intel"),
        ("layout-26.05", 24, "--spread-job --tmp=500G"),
    ],
)
def test_a_listed_job_asks_for_what_its_script_did(name, number, asked, tmp_path):
    run = recorded(name, number)
    job = job_ids.find(opened(run, tmp_path), run.cases[0].about[-1])
    written = BACKEND.write_flags(BACKEND.read_flags(job["flags"], {}), {})
    assert set(asked.split()) <= set(written)


def test_a_request_that_cannot_be_read_leaves_a_doubt():
    run = recorded("sizes-26.05", 37)
    for key, text in run.snapshots.items():
        run.snapshots[key] = text.replace("CPUs/Task=128", "CPUs/Task=99999999")
    offline.judge(run)
    assert "could not be read from the listing" in run.cases[0].nodetop.detail


def test_a_job_that_waits_for_a_licence_is_not_also_called_passed_over():
    run = recorded("licence-22.05", 8)
    offline.judge(run)
    assert re.findall(r"([A-Z_]+): ", run.cases[0].nodetop.detail) == ["MAX_LICENSE_GROUP"]


def test_an_alteration_of_an_array_is_tested_with_one_task(tmp_path):
    """The dry run would count all of its tasks again, against limits on submitted jobs."""
    run = recorded("layout-22.05", 25)
    run.snapshots = {
        key: text.replace("MinCPUsNode=80", "MinCPUsNode=1") for key, text in run.snapshots.items()
    }
    tested = []

    class Noting(Runner):
        def has(self, program):
            return True

        def run(self, query, backend=None):
            tested.append(query.argv)
            return Output(query.question, query.argv, 1, "", "", datetime.now(UTC), 0)

    analysis = opened(run, tmp_path)
    analysis.runner = Noting()
    why.why_job(analysis, run.cases[0].about[-1])
    assert tested
    assert not [flag for argv in tested for flag in argv if flag.startswith("--array")]
