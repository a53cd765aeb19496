"""IBM Spectrum LSF."""

from collections.abc import Mapping, Sequence

from nodetop.collect.backend import Backend, Host, Settings
from nodetop.collect.record import Capture, Output, Query
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows
from nodetop.errors import UsageError


class Lsf(Backend):
    name = "lsf"
    title = "LSF"
    submit_command = "bsub"

    def detect(self, host: Host) -> bool:
        return host.has("bhosts") and host.has("bqueues")

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        return ()

    def recognise(self, text: str) -> str | None:
        return None

    def parse(self, capture: Capture, rows: Rows) -> None:
        rows.gap("nodes", "absent", "LSF's listings are not read yet")

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        raise UsageError("bsub's flags are not read yet")

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        raise UsageError("#BSUB lines are not read yet")

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        raise UsageError("bsub's flags are not written yet")


BACKEND = Lsf()
