"""Takes a capture of a live cluster."""

from dataclasses import replace
from datetime import UTC, datetime

from nodetop.collect import identity, registry
from nodetop.collect.backend import Backend
from nodetop.collect.record import Capture, Output, Query
from nodetop.collect.runner import Runner

WITHHELD = 125


def redacted(backend: Backend, output: Output) -> Output:
    """The output as it may be kept."""
    try:
        clean = backend.redact(output.question, output.stdout)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        note = "the output was too damaged to remove secrets from, and was withheld"
        stderr = note if output.ok else output.stderr
        return replace(
            output, stdout="", stderr=stderr, exit_code=output.exit_code or WITHHELD, is_redacted=True
        )
    return output if clean == output.stdout else replace(output, stdout=clean, is_redacted=True)


def choose_backend(runner: Runner, name: str | None) -> Backend:
    return registry.named(name) if name else registry.detect(runner.host)


def take(
    backend: Backend, runner: Runner, cluster: str | None = None, *, for_verdicts: bool = True
) -> Capture:
    """Run each of the backend's queries once. A failure is kept as an output; nothing is raised."""
    captured_at = datetime.now(UTC)
    done: dict[str, Output] = {}

    def ask(query: Query) -> Output:
        return redacted(backend, runner.run(query, backend))

    def is_due(query: Query) -> bool:
        return query.question not in done and (for_verdicts or not query.is_for_verdicts)

    while due := list(filter(is_due, backend.queries(done))):
        done |= {output.question: output for output in runner.map(ask, due, backend.parallel_queries)}
    user, groups = identity.caller(runner)
    zone = identity.zone_of(runner)
    capture = Capture(backend.name, captured_at, zone, tuple(done.values()), user, groups, cluster=cluster)
    return replace(capture, group_members=identity.group_members(runner, backend.unix_groups(capture)))
