"""What `sdiag` says: the controller's time, how long backfill's last pass took, and how much of its limits that used."""

import re
from typing import NamedTuple

from nodetop.collect.record import Query
from nodetop.collect.rows import Rows

QUERY = Query("last_pass", ("sdiag",), is_for_verdicts=True)
_SECTION = re.compile(r"^Backfilling stats.*\n(?:\t.*\n)*", re.MULTILINE)
_CLOCK = re.compile(r"^sdiag output at .* \(([0-9]{1,12})\)\n", re.MULTILINE)
_COUNTERS = {"bf_max_job_test": "Last depth cycle (try sched)", "bf_node_space_size": "Last table size"}


class LastPass(NamedTuple):
    microseconds: int
    used: dict[str, int]  # By the setting that limits it.


def redact(text: str) -> str:
    """The time and backfill's figures alone. The rest counts each user's calls, and names hosts."""
    return "".join(found[0] for pattern in (_CLOCK, _SECTION) for found in pattern.finditer(text))


def has_our_clock(rows: Rows) -> bool:
    """Whether the controller's clock is seen to be within a second of this host's."""
    output = rows.capture.by_question.get(QUERY.question)
    if not (output and output.started_at and (shown := _CLOCK.search(output.stdout))):
        return False
    asked, took = output.started_at.timestamp(), output.duration_seconds or 0
    return took < 1 and asked - 1 <= int(shown[1]) <= asked + took


def read(rows: Rows) -> LastPass | None:
    """None where no pass has ended, or one is under way. A source without it lacks nothing that a rule needs."""
    output = rows.capture.by_question.get(QUERY.question)
    text = redact(output.stdout) if output and output.ok else ""
    figures = {label: int(n) for label, n in re.findall(r"^\t(.+): +([0-9]{1,9})$", text, re.MULTILINE)}
    if "WARNING" in text or not figures.get("Total cycles") or "Last cycle" not in figures:
        return None
    used = {name: figures[label] for name, label in _COUNTERS.items() if label in figures}
    return LastPass(figures["Last cycle"], used)
