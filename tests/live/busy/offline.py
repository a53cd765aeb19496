"""Judges saved cases with today's code, in this process and with no lab."""

import io
import os
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stderr, redirect_stdout, suppress
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import dry_runs, inputs, shape
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.inputs import Ask, Prepared
from nodetop.analyze.verdicts.judge import Question
from nodetop.cli import main
from nodetop.cli.context import Context
from nodetop.collect.record import Output
from nodetop.collect.runner import Runner
from nodetop.collect.source import Source
from nodetop.errors import UsageError
from tests.live.busy.cases import START, Answer, Case, DryRun, Run


class _Recorded(Runner):
    """Gives every dry run the answer that the script itself got, as if at the time of the snapshot."""

    def __init__(self, dry_run: DryRun, now: datetime) -> None:
        super().__init__()
        self._dry_run, self._now = dry_run, now

    def has(self, program):
        return program == "sbatch"

    def run(self, query, backend=None):
        assert query.argv[0] == "sbatch", f"{query.argv} was not recorded"
        if f"--qos={dry_runs._NO_SUCH_QOS}" in query.argv:
            return Output(query.question, query.argv, 1, "", "not recorded", self._now, 0)
        said = self._dry_run
        stderr = said.stderr
        if said.start:
            start = self._now + (said.start - datetime.fromtimestamp(said.at, UTC))
            stderr = START.sub(f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%S}", stderr)
        return Output(query.question, query.argv, said.exit_code, "", stderr, self._now, 0)


def _surroundings(case: Case, script: Path):
    script.write_bytes(case.script.text.encode())
    return mock.patch.dict(os.environ, case.script.env, NODETOP_ACCESS_TTL="0")


def _alone(analysis: Analysis, case: Case, script: Path, with_dry_runs: bool) -> None:
    is_tested = with_dry_runs and not case.about
    analysis.runner = _Recorded(case.dry_run, analysis.captured_at) if is_tested else None
    analysis.recorded_access = []
    with (
        _surroundings(case, script),
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
    ):
        main.run(["--json", "why", *(case.about or ["--no-fixes", str(script)])], Context(opened=analysis))
    case.nodetop = Answer.of_why(stdout.getvalue(), stderr.getvalue())


class _EachItsOwn:
    """The dry runs of several cases in one question. An answer that would speak for the others too is withheld."""

    is_limited = True

    def __init__(self, runs: Sequence[DryRuns], prepared: Sequence[Prepared]) -> None:
        self._runs, self._prepared = runs, prepared
        self.withheld: set[int] = set()

    def replaces_qos(self, trial):
        return self._runs[self._prepared[trial.row_id].request_id].replaces_qos(trial)

    def ask(self, groups):
        answers = []
        for number, runs in enumerate(self._runs):
            own = runs.ask([one for one in groups if self._prepared[one[0].row_id].request_id == number])
            if dry_runs.lasting(own):
                self.withheld.add(number)
            else:
                answers += own
        return answers


def _together(analysis: Analysis, cases: Sequence[Case], script: Path, with_dry_runs: bool) -> None:
    """Answers those that one pass of the rules can. A pass costs about the same for any number of jobs."""
    asked, asks, runs = [], [], []
    for case in (case for case in cases if not (case.about or case.is_timed)):
        analysis.runner = _Recorded(case.dry_run, analysis.captured_at)
        with _surroundings(case, script), suppress(UsageError):
            request = shape.to_request(analysis, shape.Shape(), str(script))
            if not request.parts:
                asked.append(case)
                asks.append(Ask(request))
                runs.append(DryRuns(analysis))
    if not asks:
        return
    prepared = inputs.prepare(asks, analysis.backend, analysis.settings, analysis.queues)
    tests = _EachItsOwn(runs, prepared)
    for best in Question(analysis, prepared).confirm(tests if with_dry_runs else None).judgements():
        if best.request_id not in tests.withheld:
            codes = ", ".join(blocker.code for blocker in best.blockers)
            asked[best.request_id].nodetop = Answer(best.outcome, f"{best.verdict} in {best.queue}. {codes}")


def judge(run: Run, *, with_dry_runs: bool = True, together: bool = False) -> None:
    """Replace each case's `nodetop` with what `why` says. `together` is several times as quick, and says less."""
    with tempfile.TemporaryDirectory() as folder:
        snapshot, script = Path(folder, "snapshot.json"), Path(folder, "job.sh")
        for key in dict.fromkeys(case.snapshot for case in run.cases):
            snapshot.write_text(run.snapshots[key])
            analysis = open_analysis(Source(replay=str(snapshot)))
            cases = [case for case in run.cases if case.snapshot == key]
            for case in cases:
                case.nodetop = None
            if together and len(cases) > 1:
                _together(analysis, cases, script, with_dry_runs)
            for case in cases:
                if not case.nodetop:
                    _alone(analysis, case, script, with_dry_runs)
