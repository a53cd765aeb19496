"""What judging returns."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal

from nodetop.collect.record import Row
from nodetop.collect.request import Request

Outcome = Literal["starts", "unknown", "waits", "stuck", "rejected"]
Verdict = Literal["RUN NOW", "NO ANSWER", "QUEUE", "LIMIT", "TOO FEW", "WRONG HW", "BLOCKED"]
NodeTest = Literal["hardware", "node limits", "up", "free", "node usage", "time", "certain"]
NEVER = ("stuck", "rejected")


@dataclass(frozen=True)
class Finding:
    """One thing that holds a job, as in queries/rules/findings.csv; or, with no outcome, a limit that it keeps."""

    code: str = ""
    step: str = ""
    gate: str = ""
    outcome: Outcome | None = None
    sentence: str | None = None
    subject: str | None = None
    note: str | None = None
    resource: str | None = None
    measure: str | None = None  # Set only for a limit, whose name is the subject.
    asked: float | None = None
    used: float | None = None
    capacity: float | None = None


@dataclass(frozen=True)
class NodeReason:
    reason: str
    nodes: int
    is_lasting: bool  # Whether it would hold on an empty cluster too.


@dataclass(frozen=True)
class Window:
    """A stretch of time for which a node is kept from the job."""

    starts_at: datetime | None
    ends_at: datetime | None
    reason: str
    reservation: str | None
    job_id: str | None


@dataclass(frozen=True)
class Judgement:
    """The best that one ask can do: a row of `_judgements`, and the request to submit for it."""

    request: Request
    request_id: int
    candidate_id: int
    entry: str  # The queue that it is submitted to.
    queue: str  # The queue that runs it.
    is_routed: bool
    account: str | None
    asked_qos: str | None
    qos: str | None  # After the site's submit filter.
    access: str
    access_age_seconds: float | None
    predicted_start: datetime | None
    outcome: Outcome
    verdict: Verdict
    blockers: list[Finding]
    failed_test: NodeTest | None
    tests_passed: int
    nodes_capable: int
    nodes_up: int
    nodes_free: int
    node_count: float
    cpus_given: float
    memory_given: float
    accelerators_given: float
    walltime_seconds: int | None
    wastes_accelerators: bool
    on_slices: bool  # Its GPUs may be parts of cards.
    cpus_free: float
    reasons: list[NodeReason]
    nodes_considered: int
    unverified_nodes: list[str]
    some_free_nodes: list[str]
    may_preempt: bool
    window_ahead: Window | None
    free_cpu_sizes: list[float]
    free_memory_sizes: list[int]

    @property
    def awaits_release(self) -> bool:
        """Nothing tells when a person or another job will let it go."""
        return any(blocker.code in ("HELD", "DEPENDENCY") for blocker in self.blockers)

    @classmethod
    def of(cls, row: Row, request: Request) -> "Judgement":
        typed: Row = row | {
            "request": request,
            "blockers": [Finding(**blocker) for blocker in row["blockers"]],
            "reasons": [NodeReason(**reason) for reason in row["reasons"]],
            "window_ahead": row["window_ahead"] and Window(**row["window_ahead"]),
        }
        return cls(**{field.name: typed[field.name] for field in fields(cls)})
