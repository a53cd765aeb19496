"""A snapshot's stored past, and its forecasts. polars is imported only once there are runs to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property

from nodetop.analyze.analysis import Analysis, Query
from nodetop.analyze.forecast.asked import LEAST_STARTS, MOST_QUEUES, Asked
from nodetop.collect.record import Row
from nodetop.collect.runs import ledger
from nodetop.collect.runs.reading import StoredRuns
from nodetop.errors import SourceError

HOW_TO_FILL = "`nodetop backfill` reads past jobs from accounting, and `nodetop collect` adds new ones"
SIMULATED = "the demo's past jobs are simulated, and so is what follows from them"
_MOST_READ = 250_000  # A very busy cluster's older runs are not read.


def _since(months: list[ledger.Month], now: float) -> datetime | None:
    left = _MOST_READ
    for month in sorted(months, key=lambda month: -month.first):
        length = min(max(month.last - month.first, 1), 31 * 86400)
        past = min(max(now - month.first, 0), length)
        if (count := month.runs * past / length) > left:
            return datetime.fromtimestamp(month.first + past * (1 - left / count), UTC)
        left -= int(count)
    return None


@dataclass
class Past:
    """`notes` say what the forecasts rest on, or why there are none."""

    analysis: Analysis
    notes: list[str] = field(default_factory=list)

    @cached_property
    def stored(self) -> StoredRuns | None:
        store, cluster, now = self.analysis.store, self.analysis.header["cluster"], self.analysis.captured_at
        if self.analysis.changes:
            return None  # Past waits were those of the cluster as it really was.
        if store is None:
            self.notes.append(
                "no forecast of the wait: name a store with this cluster's job runs, with --store"
            )
            return None
        try:
            kept = ledger.read(store, cluster) if store.marker else ledger.Ledger()
            others = [] if kept.months or not store.marker else store.clusters()
        except SourceError as error:
            self.notes.append(f"no forecast of the wait: {error}")
            return None
        if kept.months or kept.is_damaged:
            return StoredRuns(store, cluster, _since(list(kept.months.values()), now.timestamp()), now)
        only = (
            f" (only of {', '.join(others[:5])}; see --cluster)" if others and cluster not in others else ""
        )
        self.notes.append(
            f"no forecast of the wait: the store has no job runs of {cluster}{only}; {HOW_TO_FILL}"
        )
        return None

    def forecasts(self, query: Query, wanted: Sequence[Asked], *, quietly: bool = False) -> list[Row | None]:
        if not wanted or not self.stored:
            return [None] * len(wanted)
        from nodetop.analyze.forecast import live

        found = live.forecasts(query, self.stored, wanted)
        if not quietly:
            self._explain(wanted, found)
            self.notes += self.stored.notes
        return [one if isinstance(one, dict) else None for one in found]

    def _explain(self, wanted: Sequence[Asked], found: list[Row | str]) -> None:
        if few := dict.fromkeys(job.queue for job, one in zip(wanted, found, strict=True) if one == "few"):
            names = ", ".join(list(few)[:5]) + " and more" * (len(few) > 5)
            kind = "with" if wanted[0].accelerators else "without"
            self.notes.append(
                f"no forecast for {names}: it takes {LEAST_STARTS} past jobs {kind} GPUs in a"
                f" {self.analysis.backend.queue_term}; {HOW_TO_FILL}"
            )
        if count := found.count("passed over"):
            term = self.analysis.backend.queue_term
            self.notes.append(
                f"only the {MOST_QUEUES} {term}s with the shortest recent waits are forecast; -q names any of the"
                f" {count} more"
            )
        if "overdue" in found:
            self.notes.append("no forecast: it has already waited longer than nearly all jobs like it did")
        if self.analysis.source == "demo" and any(isinstance(one, dict) for one in found):
            self.notes.append(SIMULATED)
