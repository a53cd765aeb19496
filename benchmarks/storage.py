"""What a compacted snapshot costs at 600 nodes and 3,000 jobs, over one simulated day.

    python -m benchmarks.storage [SNAPSHOTS]

It takes a few minutes.
"""

import math
import os
import sys
import tempfile
from datetime import UTC, datetime, timedelta

from benchmarks.slurm_days import STEP, Cluster
from nodetop.collect.source import Source
from nodetop.collect.store import index, prune, upkeep
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store

MIDNIGHT = datetime(2026, 1, 5, tzinfo=UTC)
WARM_UP = timedelta(hours=5)


def weigh(store: Store) -> dict[str, int]:
    """Bytes per snapshot, by table."""
    day = index.read_day(store, "lab", MIDNIGHT.date().isoformat())
    sizes = {
        "index" if path.suffix == ".json" else path.parts[-4]: os.path.getsize(path)
        for path in upkeep.files_of(store, day)
    }
    return {name: math.ceil(size / len(day.entries)) for name, size in sizes.items()}


def report(store: Store) -> None:
    whole = weigh(store)
    prune.prune(Source(store=str(store.root)), "now", raw=True)
    bare = weigh(store)
    for name, size in sorted(whole.items(), key=lambda pair: -pair[1]):
        print(f"{name:20}{size:8,} bytes")
    print(f"\n{len(whole)} files a day; for each snapshot:")
    print(f"{'with raw output':20}{sum(whole.values()):8,} bytes (goal 50,000)")
    print(f"{'without':20}{sum(bare.values()):8,} bytes (goal 5,000)")
    print(f"{'without jobs too':20}{sum(bare.values()) - bare['jobs']:8,} bytes")


def main(snapshots: int = 288) -> None:
    cluster = Cluster(MIDNIGHT - WARM_UP - STEP)
    while cluster.now < MIDNIGHT:
        cluster.advance()
    with tempfile.TemporaryDirectory() as folder:
        store = Store(folder)
        add_captures(store, (cluster.capture() for _ in range(min(snapshots, 288))))
        report(store)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
