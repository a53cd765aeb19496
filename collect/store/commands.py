"""`import`, `compact` and `prune`."""

import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from nodetop.collect.record import Capture, Row
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source, read_file
from nodetop.collect.store import arrivals, index, locks, schema, upkeep
from nodetop.collect.store.days import clusters_of
from nodetop.collect.store.index import Day
from nodetop.collect.store.layout import INDEX, RECENT, Store
from nodetop.collect.store.times import parse_moment
from nodetop.errors import SchedulerUnavailableError, SourceError, UsageError
from nodetop.result import Result


def own_store(source: Source, command: str) -> Store:
    if source.replay is not None:
        raise UsageError(f"`{command}` changes the store and takes no --replay; name the store with --store")
    return Store(source.store)


def report(command: str, store: Store, body: Row, problems: Sequence[str] = ()) -> Result:
    """What could be done was done; anything that could not makes the exit status 2."""
    errors = {"store": "; ".join(problems)} if problems else {}
    return Result(
        command, {}, errors, list(problems), {"store": str(store.root)} | body, 2 if problems else 0
    )


def in_the_way(damaged: Sequence[str]) -> list[str]:
    return [
        f"{path} is damaged; try `nodetop rebuild`, or else `nodetop prune --damaged`" for path in damaged
    ]


def _read(name: str, source: Source) -> Capture | ParsedSnapshot:
    if name != "demo" and not os.path.lexists(name):
        raise SourceError(f"cannot read {name}: no such file or folder")
    try:
        snapshot = read_file(source, name)
    except SchedulerUnavailableError as error:
        raise SourceError(f"{name} shows no cluster: {error}") from None
    return snapshot if isinstance(snapshot, ParsedSnapshot) else snapshot.capture


def import_files(source: Source, names: Sequence[str], *, shared: bool = False) -> Result:
    store, problems = Store(source.store), []
    if shared or store.marker:
        store.create(shared=shared)

    def captures() -> Iterator[Capture | ParsedSnapshot]:
        for name in names:
            try:
                yield _read(name, source)
            except SourceError as error:
                problems.append(str(error))

    added = arrivals.add_captures(store, captures())
    if problems and not (added.stored or added.known):
        raise SourceError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else ""))
    return report(
        "import", store, {"stored": len(added.stored), "already_stored": len(added.known)}, problems
    )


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
    snapshots = freed = 0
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
    body = {"before": cutoff, "raw_only": raw, "dry_run": dry_run, "pruned": snapshots, "freed_bytes": freed}
    return report("prune", store, body, problems)
