"""The record of one capture: what was run, what it printed, and who asked."""

import hashlib
import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cached_property
from typing import Any
from zoneinfo import ZoneInfo

Row = dict[str, Any]
Tables = dict[str, list[Row]]

TIMED_OUT = 124
NOT_STARTED = 127


def zone_named(name: str) -> tzinfo:
    """From an IANA name or an offset such as +02:00."""
    if name == "UTC":
        return UTC
    if name[:1] in ("+", "-"):
        hours, minutes = name[1:].split(":")
        offset = timedelta(hours=int(hours), minutes=int(minutes))
        return timezone(-offset if name[0] == "-" else offset)
    return ZoneInfo(name)


@dataclass(frozen=True)
class Query:
    """A command to run. `question` is unique in a capture; a sweep writes `host:NAME`."""

    question: str
    argv: tuple[str, ...]
    timeout_seconds: float = 30
    stdin: str | None = None
    is_for_verdicts: bool = False  # Whether only the verdict on a job needs it.


@dataclass(frozen=True)
class Output:
    question: str
    argv: tuple[str, ...]
    exit_code: int
    stdout: str
    stderr: str = ""
    started_at: datetime | None = None
    duration_seconds: float | None = None
    is_redacted: bool = False

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def title(self) -> str:
        """The command, short enough for a message."""
        words = [word for word in self.argv if len(word) < 40][:6]
        return " ".join(words) or f"the saved {self.question} listing"

    @property
    def failure(self) -> str:
        lines = self.stderr.strip().splitlines()
        return f"{self.title}: {lines[-1][:200] if lines else f'exit status {self.exit_code}'}"


@dataclass(frozen=True)
class Capture:
    """Everything that the parsers may read. `origin` is live, saved (command output) or legacy."""

    backend: str
    captured_at: datetime
    time_zone: str
    outputs: tuple[Output, ...]
    user: str | None = None
    groups: tuple[str, ...] = ()  # The primary group first.
    group_members: dict[str, list[str]] = field(default_factory=dict)
    cluster: str | None = None  # Only when --cluster gave one.
    origin: str = "live"
    notes: tuple[str, ...] = ()
    recorded_id: str | None = None  # A file's own id, which stricter redaction must not change.

    @cached_property
    def by_question(self) -> dict[str, Output]:
        return {output.question: output for output in self.outputs}

    @cached_property
    def zone(self) -> tzinfo:
        return zone_named(self.time_zone)

    @cached_property
    def snapshot_id(self) -> str:
        if self.recorded_id and re.fullmatch("[0-9a-f]{20}", self.recorded_id):
            return self.recorded_id
        head = [self.backend, self.captured_at.astimezone(UTC).isoformat(), self.user, self.cluster]
        digest = hashlib.sha256(json.dumps(head).encode())
        for output in sorted(self.outputs, key=lambda output: output.question):
            digest.update(f"\0{output.question}\0{output.exit_code}\0".encode())
            digest.update(output.stdout.encode(errors="backslashreplace"))
        return digest.hexdigest()[:20]
