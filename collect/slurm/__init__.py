"""Slurm 20.02 to 26.05."""

import os
from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import ClassVar

from nodetop.collect.backend import Backend, DryRun, Host, Settings
from nodetop.collect.command_line import CommandLine
from nodetop.collect.record import Capture, Output, Query, Row
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.slurm import (
    admission,
    alter,
    choices,
    command_line,
    commands,
    crashes,
    dry_run,
    options,
    pasted,
    redaction,
    script,
    tables,
    tested_size,
    topology,
)
from nodetop.collect.slurm import flags as sbatch
from nodetop.collect.slurm.config import Config


class Slurm(Backend):
    name = "slurm"
    title = "Slurm"
    queue_term = "partition"
    account_term = "account"
    submit_command = "sbatch"
    submit_programs = command_line.PROGRAMS
    dry_run_command = "sbatch --test-only"
    full_listing = pasted.FULL_LISTING
    cleared_variables = (
        "SQUEUE_*",
        "SINFO_*",
        "SCONTROL_*",
        "SACCTMGR_*",
        "SBATCH_*",
        "SLURM_JSON",
        "SLURM_YAML",
    )
    fixed_variables: ClassVar[Mapping[str, str]] = {"SLURM_TIME_FORMAT": "standard", "SLURM_BITSTR_LEN": "0"}
    dry_run_limit = 5  # Each is two calls to the controller, and the listings are about ten.
    parallel_queries = 5
    names_reservations = True
    checks_script_bytes = True

    def detect(self, host: Host) -> bool:
        return host.has("scontrol")

    def is_configured(self, host: Host) -> bool:
        """The client asks the controller nothing, but is slow to read a long slurm.conf."""
        if host.is_here and os.path.exists(os.environ.get("SLURM_CONF", "/etc/slurm/slurm.conf")):
            return True
        return "configuration source" not in host.run(Query("version", ("scontrol", "--version"))).stderr

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        config, partitions = (done[name].stdout if name in done else "" for name in ("config", "partitions"))
        return [*commands.QUERIES, *topology.queries(config, partitions)]

    def recognise(self, text: str) -> str | None:
        return commands.recognise(text) or pasted.recognise(text)

    def joined(self, question: str, first: str, second: str) -> str | None:
        return pasted.joined(question, first, second)

    def legacy_question(self, command: str, stdout: str) -> str | None:
        return commands.legacy_question(command)

    def redact(self, question: str, stdout: str) -> str:
        return pasted.redact(question, redaction.redact(question, stdout))

    def unix_groups(self, capture: Capture) -> set[str]:
        return tables.unix_groups(capture)

    def parse(self, capture: Capture, rows: Rows) -> None:
        with pasted.restated(rows) as listed:
            tables.fill(listed, rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        return sbatch.to_request(options.overlay({}, options.read(flags)))

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        return script.read(text, flags)

    def flags_from(self, environment: Mapping[str, str], settings: Settings) -> list[str]:
        return options.from_environment(environment, Config(settings))

    def spellings(self, request: Request, settings: Settings) -> Sequence[Request]:
        return choices.of(request, settings)

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        return admission.prepare(request, queue, settings)

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        return sbatch.write(request)

    def read_command(self, words: Sequence[str]) -> CommandLine:
        return command_line.read(words)

    def undoing_flags(self, request: Request, settings: Settings) -> list[str]:
        """Under OverSubscribe=YES this flag would also let other jobs onto the same CPUs."""
        is_harmless = request.sharing == "shared" and "_oversubscribes" not in settings
        return ["--exclusive=oversubscribe"] if is_harmless else []

    def piped(self, command: CommandLine) -> CommandLine:
        return command_line.piped(command)

    def unheld(self, job: Row) -> tuple[str, list[str]] | None:
        return alter.unheld(job)

    def alter(self, job: Row, was: Request, wanted: Request, settings: Settings) -> list[list[str]]:
        return alter.commands(job, was, wanted, settings)

    def has_submit_filter(self, settings: Settings) -> bool:
        return Config(settings).has_submit_filter

    def lists_settle_access(self, queue: str, settings: Settings) -> bool:
        return dry_run.lists_settle_access(queue, settings)

    def dry_run_hazard(self, request: Request, settings: Settings) -> str | None:
        return crashes.cause(request, settings)

    def dry_run(self, request: Request, settings: Settings) -> Sequence[Query]:
        return dry_run.queries(request, settings)

    def on_predicted_nodes(
        self, request: Request, queue: str, said: DryRun, settings: Settings
    ) -> Request | None:
        return tested_size.on_smaller_nodes(request, queue, said.predicted_nodes or "", settings)

    def read_dry_run(
        self, request: Request, outputs: Sequence[Output], settings: Settings, zone: tzinfo
    ) -> DryRun:
        return dry_run.read(request, outputs[0], settings, zone)


BACKEND = Slurm()
