"""A capture as a JSON document: format 1."""

from datetime import datetime
from typing import Any, TypeVar

from nodetop._version import __version__
from nodetop.collect import registry
from nodetop.collect.capture import redacted
from nodetop.collect.record import Capture, Output
from nodetop.collect.units import LARGEST_COUNT
from nodetop.errors import SourceError, UsageError

T = TypeVar("T")

FORMAT = "nodetop-snapshot"
FORMAT_VERSION = 1


def header(capture: Capture) -> dict[str, Any]:
    """All of a capture but its commands."""
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "snapshot_id": capture.snapshot_id,
        "backend": capture.backend,
        "captured_at": capture.captured_at.isoformat(),
        "time_zone": capture.time_zone,
        "user": capture.user,
        "groups": list(capture.groups),
        "group_members": capture.group_members,
        "cluster": capture.cluster,
        "origin": capture.origin,
        "notes": list(capture.notes),
    }


def to_document(capture: Capture) -> dict[str, Any]:
    commands = [
        vars(output) | {"started_at": output.started_at and output.started_at.isoformat()}
        for output in capture.outputs
    ]
    return header(capture) | {"commands": commands}


def check_version(document: dict[str, Any], name: str) -> None:
    version = document.get("format_version")
    if document.get("format") != FORMAT or not isinstance(version, int):
        raise SourceError(f"{name} is not a nodetop snapshot")
    if version > FORMAT_VERSION:
        raise SourceError(
            f"{name} has snapshot format {version} and this nodetop reads up to {FORMAT_VERSION}; upgrade nodetop"
        )


def typed(value: object, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {kind.__name__}, found {type(value).__name__}")
    return value


def _texts(values: object) -> tuple[str, ...]:
    return tuple(typed(value, str) for value in typed(values, list))


def _instant(value: object) -> datetime:
    moment = value if isinstance(value, datetime) else datetime.fromisoformat(typed(value, str))
    if moment.tzinfo is None or not 1970 < moment.year < 9000:
        raise ValueError(f"{value} is not a time with an offset")
    return moment


def _output(command: dict[str, Any]) -> Output:
    return Output(
        typed(command["question"], str),
        _texts(command["argv"]),
        max(-255, min(typed(command["exit_code"], int), LARGEST_COUNT)),
        typed(command["stdout"], str),
        typed(command["stderr"], str),
        _instant(command["started_at"]) if command.get("started_at") else None,
        None if command.get("duration_seconds") is None else float(command["duration_seconds"]),
        bool(command.get("is_redacted")),
    )


def from_document(document: dict[str, Any], name: str) -> Capture:
    """The capture, redacted again: the file may come from anywhere."""
    check_version(document, name)
    try:
        backend = registry.named(typed(document["backend"], str))
        capture = Capture(
            backend.name,
            _instant(document["captured_at"]),
            typed(document["time_zone"], str),
            tuple(redacted(backend, _output(command)) for command in document["commands"]),
            typed(document["user"], str) if document["user"] is not None else None,
            _texts(document["groups"]),
            {group: list(_texts(users)) for group, users in document["group_members"].items()},
            typed(document["cluster"], str) if document["cluster"] is not None else None,
            typed(document["origin"], str),
            _texts(document["notes"]),
            typed(document["snapshot_id"], str),
        )
        capture.zone  # noqa: B018 (an unknown zone should fail here, by name)
    except (LookupError, TypeError, ValueError, AttributeError, OSError, UsageError) as error:
        problem = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise SourceError(f"{name} is a damaged snapshot: {problem}") from None
    return capture
