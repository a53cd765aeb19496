"""`backends`: which schedulers are here, and which can confirm access."""

from nodetop.collect import registry
from nodetop.collect.runner import Runner
from nodetop.result import Result


def backends(via: str | None) -> Result:
    runner, rows = Runner(via), []
    for backend in registry.every():
        is_here, command = backend.detect(runner.host), backend.dry_run_command
        rows.append(
            {
                "name": backend.name,
                "title": backend.title,
                "queue_term": backend.queue_term,
                "available": is_here,
                "has_dry_run": command is not None,
                "dry_run_command": command,
                "can_dry_run_here": bool(is_here and command and runner.has(command.split()[0])),
            }
        )
    detected = registry.detect(runner.host).name
    return Result("backends", {}, {}, [], {"detected": detected, "backends": rows})
