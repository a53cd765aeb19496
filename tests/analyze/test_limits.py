import pytest

from nodetop.analyze.capacity import limits
from nodetop.errors import UsageError
from tests.queries.scene import GIB, Scene, hours
from tests.support import replay_of, run, run_json


def test_the_kinds_of_nothing_are_kept_apart():
    scene = Scene()
    scene.node("q")
    assert limits.limits(scene.open()).body["state"] == "none_configured"
    scene.add("gaps", fact="limits", cause="failed", detail="sacctmgr: no")
    assert limits.limits(scene.open()).body["state"] == "unreadable"
    scene.limit("zero", "cpus", "running", 4)
    scene.add("reported_usage", limit_id="zero", used=0)
    scene.limit("unused", "cpus", "running", 4, per_user=True)
    scene.limit("secret", "cpus", "running", 4, usage_source="hidden")
    scene.limit("theirs", "cpus", "running", 4, users=["bob"])
    found = {limit["name"]: limit["usage"] for limit in limits.limits(scene.open()).body["limits"]}
    assert found == {"zero": "counted", "unused": "no_instance", "secret": "hidden"}
    with pytest.raises(UsageError, match="did you mean secret"):
        limits.limits(scene.open(), "secert")


def test_a_percentage_is_worked_out_for_each_host_with_its_holders():
    scene = Scene()
    scene.node("a", ["q"])
    scene.node("b", ["q"], cpus_total=16)
    scene.limit("half", "cpus", "running", None, percent=50, per_host=True, usage_source="jobs")
    scene.limit("loser", "memory_bytes", "job", GIB, precedence_group="r", rank=2)
    scene.limit("winner", "memory_bytes", "job", 2 * GIB, precedence_group="r", rank=1)
    scene.job("1", "q", "a", cpus=3, ends_at=hours(2))
    scene.job("2", "q", "b", cpus=1, ends_at=hours(5))
    scene.job("3", "q", "b", cpus=1, ends_at=hours(4))
    half, *rivals = limits.limits(scene.open()).body["limits"]
    found = [(i["host"], i["used"], i["capacity"], i["jobs"], i["first_ends_at"]) for i in half["instances"]]
    assert found == [("a", 3, 4, ["1"], hours(2)), ("b", 2, 8, ["3", "2"], hours(4))]
    assert [(limit["name"], limit["overridden"], limit["overridden_by"]) for limit in rivals] == [
        ("winner", False, []),
        ("loser", True, ["winner"]),
    ]


def test_usage_that_the_scheduler_reports_still_names_its_holders():
    scene = Scene()
    scene.node("q")
    scene.limit("pool", "cpus", "running", 4)
    scene.add("reported_usage", limit_id="pool", used=3)
    scene.job("1", "q", "q", cpus=3)
    [pool] = limits.limits(scene.open()).body["limits"]
    assert [(instance["used"], instance["jobs"]) for instance in pool["instances"]] == [(3, ["1"])]


def test_headroom_is_that_of_the_fullest_instance():
    scene = Scene()
    scene.limit("each", "cpus", "running", 4, per_user=True)
    for user, used in (("ada", 4), ("bob", 1), ("cy", 2)):
        scene.add("reported_usage", limit_id="each", user_name=user, used=used)
    assert scene.open().rows("select headroom, fraction, instances_full from limit_headroom") == [
        {"headroom": 0, "fraction": 1, "instances_full": 1}
    ]


def test_the_lab_limits_that_bind_ada_come_fullest_first():
    found = run_json(*replay_of("slurm-22.05"), "limits")["limits"]
    counted = [(limit["name"], i["used"], i["capacity"]) for limit in found for i in limit["instances"]]
    assert counted[2:5] == [
        ("matlab:Licenses", 2, 2),
        ("physics:GrpTRES", 48, 64),
        ("gpu:MaxTRESPerUser", 3, 6),
    ]


@pytest.mark.parametrize(
    ("units", "written"),
    [("human", " 1.4 TiB"), ("raw", " 1541893259264"), ("both", " 1541893259264 (1.4 TiB)")],
)
def test_units_apply_to_bytes_and_not_to_counts(units, written):
    text = run(*replay_of("slurm-22.05"), "nodes", "-q", "bigmem", "--units", units).stdout
    assert written in text
    assert "28 of 28" in text


def test_a_budget_tells_spent_from_promised_and_says_what_is_left():
    scene = Scene()
    scene.node("q")
    scene.limit("grant", "cpus", "budget_minutes", 1000)
    scene.add("reported_usage", limit_id="grant", used=700, promised=250)
    [limit] = limits.limits(scene.open()).body["limits"]
    [instance] = limit["instances"]
    assert (instance["spent"], instance["promised"], instance["remaining"]) == (450, 250, 300)


def test_only_the_viewers_fair_share_is_shown():
    scene = Scene()
    scene.node("q")
    for user, fraction in (("ada", 0.25), ("bob", 0.9)):
        term = {"factor": "fair share", "user_name": user, "account": "a", "fraction": fraction}
        scene.add("priority_terms", **term, points=1000 * fraction)
    [share] = limits.limits(scene.open()).body["fair_share"]
    assert (share["account"], share["factor"], share["priority_points"]) == ("a", 0.25, 250)
