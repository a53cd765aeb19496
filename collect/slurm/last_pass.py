"""What `sdiag` says of backfill's last pass: how long it took, and how much of its limits it used."""

import re
from typing import NamedTuple

from nodetop.collect.record import Query
from nodetop.collect.rows import Rows

QUERY = Query("last_pass", ("sdiag",), is_for_verdicts=True)
_SECTION = re.compile(r"^Backfilling stats.*\n(?:\t.*\n)*", re.MULTILINE)
_COUNTERS = {"bf_max_job_test": "Last depth cycle (try sched)", "bf_node_space_size": "Last table size"}


class LastPass(NamedTuple):
    microseconds: int
    used: dict[str, int]  # By the setting that limits it.


def redact(text: str) -> str:
    """Backfill's figures alone. The rest counts each user's calls, and names hosts."""
    return "".join(_SECTION.findall(text))


def read(rows: Rows) -> LastPass | None:
    """None where no pass has ended, or one is under way. A source without it lacks nothing that a rule needs."""
    output = rows.capture.by_question.get(QUERY.question)
    text = redact(output.stdout) if output and output.ok else ""
    figures = {label: int(n) for label, n in re.findall(r"^\t(.+): +([0-9]{1,9})$", text, re.MULTILINE)}
    if "WARNING" in text or not figures.get("Total cycles") or "Last cycle" not in figures:
        return None
    used = {name: figures[label] for name, label in _COUNTERS.items() if label in figures}
    return LastPass(figures["Last cycle"], used)
