"""What `sdiag` says of backfill's last pass: how much of its limits it used."""

import re

from nodetop.collect.record import Query
from nodetop.collect.rows import Rows

QUERY = Query("last_pass", ("sdiag",), is_for_verdicts=True)
_SECTION = re.compile(r"^Backfilling stats.*\n(?:\t.*\n)*", re.MULTILINE)
_COUNTERS = {"bf_max_job_test": "Last depth cycle (try sched)", "bf_node_space_size": "Last table size"}


def redact(text: str) -> str:
    """Backfill's figures alone. The rest counts each user's calls, and names hosts."""
    return "".join(_SECTION.findall(text))


def used(rows: Rows) -> dict[str, int]:
    """By setting. Empty where no pass has ended, or one is under way. Without it nodetop counts for itself."""
    output = rows.capture.by_question.get(QUERY.question)
    text = redact(output.stdout) if output and output.ok else ""
    figures = dict(re.findall(r"^\t(.+): +([0-9]{1,9})$", text, re.MULTILINE))
    if "WARNING" in text or not int(figures.get("Total cycles", 0)):
        return {}
    return {name: int(figures[label]) for name, label in _COUNTERS.items() if label in figures}
