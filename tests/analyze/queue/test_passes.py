"""Each expected outcome follows job_scheduler.c and backfill.c; tests/live/busy has the same kinds on real Slurm."""

import pytest

from nodetop.analyze.verdicts import judge, why
from nodetop.collect.request import Demand, Request
from tests.queries.scene import HOUR, Scene, hours

LONG = {"walltime_seconds": 5 * HOUR}


class Busy(Scene):
    """Jobs have waited a day. Ada's new job has priority 50, or 500 in the QOS `urgent`."""

    def __init__(self, **settings):
        super().__init__()
        self.add(
            "scheduling",
            **{"pass_seconds": 60, "window_seconds": 24 * HOUR, "resolution_seconds": 60} | settings,
        )
        self.add("priority_terms", factor="fair share", user_name="ada", points=50)
        self.add("priority_terms", factor="fair share", user_name="bob", points=9000)
        self.add("priority_terms", factor="QOS", qos="urgent", points=450)

    def half_full(self, *names, queue=None, ends=2, **columns):
        for name in names:
            self.node(name, queues=queue and [queue], cpus_allocated=4, **columns)
            self.job(f"on-{name}", queue or name, name, cpus=4, ends_at=hours(ends))

    def waits(self, job_id, queue, cpus=8, plan=None, **columns):
        """`plan` is the hour and the nodes that the scheduler lists."""
        listed = {"expected_start_at": hours(plan[0]), "planned_nodes": list(plan[1:])} if plan else {}
        usual = {"turn": "room", "priority": 100, "submitted_at": hours(-24), "walltime_seconds": 3 * HOUR}
        self.job(
            job_id,
            queue,
            cpus=cpus,
            **usual | {"task_count": 1, "is_contending": not plan} | listed | columns,
        )


def test_a_job_is_backfilled_if_it_ends_before_the_plans_ahead_of_it():
    scene = Busy()
    scene.half_full("a")
    scene.waits("1", "a", plan=(2, "a"))
    scene.check(
        ("a", {}, "starts"),
        ("a", {"walltime_seconds": 2 * HOUR - 120}, "starts"),
        ("a", {"walltime_seconds": 2 * HOUR}, "waits NODES_SPOKEN_FOR"),
        ("a", LONG | {"min_walltime_seconds": HOUR}, "starts"),
        ("a", LONG | {"qos": "urgent"}, "starts"),
        ("a", LONG | {"qos": "urgent", "nice": 400}, "waits NODES_SPOKEN_FOR"),
        ("a", LONG | {"qos": "urgent", "nice": 399}, "starts"),
    )


def test_a_job_takes_idle_room_only_if_it_has_not_waited_beside_it():
    scene = Busy()
    scene.half_full("old", "new", "limit", "part")
    scene.half_full("freed", freed_at=hours(-0.01))
    scene.half_full("last")
    scene.waits("1", "old", cpus=4)
    scene.waits("2", "new", cpus=4, submitted_at=hours(0))
    scene.waits("3", "freed", cpus=4, plan=(2, "freed"))
    scene.waits("4", "limit", cpus=4, turn="limit", submitted_at=hours(0))
    scene.waits("5_[1-3]", "part", cpus=1, job_count=3, submitted_at=hours(0))
    scene.waits("6", "last", plan=(2, "last"), priority=99)
    scene.check(
        ("old", {}, "starts"),
        ("new", {}, "waits JOBS_AHEAD"),
        ("new", {"qos": "urgent"}, "starts"),
        ("freed", {}, "waits JOBS_AHEAD"),
        ("limit", {}, "starts"),
        ("part", {}, "starts"),
        ("part", {"cpus_per_task": 2}, "waits JOBS_AHEAD"),
    )
    passed_over = judge.Ask(Request(queues=("old",), walltime_seconds=HOUR), job_id="1")
    assert [blocker.code for blocker in judge.judge(scene.open(), [passed_over])[0].blockers] == [
        "PASSED_OVER"
    ]


def test_an_estimate_for_a_later_job_shows_that_a_new_job_has_been_seen():
    scene = Busy()
    scene.half_full("a", "b")
    scene.waits("1", "a", cpus=4, submitted_at=hours(-0.002))
    scene.waits("2", "b", plan=(2, "b"), priority=99, submitted_at=hours(-0.001))
    scene.check(("a", LONG, "starts"))


def test_plans_that_are_not_listed_are_worked_out():
    scene = Busy(plans_per_array=2)
    scene.half_full("a1", "a2", "a3", queue="array")
    scene.half_full("new", "unheld")
    scene.half_full("far", ends=30)
    scene.waits("1_[1-9]", "array", job_count=9, plan=(2, "a2"))
    scene.waits("2", "new", submitted_at=hours(0))
    scene.waits("3", "far", submitted_at=hours(0))
    scene.waits("4", "unheld", turn="limit", submitted_at=hours(0))
    scene.check(
        ("array", LONG, "starts"),
        ("array", LONG | {"nodes": 2}, "waits NODES_SPOKEN_FOR"),
        ("new", {}, "starts"),
        ("new", LONG, "waits NODES_SPOKEN_FOR"),
        ("far", {"walltime_seconds": 48 * HOUR}, "starts"),
        ("unheld", LONG, "starts"),
    )


