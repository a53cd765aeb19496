"""The wait forecast: its speed, and its accuracy on job logs.

usage: python -m benchmarks.forecast [LOG.swf.gz ...]

With no log it measures speed. A log is imported and backtested, and scored by benchmarks/score_waits.py.
"""

import calendar
import statistics
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from benchmarks import score_waits
from benchmarks.speed import FLOOR, OURS, compare, here
from nodetop.collect.runs import writing
from nodetop.collect.store.layout import Store
from tests.support import run_json

_CAPTURED = "2026-03-02T12:00Z"
_YEAR = [*(f"2025-{month:02}" for month in range(3, 13)), "2026-01", "2026-02"]
_WARMUP = 5000
# Only the number and variety of the runs matter here. The first few queues have most of them.
_RUNS = """
from stored union all by name
select
    '{cluster}' as cluster, (10000000 + n)::varchar as job_id, 'sacct' as source,
    'u' || (500 * (hash(n, 1) % 1000 / 1000) ** 4)::int as user_name,
    {queues}[floor(({count} + 1) ** (hash(n, 2) % 1000 / 1000))::int] as queue,
    2 ** (hash(n, 3) % 7) as cpus,
    [1800, 7200, 28800, 86400][(hash(n, 4) % 4 + 1)::int] as walltime_seconds,
    to_timestamp({first} + floor(n * {gap})) as submitted_at, submitted_at as eligible_at,
    submitted_at + to_seconds(floor(exp(hash(n, 5) % 1100 / 100))) as started_at,
    started_at + to_seconds(floor(walltime_seconds * (hash(n, 6) % 1000 / 1000) ** 2)) as ended_at
from range({runs}) as numbers (n)
"""


def fill(store: Path, cluster: str, queues: list[str], months: list[str], runs_a_month: int) -> None:
    with writing.writer(Store(store), cluster) as writer:
        for month in months:
            first = datetime.fromisoformat(f"{month}-01T00:00Z").timestamp()
            gap = calendar.monthrange(*map(int, month.split("-")))[1] * 86400 / runs_a_month
            sizes = {"count": len(queues), "runs": runs_a_month, "first": first, "gap": gap}
            writer.rewrite(month, _RUNS.format(cluster=cluster, queues=queues, **sizes))


def on_forecast(folder: Path) -> None:
    saved, site = folder / "forecast-site", folder / "forecast-site.parquet"
    here([sys.executable, "-m", "benchmarks.bigsite", str(saved)])
    here([OURS, "--replay", str(saved), "--captured-at", _CAPTURED, "snapshot", "-o", str(site)])
    question = ["--replay", site, "where", "-N", "8", "-c", "32", "-t", "8:00:00"]
    answer = run_json(*question)
    queues = [place["queue"] for place in answer["placements"]]
    cluster = answer["snapshot"]["cluster"]
    fill(folder / "runs", cluster, queues, _YEAR, 167_000)
    made = sum(
        bool(place["forecast"]) for place in run_json("--store", folder / "runs", *question)["placements"]
    )
    assert made, "the question must be one that gets a forecast"
    ours = [OURS, "--store", folder / "runs", *question]
    compare(f"where, {made} forecasts from 2 million runs / no runs", 1.5, ours, [OURS, *question], cpu=True)
    fill(folder / "log", cluster, queues[:1], _YEAR[-3:], 10_000)
    backtest = [OURS, "--store", folder / "log", "waits", "--backtest", folder / "backtest.csv"]
    compare("backtest of 30,000 jobs / imports", 200, backtest, FLOOR, rounds=1, cpu=True)


def loss_ratio(log: str, folder: Path) -> float:
    store, forecasts = ["--store", str(folder / "store")], folder / "forecasts.csv"
    here([OURS, *store, "import", log])
    here([OURS, *store, "waits", "--backtest", str(forecasts)])
    scores = score_waits.score(score_waits.read_trace(log, _WARMUP), score_waits.read_predictions(forecasts))
    ours, theirs = (scores[method]["all"] for method in ("predictions", "baseline_similar"))
    ratio: float = (ours["pinball_p50"] + ours["pinball_p90"]) / (
        theirs["pinball_p50"] + theirs["pinball_p90"]
    )
    print(
        f"{Path(log).name:24} loss {ratio:.3f}  coverage {ours['coverage_p90']:.1%}"
        f"  {ours['jobs']} jobs, and {scores['jobs_without_prediction']} with no forecast",
        flush=True,
    )
    return ratio


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        if not sys.argv[1:]:
            return on_forecast(Path(name))
        ratios = [loss_ratio(log, Path(tempfile.mkdtemp(dir=name))) for log in sys.argv[1:]]
        print(f"geometric mean {statistics.geometric_mean(ratios):.3f} (goal 0.68)")


if __name__ == "__main__":
    main()
