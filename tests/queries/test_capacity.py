from nodetop.analyze.capacity import gpus, nodes, queues
from nodetop.analyze.capacity import status as overview
from tests.queries.scene import GIB, Scene, hours


def stranded_scene():
    scene = Scene()
    scene.queue("closed", starts_jobs=False, state="DOWN")
    scene.node("half", ["a", "b", "closed"], cpus_allocated=4, cards=[("a100", 4, 1)])
    scene.node("drained", ["a"], out_cause="drained", cards=[("a100", 4, 0)], reason="fan")
    scene.node("memory", ["a"], cpus_allocated=1, memory_allocated_bytes=32 * GIB)
    scene.node(
        "lax",
        ["a"],
        cpus_allocated=1,
        memory_allocated_bytes=32 * GIB,
        is_memory_enforced=False,
        reason="slow fans",
    )
    scene.node("cores", ["b"], cpus_allocated=9, cards=[("mystery", 2, 0)], reason="fanl was here")
    scene.node("behind", ["closed"])
    scene.node("orphan", [])
    scene.node("booked", ["b"])
    scene.node("later", ["b"], pair={"cpus_limit": 3, "cpus_used": 1})
    scene.add("reservations", reservation="now", starts_at=hours(-1), ends_at=hours(1), nodes=["booked"])
    scene.add("reservations", reservation="soon", starts_at=hours(1), ends_at=hours(2), nodes=["later"])
    scene.add("reservations", reservation="over", starts_at=hours(-2), ends_at=hours(-1), nodes=["later"])
    scene.job("1", "a,b", cpus=2, job_count=3, accelerators=1)
    scene.job("2", "a", state="held")
    scene.job("3", "a")
    return scene.open()


def test_free_means_usable():
    analysis = stranded_scene()
    found = {
        row["node"]: (
            row["cpus_free_advertised"],
            row["effective_free_cpus"],
            row["effective_free_accelerators"],
            row["stranded_cause"],
        )
        for row in analysis.rows("from node_capacity")
    }
    assert found == {
        "half": (4, 4, 3, None),
        "drained": (8, 0, 0, "drained"),
        "memory": (7, 0, 0, "no memory"),
        "lax": (7, 7, 0, None),
        "cores": (0, 0, 0, "no cores"),
        "behind": (8, 0, 0, "closed queue"),
        "orphan": (8, 0, 0, "no queue"),
        "booked": (8, 0, 0, "reserved"),
        "later": (8, 8, 0, None),
    }
    by_queue = {
        r["queue"]: (r["nodes"], r["effective_free_cpus"], r["effective_free_nodes"])
        for r in analysis.rows("from queue_capacity")
    }
    assert by_queue == {"a": (4, 11, 0), "b": (4, 6, 1), "closed": (2, 0, 0)}
    [cluster] = analysis.rows("from cluster_capacity")
    assert (
        cluster["cpus_total"],
        cluster["cpus_free_advertised"],
        cluster["effective_free_cpus"],
        cluster["effective_free_accelerators"],
    ) == (72, 58, 19, 3)
    stranded = analysis.rows("select sum(cpus) as cpus, sum(accelerators) as cards from stranded_capacity")
    assert stranded == [{"cpus": 58 - 19, "cards": 6}]
    assert analysis.rows("select queue, jobs, cpus from pending_demand") == [
        {"queue": "a", "jobs": 4, "cpus": 7}
    ]
    models = analysis.rows(
        "select model, accelerators_total, effective_free_accelerators from model_capacity order by model"
    )
    assert [tuple(row.values()) for row in models] == [("A100", 8, 3), (None, 2, 0)]


def test_a_reservation_of_some_cores_leaves_the_rest():
    scene = Scene()
    scene.node("n")
    scene.add(
        "reservations", reservation="r", starts_at=hours(-1), ends_at=hours(1), nodes=["n"], cpus_per_node=3
    )
    assert scene.open().rows("select effective_free_cpus from node_capacity") == [{"effective_free_cpus": 5}]


def test_degraded_needs_a_schedulable_node_and_a_whole_word():
    health = nodes.health(stranded_scene()).body
    assert ([n["name"] for n in health["degraded"]], [n["name"] for n in health["unschedulable"]]) == (
        ["lax"],
        ["drained"],
    )


