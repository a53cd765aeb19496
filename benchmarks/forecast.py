"""The wait forecast: its speed, and its accuracy on job logs.

usage: python -m benchmarks.forecast [LOG.swf.gz ...]

With no log it measures speed. A log is imported and backtested, and scored by benchmarks/score_waits.py.
"""

import random
import statistics
import sys
import tempfile
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path

from benchmarks import score_waits
from benchmarks.speed import FLOOR, OURS, compare, here
from nodetop.collect.record import Row
from nodetop.collect.runs import writing
from nodetop.collect.store.layout import Store
from tests.support import run_json

_CAPTURED = "2026-03-02T12:00Z"
_WARMUP = 5000


def runs(count: int, queues: list[str], until: datetime, days: float) -> Iterator[Row]:
    """Only their number and variety matter here. A few queues have most of them."""
    chance, weights = random.Random(1), [1 / rank for rank in range(1, len(queues) + 1)]
    for number in range(count):
        submitted = until - timedelta(days=days * (1 - number / count))
        limit, [queue] = chance.choice((1800, 7200, 28800, 86400)), chance.choices(queues, weights)
        started = submitted + timedelta(seconds=int(min(chance.lognormvariate(5, 2.5), 3e5)))
        yield {
            "job_id": str(10**7 + number),
            "user_name": f"u{int(chance.paretovariate(0.5)) % 500}",
            "queue": queue,
            "cpus": 2 ** chance.randrange(7),
            "accelerators": chance.choice((1, 2, 4)) if "gpu" in queue else 0,
            "walltime_seconds": limit,
            "submitted_at": submitted,
            "started_at": started,
            "ended_at": started + timedelta(seconds=int(limit * chance.random() ** 2)),
            "source": "sacct",
        }


def on_forecast(folder: Path) -> None:
    saved, site = folder / "forecast-site", folder / "forecast-site.parquet"
    here([sys.executable, "-m", "benchmarks.bigsite", str(saved)])
    here([OURS, "--replay", str(saved), "--captured-at", _CAPTURED, "snapshot", "-o", str(site)])
    question = ["--replay", site, "where", "-N", "8", "-c", "32", "-t", "8:00:00"]
    answer = run_json(*question)
    queues = [place["queue"] for place in answer["placements"]]
    cluster, now = answer["snapshot"]["cluster"], datetime.fromisoformat(_CAPTURED)
    writing.add(Store(folder / "runs"), cluster, runs(2_000_000, queues, now, 365))
    made = sum(
        bool(place["forecast"]) for place in run_json("--store", folder / "runs", *question)["placements"]
    )
    assert made, "the question must be one that gets a forecast"
    ours = [OURS, "--store", folder / "runs", *question]
    compare(f"where, {made} forecasts from 2 million runs / no runs", 1.5, ours, [OURS, *question], cpu=True)
    writing.add(Store(folder / "log"), cluster, runs(30_000, queues[:1], now, 90))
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
