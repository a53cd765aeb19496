"""What `collect` says of a snapshot, and the dry runs that `--probe` keeps with it."""

import json
from contextlib import closing

from nodetop.analyze.analysis import Analysis
from nodetop.collect.runner import Runner
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import outage
from nodetop.result import Result

_KEPT_OF_AN_ANSWER = ("queue", "account", "qos", "answer", "category", "reason", "outcome", "effective_qos")


def describe(snapshot: ParsedSnapshot, runner: Runner, *, probe: bool) -> tuple[Result, str | None]:
    analysis = Analysis(snapshot, "live", None, runner, tests_all=True)
    with closing(analysis.database):
        answers = _dry_runs(analysis) if probe and not outage(snapshot) else None
        why_not = analysis.why_no_dry_run if probe else None
        warnings = [f"--probe did nothing: {why_not}"] if why_not else []
        return analysis.result("collect", {"warnings": warnings}, warnings), answers


def _dry_runs(analysis: Analysis) -> str | None:
    from nodetop.analyze.verdicts import access

    answers = [
        {key: row[key] for key in _KEPT_OF_AN_ANSWER if key in row} for row in access.confirm(analysis)
    ]
    return json.dumps(answers) if answers else None
