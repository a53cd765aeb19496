"""Nodes with no scheduler: a list of hosts reached over ssh, or this machine alone."""

from collections.abc import Mapping, Sequence

from nodetop.collect.backend import Backend, Host, Settings
from nodetop.collect.record import Capture, Output, Query
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.collect.sshpool import commands, listings, shape, tables


class SshPool(Backend):
    name = "sshpool"
    title = "ssh pool"
    queue_term = "pool"
    submit_command = ""  # Nothing is submitted: the user logs in to a node that has room.
    parallel_queries = 16
    has_walltime = False

    def detect(self, host: Host) -> bool:
        return True

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        return commands.queries(done)

    def recognise(self, text: str) -> str | None:
        return listings.recognise(text)

    def legacy_question(self, command: str, stdout: str) -> str | None:
        return commands.legacy_question(command)

    def redact(self, question: str, stdout: str) -> str:
        return listings.redact(question, stdout)

    def parse(self, capture: Capture, rows: Rows) -> None:
        tables.fill(capture, rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        return shape.read(flags)

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        raise shape.no_scripts()

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        return shape.prepare(request, settings)

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        return shape.write(request)


BACKEND = SshPool()
