"""`where --since` must say of each stored snapshot what a replay of that snapshot says."""

from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest

from nodetop.analyze.history import outcomes
from nodetop.analyze.sources.history import open_history
from nodetop.analyze.verdicts import judge, where
from nodetop.collect import snapshot_file
from nodetop.collect.request import Request
from nodetop.collect.source import Source
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from tests.shell.stores import capture
from tests.support import FIXTURES

SCENES = ["kubernetes-1.34.3", "lsf-10.1", "openpbs-23.06.06", "sge-8.1.9", "slurm-22.05", "sshpool-1"]


def both_ways(folder, captures, request):
    """By snapshot and queue: the outcome and verdict, from the whole history and from each replay."""
    add_captures(Store(folder), captures)
    history = open_history(Source(store=str(folder), as_user=captures[0].user))
    ids = [entry.snapshot_id for entry in history.entries]
    asks = where.searches(history.analysis(ids[-1]), request)
    together = outcomes.Judge(history, 0).outcomes(
        pl.DataFrame({"snapshot_id": ids, "at": range(len(ids))}), asks
    )
    alone = {
        (at, best.entry): (best.outcome, best.verdict)
        for at, snapshot_id in enumerate(ids)
        for best in judge.judge(history.analysis(snapshot_id), asks)
    }
    return {
        (r["at"], r["queue"]): (r["outcome"], r["verdict"]) for r in together.iter_rows(named=True)
    }, alone


@pytest.mark.parametrize("scene", SCENES)
def test_a_cluster_by_night_and_by_day(tmp_path, scene):
    day = snapshot_file.read(FIXTURES / scene / "snapshot.json.gz").capture
    # LSF lists a queue as Inact_Win only outside its window.
    outputs = tuple(replace(one, stdout=one.stdout.replace("Inact_Win", "Active   ")) for one in day.outputs)
    night = replace(day, outputs=outputs, captured_at=day.captured_at - timedelta(hours=12), recorded_id=None)
    together, alone = both_ways(
        tmp_path, [night, day], Request(nodes=1, cpus_per_task=2, walltime_seconds=3600)
    )
    assert together == alone
    assert any(outcome == "starts" for outcome, _ in alone.values())
    if scene == "lsf-10.1":
        # The recording is of 10:00, and this queue's RUN_WINDOW is 20:00-8:00.
        assert (together[0, "night"][0], together[1, "night"][0]) == ("starts", "waits")


def test_a_limit_that_changed_binds_only_its_own_snapshots(tmp_path):
    times = {"10:00": "04:00:00", "10:10": "01:00:00", "10:20": "04:00:00"}
    captures = [capture(clock, "....", max_time=most) for clock, most in times.items()]
    together, alone = both_ways(tmp_path, captures, Request(walltime_seconds=7200))
    assert together == alone
    assert [together[at, "main"][1] for at in range(3)] == ["RUN NOW", "LIMIT", "RUN NOW"]
