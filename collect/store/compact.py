"""`compact`: merges recent snapshots into their days."""

from nodetop.collect.source import Source
from nodetop.collect.store import index, locks, upkeep
from nodetop.collect.store.days import clusters_of
from nodetop.collect.store.layout import RECENT, Store
from nodetop.collect.store.results import in_the_way, own_store, report
from nodetop.result import Result


def compact_days(
    store: Store, cluster: str, *, before: str = "9", patience: float = locks.PATIENCE_SECONDS
) -> tuple[int, list[str]]:
    """Gives the number of snapshots that were merged, and what was in the way."""
    merged, problems = 0, []
    for date in index.dates(store, cluster, (RECENT,)):
        if date < before:
            with locks.rewriting(store, cluster, patience) as prefix:
                count, damaged = upkeep.compact(store, index.read_day(store, cluster, date), prefix)
            merged += count
            problems += in_the_way(damaged)
    return merged, problems


def compact(source: Source) -> Result:
    store = own_store(source, "compact")
    done = [compact_days(store, cluster) for cluster in clusters_of(store, source.cluster)]
    problems = [problem for _, found in done for problem in found]
    return report("compact", store, {"compacted": sum(count for count, _ in done)}, problems)
