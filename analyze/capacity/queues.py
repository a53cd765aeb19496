"""`queues` and `zoom`."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import nodes
from nodetop.analyze.verdicts import access
from nodetop.collect.record import Row
from nodetop.result import Result

_AT_MOST = "select * exclude (snapshot_id) from _queue_at_most"


def queue_rows(analysis: Analysis, answers: Sequence[Row] = (), *, with_walltime: bool = True) -> list[Row]:
    """Every queue, roomiest first, as the viewer sees it after these dry runs."""
    question = access.to_every_queue(analysis, answers)
    rows = question.rows("select * from _queue_report")
    if with_walltime:
        walltimes = {row.pop("queue"): row for row in question.rows("select * from _queue_walltime")}
        rows = [row | walltimes[row["name"]] for row in rows]
    if any(row["usable"] is None for row in rows):
        most = {row.pop("queue"): row for row in analysis.rows(_AT_MOST)}
        rows = [row | most.get(row["name"], {}) if row["usable"] is None else row for row in rows]
    for row in rows:
        closed = "; ".join(blocker["detail"] for blocker in row["blockers"])
        forwards = row["forwards_to"] and f"forwards to {', '.join(row['forwards_to'])}"
        row["standing_detail"] = closed or forwards or access.explain(analysis, row)
        del row["denial"], row["dry_run_reason"]
    return rows


def _all(analysis: Analysis, names: Sequence[str]) -> list[Row]:
    analysis.check_queues(list(names))
    return [row for row in queue_rows(analysis) if not names or row["name"] in names]


def queues(
    analysis: Analysis, names: Sequence[str] = (), *, unusable_only: bool = False, show_all: bool = False
) -> Result:
    rows = [row for row in _all(analysis, names) if not unusable_only or row["usable"] is False]
    shown = [row for row in rows if show_all or names or row["standing"] != "no access"]
    return analysis.result("queues", {"queues": shown, "hidden_no_access": len(rows) - len(shown)})


def zoom(analysis: Analysis, name: str, choice: nodes.Choice) -> Result:
    found = _all(analysis, [name])
    if not found:
        analysis.check_queues([name], strictly=True)
    listing = nodes.listing(analysis, [name], choice)
    return analysis.result("zoom", {"queue": found[0], "members": listing.pop("nodes"), **listing})
