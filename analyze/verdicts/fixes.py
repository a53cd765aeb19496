"""The smallest changes that would start a job now. Each is judged by the same rules as the job."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import changes, judge, lines, pairs
from nodetop.analyze.verdicts.changes import Change
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.judge import Ask, Question
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.analyze.verdicts.outlook import Outlook
from nodetop.collect.record import Row
from nodetop.collect.request import Request

MOST_FIXES = 3
# On the scale of Change.cost, where 1 is most of the job.
_COST_OF_SLICES = 2
_COST_OF_RESUBMITTING = 0.3
_MUCH_SOONER, _LEAST_SAVED_SECONDS = 2, 600
_SIZES = ("time", "gpus", "cpus", "tasks", "nodes")

Found = list[tuple[Change, Judgement]]


@dataclass(frozen=True)
class _Search:
    analysis: Analysis
    was: Judgement
    runs: DryRuns | None
    job: Row | None = None

    def _alteration(self, wanted: Request) -> list[list[str]]:
        """The commands that change the waiting job. Empty if it must be submitted again."""
        if self.job is None:
            return []
        return self.analysis.backend.alter(self.job, self.was.request, wanted, self.analysis.settings)

    def _ask(self, change: Change, *, is_final: bool) -> Ask:
        """A job that is altered keeps its place in the queue, unless its account or QOS changes."""
        base = self.was.request
        request = replace(base, **change.fields)
        same_account = replace(request, account=base.account, qos=base.qos)
        is_altered = self.job and (change.kinds == ("account",) or self._alteration(same_account))
        if not (self.job and is_altered):
            return Ask(request, change.is_search, only_if_starts=not is_final)
        # All of an array's waiting tasks move, and count against the limits that they come under.
        request = replace(request, job_count=self.job["job_count"])
        return Ask(
            request, change.is_search, self.job["job_id"], is_altered=True, only_if_starts=not is_final
        )

    def _alter_line(self, best: Judgement) -> str | None:
        # A waiting job has a QOS, so a default must be named.
        wanted = replace(best.request, qos=best.request.qos or (self.was.request.qos and best.asked_qos))
        return " && ".join(map(shlex.join, self._alteration(wanted))) or None

    def _cost(self, pair: tuple[Change, Judgement]) -> tuple[float, float]:
        (change, best), was = pair, self.was
        cost = change.cost + best.wastes_accelerators
        if change.kinds != ("account",):
            cost += 0.2 * (best.account != was.account) + 0.1 * (best.asked_qos != was.asked_qos)
        cost += _COST_OF_SLICES * (best.on_slices and not was.on_slices)
        cost += _COST_OF_RESUBMITTING * bool(self.job and not self._alter_line(best))
        return cost, -best.cpus_free

    def question(self, tried: Sequence[Change], *, is_final: bool = False) -> Question:
        asks = [self._ask(change, is_final=is_final) for change in tried]
        known = list(self.runs.learned) if self.runs else ()
        return judge.ask(self.analysis, asks, self.runs if is_final else None, known=known)

    def starters(self, tried: Sequence[Change], question: Question | None = None) -> Found:
        question = question or self.question(tried)
        found = [(tried[best.request_id], best) for best in question.judgements(only_starting=True)]
        return sorted(found, key=self._cost)

    def _may_be_accepted(self, fixed: Judgement) -> bool:
        """Only a dry run can tell that a change has lifted what a dry run refused the job for."""
        if self.was.access == "refused" and fixed.queue == self.was.queue:
            return fixed.access == "confirmed"
        return fixed.access != "refused"

    def confirmed(self, found: Found) -> Found:
        """Where dry runs can be made: none that they refuse, and first those that they accept."""
        if not (self.runs and found):
            return found
        shortlist = [change for change, _ in _best_of_each_kind(found, MOST_FIXES)[: 2 * MOST_FIXES]]
        question = self.question(shortlist, is_final=True)
        tested = [pair for pair in self.starters(shortlist, question) if self._may_be_accepted(pair[1])]
        return sorted(tested, key=lambda pair: pair[1].access != "confirmed")

    def describe(self, change: Change, best: Judgement) -> Row:
        words, term = list(change.words), self.analysis.backend.account_term
        if best.account != self.was.account and best.account:
            words.append(f"charge the {term} {best.account}")
        if best.asked_qos != self.was.asked_qos and best.asked_qos:
            words.append(f"use the QOS {best.asked_qos}")
        if best.on_slices and not self.was.on_slices:
            words.append("take slices of GPUs, not whole cards")
        return {
            "change": ", and ".join(words) or f"name the {term}",
            "kinds": list(change.kinds),
            "queue": best.entry,
            **{key: getattr(best, key) for key in ("verdict", "outcome", "access", "on_slices")},
            **lines.submission(self.analysis, best),
            "alter_line": self._alter_line(best),
            "forecast": None,
        }


def _best_of_each_kind(found: Found, most_queues: int) -> Found:
    seen: dict[tuple[str, ...], int] = {}
    kept = []
    for change, best in found:
        seen[change.kinds] = seen.get(change.kinds, 0) + 1
        if seen[change.kinds] <= (most_queues if "queue" in change.kinds else 1):
            kept.append((change, best))
    return kept


def _unholding(analysis: Analysis, job: Row | None) -> list[Change]:
    if not (job and (unheld := analysis.backend.unheld(job))):
        return []
    freed = analysis.backend.read_flags(unheld[1], analysis.settings)
    fields = {name: getattr(freed, name) for name in ("refusals", "native", "reservation")}
    return [Change(("hold",), 0, (unheld[0],), fields)]


def propose(
    analysis: Analysis,
    best: Judgement,
    runs: DryRuns | None,
    *,
    may_move: bool = True,
    job: Row | None = None,
) -> list[Row]:
    """Up to three fixes for a judged request or waiting job: single changes if any will do, else pairs."""
    if any(blocker.code == "PASSED_OVER" for blocker in best.blockers):
        return []  # What holds it is hidden, so no change is known to lift it.
    search = _Search(analysis, best, runs, job)
    own = _unholding(analysis, job) + changes.own(analysis, best.request, best)
    moves = changes.moves(analysis, best)[: None if may_move else 1]
    question = search.question(own + moves)
    found = search.starters(own + moves, question)
    if all(fixed.on_slices and not best.on_slices for _, fixed in found):
        paired = pairs.worth_trying(question, best, own, moves)
        found = (search.starters(paired) if paired else []) + found
    return [search.describe(*pair) for pair in _best_of_each_kind(search.confirmed(found), 1)[:MOST_FIXES]]


def sooner(
    analysis: Analysis, best: Judgement, outlook: Outlook, forecast: Row, job: Row | None
) -> list[Row]:
    """A shorter time, and a smaller shape, with which it must still wait, but for much less."""
    usual = forecast["wait_p50_seconds"]
    most = min(usual / _MUCH_SOONER, usual - _LEAST_SAVED_SECONDS)
    tried = [c for c in changes.own(analysis, best.request, best) if c.kinds[0] in _SIZES] if most > 0 else []
    if not tried:
        return []
    question = judge.ask(analysis, [Ask(replace(best.request, **change.fields)) for change in tried])
    judged = sorted(question.judgements(), key=lambda fixed: tried[fixed.request_id].cost)
    forecasts = outlook.forecasts(question, judged, quietly=True)
    found = [
        (tried[fixed.request_id], fixed)
        for fixed in judged
        if (own := forecasts.get(fixed.candidate_id))
        and own["wait_p50_seconds"] <= most
        and own["wait_p90_seconds"] <= forecast["wait_p90_seconds"]
    ]
    search = _Search(analysis, best, None, job)
    return [
        search.describe(change, fixed) | {"forecast": forecasts[fixed.candidate_id]}
        for change, fixed in _best_of_each_kind(found, 1)[:2]
    ]


def elsewhere(analysis: Analysis, best: Judgement, tried: Sequence[str], runs: DryRuns | None) -> list[Row]:
    """Up to three other queues where the same job would start now."""
    search = _Search(analysis, best, runs)
    moves = [move for move in changes.moves(analysis, best) if move.fields["queues"][0] not in tried]
    found = search.confirmed(search.starters(moves)) if moves else []
    return [search.describe(*pair) for pair in found[:MOST_FIXES]]
