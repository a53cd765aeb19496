"""What `store` says of a cluster's runs, and what `prune` deletes of them."""

from datetime import UTC, datetime

from nodetop.collect import duck
from nodetop.collect.record import Row
from nodetop.collect.runs import ledger, reading
from nodetop.collect.runs.reading import StoredRuns
from nodetop.collect.store.layout import Store

_KEPT = "where greatest(submitted_at, started_at, ended_at) >= to_timestamp({})"
# `collect` is always this far behind, since it asks for the newest records twice.
_USUAL_DELAY = 3 * 3600


def overview(store: Store, cluster: str, *, verify: bool) -> Row:
    runs = StoredRuns(store, cluster)
    files, months = runs.files(by_size=not verify), runs.ledger.months.values()
    notes = runs.ledger.notes(cluster)
    for progress in runs.ledger.progress.values():
        if progress.failure:
            notes.append(f"the accounting of {cluster} could not be read: {progress.failure}")
        until = progress.asked_at - (0 if progress.failure else _USUAL_DELAY)
        if holes := progress.missing((progress.wanted_from, until)):
            notes.append(
                f"accounting is still to be read from {datetime.fromtimestamp(holes[0][0], UTC):%Y-%m-%d %H:%M}"
                " UTC; `collect` catches up, and `nodetop backfill` does so at once"
            )
    return {
        "runs": sum(month.runs for month in months),
        "first": datetime.fromtimestamp(min(month.first for month in months), UTC) if months else None,
        "last": datetime.fromtimestamp(max(month.last for month in months), UTC) if months else None,
        "sizes": [path.stat().st_size for path in files],
        "damaged": runs.damaged,
        "notes": notes,
    }


def prune(store: Store, cluster: str, before: datetime | None, *, dry_run: bool) -> tuple[int, int]:
    """Deletes the runs that had ended by then, or with no time, damaged files. Gives how many, and their bytes."""
    from nodetop.collect.runs import writing

    if not ledger.path_of(store, cluster).exists() and not ledger.month_names(store, cluster):
        return 0, 0
    count = freed = 0
    with writing.writer(store, cluster) as held:
        cutoff = int(before.timestamp()) if before else 0
        for name, month in list(held.ledger.months.items()):
            path = ledger.month_file(store, cluster, name)
            is_intact = ledger.is_intact(path, month)
            if (month.last < cutoff) if before else not is_intact:
                kept = 0
            elif month.first < cutoff and is_intact and path.exists():
                with duck.connect() as connection:
                    kept = len(connection.sql(f"{reading.select([path])} {_KEPT.format(cutoff)}"))
            else:
                continue
            count += month.runs - kept
            freed += path.stat().st_size * (month.runs - kept) // max(month.runs, 1) if path.exists() else 0
            if dry_run:
                continue
            # What is deleted can be read again: by `backfill`, and after damage by `collect` too.
            for progress in held.ledger.progress.values():
                progress.unmark(*((0, cutoff) if before else (month.first, month.last + 1)))
                progress.wanted_from = max(progress.wanted_from, cutoff)
            if kept:
                held.rewrite(name, f"from stored {_KEPT.format(cutoff)}")
            else:
                held.remove(name)
    return count, freed
