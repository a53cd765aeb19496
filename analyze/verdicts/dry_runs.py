"""Spends a question's dry runs: one for each queue, and a few more where an account is refused."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts.access_cache import AccessCache, digest
from nodetop.collect.backend import ACCESS_REFUSALS, REQUEST_REFUSALS, DryRun
from nodetop.collect.record import Output, Query, Row, zone_named
from nodetop.collect.request import Request
from nodetop.collect.text import printable

EXTRA_RUNS = 25
AT_ONCE = 3
# Refusals of a request that another account may not meet.
ABOUT_THE_ACCOUNT = ("QUOTA_EXCEEDED", "POLICY_DENIED")
_UNTRIED = {
    "answer": "unanswered",
    "category": "ACCOUNTS_UNTRIED",
    "reason": "not tested: the dry-run limit was reached",
}


@dataclass(frozen=True)
class Trial:
    """One account, QOS and queue for a request. A lower rank is a better outcome by the listings."""

    request: Request
    queue: str
    account: str | None
    qos: str | None
    row_id: int | None = None
    rank: int = 0


def _answer(category: str) -> str:
    if category == "OK":
        return "accepted"
    return (
        "denied"
        if category in ACCESS_REFUSALS
        else "refused"
        if category in REQUEST_REFUSALS
        else "unanswered"
    )


def _covers(answer: Row) -> str | None:
    """What an answer speaks for. A pass speaks for its own account and QOS alone; a refusal for its account's other
    QOS too, and where it is not about the account, or there was no answer, for all that were not tried."""
    if answer["answer"] == "unasked":
        return None
    if answer["answer"] == "accepted" or answer["category"] == "INVALID_QOS":
        return "qos"
    return "account" if answer["answer"] == "denied" or answer["category"] in ABOUT_THE_ACCOUNT else "queue"


def _is_settled(other: Trial, refused: Trial, answer: Row) -> bool:
    """Whether a refusal speaks for another trial too, so that making it would be a waste."""
    same = {"qos": ("account", "qos"), "account": ("account",)}.get(_covers(answer) or "", ())
    same += ("row_id",) * (answer["answer"] == "refused")
    return all(getattr(other, name) == getattr(refused, name) for name in same)


class DryRuns:
    """Answers are rows for the `_dry_runs` table, with the backend's own answer under `said`."""

    def __init__(self, analysis: Analysis, *, remember: bool = True) -> None:
        assert analysis.runner
        self._runner, self._backend, self._settings = analysis.runner, analysis.backend, analysis.settings
        header = analysis.header
        self._zone = zone_named(header["time_zone"])
        self._cache = AccessCache(header["backend"], header["cluster"], analysis.user, list(analysis.queues))
        self._remember = remember
        # An estimate or a rewritten request is never kept, so where the answer needs one, it is asked for anew.
        self._needs_fresh = self._backend.dry_run_rewrites or any(
            gap["cause"] == "hidden" for gap in analysis.gaps
        )
        self._lock = threading.Lock()
        self._extra_left = EXTRA_RUNS
        self._turns: dict[tuple[Query, ...], threading.Lock] = {}
        self._made: dict[tuple[Query, ...], list[Output]] = {}
        self._asked: set[str] = set()
        self._good: set[str | None] = set()
        self._bad: set[str | None] = set()
        self._is_down = False
        self.learned: list[Row] = []

    def ask(self, groups: Sequence[Sequence[Trial]]) -> list[Row]:
        """Try each group's trials until one settles it. The first in each queue is outside the budget.

        Groups with the fewest accounts go first: they are cheap, and show which accounts work.
        """
        cheapest_first = sorted(
            filter(None, groups), key=lambda group: len({trial.account for trial in group})
        )
        answers = self._runner.map(lambda group: self._settle(list(group)), cheapest_first, AT_ONCE)
        self._cache.save()
        rows = [row for group in answers for row in group]
        self.learned += lasting(rows)
        return rows

    def _settle(self, left: list[Trial]) -> list[Row]:
        rows = []
        while left:
            trial = min(left, key=self._promise)
            answer = self._recall(trial)
            if answer is None:
                answer = self._run(trial) if self._may_run(trial) else _UNTRIED
            keys = {"queue": trial.queue, "account": trial.account, "qos": trial.qos}
            rows.append(answer | keys | {"row_id": None if answer["answer"] == "denied" else trial.row_id})
            if answer["answer"] in ("accepted", "denied"):
                (self._good if answer["answer"] == "accepted" else self._bad).add(trial.account)
            if answer["answer"] not in ("denied", "refused"):
                break
            left = [other for other in left if not _is_settled(other, trial, answer)]
        return rows

    def _promise(self, trial: Trial) -> tuple[int, bool, bool]:
        """Among equals the list's order holds, so the default account leads until some account is refused."""
        is_good = trial.account in self._good
        return trial.rank, trial.account in self._bad and not is_good, bool(self._bad) and not is_good

    def _may_run(self, trial: Trial) -> bool:
        with self._lock:
            if tuple(self._backend.dry_run(trial.request, self._settings)) in self._turns:
                return True
            is_free = trial.queue not in self._asked
            self._asked.add(trial.queue)
            if self._is_down or (not is_free and self._extra_left == 0):
                return False
            self._extra_left -= not is_free
            return True

    def _keys(self, trial: Trial) -> tuple[str, str]:
        """A refusal of access holds for any request. A pass holds for the one that passed."""
        policy = (trial.queue, trial.account, trial.qos)
        return digest(policy), digest(policy, self._backend.write_flags(trial.request, self._settings))

    def _recall(self, trial: Trial) -> Row | None:
        if not self._remember:
            return None
        any_request, this_request = self._keys(trial)
        known = self._cache.get(any_request)
        if known and (known["answer"] == "denied" or trial.row_id is None):
            return known
        return None if self._needs_fresh else self._cache.get(this_request)

    def _outputs(self, queries: tuple[Query, ...]) -> list[Output]:
        """A request that names no queue is the same in each that it may go to, and is tested once."""
        with self._lock:
            turn = self._turns.setdefault(queries, threading.Lock())
        with turn:
            if queries not in self._made:
                self._made[queries] = [self._runner.run(query, self._backend) for query in queries]
            return self._made[queries]

    def _run(self, trial: Trial) -> Row:
        queries = self._backend.dry_run(trial.request, self._settings)
        outputs = self._outputs(tuple(queries))
        said = DryRun("NOT_SUPPORTED", "this request cannot be tested")
        if outputs:
            said = self._backend.read_dry_run(trial.request, outputs, self._settings, self._zone)
        # A controller that does not answer is not asked again and again.
        self._is_down = self._is_down or said.category == "CONTROL_PLANE_DOWN"
        row = {
            "answer": _answer(said.category) if outputs else "unasked",
            "category": said.category,
            "reason": printable(said.reason),
            "outcome": said.outcome,
            "effective_qos": said.effective_qos,
            "predicted_start": said.predicted_start,
            "said": said,
        }
        any_request, this_request = self._keys(trial)
        if row["answer"] == "accepted":
            self._cache.put(this_request, row)
        if row["answer"] == "accepted" or (row["answer"] == "denied" and said.outcome == "rejected"):
            self._cache.put(any_request, row)
        return row


def lasting(answers: Sequence[Row]) -> list[Row]:
    """What holds for other requests too: refused accounts, and the QOS that a site filter chose."""
    denied = [row for row in answers if row["answer"] == "denied"]
    return denied + [row | {"answer": "unasked"} for row in answers if row.get("effective_qos")]


def filter_qos(answers: Sequence[Row]) -> dict[str, str]:
    """By queue: a site filter that says it chose a QOS there is taken to choose it for every job."""
    changed = (row for row in answers if row.get("effective_qos") not in (None, row.get("qos")))
    return dict(sorted(((row["queue"], row["effective_qos"]) for row in changed), reverse=True))


def table(answers: Sequence[Row]) -> list[Row]:
    """The rows of `_dry_runs`."""
    return [{k: v for k, v in row.items() if k != "said"} | {"covers": _covers(row)} for row in answers]


def declared_caveat(analysis: Analysis, declared: bool) -> list[str]:
    if not analysis.backend.submit_command or (analysis.recorded_access and not declared):
        return []
    reason = analysis.why_no_dry_run or ("--declared skips the dry runs" if declared else None)
    return [f"access is as the lists declare it, which can promise too much: {reason}"] if reason else []
