"""Keeps an answer to a size that suits a model's context."""

import json
from collections.abc import Iterator
from typing import Any

MOST_CHARACTERS = 32_000
_ALWAYS_WHOLE = ("caveats", "findings", "gates", "fixes", "blockers")
_FEWEST = 3

Document = dict[str, Any]


def as_text(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _lists(document: Document) -> Iterator[tuple[int, str]]:
    for key, rows in document.items():
        if (
            isinstance(rows, list)
            and len(rows) > _FEWEST
            and isinstance(rows[0], dict)
            and key not in _ALWAYS_WHOLE
        ):
            yield len(as_text(rows)), key


def cut(document: Document, most: int = MOST_CHARACTERS) -> Document:
    """Rows come best or largest first, so the longest list loses its end. `left_out` counts what went."""
    shorter = dict(document)
    while len(as_text(shorter)) > most and (longest := max(_lists(shorter), default=None)):
        rows = shorter[longest[1]]
        shorter[longest[1]] = rows[: max(len(rows) * 3 // 4, _FEWEST)]
    left_out = {
        key: len(rows) - len(shorter[key]) for key, rows in document.items() if shorter[key] is not rows
    }
    if not left_out:
        return document
    counts = ", ".join(f"{count} of `{key}`" for key, count in left_out.items())
    caveat = f"left out to keep this short: the last {counts}; narrow the question, or set `full`"
    return shorter | {"left_out": left_out, "caveats": [*document.get("caveats", ()), caveat]}
