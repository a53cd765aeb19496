"""`store`: what a store spans, what it weighs, where it has gaps and whether its files are sound."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.collect.runs import upkeep as runs_upkeep
from nodetop.collect.snapshot import TableSource
from nodetop.collect.source import DEMO_STORE, Source
from nodetop.collect.store import index, schema, upkeep
from nodetop.collect.store.days import clusters_of, days_of, usual_interval
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.results import CATCHING_UP
from nodetop.errors import UsageError
from nodetop.result import Result

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

_SILENCES = "select snapshot_id from snapshot_spans where gap_seconds > 0"


@dataclass
class _Indexed(TableSource):
    """`snapshots` as the indexes have it, which holds even where the tables are damaged."""

    entries: Sequence[Entry]

    def load(self, connection: "Connection", table: str) -> None:
        duck.load_rows(connection, table, schema.columns(table), [e._asdict() for e in self.entries])


def _period(kind: str, first: Entry, last: Entry) -> Row:
    seconds = (last.captured_at - first.captured_at).total_seconds()
    return {
        "kind": kind,
        "from": first.captured_at,
        "to": last.captured_at,
        "duration_seconds": round(seconds),
    }


def _gaps(entries: Sequence[Entry]) -> Iterator[Row]:
    with contextlib.closing(Database(_Indexed(entries))) as database:
        silent = {row["snapshot_id"] for row in database.rows(_SILENCES)}
    for earlier, later in pairwise(entries):
        if earlier.snapshot_id in silent:
            yield _period("not collected", earlier, later)
    for is_outage, run in groupby(range(len(entries)), lambda at: entries[at].is_outage):
        if is_outage:
            places = list(run)
            yield _period("not readable", entries[places[0]], entries[min(places[-1] + 1, len(entries) - 1)])


def _damaged(store: Store, day: Day, *, verify: bool) -> list[str]:
    """A file that a writer has just replaced or removed is not damaged, so a finding must hold twice."""
    while damaged := upkeep.damaged_in(store, day, by_size=not verify):
        again = index.read_day(store, day.cluster, day.date)
        if again == day:
            break
        day = again
    return damaged


def _cluster(store: Store, cluster: str, *, verify: bool) -> Row:
    days = list(days_of(store, [cluster]))
    entries = [entry for day in days for entry in day.entries]
    sizes = [sums[0][0] for day in days for sums in day.files.values()]
    for day in days:
        for path in [store.index_file(cluster, day.date), *day.recent.values(), *day.leftovers]:
            with contextlib.suppress(OSError):
                sizes.append(os.stat(path).st_size)
    runs = runs_upkeep.overview(store, cluster, verify=verify)
    sizes += runs.pop("sizes")
    usual = usual_interval(entries)
    indexed = {day.date for day in days}
    strays = [date for date in index.dates(store, cluster, (schema.CAPTURES,)) if date not in indexed]
    return {
        "cluster": cluster,
        "snapshots": len(entries),
        "outages": sum(entry.is_outage for entry in entries),
        "not_compacted": sum(len(day.recent) for day in days),
        "with_raw_output": sum(entry.has_raw for entry in entries),
        "outdated": sum(not entry.is_current for entry in entries),
        "first": entries[0].captured_at if entries else None,
        "last": entries[-1].captured_at if entries else None,
        "interval_seconds": round(usual.total_seconds()) if usual else None,
        "files": len(sizes),
        "size_bytes": sum(sizes),
        "gaps": sorted(_gaps(entries), key=lambda gap: gap["from"]),
        "damaged": [path for day in days for path in _damaged(store, day, verify=verify)]
        + runs.pop("damaged"),
        "days_without_index": strays,
        "job_runs": runs,
    }


def overview(source: Source, *, verify: bool = False) -> Result:
    """Without `verify`, files are only checked for their size."""
    if source.replay not in (None, "demo", "latest"):
        raise UsageError("`store` describes a whole store; name it with --store, not --replay")
    store = Store(DEMO_STORE if source.replay == "demo" else source.store)
    clusters = [_cluster(store, name, verify=verify) for name in clusters_of(store, source.cluster)]
    damaged = [path for cluster in clusters for path in cluster["damaged"]]
    caveats = [f"{path} is damaged" for path in damaged]
    if damaged:
        caveats.append(
            "`nodetop rebuild` mends what the raw output allows; `nodetop prune --damaged` removes the rest"
        )
    if (count := sum(cluster["outdated"] for cluster in clusters)) and source.replay != "demo":
        caveats.append(f"{count:,} snapshots follow another release's parsers or rules; {CATCHING_UP}")
    caveats += [
        f"{cluster['cluster']} has files for {date} but no index; `nodetop rebuild` makes one"
        for cluster in clusters
        for date in cluster["days_without_index"]
    ]
    caveats += [note for cluster in clusters for note in cluster["job_runs"].pop("notes")]
    body = {
        "store": str(store.root),
        "format_version": (store.marker or {})["format_version"],
        "is_shared": store.is_shared,
        "is_verified": verify,
        **{key: sum(cluster[key] for cluster in clusters) for key in ("snapshots", "files", "size_bytes")},
        "clusters": clusters,
    }
    errors = {"store": "damaged: " + ", ".join(damaged)} if damaged else {}
    return Result("store", {}, errors, caveats, body, 2 if damaged and verify else 0)
