"""Grid Engine: Sun's, and the descendants that keep its commands."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import ClassVar

from nodetop.collect.backend import Backend, DryRun, Host, Settings
from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Capture, Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.sge import (
    access,
    command_line,
    commands,
    dry_run,
    job_details,
    placement,
    qconf,
    recognition,
    site,
    submission,
    tables,
    translation,
)


class GridEngine(Backend):
    name = "sge"
    title = "Grid Engine"
    submit_command = "qsub"
    submit_programs = command_line.PROGRAMS
    dry_run_command = "qsub -w p"
    fixed_variables: ClassVar[Mapping[str, str]] = {"SGE_SINGLE_LINE": "1"}

    def detect(self, host: Host) -> bool:
        return commands.detect(host)

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        return commands.queries(done)

    def recognise(self, text: str) -> str | None:
        return recognition.recognise(text)

    def legacy_question(self, command: str, stdout: str) -> str | None:
        return recognition.legacy_question(command)

    def redact(self, question: str, stdout: str) -> str:
        return job_details.redact(stdout) if question.startswith("job_details") else stdout

    def unix_groups(self, capture: Capture) -> set[str]:
        output = capture.by_question.get("access_list")
        try:
            return access.unix_groups(qconf.read_records(output.stdout, "access_list")) if output else set()
        except ValueError:
            return set()

    def parse(self, capture: Capture, rows: Rows) -> None:
        tables.fill(rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        return translation.to_request(submission.read(flags), site.of(settings))

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        asked = submission.read(submission.directives(text, flags), flags)
        return translation.to_request(asked, site.of(settings))

    def spellings(self, request: Request, settings: Settings) -> Sequence[Request]:
        known = site.of(settings)
        return [
            one for way in translation.spellings(request, known) for one in placement.readings(way, known)
        ]

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        return placement.prepare(request, queue, site.of(settings))

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        return translation.to_submission(request, site.of(settings)).flags()

    def read_command(self, words: Sequence[str]) -> CommandLine:
        return command_line.read(words)

    def piped(self, command: CommandLine) -> CommandLine | None:
        return command_line.piped(command)

    def alter(self, job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
        before, after = (translation.to_submission(one, site.of(settings)) for one in (was, wanted))
        return command_line.alter(job, before, after)

    def dry_run(self, request: Request, settings: Settings) -> Sequence[Query]:
        return dry_run.queries(translation.to_submission(request, site.of(settings)))

    def read_dry_run(
        self, request: Request, outputs: Sequence[Output], settings: Settings, zone: tzinfo
    ) -> DryRun:
        known = site.of(settings)
        return dry_run.read(translation.to_submission(request, known), outputs, known)


BACKEND = GridEngine()
