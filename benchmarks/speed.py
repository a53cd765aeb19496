"""Whole-process time and peak memory, as ratios of programs run in turn on the same work."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks import year
from benchmarks.peer import peer
from benchmarks.scaled import scaled
from benchmarks.slurm_days import Cluster
from nodetop.collect import snapshot_file
from tests.labs.handle import Lab
from tests.live.differential import program
from tests.support import FIXTURES

Command = Sequence[object]
Runner = Callable[[list[str]], subprocess.CompletedProcess[str]]

OURS = program()
QUESTIONS = (["status"], ["where", "-c", "4", "--mem", "8"])
BIG_QUESTIONS = {
    "status": 4,
    "limits": 5,
    "where -c 4 --mem 8": 8,
    "why 7": 8,
    "why -q gpu -N 4 -g 4 -c 32 -t 8:00:00": 12,
}
FLOOR = [
    Path(OURS).with_name("python"),
    "-c",
    "import typer, rich.console, duckdb; duckdb.connect().execute('select 1')",
]
_STOPWATCH = """
import json, os, subprocess, sys, time
began = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, env=os.environ | {"NODETOP_ACCESS_TTL": "0"})
_, status, usage = os.wait4(child.pid, 0)
print(json.dumps([time.perf_counter() - began, usage.ru_maxrss / 1024, os.waitstatus_to_exitcode(status),
    usage.ru_utime + usage.ru_stime]))
"""


def here(argv: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(argv, capture_output=True, text=True, check=True)


def compare(
    work: str,
    goal: float,
    ours: Command,
    other: Command,
    *,
    rounds: int = 5,
    run: Runner = here,
    cpu: bool = False,
) -> None:
    """Medians of alternating runs: of wall time or, with `cpu`, of processor time."""
    samples: list[list[list[float]]] = [[], []]
    for _ in range(rounds):
        for command, taken in zip((ours, other), samples, strict=True):
            done = run(["/usr/bin/python3", "-c", _STOPWATCH, *map(str, command)])
            taken.append(json.loads(done.stdout))
            assert taken[-1][2] in (0, 1), f"{command}: {done.stderr}"
    (wall, memory), (other_wall, other_memory) = (
        [statistics.median(s[i] for s in taken) for i in (3 if cpu else 0, 1)] for taken in samples
    )
    verdict = "met" if wall <= goal * other_wall else "MISSED"
    print(
        f"{work:58} {wall / other_wall:5.2f}x (goal {goal:g}x, {verdict})  {wall:.2f} s / {other_wall:.2f} s"
        f"  memory {memory / other_memory:.1f}x  {memory:.0f} / {other_memory:.0f} MiB",
        flush=True,
    )


def on_lab(nodes: int, folder: Path) -> None:
    old, is_large = peer(), nodes > 1000
    ours, theirs = folder / f"{nodes}.parquet", folder / f"{nodes}-peer.json"
    with Lab("slurm", "--nodes", str(nodes)) as lab:
        for question, goal in zip(QUESTIONS, (0.5, 0.25) if is_large else (0.8, 0.5), strict=True):
            work = f"live {question[0]}, {nodes} nodes / nodetop 0.7"
            compare(work, goal, [OURS, *question], [old, *question], rounds=2 if is_large else 5, run=lab.run)
        lab.run([OURS, "snapshot", "-o", str(ours)]).check_returncode()
        lab.run([old, "snapshot", "-o", str(theirs)]).check_returncode()
    replay = [OURS, "--replay", ours]
    for question in QUESTIONS:
        work = f"replayed {question[0]}, {nodes} nodes / "
        if is_large:
            compare(work + "nodetop 0.7", 0.7, [*replay, *question], [old, "--replay", theirs, *question])
        else:
            compare(work + "bare imports", 2, [*replay, *question], FLOOR)
    if is_large:
        compare(
            "nodes --all / the same as JSON",
            1.5,
            [*replay, "nodes", "--all"],
            [*replay, "nodes", "--all", "--json"],
        )
    else:
        compare("--version / nodetop 0.7", 1.5, [OURS, "--version"], [old, "--version"], rounds=15)


def on_store(folder: Path) -> None:
    year.build(folder / "year")
    year.build(folder / "tenth", 37)
    stored, single = (
        [OURS, "--store", folder / "year", "--as", "u000"],
        [OURS, "--replay", folder / "one.parquet"],
    )
    moment = (datetime.now(UTC) - timedelta(days=100)).isoformat()
    snapshot_file.write(Cluster(datetime.now(UTC), 600, 3000).capture(), folder / "one.parquet")
    compare(
        "--replay TIME in a year / a file", 1.5, [*stored, "--replay", moment, "status"], [*single, "status"]
    )
    trend = ["trend", "--since", "366d"]
    compare("trend of a year / status", 4, [*stored, *trend], [*single, "status"], rounds=3)
    compare(
        "where --since 30d / status",
        8,
        [*stored, *QUESTIONS[1], "--since", "30d"],
        [*single, "status"],
        rounds=3,
    )
    compare(
        "trend, ten times the days",
        12,
        [*stored, *trend],
        [OURS, "--store", folder / "tenth", *trend],
        rounds=3,
    )
    # Each run stores a new snapshot: the saved output, dated now.
    script = f'exec {OURS} --replay {FIXTURES}/slurm-22.05/saved --captured-at "$(date -Ins | tr , .)" collect --store "$0"'
    compare(
        "collect into a year / an empty store",
        1.2,
        ["sh", "-c", script, folder / "year"],
        ["sh", "-c", script, folder / "empty"],
    )


def on_scale(folder: Path) -> None:
    for nodes in (1000, 10_000):
        snapshot_file.write(scaled(nodes, 10 * nodes), folder / f"scaled-{nodes}.json")
    for question in QUESTIONS:
        large, small = (
            [OURS, "--replay", folder / f"scaled-{nodes}.json", *question] for nodes in (10_000, 1000)
        )
        compare(f"{question[0]} from raw output, 10x nodes and jobs", 12, large, small, rounds=1)


def on_big_site(folder: Path) -> None:
    """Where real sites are big: in accounts, partitions and unlike allocations."""

    def site(seed: int, scale: int = 1) -> Command:
        saved, path = folder / f"big-{seed}-{scale}", folder / f"big-{seed}-{scale}.parquet"
        here([sys.executable, "-m", "benchmarks.bigsite", str(saved), f"--seed={seed}", f"--scale={scale}"])
        here(
            [OURS, "--replay", str(saved), "--captured-at", "2026-03-02T12:00Z", "snapshot", "-o", str(path)]
        )
        return [OURS, "--replay", path]

    sites, tripled = {seed: site(seed) for seed in (1, 2)}, site(1, 3)
    for question, goal in BIG_QUESTIONS.items():
        words = question.split()
        for seed, replay in sites.items():
            compare(f"{question}, seed {seed} / imports", goal, [*replay, *words], FLOOR, rounds=3, cpu=True)
        compare(f"{question}, scale 3 / 1", 4, [*tripled, *words], [*sites[1], *words], rounds=1, cpu=True)


def main() -> None:
    from benchmarks.forecast import on_forecast

    parts = {
        "600": lambda f: on_lab(600, f),
        "10000": lambda f: on_lab(10_000, f),
        "store": on_store,
        "scale": on_scale,
        "big": on_big_site,
        "forecast": on_forecast,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    chosen = parser.parse_args().parts or list(parts)
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o1777)  # The lab's users write their snapshots here.
        for part in chosen:
            parts[part](Path(name))


if __name__ == "__main__":
    main()
