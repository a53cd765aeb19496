"""Defaults and ranges are those of slurm.conf(5); the weights follow priority_multifactor.c."""

import pytest

from nodetop.collect.slurm import BACKEND, scheduling
from tests.support import capture_of, table

CONFIG = """Configuration data as of 2026-01-05T12:00:00
AccountingStorageEnforce = none
SelectType              = select/cons_tres
SLURM_VERSION           = 23.02.7
"""
PARTITIONS = "".join(
    f"PartitionName={name}\n   PriorityJobFactor={factor} State=UP TRES=cpu=200,mem=100G\n"
    "   DefMemPerNode=UNLIMITED MaxMemPerNode=UNLIMITED\n\n"
    for name, factor in (("a", 1), ("b", 4))
)


def configured(**settings):
    lines = "".join(
        f"{name} = {text}\n" for name, text in ({"SchedulerType": "sched/backfill"} | settings).items()
    )
    return capture_of("slurm", config=CONFIG + lines, partitions=PARTITIONS)


@pytest.mark.parametrize(
    ("parameters", "window", "limits"),
    [
        ("(null)", 86400, {"bf_max_job_test": 500, "bf_node_space_size": 500}),
        (
            "bf_max_job_user_part=3,BF_WINDOW=60,bf_max_job_test=40",
            3600,
            {"bf_max_job_user_part": 3, "bf_max_job_test": 40, "bf_node_space_size": 40},
        ),
        (
            "bf_window=99999,bf_max_job_test=0,bf_max_job_user=x",
            86400,
            {"bf_max_job_test": 500, "bf_node_space_size": 500},
        ),
        ("bf_interval=-1,partition_job_depth=9", 86400, {"partition_job_depth": 9}),
    ],
)
def test_scheduler_parameters(parameters, window, limits):
    capture = configured(SchedulerParameters=parameters)
    assert table(capture, "scheduling")[0]["window_seconds"] == window
    assert {row["name"]: row["amount"] for row in table(capture, "depth_limits")} == limits


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({"PriorityWeightPartition": 1000}, {("a", None): 250, ("b", None): 1000}),
        (
            {"PriorityWeightPartition": 1000, "PriorityFlags": "NO_NORMAL_PART"},
            {("a", None): 1000, ("b", None): 4000},
        ),
        ({"PriorityWeightTRES": "CPU=1000"}, {("a", "cpus"): 5, ("b", "cpus"): 5}),
        ({"PriorityWeightPartition": 1000, "PriorityType": "priority/basic"}, {(None, None): 4294901759}),
    ],
)
def test_priority_weights(settings, terms):
    rows = table(configured(**{"PriorityType": "priority/multifactor"} | settings), "priority_terms")
    assert {(row["queue"], row["resource"]): row["points"] for row in rows} == terms


@pytest.mark.parametrize(
    ("reason", "turn"),
    [
        (
            "Nodes_required_for_job_are_DOWN,_DRAINED_or_reserved_for_jobs_in_higher_priority_partitions",
            "room",
        ),
        ("No_suitable_topology_unit_found", "room"),
        ("Weight-based_selection_could_not_satisfy_request_within_topology_unit", "room"),
        ("Required_nodes_lack_available_resources", "room"),
        ("ReqNodeNotAvail,_Reserved_for_maintenance", "nodes"),
        ("AssocGrpCPURunMinutesLimit", "limit"),
        ("QOSMaxJobsPerUserLimit", None),
        ("PartitionTimeLimit", None),
        ("Dependency", None),
    ],
)
def test_which_waiting_jobs_backfill_counts(reason, turn):
    assert scheduling.waiting_columns({"Reason": reason})["turn"] == turn


@pytest.mark.parametrize(
    "reason", ["PartitionTimeLimit", "PartitionConfig", "MaxMemPerLimit", "QOSNotAllowed"]
)
def test_a_reason_from_one_partition_of_a_list_leaves_a_job_its_turn_in_the_others(reason):
    turns = [
        scheduling.waiting_columns({"Reason": reason, "Partition": names})["turn"] for names in ("a", "a,b")
    ]
    assert turns == [None, "limit"]


SDIAG = """Main schedule statistics (microseconds):
\tTotal cycles: 9

Backfilling stats{warning}
\tTotal cycles: {cycles}
\tLast cycle: 1609
\tLast depth cycle: 59
\tLast depth cycle (try sched): 40
\tLast table size: 20

Remote Procedure Call statistics by user
\tada             (   61001) count:12     ave_time:310    total_time:3720
"""


@pytest.mark.parametrize(
    ("warning", "cycles", "used"),
    [
        ("", 4, {"bf_max_job_test": 40, "bf_node_space_size": 20}),
        ("", 0, {}),
        (" (WARNING: data obtained in the middle of backfilling execution.)", 4, {}),
    ],
)
def test_sdiag_gives_the_depth_of_a_whole_pass_and_nobodys_name(warning, cycles, used):
    kept = BACKEND.redact("last_pass", SDIAG.format(warning=warning, cycles=cycles))
    assert "ada" not in kept
    capture = capture_of("slurm", config=CONFIG + "SchedulerType = sched/backfill\n", last_pass=kept)
    assert {row["name"]: row["used"] for row in table(capture, "depth_limits") if row["used"]} == used


@pytest.mark.parametrize(
    ("parameters", "marked"),
    [
        ("bf_max_job_user=5", "idle"),
        ("bf_max_job_test=40", None),
        ("bf_node_space_size=20", None),
        ("bf_max_job_part=100", None),
        ("bf_yield_interval=1000", None),
        ("assoc_limit_stop", None),
    ],
)
def test_marks_stand_for_hidden_jobs_only_if_backfill_reaches_every_job(parameters, marked):
    config = (
        f"{CONFIG}SchedulerType = sched/backfill\nPrivateData = jobs\nSchedulerParameters = {parameters}\n"
    )
    capture = capture_of("slurm", config=config, last_pass=SDIAG.format(warning="", cycles=4))
    assert table(capture, "scheduling")[0]["marked_plans"] == marked
