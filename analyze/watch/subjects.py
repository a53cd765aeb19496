"""What is watched: a queued job, or a request. Each says what one snapshot shows of it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from nodetop.analyze import job_ids
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import job_runs
from nodetop.analyze.verdicts import where, why
from nodetop.analyze.verdicts.judgement import NEVER
from nodetop.collect import accounting
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.snapshot import ParsedSnapshot
from nodetop.errors import UsageError

State = Literal["starts", "started", "waits", "unknown", "never", "gone", "unreadable"]
_SHOWN = ("queue", "verdict", "outcome", "blockers", "forecast", "submit_flags", "submit_line")
_ANY_STARTED = f"""
select bool_or(started) as has_run from (
    select unnest($job_id::varchar[]) as job_id, unnest($other_id::varchar[]) as other_id,
        unnest($started::boolean[]) as started
) where {job_ids.MATCHES}
"""


@dataclass(frozen=True)
class Sight:
    """`place` is the judged placement, where there is one, and else `detail` says what was seen."""

    state: State
    detail: str = ""
    place: Row | None = None
    header: Row = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)


def _is_partial(analysis: Analysis) -> bool:
    return any(gap["cause"] in ("failed", "damaged") for gap in analysis.gaps)


def _judged(analysis: Analysis, place: Row, caveats: list[str], *, is_queued: bool) -> Sight:
    state: State = place["outcome"]
    if place["outcome"] in NEVER:
        # A listing that failed can make a job look hopeless.
        state = "unknown" if _is_partial(analysis) else "never"
    elif is_queued:
        state = "waits"
    return Sight(state, "", {key: place[key] for key in _SHOWN}, analysis.header, caveats)


@dataclass
class WatchedRequest:
    read: Callable[[Analysis], Request]
    accounts: list[str]
    takes_dry_runs = True

    def look(self, analysis: Analysis, *, declared: bool) -> Sight:
        result = where.where(
            analysis, self.read(analysis), accounts=self.accounts, declared=declared, with_fix=False
        )
        places = result.body["placements"]
        if not places:
            return Sight("unknown", result.caveats[-1], None, analysis.header)
        return _judged(analysis, places[0], result.caveats, is_queued=False)


@dataclass
class WatchedJob:
    job_id: str
    takes_dry_runs = False
    _last_seen: datetime | None = None
    _is_missed: bool = False

    def look(self, analysis: Analysis, *, declared: bool) -> Sight:
        job = job_ids.find(analysis, self.job_id)
        if job is None:
            return self._unlisted(analysis)
        self._last_seen, self._is_missed = analysis.captured_at, False
        if job["state"] in ("running", "suspended") or self._has_running_task(analysis):
            return Sight("started", f"job {self.job_id} has started", None, analysis.header)
        if job["state"] == "other":
            return Sight("unknown", f"job {self.job_id} is {job['scheduler_state']}", None, analysis.header)
        result = why.why_job(analysis, self.job_id, declared=declared, with_fixes=False)
        return _judged(analysis, result.body, result.caveats, is_queued=True)

    def _has_running_task(self, analysis: Analysis) -> bool:
        """An array has started when its first task has."""
        sql = f"select 1 from jobs where ({job_ids.MATCHES}) and state = 'running' limit 1"
        return bool(analysis.rows(sql, {"id": self.job_id}))

    def _has_run(self, analysis: Analysis) -> bool | None:
        """For a job that has left the queue; None if nothing says."""
        listed = (
            "select 1 from (select job_id, null::varchar as other_id from ended_jobs where has_succeeded)"
        )
        if analysis.rows(f"{listed} where {job_ids.MATCHES}", {"id": self.job_id}):
            return True
        now = analysis.captured_at
        if analysis.runner and isinstance(analysis.snapshot, ParsedSnapshot):
            books = accounting.of(analysis.snapshot, analysis.runner)
            first = (self._last_seen or now - timedelta(days=1)) - timedelta(minutes=1)
            try:
                runs = [] if isinstance(books, str) else list(books.ended(first, now + timedelta(minutes=1)))
            except accounting.AccountingError:
                runs = []
            told = {key: [run.get(key) for run in runs] for key in ("job_id", "other_id")}
            told["started"] = [bool(run.get("started_at")) for run in runs]
            [found] = analysis.rows(_ANY_STARTED, told | {"id": self.job_id})
            if found["has_run"] is not None:
                return bool(found["has_run"])
        run = job_runs.ended(analysis, self.job_id) if job_runs.has_store(analysis) else None
        return bool(run["started_at"]) if run and (run["started_at"] or run["ended_at"]) else None

    def _unlisted(self, analysis: Analysis) -> Sight:
        name, header = f"job {self.job_id}", analysis.header
        gap = next((gap for gap in analysis.gaps if gap["fact"] == "jobs"), None)
        if gap and gap["cause"] in ("failed", "damaged"):
            return Sight("unreadable", gap["detail"], None, header)
        if (has_run := self._has_run(analysis)) is not None:
            ending = "has run, and has ended" if has_run else "ended before it started"
            return Sight("started" if has_run else "never", f"{name} {ending}", None, header)
        if self._last_seen is None:
            hidden = f" ({gap['detail']})" if gap else ""
            raise UsageError(
                f"{self.job_id!r} is neither a file nor a job{hidden}; `nodetop jobs` lists yours"
            )
        # Accounting may be a little behind, so it is asked twice.
        state: State = "gone" if self._is_missed else "unknown"
        self._is_missed = True
        return Sight(state, f"{name} has left the queue, and no record says whether it ran", None, header)
