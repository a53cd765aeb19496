"""Snapshots written by nodetop 0.1 to 0.7."""

import re
from datetime import datetime
from typing import Any

from nodetop.collect import identity, registry
from nodetop.collect.capture import redacted
from nodetop.collect.record import Capture, Output, zone_named
from nodetop.collect.snapshot_json import typed
from nodetop.errors import SourceError, UsageError


def from_document(document: dict[str, Any], name: str) -> Capture:
    try:
        backend = registry.named(typed(document["backend"], str))
        outputs: dict[str, Output] = {}
        for command, result in document["commands"].items():
            stdout, stderr = (typed(result.get(stream, ""), str) for stream in ("stdout", "stderr"))
            question = backend.legacy_question(command, stdout)
            # Where a second spelling of a query was tried, the one that worked is the answer.
            if question and not (question in outputs and outputs[question].ok):
                output = Output(
                    question, tuple(command.split(" ")), typed(result["rc"], int) % 256, stdout, stderr
                )
                outputs[question] = redacted(backend, output)
        captured_at = datetime.fromisoformat(document["captured_at"])
    except (LookupError, TypeError, ValueError, AttributeError, UsageError) as error:
        raise SourceError(f"{name} is a damaged nodetop 0.x snapshot: {error}") from None
    zone = identity.local_zone()
    user = re.search(r"\buser=(\S+)", " ".join(document["commands"]))
    return Capture(
        backend.name,
        captured_at if captured_at.tzinfo else captured_at.replace(tzinfo=zone_named(zone)),
        zone,
        tuple(outputs.values()),
        user[1] if user else None,
        origin="legacy",
        notes=(f"this snapshot records no time zone; {zone} is assumed",),
    )
