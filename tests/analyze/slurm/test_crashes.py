"""The dry runs that crash slurmctld. Each was seen to; the releases that mend them are from Slurm's history."""

import re
import shlex

import pytest

from nodetop.analyze.verdicts import shape, why
from nodetop.collect.record import Output
from nodetop.collect.runner import Runner
from tests.analyze.slurm.listings import opened, texts

IDLE = texts("idle")


class _Counting(Runner):
    calls = 0

    def has(self, program):
        return True

    def run(self, query, backend=None):
        self.calls += 1
        return Output(query.question, query.argv, 1, "", "allocation failure: Invalid account")


def _setting(name, value):
    """The first line that names a setting gives its value."""
    return "config", "\nAccountingStorageEnforce", f"\n{name} = {value}\nAccountingStorageEnforce"


def _empty_partition():
    main = IDLE["partitions"]
    empty = re.sub(r"Total(CPUs|Nodes)=\d+", r"Total\1=0", re.sub(r" Nodes=\S+", " Nodes=(null)", main))
    return "partitions", main, main + empty.replace("=main", "=none").replace("Default=YES", "Default=NO")


PREEMPTS = [_setting("PreemptMode", "CANCEL")]
EMPTY = [_empty_partition()]
FILTER = _setting("JobSubmitPlugins", "lua")
WAITING = """JobId=5 JobName=a
   UserId=bob(1002) GroupId=bob(1002) Priority=1 JobState=PENDING Reason=Resources Partition=none,main
   NumNodes=1 NumCPUs=1 TimeLimit=01:00:00 Contiguous=0

"""


@pytest.mark.parametrize(
    ("version", "changes", "flags", "is_tested"),
    [
        ("24.11.0", PREEMPTS, "-c 2", False),
        ("24.11.1", PREEMPTS, "-c 2", False),
        ("24.11.1", [], "-c 2", True),
        ("24.11.2", PREEMPTS, "-c 2", True),
        ("22.05.8", EMPTY, "-p none,main", False),
        ("22.05.8", EMPTY, "-p main", True),
        ("22.05.8", [*EMPTY, _setting("JobSubmitPlugins", "all_partitions")], "-c 2", False),
        ("22.05.8", [*EMPTY, FILTER], "-p main", True),
        ("22.05.8", [*EMPTY, FILTER, ("jobs", IDLE["jobs"], WAITING)], "-p main", False),
        ("25.11.6", EMPTY, "-p none,main", False),
        ("25.11.7", EMPTY, "-p none,main", True),
        ("26.05.1", EMPTY, "-p none,main", False),
        ("26.05.2", EMPTY, "-p none,main", True),
        ("23.11.11", [], "--spread-job --gpus=1", True),
        ("24.05.8", [], "--spread-job --gpus=1", False),
        ("24.11.7", [], "--spread-job -n1 --gpus-per-task=1", False),
        ("24.11.7", [], "--spread-job --gres=gpu:1", True),
        ("25.05.8", [], "--spread-job --gpus=1", True),
    ],
)
def test_a_dry_run_that_can_crash_the_controller_is_not_made(version, changes, flags, is_tested):
    analysis = opened("idle", _setting("SLURM_VERSION", version), *changes)
    analysis.runner = runner = _Counting()
    request = shape.to_request(analysis, shape.Shape(), flags=shlex.split(f"{flags} -t 60"))
    caveats = why.why(analysis, request, with_fixes=False).caveats
    assert bool(runner.calls) == is_tested
    assert any("can crash" in caveat for caveat in caveats) != is_tested
