"""A result as JSON, or as a whole page of text."""

import json
from collections.abc import Callable
from datetime import date, timedelta
from typing import Any

from nodetop.reports import common
from nodetop.reports.page import Look, Page
from nodetop.result import Result

SCHEMA_VERSION = 1

Drawing = Callable[[Page, Result], None]


def plain(value: Any) -> Any:
    """As JSON holds it: whole numbers without a point, instants in ISO 8601, and null for what is no number."""
    kind = type(value)
    if kind is dict:
        return {
            str(key): item if type(item) in (str, int, bool) else plain(item) for key, item in value.items()
        }
    if kind in (list, tuple):
        return [plain(item) for item in value]
    if kind is float:
        return (
            int(value) if value.is_integer() and abs(value) < 2**63 else value if value - value == 0 else None
        )
    if value is None or kind in (str, int, bool):
        return value
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        return plain(value.total_seconds())
    return plain(float(value)) if hasattr(value, "__float__") else str(value)


def document(result: Result) -> dict[str, Any]:
    envelope = {"snapshot": result.snapshot or None, "errors": result.errors, "caveats": result.caveats}
    whole: dict[str, Any] = plain({"schema_version": SCHEMA_VERSION} | envelope | result.body)
    return whole


def as_json(result: Result) -> str:
    return json.dumps(document(result), indent=2) + "\n"


def as_page(result: Result, draw: Drawing, look: Look) -> Page:
    page = Page(look)
    common.header(page, result)
    draw(page, result)
    common.notes(page, result)
    while page.lines and not page.lines[-1]:
        page.lines.pop()
    return page
