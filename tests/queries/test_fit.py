from nodetop.analyze.verdicts import judge, where, why
from nodetop.collect.request import Clause, Demand, Request
from tests.queries.scene import GIB, HOUR, Scene, hours


def test_access():
    scene = Scene()
    for name in ("any", "users", "groups", "deny", "qos", "only", "hosts", "traits"):
        scene.node(name)
    scene.add("memberships", user_name="ada", account="a", is_default=True, qos=["n", "hi"], default_qos="n")
    scene.add("memberships", user_name="ada", account="b", queue="only", qos=["n"], default_qos="n")
    scene.add("access_rules", queue="users", effect="allow", users=["bob"], outcome="rejected")
    scene.add(
        "access_rules", queue="groups", effect="allow", users=["bob"], groups=["astro"], outcome="rejected"
    )
    scene.add("access_rules", queue="deny", effect="deny", accounts=["a"], outcome="stuck")
    scene.add("access_rules", queue="qos", effect="allow", qos=["hi"], outcome="stuck")
    scene.add("access_rules", queue="hosts", hosts=["hosts"], effect="allow", users=["bob"], outcome="stuck")
    scene.add("access_rules", queue="traits", effect="allow", traits=["pe"], outcome="stuck")
    scene.check(
        ("any", {}, "starts"),
        ("any", {"account": "b"}, "rejected ACCOUNT_MISMATCH"),
        ("only", {"account": "b"}, "starts"),
        ("any", {"qos": "other"}, "rejected INVALID_QOS"),
        ("users", {}, "rejected USER_NOT_ALLOWED"),
        ("groups", {}, "starts"),
        ("deny", {}, "stuck ACCOUNT_NOT_ALLOWED"),
        ("deny", {"is_verified": True}, "rejected"),
        ("qos", {}, "stuck QOS_NOT_ALLOWED"),
        ("qos", {"qos": "hi"}, "starts"),
        ("hosts", {}, "stuck WRONG_HARDWARE"),
        ("traits", {}, "stuck REQUEST_NOT_ALLOWED"),
        ("traits", {"traits": ("pe",)}, "starts"),
        ("nowhere", {}, "rejected UNKNOWN_QUEUE"),
        ("users,any", {}, "starts"),
    )
    found = where.where(scene.open(), Request(queues=("qos", "any"))).body["placements"]
    assert [place["submit_flags"] for place in found] == [
        ["--partition=any", "--account=a"],
        ["--partition=qos", "--account=a", "--qos=hi"],
    ]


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


