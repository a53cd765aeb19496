"""What a job would be given, and which nodes have room for it."""

from nodetop.analyze.verdicts import judge, where
from nodetop.collect.request import Clause, Demand, Request
from tests.queries.scene import GIB, Scene


def test_what_a_job_would_be_given():
    scene = Scene()
    scene.queue("all", default_memory_per_node_bytes=0)
    scene.queue("capped", max_memory_per_cpu_bytes=2 * GIB)
    scene.queue("whole", sharing="node")
    scene.queue("own", sharing="user")
    scene.node(
        "used", ["plain", "all", "capped", "whole", "own"], cpus_allocated=4, memory_allocated_bytes=GIB
    )
    scene.node("threads", cpu_step=2)
    scene.node("n1", ["three"], cpus_allocated=6)
    scene.node("n2", ["three"], cpus_allocated=3, labels=["ib"])
    scene.node("n3", ["three"], out_cause="down")
    scene.node("cards", cards=[("v100", 2, 0), ("a100", 2, 1)], taints=["gpu:NoSchedule"])
    scene.add("node_resources", node="used", resource="disk", total=10, allocated=7)
    gpu = {"tolerates": ("gpu*",), "accelerators_per_node": 2}
    scene.check(
        ("plain", {"cpus_per_task": 4, "memory_per_node_bytes": 31 * GIB}, "starts"),
        ("plain", {"cpus_per_task": 5}, "waits NO_ROOM"),
        ("plain", {"cpus_per_task": 9}, "stuck WRONG_HARDWARE"),
        ("plain", {"nodes": 2}, "stuck TOO_FEW_NODES"),
        ("plain", {"demands": (Demand("disk", per_node=3),)}, "starts"),
        ("plain", {"demands": (Demand("disk", per_task=2),), "tasks": 2}, "waits"),
        ("all", {}, "waits"),
        ("capped", {"memory_per_node_bytes": 8 * GIB}, "starts"),
        ("capped", {"memory_per_node_bytes": 9 * GIB}, "waits"),
        ("capped", {"memory_per_cpu_bytes": 9 * GIB}, "waits"),
        ("whole", {}, "waits"),
        ("own", {}, "waits"),
        ("threads", {"memory_per_cpu_bytes": 16 * GIB}, "starts"),
        ("threads", {"memory_per_cpu_bytes": 17 * GIB}, "stuck"),
        ("threads", {"tasks": 5, "takes_whole_cores": True}, "stuck"),
        ("three", {"tasks": 7}, "starts"),
        ("three", {"tasks": 8}, "waits"),
        ("three", {"tasks": 6, "nodes": 1}, "waits"),
        ("three", {"nodes": 3}, "stuck NODES_DOWN"),
        ("three", {"cpus_per_task": 3, "required_nodes": ("n1",)}, "waits"),
        ("three", {"cpus_per_task": 3, "excluded_nodes": ("n2",)}, "waits"),
        ("three", {"cpus_per_task": 3, "selector": ((Clause(("ib",)),),)}, "starts"),
        ("three", {"cpus_per_task": 3, "selector": ((Clause(("ib",), negated=True),),)}, "waits"),
        ("cards", {"accelerators_per_node": 1}, "stuck"),
        ("cards", gpu | {"accelerators_per_node": 3}, "starts"),
        ("cards", gpu | {"accelerator_kind": "a100"}, "waits"),
        ("cards", gpu | {"needs": ("bf16",)}, "stuck"),
        (
            "cards",
            gpu | {"needs": ("bf16",), "accelerator_kind": "a100", "accelerators_per_node": 1},
            "starts",
        ),
        ("cards", gpu | {"accelerator_memory_bytes": 41 * GIB, "accelerator_kind": "a100"}, "stuck"),
    )


def test_the_worst_blocker_names_the_verdict_and_only_free_nodes_are_offered():
    scene = Scene()
    scene.node("free", ["open"])
    scene.node("full", ["open", "capped"], cpus_allocated=8)
    scene.limit("pool", "cpus", "running", 4, queues=["capped"])
    scene.add("reported_usage", limit_id="pool", used=4)
    found = where.where(scene.open(), Request(queues=("capped", "open"))).body["placements"]
    assert [(place["verdict"], place["some_free_nodes"]) for place in found] == [
        ("RUN NOW", ["free"]),
        ("LIMIT", []),
    ]


def test_a_node_that_is_held_or_flagged_reserved_has_no_room():
    scene = Scene()
    scene.node("mine", owner_name="ada", cpus_allocated=1)
    scene.node("theirs", owner_name="bob", cpus_allocated=1)
    scene.node("whole", is_held_whole=True, cpus_allocated=1)
    scene.node("flagged", is_reserved=True)
    scene.check(
        ("mine", {}, "starts"),
        ("theirs", {}, "waits NO_ROOM"),
        ("whole", {}, "waits NO_ROOM"),
        ("flagged", {}, "waits NO_ROOM"),
    )


def test_judging_leaves_nothing_behind():
    scene = Scene()
    scene.node("q")
    analysis = scene.open()
    first = judge.ask(analysis, [judge.Ask(Request(queues=("q",)))])
    assert judge.judge(analysis, [judge.Ask(Request(queues=("q",), cpus_per_task=9))])[0].outcome == "stuck"
    assert analysis.rows("select row_id from _requests") == []
    assert first.judgements()[0].outcome == "starts"
