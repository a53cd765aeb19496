"""A fixed set of stored snapshots as tables, whatever writers do meanwhile. Readers take no lock."""

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from nodetop.collect.snapshot import TableSource
from nodetop.collect.store import index, scans
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store
from nodetop.errors import SourceError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

T = TypeVar("T")

_ATTEMPTS = 50
# Up to this much of a table is checked byte for byte before it is read; beyond it, only sizes are.
_CHECKED_BYTES = 2**26


class _Changed(Exception):
    """What was planned from the index no longer holds."""


def _identity(path: str | Path) -> tuple[int, int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns


def _cause(error: BaseException | None) -> BaseException | None:
    """What DuckDB said, even if it has been put in other words since."""
    import duckdb

    while error is not None and not isinstance(error, _Changed | duckdb.Error | UnicodeDecodeError):
        error = error.__context__
    return error


class StoredTables(TableSource):
    """Day files only ever gain snapshots, so they are read in place and filtered by id. Recent files
    vanish in a compaction, so their rows are copied. Use it within `steadily`.
    """

    def __init__(self, store: Store, days: Iterable[Day], entries: Iterable[Entry]) -> None:
        self.store = store
        self.entries = index.in_order(entries)
        self.days = {(day.cluster, day.date): day for day in days}
        self.damaged: list[str] = []
        self.older_figures = 0  # Snapshots whose figures were read as other rules gave them.
        self.generation = 0  # Rises when the views that were made have to be made again.
        self._in_use: dict[str, tuple[Day, str, object]] = {}
        self._recent_in_use: dict[Path, Entry] = {}
        self._watched: dict[str, object] = {}
        self._is_steady = False
        self._plan()

    def _plan(self) -> None:
        wanted = {entry.snapshot_id for entry in self.entries}
        self._is_recent_checked = False
        self._compacted: list[tuple[Day, list[str]]] = []
        self._recent: dict[Entry, Path] = {}
        for day in self.days.values():
            if ids := [entry.snapshot_id for entry in day.compacted if entry.snapshot_id in wanted]:
                self._compacted.append((day, ids))
            self._recent |= {e: path for e, path in day.recent.items() if e.snapshot_id in wanted}

    def load(self, connection: "Connection", table: str) -> None:
        connection.execute(f"create or replace view {table} as {self.select(connection, table)}")

    def copy(self, connection: "Connection", table: str, columns: str = "*") -> None:
        rows = self.select(connection, table)
        connection.execute(f"create or replace table {table} as select {columns} from ({rows})")

    def select(self, connection: "Connection", table: str) -> str:
        # A file that is replaced keeps its name, so what DuckDB remembers of it may be stale.
        connection.execute("set enable_external_file_cache = false; create schema if not exists _store")
        self._check_days(table)
        selects = self._of_days(connection, table)
        if copied := scans.of_recent(connection, table, self._recent_files(), f"small_{self.generation}"):
            connection.execute(f"create or replace table _store.{table} as {scans.union(table, copied)}")
            selects.append(f"select * from _store.{table}")
        self._recent_in_use.clear()
        return scans.union(table, selects)

    def _of_days(self, connection: "Connection", table: str) -> list[str]:
        """Filtering by id costs more than reading, so a file that holds only wanted snapshots is spared it."""
        whole: dict[str, list[str]] = {}
        partial: dict[str, list[str]] = {}
        wanted: list[str] = []
        for day, ids in self._compacted:
            if table in day.files:
                is_whole = len(ids) == len(day.compacted) and len(day.files[table]) == 1
                path = self.store.table_file(table, day.cluster, day.date)
                (whole if is_whole else partial).setdefault(day.written_with, []).append(path)
                wanted += () if is_whole else ids
        return scans.of_days(connection, table, whole) + scans.of_days(
            connection, table, partial, scans.one_of(wanted)
        )

    def _check_days(self, table: str) -> None:
        days = [day for day, _ in self._compacted if table in day.files]
        by_size = sum(day.files[table][0][0] for day in days) > _CHECKED_BYTES
        is_intact = True
        for day in days:
            path = self.store.table_file(table, day.cluster, day.date)
            self._in_use[path] = (day, table, _identity(path))
            is_intact = is_intact and day.is_intact(self.store, table, by_size=by_size)
        if not is_intact:
            raise _Changed

    def _recent_files(self) -> scans.Files:
        self._recent_in_use = {path: entry for entry, path in self._recent.items()}
        if not self._is_recent_checked:
            sizes = [(_identity(file) or (0, 0))[1] for file in self._recent_in_use]
            if sum(sizes) < _CHECKED_BYTES and not all(map(index.matches_its_name, self._recent_in_use)):
                raise _Changed
            self._is_recent_checked = True
        return scans.by_version(self._recent)

    def check(self, tables: Sequence[str]) -> bool:
        """Whether any snapshot is left, once those that have one of these tables damaged are left out."""
        self.steadily(lambda: [self._recent_files(), *map(self._check_days, tables)])
        return bool(self.entries)

    def release(self) -> None:
        """Stop watching the files that were read so far."""
        self._in_use.clear()

    def watch(self, path: Path) -> None:
        """Have `steadily` mind a file that belongs to no day."""
        self._watched[str(path)] = _identity(path)

    def steadily(self, work: Callable[[], T]) -> T:
        """Do work that reads these tables, and again if a file was replaced or found damaged under it."""
        import duckdb

        if self._is_steady:
            return work()
        for _ in range(_ATTEMPTS):
            if not self._is_unchanged():
                self._recover()
            self._is_steady = True
            try:
                result = work()
            except Exception as error:
                cause = _cause(error)
                if cause is None or isinstance(
                    cause, duckdb.InterruptException | duckdb.OutOfMemoryException
                ):
                    raise
                # A slip in someone's SQL is no reason to check every file.
                is_a_slip = isinstance(cause, duckdb.ParserException | duckdb.CatalogException)
                if is_a_slip or not (self._recover() or isinstance(cause, _Changed)):
                    raise
            else:
                if self._is_unchanged():
                    return result
            finally:
                self._is_steady = False
        raise SourceError(f"the store {self.store.root} keeps changing under this question; try again")

    def _is_unchanged(self) -> bool:
        of_days = {path: seen for path, (_, _, seen) in self._in_use.items()}
        return all(_identity(path) == seen for path, seen in (of_days | self._watched).items())

    def _recover(self) -> bool:
        """Read the indexes again and leave out what is damaged. False if nothing was wrong with the store."""
        is_changed = not self._is_unchanged()
        suspects = [
            (path, day, table)
            for path, (day, table, _) in self._in_use.items()
            if not day.is_intact(self.store, table)
        ]
        identities = {path: _identity(path) for path, _, _ in suspects}
        unreadable = [file for file in self._recent_in_use if not index.matches_its_name(file)]
        if not (is_changed or suspects or unreadable):
            self._recent_in_use.clear()
            return False
        self.days = {key: index.read_day(self.store, *key) for key in self.days}
        lost: set[str] = set()
        for path, old, table in suspects:
            day = self.days[old.cluster, old.date]
            is_bad = table in day.files and not day.is_intact(self.store, table)
            if is_bad and _identity(path) == identities[path] and day.files == old.files:
                self.damaged.append(path)
                lost.update(entry.snapshot_id for entry in day.compacted)
        for file in unreadable:
            if any(file in day.recent.values() for day in self.days.values()):
                self.damaged.append(str(file))
                lost.add(self._recent_in_use[file].snapshot_id)
        wanted = {entry.snapshot_id for entry in self.entries} - lost
        held = (entry for day in self.days.values() for entry in day.entries)
        self.entries = index.in_order(entry for entry in held if entry.snapshot_id in wanted)
        self._in_use.clear()
        self._recent_in_use.clear()
        self._watched.clear()
        self._plan()
        self.generation += 1
        return True

    def only(self, entries: Sequence[Entry]) -> "StoredTables":
        keys = dict.fromkeys((entry.cluster, entry.date) for entry in entries)
        return StoredTables(self.store, [self.days[key] for key in keys], entries)