@pytest.mark.parametrize(
    ("limit", "same_queue", "other_queue"),
    [
        ({"counts": "seen", "per_user": True}, "waits BACKFILL_DEPTH", "waits BACKFILL_DEPTH"),
        ({"counts": "seen", "per_queue": True}, "waits BACKFILL_DEPTH", "starts"),
        ({"counts": "tried", "amount": 4}, "starts", "starts"),
        ({"counts": "tried", "amount": 3}, "waits BACKFILL_DEPTH", "waits BACKFILL_DEPTH"),
        ({"counts": "tried", "amount": 3, "used": 2}, "starts", "starts"),
        ({"counts": "tried", "amount": 4, "used": 4}, "waits BACKFILL_DEPTH", "waits BACKFILL_DEPTH"),
    ],
)
def test_only_the_main_scheduler_starts_a_job_that_backfill_does_not_reach(limit, same_queue, other_queue):
    scene = Busy()
    scene.add("depth_limits", **{"name": "bf_max", "amount": 2} | limit)
    scene.half_full("a", "b", "empty")
    scene.waits("1", "a", plan=(2, "a"), user_name="ada")
    scene.waits("2", "a", turn="limit", user_name="ada")
    scene.waits("3", "b", plan=(2, "b"))
    scene.waits("4", "b", turn=None, is_contending=False)
    scene.check(
        ("a", {}, same_queue),
        ("b", {}, other_queue),
        ("a", {"qos": "urgent"}, "starts"),
        ("empty", {}, "starts"),
    )


def test_without_backfill_a_waiting_job_closes_its_queues_nodes():
    scene = Busy(has_backfill=False)
    scene.node("both", queues=["a", "b"], cpus_allocated=4)
    scene.node("own", queues=["b"])
    scene.half_full("n1", "n2", queue="named")
    scene.half_full("down")
    scene.waits("1", "a")
    scene.waits("2", "named", required_nodes=["n1"])
    scene.waits("3", "down", turn="nodes")
    scene.half_full("x", "y")
    scene.waits("4", "x,y", turn="limit")
    scene.check(
        ("y", {}, "waits JOBS_AHEAD"),
        ("a", {}, "waits JOBS_AHEAD"),
        ("b", {}, "starts"),
        ("b", {"nodes": 2}, "waits JOBS_AHEAD"),
        ("named", {}, "starts"),
        ("named", {"nodes": 2}, "waits JOBS_AHEAD"),
        ("down", {}, "starts"),
    )


def test_with_bf_licenses_a_plan_keeps_its_licences():
    scene = Busy(plans_licenses=True)
    scene.limit("license:x", "license:x", "running", 4)
    scene.add("reported_usage", limit_id="license:x", used=2)
    scene.half_full("a", "b")
    scene.job("1", "a", "a", cpus=0, ends_at=hours(2), resources={"license:x": 2})
    scene.waits("2", "a", plan=(2, "a"), turn="licenses", resources={"license:x": 3})
    one, two = ({"demands": (Demand("license:x", per_job=count),)} for count in (1, 2))
    scene.check(("b", two, "starts"), ("b", LONG | one, "starts"), ("b", LONG | two, "waits JOBS_AHEAD"))


def test_preemptors_and_jobs_in_a_reservation_go_first():
    scene = Busy()
    scene.add("qos", qos="high", preempts=["low"])
    scene.half_full("a", "b")
    scene.waits("1", "a", plan=(2, "a"), qos="low")
    scene.waits("2", "b", plan=(2, "b"), qos="high", priority=2)
    scene.check(
        ("a", LONG | {"qos": "high"}, "starts"),
        ("b", LONG | {"qos": "low"}, "waits NODES_SPOKEN_FOR"),
        ("b", LONG, "starts"),
    )


def test_jobs_ahead_are_those_that_want_the_same_nodes():
    scene = Busy()
    scene.node("a", queues=["q", "wide"], cpus_allocated=8, labels=["old"])
    scene.node("b", queues=["q", "other"], cpus_allocated=8, labels=["new"])
    scene.waits("1", "q")
    scene.waits("2", "q,wide")
    scene.waits("3", "other")
    scene.waits("4", "q", selector=[[{"any_of": ["new"], "negated": False}]])
    scene.waits("5", "q", turn="limit", is_contending=False)
    scene.waits("6", "q", turn=None, is_contending=False, expected_start_at=hours(9))
    scene.waits("7", "q", priority=10)
    scene.waits("8", "q", accelerators=1)
    request = Request(queues=("q",), excluded_nodes=("b",))
    body = why.why(scene.open(), request, with_fixes=False).body
    assert ([job["job_id"] for job in body["jobs_ahead"]], body["jobs_ahead_total"]) == (["1", "2"], 2)


@pytest.mark.parametrize(("marked", "on_half_full"), [("any", "starts"), ("idle", "unknown FACT_MISSING")])
def test_hidden_jobs_are_planned_only_on_the_nodes_that_a_whole_pass_marked(marked, on_half_full):
    scene = Busy(marked_plans=marked)
    scene.add("gaps", fact="jobs", cause="hidden", detail="PrivateData=jobs", prevents_start=True)
    scene.half_full("half")
    scene.node("idle")
    scene.node("freed", freed_at=hours(-0.01))
    scene.node("planned", is_planned=True)
    scene.check(
        ("idle", {}, "starts"),
        ("half", {}, on_half_full),
        ("freed", {}, "unknown FACT_MISSING"),
        ("planned", {}, "unknown FACT_MISSING"),
    )
