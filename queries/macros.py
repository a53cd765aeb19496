"""Writes out the macros that take whole rows, whose parameters are single letters, as tables' aliases are.

DuckDB would pack every column of the row at each mention of one, which doubles the time to plan some rules.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

_SCALAR = re.compile(r"create macro \w+\(([^)]*)\) as(?! table)(.*)", re.DOTALL)
_CALL = re.compile(r"\b(_\w+)\(")
_PUNCTUATION = re.compile(r"'[^']*'|[][(){},]")
_NAME = re.compile(r"'[^']*'|(?<![.\w])\w+\b(?![(:])")


class Macro(NamedTuple):
    parameters: list[str]
    body: str


def over_rows(sql: str) -> Macro | None:
    """The macro that a statement creates, if it takes a row."""
    found = _SCALAR.match(sql)
    parameters = re.findall(r"\w+", found[1]) if found else []
    return Macro(parameters, found[2]) if found and 1 in map(len, parameters) else None


def _arguments(sql: str, start: int) -> tuple[list[str], int]:
    """Those of the call whose bracket opens before `start`, and where it ends."""
    found, depth = [], 0
    for mark in _PUNCTUATION.finditer(sql, start):
        if depth == 0 and mark[0] in (",", ")"):
            text, start = sql[start : mark.start()].strip(), mark.end()
            found.append(text if re.fullmatch(r"[\w.]+", text) else f"({text})")
            if mark[0] == ")":
                break
        depth += (mark[0] in "([{") - (mark[0] in ")]}")
    return found, start


def written_out(sql: str, macros: Mapping[str, Macro]) -> str:
    call = next((call for call in _CALL.finditer(sql) if call[1] in macros), None)
    if call is None:
        return sql
    macro, (arguments, end) = macros[call[1]], _arguments(sql, call.end())
    given = dict(zip(macro.parameters, arguments, strict=True))
    body = _NAME.sub(lambda name: given.get(name[0], name[0]), macro.body)
    return f"{sql[: call.start()]}({written_out(body, macros)}){written_out(sql[end:], macros)}"