def test_limits():
    scene = Scene()
    for name in ("q", "attached", "hosts", "pct", "group", "hidden", "off", "count"):
        scene.node(name)
    scene.queue("strict", rejects_over_limit=True)
    scene.node("strict")
    scene.limit(
        "account",
        "cpus",
        "job",
        2,
        queues=["q", "attached", "strict"],
        precedence_group="r",
        rank=4,
        when_too_big="by_policy",
    )
    scene.limit("qos", "cpus", "job", 6, qos=["big"], precedence_group="r", rank=3)
    scene.limit(
        "queue",
        "cpus",
        "job",
        4,
        qos=["part"],
        precedence_group="r",
        rank=3,
        attached_queues=["attached"],
        attached_rank=2,
    )
    scene.limit("pool", "memory_bytes", "running", 10 * GIB, queues=["q"], users_excluded=["bob"])
    scene.add("reported_usage", limit_id="pool", used=8 * GIB)
    scene.limit("budget", "cpus", "budget_minutes", 200, accounts=["poor"])
    scene.add("reported_usage", limit_id="budget", used=150, promised=50)
    scene.limit(
        "each host", "cpus", "running", 5, queues=["hosts"], per_host=True, per_user=True, usage_source="jobs"
    )
    scene.job("1", "hosts", "hosts", cpus=2, user_name="ada")
    scene.limit("half", "cpus", "job", None, percent=50, queues=["pct"], per_host=True)
    scene.limit("group", "cpus", "running", 4, queues=["group"], per_group=True, usage_source="jobs")
    scene.job("2", "group", "group", cpus=3, group_name="astro")
    scene.job("3", "group", "group", cpus=3, group_name="chem")
    scene.limit("hidden", "cpus", "running", 4, queues=["hidden"], usage_source="hidden")
    scene.limit("off", "cpus", "job", 0, queues=["off"], is_enforced=False)
    scene.limit("count", "jobs", "submitted", 3, queues=["count"], usage_source="jobs", when_full="rejected")
    scene.job("4", "count")
    scene.queue("billed", billing_per_gib=0.5)
    scene.node("billed")
    scene.limit("billing", "billing", "job", 5, queues=["billed"])
    scene.check(
        ("billed", {"memory_per_node_bytes": 8 * GIB}, "starts"),
        ("billed", {"memory_per_node_bytes": 10 * GIB}, "stuck"),
        ("q", {"cpus_per_task": 2}, "starts"),
        ("q", {"cpus_per_task": 3}, "stuck QUEUE_MAX_CPU"),
        ("strict", {"cpus_per_task": 3}, "rejected"),
        ("q", {"cpus_per_task": 6, "qos": "big"}, "starts"),
        ("attached", {"cpus_per_task": 4, "qos": "big"}, "starts"),
        ("attached", {"cpus_per_task": 5, "qos": "big"}, "stuck MAX_CPU_JOB"),
        ("q", {"memory_per_node_bytes": 2 * GIB}, "starts"),
        ("q", {"memory_per_node_bytes": 3 * GIB}, "waits MAX_MEM_MB_GROUP"),
        ("q", {"account": "poor", "walltime_seconds": 50 * 60}, "starts"),
        ("q", {"account": "poor"}, "waits"),
        ("q", {"account": "poor", "cpus_per_task": 2}, "stuck MAX_CPU_MINUTES"),
        ("hosts", {"cpus_per_task": 3}, "starts"),
        ("hosts", {"cpus_per_task": 4}, "waits NODE_LIMIT"),
        ("hosts", {"cpus_per_task": 6}, "stuck NODE_LIMIT"),
        ("pct", {"cpus_per_task": 4}, "starts"),
        ("pct", {"cpus_per_task": 5}, "stuck"),
        ("group", {}, "starts"),
        ("group", {"cpus_per_task": 2}, "waits"),
        ("hidden", {}, "unknown"),
        ("hidden", {"cpus_per_task": 5}, "stuck"),
        ("off", {}, "starts"),
        ("count", {"job_count": 2}, "starts"),
        ("count", {"job_count": 3}, "rejected"),
    )


def test_a_limit_counts_what_is_given_and_not_what_is_asked():
    scene = Scene()
    scene.node("threads", cpu_step=2)
    scene.limit("small", "cpus", "job", 4)
    scene.check(
        ("threads", {"tasks": 3}, "starts"),
        ("threads", {"tasks": 3, "takes_whole_cores": True}, "stuck"),
    )


def test_a_limit_on_usage_alone_lets_a_job_overrun_it():
    scene = Scene()
    scene.node("q")
    for account, used in (("left", 99), ("spent", 100)):
        scene.limit(account, "cpus", "budget_minutes", 100, accounts=[account], counts_request=False)
        scene.add("reported_usage", limit_id=account, used=used)
    scene.check(("q", {"account": "left"}, "starts"), ("q", {"account": "spent"}, "waits"))


def test_a_waiting_job_counts_under_its_own_group_when_its_owners_are_not_known():
    scene = Scene()
    scene.node("q")
    scene.limit("chem", "cpus", "job", 2, groups=["chem"])
    scene.job("1", "q", cpus=3, group_name="chem", flags=["--partition=q", "--cpus-per-task=3"])
    assert why.why_job(scene.open(), "1").body["outcome"] == "stuck"


def test_the_size_of_a_queue():
    scene = Scene()
    scene.queue("pairs", default_min_nodes=2, enforce_part_limits="NO")
    scene.node("free", ["pairs"])
    scene.node("full", ["pairs"], cpus_allocated=8)
    scene.queue("strict", nodes_declared=1, cpus_declared=8, enforce_part_limits="ANY")
    scene.node("strict")
    scene.check(
        ("pairs", {"nodes": 1, "max_nodes": 2}, "waits"),
        ("strict", {"nodes": 2}, "rejected"),
        ("strict", {"cpus_per_task": 9}, "rejected"),
        ("strict", {"accelerators_per_node": 1}, "stuck"),
    )


