"""Detection and live capture, against programs that print the recording."""

from dataclasses import replace

import pytest

from nodetop.collect import capture, parse, snapshot_file
from nodetop.collect.pbs import BACKEND
from nodetop.collect.runner import Runner
from tests.collect.pbs.scenes import LAB, LAB_COMMANDS, TORQUE, by, install, scene

PBS_VERSION = "echo pbs_version = 23.06.06"
LAB_ANSWERS = LAB_COMMANDS | {"pbsnodes --version": PBS_VERSION}


@pytest.fixture
def programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("USER", "ada")
    return tmp_path


def take(programs, answers):
    install(programs, answers)
    return capture.take(BACKEND, Runner())


@pytest.mark.parametrize(
    ("answers", "is_pbs"),
    [
        ({"qstat --version": PBS_VERSION, "pbsnodes -a": "exit 1"}, True),
        ({"qstat --version": "echo Version: 6.1.3 >&2", "pbsnodes -a": "true"}, True),
        ({"qstat --version": "echo version: 2.5.12 >&2", "pbsnodes -a": "true"}, True),
        ({"qstat -B -f": LAB / "saved/qstat_Bfw.txt", "pbsnodes -a": "true"}, True),
        ({"qstat --version": "echo SGE 8.1.9; exit 1"}, False),
        ({"qstat --version": "echo SGE 8.1.9; exit 1", "pbsnodes --version": PBS_VERSION}, False),
        (
            {
                "qstat --version": "echo Unknown option: version >&2; exit 2",
                "pbsnodes -a": "echo slurmstate=idle",
            },
            False,
        ),
        ({"pbsnodes --version": PBS_VERSION}, False),
    ],
    ids=[
        "server down",
        "torque",
        "old torque",
        "site script",
        "sge",
        "sge first on PATH",
        "slurm",
        "no qstat",
    ],
)
def test_detection(programs, answers, is_pbs):
    install(programs, answers)
    assert BACKEND.detect(Runner().host) is is_pbs


def test_a_capture_runs_each_listing_once_and_keeps_no_environment(programs):
    taken = take(programs, LAB_ANSWERS)
    assert sorted((programs / "calls").read_text().splitlines()) == sorted(LAB_ANSWERS)
    assert not any("PBS_O_" in output.stdout for output in taken.outputs)
    tables = parse.parse(taken)
    assert [len(tables[name]) for name in ("nodes", "queues", "jobs", "reservations", "gaps")] == [
        26,
        27,
        33,
        2,
        0,
    ]
    assert tables["snapshots"][0]["cluster"] == "head"


def test_group_limits_bring_a_look_up_of_the_owners_groups(programs):
    looked_up = {
        "getent passwd ada bo chen dara": "echo chen:x:3:7003:C:/:/; echo dara:x:4:7004::/:/; exit 2",
        "getent group 7003 7004": "echo chem:x:7003:; echo bio:x:7004:bo",
    }
    jobs = by(take(programs, LAB_ANSWERS | looked_up), "jobs", "other_id")
    assert (jobs["4"]["group_name"], jobs["5"]["group_name"]) == ("chem", "bio")


def test_torque_gets_only_its_own_flags(programs):
    names = {
        "pbsnodes -a": "pbsnodes_a",
        "qstat -ft": "qstat_ft",
        "qstat -Qf": "qstat_Qf",
        "qstat -Bf": "qstat_Bf",
    }
    answers = {command: TORQUE / f"saved/{name}.txt" for command, name in names.items()}
    taken = take(programs, answers | {"pbsnodes --version": "echo Version: 6.1.3 >&2"})
    assert all(output.ok for output in taken.outputs)
    assert by(taken, "nodes", "node") == by(scene(TORQUE), "nodes", "node")


def test_qmgr_is_optional(programs):
    answers = {command: answer for command, answer in LAB_ANSWERS.items() if not command.startswith("qmgr")}
    gaps = parse.parse(take(programs, answers))["gaps"]
    assert [(gap["cause"], gap["prevents_start"]) for gap in gaps] == [("absent", False)] * 2


DAMAGE = {
    "fails": lambda output: replace(output, exit_code=1, stdout="", stderr="Connection refused"),
    "prints nothing": lambda output: replace(output, stdout=""),
    "stops mid-record": lambda output: replace(
        output, stdout=output.stdout[: len(output.stdout) // 2].rstrip()
    ),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("question", ["nodes", "queues", "server", "jobs", "reservations"])
def test_damage_is_reported(question, damage):
    whole = snapshot_file.read(LAB / "snapshot.json.gz").capture
    outputs = tuple(
        DAMAGE[damage](output) if output.question == question else output for output in whole.outputs
    )
    assert parse.parse(whole)["gaps"] == []
    assert parse.parse(replace(whole, outputs=outputs))["gaps"] != []


def test_a_snapshot_of_nodetop_07():
    legacy = snapshot_file.read(LAB / "nodetop-0.7.json").capture
    assert not any("PBS_O_" in output.stdout for output in legacy.outputs)
    tables = parse.parse(legacy)
    assert [len(tables[name]) for name in ("nodes", "queues", "jobs")] == [26, 27, 33]
    assert {"limits", "reservations"} <= {gap["fact"] for gap in tables["gaps"]}
