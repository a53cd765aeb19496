"""IBM Spectrum LSF. Each method imports what it needs: detection asks every backend."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from nodetop.collect.backend import Backend, Host, Settings
from nodetop.collect.command_line import CommandLine
from nodetop.collect.lsf import commands
from nodetop.collect.record import Capture, Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows


class Lsf(Backend):
    name = "lsf"
    title = "LSF"
    submit_command = "bsub"
    submit_programs = ("bsub",)
    redirects_script = True
    cleared_variables = ("LSB_B*_FORMAT", "LSF_LS*_FORMAT")
    # Unset, a client waits for ever for a batch daemon that is down.
    fixed_variables = MappingProxyType({"LSB_NTRIES": "1"})

    def detect(self, host: Host) -> bool:
        return host.has("bhosts") and host.has("bqueues")

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        return commands.queries(done)

    def recognise(self, text: str) -> str | None:
        return commands.recognise(text)

    def legacy_question(self, command: str, stdout: str) -> str | None:
        return commands.LEGACY.get(command) or commands.recognise(stdout)

    def redact(self, question: str, stdout: str) -> str:
        from nodetop.collect.lsf import config, job_listing

        if question in commands.JOB_QUESTIONS:
            return job_listing.redact(stdout)
        if question == "lsf_conf":
            return config.redact(stdout)
        return commands.without_hooks(stdout) if question == "queue_details" else stdout

    def unix_groups(self, capture: Capture) -> set[str]:
        from nodetop.collect.lsf import tables

        return tables.unix_groups(capture)

    def parse(self, capture: Capture, rows: Rows) -> None:
        from nodetop.collect.lsf import tables

        tables.fill(rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.lsf import bsub

        return bsub.read([], flags, settings)

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.lsf import bsub

        return bsub.read(bsub.directives(text), flags, settings)

    def flags_from(self, environment: Mapping[str, str], settings: Settings) -> list[str]:
        from nodetop.collect.lsf.bsub import VARIABLES

        return [f"{name}={environment[name]}" for name in VARIABLES if environment.get(name, "").strip()]

    def read_command(self, words: Sequence[str]) -> CommandLine:
        from nodetop.collect.lsf.bsub import read_command

        return read_command(words)

    def alter(self, job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
        from nodetop.collect.lsf.alter import commands

        return commands(job, was, wanted, settings)

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        from nodetop.collect.lsf import admission

        return admission.prepare(request, queue, settings)

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        from nodetop.collect.lsf import submit_line

        return submit_line.write(request, settings)


BACKEND = Lsf()
