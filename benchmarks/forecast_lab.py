"""The forecast end to end, beside `squeue --start`: a stream of short jobs on the Slurm lab.

usage: python -m benchmarks.forecast_lab [MINUTES] [SEED]

The first half builds history. In the second, each `collect` is followed by `squeue --start`. Afterwards `why` is
asked about a waiting job at each of those instants, and both answers are held against its real start.
"""

import random
import statistics
import sys
import tempfile
import threading
import time
from pathlib import Path

from nodetop.collect.store import index
from nodetop.collect.store.layout import Store
from nodetop.collect.store.times import written
from tests.labs.handle import Lab
from tests.live.differential import run
from tests.support import run_json

_SHARES, _MEAN_SECONDS, _LOAD = (1, 1, 2, 2, 4), 15, 0.95  # Jobs take eighths of one node.
_ASKED_EACH_TIME = 2
_EPOCH = {"SLURM_TIME_FORMAT": "%s"}


def _stream(lab: Lab, cpus: int, until: float, chance: random.Random, stop: threading.Event) -> None:
    """A job is cancelled when its drawn time is up, which works whether or not its node really runs it."""
    needs, due = {}, time.time()
    gap = statistics.mean(_SHARES) / 8 * _MEAN_SECONDS / _LOAD
    while not stop.wait(0.5):
        while due <= min(time.time(), until):
            due += chance.expovariate(1 / gap)
            shape = ["-c", str(cpus // 8 * chance.choice(_SHARES)), "-t", str(chance.choice((1, 2, 5)))]
            argv = ["sbatch", "--parsable", "-p", "stream", "--mem=100", *shape, "--wrap", "sleep 600"]
            job = lab.run(argv, user=chance.choice(("ada", "bob", "cyd"))).stdout.strip()
            needs[job] = chance.uniform(0.2, 1.6) * _MEAN_SECONDS
        running = lab.run(["squeue", "-h", "-p", "stream", "-t", "R", "-o", "%i %S"], env=_EPOCH).stdout
        if done := [j for j, at in map(str.split, running.splitlines()) if int(at) + needs[j] <= time.time()]:
            lab.run(["scancel", *done], user="root")


def _record(
    store: Path, minutes: float, chance: random.Random
) -> tuple[list[dict[str, str]], dict[str, int]]:
    """Slurm's estimates after each snapshot, and the real starts."""
    with Lab("slurm") as lab:
        node, cpus = lab.run(["sinfo", "-hN", "-p", "open", "-t", "idle", "-o", "%N %c"]).stdout.split()[:2]
        lab.run(
            ["scontrol", "create", "PartitionName=stream", f"Nodes={node}"], user="root"
        ).check_returncode()
        until, stop, estimates = time.time() + 60 * minutes, threading.Event(), []
        threading.Thread(target=_stream, args=(lab, int(cpus), until, chance, stop), daemon=True).start()
        time.sleep(30 * minutes)
        run(lab, "--store", store, "backfill", "--since", "1h").check_returncode()
        while time.time() < until:
            run(lab, "--store", store, "collect").check_returncode()
            said = lab.run(["squeue", "--start", "-h", "-p", "stream", "-o", "%i %S"], env=_EPOCH).stdout
            estimates.append(dict(map(str.split, said.splitlines())))
            time.sleep(10)
        while lab.run(["squeue", "-h", "-p", "stream"]).stdout:
            time.sleep(2)
        stop.set()
        real = lab.run(
            ["sacct", "-aXnP", "-r", "stream", "-S", "now-1day", "-o", "JobID,Start"], env=_EPOCH
        ).stdout
    return estimates, {job: int(at) for job, at in (line.split("|") for line in real.split())}


def main() -> None:
    minutes, seed = [*sys.argv[1:], *("20", "1")[len(sys.argv) - 1 :]]
    chance, errors, slurm_errors, held, asked = random.Random(seed), [], [], [], 0
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        store = Store(Path(folder, "store"))
        estimates, starts = _record(store.root, float(minutes), chance)
        [cluster] = store.clusters()
        entries = [
            e for date in index.dates(store, cluster) for e in index.read_day(store, cluster, date).entries
        ]
        for entry, said in zip(entries, estimates, strict=True):
            now = entry.captured_at.timestamp()
            replay = ["--store", store.root, "--replay", written(entry.captured_at)]
            listed = run_json(*replay, "sql", "select job_id from jobs where state = 'pending'")["rows"]
            waiting = [job for job in said if {"job_id": job} in listed and starts[job] > now + 1]
            for job in chance.sample(waiting, min(len(waiting), _ASKED_EACH_TIME)):
                asked += 1
                if forecast := run_json(*replay, "why", job, "--no-fixes")["forecast"]:
                    errors.append(abs(starts[job] - now - forecast["wait_p50_seconds"]))
                    slurm_errors += [abs(starts[job] - int(said[job]))] if said[job].isdigit() else []
                    held.append(starts[job] - now <= forecast["wait_p90_seconds"])
    print(
        f"{len(starts)} jobs; {len(errors)} forecasts for {asked} questions; the bound held for {sum(held)}"
    )
    for name, found in (("forecast", errors), ("squeue --start", slurm_errors)):
        print(f"{name}: {len(found)} answers, median error {statistics.median(found or [0]):.0f} s")


if __name__ == "__main__":
    main()
