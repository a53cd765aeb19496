"""What the user pointed at, and the taking of a live capture from it."""

import threading
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path

from nodetop.collect import capture as capturing
from nodetop.collect import snapshot_file
from nodetop.collect.record import Capture
from nodetop.collect.runner import Runner
from nodetop.collect.snapshot import ParsedSnapshot, Snapshot
from nodetop.errors import NoBackendError, SchedulerUnavailableError, UsageError

DEMO = Path(__file__).parent.parent / "data" / "demo" / "lab.json.gz"
DEMO_STORE = DEMO.parent / "store"


@dataclass(frozen=True)
class Source:
    """The global options that choose what to read, and whose view of it."""

    replay: str | None = None
    backend: str | None = None
    store: str | None = None
    cluster: str | None = None
    as_user: str | None = None
    via: str | None = None
    captured_at: str | None = None
    units: str = "human"
    tests_all: bool = False
    for_verdicts: bool = True  # Without, a live cluster is spared the listings that only a verdict needs.


def take_live(source: Source, runner: Runner) -> Capture:
    """A capture of the live cluster, however much of it failed."""
    backend = capturing.choose_backend(runner, source.backend)
    # The commands run while DuckDB is imported.
    importing = threading.Thread(target=import_module, args=("duckdb",), daemon=True)
    importing.start()
    try:
        return capturing.take(backend, runner, source.cluster, for_verdicts=source.for_verdicts)
    finally:
        importing.join()


def outage(snapshot: ParsedSnapshot) -> SchedulerUnavailableError | None:
    """The error for a capture in which nothing could be read."""
    tables, capture = snapshot.tables, snapshot.capture
    failures = [gap["detail"] for gap in tables["gaps"] if gap["cause"] in ("failed", "damaged")]
    if tables["nodes"] or (
        tables["queues"] and not any("nodes" in g["fact"] and g["cause"] != "hidden" for g in tables["gaps"])
    ):
        return None
    if not failures and capture.origin == "saved":
        return None
    if not failures:
        return SchedulerUnavailableError(
            f"{capture.backend} answered, but lists no nodes: the cluster is empty, or this is the wrong backend"
        )
    if capture.origin == "saved" and any(tables[name] for name in ("queues", "jobs", "limits")):
        return None
    is_absent = all(output.exit_code == 127 for output in capture.outputs)
    kind = NoBackendError if is_absent else SchedulerUnavailableError
    return kind(f"cannot read the {capture.backend} cluster: {_by_cause(failures)}")


def _by_cause(failures: list[str]) -> str:
    """Each reads `command: cause`, and a controller that is down gives every command the same cause."""
    alike: dict[str, list[str]] = {}
    for failure in dict.fromkeys(failures):
        alike.setdefault(failure.partition(": ")[2] or failure, []).append(failure)
    return "; ".join(
        first + f" ({len(rest)} more failed likewise)" * bool(rest) for first, *rest in alike.values()
    )


def captured_at(text: str | None) -> datetime | None:
    try:
        moment = datetime.fromisoformat(text) if text else None
        if moment and not 1970 < moment.year < 9000:
            raise ValueError(text)
    except ValueError:
        raise UsageError(f"--captured-at {text!r} is not a time; try 2026-03-01T09:30:00+01:00") from None
    return moment


def read_file(source: Source, name: str) -> Snapshot:
    """A snapshot file, saved output or the demo."""
    path = DEMO if name == "demo" else Path(name)
    snapshot = snapshot_file.read(
        path, captured_at=captured_at(source.captured_at), backend=source.backend, cluster=source.cluster
    )
    if isinstance(snapshot, ParsedSnapshot) and (error := outage(snapshot)):
        raise error
    return snapshot
