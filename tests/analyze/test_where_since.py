import polars as pl
import pytest

from nodetop.analyze.history import outcomes, where_since
from tests.shell.stores import at, tiny
from tests.support import run, run_json

SINCE = ("--since", at("00:00"))


def test_the_share_is_of_the_time_that_was_seen():
    # Three whole nodes are free at 10:00, 10:10, 11:10 and 14:10.
    [main] = run_json(*tiny(), "where", "-N", "3", "-c", "8", *SINCE)["placements"]
    assert main["starts_share"] == pytest.approx(40 / 90, abs=1e-3)
    assert (main["snapshots_starting"], main["snapshots"]) == (4, 8)
    assert [(hour["hour"], hour["snapshots"]) for hour in main["hours"]] == [(10, 5), (11, 1), (14, 2)]
    # From 10:20 it had not fitted by 10:50, and then the cluster could not be read.
    assert main["worst_wait"] == {"seconds": 1800, "at_least": True, "snapshots": 4}


def test_a_wait_that_ends_in_a_start_is_exact():
    [main] = run_json(*tiny(), "where", "-c", "8", "--since", at("11:05"))["placements"]
    assert main["typical_wait"] == main["worst_wait"] == {"seconds": 600, "at_least": False, "snapshots": 1}


def test_a_job_that_never_fitted_exits_1():
    ran = run(*tiny(), "where", "-c", "9", *SINCE)
    assert ran.status == 1
    assert "WRONG HW" in ran.stdout


def test_the_stored_recording_is_judged_as_its_file_is():
    shape, period = ("where", "-g", "4", "--all"), ("--since", "0s")
    alone = {p["queue"]: p["outcome"] for p in run_json("--replay", "demo", *shape)["placements"]}
    together = run_json("--replay", "demo", *shape, *period)["placements"]
    assert {place["queue"]: next(iter(place["outcomes"])) for place in together} == alone


def test_a_sample_is_announced_and_stands_for_all_the_time(monkeypatch):
    monkeypatch.setattr(where_since, "SAMPLE_WORK", 1)
    monkeypatch.setattr(where_since, "LEAST_SAMPLE", 2)
    monkeypatch.setattr(where_since, "FIRST_LOOK", 3)
    monkeypatch.setattr(outcomes, "BATCH_WORK", 200)
    report = run_json(*tiny(), "where", "-c", "8", *SINCE)
    assert report["period"]["sampled"]
    assert f"{report['period']['snapshots_judged']} of 8 snapshots were judged" in str(report["caveats"])
    assert sum(report["placements"][0]["outcomes"].values()) == pytest.approx(1, abs=1e-3)
    whole = run_json(*tiny(), "where", "-c", "8", *SINCE, "--every-snapshot")
    assert whole["placements"][0]["starts_share"] == pytest.approx(60 / 90, abs=1e-3)


def test_a_sample_does_not_fall_in_step_with_the_day():
    hours = 24 * 200
    spans = pl.DataFrame({"start": [3600.0 * hour for hour in range(hours)]}).with_columns(
        snapshot_id=pl.col("start").cast(str), seconds=3600.0, gap_seconds=0.0, is_read=True, is_quick=False
    )
    picks = where_since.sampled(spans, 200)
    assert picks["seconds"].sum() == 3600 * hours
    assert (picks["at"] / 3600 % 24).n_unique() == 24


def test_a_sample_takes_the_snapshots_that_are_quick_to_read_where_a_group_has_one():
    spans = pl.DataFrame({"start": [float(number) for number in range(30)]}).with_columns(
        snapshot_id=pl.col("start").cast(str),
        seconds=1.0,
        gap_seconds=0.0,
        is_read=True,
        is_quick=pl.col("start").is_in([7.0, 22.0]),
    )
    first, second, third = where_since.sampled(spans, 3)["at"]
    assert (first, second // 10, third) == (7, 1, 22)
