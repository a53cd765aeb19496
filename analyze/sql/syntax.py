"""What a user's statement refers to, by DuckDB's own parser, and whether a stranger may run it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nodetop.analyze.sql import schema
from nodetop.errors import UsageError, near
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection

# Table functions that make rows from their arguments alone.
_PURE = ("range", "generate_series", "unnest", "json_each", "json_tree")
_QUERIES = ("SELECT_NODE", "SET_OPERATION_NODE", "RECURSIVE_CTE_NODE", "CTE_NODE")
# Scalar functions that plan other SQL, show the process's settings and paths, write, or only wait.
_REACHING = re.compile(
    r"json_(de)?serialize_\w+|current_setting|getenv|getvariable|write_log|sleep\w*|(pg|duckdb)_\w+"
    r"|get_block_size|format_type|(next|curr|set)val|setseed|_\w+"
)
_CATALOGUE = re.compile(r"(duckdb|pg|sqlite|pragma)_\w+|information_schema")


@dataclass(frozen=True)
class Guard:
    """One SELECT over the public tables and views, with no way to a file or the network, and bounded."""

    rows: int = 1000
    seconds: float = 20
    characters: int = 1_000_000

    def fitting(self, rows: Sequence[Any]) -> Sequence[Any]:
        """The first rows, as far as they stay within `characters`."""
        size = 0
        for count, row in enumerate(rows):
            size += len(str(row))
            if size > self.characters:
                return rows[:count]
        return rows


@dataclass
class Uses:
    """Names are in lower case, with any schema before a dot."""

    tables: set[str] = field(default_factory=set)
    table_functions: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)
    defined: set[str] = field(default_factory=set)  # By WITH.
    bare_columns: set[str] = field(default_factory=set)  # Those named without their table.
    aliases: set[str] = field(default_factory=set)
    words: set[str] = field(default_factory=set)  # Only where the tree does not tell all.
    is_plain_query: bool = True

    @property
    def _parts(self) -> set[str]:
        names = self.tables | self.table_functions | self.functions | self.words
        return {part for name in names for part in name.split(".")}

    @property
    def ours(self) -> list[str]:
        parts = self._parts
        return [name for name in catalog.statements() if name in parts]

    @property
    def reads_catalogue(self) -> bool:
        return any(map(_CATALOGUE.fullmatch, self._parts))


def _note(node: dict[str, Any], found: Uses) -> None:
    kind = node.get("type")
    path = ".".join(node.get("qualified_name", {}).get("path", ())).lower()
    if kind == "BASE_TABLE":
        found.tables.add(path)
    elif kind == "TABLE_FUNCTION":
        found.table_functions.add(node["function"].get("function_name", "").lower())
    elif kind == "COLUMN_REF" and len(node.get("column_names", ())) == 1:
        found.bare_columns.add(node["column_names"][0].lower())
    elif kind == "SHOW_REF":
        found.is_plain_query &= "query" in node
    elif isinstance(kind, str) and kind.endswith("_NODE"):
        found.is_plain_query &= kind in _QUERIES
    names = [node.get("alias"), *node.get("column_name_alias", ()), *node.get("aliases", ())]
    found.aliases.update(name.lower() for name in names if isinstance(name, str))
    if "function_name" in node:
        found.functions.add(node["function_name"].lower())
    found.defined.update(entry["key"].lower() for entry in node.get("cte_map", {}).get("map", ()))


def uses(connection: "Connection", text: str) -> Uses:
    [(tree,)] = connection.execute(
        "select json_serialize_sql(?::varchar, skip_null := true, skip_empty := true)", [text]
    ).fetchall()
    try:
        pending = [json.loads(tree)]
    except (ValueError, RecursionError):
        pending = [{"error": True}]
    found = Uses(is_plain_query=not pending[0]["error"])
    while pending:
        node = pending.pop()
        if isinstance(node, dict):
            _note(node, found)
            pending += node.values()
        elif isinstance(node, list):
            pending += node
    # Only a SELECT has a tree, and functions such as query_table() take a table's name as text.
    if not found.is_plain_query or found.table_functions.difference(_PURE):
        found.words = set(re.findall(r"\w+", text.lower()))
    return found


def check(connection: "Connection", found: Uses) -> None:
    """Refuse whatever reaches past the public tables and views."""
    public = schema.public()
    if not found.is_plain_query:
        raise UsageError("only a plain SELECT is allowed here")
    if barred := sorted(found.table_functions.difference(_PURE)):
        raise UsageError(f"the table function {barred[0]} is not allowed here; only {', '.join(_PURE)} are")
    if barred := sorted(filter(_REACHING.fullmatch, found.functions)):
        raise UsageError(f"the function {barred[0]} is not allowed here")
    for name in sorted(found.tables.difference(public, found.defined)):
        raise UsageError(f"no table or view {name!r}; {near(name, list(public))}")
    if own := found.defined.difference(public):
        # Outside its scope, a name from WITH would mean a file or a system view of that name.
        taken = connection.execute(
            "select view_name from duckdb_views() union all select table_name from duckdb_tables()"
        ).fetchall()
        for name in sorted(own):
            if not re.fullmatch(r"[^\W_]\w*", name) or (name,) in taken:
                raise UsageError(f"{name!r} cannot be the name of a WITH query here")
