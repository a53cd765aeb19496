"""When a job would start if every job used all its time. The expected hours are counted from the scene."""

import pytest

from nodetop.analyze.verdicts import why
from nodetop.collect.request import Request
from tests.queries.scene import HOUR, Scene, hours


def busy(scene, node, queue, *jobs, **columns):
    """Each job is its CPUs and the hour at which its time is up."""
    scene.node(node, [queue], **{"cpus_allocated": sum(cpus for cpus, _ in jobs)} | columns)
    for cpus, end in jobs:
        scene.job(f"{node}-{end}", queue, node, cpus=cpus, ends_at=hours(end))


@pytest.fixture(scope="module")
def analysis():
    scene = Scene()
    busy(scene, "a", "two", (2, 1), (6, 5))
    busy(scene, "b", "two", (4, 2), (3, 7))
    busy(scene, "c", "late", (8, 9))
    scene.job("7", "late")
    busy(scene, "m", "maint", (8, 1))
    scene.add("reservations", reservation="m", starts_at=hours(2), ends_at=hours(4), nodes=["m"])
    scene.node("out", out_cause="maintenance")
    scene.add("reservations", reservation="o", starts_at=hours(-1), ends_at=hours(6), nodes=["out"])
    busy(scene, "r", "part", (8, 1))
    scene.add(
        "reservations", reservation="r", starts_at=hours(2), ends_at=hours(4), nodes=["r"], cpus_per_node=6
    )
    busy(scene, "p", "planned", (8, 1))
    plan = {"expected_start_at": hours(1), "planned_nodes": ["p"], "walltime_seconds": 2 * HOUR}
    scene.job("ahead", "planned", cpus=8, priority=10, **plan)
    busy(scene, "h", "hidden", (2, 1), cpus_allocated=8)

    busy(scene, "y", "low", (2, 3), (4, 8), cpus_allocated=8)
    scene.job("yields", "low", "y", cpus=2, is_preemptible=True, ends_at=hours(1))
    scene.queue("high", priority_tier=5, preempts_lower_tiers=True)
    scene.add("queue_nodes", queue="high", node="y")

    for node, held in (("g1", [("a100", 3), ("t4", 1)]), ("g2", [("a100", 2)])):
        kinds = [kind for kind, _ in held]
        scene.node(
            node, ["gpu"], cards=[(k, 2, kinds.count(k)) for k in ("a100", "t4")], cpus_allocated=len(held)
        )
        for kind, end in held:
            scene.job(f"{node}-{end}", "gpu", node, ends_at=hours(end))
            scene.tables["allocations"][-1] |= {"accelerators": 1, "accelerator_kind": kind}
    return scene.open()


def explained(analysis, queues, **fields):
    request = Request(queues=tuple(queues.split(",")), **{"walltime_seconds": HOUR} | fields)
    return why.why(analysis, request, with_fixes=False).body


@pytest.mark.parametrize(
    ("queues", "fields", "hour"),
    [
        ("two", {"cpus_per_task": 2}, 1),
        ("two", {"cpus_per_task": 5}, 2),
        ("two", {"cpus_per_task": 6}, 5),
        ("two", {"tasks": 7}, 2),
        ("two", {"tasks": 8}, 5),
        ("two", {"nodes": 2, "tasks_per_node": 6}, 7),
        ("two", {"sharing": "node"}, 5),
        ("two", {"cpus_per_task": 2, "required_nodes": ("b",)}, 2),
        ("two", {"cpus_per_task": 2, "native": {"begin": "now+3hours"}}, 3),
        ("two", {"cpus_per_task": 2, "native": {"dependency": "afterany:7"}}, None),
        ("late,two", {"cpus_per_task": 8}, 5),
        ("maint", {"walltime_seconds": HOUR // 2}, 1),
        ("maint", {"walltime_seconds": 2 * HOUR}, 4),
        ("out", {}, 6),
        ("part", {"cpus_per_task": 2, "walltime_seconds": 2 * HOUR}, 1),
        ("part", {"cpus_per_task": 3, "walltime_seconds": 2 * HOUR}, 4),
        ("planned", {}, 3),
        ("hidden", {"cpus_per_task": 2}, 1),
        ("hidden", {"cpus_per_task": 3}, None),
        ("high", {"cpus_per_task": 4}, 3),
        ("gpu", {"accelerators_per_node": 2, "accelerator_kind": "a100", "required_nodes": ("g1",)}, 3),
        ("gpu", {"accelerators_per_job": 3, "accelerator_kind": "a100"}, 2),
    ],
)
def test_the_start(analysis, queues, fields, hour):
    body = explained(analysis, queues, **fields)
    assert (body["outcome"], body["earliest_start"]) == ("waits", hour and hours(hour))


def test_the_jobs_in_its_way_can_end_before_it_starts(analysis):
    [blocker] = explained(analysis, "maint", walltime_seconds=2 * HOUR)["blockers"]
    assert (blocker["code"], blocker["enough_end_at"]) == ("NO_ROOM", hours(1))
