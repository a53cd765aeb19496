from tests.shell.stores import at, capture, saved, tiny
from tests.support import run, run_json


def compared(folder, before, after):
    return run_json("diff", saved(folder, before), saved(folder, after))


def test_a_drain_is_told_by_cause_with_the_capacity_that_it_took():
    report = run_json(*tiny(), "diff", at("10:25"), at("10:50"))
    [group] = report["nodes"]
    assert (group["change"], group["cause"], group["reason"]) == ("went_out", "drained", "bad fan")
    assert (group["nodelist"], group["cpus"]) == ("n[3-4]", 16)
    assert report["capacity"]["effective_free_cpus"] == {"before": 16, "after": 0, "change": -16}
    assert report["elapsed_seconds"] == 1800


def test_the_second_instant_is_by_default_the_latest():
    report = run_json(*tiny(), "diff", at("10:50"))
    assert report["after"]["captured_at"] == at("14:10")
    assert [group["change"] for group in report["nodes"]] == ["came_back"]


def test_a_cluster_that_could_not_be_read_has_not_lost_its_nodes():
    report = run_json(*tiny(), "diff", at("10:50"), at("11:00"))
    assert [report[key] for key in ("nodes", "queues", "limits", "reservations")] == [None] * 4
    assert report["capacity"]["nodes"] == {"before": 4, "after": None, "change": None}
    assert "Unable to contact" in report["unreadable"]["after"]


def test_queues_limits_and_hardware(tmp_path):
    report = compared(
        tmp_path, capture("10:00", "...."), capture("11:00", "...", state="DOWN", max_time="12:00:00")
    )
    [queue], [limit], [gone] = report["queues"], report["limits"], report["nodes"]
    assert queue["fields"]["state"] == {"before": "UP", "after": "DOWN"}
    assert limit["fields"] == {"amount": {"before": 86400, "after": 43200}}
    assert (gone["change"], gone["nodelist"]) == ("removed", "n4")


def test_configuration_and_reservations(tmp_path):
    before = capture("10:00", "....")
    config = before.by_question["config"].stdout.replace("sched/backfill", "sched/builtin")
    booked = (
        "ReservationName=talk StartTime=2026-01-05T10:30:00 EndTime=2026-01-05T12:00:00 Duration=01:30:00\n"
        "   Nodes=n1 NodeCnt=1 CoreCnt=8 Flags=SPEC_NODES\n   TRES=cpu=8\n"
        "   Users=bob Accounts=(null) State=ACTIVE\n\n"
    )
    report = compared(tmp_path, before, capture("11:00", "....", config=config, reservations=booked))
    assert [(row["name"], row["change"]) for row in report["reservations"]] == [("talk", "added")]
    changed = {row["name"]: row["fields"] for row in report["configuration"]}
    assert changed["SchedulerType"] == {"value": {"before": "sched/backfill", "after": "sched/builtin"}}


def test_a_listing_that_failed_is_not_compared(tmp_path):
    report = compared(tmp_path, capture("10:00", "...."), capture("11:00", "D...", partitions=None))
    assert report["queues"] is None
    assert report["limits"] is None
    assert [group["nodelist"] for group in report["nodes"]] == ["n1"]
    assert any(caveat.startswith("not compared") for caveat in report["caveats"])


def test_the_demos_outage_is_on_the_first_lines(monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    text = run("--replay", "demo", "--ascii", "diff", "4d", "3d").stdout
    assert "18 fewer nodes take jobs" in "".join(text.splitlines()[:7])
    assert "simulated" in text
    assert max(map(len, text.splitlines())) <= 60


def test_a_time_before_the_store_began():
    ran = run(*tiny(), "diff", at("09:00"))
    assert ran.status == 2
    assert "no snapshot at or before" in ran.stderr
