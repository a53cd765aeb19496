"""Forecasts in `where` and `why`, on the recorded lab with a past whose waits are planted."""

import random
from datetime import datetime, timedelta

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.runs import writing
from nodetop.collect.store.layout import Store
from tests.support import FIXTURES, run, run_json

SCENE = FIXTURES / "slurm-22.05"
NOW = snapshot_file.read(SCENE / "snapshot.json.gz").capture.captured_at
REPLAY = ["--replay", SCENE / "snapshot.json.gz"]
HOUR = 3600
AT_GPU_CAP = ["-q", "gpu", "-g", "4", "-t", "8:00:00"]


def planted(queue, wait, *, count=60, until=NOW - timedelta(days=1), **request):
    chance = random.Random(f"{queue} {wait}")
    for number in range(count):
        submitted = until - timedelta(hours=11 * (number + 1), seconds=chance.randrange(HOUR))
        started = submitted + timedelta(seconds=int(wait * chance.uniform(0.8, 1.2)))
        own = {"job_id": str(chance.randrange(10**9)), "user_name": "ada", "queue": queue, "source": "sacct"}
        times = {"submitted_at": submitted, "started_at": started, "ended_at": started + timedelta(minutes=9)}
        yield own | times | {"cpus": 1, "walltime_seconds": 8 * HOUR} | request


def stored(folder, *histories):
    writing.add(Store(folder / "store"), "lab", [row for history in histories for row in history])
    return ["--store", folder / "store", *REPLAY]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    return stored(
        tmp_path_factory.mktemp("planted"),
        planted("gpu", 5 * HOUR, accelerators=4),
        planted("gpu", 600, accelerators=4, walltime_seconds=HOUR),
        planted("amd", 2 * HOUR, cpus=512),
        planted("open", 900),
    )


def test_a_limit_gets_a_forecast_its_holder_and_a_shorter_time(source):
    answer = run_json(*source, "why", *AT_GPU_CAP)
    forecast, [blocker] = answer["forecast"], answer["blockers"]
    assert 3 * HOUR < forecast["wait_p50_seconds"] <= forecast["wait_p90_seconds"] < 12 * HOUR
    assert forecast["sample_size"] >= 120
    assert forecast["backtest_coverage"] > 0.8
    [job] = run_json(*REPLAY, "sql", "select ends_at from jobs where job_id = '9'")["rows"]
    assert (blocker["holders"], blocker["enough_end_at"]) == (["9"], job["ends_at"])
    [sooner] = [fix for fix in answer["fixes"] if fix["forecast"]]
    assert (sooner["kinds"], sooner["outcome"]) == (["time"], "waits")
    assert sooner["forecast"]["wait_p50_seconds"] < forecast["wait_p50_seconds"] / 2


def test_only_a_job_that_waits_has_a_forecast(source):
    places = run_json(*source, "where", "-g", "4", "--all")["placements"]
    assert {place["outcome"] for place in places} >= {"starts", "waits", "stuck", "rejected"}
    assert [(place["queue"], place["outcome"]) for place in places if place["forecast"]] == [("gpu", "waits")]


def test_a_begin_time_delays_it_and_a_hold_forbids_it(source):
    begin = run_json(*source, "why", "--no-fixes", "--", "-p", "open", "-t", "60", "--begin=now+2days")
    assert 48 * HOUR <= begin["forecast"]["wait_p50_seconds"] < 49 * HOUR
    assert (
        run_json(*source, "why", "--no-fixes", "--", "-p", "open", "-t", "60", "--hold")["forecast"] is None
    )


def test_it_is_never_before_the_reservation_that_it_would_run_into(tmp_path):
    sql = "select ends_at from reservations where is_maintenance"
    [maintenance] = run_json(*REPLAY, "sql", sql)["rows"]
    answer = run_json(
        *stored(tmp_path, planted("build", 300)), "why", "--no-fixes", "--", "-p", "build", "-t", "720"
    )
    left = datetime.fromisoformat(maintenance["ends_at"]) - NOW
    assert answer["forecast"]["wait_p50_seconds"] == pytest.approx(left.total_seconds(), abs=5)


def test_a_queued_job_is_told_what_remains_and_who_has_its_nodes(source):
    answer = run_json(*source, "why", "20", "--no-fixes")
    assert HOUR < answer["forecast"]["wait_p50_seconds"] < 3 * HOUR
    assert [(job["job_id"], job["user"]) for job in answer["blockers"][0]["holder_jobs"]] == [("4", "cyd")]


def test_a_job_that_has_outwaited_all_others_has_no_forecast(tmp_path):
    later = ["--replay", SCENE / "saved", "--captured-at", (NOW + timedelta(hours=2)).isoformat()]
    answer = run_json(*stored(tmp_path, planted("amd", 120, cpus=512))[:2], *later, "why", "20", "--no-fixes")
    assert answer["forecast"] is None
    assert any("already waited longer" in caveat for caveat in answer["caveats"])


@pytest.mark.parametrize(("quick", "slow"), [("amd", "wide"), ("wide", "amd")])
def test_queues_that_must_wait_are_ranked_by_it(tmp_path, quick, slow):
    source = stored(tmp_path, planted(quick, 600), planted(slow, 2 * HOUR))
    places = run_json(*source, "where", "-q", "amd,wide", "--", "-t", "60", "--begin=now+60")["placements"]
    assert [place["queue"] for place in places] == [quick, slow]


def test_runs_that_end_after_a_replay_are_not_used_and_the_cure_is_named(tmp_path):
    later = planted("gpu", HOUR, until=NOW + timedelta(days=40), accelerators=4)
    source = stored(tmp_path, later, planted("gpu", HOUR, count=5, accelerators=4))
    text = run(*source, "why", "--no-fixes", *AT_GPU_CAP).stdout
    assert "usually" not in text
    assert "nodetop backfill" in " ".join(text.split())


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("-p gpu --gres=gpu:2 --array=0-99", (3, "limit", "gpu:MaxTRESPerUser")),  # 6 GPUs for each user.
        ("-p gpu --gres=gpu:2 --array=0-99%2", (2, "throttle", None)),
        ("-p amd --exclusive --array=1-100", (4, "nodes", None)),  # It has four nodes.
    ],
)
def test_an_array_is_told_how_many_tasks_run_at_once(flags, expected):
    array = run_json(*REPLAY, "why", "--no-fixes", "--", *flags.split(), "-t", "60")["array"]
    assert (array["at_once"], array["cap"], array["limit"]) == expected


def test_the_fixes_of_an_array_keep_it():
    fixes = run_json(*REPLAY, "why", "--", "-p", "gpu", "--gres=gpu:4", "--array=0-9%3", "-t", "60")["fixes"]
    assert fixes
    assert all("--array=0-9%3" in fix["submit_flags"] for fix in fixes)
