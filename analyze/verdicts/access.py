"""Which queues are the viewer's: first by the declared lists, then by dry runs."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import sentences
from nodetop.analyze.verdicts.dry_runs import DryRuns, Trial
from nodetop.analyze.verdicts.inputs import Ask, Prepared
from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import Finding
from nodetop.collect.record import Row
from nodetop.collect.request import Request


def to_every_queue(analysis: Analysis, answers: Sequence[Row] = ()) -> Question:
    """The question of access alone: any job, under each of the viewer's accounts and QOS."""
    job = Request()
    ask = Ask(job, is_search=True, is_any_job=True)
    return Question(
        analysis, [Prepared(0, ask, job, job, name, name, ()) for name in analysis.queues], answers
    )


def trials(analysis: Analysis) -> list[list[Trial]]:
    """For each queue that the lists leave open, the smallest job under each account."""
    found: dict[str, list[Trial]] = {}
    for row in to_every_queue(analysis).rows(
        "select * from _access_trials order by place, departures, account"
    ):
        request = Request(
            queues=(row["queue"],),
            account=row["account"],
            qos=row["qos"] if row["qos"] != row["default_qos"] else None,
            walltime_seconds=60 if analysis.backend.has_walltime else None,
        )
        outcome = "starts" if row["is_listed"] else "unknown"
        trial = Trial(request, row["queue"], row["account"], row["qos"], outcome=outcome)
        found.setdefault(row["queue"], []).append(trial)
    return list(found.values())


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
        return sentences.sentence(Finding(**standing["denial"]), analysis.header, analysis.units)
    return standing["dry_run_reason"] or None
