"""Spends a question's dry runs, best answers first, and keeps to the scheduler's limit on them."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nodetop.analyze import wording
from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts.access_cache import AccessCache, digest
from nodetop.collect import hostlist
from nodetop.collect.backend import ACCESS_REFUSALS, REQUEST_REFUSALS, DryRun
from nodetop.collect.record import Output, Query, Row, zone_named
from nodetop.collect.request import Request
from nodetop.collect.text import printable

EXTRA_RUNS = 25  # With no limit: beside one for each queue, for where an account is refused.
SPARE_RUNS = 2  # Under a limit: kept for the fixes, and not spent on a job that waits anyway.
AT_ONCE = 3
# Refusals of a request that another account may not meet.
ABOUT_THE_ACCOUNT = ("QUOTA_EXCEEDED", "POLICY_DENIED")
_NO_SUCH_QOS = "nodetop-no-such-qos"
_LIMIT_REACHED = "not tested: the dry-run limit was reached"
# Where its account, or another in its queue, has been refused, an untested request is in doubt.
_UNTRIED = {"answer": "unanswered", "category": "ACCOUNTS_UNTRIED", "reason": _LIMIT_REACHED}
_UNTESTED = {"answer": "unasked", "category": "NOT_TESTED", "reason": _LIMIT_REACHED}


@dataclass(frozen=True)
class Trial:
    """One account, QOS and queue for a request. Without a `row_id` it asks about access alone."""

    request: Request
    queue: str
    account: str | None
    qos: str | None
    row_id: int | None = None
    rank: int = 0  # Lower for a better outcome by the listings.
    outcome: str = "starts"  # By the listings.
    is_search: bool = True
    verdict: str = "RUN NOW"  # By the listings.


def _answer(category: str) -> str:
    if category == "OK":
        return "accepted"
    if category in ACCESS_REFUSALS:
        return "denied"
    return "refused" if category in REQUEST_REFUSALS else "unanswered"


def _covers(answer: Row) -> str | None:
    """What an answer speaks for. A pass speaks for its own account and QOS alone; a refusal for its account's other
    QOS too, and where it is not about the account, or there was no answer, for all that were not tried."""
    if "covers" in answer or answer["answer"] == "unasked":
        return answer.get("covers")
    if answer["answer"] == "accepted" or answer["category"] == "INVALID_QOS":
        return "qos"
    return "account" if answer["answer"] == "denied" or answer["category"] in ABOUT_THE_ACCOUNT else "queue"


def _is_settled(other: Trial, answer: Row) -> bool:
    """Whether a refusal speaks for another trial too, so that making it would be a waste."""
    same = {"qos": ("account", "qos"), "account": ("account",)}.get(_covers(answer) or "", ())
    same += ("row_id",) * (answer["row_id"] is not None)
    return all(getattr(other, name) == answer[name] for name in same)


def _about(trial: Trial, answer: Row) -> Row:
    """A denial of access holds for the question's other requests, unless a reservation may have caused it."""
    is_general = answer["answer"] == "denied" and not trial.request.reservation
    keys = {"queue": trial.queue, "account": trial.account, "qos": trial.qos}
    return answer | keys | {"row_id": None if is_general else trial.row_id}


