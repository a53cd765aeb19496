"""A scheduler that is down cannot say its cluster's name, so a collector remembers it."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path

from nodetop.collect.record import Capture
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import outage
from nodetop.collect.store import arrivals, index, locks, upkeep
from nodetop.collect.store.days import days_of
from nodetop.collect.store.layout import LOCKS, Store
from nodetop.collect.store.reading import StoredTables
from nodetop.collect.store.snapshot import StoredSnapshot

_UNNAMED = "unnamed"


class Naming:
    """Until its first contact, a collector files outages under the scheduler's name, and lists them."""

    def __init__(self, store: Store, collector: str) -> None:
        self._store, self._collector = store, collector
        self._path = store.root / LOCKS / f"{collector}.json"

    def _recalled(self, backend: str) -> tuple[str | None, list[str]]:
        with contextlib.suppress(*index.UNREADABLE):
            memo = json.loads(self._path.read_bytes())
            return str(memo.get(backend, "")) or None, list(map(str, memo.get(_UNNAMED, ())))
        return None, []

    def _remember(self, backend: str, name: str | None, unnamed: list[str]) -> None:
        with self._store.writing():
            self._store.write_json(self._path, {backend: name or "", _UNNAMED: unnamed}, self._collector)

    def named(self, capture: Capture) -> ParsedSnapshot:
        snapshot = ParsedSnapshot(capture)
        name, (last, unnamed) = snapshot.tables["snapshots"][0]["cluster"], self._recalled(capture.backend)
        if name == last or capture.cluster:
            return snapshot
        if name != capture.backend:
            self._remember(capture.backend, name, unnamed)
        elif any(gap["cause"] in ("failed", "damaged") for gap in snapshot.tables["gaps"]):
            if last:
                return ParsedSnapshot(replace(capture, cluster=last))
            if outage(snapshot):
                self._remember(capture.backend, None, [*unnamed, capture.snapshot_id])
        return snapshot

    def refile(self, backend: str) -> None:
        """Move the outages from before the first contact to their cluster. Each is added before it goes."""
        name, unnamed = self._recalled(backend)
        if not (name and unnamed):
            return
        store, ids = self._store, set(unnamed)
        with locks.rewriting(store, backend, 0):
            for day in days_of(store, [backend]):
                own = [entry for entry in day.entries if entry.snapshot_id in ids and entry.has_raw]
                is_whole_day = len(own) == len(day.entries)
                movable = [entry for entry in own if is_whole_day or entry in day.recent]
                tables = StoredTables(store, [day], movable)
                captures = [replace(StoredSnapshot(tables, e).capture, cluster=name) for e in movable]
                arrivals.add_captures(store, captures)
                paths: list[Path] = [day.recent[entry] for entry in movable if entry in day.recent]
                for path in upkeep.files_of(store, day) if movable and is_whole_day else paths:
                    store.remove(path)
        self._remember(backend, name, [])
