"""The tools. Each is its arguments, its description for the agent, and the command's own analysis."""

from abc import abstractmethod
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from nodetop._mcp.session import Session
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import gpus as accelerators
from nodetop.analyze.capacity import jobs, limits, nodes, queues, status
from nodetop.analyze.history import diff, timeline
from nodetop.analyze.sources.history import open_history
from nodetop.analyze.sql import schema, statements
from nodetop.analyze.verdicts import shape, where, why
from nodetop.analyze.verdicts.typed import ScriptText
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.store.times import parse_moment, step_seconds
from nodetop.collect.text import MAX_SCRIPT_BYTES
from nodetop.errors import UsageError
from nodetop.result import Result

MOST_NODES = 500
JOBS = 20
TREND_ROWS = 8
SQL_BOUNDS = statements.Guard(rows=1000, seconds=20, characters=250_000)

Queues = Annotated[str | None, Field(description="Only these queues or partitions, with commas.")]
Declared = Annotated[bool, Field(description="Trust the access lists, and make no dry run.")]
All = Annotated[bool, Field(description="Also give the rows that would be hidden.")]
Since = Annotated[str | None, Field(description="From this ISO 8601 time, or an age such as 7d.")]
Until = Annotated[str | None, Field(description="Up to this time or age; by default, now.")]


def _listed(text: str | None) -> list[str]:
    return shape.listed([text] if text else [])


class Tool(BaseModel):
    # An argument that was ignored would turn a job that cannot start into one that can.
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    full: Annotated[bool, Field(description="Do not shorten a long answer.")] = False

    @property
    def is_whole(self) -> bool:
        """Also where the call says how many rows it wants."""
        return self.full or bool(getattr(self, "all", False) or getattr(self, "top", None))

    @abstractmethod
    def answer(self, session: Session) -> Result: ...


class _Instant(Tool):
    at: str | None = Field(
        None, description="Answer for a past instant: an ISO 8601 time, or an age such as 3h."
    )


class _Job(_Instant):
    nodes: int | None = Field(None, description="Nodes; by default 1.")
    gpus: int | None = Field(None, description="GPUs on each node.")
    cpus: float | None = Field(None, description="CPUs for each task; by default 1.")
    tasks_per_node: int | None = Field(None, description="Tasks on each node; by default 1.")
    memory_gb: str | None = Field(None, description="Memory on each node: 64 (GiB), 64G, 65536M or 0.5T.")
    walltime: str | None = Field(None, description="90 (minutes), 1:30:00, 2-12 or 36h; by default 1h.")
    gpu_memory_gb: str | None = Field(
        None, description="The least memory on each GPU, written like memory_gb."
    )
    gpu_model: str | None = Field(None, description="The GPU's model, or a choice with commas: A100,H100.")
    needs: str | None = Field(None, description="With commas: bf16, fp8, tf32, flash, cuda, rocm.")
    exclude: str | None = Field(None, description="Nodes to keep off, such as cn-[01-04].")
    tolerates: str | None = Field(None, description="Taints that the job tolerates, with commas.")
    queue: Queues = None
    account: str | None = Field(None, description="The account or project to charge.")
    qos: str | None = Field(None, description="The quality of service.")
    script: str | None = Field(
        None,
        max_length=MAX_SCRIPT_BYTES,
        description="The text of a job script or manifest. It is never run.",
    )
    flags: list[str] = Field(
        [],
        description="The scheduler's own flags or a whole command line, a word each. Other arguments win.",
    )
    declared: Declared = False

    @property
    def _shape(self) -> shape.Shape:
        return shape.Shape(
            nodes=self.nodes,
            gpus=self.gpus,
            cpus=self.cpus,
            tasks_per_node=self.tasks_per_node,
            mem=self.memory_gb,
            time=self.walltime,
            gpu_mem=self.gpu_memory_gb,
            gpu_model=_listed(self.gpu_model),
            needs=_listed(self.needs),
            exclude=[self.exclude] if self.exclude else [],
            tolerates=_listed(self.tolerates),
            queue=_listed(self.queue),
            account=self.account or None,
            qos=self.qos or None,
        )

    def _request(self, analysis: Analysis) -> Request:
        return shape.to_request(analysis, self._shape, ScriptText(self.script), self.flags)


class WhereCanIRun(_Job):
    """Rank every queue for a job, best first, each with a verdict, its blockers and the flags to submit.
    Start here to place a job. Only `outcome: starts` means that it would start now; `forecast` is how long it
    would wait."""

    all: Annotated[bool, Field(description="Also give the queues that are BLOCKED or WRONG HW.")] = False

    def answer(self, session: Session) -> Result:
        shape.check(self._shape)
        return session.probing(
            self.declared,
            lambda analysis, declared: where.where(
                analysis, self._request(analysis), declared=declared, show_all=self.all
            ),
            self.at,
        )


