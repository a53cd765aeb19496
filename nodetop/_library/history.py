"""A stretch of the store."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal, Self

from nodetop._library import boundary
from nodetop._library.changes import Alert
from nodetop._library.cluster import Cluster
from nodetop.analyze.history import trend_period
from nodetop.analyze.sources import history
from nodetop.collect.source import Source
from nodetop.collect.store.times import parse_moment, step_seconds
from nodetop.errors import SourceError, UsageError

if TYPE_CHECKING:
    import polars

_GROUPS = {"queue": "queues", "model": "models"}


class History:
    """The snapshots that `nodetop collect` had recorded when it was opened. Make one with `open` or `demo`.

    A time is a datetime, a timedelta (an age), or text as the command line takes it, such as "7d".
    """

    def __init__(self, _history: history.History | None = None, /) -> None:
        if not isinstance(_history, history.History):
            raise UsageError("make a History with History.open() or History.demo()")
        self._history = _history
        self._lock = threading.RLock()
        self._is_closed = False

    @classmethod
    def open(
        cls,
        store: boundary.Path | None = None,
        *,
        since: boundary.Moment | None = None,
        until: boundary.Moment | None = None,
        cluster: str | None = None,
        user: str | None = None,
    ) -> Self:
        """By default, everything in NODETOP_STORE or the user's own store. Both ends are included."""
        source = Source(
            store=boundary.path("store", store),
            cluster=boundary.text("cluster", cluster),
            as_user=boundary.text("user", user),
        )
        return cls._of(source, since, until)

    @classmethod
    def demo(cls, *, since: boundary.Moment | None = None, until: boundary.Moment | None = None) -> Self:
        """The bundled, simulated history. Its ages count back from its last snapshot."""
        return cls._of(Source(replay="demo"), since, until)

    @classmethod
    def _of(cls, source: Source, since: object, until: object) -> Self:
        with boundary.own_errors():
            return cls(
                history.open_history(source, boundary.moment("since", since), boundary.moment("until", until))
            )

    @contextmanager
    def _open(self) -> Iterator[history.History]:
        with self._lock, boundary.own_errors():
            if self._is_closed:
                raise UsageError("this History is closed")
            yield self._history

    def close(self) -> None:
        """Free its database now, and not when it is collected."""
        with self._lock:
            self._is_closed = True
            self._history.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<History of {', '.join(self.clusters) or 'nothing'}: {len(self.times)} snapshots>"

    @property
    def times(self) -> tuple[datetime, ...]:
        """When each snapshot was taken, oldest first."""
        return tuple(entry.captured_at for entry in self._history.entries)

    @property
    def clusters(self) -> tuple[str, ...]:
        return tuple(sorted({entry.cluster for entry in self._history.entries}))

    @property
    def caveats(self) -> tuple[str, ...]:
        """Such as damaged files that were left out. Read it after a query, which is what finds them."""
        with self._open() as stored:
            return (*[trend_period.SIMULATED] * (stored.source.replay == "demo"), *stored.notes)

    def at(self, when: boundary.Moment = "latest") -> Cluster:
        """The cluster as of the last snapshot at or before then. After an outage, its `errors` say so."""
        with self._open() as stored:
            trend_period.require_one_cluster(stored)
            now = self.times[-1] if stored.source.replay == "demo" else datetime.now(UTC)
            moment = parse_moment(boundary.moment("when", when) or "latest", now)
            earlier = [entry for entry in stored.entries if entry.captured_at <= moment]
            if not earlier:
                raise SourceError(
                    f"there is no snapshot by then; the first is of {self.times[0].isoformat()}"
                )
            chosen = earlier[-1].snapshot_id
            return Cluster(stored.subset([chosen]).analysis(chosen))

    def sql(self, query: str, parameters: boundary.Parameters = None) -> "polars.DataFrame":
        """Query every snapshot at once. Each table and view has a `snapshot_id` that joins to `snapshots`."""
        with self._open() as stored:
            return boundary.frame(stored, query, parameters)

    def waits(
        self, by: Literal["queue", "size", "model"] = "queue", *, queues: Sequence[str] | None = None
    ) -> "polars.DataFrame":
        """The waits of the jobs that started in this stretch, and how often the forecast's bound held."""
        if by not in ("queue", "size", "model"):
            raise UsageError(f"by must be 'queue', 'size' or 'model', not {by!r}")
        with self._open() as stored:
            import polars

            from nodetop.analyze.history import waits

            result, _ = waits.waits(stored, boundary.names("queues", queues))
            return polars.DataFrame(result.body[f"{by}s"], infer_schema_length=None)

    def alerts(
        self,
        names: Sequence[str] | None = None,
        *,
        settings: Mapping[str, object] | None = None,
        rules: boundary.Path | None = None,
    ) -> list[Alert]:
        """Every alert of this stretch, oldest first. `settings` is like {"node_out.for": "1h"}; `rules` is a folder."""
        if not isinstance(settings, Mapping | None):
            raise UsageError(f"settings must be a dict, not {settings!r}")
        with self._open() as stored:
            from nodetop.analyze.alerts import report
            from nodetop.analyze.alerts.rules import load

            texts = {
                str(key): f"{value.total_seconds():.0f}s" if isinstance(value, timedelta) else str(value)
                for key, value in (settings or {}).items()
            }
            folder = boundary.path("rules", rules)
            chosen, faults = load([folder] if folder else [], texts, boundary.names("names", names))
            result = report.alerts(stored, chosen, faults, since=min(self.times, default=None))
            if result.errors:
                raise UsageError("; ".join(result.errors.values()))
            return [boundary.record(Alert, row) for row in result.body["alerts"]]

    def trend(
        self,
        by: Literal["cluster", "queue", "model"] = "cluster",
        *,
        step: timedelta | str | None = None,
        queues: Sequence[str] | None = None,
    ) -> "polars.DataFrame":
        """Time-weighted means: a row for each `time`, and each queue or GPU model. A gap is null."""
        if by not in ("cluster", *_GROUPS):
            raise UsageError(f"by must be 'cluster', 'queue' or 'model', not {by!r}")
        with self._open() as stored:
            import polars

            from nodetop.analyze.history import trend

            seconds = step_seconds(step)
            body = trend.capacity(stored, queues=boundary.names("queues", queues), step=seconds)
            clock = polars.DataFrame(
                {"time": body["times"], "observed_seconds": body["observed_seconds"]},
                schema={"time": polars.Datetime("us", "UTC"), "observed_seconds": polars.Float64},
            )
            frames = [
                clock.with_columns(
                    *([polars.lit(group[by]).alias(by)] if by in _GROUPS else []),
                    *(
                        polars.Series(name, values, polars.Float64)
                        for name, values in group["series"].items()
                    ),
                )
                for group in (body[_GROUPS[by]] if by in _GROUPS else [body["totals"]])
            ]
            return polars.concat(frames) if frames else clock.clear()