def test_models_come_from_the_type_first_and_the_smaller_size():
    scene = Scene()
    hints = {
        "typed": ["v100", "a100"],
        "label": ["ib", "NVIDIA-A100-SXM4-80GB"],
        "bare": ["A100"],
        "none": ["a1000x"],
    }
    hints |= {"glued": ["TeslaT4"], "long": ["RTX 6000 Ada"]}
    for name, texts in hints.items():
        scene.node(name, ["q"], accelerators_total=1)
        scene.add("accelerators", node=name, hints=texts, total=1, allocated=0)
    analysis = scene.open()
    found = {
        r["node"]: (r["model"], (r["memory_bytes"] or 0) // GIB, r["is_memory_inferred"])
        for r in analysis.rows("from node_accelerators")
    }
    assert found.pop("long")[1] == 48
    assert found == {
        "typed": ("V100", 16, True),
        "label": ("A100", 80, False),
        "bare": ("A100", 40, True),
        "glued": ("T4", 16, False),
        "none": (None, 0, False),
    }
    report = gpus.accelerators(analysis).body
    assert (report["accelerators_unidentifiable"], report["capability_reach"]["bf16"]["installed"]) == (1, 3)
    assert queues.queues(analysis).body["queues"][0]["accelerator_models"]["A100"] == 2


def test_a_time_slice_is_not_called_a_card():
    scene = Scene()
    for name, shared_by in (("sliced", 4), ("whole", 1)):
        scene.node(name, accelerators_total=4)
        scene.add(
            "accelerators", node=name, kind="t4", hints=["t4"], total=4, allocated=0, shared_by=shared_by
        )
    labels = scene.open().rows("select label from node_accelerators order by node")
    assert [row["label"] for row in labels] == ["time slice (1/4)", "t4"]


def test_a_site_can_extend_the_catalogue(tmp_path, monkeypatch):
    (tmp_path / "ours.toml").write_text(
        'models = [{ model = "Zed", capabilities = ["fp8"], aliases = ["z-9"] }]'
    )
    monkeypatch.setenv("NODETOP_ACCELERATORS", str(tmp_path / "ours.toml"))
    scene = Scene()
    scene.node("n", cards=[("Z_9", 2, 0)])
    reach = gpus.accelerators(scene.open()).body["capability_reach"]
    assert reach == {"fp8": {"installed": 2, "free": 2, "slices_installed": 0, "slices_free": 0}}


def test_each_queue_is_in_one_term_of_the_funnel():
    scene = Scene()
    scene.node("full", cpus_allocated=8)
    scene.node("roomy")
    scene.node("theirs")
    scene.node("nobody")
    scene.node("dead", out_cause="down")
    scene.queue("empty")
    scene.queue("router", routes_to=["roomy"])
    scene.add("access_rules", queue="theirs", effect="allow", accounts=["x"], outcome="rejected")
    scene.add("access_rules", queue="nobody", effect="allow", qos=[], outcome="stuck")
    scene.limit("own", "walltime_seconds", "job", 7200, queues=["roomy"])
    scene.limit("tight", "walltime_seconds", "job", 60, precedence_group="wall", rank=2)
    scene.limit("winner", "walltime_seconds", "job", 3600, precedence_group="wall", rank=1)
    analysis = scene.open()
    status = overview.status(analysis).body
    assert status["funnel"] == {
        "total": 7,
        "shown": 2,
        "no_access": 1,
        "refused": 0,
        "no_nodes": 1,
        "routes": 1,
        "down": 2,
    }
    assert [queue["name"] for queue in status["listed"]] == ["roomy", "full"]
    found = {queue["name"]: queue for queue in queues.queues(analysis, show_all=True).body["queues"]}
    assert [[b["code"] for b in found[name]["blockers"]] for name in ("nobody", "dead")] == [
        ["NO_QOS"],
        ["ALL_NODES_UNSCHEDULABLE"],
    ]
    assert [name for name, queue in found.items() if queue["dedicated"]] == ["theirs"]
    assert [found["roomy"][f"max_walltime_{key}"] for key in ("seconds", "source", "queue_seconds")] == [
        3600,
        "winner",
        7200,
    ]


def test_a_filter_that_would_leave_nothing_is_not_applied():
    scene = Scene()
    scene.node("theirs")
    scene.add("access_rules", queue="theirs", effect="deny", users=["ada"], outcome="rejected")
    status = overview.status(scene.open())
    assert [queue["name"] for queue in status.body["listed"]] == ["theirs"]
    assert any("filter is not applied" in caveat for caveat in status.caveats)
