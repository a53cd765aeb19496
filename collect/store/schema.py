"""What the store keeps of each snapshot, and the version that it is stamped with."""

import hashlib
import re
from collections.abc import Collection
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.database import Database
from nodetop.collect.snapshot import TableSource
from nodetop.queries import catalog
from nodetop.queries.catalog import Column

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

# The rule views that are kept already worked out. The first release's files lack the later ones.
LATER_FIGURES = ("waiting_jobs", "waiting_demand", "queue_stranded_capacity", "queue_model_capacity")
FIGURES = (
    "cluster_capacity",
    "queue_capacity",
    "model_capacity",
    "stranded_capacity",
    "pending_demand",
    "limit_usage",
    *LATER_FIGURES,
)
CAPTURES = "captures"
CAPTURE_COLUMNS = (
    Column("snapshot_id", "varchar", None, "The capture."),
    Column("captured_at", "timestamptz", None, "When the first command started."),
    Column("is_outage", "boolean", None, "Whether the cluster could not be read."),
    Column("parser_version", "integer", None, "The parsers that filled its tables."),
    Column("rules_version", "varchar", None, "The rules that worked out its figures."),
    Column("header", "varchar", None, "A snapshot file's header, as JSON."),
    Column("dry_runs", "varchar", None, "What `collect --probe` was told about access, as JSON."),
)
_MODELS = Path(__file__).parent.parent.parent / "data" / "accelerators.toml"


@cache
def stored_tables() -> tuple[str, ...]:
    return (CAPTURES, *catalog.tables(), *FIGURES)


class NoRows(TableSource):
    def load(self, connection: "Connection", table: str) -> None:
        duck.load_rows(connection, table, catalog.tables()[table].columns, [])


@cache
def _figure_columns() -> dict[str, tuple[Column, ...]]:
    """Whatever the rules give. Only files from other rules need it, which spares the others the planning."""
    with closing(Database(NoRows(), staging=False)) as database:
        return {
            view: tuple(
                Column(row["column_name"], row["column_type"], None, "")
                for row in database.rows(f"describe from {view}")
            )
            for view in FIGURES
        }


def columns(table: str) -> tuple[Column, ...]:
    if table in FIGURES:
        return _figure_columns()[table]
    return CAPTURE_COLUMNS if table == CAPTURES else catalog.tables()[table].columns


@cache
def rules_version() -> str:
    """A digest of the tables, the rules behind the figures and the bundled catalogue, comments aside."""
    names = [*catalog.tables(), *FIGURES]
    for name in names:
        names += [read for read in catalog.statements()[name].reads if read not in names]
    texts = [re.sub(r"--.*", "", catalog.statements()[name].sql) for name in sorted(names)]
    files = (
        s.path.with_name(file)
        for s in map(catalog.statements().__getitem__, names)
        for file in s.tagged("file")
    )
    texts += [path.read_text(encoding="utf-8") for path in sorted(files)]
    texts += [re.sub(r"#.*", "", _MODELS.read_text(encoding="utf-8")), *(c.name for c in CAPTURE_COLUMNS)]
    return hashlib.sha256("".join("".join(texts).split()).encode()).hexdigest()[:8]


def by_name(table: str, present: Collection[str]) -> str:
    """A select list for a file with these columns. One that it lacks is migrated, or takes its default."""
    migrations = catalog.tables()[table].migrations if present and table in catalog.tables() else {}
    values = (
        (c, f'"{c.name}"' if c.name in present else migrations.get(c.name) or c.default or "null")
        for c in columns(table)
    )
    return ", ".join(f'cast({value} as {c.type}) as "{c.name}"' for c, value in values)
