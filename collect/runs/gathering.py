"""Gathers a live cluster's runs: the newest in each `collect`, and the past in `backfill`."""

import contextlib
import time
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import groupby

from nodetop.collect import accounting
from nodetop.collect.accounting import DAY, Accounting, AccountingError
from nodetop.collect.record import Row
from nodetop.collect.runner import Runner
from nodetop.collect.runs import ledger, writing
from nodetop.collect.runs.ledger import EVERYONE, Progress, Span
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.collect.source import Source, outage, take_live
from nodetop.collect.store.database import StoreDatabase
from nodetop.collect.store.days import days_of
from nodetop.collect.store.index import Entry
from nodetop.collect.store.layout import Store
from nodetop.collect.store.reading import StoredTables
from nodetop.collect.store.results import own_store, report
from nodetop.collect.store.times import parse_range, written
from nodetop.errors import SchedulerUnavailableError
from nodetop.result import Result

# A record can reach accounting this long after its job has ended.
_LAG_SECONDS = 600
_SHORTEST_CHUNK = 3600
_MOST_SNAPSHOTS = 300  # Compared in one `collect`.


def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


class Gatherer:
    """For the cluster of a live snapshot, as far as its user may see."""

    def __init__(self, store: Store, snapshot: ParsedSnapshot, runner: Runner) -> None:
        self.store, self.cluster = store, snapshot.tables["snapshots"][0]["cluster"]
        is_hidden = any((gap["fact"], gap["cause"]) == ("jobs", "hidden") for gap in snapshot.tables["gaps"])
        self.viewer = (snapshot.capture.user or EVERYONE) if is_hidden else EVERYONE
        self._user = snapshot.capture.user or EVERYONE
        self.accounting = accounting.of(snapshot, runner)

    def _add(self, held: writing.Writer, progress: Progress, source: Accounting, runs: list[Row]) -> int:
        """Notes too whether accounting hides other users' jobs; one of theirs shows that it does not."""
        if any(run.get("user_name") not in (None, self._user) for run in runs):
            progress.hidden_from = EVERYONE
        elif progress.hidden_from is None:
            with contextlib.suppress(AccountingError):
                progress.hidden_from = self._user if source.hides_others() else EVERYONE
        return held.add(runs)

    def add_newest(self) -> tuple[int, list[str]]:
        """Gives how many runs are new, and warnings. Raises BusyError if another writer has them."""
        now = int(time.time())
        with writing.writer(self.store, self.cluster, 0) as held:
            progress = held.ledger.progress.setdefault(self.viewer, Progress(wanted_from=now - DAY))
            added, warnings = 0, []
            source = self.accounting
            if isinstance(source, Accounting) and not 0 <= now - progress.asked_at < source.rest_seconds:
                had_worked, progress.asked_at = progress.answered_at and not progress.failure, now
                try:
                    added = self._add_oldest_hole(held, progress, source, now)
                except AccountingError as error:
                    progress.failure = str(error)
                    # Cron mails each warning, so a failure that lasts is said once, and then by `store`.
                    said = f"accounting could not be read, and will be asked again: {error}"
                    warnings = [said] if had_worked else []
            # Accounting wins where it has the job, so this only fills what it lacks.
            entries = self._entries(_instant(progress.compared_until or now - DAY), _instant(now + DAY))
            count, until = self._compare(held, entries[:_MOST_SNAPSHOTS])
            # A long stretch with no whole listing must not hold up what follows it.
            is_stuck = until <= progress.compared_until and entries[_MOST_SNAPSHOTS:]
            until = entries[_MOST_SNAPSHOTS].captured_at.timestamp() if is_stuck else until
            progress.compared_until = max(until, progress.compared_until)
            held.save()
        return added + count, warnings

    def _entries(self, first: datetime, last: datetime) -> list[Entry]:
        days = days_of(self.store, [self.cluster], first.date().isoformat(), last.date().isoformat())
        return [e for day in days for e in day.entries if first <= e.captured_at <= last and not e.is_outage]

    def _compare(self, held: writing.Writer, entries: list[Entry]) -> tuple[int, float]:
        """Gives how many runs are new, and the time of the last snapshot that listed this viewer's jobs."""
        if not entries:
            return 0, 0
        days = days_of(self.store, [self.cluster], entries[0].date, entries[-1].date)
        with contextlib.closing(StoreDatabase(StoredTables(self.store, days, entries))) as database:
            sql = "select max(captured_at) as last from _job_listings where viewer = ?"
            last = database.rows(sql, [self.viewer])[0]["last"]
            runs = database.rows("from _runs_from_snapshots") if entries[1:] else []
        return held.add(runs), last.timestamp() if last else 0

    def from_snapshots(self, span: Span, advance: Callable[[float], None]) -> int:
        entries, added, since = self._entries(*map(_instant, span)), 0, 0.0
        for _, day in groupby(entries, lambda entry: entry.date):
            first, *rest = day
            start, end = _instant(since) if since else first.captured_at, [first, *rest][-1].captured_at
            with writing.writer(self.store, self.cluster) as held:
                count, since = self._compare(held, [e for e in entries if start <= e.captured_at <= end])
            added += count
            advance((end.timestamp() - span[0]) / max(span[1] - span[0], 1))
        return added

    def from_accounting(self, source: Accounting, span: Span, advance: Callable[[float], None]) -> int:
        """Newest first, so that a forecast has what it needs most soonest."""
        known = ledger.read(self.store, self.cluster).progress.get(self.viewer, Progress())
        holes, chunk, added, now = known.missing(span), source.chunk_seconds, 0, int(time.time())
        while holes:
            advance(1 - sum(last - first for first, last in holes) / (span[1] - span[0]))
            oldest, last = holes[-1]
            first = max(oldest, last - chunk)
            try:
                runs = list(source.ended(_instant(first), _instant(last)))
            except AccountingError as error:
                # Too long a stretch times out, or is refused (MaxQueryTimeRange).
                if last - first <= _SHORTEST_CHUNK:
                    raise SchedulerUnavailableError(
                        f"accounting could not be read before {written(_instant(last))}: {error};"
                        f" {added:,} job runs were stored, and the same command goes on from there"
                    ) from None
                chunk = max((last - first) // 8, _SHORTEST_CHUNK)
                continue
            with writing.writer(self.store, self.cluster) as held:
                progress = held.ledger.progress.setdefault(self.viewer, Progress(wanted_from=span[0]))
                added += self._add(held, progress, source, runs)
                progress.mark(first, min(last, now - _LAG_SECONDS))
                held.save()
            holes[-1:] = [(oldest, first)] * (first > oldest)
        return added

    def _add_oldest_hole(self, held: writing.Writer, progress: Progress, source: Accounting, now: int) -> int:
        """One query. A stretch counts as read only when it is older than the answer before this one,
        since accounting that has just come back does not yet have what ended while it was down."""
        holes = progress.missing((progress.wanted_from, now)) or [(now - _LAG_SECONDS, now)]
        first, last = holes[0]
        last = min(
            last, first + (_SHORTEST_CHUNK if progress.failure else source.chunk_seconds + _LAG_SECONDS)
        )
        added = self._add(held, progress, source, list(source.ended(_instant(first), _instant(last))))
        progress.mark(first, min(last, (progress.answered_at or now) - _LAG_SECONDS))
        progress.answered_at, progress.failure = now, None
        return added


def backfill(
    source: Source, since: str, until: str | None, advance: Callable[[float], None], *, shared: bool = False
) -> Result:
    """`advance` is told the share that is done."""
    store, now = own_store(source, "backfill"), datetime.now(UTC)
    first, last = parse_range(since, until, now)
    span = max(int(first.timestamp()), int(now.timestamp()) - 30 * 365 * DAY), int(min(last, now).timestamp())
    runner = Runner(source.via)
    snapshot = ParsedSnapshot(take_live(source, runner))
    if error := outage(snapshot):
        raise error
    gatherer, caveats = Gatherer(store.create(shared=shared), snapshot, runner), []
    if isinstance(gatherer.accounting, Accounting):
        used = gatherer.accounting.program
        added = gatherer.from_accounting(gatherer.accounting, span, advance)
    else:
        used, added = "snapshots", gatherer.from_snapshots(span, advance)
        caveats.append(f"{gatherer.accounting}, so the runs were worked out from the store's snapshots")
    body = {"cluster": gatherer.cluster, "source": used, "runs_stored": added}
    result = report("backfill", store, body | {"since": _instant(span[0]), "until": _instant(span[1])})
    result.caveats += caveats + ledger.read(store, gatherer.cluster).notes(gatherer.cluster)
    return result
