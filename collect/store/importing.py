"""`import`: files into the store."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from nodetop.collect.record import Capture
from nodetop.collect.runs.logs import Logs
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source, read_file
from nodetop.collect.store import arrivals
from nodetop.collect.store.layout import Store
from nodetop.collect.store.results import report
from nodetop.errors import SchedulerUnavailableError, SourceError
from nodetop.result import Result


def _read(name: str, source: Source) -> Capture | ParsedSnapshot:
    if name != "demo" and not os.path.lexists(name):
        raise SourceError(f"cannot read {name}: no such file or folder")
    try:
        snapshot = read_file(source, name)
    except SchedulerUnavailableError as error:
        raise SourceError(f"{name} shows no cluster: {error}") from None
    return snapshot if isinstance(snapshot, ParsedSnapshot) else snapshot.capture


def import_files(
    source: Source, names: Sequence[str], *, shared: bool = False, columns: Sequence[str] = ()
) -> Result:
    store, problems = Store(source.store), []
    logs = Logs(source, store, columns)
    if shared or store.marker:
        store.create(shared=shared)

    def captures() -> Iterator[Capture | ParsedSnapshot]:
        for name in names:
            try:
                if not logs.offer(Path(name)):
                    yield _read(name, source)
            except SourceError as error:
                problems.append(str(error))

    added = arrivals.add_captures(store, captures())
    if problems and not (added.stored or added.known or logs.read):
        raise SourceError(problems[0] + (f" (and {len(problems) - 1} more)" if problems[1:] else ""))
    body = {
        "stored": len(added.stored),
        "already_stored": len(added.known),
        "runs_stored": logs.stored,
        "runs_already_stored": max(logs.read - logs.stored, 0),
        "run_clusters": sorted(logs.clusters),
    }
    result = report("import", store, body, problems)
    result.caveats += dict.fromkeys(logs.caveats)
    return result
