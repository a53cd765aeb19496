"""Finds the snapshot that `--replay TIME` means, and says how far to trust it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.wording import counted
from nodetop.collect import identity
from nodetop.collect.parse import PARSER_VERSION
from nodetop.collect.source import Source
from nodetop.collect.store import index
from nodetop.collect.store.days import clusters_of, usual_interval
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.reading import StoredTables
from nodetop.collect.store.snapshot import StoredSnapshot
from nodetop.collect.store.times import replay_moment, written
from nodetop.errors import SchedulerUnavailableError, SourceError, UsageError

CLOCK_SLACK = timedelta(minutes=2)
# A snapshot is stale after two usual intervals, within these bounds.
_STALE_BETWEEN = timedelta(minutes=15), timedelta(minutes=90)


def _backwards(
    store: Store, cluster: str, moment: datetime, damaged: list[str]
) -> Iterator[tuple[Day, Entry]]:
    for date in reversed(index.dates(store, cluster)):
        if date <= moment.date().isoformat():
            day = index.read_day(store, cluster, date)
            damaged += [str(day.damaged_index)] if day.damaged_index else []
            yield from ((day, entry) for entry in reversed(day.entries) if entry.captured_at <= moment)


def _the_cluster(store: Store, name: str | None) -> str:
    clusters = clusters_of(store, name)
    if len(clusters) > 1:
        # A collector that has not yet reached its scheduler files the outages under the scheduler's name.
        ever = replay_moment("latest", datetime.now(UTC))
        seen = [c for c in clusters if not all(e.is_outage for _, e in _backwards(store, c, ever, []))]
        clusters = seen or clusters
    if len(clusters) > 1:
        listed = ", ".join(clusters[:12]) + " and more" * (len(clusters) > 12)
        raise UsageError(f"the store holds several clusters; choose one with --cluster: {listed}")
    if not clusters:
        raise SourceError(f"the store {store.root} is empty; `nodetop collect` adds a snapshot")
    return clusters[0]


def _nothing_by(store: Store, cluster: str, moment: datetime, damaged: list[str]) -> SourceError:
    if damaged:
        return SourceError(f"{damaged[0]} is damaged, and the store has no earlier snapshot to answer from")
    for date in index.dates(store, cluster):
        if entries := index.read_day(store, cluster, date).entries:
            return SourceError(
                f"the store has no snapshot of {cluster} at or before {written(moment)};"
                f" its first is {written(entries[0].captured_at)}"
            )
    return SourceError(f"the store {store.root} has no snapshot of {cluster}; `nodetop collect` adds one")


def _outage(
    analysis: Analysis, entry: Entry, earlier: Iterator[tuple[Day, Entry]]
) -> SchedulerUnavailableError:
    good = next((found for _, found in earlier if not found.is_outage), None)
    failures = [gap["detail"] for gap in analysis.gaps if gap["cause"] in ("failed", "damaged")]
    return SchedulerUnavailableError(
        f"{entry.cluster} could not be read at {written(entry.captured_at)}: {(failures or ['no nodes'])[0]}"
        + (f"; the last snapshot before the outage is --replay {written(good.captured_at)}" if good else "")
    )


def _roughly(span: timedelta) -> str:
    if span.days > 1:
        return counted(span.days, "day")
    minutes = span // timedelta(minutes=1)
    return counted(minutes // 60, "hour") if minutes >= 120 else counted(minutes, "minute")


def _is_stale(day: Day, age: timedelta) -> bool:
    usual = usual_interval(day.entries) or timedelta()
    return age > min(max(usual * 2, _STALE_BETWEEN[0]), _STALE_BETWEEN[1])


def _doubts(day: Day, entry: Entry, moment: datetime, now: datetime) -> Iterator[str]:
    if _is_stale(day, age := min(moment, now) - entry.captured_at):
        late = _roughly(age)
        yield (
            f"this snapshot is stale: it is {late} old; is `nodetop collect` still running?"
            if moment >= now
            else f"this snapshot is stale: it was taken {late} before the time that you asked for"
        )
    if entry.captured_at - now > CLOCK_SLACK:
        ahead = _roughly(entry.captured_at - now)
        yield f"the clocks disagree: this snapshot is dated {ahead} ahead of this host's"
    if entry.parser_version != PARSER_VERSION and not entry.has_raw:
        yield "another release parsed this snapshot, and its raw output has been pruned"


def _recall_access(analysis: Analysis, snapshot: StoredSnapshot) -> None:
    is_own = analysis.user == analysis.header["captured_by"]
    if is_own and (answers := snapshot.dry_runs(analysis.database.connection)):
        analysis.recorded_access = answers
        analysis.notes.append("access was tested by dry runs when this snapshot was taken")


def replay(source: Source) -> Analysis:
    now = datetime.now(UTC)
    moment = replay_moment(source.replay or "latest", now)
    store = Store(source.store)
    cluster = _the_cluster(store, source.cluster)
    damaged: list[str] = []
    candidates, lost_days = _backwards(store, cluster, moment, damaged), set()
    for day, entry in candidates:
        if day.date in lost_days and entry not in day.recent:
            continue
        snapshot = StoredSnapshot(StoredTables(store, [day], [entry]), entry)
        if snapshot.is_whole():
            break
        damaged += snapshot.damaged
        lost_days |= set() if entry in day.recent else {day.date}
    else:
        raise _nothing_by(store, cluster, moment, damaged)
    notes = [f"{path} is damaged, so an earlier snapshot answers" for path in damaged]
    notes += [
        f"{path} is damaged, so the raw output was parsed; `nodetop rebuild` mends it"
        for path in snapshot.damaged
    ]
    notes += _doubts(day, entry, moment, now)
    analysis = Analysis(
        snapshot, "store", source.as_user or identity.local_user(), None, source.units, notes, store=store
    )
    if entry.is_outage:
        raise _outage(analysis, entry, candidates)
    analysis.is_stale = _is_stale(day, min(moment, now) - entry.captured_at)
    _recall_access(analysis, snapshot)
    return analysis
