"""Remembers, for a few minutes, what dry runs said about access. A cache that cannot be used is no error."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path

from nodetop.collect.record import Row
from nodetop.collect.text import printable
from nodetop.errors import UsageError

DEFAULT_TTL_SECONDS = 900
_KEPT = ("answer", "category", "reason", "effective_qos")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:24]


class AccessCache:
    def __init__(self, *identity: object) -> None:
        text = os.environ.get("NODETOP_ACCESS_TTL") or str(DEFAULT_TTL_SECONDS)
        try:
            self._ttl = float(text)
        except ValueError:
            raise UsageError(
                f"NODETOP_ACCESS_TTL={text!r} is not a number of seconds; 0 turns it off"
            ) from None
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        self._path = folder / "nodetop" / "access" / f"answers-{digest(*identity)}.json"
        self._entries: dict[str, Row] = {}
        self._is_changed = False
        if self._ttl > 0:
            with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                self._entries = {
                    key: {name: entry[name] and printable(entry[name]) for name in _KEPT}
                    | {"at": entry["at"]}
                    for key, entry in json.loads(self._path.read_bytes()).items()
                    if 0 <= time.time() - entry["at"] < self._ttl
                }

    def get(self, key: str) -> Row | None:
        entry = self._entries.get(key)
        return entry and {name: entry[name] for name in _KEPT} | {
            "age_seconds": round(time.time() - entry["at"])
        }

    def put(self, key: str, answer: Row) -> None:
        self._entries[key] = {name: answer[name] for name in _KEPT} | {"at": time.time()}
        self._is_changed = True

    def save(self) -> None:
        if self._ttl <= 0 or not self._is_changed:
            return
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=self._path.parent, delete=False) as draft:
                json.dump(self._entries, draft)
            os.replace(draft.name, self._path)
