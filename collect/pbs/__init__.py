"""PBS Professional, OpenPBS and Torque."""

from collections.abc import Mapping, Sequence

from nodetop.collect.backend import Backend, Host, Settings
from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Capture, Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows


class Pbs(Backend):
    """Each method imports what it needs, since detection loads this module on every cluster."""

    name = "pbs"
    title = "PBS or Torque"
    submit_command = "qsub"
    submit_programs = ("qsub",)
    excludes_hosts = False
    # These make Torque's qstat leave jobs out.
    cleared_variables = ("PBS_QSTAT_EXECONLY", "PBS_QSTAT_NO_COMPLETE")

    def detect(self, host: Host) -> bool:
        from nodetop.collect.pbs.commands import detect

        return detect(host)

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        from nodetop.collect.pbs.commands import queries

        return queries(done)

    def recognise(self, text: str) -> str | None:
        from nodetop.collect.pbs.recognition import recognise

        return recognise(text)

    def legacy_question(self, command: str, stdout: str) -> str | None:
        # By the command, so that one which failed or printed nothing still counts as asked.
        starts = {"pbsnodes -a": "nodes", "qstat -Qf": "queues", "qstat -f": "jobs"}
        return next((question for start, question in starts.items() if command.startswith(start)), None)

    def redact(self, question: str, stdout: str) -> str:
        from nodetop.collect.pbs.redaction import redact

        return redact(question, stdout)

    def unix_groups(self, capture: Capture) -> set[str]:
        from nodetop.collect.pbs.identities import named_groups

        return named_groups(capture)

    def parse(self, capture: Capture, rows: Rows) -> None:
        from nodetop.collect.pbs.parse import parse

        parse(capture, rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.pbs.flags import read_flags

        return read_flags(flags, settings)

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.pbs.flags import read_script

        return read_script(text, flags, settings)

    def spellings(self, request: Request, settings: Settings) -> Sequence[Request]:
        from nodetop.collect.pbs.spellings import spellings

        return spellings(request, settings)

    def read_command(self, words: Sequence[str]) -> CommandLine:
        from nodetop.collect.pbs.options import read_command

        return read_command(words)

    def alter(self, job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
        from nodetop.collect.pbs.alter import commands

        return commands(job, was, wanted, settings)

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        from nodetop.collect.pbs.defaults import prepare

        return prepare(request, queue, settings)

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        from nodetop.collect.pbs.submit_line import write_flags

        return write_flags(request, settings)


BACKEND = Pbs()
