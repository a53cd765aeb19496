"""Writes data/demo/store: two simulated weeks that end in the real recording, data/demo/lab.json.gz.

    python tools/make_demo.py [FOLDER]

The simulation is seeded and prints Slurm's own text, so the store is parsed and rebuilt like any other.
"""

import random
import shutil
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import demo_listings
from demo_workload import DAY, Site

from nodetop import Cluster
from nodetop.analyze.history.trend_period import SIMULATED
from nodetop.collect import snapshot_file
from nodetop.collect.parse import parse
from nodetop.collect.record import Capture, Row
from nodetop.collect.runs import writing
from nodetop.collect.source import DEMO, DEMO_STORE
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.compact import compact_days
from nodetop.collect.store.layout import Store

SEED = 7
DAYS = 14
MINUTES_APART = 60


def captures(runs: list[Row]) -> Iterator[Capture]:
    """It fills `runs` with the jobs that end."""
    recording = snapshot_file.read(DEMO).capture
    end = recording.captured_at.astimezone(recording.zone)
    # An outage does not say the cluster's name.
    cluster = parse(recording)["snapshots"][0]["cluster"]
    # It starts two days early, so that the first snapshot is not of an empty cluster.
    start = (end - (DAYS + 2) * DAY).replace(minute=0, second=0, microsecond=0)
    site = Site(demo_listings.machines(recording), end, start, random.Random(SEED))
    while (end - site.now).total_seconds() > MINUTES_APART * 30:
        if site.now >= end - DAYS * DAY and site.now.minute % MINUTES_APART == 0 and site.is_collecting:
            outputs = demo_listings.outputs(site, recording)
            yield replace(
                recording,
                cluster=cluster,
                captured_at=site.now,
                outputs=outputs,
                notes=(SIMULATED,),
                recorded_id=None,
            )
        site.advance()
    models = {name: node.accelerator_model or "" for name, node in Cluster.replay(DEMO).nodes.items()}
    runs += [demo_listings.run(*ended, models) for ended in site.ended]
    yield recording


def main() -> None:
    target = Path(sys.argv[1]) if sys.argv[1:] else DEMO_STORE
    if target != DEMO_STORE and target.exists():
        sys.exit(f"{target} exists; name a new folder")
    with tempfile.TemporaryDirectory() as folder:
        store = Store(Path(folder, "store"))
        runs: list[Row] = []
        count = len(add_captures(store, captures(runs)).stored)
        writing.add(store, *store.clusters(), runs)
        compact_days(store, *store.clusters())
        shutil.rmtree(target, ignore_errors=True)
        for path in sorted(store.root.rglob("*")):
            if path.is_file() and path.suffix != ".lock":
                copy = target / path.relative_to(store.root)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
    size = sum(path.stat().st_size for path in target.rglob("*") if path.is_file())
    print(f"wrote {count} snapshots, {size:,} bytes, to {target}")


if __name__ == "__main__":
    main()
