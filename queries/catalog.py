"""An index of the SQL files: each table, view and macro with its comments and what it reads.

A statement's comment is the block of `--` lines above it. There, `@stable NAME...` lists the columns
that are public contract, and `@column NAME text` describes a view's column. A table describes each
column at the end of its line, and `@was NAME expression` gives a column for stored rows that an earlier
release wrote without it, from the columns that they have.

A view marked `@stage` is worked out once and kept. So is one marked `@only_if QUERY`; but where that query
gives no row, the view has none and is not even planned: `@else COLUMNS` declares the empty table.

An input table may name a CSV beside it that fills it, with `@file NAME`, or what the Python function that
fills it reads, with `@reads NAME...`.
"""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from nodetop.queries import macros

ROOT = Path(__file__).parent
_HEAD = re.compile(r"^((?:--.*\n)*)create (table|view|macro) (\w+)", re.MULTILINE)
_COLUMN = re.compile(r"^    (\w+) (.+?)(?: default (.+?))?,? -- (.*)$", re.MULTILINE)
_USE = re.compile(r"\b(?:from|join)\s+(\w+)|\b(_\w+)\(")


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    default: str | None
    comment: str


@dataclass(frozen=True)
class Statement:
    name: str
    kind: str
    header: str
    sql: str
    path: Path

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """A table's columns."""
        return tuple(Column(*match.groups()) for match in _COLUMN.finditer(self.sql))

    @cached_property
    def reads(self) -> tuple[str, ...]:
        names = [*names_in(self.guard), *names_in(self.sql), *" ".join(self.tagged("reads")).split()]
        return tuple(name for name in dict.fromkeys(names) if name != self.name)

    @cached_property
    def guard(self) -> str:
        return " ".join(self.tagged("only_if"))

    @cached_property
    def is_staged(self) -> bool:
        return bool(self.tagged("stage") or self.guard)

    @cached_property
    def query(self) -> str:
        """A view's select, or a macro's body."""
        return written_out(_bare(self.sql.split(" as", 1)[1]))

    def tagged(self, tag: str) -> list[str]:
        """What follows each `@tag` in its comment."""
        return re.findall(rf"^-- @{tag}\b *(.*)$", self.header, re.MULTILINE)

    @property
    def comment(self) -> str:
        return " ".join(line[3:] for line in self.header.splitlines() if not line.startswith("-- @"))

    @property
    def column_comments(self) -> dict[str, str]:
        if self.kind == "table":
            return {column.name: column.comment for column in self.columns}
        return dict(re.findall(r"^-- @column (\w+) +(.*)$", self.header, re.MULTILINE))

    @property
    def migrations(self) -> dict[str, str]:
        return dict(re.findall(r"^-- @was (\w+) +(.*)$", self.header, re.MULTILINE))

    @property
    def stable_columns(self) -> list[str]:
        return " ".join(self.tagged("stable")).split()


def _bare(sql: str) -> str:
    return re.sub(r"(?m)^ *--.*\n", "", sql).rstrip(";")


@cache
def row_macros() -> dict[str, macros.Macro]:
    found = {
        name: macros.over_rows(_bare(one.sql)) for name, one in statements().items() if one.kind == "macro"
    }
    return {name: macro for name, macro in found.items() if macro}


def written_out(sql: str) -> str:
    return macros.written_out(sql, row_macros())


def _read(folder: str) -> dict[str, Statement]:
    found = {}
    for path in sorted((ROOT / folder).rglob("*.sql")):
        text = path.read_text(encoding="utf-8")
        heads = list(_HEAD.finditer(text))
        for head, end in zip(heads, [h.start() for h in heads[1:]] + [len(text)], strict=False):
            found[head[3]] = Statement(head[3], head[2], head[1], text[head.end(1) : end].strip(), path)
    return found


@cache
def tables() -> dict[str, Statement]:
    """The tables of a snapshot."""
    return _read("tables")


@cache
def statements() -> dict[str, Statement]:
    """Every table and rule, and what the store keeps outside any snapshot."""
    return tables() | _read("store") | _read("rules")


@cache
def select(name: str) -> str:
    """A file that holds one SELECT, such as `store/month_extent`."""
    return (ROOT / f"{name}.sql").read_text(encoding="utf-8")


def names_in(sql: str) -> list[str]:
    """The tables, views and macros that a statement of ours mentions."""
    used = (table or macro for table, macro in _USE.findall(sql))
    return [name for name in dict.fromkeys(used) if name in statements()]


@cache
def all_reads(name: str) -> frozenset[str]:
    """A statement's name, and those of all that it reads, however indirectly."""
    return frozenset({name}).union(*map(all_reads, statements()[name].reads))
