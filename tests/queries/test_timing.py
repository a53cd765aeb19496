"""Reservations, plans, preemption and the jobs ahead."""

from nodetop.analyze.verdicts import judge, why
from nodetop.collect.request import Request
from tests.queries.scene import GIB, HOUR, Scene, hours


def timed_scene():
    scene = Scene()
    for name in ("maint", "planned", "contested", "capped"):
        scene.node(name)
    scene.node("asleep", is_asleep=True)
    scene.node("unseen", is_planned=True)
    scene.node("unread", cpus_allocated=None)
    scene.node("shared", ["low"], cpus_allocated=8)
    scene.queue("high", priority_tier=5, preempts_lower_tiers=True)
    scene.add("queue_nodes", queue="high", node="shared")
    scene.job("1", "low", "shared", cpus=2, is_preemptible=True, ends_at=hours(1))
    scene.job("2", "low", "shared", cpus=6, ends_at=hours(3))
    scene.add(
        "reservations",
        reservation="m",
        starts_at=hours(2),
        ends_at=hours(4),
        nodes=["maint"],
        is_maintenance=True,
    )
    scene.add("queue_nodes", queue="capped", node="maint")
    scene.limit("wall", "walltime_seconds", "job", HOUR, queues=["capped"])
    scene.job(
        "3",
        "planned",
        priority=10,
        expected_start_at=hours(2),
        planned_nodes=["planned"],
        walltime_seconds=HOUR,
    )
    scene.job("4", "contested", cpus=6, priority=10, is_contending=True)
    scene.job("5", "contested", cpus=9, priority=10, is_contending=True)
    scene.queue("fifo", keeps_order=True)
    scene.node("fifo")
    scene.job("6", "fifo", cpus=99, is_contending=True)
    scene.add("qos", qos="urgent")
    scene.add("priority_terms", factor="QOS", qos="urgent", points=11)
    return scene


def test_time():
    long = {"walltime_seconds": 3 * HOUR}
    timed_scene().check(
        ("maint", {}, "starts"),
        ("maint", long, "waits NODES_SPOKEN_FOR"),
        ("maint", {"walltime_seconds": None}, "waits"),
        ("capped", {"walltime_seconds": None, "nodes": 2}, "starts"),
        ("maint", {"reservation": "m"}, "waits RESERVATION_NOT_BEGUN"),
        ("planned", {}, "starts"),
        ("planned", long, "waits"),
        ("planned", long | {"qos": "urgent"}, "starts"),
        ("contested", {"cpus_per_task": 2}, "starts"),
        ("contested", {"cpus_per_task": 3}, "waits JOBS_AHEAD"),
        ("fifo", {}, "waits JOBS_AHEAD"),
        ("asleep", {}, "waits"),
        ("unseen", {}, "unknown"),
        ("unread", {}, "unknown"),
        ("low", {}, "waits"),
        ("high", {"cpus_per_task": 2}, "starts"),
        ("high", {"cpus_per_task": 3}, "waits"),
        ("maint", {"unmodelled": ("--x",)}, "unknown NOT_MODELLED"),
    )


def test_a_higher_tier_goes_first_whatever_the_priority():
    scene = Scene()
    for name, tier in (("low", 0), ("middle", 1), ("high", 2)):
        scene.queue(name, priority_tier=tier)
    scene.node("n", ["low", "middle", "high"])
    scene.job("1", "middle", cpus=8, priority=10, is_contending=True)
    scene.check(("low", {}, "waits JOBS_AHEAD"), ("high", {}, "starts"))


def test_jobs_ahead_and_fixes():
    analysis = timed_scene().open()
    body = why.why(analysis, Request(queues=("planned",), walltime_seconds=3 * HOUR)).body
    assert ([job["job_id"] for job in body["jobs_ahead"]], body["blocked_reasons"]) == (
        ["3"],
        {"kept for job 3": 1},
    )
    assert body["fixes"][0]["submit_flags"] == ["--partition=planned", "--time=01:55:00"]
    assert [gate["status"] for gate in body["gates"]] == ["passed"] * 5 + ["failed"]


