"""The backtest on a simulated first-come, first-served queue, whose true waits the test works out itself."""

import csv
import gzip
import heapq
import io
import random
import statistics
from datetime import timedelta

import polars as pl
import pytest

from benchmarks import score_waits
from nodetop.analyze.forecast import model, runs
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.store.layout import Store
from tests.support import PUBLIC, run, run_json


def simulated(count=900):
    """Rows of submit, wait, run time, CPUs, limit and user, on 16 CPUs."""
    chance, jobs, running, free, submit, start = random.Random(3), [], [], 16, 0, 0
    for _ in range(count):
        submit += int(chance.expovariate(1 / 800))
        cpus, limit = chance.choice((1, 2, 4, 8)), chance.choice((1800, 7200))
        start = max(start, submit)
        while free < cpus or (running and running[0][0] <= start):
            end, freed = heapq.heappop(running)
            start, free = max(start, end), free + freed
        ran, free = chance.randrange(60, limit), free - cpus
        heapq.heappush(running, (start + ran, cpus))
        jobs.append((submit, start - submit, ran, cpus, limit, chance.randrange(1, 6)))
    return jobs


def imported(folder, jobs):
    folder.mkdir(exist_ok=True)
    lines = [
        f"{n} {at} {wait} {ran} {cpus} -1 -1 {cpus} {limit} -1 1 {user} 1 -1 1 -1 -1 -1\n"
        for n, (at, wait, ran, cpus, limit, user) in enumerate(jobs, 1)
    ]
    (folder / "log.swf").write_text("; UnixStartTime: 1700000000\n" + "".join(lines))
    assert run("--store", folder / "store", "import", folder / "log.swf").status == 0
    return ["--store", folder / "store"]


def backtest(store):
    rows = csv.DictReader(io.StringIO(run(*store, "waits", "--backtest", "-").stdout))
    return {int(r["job_id"]): (int(r["wait_p50_seconds"]), int(r["wait_p90_seconds"])) for r in rows}


def loss(pairs):
    return sum(
        score_waits.pinball(0.5, wait, p50) + score_waits.pinball(0.9, wait, p90)
        for wait, (p50, p90) in pairs
    )


def test_every_job_is_forecast_and_better_than_by_the_quantiles_of_similar_jobs(tmp_path):
    jobs = simulated()
    ours = backtest(imported(tmp_path, jobs))
    assert list(ours) == list(range(1, 901))
    assert all(0 <= p50 <= p90 for p50, p90 in ours.values())
    _, similar = score_waits.baselines(score_waits.read_trace(tmp_path / "log.swf", 0))
    late = range(300, 901)
    assert loss((jobs[n - 1][1], ours[n]) for n in late) < 0.7 * loss(
        (jobs[n - 1][1], similar[str(n)]) for n in late
    )
    assert 0.85 <= statistics.fmean(jobs[n - 1][1] <= ours[n][1] for n in late) <= 0.97


def test_changing_the_future_moves_no_earlier_forecast(tmp_path):
    jobs = simulated(500)
    now, changed = jobs[349][0], []
    for at, wait, ran, *request in jobs[:350]:
        if at + wait >= now:
            wait += 5000
        changed.append((at, wait, ran * 3 if at + wait + ran >= now else ran, *request))
    changed += [(at + 1, 0, 9, 16, 60, 7) for at, *_ in jobs[350:]]
    assert sum(a != b for a, b in zip(jobs[:350], changed, strict=False)) > 2
    before, after = backtest(imported(tmp_path / "a", jobs)), backtest(imported(tmp_path / "b", changed))
    assert [before[n] for n in range(1, 351)] == [after[n] for n in range(1, 351)]
    assert before[450] != after[450]


def test_a_question_gets_the_forecast_that_the_backtest_gave_the_same_job(tmp_path):
    tested = backtest(imported(tmp_path, simulated(400)))
    known = runs.prepared(runs.stored(StoredRuns(Store(tmp_path / "store"), "log")))
    asked = known.filter(job_id="380").select(
        "user",
        "queue",
        "uses_gpus",
        "size",
        "walltime",
        at="submitted",
        asked_at="submitted",
        waited=0,
        question=0,
    )
    then = asked["at"].item()
    past = known.filter(pl.col("submitted") < then).with_columns(
        pl.when(pl.col(event) < then).then(event) for event in ("started", "ended")
    )
    assert model.forecast(asked, past).select("wait_p50_seconds", "wait_p90_seconds").row(0) == tested[380]


def test_waits_reports_the_quantiles_of_the_log(tmp_path):
    jobs = simulated(200)
    answer = run_json(*imported(tmp_path, jobs), "waits")
    waits = [job[1] for job in jobs if job[3] > 1]
    _, larger = answer["sizes"]
    assert (larger["least"], larger["most"], larger["jobs"]) == (2, 8, len(waits))
    assert larger["wait_p50_seconds"] == pytest.approx(statistics.median(waits), abs=1)
    assert larger["longest_wait_seconds"] == max(waits)
    assert answer["total"]["jobs"] == answer["backtest"]["tested"] == 200


def test_a_period_takes_the_jobs_that_started_in_it_and_keeps_their_forecasts(tmp_path):
    jobs = simulated(300)
    store, whole = imported(tmp_path, jobs), tmp_path / "whole.csv"
    since = run_json(*store, "waits", "--backtest", whole)["since"]
    cut = pl.Series([since]).str.to_datetime(time_zone="UTC").item() + timedelta(seconds=100_000)
    part = run(*store, "waits", "--since", cut.isoformat(), "--backtest", "-").stdout.splitlines()
    assert len(part) - 1 == sum(at + wait >= jobs[0][0] + 100_000 for at, wait, *_ in jobs)
    assert set(part) < set(whole.read_text().splitlines())


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["-q", "nosuch"], "no past job is in a queue 'nosuch'"),
        (["--since", "1h"], "no job in the store started in that period"),
        (["--backtest", "/nonexistent/a.csv"], "cannot write"),
    ],
)
def test_what_cannot_be_reported_is_named(tmp_path, arguments, said):
    ran = run(*imported(tmp_path, simulated(5)), "waits", *arguments)
    assert (ran.status, ran.stdout) == (2, "")
    assert said in ran.stderr


@pytest.mark.skipif(not (PUBLIC / "traces").is_dir(), reason="needs the public job logs")
def test_a_real_log_is_forecast_well(tmp_path):
    jobs = score_waits.read_trace(PUBLIC / "traces" / "KTH-SP2.swf.gz", 0)[:5000]
    log = tmp_path / "log.swf"
    with gzip.open(PUBLIC / "traces" / "KTH-SP2.swf.gz", "rt", encoding="latin1") as file:
        log.write_text("".join([line for line in file if not line.startswith(";")][:5000]))
    run("--store", tmp_path / "store", "import", log)
    ours, (_, similar) = backtest(["--store", tmp_path / "store"]), score_waits.baselines(jobs)
    late = jobs[2000:4900]
    assert loss((j.wait, ours[int(j.id)]) for j in late) < 0.8 * loss((j.wait, similar[j.id]) for j in late)
