"""Finds the clusters and days that a question about the store is about."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import pairwise

from nodetop.collect.store import index
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store
from nodetop.errors import UsageError, near


def clusters_of(store: Store, name: str | None) -> list[str]:
    clusters = store.require().clusters()
    if name is not None and name not in clusters:
        raise UsageError(f"the store {store.root} has no cluster {name!r}; {near(name, clusters)}")
    return [name] if name is not None else clusters


def days_of(store: Store, clusters: Iterable[str], first: str = "", last: str = "9") -> Iterator[Day]:
    for cluster in clusters:
        for date in index.dates(store, cluster):
            if first <= date <= last:
                yield index.read_day(store, cluster, date)


def usual_interval(entries: Sequence[Entry]) -> timedelta | None:
    steps = [
        (later.captured_at - earlier.captured_at).total_seconds() for earlier, later in pairwise(entries)
    ]
    return timedelta(seconds=statistics.median_low(steps)) if steps else None
