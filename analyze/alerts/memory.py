"""What `alerts` has already told, kept between its runs in the user's state folder."""

import hashlib
import json
import os
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from nodetop.collect.record import Row
from nodetop.collect.store import index
from nodetop.errors import SourceError


@dataclass
class Told:
    """Of one cluster and rule."""

    checked: datetime  # The last snapshot that was judged.
    lasting: dict[str, tuple[datetime, str]] = field(default_factory=dict)  # By subject: since, and detail.


Memory = dict[str, dict[str, Told]]  # By cluster, then by rule.


def path_for(store: Path) -> Path:
    from platformdirs import user_state_path

    digest = hashlib.sha256(os.fsencode(store.resolve())).hexdigest()[:12]
    return user_state_path("nodetop") / f"alerts-{digest}.json"


def _told(record: Row) -> Told:
    lasting = record["lasting"].items()
    return Told(
        datetime.fromisoformat(record["checked"]).astimezone(),
        {
            subject: (datetime.fromisoformat(since).astimezone(), str(detail))
            for subject, (since, detail) in lasting
        },
    )


def read(path: Path) -> Memory:
    """A file that is missing or damaged is an empty memory, so that what lasts is told again."""
    try:
        clusters = json.loads(path.read_bytes()).items()
        return {cluster: {name: _told(told) for name, told in rules.items()} for cluster, rules in clusters}
    except index.UNREADABLE:
        return {}


def as_text(memory: Memory) -> str:
    return json.dumps(memory, default=lambda it: it.isoformat() if isinstance(it, datetime) else vars(it))


def make_room(path: Path) -> None:
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SourceError(
            f"cannot write {path}: {error.strerror}; XDG_STATE_HOME can name another place"
        ) from None