def test_one_queue_can_refuse_a_job_for_all_that_it_names():
    scene = Scene()
    scene.queue("strict", enforce_part_limits="ALL")
    for name in ("strict", "lenient", "open"):
        scene.node(name)
    scene.add("access_rules", queue="strict", effect="deny", users=["ada"], outcome="rejected")
    scene.add("access_rules", queue="lenient", effect="deny", users=["ada"], outcome="rejected")
    scene.check(("strict,open", {}, "rejected"), ("lenient,open", {}, "starts"))


def test_a_dry_run_that_a_queues_list_explains_leaves_the_other_queues_open():
    scene = Scene()
    for name in ("listed", "unexplained", "open"):
        scene.node(name)
    scene.add("memberships", user_name="ada", account="a", is_default=True)
    scene.add("access_rules", queue="listed", effect="deny", accounts=["a"], outcome="rejected")
    queues = ("listed", "unexplained")
    denial = {"answer": "denied", "category": "ACCOUNT_MISMATCH", "account": "a"}
    asks = [judge.Ask(Request(queues=(queue, "open"))) for queue in queues]
    found = judge.judge(scene.open(), asks, known=[denial | {"queue": queue} for queue in queues])
    assert [best.outcome for best in found] == ["starts", "rejected"]


def test_a_queues_own_bounds_refuse_a_job_for_all_only_where_it_has_the_veto():
    scene = Scene()
    scene.node("big", cpus_total=16)
    for name, vetoes, starts in (("all", True, True), ("any", False, True), ("down", True, False)):
        scene.queue(
            name,
            enforce_part_limits="ALL" if vetoes else "ANY",
            starts_jobs=starts,
            cpus_declared=8,
            when_unfit="rejected",
        )
        scene.node(name)
    scene.limit("short", "walltime_seconds", "job", HOUR, queues=["all", "any"], when_too_big="rejected")
    scene.check(
        ("all,big", {"walltime_seconds": 2 * HOUR}, "rejected"),
        ("any,big", {"walltime_seconds": 2 * HOUR}, "starts"),
        ("all,big", {"tasks": 9}, "rejected"),
        ("down,big", {"tasks": 9}, "starts"),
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


def test_estimates_jobs_ahead_and_fixes():
    analysis = timed_scene().open()
    starts = [
        why.why(analysis, Request(queues=("low",), cpus_per_task=c), with_fixes=False).body["earliest_start"]
        for c in (2, 3)
    ]
    assert starts == [hours(1), hours(3)]
    body = why.why(analysis, Request(queues=("planned",), walltime_seconds=3 * HOUR)).body
    assert ([job["job_id"] for job in body["jobs_ahead"]], body["blocked_reasons"]) == (
        ["3"],
        {"kept for job 3": 1},
    )
    assert body["fixes"][0]["submit_flags"] == ["--partition=planned", "--time=01:55:00"]
    assert [gate["status"] for gate in body["gates"]] == ["passed"] * 5 + ["failed"]


def test_routes_and_missing_facts():
    scene = Scene()
    scene.queue("route", routes_to=["small", "large"])
    scene.queue("large", is_route_only=True)
    scene.queue("shut", accepts_jobs=False)
    scene.queue("to shut", routes_to=["shut"])
    scene.queue("guarded", routes_to=["large"])
    scene.add("access_rules", queue="guarded", effect="deny", users=["ada"], outcome="rejected")
    scene.node("small", cpus_allocated=8)
    for name in ("large", "shut", "blind"):
        scene.node(name)
    scene.limit("small", "cpus", "job", 2, queues=["small"], when_too_big="rejected")
    scene.add("gaps", fact="limits", cause="failed", detail="x", queue="blind", prevents_start=True)
    scene.check(
        ("route", {}, "waits"),
        ("route", {"cpus_per_task": 4}, "starts"),
        ("large", {}, "rejected ROUTE_ONLY"),
        ("guarded", {}, "rejected USER_NOT_ALLOWED"),
        ("to shut", {}, "stuck"),
        ("blind", {}, "unknown FACT_MISSING"),
        ("blind", {"cpus_per_task": 9}, "stuck"),
    )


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


def test_a_job_must_end_a_minute_before_a_reservation():
    scene = Scene()
    scene.node("q")
    scene.add("reservations", reservation="r", starts_at=hours(1), ends_at=hours(2), nodes=["q"])
    scene.check(
        ("q", {"walltime_seconds": HOUR - 60}, "starts"),
        ("q", {"walltime_seconds": HOUR - 59}, "waits NODES_SPOKEN_FOR"),
    )


def test_billing_is_the_sum_or_the_largest_part():
    scene = Scene()
    for name, largest in (("sum", False), ("largest", True)):
        scene.queue(name, billing_per_gib=1, bills_largest=largest)
        scene.node(name)
    scene.limit("billing", "billing", "job", 5)
    job = {"cpus_per_task": 4, "memory_per_node_bytes": 4 * GIB}
    scene.check(
        ("sum", job, "stuck MAX_RESOURCE_JOB"),
        ("largest", job, "starts"),
        ("largest", job | {"memory_per_node_bytes": 6 * GIB}, "stuck MAX_RESOURCE_JOB"),
    )


def test_a_usage_factor_scales_the_minutes_that_a_job_counts_for():
    scene = Scene()
    scene.node("q")
    scene.add("qos", qos="double", usage_factor=2)
    scene.limit("minutes", "cpus", "running_minutes", 100)
    scene.check(("q", {}, "starts"), ("q", {"qos": "double"}, "stuck MAX_CPU_MINUTES"))


def test_a_search_tries_every_account():
    scene = Scene()
    scene.node("q")
    accounts = [f"a{number:02}" for number in range(70)]
    for account in accounts:
        scene.add("memberships", user_name="ada", account=account, is_default=account == "a00")
    scene.limit("small", "cpus", "job", 1, accounts=accounts[:-1])
    [place] = where.where(scene.open(), Request(cpus_per_task=2)).body["placements"]
    assert (place["outcome"], place["account"]) == ("starts", "a69")


def test_a_job_ahead_is_named_once_where_none_may_pass():
    scene = Scene()
    scene.queue("fifo", keeps_order=True)
    scene.node("fifo")
    scene.job("1", "fifo", cpus=8, is_contending=True)
    [best] = judge.judge(scene.open(), [judge.Ask(Request(queues=("fifo",)))])
    assert [(blocker.code, blocker.used) for blocker in best.blockers] == [("JOBS_AHEAD", 1)]


def test_a_limit_for_each_node_counts_a_typed_gpu():
    scene = Scene()
    scene.node("q", cards=[("a100", 4, 0)])
    scene.limit("typed", "accelerators:a100", "job", 2, per_host=True)
    scene.check(
        ("q", {"accelerator_kind": "a100", "accelerators_per_node": 2}, "starts"),
        ("q", {"accelerator_kind": "a100", "accelerators_per_node": 3}, "stuck NODE_LIMIT"),
    )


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


def test_judging_leaves_nothing_behind():
    scene = Scene()
    scene.node("q")
    analysis = scene.open()
    first = judge.ask(analysis, [judge.Ask(Request(queues=("q",)))])
    assert judge.judge(analysis, [judge.Ask(Request(queues=("q",), cpus_per_task=9))])[0].outcome == "stuck"
    assert analysis.rows("select row_id from _requests") == []
    assert first.judgements()[0].outcome == "starts"


def test_queues_of_other_users_do_not_crowd_out_a_fix():
    scene = Scene()
    scene.node("asked", cpus_allocated=8)
    for number in range(300):
        scene.queue(f"private-{number}")
        scene.add(
            "access_rules", queue=f"private-{number}", effect="allow", users=["bob"], outcome="rejected"
        )
    scene.node("spare", cpus_allocated=7)
    [fix] = why.why(scene.open(), Request(queues=("asked",), cpus_per_task=8)).body["fixes"]
    assert (fix["queue"], sorted(fix["kinds"])) == ("spare", ["cpus", "queue"])


def test_a_fix_may_name_a_reservation_in_another_queue():
    scene = Scene()
    scene.node("asked", cpus_allocated=8)
    for name in ("first", "mine", "last"):
        scene.node(name, cpus_allocated=8 * (name != "mine"))
        scene.add("reservations", reservation=name, starts_at=hours(-1), ends_at=hours(9), nodes=[name])
    [fix] = why.why(scene.open(), Request(queues=("asked",), walltime_seconds=HOUR)).body["fixes"]
    assert fix["change"] == "use the partition mine, and use the reservation mine"
