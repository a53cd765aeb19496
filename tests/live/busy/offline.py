"""Judges saved cases with today's code, in this process and with no lab."""

import io
import os
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from nodetop.analyze.sources.opening import open_analysis
from nodetop.cli import main
from nodetop.cli.context import Context
from nodetop.collect.record import Output
from nodetop.collect.runner import Runner
from nodetop.collect.source import Source
from tests.live.busy.cases import START, Answer, DryRun, Run


class _Recorded(Runner):
    """Gives every dry run the answer that the script itself got, as if at the time of the snapshot."""

    def __init__(self, dry_run: DryRun, now: datetime) -> None:
        super().__init__()
        self._dry_run, self._now = dry_run, now

    def has(self, program):
        return program == "sbatch"

    def run(self, query, backend=None):
        assert query.argv[0] == "sbatch", f"{query.argv} was not recorded"
        said = self._dry_run
        stderr = said.stderr
        if said.start:
            start = self._now + (said.start - datetime.fromtimestamp(said.at, UTC))
            stderr = START.sub(f"{start.astimezone(UTC):%Y-%m-%dT%H:%M:%S}", stderr)
        return Output(query.question, query.argv, said.exit_code, "", stderr, self._now, 0)


def judge(run: Run, *, with_dry_runs: bool = True) -> None:
    """Replace each case's `nodetop`."""
    with tempfile.TemporaryDirectory() as folder:
        snapshot, script = Path(folder, "snapshot.json"), Path(folder, "job.sh")
        for key in dict.fromkeys(case.snapshot for case in run.cases):
            snapshot.write_text(run.snapshots[key])
            analysis = open_analysis(Source(replay=str(snapshot)))
            for case in (case for case in run.cases if case.snapshot == key):
                script.write_bytes(case.script.text.encode())
                is_tested = with_dry_runs and not case.about
                analysis.runner = _Recorded(case.dry_run, analysis.captured_at) if is_tested else None
                analysis.recorded_access = []
                with (
                    mock.patch.dict(os.environ, case.script.env, NODETOP_ACCESS_TTL="0"),
                    redirect_stdout(io.StringIO()) as stdout,
                    redirect_stderr(io.StringIO()) as stderr,
                ):
                    about = case.about or ["--no-fixes", str(script)]
                    main.run(["--json", "why", *about], Context(opened=analysis))
                case.nodetop = Answer.of_why(stdout.getvalue(), stderr.getvalue())
