"""Kubernetes, through kubectl. A namespace or a Kueue LocalQueue is a queue, and a pod is a job.

Every saved file is shown to every backend, so only what recognises one is imported at once.
"""

from collections.abc import Mapping, Sequence
from datetime import tzinfo
from typing import TYPE_CHECKING

from nodetop.collect.backend import Backend, DryRun, Host, Settings
from nodetop.collect.kubernetes import commands, described, documents
from nodetop.collect.record import Capture, Output, Query
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows

if TYPE_CHECKING:
    from nodetop.collect.kubernetes.site import Site


def _site(settings: Settings) -> "Site":
    from nodetop.collect.kubernetes.site import Site

    return settings.once(Site)


class Kubernetes(Backend):
    name = "kubernetes"
    title = "Kubernetes"
    queue_term = "namespace"
    submit_command = "kubectl run"
    dry_run_command = "kubectl create --dry-run=server"
    has_walltime = False
    dry_run_rewrites = True

    def detect(self, host: Host) -> bool:
        """A kubectl with no context is not a cluster, except in a pod, where it needs none."""
        if not host.has("kubectl"):
            return False
        has_context = "current-context is not set" not in host.run(commands.CURRENT_CONTEXT).stderr
        return has_context or host.run(commands.IN_POD).ok

    def queries(self, done: Mapping[str, Output]) -> Sequence[Query]:
        from nodetop.collect.kubernetes import rounds

        return rounds.due(done)

    def recognise(self, text: str) -> str | None:
        return described.recognise(text) or documents.recognise(text)

    def joined(self, question: str, first: str, second: str) -> str | None:
        return first + second if question == described.QUESTION else None

    def legacy_question(self, command: str, stdout: str) -> str | None:
        """By the command, since a refused listing is an empty list of no kind."""
        words = command.split()[1:3]
        if words == ["auth", "whoami"]:
            return "whoami"
        question = words[1].removesuffix("s") + "s" if len(words) == 2 and words[0] == "get" else ""
        return question if question in commands.KINDS else None

    def redact(self, question: str, stdout: str) -> str:
        return described.redact(stdout) if question == described.QUESTION else documents.redact(stdout)

    def parse(self, capture: Capture, rows: Rows) -> None:
        from nodetop.collect.kubernetes import tables

        with described.restated(rows):
            tables.fill(rows)

    def read_flags(self, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.kubernetes.flags import read

        return read(flags, _site(settings))

    def read_script(self, text: str, flags: Sequence[str], settings: Settings) -> Request:
        from nodetop.collect.kubernetes.flags import read
        from nodetop.collect.kubernetes.manifests import read_manifest

        return read(flags, _site(settings), read_manifest(text))

    def spellings(self, request: Request, settings: Settings) -> Sequence[Request]:
        from nodetop.collect.kubernetes import placement

        return placement.spellings(request, _site(settings))

    def prepare(self, request: Request, queue: str, settings: Settings) -> Request:
        from nodetop.collect.kubernetes import placement

        return placement.prepare(request, queue, _site(settings))

    def write_flags(self, request: Request, settings: Settings) -> list[str]:
        from nodetop.collect.kubernetes.flags import write
        from nodetop.collect.kubernetes.workload import workload_of

        site = _site(settings)
        return write(workload_of(request, site), site.namespace_for(request))

    def submit_line(self, flags: Sequence[str]) -> str:
        from nodetop.collect.kubernetes.flags import shell_line

        return shell_line(flags)

    def dry_run(self, request: Request, settings: Settings) -> Sequence[Query]:
        from nodetop.collect.kubernetes.dry_run import queries

        return queries(request, _site(settings))

    def read_dry_run(
        self, request: Request, outputs: Sequence[Output], settings: Settings, zone: tzinfo
    ) -> DryRun:
        from nodetop.collect.kubernetes.dry_run import read

        return read(request, outputs, _site(settings))


BACKEND = Kubernetes()