def test_jobs_ahead_compete_for_gpus_and_for_memory():
    scene = Scene()
    scene.node("gpus", cards=[("a100", 4, 0)])
    scene.node("memory")
    scene.job("1", "gpus", accelerators=3, priority=10, is_contending=True)
    scene.job("2", "memory", memory_bytes=24 * GIB, priority=10, is_contending=True)
    scene.check(
        ("gpus", {"accelerators_per_node": 1}, "starts"),
        ("gpus", {"accelerators_per_node": 2}, "waits JOBS_AHEAD"),
        ("memory", {"memory_per_node_bytes": 8 * GIB}, "starts"),
        ("memory", {"memory_per_node_bytes": 9 * GIB}, "waits JOBS_AHEAD"),
    )


def test_a_qos_preempts_only_the_qos_that_it_names():
    scene = Scene()
    scene.node("q", cpus_allocated=8)
    scene.job("1", "q", "q", cpus=3, qos="low", is_preemptible=True)
    scene.job("2", "q", "q", cpus=5, qos="other", is_preemptible=True)
    scene.add("qos", qos="high", preempts=["low"])
    scene.check(
        ("q", {}, "waits NO_ROOM"),
        ("q", {"qos": "high", "cpus_per_task": 3}, "starts"),
        ("q", {"qos": "high", "cpus_per_task": 4}, "waits NO_ROOM"),
    )


def test_a_job_must_end_a_minute_before_a_reservation():
    scene = Scene()
    scene.node("q")
    scene.add("reservations", reservation="r", starts_at=hours(1), ends_at=hours(2), nodes=["q"])
    scene.check(
        ("q", {"walltime_seconds": HOUR - 60}, "starts"),
        ("q", {"walltime_seconds": HOUR - 59}, "waits NODES_SPOKEN_FOR"),
    )


def test_a_job_ahead_is_named_once_where_none_may_pass():
    scene = Scene()
    scene.queue("fifo", keeps_order=True)
    scene.node("fifo")
    scene.job("1", "fifo", cpus=8, is_contending=True)
    [best] = judge.judge(scene.open(), [judge.Ask(Request(queues=("fifo",)))])
    assert [(blocker.code, blocker.used) for blocker in best.blockers] == [("JOBS_AHEAD", 1)]


def test_windows_and_nodes_that_a_backend_rules_out():
    scene = Scene()
    for name in ("shut", "closing", "timed", "part", "q"):
        scene.node(name)
    scene.add("closed_periods", queue="shut", name="w", ends_at=hours(1))
    scene.add("closed_periods", queue="closing", name="w", starts_at=hours(2), holds_back="all")
    scene.add("closed_periods", queue="timed", name="w", starts_at=hours(2), holds_back="timed")
    scene.add("reservations", reservation="r", starts_at=hours(2), ends_at=hours(9), nodes=["part"])
    scene.add("booked_shares", reservation="r", node="part", cpus=6, memory_bytes=30 * GIB)
    long = {"walltime_seconds": 3 * HOUR}
    scene.check(
        ("shut", {}, "waits QUEUE_WINDOW"),
        ("closing", {}, "starts"),
        ("closing", long, "waits NODES_SPOKEN_FOR"),
        ("closing", {"walltime_seconds": None}, "waits"),
        ("timed", {"walltime_seconds": None}, "starts"),
        ("part", {"cpus_per_task": 8}, "starts"),
        ("part", long | {"cpus_per_task": 2}, "starts"),
        ("part", long | {"cpus_per_task": 3}, "waits"),
        ("part", long | {"memory_per_node_bytes": 3 * GIB}, "waits"),
        ("q", {"barred_nodes": (("q", "wrong arch"),)}, "stuck WRONG_HARDWARE"),
        ("q", {"busy_nodes": (("q", "port in use"),)}, "waits NO_ROOM"),
    )