class DryRuns:
    """Answers are rows for the `_dry_runs` table, with the backend's own answer under `said`."""

    def __init__(self, analysis: Analysis, *, is_exhaustive: bool = False) -> None:
        """`is_exhaustive` tests everything afresh."""
        assert analysis.runner
        self._runner = analysis.runner
        self._backend, self._settings = analysis.backend, analysis.settings
        header = analysis.header
        self._zone = zone_named(header["time_zone"])
        self._cache = AccessCache(header["backend"], header["cluster"], analysis.user, list(analysis.queues))
        self._remembers = not is_exhaustive
        self.is_limited = bool(self._backend.dry_run_limit) and not (is_exhaustive or analysis.tests_all)
        self._left = self._backend.dry_run_limit if self.is_limited else EXTRA_RUNS
        self._has_filter = self._backend.has_submit_filter(self._settings)
        # An estimate or a rewritten request is never kept, so where the answer needs one, it is asked for anew.
        self._needs_fresh = self._backend.dry_run_rewrites or any(
            gap["cause"] == "hidden" for gap in analysis.gaps
        )
        # Backends read the snapshot's tables, which only one thread may do at a time.
        self._lock = threading.RLock()
        self._turns: dict[tuple[Query, ...], threading.Lock] = {}
        self._made: dict[tuple[Query, ...], list[Output]] = {}
        self._asked: set[str] = set()
        self._good: set[str | None] = set()
        self._bad: set[str | None] = set()
        self._is_down = False
        self.learned: list[Row] = []

    def ask(self, groups: Sequence[Sequence[Trial]]) -> list[Row]:
        """Try each group's trials until one settles it. The groups come best first."""
        groups = [group for group in groups if group and self._can_tell(group[0])]
        if not self.is_limited:
            # Groups with the fewest accounts are cheap, and show which accounts work.
            groups.sort(key=lambda group: len({trial.account for trial in group}))
        # Under a limit the two best answers have first call on it, and show which accounts work.
        best = 2 * self.is_limited
        first, rest = (
            self._runner.map(self._settle, part, AT_ONCE) for part in (groups[:best], groups[best:])
        )
        self._cache.save()
        rows = [row for group in (*first, *rest) for row in group]
        self.learned += lasting(rows)
        return rows

    def replaces_qos(self, trial: Trial) -> bool:
        """Whether the site's filter sets this job's QOS whatever it names. It then passes with one that does not exist."""
        request = replace(trial.request, qos=_NO_SUCH_QOS)
        queries = tuple(self._backend.dry_run(request, self._settings))
        if not (queries and self._may_run(trial, queries)):
            return False
        said = self._backend.read_dry_run(request, self._outputs(queries), self._settings, self._zone)
        return said.category == "OK"

    def _can_tell(self, trial: Trial) -> bool:
        """Without a filter the lists settle access, and only a start that a search offers is worth testing."""
        if not self.is_limited or self._has_filter or not trial.is_search:
            return True
        if trial.row_id is None and trial.outcome != "unknown":
            return not self._backend.lists_settle_access(trial.queue, self._settings)
        return trial.outcome in ("starts", "unknown")

    def _settle(self, left: Sequence[Trial]) -> list[Row]:
        rows: list[Row] = []
        while left:
            trial = min(left, key=self._promise)
            answer = self._recall(trial) or self._tested(trial)
            if answer is None:
                return rows + self._untested(trial, left, was_refused=bool(rows))
            rows.append(_about(trial, answer))
            if answer["answer"] in ("accepted", "denied"):
                (self._good if answer["answer"] == "accepted" else self._bad).add(trial.account)
            if answer["answer"] not in ("denied", "refused"):
                break
            left = [other for other in left if not _is_settled(other, rows[-1])]
        return rows

    def _untested(self, trial: Trial, left: Sequence[Trial], *, was_refused: bool) -> list[Row]:
        if was_refused or self._is_down or not self.is_limited:
            return [_about(trial, _UNTRIED)]
        doubted = {one.account: one for one in left if one.account in self._bad - self._good}
        rows = [_about(one, _UNTRIED) | {"covers": "account"} for one in doubted.values()]
        return [*rows, _about(trial, _UNTESTED)]

    def _promise(self, trial: Trial) -> tuple[int, bool, bool]:
        """Among equals the list's order holds, so the default account leads until some account is refused."""
        is_good = trial.account in self._good
        return trial.rank, trial.account in self._bad and not is_good, bool(self._bad) and not is_good

    def _tested(self, trial: Trial) -> Row | None:
        """None if the dry run may not be made."""
        with self._lock:
            hazard = self._backend.dry_run_hazard(trial.request, self._settings)
            queries = () if hazard else tuple(self._backend.dry_run(trial.request, self._settings))
        return self._run(trial, self._outputs(queries), hazard) if self._may_run(trial, queries) else None

    def _may_run(self, trial: Trial, queries: tuple[Query, ...]) -> bool:
        with self._lock:
            if not queries or queries in self._turns:
                return True
            is_free = not self.is_limited and trial.queue not in self._asked
            self._asked.add(trial.queue)
            spare = SPARE_RUNS * (self.is_limited and trial.outcome not in ("starts", "unknown"))
            if self._is_down or (not is_free and self._left <= spare):
                return False
            self._left -= not is_free
            self._turns[queries] = threading.Lock()
            return True

    def _keys(self, trial: Trial) -> tuple[str, str]:
        """For what the smallest job showed of access, and for this very request."""
        policy = (trial.queue, trial.account, trial.qos)
        with self._lock:
            flags = self._backend.write_flags(trial.request, self._settings)
        return digest("access", policy), digest(policy, flags, trial.request.native)

    def _recall(self, trial: Trial) -> Row | None:
        if not self._remembers:
            return None
        of_access, of_request = map(self._cache.get, self._keys(trial))
        if trial.row_id is None:
            return of_access
        if (
            of_access
            and of_access["answer"] == "denied"
            and trial.is_search
            and not trial.request.reservation
        ):
            return of_access
        # Only a new dry run can lift a doubt, or say whether the one job that is asked about has room now.
        is_stale = self._backend.dry_run_limit and (trial.outcome == "unknown" or not trial.is_search)
        if of_request and of_request["answer"] == "accepted" and (self._needs_fresh or is_stale):
            return None
        return of_request

    def _outputs(self, queries: tuple[Query, ...]) -> list[Output]:
        """A request that may go to several queues is the same in each, and is tested once."""
        with self._turns.setdefault(queries, threading.Lock()):
            if queries not in self._made:
                self._made[queries] = [self._runner.run(query, self._backend) for query in queries]
            return self._made[queries]

    def _run(self, trial: Trial, outputs: list[Output], hazard: str | None) -> Row:
        said = DryRun("NOT_SUPPORTED", hazard or "this request cannot be tested")
        if outputs:
            with self._lock:
                said = self._backend.read_dry_run(trial.request, outputs, self._settings, self._zone)
                if trial.verdict == "LIMIT" and said.has_room is not False and said.predicted_nodes:
                    placed = self._backend.on_predicted_nodes(
                        trial.request, trial.queue, said, self._settings
                    )
                    said = replace(said, admitted=said.admitted or placed)
        # A controller that does not answer is not asked again and again.
        self._is_down = self._is_down or said.category == "CONTROL_PLANE_DOWN"
        # Of the queues that a request lists, the answer describes one.
        is_elsewhere = said.queue != trial.queue and said.queue in trial.request.queues
        row: Row = {
            "answer": _answer(said.category) if outputs else "unasked",
            "category": said.category,
            "reason": printable(said.reason),
            "outcome": said.outcome,
            "effective_qos": said.effective_qos,
            "said": said,
            "has_filter": self._has_filter,
            "hazard": hazard,
        }
        if not is_elsewhere:
            row |= {
                key: getattr(said, key)
                for key in ("predicted_start", "has_room", "preempts", "is_conclusive")
            }
            row["predicted_nodes"] = hostlist.expand(said.predicted_nodes or "")
            row["moved_to"] = said.queue if said.queue != trial.queue else None
        self._keep(trial, row, said)
        return row

    def _keep(self, trial: Trial, row: Row, said: DryRun) -> None:
        """A refusal is kept only for the request that met it: anything in that may have been the cause."""
        of_access, of_request = self._keys(trial)
        if row["answer"] == "denied" and said.outcome == "rejected":
            self._cache.put(of_access if trial.row_id is None else of_request, row)
        elif row["answer"] == "accepted":
            self._cache.put(of_access, row)
            if said.has_room is not False and not row.get("moved_to") and trial.outcome != "rejected":
                self._cache.put(of_request, row)


