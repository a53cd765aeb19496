"""What many tests share: where the fixtures are, and the command line run in this process."""

import contextlib
import io
import json
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from nodetop.collect import duck
from nodetop.collect.backend import Settings
from nodetop.collect.record import Capture, Output
from nodetop.collect.snapshot import ParsedSnapshot

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
# Output that other sites published. It is not ours to ship, so tests that read it skip without it.
PUBLIC = ROOT.parent / "shared" / "corpus" / "public"
NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


@dataclass
class Ran:
    status: int
    stdout: str
    stderr: str


def run(*arguments):
    from nodetop.cli.main import run as run_command

    stdout, stderr = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        status = run_command([str(argument) for argument in arguments])
    return Ran(status, stdout.getvalue(), stderr.getvalue())


def run_json(*arguments):
    ran = run("--json", *arguments)
    assert ran.status in (0, 1), ran.stderr
    return json.loads(ran.stdout)


def replay_of(scene):
    """The arguments that replay a fixture's saved output at the time it was captured."""
    folder = FIXTURES / scene
    return ["--replay", folder / "saved", "--captured-at", (folder / "captured_at").read_text().strip()]


def capture_of(backend, user="ada", **texts):
    """A capture with these texts, by question."""
    outputs = tuple(Output(question, (), 0, text) for question, text in texts.items())
    return Capture(backend, NOON, "UTC", outputs, user, origin="saved")


def table(capture, name):
    """A table's rows as the rules see them: typed, and with defaults filled in."""
    with duck.connect() as connection:
        ParsedSnapshot(capture).load(connection, name)
        cursor = connection.execute(f"from {name}")
        columns = [column[0] for column in cursor.description]
        return [dict(zip(columns, row, strict=True)) for row in cursor.fetchall()]


def settings_of(capture):
    """What a backend reads requests with."""
    return Settings(lambda name: table(capture, name))
