import csv
import io
import re
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from nodetop.analyze.history import trend_time
from nodetop.collect.source import DEMO_STORE
from tests.shell.stores import at, tiny
from tests.support import run, run_json


@cache
def hourly():
    return run_json(*tiny(), "trend", "--step", "1h")


@cache
def demo():
    return run_json("--replay", "demo", "trend")


def test_means_are_weighted_by_time():
    mean = hourly()["totals"]["mean"]
    assert mean["cpus_total"] == 32
    assert mean["cpus_allocated"] == pytest.approx(
        (8 * 10 + 16 * 20 + 32 * 10 + 16 * 10 + 32 * 10 + 8 * 10) / 90, abs=1e-3
    )
    assert mean["effective_free_cpus"] == 16
    assert mean["cpus_stranded"] == pytest.approx(16 * 10 / 90, abs=1e-3)


def test_a_gap_is_not_zero():
    report = hourly()
    assert report["times"] == [at(f"{hour}:00") for hour in range(10, 15)]
    assert report["totals"]["series"]["cpus_total"] == [32, 32, None, None, 32]
    assert report["observed_seconds"] == [3600, 600, 0, 0, 1200]
    assert [(gap["from"], gap["to"], gap["cause"]) for gap in report["period"]["gaps"]] == [
        (at("11:00"), at("11:10"), "not readable"),
        (at("11:20"), at("14:00"), "not collected"),
    ]
    assert report["period"]["coverage"] == pytest.approx(90 / 260, abs=1e-3)


def test_a_cause_that_is_absent_counts_as_zero_while_the_cluster_is_seen():
    [drained] = hourly()["stranded"]
    assert (drained["cause"], drained["cpu_hours"], drained["peak"]["cpus"]) == ("drained", 2.7, 16)
    assert drained["series"]["cpus"] == [pytest.approx(16 / 6, abs=1e-3), 0, None, None, 0]


def test_the_drain_is_an_outage_and_a_finding():
    [outage] = hourly()["outages"]
    assert (outage["from"], outage["seconds"], outage["nodes_out"]) == (at("10:50"), 600, 2)
    assert "An outage began on Mon 05 Jan at 10:50" in str(hourly()["findings"])


def test_the_heat_map_has_only_the_hours_that_were_seen():
    cells = {(cell["weekday"], cell["hour"]): cell["effective_free_cpus"] for cell in hourly()["heat_map"]}
    assert cells == {(0, 10): 14.67, (0, 11): 32, (0, 14): 12}


def test_a_snapshot_is_shared_between_the_steps_that_it_covers():
    ran = run(*tiny(), "trend", "--step", "15m", "--by", "queue", "--format", "csv")
    allocated = {row["time"]: row["cpus_allocated"] for row in csv.DictReader(io.StringIO(ran.stdout))}
    assert float(allocated[at("10:15")]) == pytest.approx((8 * 5 + 16 * 10) / 15, abs=1e-3)
    assert allocated[at("12:00")] == ""


def test_days_follow_the_wall_clock_through_daylight_saving():
    zone = ZoneInfo("Europe/Berlin")
    spans = pl.DataFrame(
        {"start": [datetime(2026, 3, 28, 12, tzinfo=zone).timestamp()], "seconds": [2 * 86400.0]}
    )
    parts = trend_time.sliced(spans, trend_time.edges(spans, 86400, zone))
    assert (parts["seconds"] / 3600).to_list() == [12, 23, 13]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--step", "soon"], "is not a length of time"),
        (["-q", "mian"], "did you mean main?"),
        (["--since", "2026-02-01"], "no snapshot in that period"),
        (["--since", at("11:00"), "--until", at("11:05")], "none of the 1 snapshots"),
    ],
)
def test_bad_questions_get_one_line(flags, message):
    ran = run(*tiny(), "trend", *flags)
    assert (ran.status, ran.stdout) == (2, "")
    assert message in ran.stderr


@pytest.mark.parametrize("by", [[], ["--by", "limit"]])
def test_text_fits_sixty_ascii_columns(monkeypatch, by):
    monkeypatch.setenv("COLUMNS", "60")
    text = run("--replay", "demo", "--ascii", "trend", "--since", "4d", *by).stdout
    assert text.isascii()
    assert max(map(len, text.splitlines())) <= 60
    assert "SIMULATED" in text
    assert "physics:GrpTRES" in text


def test_the_demos_mean_is_that_of_its_raw_text():
    period = ("--replay", "demo", "--since", "2d", "--until", "1d")
    texts = run_json("sql", "select stdout from commands where question = 'nodes'", *period)["rows"]
    counts = [sum(map(int, re.findall(r"CPUAlloc=(\d+)", row["stdout"]))) for row in texts]
    assert len(counts) >= 24
    mean = run_json("trend", *period)["totals"]["mean"]["cpus_allocated"]
    assert mean == pytest.approx(sum(counts) / len(counts), abs=1e-3)


def test_the_demo_tells_its_story_and_ends_in_the_recording():
    report = demo()
    assert {"outage", "limit", "rhythm", "coverage"} <= {finding["kind"] for finding in report["findings"]}
    assert report["period"]["simulated"]
    assert not any("rebuild" in caveat for caveat in report["caveats"])
    assert (
        report["snapshot"]["snapshot_id"] == run_json("--replay", "demo", "health")["snapshot"]["snapshot_id"]
    )
    assert sum(path.stat().st_size for path in DEMO_STORE.parent.rglob("*") if path.is_file()) < 2_000_000


def test_only_the_tightest_limits_are_followed_unless_all_are_asked_for(monkeypatch):
    monkeypatch.setattr("nodetop.analyze.history.trend_limits.LIMITS", 3)
    # In the recording, these three are full and four more are counted.
    last = ("--replay", "demo", "trend", "--since", "0s")
    report = run_json(*last)
    full = {"capped/ada:MaxSubmitJobs", "class/ada:MaxJobs", "matlab:Licenses"}
    assert ({limit["name"] for limit in report["limits"]}, report["limits_not_shown"]) == (full, 4)
    assert len(run_json(*last, "--all")["limits"]) == 7
