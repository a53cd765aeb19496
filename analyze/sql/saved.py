"""The named queries in queries/saved.

A file starts with `--` lines that say what it answers. There, `@history` means that it reads the store,
and `@param NAME=DEFAULT text` describes a parameter.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from itertools import takewhile

from nodetop.collect.record import Row
from nodetop.errors import UsageError, near
from nodetop.queries import catalog
from nodetop.result import Result


@dataclass(frozen=True)
class Saved:
    name: str
    sql: str

    @property
    def _header(self) -> list[str]:
        lines = (line.strip() for line in self.sql.splitlines() if line.strip())
        return [" ".join(line[2:].split()) for line in takewhile(lambda line: line.startswith("--"), lines)]

    @property
    def comment(self) -> str:
        return " ".join(line for line in self._header if not line.startswith("@"))

    @property
    def needs_history(self) -> bool:
        return "@history" in self._header

    def tagged(self, tag: str) -> str | None:
        """What follows `@tag`."""
        return next(
            (line[len(tag) + 1 :].strip() for line in self._header if line.startswith(f"@{tag} ")), None
        )

    @property
    def parameters(self) -> list[Row]:
        matches = (re.fullmatch(r"@param (\w+)=(\S*) ?(.*)", line) for line in self._header)
        return [{"name": m[1], "default": m[2], "comment": m[3]} for m in matches if m]

    def values(self, given: Mapping[str, object]) -> Row:
        """The given parameters, over the defaults."""
        return {parameter["name"]: parameter["default"] for parameter in self.parameters} | dict(given)


@cache
def every() -> dict[str, Saved]:
    paths = sorted((catalog.ROOT / "saved").glob("*.sql"))
    return {path.stem: Saved(path.stem, path.read_text(encoding="utf-8")) for path in paths}


def named(name: str) -> Saved:
    found = every().get(name.lower().replace("-", "_"))
    if found is None:
        raise UsageError(f"no saved query {name!r}; {near(name, list(every()))}")
    return found


def listing() -> Result:
    queries = [
        {
            "name": q.name,
            "comment": q.comment,
            "history": q.needs_history,
            "parameters": q.parameters,
            "sql": q.sql,
        }
        for q in every().values()
    ]
    return Result("saved", {}, {}, [], {"queries": queries})