class Why(_Job):
    """Judge one request exactly as written, or one waiting job, gate by gate: queue, access, limits,
    hardware, room and time. Gives the smallest changes with which it would start now, the jobs that hold it,
    a forecast of the wait, and for a job that the store has seen, finished or not, its timeline."""

    job_id: str | None = Field(None, description="A job, waiting or not. Give no shape with it.")

    def answer(self, session: Session) -> Result:
        shape.check(self._shape)
        if self.job_id is not None and (self.flags or self.script or not self._shape.is_empty):
            raise UsageError("a waiting job is judged as it is; give job_id or a shape, not both")

        def ask(analysis: Analysis, declared: bool) -> Result:
            if self.job_id is not None:
                return timeline.why_job(analysis, self.job_id, declared=declared)
            return why.why(analysis, self._request(analysis), declared=declared)

        return session.probing(self.declared, ask, self.at)


class ClusterStatus(_Instant):
    """What is open to the user and really free, by queue, and why every other queue is left out."""

    declared: Declared = False
    all: All = False

    def answer(self, session: Session) -> Result:
        return session.probing(
            self.declared,
            lambda analysis, declared: status.status(analysis, declared=declared, show_all=self.all),
            self.at,
        )


class ListQueues(_Instant):
    """Each queue's usable and advertised room, its time limit, and why it can start nothing if so."""

    queue: Queues = None
    unusable_only: Annotated[bool, Field(description="Only those that can start nothing.")] = False
    all: All = False

    def answer(self, session: Session) -> Result:
        names = _listed(self.queue)
        return queues.queues(
            session.analysis(self.at), names, unusable_only=self.unusable_only, show_all=self.all
        )


class _Nodes(_Instant):
    gpu: Annotated[bool, Field(description="Only nodes with GPUs.")] = False
    cpu: Annotated[bool, Field(description="Only nodes without GPUs.")] = False
    free: Annotated[bool, Field(description="Only nodes with usable room.")] = False
    top: int | None = Field(None, ge=0, description=f"How many; by default 20, and at most {MOST_NODES}.")
    all: All = False

    @property
    def _choice(self) -> nodes.Choice:
        top = min(self.top, MOST_NODES) if self.top is not None else MOST_NODES if self.all else None
        return nodes.Choice(self.gpu, self.cpu, self.free, top, self.all)


class ListNodes(_Nodes):
    """Nodes, roomiest first, with their usable CPUs, memory and GPUs. `held_back` counts the rest."""

    queue: Queues = None

    def answer(self, session: Session) -> Result:
        return nodes.nodes(session.analysis(self.at), _listed(self.queue), self._choice)


class ZoomQueue(_Nodes):
    """One queue in detail, and the nodes in it, roomiest first."""

    queue: str = Field(description="The queue or partition.")

    def answer(self, session: Session) -> Result:
        return queues.zoom(session.analysis(self.at), self.queue, self._choice)


class ClusterHealth(_Instant):
    """The nodes that are out of service or degraded, by cause, with a host list to exclude."""

    def answer(self, session: Session) -> Result:
        return nodes.health(session.analysis(self.at))


class ListAccelerators(_Instant):
    """GPUs by model: how many are installed and free, their memory, and what they can do (bf16, fp8...)."""

    queue: Queues = None
    all: All = False

    def answer(self, session: Session) -> Result:
        return accelerators.accelerators(session.analysis(self.at), _listed(self.queue), show_all=self.all)


class ListJobs(_Instant):
    """Running and waiting jobs, with the scheduler's reason for each that waits. By default the user's own."""

    queue: Queues = None
    user: str | None = Field(None, description="This user's jobs.")
    account: str | None = Field(None, description="Everyone's jobs under these accounts, with commas.")
    node: str | None = Field(None, description="Everyone's jobs on these nodes, such as gn-[01-04].")
    state: str | None = Field(None, description="With commas: running, pending, held, suspended, other.")
    everyone: Annotated[bool, Field(description="Every user's jobs.")] = False
    top: int | None = Field(None, ge=1, le=MOST_NODES, description="How many; `held_back` counts the rest.")

    def answer(self, session: Session) -> Result:
        return jobs.jobs(
            session.analysis(self.at),
            _listed(self.queue),
            user=self.user or None,
            node=self.node or None,
            accounts=_listed(self.account),
            states=_listed(self.state),
            show_all=self.everyone,
            top=self.top or (MOST_NODES if self.full else JOBS),
        )


class Limits(_Instant):
    """The limits that bind the user, closest to full first, with their usage and the jobs that hold them."""

    name: str | None = Field(None, description="A limit's name or a part of it, or `all`.")

    def answer(self, session: Session) -> Result:
        return limits.limits(session.analysis(self.at), self.name or None)


class Diff(Tool):
    """What changed between two instants of the recorded history: nodes, queues, limits and configuration."""

    before: str = Field(description="An ISO 8601 time, or an age such as 12h.")
    after: str | None = Field(None, description="A time or an age; by default the latest snapshot.")
    jobs: Annotated[bool, Field(description="Also list the jobs that came, started and ended.")] = False

    def answer(self, session: Session) -> Result:
        # The command takes files too, but an agent reads only the source that the server was given.
        for text in (self.before, self.after or "latest"):
            parse_moment(text, datetime.now(UTC))
        return diff.between(session.source, self.before, self.after or None, with_jobs=self.jobs)


