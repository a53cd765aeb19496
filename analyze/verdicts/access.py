"""Which queues are the viewer's: first by the declared lists, then by dry runs."""

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import dry_runs
from nodetop.analyze.verdicts.dry_runs import DryRuns, Trial
from nodetop.collect.record import Row
from nodetop.collect.request import Request


def bind_every_way(analysis: Analysis, answers: list[Row] | None = None) -> None:
    analysis.database.bind("_requests", [{"row_id": 0, "request_id": 0, "is_search": True}])
    dry_runs.bind(analysis, answers or [])


def trials(analysis: Analysis) -> list[list[Trial]]:
    """For each queue that the lists leave open, the smallest job under each account."""
    bind_every_way(analysis)
    lanes: dict[str, list[Trial]] = {}
    for way in analysis.rows("select * from _access_trials order by queue, departures, account"):
        request = Request(
            queues=(way["queue"],),
            account=way["account"],
            qos=way["qos"] if way["qos"] != way["default_qos"] else None,
            walltime_seconds=60 if analysis.backend.has_walltime else None,
        )
        lanes.setdefault(way["queue"], []).append(Trial(request, way["queue"], way["account"], way["qos"]))
    return list(lanes.values())


def confirm(analysis: Analysis) -> list[Row]:
    """The dry runs' answers about access; none where there can be no dry run."""
    if analysis.why_no_dry_run:
        return analysis.recorded_access
    # The smallest job may be refused for its shape, which says nothing of access, unless
    # admission is a step of its own that comes after access.
    answers = DryRuns(analysis).ask(trials(analysis))
    shape_refusal = "accepted" if analysis.backend.dry_run_rewrites else "unasked"
    return [row | {"answer": shape_refusal} if row["answer"] == "refused" else row for row in answers]


def explain(analysis: Analysis, standing: Row) -> str | None:
    """Why a queue is not the viewer's, in words."""
    if standing["denial"]:
        return wording.sentence(standing["denial"], analysis.header, analysis.units)
    return standing["dry_run_reason"] or None
