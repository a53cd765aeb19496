"""`collect`: one snapshot of the live cluster into the store, or one every few minutes."""

import contextlib
import json
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from nodetop.collect import identity
from nodetop.collect.record import Capture
from nodetop.collect.runner import Runner
from nodetop.collect.runs.gathering import Gatherer
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source, outage, take_live
from nodetop.collect.store import arrivals, compact, locks
from nodetop.collect.store.arrivals import Arrival
from nodetop.collect.store.layout import LOCKS, Store
from nodetop.collect.store.schedule import CLUSTER_VARIABLES
from nodetop.errors import NodetopError, SourceError
from nodetop.result import Result

# Gives the report on a snapshot, and any dry runs' answers as JSON.
Describe = Callable[[ParsedSnapshot, Runner], tuple[Result, str | None]]


class Collector:
    """One user's collection of one cluster. Others may share its store."""

    def __init__(self, source: Source, describe: Describe, *, shared: bool = False) -> None:
        self._source, self._describe = source, describe
        self._store = Store(source.store).create(shared=shared)
        pointers = [os.environ.get(name) for name in CLUSTER_VARIABLES]
        target = (source.backend, source.cluster, source.via or os.uname().nodename, pointers)
        self._name = locks.name_for("collect", identity.local_user(), *target)
        self._cluster: str | None = None

    def once(self) -> Result:
        """Raises BusyError if the last run is still going. An outage is stored, and then raised."""
        with locks.hold(self._store, self._name, 0):
            result = self._take()
        return self._tidy(result)

    def every(self, interval: timedelta) -> Iterator[Result | NodetopError]:
        """Now, and then on the clock's multiples of the interval. A failure does not end it."""
        seconds = interval.total_seconds()
        with locks.hold(self._store, self._name, 0):
            while True:
                try:
                    yield self._tidy(self._take())
                except NodetopError as error:
                    yield error
                time.sleep(seconds - time.time() % seconds)

    def _named(self, capture: Capture) -> ParsedSnapshot:
        """A scheduler that is down cannot say its cluster's name, so the last one that it gave is kept."""
        snapshot, memo = ParsedSnapshot(capture), self._store.root / LOCKS / f"{self._name}.json"
        name, last = snapshot.tables["snapshots"][0]["cluster"], None
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            last = str(json.loads(memo.read_bytes())[capture.backend])
        if name == last or capture.cluster:
            return snapshot
        if name != capture.backend:
            with self._store.writing():
                self._store.write_json(memo, {capture.backend: name}, self._name)
        elif last and any(gap["cause"] in ("failed", "damaged") for gap in snapshot.tables["gaps"]):
            return ParsedSnapshot(replace(capture, cluster=last))
        return snapshot

    def _take(self) -> Result:
        runner = Runner(self._source.via)
        snapshot = self._named(take_live(self._source, runner))
        # These come first, since storing frees the parsed rows.
        result, dry_runs = self._describe(snapshot, runner)
        result.body.update(store=str(self._store.root), stored=1)
        _warn(result, self._exposures(snapshot))
        arrival, failure = Arrival(snapshot, dry_runs), outage(snapshot)
        gatherer = None if failure else Gatherer(self._store, snapshot, runner)
        arrivals.add_recent(self._store, arrival, self._name)
        self._cluster = arrival.entry.cluster
        if failure:
            raise type(failure)(f"{failure} (stored as an outage)")
        result.body["runs_stored"] = 0
        with _as_warning(result, "its finished jobs were not"):
            result.body["runs_stored"], warnings = gatherer.add_newest() if gatherer else (0, [])
            _warn(result, warnings)
        return result

    def _exposures(self, snapshot: ParsedSnapshot) -> list[str]:
        seen = [row["value"] for row in snapshot.tables["settings"] if row["name"].startswith("_privileged:")]
        if not (seen and self._store.is_shared):
            return []
        return [
            f"this shared store shows its group what the scheduler hides: {'; '.join(seen)};"
            " collect as an ordinary user to avoid that"
        ]

    def _tidy(self, result: Result) -> Result:
        today = datetime.now(UTC).date().isoformat()
        with _as_warning(result, "finished days were not compacted"):
            _warn(result, compact.compact_days(self._store, str(self._cluster), before=today, patience=0)[1])
        return result


@contextlib.contextmanager
def _as_warning(result: Result, what: str) -> Iterator[None]:
    """For work after the snapshot is safe. What another writer is busy with is left to the next run."""
    try:
        yield
    except locks.BusyError:
        pass
    except SourceError as error:
        _warn(result, [f"the snapshot was stored, but {what}: {error}"])


def _warn(result: Result, warnings: list[str]) -> None:
    result.body["warnings"] += warnings
    result.caveats += warnings
