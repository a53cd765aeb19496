"""`prune`: the only thing that deletes history."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from nodetop.collect.runs import upkeep as runs_upkeep
from nodetop.collect.source import Source
from nodetop.collect.store import index, locks, schema, upkeep
from nodetop.collect.store.days import clusters_of
from nodetop.collect.store.index import Day
from nodetop.collect.store.layout import INDEX, RECENT, Store
from nodetop.collect.store.results import in_the_way, own_store, report
from nodetop.collect.store.times import parse_moment
from nodetop.errors import UsageError
from nodetop.result import Result


def _size(paths: Sequence[Path]) -> int:
    return sum(path.lstat().st_size for path in paths)


def _damaged_part(store: Store, day: Day) -> tuple[int, list[Path]]:
    """The snapshots that damage has cost, and their files. What `rebuild` can mend is not among them."""
    lost = upkeep.beyond_repair(store, day, upkeep.damaged_in(store, day))
    recent = [path for path in day.recent.values() if str(path) in lost]
    if len(recent) == len(lost):
        return len(recent), recent
    compacted = upkeep.files_of(store, Day(day.cluster, day.date))
    return len(recent) + len(day.compacted), [*recent, *compacted]


def _prune_raw(store: Store, day: Day, prefix: str, *, dry_run: bool) -> tuple[int, int, list[str]]:
    count, before = sum(entry.has_raw for entry in day.entries), _size(upkeep.files_of(store, day))
    if not upkeep.has_raw(day):
        return 0, 0, []
    if dry_run:
        return count, day.files.get("commands", [(0, 0)])[0][0], []
    if damaged := upkeep.compact(store, day, prefix)[1]:
        return 0, 0, in_the_way(damaged)
    day = index.read_day(store, day.cluster, day.date)
    upkeep.drop_raw(store, day, prefix)
    return count, max(before - _size(upkeep.files_of(store, day)), 0), []


def prune(
    source: Source, before: str | None, *, raw: bool = False, damaged: bool = False, dry_run: bool = False
) -> Result:
    """Whole UTC days go, or none of a day does."""
    store = own_store(source, "prune")
    if damaged == (before is not None) or (damaged and raw):
        raise UsageError("say what to delete: --before 1y, --before 30d --raw, or --damaged")
    cutoff = parse_moment(before, datetime.now(UTC)).date().isoformat() if before is not None else None
    snapshots = runs = freed = 0
    problems: list[str] = []
    for cluster in clusters_of(store, source.cluster):
        for date in index.dates(store, cluster, (RECENT, INDEX, *schema.stored_tables())):
            if cutoff and date >= cutoff:
                break
            with locks.rewriting(store, cluster) as prefix:
                day = index.read_day(store, cluster, date)
                if raw:
                    count, size, found = _prune_raw(store, day, prefix, dry_run=dry_run)
                    problems += found
                else:
                    count, paths = (
                        _damaged_part(store, day)
                        if damaged
                        else (len(day.entries), upkeep.files_of(store, day))
                    )
                    size = _size(paths)
                    for path in () if dry_run else paths:
                        store.remove(path)
            snapshots, freed = snapshots + count, freed + size
        if not raw:
            midnight = datetime.fromisoformat(f"{cutoff}T00:00Z") if cutoff else None
            count, size = runs_upkeep.prune(store, cluster, midnight, dry_run=dry_run)
            runs, freed = runs + count, freed + size
    body = {"before": cutoff, "raw_only": raw, "dry_run": dry_run, "pruned": snapshots, "freed_bytes": freed}
    return report("prune", store, body | {"runs_pruned": runs}, problems)
