"""One snapshot, opened for questions."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from nodetop.collect import registry
from nodetop.collect.backend import Backend, Settings
from nodetop.collect.changes import Change
from nodetop.collect.database import Database
from nodetop.collect.record import Row
from nodetop.collect.rows import NO_OUTPUT
from nodetop.collect.runner import Runner
from nodetop.collect.snapshot import Snapshot
from nodetop.collect.store.layout import Store
from nodetop.errors import SourceError, UsageError, near
from nodetop.result import Result

# Some `rows` method. Inside a question, its own keeps what the rules have worked out for it.
Query = Callable[[str, Any], list[Row]]


@dataclass
class Analysis:
    """`runner` is set only for a live cluster, and `viewer` only to answer for someone else."""

    snapshot: Snapshot
    source: str = "live"
    viewer: str | None = None
    runner: Runner | None = None
    units: str = "human"
    notes: list[str] = field(default_factory=list)
    recorded_access: list[Row] = field(default_factory=list)  # What dry runs said when it was stored.
    tests_all: bool = False  # Whether to make every dry run, and not only the few that tell most.
    changes: Sequence[Change] = ()  # Hypothetical ones, made to the tables as they are loaded.
    is_stale: bool = False  # Whether the store has nothing recent enough for the time that was asked.
    viewer_group: str | None = None  # For a waiting job's owner whose groups are not known: the job's.
    store: Store | None = None  # Where the cluster's past may be kept.

    @cached_property
    def database(self) -> Database:
        # One snapshot's tables are too small for a second thread to pay for itself.
        database = Database(self.snapshot, threads=1)
        for change in self.changes:
            database.change(change)
        return database

    def change(self, change: Change) -> None:
        """One more, before any question is asked."""
        self.database.change(change)
        self.changes = [*self.changes, change]
        vars(self).pop("node_names", None)

    def seen_by(self, user: str | None, group: str | None) -> "Analysis":
        """Another user's view. It shares this one's database, so the two must take turns."""
        self.settings  # noqa: B018 (made once, for both)
        other = copy.copy(self)
        other.viewer, other.viewer_group, other.recorded_access = user, group, []
        return other

    @cached_property
    def _row(self) -> Row:
        rows = self.database.rows("select * from snapshots")
        if (
            len(rows) != 1
            or not rows[0].get("backend")
            or not isinstance(rows[0].get("captured_at"), datetime)
        ):
            raise SourceError(f"{self.source} does not hold exactly one snapshot")
        self.database.viewer = {
            "user_name": self.viewer or rows[0]["captured_by"],
            "job_group": self.viewer_group,
        }
        return rows[0]

    def rows(self, sql: str, parameters: list[Any] | dict[str, Any] | None = None) -> list[Row]:
        self.database.viewer = {"user_name": self.user, "job_group": self.viewer_group}
        return self.database.rows(sql, parameters or ())

    @property
    def backend(self) -> Backend:
        return registry.named(self._row["backend"])

    @property
    def user(self) -> str | None:
        user: str | None = self.viewer or self._row["captured_by"]
        return user

    @property
    def captured_at(self) -> datetime:
        moment: datetime = self._row["captured_at"]
        return moment

    @property
    def snapshot_id(self) -> str:
        return str(self._row["snapshot_id"])

    @cached_property
    def node_names(self) -> list[str]:
        return [row["node"] for row in self.rows("select node from nodes")]

    @cached_property
    def settings(self) -> Settings:
        return Settings(lambda table: self.rows(f"select * from {table}"))

    @cached_property
    def queues(self) -> dict[str, Row]:
        sql = "select queue, is_default, routes_to, is_route_only, is_searched from queues order by queue"
        return {row["queue"]: row for row in self.rows(sql)}

    @cached_property
    def gaps(self) -> list[Row]:
        return self.rows("select fact, cause, detail from gaps")

    @property
    def why_no_dry_run(self) -> str | None:
        """None if a dry run can be made."""
        command = self.backend.dry_run_command
        if command is None:
            return f"{self.backend.title} has no dry run"
        if self.changes:
            return "a hypothetical cluster cannot make a dry run"
        if self.runner is None:
            return "a replay cannot make a dry run"
        if self.user != self._row["captured_by"]:
            return f"a dry run cannot be made as {self.user}"
        return None if self.runner.has(command.split()[0]) else f"{command.split()[0]} is not installed here"

    def check_queues(self, names: Sequence[str], *, strictly: bool = False) -> None:
        """Refuse a name that is certainly no queue's."""
        if not strictly and any(gap["fact"] == "queues" for gap in self.gaps):
            return
        for name in names:
            if name not in self.queues:
                raise UsageError(f"no {self.backend.queue_term} {name!r}; {near(name, list(self.queues))}")

    @property
    def header(self) -> Row:
        own = {
            key: self._row[key] for key in ("snapshot_id", "cluster", "backend", "captured_at", "time_zone")
        }
        return own | {
            "captured_by": self._row["captured_by"],
            "user": self.user,
            "source": self.source,
            "queue_term": self.backend.queue_term,
            "account_term": self.backend.account_term,
            "hypothetical": [change.text for change in self.changes if change.text],
            "headline": self.settings.get("_headline"),
        }

    @property
    def hypothetical_notes(self) -> list[str]:
        texts = self.header["hypothetical"]
        return [f"this is hypothetical: the cluster as it would be after {'; '.join(texts)}"] * bool(texts)

    def result(
        self, command: str, body: Row, caveats: list[str] | None = None, exit_status: int = 0
    ) -> Result:
        errors: dict[str, str] = {}
        missing = []
        for gap in self.gaps:
            if gap["cause"] in ("failed", "damaged"):
                errors[gap["fact"]] = "; ".join(filter(None, [errors.get(gap["fact"]), gap["detail"]]))
            else:
                missing.append(gap["detail"])
        if unsaved := [detail.removeprefix(NO_OUTPUT) for detail in missing if detail.startswith(NO_OUTPUT)]:
            missing = [
                NO_OUTPUT + ", ".join(unsaved),
                *(said for said in missing if not said.startswith(NO_OUTPUT)),
            ]
        partial = [f"this report is partial: {detail}" for detail in errors.values()]
        unknown = [] if self.user else ["this source does not say whose view it is; add --as USER for access"]
        said = [*self.hypothetical_notes, *partial, *self.notes, *(caveats or []), *unknown, *missing]
        return Result(command, self.header, errors, list(dict.fromkeys(said)), body, exit_status)
