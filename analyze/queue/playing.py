"""Fills `_turns`, `_kept_nodes` and `_played_plans`. Each kind of row is read once for all snapshots, when first needed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime
from weakref import WeakKeyDictionary, proxy

from nodetop.analyze.queue.depth import Depth
from nodetop.analyze.queue.fit import Fit
from nodetop.analyze.queue.jobs import YEAR
from nodetop.analyze.queue.nodes import Nodes
from nodetop.analyze.queue.passes import Passes
from nodetop.analyze.queue.placing import Placer
from nodetop.analyze.queue.plans import Plan
from nodetop.analyze.queue.settings import Settings
from nodetop.analyze.queue.turns import Turn, Turns
from nodetop.collect.database import Database
from nodetop.collect.record import Row

EFFORT = 20_000  # For each snapshot; about a tenth of a second.

_QUERIES = {
    "settings": "select g.*, epoch(s.captured_at) as now from scheduling as g join snapshots as s using (snapshot_id)",
    "limits": "select * from depth_limits order by name",
    "jobs": "select * from _queued_jobs order by position",
    "nodes": "select * from _queue_room order by node",
    "releases": "select * from _queue_releases",
    "licenses": "select * from _license_pools order by resource",
    "queues": "select * from _queue_members",
    "reservations": "select * from _queue_reservations order by reservation",
}


class Played:
    """The passes of every snapshot in a database. They do not depend on the question."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._rows: dict[str, dict[str, list[Row]]] = {}
        self._turns: dict[str, Turns] = {}
        self.answers: dict[int, tuple[Passes, Turn]] = {}  # To the latest question, by candidate.

    def rows(self, kind: str, snapshot_id: str) -> Sequence[Row]:
        if kind not in self._rows:
            self._rows[kind] = defaultdict(list)
            for row in self._database.rows(_QUERIES[kind]):
                self._rows[kind][row["snapshot_id"]].append(row)
        return self._rows[kind][snapshot_id]

    def of(self, snapshot_id: str) -> Turns:
        def rows(kind: str) -> Sequence[Row]:
            return self.rows(kind, snapshot_id)

        if snapshot_id not in self._turns:
            settings = Settings(**{field.name: rows("settings")[0][field.name] for field in fields(Settings)})
            nodes = Nodes(rows("nodes"), rows("queues"), rows("reservations"))
            placer = Placer(nodes, settings, lambda: rows("releases"), EFFORT)
            passes = Passes(settings, rows("jobs"), Depth(rows("limits")), placer)
            self._turns[snapshot_id] = Turns(passes, lambda: rows("licenses"))
        return self._turns[snapshot_id]


_played: "WeakKeyDictionary[Database, Played]" = WeakKeyDictionary()


def _of(database: Database) -> Played:
    return _played.setdefault(database, Played(proxy(database)))


def _earlier(database: Database) -> dict[int, list[Row]]:
    found = defaultdict(list)
    for row in database.rows("select * from _earlier_queues order by jobs_before, queue"):
        found[row["candidate_id"]].append(row)
    return found


def turns(database: Database) -> list[Row]:
    played = _of(database)
    played.answers = {}
    if arrivals := database.rows("select * from _arrivals"):
        room = {row["placement_id"]: row for row in database.rows("select * from _arrival_room")}
        earlier = _earlier(database) if any(job["has_other_queues"] for job in arrivals) else {}
        fits: dict[int, Fit] = {}
        for job in arrivals:
            queue, placement = played.of(job["snapshot_id"]), job["placement_id"]
            if placement not in fits:
                fits[placement] = Fit.of(room[placement], queue.passes.nodes)
            turn = queue.of(job, fits[placement], earlier.get(job["candidate_id"], ()))
            played.answers[job["candidate_id"]] = queue.passes, turn
    return [
        {"candidate_id": one, **turn.held._asdict()} for one, (_, turn) in played.answers.items() if turn.held
    ]


def kept_nodes(database: Database) -> list[Row]:
    answers = _played[database].answers if database in _played else {}
    best = [row["candidate_id"] for row in database.rows("select candidate_id from _best")] if answers else []
    return [
        {"candidate_id": one, "is_deciding": plan is turn.deciding, **_as_row(plan, passes)}
        for one in best
        if one in answers
        for passes, turn in [answers[one]]
        for plan in turn.kept
    ]


def plans(database: Database) -> list[Row]:
    rows = []
    for last in database.rows("select * from _awaited_places"):
        queue = _of(database).of(last["snapshot_id"])
        passes = queue.passes
        passes.walk_to(queue.place(last))
        rows += [
            {
                "snapshot_id": last["snapshot_id"],
                "position": passes.jobs[plan.place]["position"],
                **_as_row(plan, passes),
            }
            for plan in passes.backfill.plans
        ]
    return rows


def _as_row(plan: Plan, passes: Passes) -> Row:
    job = passes.jobs[plan.place]
    return {
        "job_id": job["job_id"],
        "nodes": passes.nodes.names(plan.nodes),
        "starts_at": datetime.fromtimestamp(plan.start, UTC),
        "ends_at": datetime.fromtimestamp(plan.start + min(job["walltime_seconds"] or YEAR, YEAR), UTC),
    }
