"""`collect`: one snapshot of the live cluster into the store, or one every few minutes."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta

from nodetop.collect import identity
from nodetop.collect.runner import Runner
from nodetop.collect.runs.gathering import Gatherer
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source, outage, take_live
from nodetop.collect.store import arrivals, compact, locks, refresh
from nodetop.collect.store.arrivals import Arrival
from nodetop.collect.store.layout import Store
from nodetop.collect.store.naming import Naming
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
        self._naming = Naming(self._store, self._name)
        self._cluster = ""

    def once(self) -> Result:
        """Raises BusyError if the last run is still going. An outage is stored, and then raised."""
        with locks.hold(self._store, self._name, 0):
            result = self._take()
        self._compact(result)
        _warn(result, self._refresh())
        return result

    def every(self, interval: timedelta) -> Iterator[Result | NodetopError]:
        """Now, and then on the clock's multiples of the interval. A failure does not end it."""
        seconds, warnings, refreshing = interval.total_seconds(), list[str](), threading.Thread()
        with locks.hold(self._store, self._name, 0):
            while True:
                try:
                    result = self._take()
                    self._compact(result)
                    _warn(result, [warnings.pop(0) for _ in range(len(warnings))])
                    yield result
                except NodetopError as error:
                    yield error
                # An old day may take longer than the interval, and must not cost a snapshot.
                if self._cluster and not refreshing.is_alive():
                    refreshing = threading.Thread(
                        target=lambda: warnings.extend(self._refresh()), daemon=True
                    )
                    refreshing.start()
                time.sleep(seconds - time.time() % seconds)

    def _take(self) -> Result:
        runner = Runner(self._source.via)
        snapshot = self._naming.named(take_live(self._source, runner))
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
        with _as_warning("the outages before it were not filed under its cluster") as warnings:
            self._naming.refile(snapshot.capture.backend)
        _warn(result, warnings)
        result.body["runs_stored"] = 0
        with _as_warning("its finished jobs were not") as warnings:
            result.body["runs_stored"], said = gatherer.add_newest() if gatherer else (0, [])
            warnings += said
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

    def _compact(self, result: Result) -> None:
        with _as_warning("finished days were not compacted") as warnings:
            warnings += compact.compact_days(self._store, self._cluster, before=_today(), patience=0)[1]
        _warn(result, warnings)

    def _refresh(self) -> list[str]:
        with _as_warning("an old day was not brought up to date") as warnings, self._store.writing():
            warnings += refresh.refresh_a_day(self._store, self._cluster, before=_today())
        return warnings


def _today() -> str:
    return datetime.now(UTC).date().isoformat()


@contextlib.contextmanager
def _as_warning(what: str) -> Iterator[list[str]]:
    """For work after the snapshot is safe. What another writer is busy with is left to the next run."""
    warnings: list[str] = []
    try:
        yield warnings
    except locks.BusyError:
        pass
    except SourceError as error:
        warnings.append(f"the snapshot was stored, but {what}: {error}")


def _warn(result: Result, warnings: list[str]) -> None:
    result.body["warnings"] += warnings
    result.caveats += warnings