def lasting(answers: Sequence[Row]) -> list[Row]:
    """What holds for other requests too: refused accounts, and the QOS that a site filter chose."""
    denied = [row for row in answers if row["answer"] == "denied" and row.get("row_id") is None]
    chosen = [row for row in answers if row.get("effective_qos")]
    return denied + [row | {"answer": "unasked", "row_id": None, "covers": None} for row in chosen]


def filter_qos(answers: Sequence[Row]) -> dict[str, str]:
    """By queue: a site filter that says it chose a QOS there is taken to choose it for every job."""
    changed = (row for row in answers if row.get("effective_qos") not in (None, row.get("qos")))
    return dict(sorted(((row["queue"], row["effective_qos"]) for row in changed), reverse=True))


def table(answers: Sequence[Row]) -> list[Row]:
    """The rows of `_dry_runs`."""
    rows = [row | {"covers": _covers(row)} for row in answers]
    return [
        {key: value for key, value in row.items() if key not in ("said", "moved_to", "hazard")}
        for row in rows
    ]


def hazard_caveats(answers: Sequence[Row]) -> list[str]:
    return sorted({f"no dry run was made: {row['hazard']}" for row in answers if row.get("hazard")})


def untested_caveat(analysis: Analysis, answers: Sequence[Row]) -> list[str]:
    untested = {row["queue"] for row in answers if row["category"] == _UNTESTED["category"]}
    untested -= {row["queue"] for row in answers if row["answer"] == "accepted"}
    queues = wording.counted(len(untested), analysis.backend.queue_term)
    spared = f"no dry run was made for {queues}, to spare the controller; --test-all makes them"
    return [spared] * bool(untested) + hazard_caveats(answers)


def declared_caveat(analysis: Analysis, declared: bool) -> list[str]:
    if not analysis.backend.submit_command or (analysis.recorded_access and not declared):
        return []
    reason = analysis.why_no_dry_run or ("--declared skips the dry runs" if declared else None)
    return [f"access is as the lists declare it, which can promise too much: {reason}"] if reason else []
