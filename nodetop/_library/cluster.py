"""A cluster at one instant."""

import pathlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import cached_property
from types import MappingProxyType
from typing import TYPE_CHECKING, Self

from nodetop._library import boundary, records, verdicts
from nodetop._library import changes as differences
from nodetop._library.records import Job, Limit, Node, Queue
from nodetop._library.shape import JobShape, to_request
from nodetop._library.verdicts import Explanation, Placement
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.capacity import jobs, limits, nodes, queues
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import where, why
from nodetop.analyze.whatif import reading, waiting
from nodetop.collect import snapshot_file
from nodetop.collect.source import Source
from nodetop.errors import SourceError, UsageError

if TYPE_CHECKING:
    import polars


class Cluster:
    """One snapshot, so every answer describes the same instant. Make one with `load` or `replay`.

    Threads may share it; their calls take turns.
    """

    def __init__(self, _analysis: Analysis | None = None, /) -> None:
        if not isinstance(_analysis, Analysis):
            raise UsageError("make a Cluster with Cluster.load() or Cluster.replay(source)")
        self._analysis = _analysis
        _analysis.tests_all = True  # Dry runs are made only under use_probe.
        self._lock = threading.RLock()
        self._is_closed = False
        self._about = _analysis.result("", {})

    @classmethod
    def load(cls, backend: str | None = None, *, via: str | None = None, user: str | None = None) -> Self:
        """Read the live cluster: here, or on the host `via` over ssh. `user` answers for someone else."""
        with boundary.own_errors():
            source = Source(
                backend=boundary.text("backend", backend),
                via=boundary.text("via", via),
                as_user=boundary.text("user", user),
            )
            return cls(open_analysis(source))

    @classmethod
    def replay(
        cls,
        source: boundary.Path | boundary.Moment,
        *,
        user: str | None = None,
        store: boundary.Path | None = None,
        cluster: str | None = None,
        backend: str | None = None,
        captured_at: datetime | str | None = None,
    ) -> Self:
        """Open a snapshot, saved output, "demo", or the store at "latest", a time or an age."""
        with boundary.own_errors():
            if isinstance(source, pathlib.PurePath):
                # A path is never the demo or a time, whatever it is called.
                source = pathlib.Path(source).absolute()
                if not source.exists():
                    raise SourceError(f"cannot read {source}: there is no such file or folder")
            name = boundary.moment("source", source) if isinstance(source, boundary.Moment) else None
            if (name := name or boundary.path("source", source)) is None:
                raise UsageError("replay needs a source; Cluster.load() reads the live cluster")
            chosen = Source(
                replay=name,
                as_user=boundary.text("user", user),
                store=boundary.path("store", store),
                cluster=boundary.text("cluster", cluster),
                backend=boundary.text("backend", backend),
                captured_at=boundary.text(
                    "captured_at",
                    captured_at.isoformat() if isinstance(captured_at, datetime) else captured_at,
                ),
            )
            return cls(open_analysis(chosen))

    def what_if(self, *changes: str) -> Self:
        """The same instant after changes such as "drain gn-01", as `--if` reads them. This one is left as it is."""
        with self._open() as analysis:
            texts = [boundary.text("changes", change) or "" for change in changes]
            return type(self)(waiting.settled(reading.changed(replace(analysis), texts)))

    @contextmanager
    def _open(self) -> Iterator[Analysis]:
        with self._lock, boundary.own_errors():
            if self._is_closed:
                raise UsageError("this Cluster is closed")
            yield self._analysis

    def close(self) -> None:
        """Free its database now, and not when it is collected. Records that it gave stay valid."""
        with self._lock:
            self._is_closed = True
            self._analysis.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Cluster {self.name} ({self.backend_name}) at {self.captured_at:%Y-%m-%d %H:%M:%S %Z}>"

    @property
    def name(self) -> str:
        return str(self._about.snapshot["cluster"])

    @property
    def backend_name(self) -> str:
        """slurm, pbs, lsf, sge, kubernetes or sshpool."""
        return str(self._about.snapshot["backend"])

    @property
    def snapshot_id(self) -> str:
        return str(self._about.snapshot["snapshot_id"])

    @property
    def captured_at(self) -> datetime:
        return self._analysis.captured_at

    @property
    def user(self) -> str | None:
        """Whose view this is. Where that is unknown, so is access."""
        return self._analysis.user

    @property
    def can_probe(self) -> bool:
        """Whether dry runs can confirm access. False on PBS and LSF, in a replay, and for another user."""
        with self._open() as analysis:
            return analysis.why_no_dry_run is None

    @property
    def errors(self) -> Mapping[str, str]:
        """What could not be read, and why. If there is anything, the answers are partial."""
        return dict(self._about.errors)

    @property
    def caveats(self) -> tuple[str, ...]:
        """All that is missing from this snapshot or was assumed, in sentences."""
        return tuple(boundary.reworded(caveat) for caveat in self._about.caveats)

    def _members(self, key: str, member: str) -> dict[str, list[str]]:
        rows = self._analysis.rows(
            f"select {key}, list({member} order by {member}) as m from queue_nodes group by 1"
        )
        return {row[key]: row["m"] for row in rows}

    @cached_property
    def queues(self) -> Mapping[str, Queue]:
        """Every queue by name: those open to the user first, roomiest first."""
        with self._open() as analysis:
            rows, members = (
                queues.queues(analysis, show_all=True).body["queues"],
                self._members("queue", "node"),
            )
            return MappingProxyType(
                {row["name"]: records.queue(row, members.get(row["name"], [])) for row in rows}
            )

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """Every node by name, roomiest first."""
        with self._open() as analysis:
            rows = nodes.listing(analysis, (), nodes.Choice(show_all=True))["nodes"]
            homes = self._members("node", "queue")
            found = {
                row["name"]: boundary.record(Node, row, queues=homes.get(row["name"], [])) for row in rows
            }
            return MappingProxyType(found)

    @cached_property
    def jobs(self) -> Mapping[str, Job]:
        """Everyone's unfinished jobs by id, as far as the scheduler shows them."""
        with self._open() as analysis:
            rows = jobs.jobs(analysis, show_all=True).body["jobs"]
            return MappingProxyType({row["job_id"]: records.job(row) for row in rows})

    def limits(self, name: str | None = None) -> list[Limit]:
        """The limits that bind the user, closest to full first; or those with this name; or "all".

        Where the limits could not be read it raises SourceError: an empty list means that there are none.
        """
        with self._open() as analysis:
            result = limits.limits(analysis, boundary.text("name", name))
            if result.body["state"] == "unreadable":
                causes = "; ".join(gap["detail"] for gap in analysis.gaps if gap["fact"] == "limits")
                raise SourceError(f"the limits could not be read: {causes}")
            return [records.limit(row) for row in result.body["limits"]]

    def why(
        self, job: JobShape | str | int, *, queue: str | None = None, use_probe: bool = False
    ) -> Explanation:
        """Judge one request exactly as written, or the waiting job with this id, gate by gate."""
        with self._open() as analysis:
            if isinstance(job, str | int):
                if queue is not None:
                    raise UsageError("a waiting job is judged in its own queue; leave out queue=")
                return verdicts.explanation(
                    why.why_job(analysis, str(job), declared=_is_declared(analysis, use_probe))
                )
            request = to_request(analysis, job, boundary.names("queue", queue))
            return verdicts.explanation(
                why.why(analysis, request, declared=_is_declared(analysis, use_probe))
            )

    def timeline(self, job: str | int) -> list[verdicts.Step]:
        """What held this job, waiting or not, in the store's snapshots. Empty if none saw it wait."""
        with self._open() as analysis:
            from nodetop.analyze.history.timeline import why_job

            return verdicts.steps(why_job(analysis, str(job), declared=True, with_fixes=False))

    def diff(self, other: "Cluster") -> differences.Diff:
        """What differs from this cluster to another instant, or to its own `what_if`, with the waiting jobs affected."""
        if not isinstance(other, Cluster):
            raise UsageError(f"diff takes another Cluster, not {other!r}")
        from nodetop.analyze.history import diff

        # In a fixed order, so that two threads that compare the same pair cannot block each other.
        first, second = sorted((self, other), key=id)
        with first._open(), second._open():
            before, after = self._analysis, other._analysis
            is_what_if = after.changes and not before.changes and self.snapshot_id == other.snapshot_id
            return differences.diff(diff.with_and_without(after) if is_what_if else diff.diff(before, after))

    def sql(self, query: str, parameters: boundary.Parameters = None) -> "polars.DataFrame":
        """Query this snapshot's tables and views in DuckDB's SQL, with values for its ? or $name."""
        with self._open() as analysis:
            return boundary.frame(analysis, query, parameters)

    def save(self, path: boundary.Path) -> None:
        """Write a .json, .json.gz or .parquet snapshot that `replay` can open."""
        with self._open() as analysis:
            file = pathlib.Path(boundary.path("path", path) or "")
            if analysis.changes:
                raise UsageError("a hypothetical cluster cannot be saved")
            snapshot_file.check_name(file)
            snapshot_file.write(analysis.snapshot, file)


def _is_declared(analysis: Analysis, use_probe: bool) -> bool:
    """Only new dry runs need asking for. Those that a stored snapshot recorded are always heeded."""
    return not use_probe and analysis.why_no_dry_run is None


def rank(
    cluster: Cluster,
    shape: JobShape,
    *,
    queues: Sequence[str] | None = None,
    accounts: Sequence[str] | None = None,
    use_probe: bool = False,
    include_unusable: bool = False,
) -> list[Placement]:
    """Judge a job in every queue, or in `queues`, under the user's best account and QOS. Best first.

    `use_probe` confirms access with dry runs where `cluster.can_probe`. Queues that are BLOCKED or WRONG HW
    are left out, unless `include_unusable` is set, they are named in `queues`, or no other is left.
    """
    if not isinstance(cluster, Cluster):
        raise UsageError(f"rank takes a Cluster and then a JobShape, not {cluster!r}")
    with cluster._open() as analysis:
        result = where.where(
            analysis,
            to_request(analysis, shape, boundary.names("queues", queues)),
            accounts=boundary.names("accounts", accounts),
            declared=_is_declared(analysis, use_probe),
            show_all=include_unusable,
            with_fix=False,
        )
        return verdicts.placements(result)
