"""The envelope that every answer comes in."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Result:
    """An answer. Every renderer draws from this alone."""

    command: str
    snapshot: dict[str, Any]
    errors: dict[str, str]
    caveats: list[str]
    body: dict[str, Any]
    exit_status: int = 0
    parts: dict[str, "Result"] = field(default_factory=dict)  # Of several clusters: each one's own answer.
