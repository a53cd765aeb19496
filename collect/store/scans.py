"""The SQL that reads one table out of a store's files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.store import schema
from nodetop.collect.store.index import Entry

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

# Files by the rules version that wrote them: those of one version have the same columns.
Files = Mapping[str, Sequence[str | Path]]
_SMALL = ("snapshots", "gaps", *(view for view in schema.FIGURES if view != "waiting_jobs"))
_LONGEST_LIST = 200


def by_version(recent: Mapping[Entry, Path]) -> Files:
    files: dict[str, list[Path]] = {}
    for entry, path in recent.items():
        files.setdefault(entry.rules_version, []).append(path)
    return files


def parquet(paths: Sequence[str | Path], *, by_name: bool = False) -> str:
    listed = ", ".join(duck.quote(duck.literal_path(path)) for path in paths)
    return f"read_parquet([{listed}], hive_partitioning = false, union_by_name = {by_name})"


def _columns(connection: "Connection", source: str) -> list[str]:
    return [row[0] for row in connection.execute(f"describe from {source}").fetchall()]


def _select(connection: "Connection", table: str, source: str, version: str) -> str:
    if version == schema.rules_version():
        return f"select * from {source}"
    return f"select {schema.by_name(table, _columns(connection, source))} from {source}"


def of_days(connection: "Connection", table: str, files: Files, condition: str = "true") -> list[str]:
    return [
        f"{_select(connection, table, parquet(paths), version)} where {condition}"
        for version, paths in files.items()
    ]


def of_recent(connection: "Connection", table: str, files: Files, cache: str | None = None) -> list[str]:
    """A recent file is one row, with each table as a list.

    Opening one costs more than reading its small tables, so those are copied together to `_store.CACHE`.
    """
    selects = []
    for version, paths in files.items():
        source = parquet(paths)
        if version != schema.rules_version():
            if table not in _columns(connection, parquet(paths[:1])):
                continue
        elif cache and table in _SMALL and len(paths) > 1:
            if cache not in _cached(connection):
                connection.execute(f"create table _store.{cache} as select {', '.join(_SMALL)} from {source}")
            source = f"_store.{cache}"
        selects.append(
            _select(connection, table, f"(select unnest({table}, max_depth := 2) from {source})", version)
        )
    return selects


def _cached(connection: "Connection") -> list[str]:
    sql = "select table_name from duckdb_tables() where schema_name = '_store'"
    return [name for (name,) in connection.execute(sql).fetchall()]


def union(table: str, selects: Sequence[str]) -> str:
    return " union all by name ".join(selects) or f"select {schema.by_name(table, ())} where false"


def one_of(snapshot_ids: Sequence[str]) -> str:
    """DuckDB tries a list against a file's Bloom filters, but is slow to parse a long one."""
    if 0 < len(snapshot_ids) <= _LONGEST_LIST:
        return f"snapshot_id in ({', '.join(map(duck.quote, snapshot_ids))})"
    return f"snapshot_id in (select unnest(string_split({duck.quote(','.join(snapshot_ids))}, ',')))"
