"""A hypothetical change to a database's tables, made by a script in queries/changes."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


@dataclass(frozen=True)
class Change:
    script: str
    values: Mapping[str, Any] = field(default_factory=dict)
    text: str | None = None  # As the user wrote it; None for one that follows from theirs.

    def apply(self, connection: "Connection", need: Callable[[Iterable[str]], None]) -> None:
        sql = catalog.select(f"changes/{self.script}")
        need([*catalog.names_in(sql), *re.findall(r"(?m)^(?:update|insert into) (\w+)", sql)])
        for name, value in self.values.items():
            connection.execute(f"set variable {name} = ?", [value])
        connection.execute(sql)
