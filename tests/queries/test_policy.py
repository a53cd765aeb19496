"""Access lists, limits and what a queue refuses."""

from nodetop.analyze.verdicts import judge, where, why
from nodetop.collect.request import Request
from tests.queries.scene import GIB, HOUR, Scene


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


def test_a_limit_for_each_node_counts_a_typed_gpu():
    scene = Scene()
    scene.node("q", cards=[("a100", 4, 0)])
    scene.limit("typed", "accelerators:a100", "job", 2, per_host=True)
    scene.check(
        ("q", {"accelerator_kind": "a100", "accelerators_per_node": 2}, "starts"),
        ("q", {"accelerator_kind": "a100", "accelerators_per_node": 3}, "stuck NODE_LIMIT"),
    )