class Trend(Tool):
    """How free capacity and waiting demand have moved over the recorded history: findings, the cluster's
    series, and means for each queue, GPU model and limit. `step`, `points` or `full` adds their series."""

    since: Since = None
    until: Until = None
    queue: Queues = None
    step: str | None = Field(None, description="The length of each point, such as 1h or 1d.")
    points: int = Field(24, ge=1, le=200, description="With no step: about how many points each series has.")

    @property
    def is_whole(self) -> bool:
        return self.full or bool({"step", "points"} & self.model_fields_set)

    def answer(self, session: Session) -> Result:
        from nodetop.analyze.history import trend

        history = open_history(session.source, self.since, self.until)
        seconds = step_seconds(self.step)
        result = trend.trend(history, queues=_listed(self.queue), step=seconds, points=self.points)
        if self.is_whole:
            return result
        brief = {
            key: [row | {"peak": {}, "series": {}} for row in rows[:TREND_ROWS]]
            for key, rows in result.body.items()
            if isinstance(rows, list) and rows and isinstance(rows[0], dict) and "series" in rows[0]
        }
        left_out = {key: more for key in brief if (more := len(result.body[key]) - TREND_ROWS) > 0}
        caveat = "the heat map, waits by queue, and all peaks and series but the totals', are left out; set `full` for them"
        usage, waits = result.body["usage"], result.body["waits"]
        for key in ("accounts", "users"):
            if usage and (more := len(usage[key]) - TREND_ROWS) > 0:
                usage[key], left_out[key] = usage[key][:TREND_ROWS], more
        for key, name in (("waiting_by_cause", "cause"), ("waiting_by_limit", "limit_name")):
            brief[key] = [
                {
                    name: row[name],
                    "mean": {kind: row["mean"][kind] for kind in ("jobs", "cpus", "accelerators")},
                }
                for row in brief.get(key, ())
            ]
        body: Row = (
            result.body
            | brief
            | {"heat_map": [], "waits": waits and {"total": waits["total"]}, "left_out": left_out}
        )
        return replace(result, body=body, caveats=[*result.caveats, caveat])


class Waits(Tool):
    """How long past jobs waited, by queue, size and GPU model, and how often the forecast's bound held."""

    since: Since = None
    until: Until = None
    queue: Queues = None

    def answer(self, session: Session) -> Result:
        from nodetop.analyze.history import waits

        return waits.waits(open_history(session.source, self.since, self.until), _listed(self.queue))[0]


def _names_only(described: Result) -> Result:
    tables = [
        table | {"columns": [{"name": column["name"]} for column in table["columns"]]}
        for table in described.body["tables"]
    ]
    caveats = [*described.caveats, "columns are given by name alone; `describe` a table for their meanings"]
    return replace(described, body=described.body | {"tables": tables}, caveats=caveats)


class Sql(_Instant):
    """Run one SELECT, in DuckDB's SQL, over nodetop's tables and views, such as nodes, jobs, limits,
    node_capacity and queue_capacity. Leave out `query` for the schema. `truncated` marks a cut result."""

    query: str | None = Field(None, description="One SELECT. It can read no file and no other table.")
    parameters: dict[str, Any] | list[Any] | None = Field(
        None, description="Values for its $name or ? marks."
    )
    describe: str | None = Field(None, description="With no query: describe only this table or view.")
    history: Annotated[bool, Field(description="Query every recorded snapshot, not the present one.")] = False
    since: Since = None
    until: Until = None

    @property
    def is_whole(self) -> bool:
        """A query has bounds of its own, and a list of tables is of no use in part."""
        return True

    def answer(self, session: Session) -> Result:
        if self.query is None:
            described = schema.schema(self.describe)
            return described if self.describe or self.full else _names_only(described)
        if self.describe is not None:
            raise UsageError("give query or describe, not both")
        is_past = self.history or self.since or self.until
        if is_past and self.at:
            raise UsageError("give at for one instant, or history, since or until for many")
        over = open_history(session.source, self.since, self.until) if is_past else session.analysis(self.at)
        return statements.query(over, self.query, self.parameters, guard=SQL_BOUNDS)


TOOLS: dict[str, type[Tool]] = {
    "where_can_i_run": WhereCanIRun,
    "cluster_status": ClusterStatus,
    "list_queues": ListQueues,
    "list_nodes": ListNodes,
    "zoom_queue": ZoomQueue,
    "cluster_health": ClusterHealth,
    "list_accelerators": ListAccelerators,
    "list_jobs": ListJobs,
    "why": Why,
    "limits": Limits,
    "diff": Diff,
    "trend": Trend,
    "waits": Waits,
    "sql": Sql,
}
