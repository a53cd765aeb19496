"""Text and CSV for `sql`: rows, the schema and the saved queries."""

import csv
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import IO, Any

from nodetop.analyze.wording import counted, number
from nodetop.collect.record import Row
from nodetop.collect.text import CONTROLS
from nodetop.reports import common
from nodetop.reports.page import QUIET, STRONG, Column, Page
from nodetop.reports.render import plain
from nodetop.result import Result

_FORMULA_STARTS = ("=", "+", "-", "@")
_LEAST_TEXT = 20


def _as_text(value: Any) -> str:
    value = plain(value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _csv_cell(value: Any) -> Any:
    if value is None or type(value) in (int, Decimal):
        return value
    if type(value) is float:
        return plain(value)
    text = _as_text(value)
    if not text.isprintable():
        text = CONTROLS.sub(lambda found: found[0] if found[0] in "\n\t" else " ", text)
    # A spreadsheet takes text that starts so for a formula, even in quotes.
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith("\t")
    return f"'{text}" if is_formula else text


def write_csv(file: IO[str], names: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, names))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _cell(page: Page, name: str, value: Any) -> str:
    if value is None:
        return "-" if page.look.ascii else "—"
    if type(value) in (int, float) and value - value == 0:
        if name.endswith("_bytes"):
            return common.size(page, value)
        return (
            str(value)
            if type(value) is int
            else number(value)
            if 0.1 <= abs(value) < 1e15
            else f"{value:.4g}"
        )
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S") + ("Z" if value.tzinfo else "")
    return str(value) if isinstance(value, float | Decimal) else _as_text(value)


def _records(page: Page, names: list[str], cells: list[list[str]]) -> None:
    """One block for each row, where a table would have to cut its values."""
    width = min(max(map(len, names)), page.look.width // 2)
    for row in cells:
        page.blank()
        for name, cell in zip(names, row, strict=True):
            for at, line in enumerate(cell.splitlines() or [""]):
                page.prose(line, "", (f"{'' if at else name:<{width}}  ", QUIET))


def rows(page: Page, result: Result) -> None:
    found, names = result.body["rows"], [column["name"] for column in result.body["columns"]]
    cells = [[_cell(page, name, row[name]) for name in names] for row in found]
    page.blank()
    is_number = [any(type(row[name]) in (int, float, Decimal) for row in found) for name in names]
    is_text = [any(isinstance(row[name], str | list | dict) for row in found) for name in names]
    widths = [max((len(row[at]) for row in cells), default=0) for at in range(len(names))]
    least = [
        max(len(name), min(width, _LEAST_TEXT) if text else width)
        for name, width, text in zip(names, widths, is_text, strict=True)
    ]
    is_lone_text = len(cells) == 1 and max(widths) > page.look.width // 2
    if sum(least) + 2 * (len(names) - 1) > page.look.width or is_lone_text:
        _records(page, names, cells)
    elif cells:
        columns = [
            Column(n, right, least=fits) for n, right, fits in zip(names, is_number, least, strict=True)
        ]
        page.table(columns, cells)
    page.blank()
    page.line((counted(len(found), "row"), QUIET))


def _standing(thing: Row) -> str:
    return "stable" if thing["stable"] else "internal"


def schema(page: Page, result: Result) -> None:
    tables = result.body["tables"]
    for table in tables:
        page.blank()
        page.line((table["name"], STRONG), (f"  {table['kind']}, {_standing(table)}", QUIET))
        page.prose(table["comment"], "", "  ")
        if len(tables) > 1:
            page.prose(", ".join(column["name"] for column in table["columns"]), QUIET, "  ")
            continue
        page.blank()
        width = max(len(column["name"]) for column in table["columns"])
        for column in table["columns"]:
            kind = column["type"] + ", stable" * column["stable"]
            page.prose(f"({kind}) {column['comment'] or ''}", "", (f"  {column['name']:<{width}}  ", STRONG))
    if len(tables) > 1:
        page.blank()
        page.prose("`sql --schema NAME` describes each column of one", QUIET)


def saved(page: Page, result: Result) -> None:
    for query in result.body["queries"]:
        page.blank()
        page.line((query["name"], STRONG), ("  over the store" if query["history"] else "", QUIET))
        page.prose(query["comment"], "", "  ")
        for parameter in query["parameters"]:
            page.prose(parameter["comment"], QUIET, f"  {parameter['name']}={parameter['default']}  ")
    page.blank()
    page.prose("run one with `sql --saved NAME --param NAME=VALUE`", QUIET)
