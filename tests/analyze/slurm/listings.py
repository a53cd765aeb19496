"""The written Slurm listings, opened with changes, and asked about many requests in one pass."""

import shlex
from datetime import UTC, datetime

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import judge, shape
from nodetop.collect.record import Capture, Output
from nodetop.collect.slurm import BACKEND
from nodetop.collect.snapshot import ParsedSnapshot
from tests.support import FIXTURES

NOON = datetime(2026, 3, 2, 12, tzinfo=UTC)


def texts(case):
    """Each listing by its question. A case of the settings is laid over the idle cluster."""
    reported = FIXTURES / "slurm-field-reports" / case
    folders = (
        [reported] if reported.exists() else [FIXTURES / "slurm-settings" / name for name in ("idle", case)]
    )
    found = [path.read_text() for folder in folders for path in folder.iterdir() if path.name != "id.txt"]
    return {BACKEND.recognise(text): text for text in found}


def opened(case, *changes):
    """Each change is a question, a text in its listing, and what replaces that."""
    listings = texts(case)
    for question, old, new in changes:
        assert old in listings[question]
        listings[question] = listings[question].replace(old, new)
    outputs = tuple(Output(question, (), 0, text) for question, text in listings.items())
    user = "user01" if (FIXTURES / "slurm-field-reports" / case).exists() else "ada"
    return Analysis(ParsedSnapshot(Capture("slurm", NOON, "UTC", outputs, user, (user,), origin="saved")))


def outcomes(analysis, requests):
    """The outcome of each line of sbatch flags. `why` makes this same call for one request."""
    asks = [
        judge.Ask(shape.to_request(analysis, shape.Shape(), flags=shlex.split(flags))) for flags in requests
    ]
    return {flags: best.outcome for flags, best in zip(requests, judge.judge(analysis, asks), strict=True)}
