"""What is said of a job: where it would go, what stops it, and what to change."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from nodetop._library.boundary import record, reworded
from nodetop.collect.record import Row
from nodetop.result import Result

Verdict = Literal["RUN NOW", "QUEUE", "LIMIT", "TOO FEW", "WRONG HW", "BLOCKED", "NO ANSWER"]
Outcome = Literal["starts", "waits", "stuck", "rejected", "unknown"]
Access = Literal["confirmed", "refused", "declared", "unconfirmed"]
GateName = Literal["queue", "access", "limits", "hardware", "room", "time"]


@dataclass(frozen=True, kw_only=True)
class Blocker:
    """One reason that a job does not start now. `code` is stable; `detail` is for people."""

    code: str
    detail: str
    gate: GateName = "queue"
    fatal: bool = True
    """Waiting will not help."""
    limit: str | None = None
    resource: str | None = None
    asked: float | None = None
    used: float | None = None
    capacity: float | None = None
    holders: tuple[str, ...] = ()
    """The ids of the jobs that hold the limit or the room: the first hundred to end."""


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """How long a job will wait: usually, and at most in 9 cases of 10. For a queued job, what remains."""

    wait_p50_seconds: int
    wait_p90_seconds: int
    sample_size: int
    backtest_coverage: float | None
    """How often such bounds have held lately in this queue; None if too few could be tested."""


@dataclass(frozen=True, kw_only=True)
class Placement:
    """A job in one queue. `outcome` is what the scheduler would do; `access` says how far to trust that."""

    queue: str
    verdict: Verdict
    outcome: Outcome
    access: Access
    account: str | None
    qos: str | None
    destination: str | None
    """Where a routing queue would forward it."""
    blockers: tuple[Blocker, ...]
    nodes_free: int
    nodes_capable: int
    nodes_considered: int
    hardware_reasons: Mapping[str, int] = field(hash=False)
    """Nodes that could never hold it, by reason."""
    blocked_reasons: Mapping[str, int] = field(hash=False)
    """Nodes that cannot hold it now, by reason."""
    earliest_start: datetime | None
    start_from_scheduler: bool
    """If false, `earliest_start` is the start if every job, running or ahead of it, used all its time."""
    submit_flags: tuple[str, ...]
    submit_line: str | None
    caveats: tuple[str, ...]
    forecast: Forecast | None = None

    @property
    def starts_now(self) -> bool:
        return self.outcome == "starts"

    @property
    def runnable_now(self) -> bool:
        """The same as `starts_now`."""
        return self.starts_now

    @property
    def confirmed(self) -> bool:
        """A dry run accepted it."""
        return self.access == "confirmed"


@dataclass(frozen=True, kw_only=True)
class Gate:
    """One of the checks that a job must pass."""

    name: GateName
    status: Literal["passed", "failed", "unknown"]
    details: tuple[str, ...]
    blockers: tuple[Blocker, ...]


@dataclass(frozen=True, kw_only=True)
class Fix:
    """A change with which the job would start now, or much sooner. `submit_flags` is the whole changed request."""

    change: str
    queue: str
    access: Access
    submit_flags: tuple[str, ...]
    submit_line: str | None
    alter_line: str | None = None
    """For a waiting job: the command that makes the change, if it need not be submitted again."""
    needs_edit: bool = False
    """The script has a directive that `submit_line` cannot override, and must be edited first."""
    forecast: Forecast | None = None
    """Set if the changed job must still wait."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """A stretch of a job's wait in which the same things held it."""

    since: datetime
    until: datetime
    verdict: Verdict
    blockers: tuple[Blocker, ...]


@dataclass(frozen=True, kw_only=True)
class Explanation(Placement):
    """A placement with the trace behind it."""

    gates: tuple[Gate, ...]
    fixes: tuple[Fix, ...]
    job_id: str | None
    scheduler_reason: str | None
    """The scheduler's own word for why the job waits."""
    jobs_ahead: int


def _blockers(row: Row) -> list[Blocker]:
    return [record(Blocker, blocker) for blocker in row["blockers"]]


def _forecast(row: Row) -> Forecast | None:
    return record(Forecast, row["forecast"]) if row["forecast"] else None


def steps(result: Result) -> list[Step]:
    return [record(Step, s, since=s["from"], blockers=_blockers(s)) for s in result.body["timeline"]]


def placements(result: Result) -> list[Placement]:
    caveats = [reworded(caveat) for caveat in result.caveats]
    return [
        record(Placement, p, blockers=_blockers(p), forecast=_forecast(p), caveats=caveats)
        for p in result.body["placements"]
    ]


def explanation(result: Result) -> Explanation:
    body, job = result.body, result.body["job"] or {}
    return record(
        Explanation,
        body,
        blockers=_blockers(body),
        forecast=_forecast(body),
        caveats=[reworded(caveat) for caveat in result.caveats],
        gates=[record(Gate, gate, name=gate["gate"], blockers=_blockers(gate)) for gate in body["gates"]],
        fixes=[record(Fix, fix, forecast=_forecast(fix)) for fix in body["fixes"]],
        job_id=job.get("job_id"),
        scheduler_reason=job.get("reason"),
        jobs_ahead=body["jobs_ahead_total"],
    )
