"""A job request in scheduler-neutral terms."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from nodetop.collect.command_line import CommandLine
from nodetop.collect.copying import replace


@dataclass(frozen=True)
class Demand:
    """An amount of one resource other than CPUs, memory and untyped accelerators."""

    resource: str
    per_node: float = 0
    per_task: float = 0
    per_job: float = 0  # Counted against limits only, as a licence is.


@dataclass(frozen=True)
class Clause:
    """True of a node with any of these labels or, if negated, with none."""

    any_of: tuple[str, ...]
    negated: bool = False


@dataclass(frozen=True)
class Refusal:
    """A reason, plain from the request's syntax, that it will not start."""

    code: str
    detail: str
    outcome: str = "rejected"  # Or stuck, or waits.


@dataclass(frozen=True)
class Request:
    """None means that the user did not say, so the scheduler's default applies.

    A job is `tasks` equal tasks on `nodes` to `max_nodes` nodes. Without `tasks` it is
    `tasks_per_node` (or one) on each of `nodes`; with `tasks` and no `nodes`, on as many as it takes.
    """

    queues: tuple[str, ...] = ()
    account: str | None = None
    qos: str | None = None
    group: str | None = None  # The one group that limits count it under, where the job names one.
    reservation: str | None = None
    nodes: int | None = None
    max_nodes: int | None = None
    counted_nodes: int | None = None  # What limits count at submission, if the rest is worked out later.
    bounded_nodes: int | None = None  # What the scheduler holds against the queue's most nodes, if not those.
    spread_nodes: int = 0  # How many the scheduler says it would take, where it is left to choose.
    tasks: int | None = None
    tasks_per_node: int | None = None
    # It passes over a node with room for fewer, though it may put fewer there.
    room_for_tasks: int | None = None
    cpus_per_task: float | None = None
    written_task_cpus: float | None = None  # What limits count at submission in place of `cpus_per_task`.
    takes_whole_cores: bool = False  # No two tasks share a core.
    threads_per_core: int | None = None  # The most that it uses of a core. It holds the others too.
    min_cpus_per_node: int = 0
    # Of the CPUs that its memory calls for, it is given only those that make up tasks.
    gets_whole_tasks: bool = False
    may_share_cpus: bool = False  # It agrees to run on CPUs that other jobs hold, where a queue allows that.
    may_preempt: bool = True
    cpus_per_accelerator: float | None = None
    memory_per_node_bytes: int | None = None  # 0 asks for all of a node's memory.
    all_memory_bytes: int | None = None  # What the scheduler counts that as, before it has chosen the nodes.
    bounded_memory_bytes: int | None = None  # What it holds against the queue's most memory for a node.
    # If not, its memory only chooses nodes, and limits count none once it is placed.
    holds_memory: bool = True
    written_cpu_memory_bytes: int | None = None  # For each CPU: what limits then count at submission.
    memory_per_cpu_bytes: int | None = None
    memory_per_task_bytes: int | None = None
    memory_per_accelerator_bytes: int | None = None
    accelerators_per_node: int = 0
    accelerators_per_task: int = 0
    accelerators_per_job: int = 0  # Spread over the nodes.
    accelerator_kind: str | None = None
    accelerator_memory_bytes: int | None = None
    accelerator_models: tuple[str, ...] = ()  # Any of these, by the catalogue's names.
    needs: tuple[str, ...] = ()
    walltime_seconds: int | None = None
    min_walltime_seconds: int | None = (
        None  # The scheduler may cut the time limit to this, to start it sooner.
    )
    begins_at: datetime | None = None  # It may not start before this. Set by `prepare`.
    nice: int = 0  # Taken off its priority.
    demands: tuple[Demand, ...] = ()
    selector: tuple[tuple[Clause, ...], ...] = ()  # Any one term, with all of its clauses.
    tolerates: tuple[str, ...] = ()  # Glob patterns over taints.
    required_nodes: tuple[str, ...] = ()  # The job gets every one of these.
    only_nodes: tuple[str, ...] = ()  # The job gets no node outside these.
    any_machine: bool = False  # Not held to its queue's nodes; the selector says which.
    barred_nodes: tuple[tuple[str, str], ...] = ()  # Nodes that `prepare` rules out, each with the reason.
    busy_nodes: tuple[tuple[str, str], ...] = ()  # Likewise, but only until the jobs on them end.
    # The most tasks that a node takes, when empty and now. A job that shares no node then needs only this room.
    node_caps: tuple[tuple[str, int, int | None], ...] = ()
    # The most of a node's free accelerators that it would be given.
    accelerator_caps: tuple[tuple[str, int], ...] = ()
    excluded_nodes: tuple[str, ...] = ()
    sharing: str = "shared"  # Or node, or user.
    job_count: int = 1  # The tasks of an array.
    parts: tuple["Request", ...] = ()  # Further jobs that start together with it, each on nodes of its own.
    part_count: int = 1  # Of a job that is one of several such. Only backfill starts it.
    tries: int = 1  # How often a pass looks at it in each queue, as once for each of a list of QOS.
    earlier_tries: int = 0  # How many of those come before this form of it.
    needs_backfill: bool = False  # An earlier form of it stops the main scheduler.
    must_fit: bool = False  # The job is refused unless some nodes could hold one of its forms with this mark.
    is_fit_unchecked: bool = False  # It is accepted without asking whether any node could run it.
    most_at_once: int | None = None  # How many of them it lets run at a time.
    first_checked: str | None = None  # Which of several queues is checked first at submission.
    is_verified: bool = False  # Checked against an empty cluster at submission: stuck becomes rejected.
    is_retried: bool = False  # Accepted whole, then retried: a limit that would reject holds it instead.
    traits: tuple[str, ...] = ()  # What access rules and limits can match on.
    refusals: tuple[Refusal, ...] = ()
    unmodelled: tuple[str, ...] = ()  # Flags that could change placement: no RUN NOW with these.
    ignored: tuple[str, ...] = ()  # Flags that cannot.
    notes: tuple[str, ...] = ()  # What the user should know about how the request was read.
    command: CommandLine | None = None  # How the user wrote it, if in the scheduler's own terms.
    native: dict[str, str] = field(default_factory=dict)  # A backend's own notes, to write the flags again.

    @property
    def wants_accelerators(self) -> bool:
        return bool(self.accelerators_per_node or self.accelerators_per_task or self.accelerators_per_job)

    @property
    def has_node_range(self) -> bool:
        return self.max_nodes not in (None, self.nodes)

    def refused(self, code: str, detail: str, outcome: str = "rejected") -> "Request":
        return replace(self, refusals=(*self.refusals, Refusal(code, detail, outcome)))

    def doubting(self, *unmodelled: str) -> "Request":
        """With more that we do not model, each named once."""
        return replace(self, unmodelled=tuple(dict.fromkeys((*self.unmodelled, *unmodelled))))

    def barred_from(self, reasons: dict[str, str]) -> "Request":
        """A node that is ruled out already keeps its reason."""
        return replace(self, barred_nodes=tuple((reasons | dict(self.barred_nodes)).items()))

    def waiting_for(self, reasons: dict[str, str]) -> "Request":
        """With these nodes busy. One that is busy already takes the new reason."""
        return replace(self, busy_nodes=tuple((dict(self.busy_nodes) | reasons).items()))

    def demanding(self, demands: Iterable[Demand]) -> "Request":
        return replace(self, demands=(*self.demands, *demands))
