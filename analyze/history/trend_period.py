"""The envelope of an answer about a stretch of history."""

from datetime import UTC, tzinfo

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources.history import History
from nodetop.collect.record import Row, zone_named
from nodetop.errors import SourceError, UsageError
from nodetop.result import Result

SIMULATED = "this history is simulated: only the demo's last snapshot was recorded from a real scheduler"


def require_one_cluster(history: History) -> None:
    if not history.entries:
        raise SourceError("there is no snapshot in that period; `nodetop store` shows what is kept")
    clusters = sorted({entry.cluster for entry in history.entries})
    if len(clusters) > 1:
        raise UsageError(
            f"the store has several clusters; choose one with --cluster: {', '.join(clusters[:12])}"
        )


def newest(history: History) -> Analysis:
    """The last snapshot that could be read, or else the last."""
    entries = history.entries
    return history.analysis(next((e for e in reversed(entries) if not e.is_outage), entries[-1]).snapshot_id)


def zone_of(header: Row) -> tzinfo:
    """Hours and weekdays are the cluster's own, so that a report reads the same anywhere."""
    try:
        return zone_named(header["time_zone"])
    except (LookupError, ValueError, TypeError, OSError):
        return UTC


def result(
    history: History, command: str, body: Row, caveats: list[str], last: Analysis | None = None
) -> Result:
    """`snapshot` is the newest one's header, and `period` says what was covered. Call it last."""
    entries = history.entries
    clusters = sorted({entry.cluster for entry in entries})
    is_simulated = history.source.replay == "demo" and len(entries) > 0
    period = {
        "clusters": clusters,
        "since": entries[0].captured_at if entries else None,
        "until": entries[-1].captured_at if entries else None,
        "snapshots": len(entries),
        "simulated": is_simulated,
    }
    header = (last or newest(history)).header if len(clusters) == 1 else {}
    said = [*[SIMULATED] * is_simulated, *history.notes, *caveats]
    if not entries and not any(runs.is_read for runs in history.runs):
        said.append("there is no snapshot in that period")
    return Result(command, header, {}, said, body | {"period": period | body.get("period", {})})
