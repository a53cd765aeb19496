"""How long a job that must wait will wait: the forecast, kept within what the rules know."""

from collections.abc import Sequence
from datetime import datetime

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.forecast.asked import Asked
from nodetop.analyze.forecast.past import Past
from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.record import Row
from nodetop.queries import catalog

_WAITS = ("wait_p50_seconds", "wait_p90_seconds")


class Outlook:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self.past = Past(analysis)

    def _begins_at(self, best: Judgement) -> datetime | None:
        return self._analysis.backend.prepare(best.request, best.queue, self._analysis.settings).begins_at

    def _can_be_timed(self, best: Judgement) -> bool:
        codes = {blocker.code for blocker in best.blockers}
        if best.outcome != "waits" or best.awaits_release:
            return False
        return "BEGIN_TIME" not in codes or self._begins_at(best) is not None

    def _asked(self, best: Judgement, job: Row | None) -> Asked:
        # The wait of a job with a begin time is counted from then.
        joined = (job["eligible_at"] or job["submitted_at"]) if job and not self._delay(best) else None
        amounts = best.node_count, best.cpus_given, best.accelerators_given, best.walltime_seconds
        return Asked(best.queue, self._analysis.user, *amounts, joined and int(joined.timestamp()))

    def _until(self, moment: datetime | None) -> int:
        return max(int((moment - self._analysis.captured_at).total_seconds()) + 1, 0) if moment else 0

    def _delay(self, best: Judgement) -> int:
        is_deferred = any(blocker.code == "BEGIN_TIME" for blocker in best.blockers)
        return self._until(self._begins_at(best)) if is_deferred else 0

    def _not_before(self, question: Question) -> dict[int, datetime | None]:
        """By candidate; None where it is shut out with no known end."""
        if not question.rows("select 1 from reservations union all select 1 from closed_periods limit 1"):
            return {}
        return {row["candidate_id"]: row["starts_at"] for row in question.rows("select * from _not_before")}

    def _ceilings(self, question: Question, job: Row | None) -> dict[int, datetime]:
        """A job that is next in line for room usually starts by when the running jobs' time is up."""
        own = {"job_id": job and job["job_id"], "priority": job and job["priority"]}
        rows = question.rows(catalog.select("forecast/next_in_line"), own)
        return {row["candidate_id"]: row["earliest_start"] for row in rows}

    def forecasts(
        self,
        question: Question,
        judged: Sequence[Judgement],
        job: Row | None = None,
        *,
        quietly: bool = False,
    ) -> dict[int, Row]:
        """By candidate, for those that have one. With `job`, it is the wait that remains."""
        timed = [best for best in judged if self._can_be_timed(best)]
        answers = self.past.forecasts(
            question.rows, [self._asked(best, job) for best in timed], quietly=quietly
        )
        floors = self._not_before(question) if any(answers) else {}
        needs_room = [
            best.candidate_id
            for best, forecast in zip(timed, answers, strict=True)
            if forecast and [blocker.code for blocker in best.blockers] == ["NO_ROOM"]
        ]
        ceilings, found = self._ceilings(question, job) if needs_room else {}, {}
        for best, forecast in zip(timed, answers, strict=True):
            floor = floors.get(best.candidate_id, self._analysis.captured_at)
            if forecast and best.candidate_id in needs_room and (ceiling := ceilings.get(best.candidate_id)):
                forecast[_WAITS[0]] = min(forecast[_WAITS[0]], self._until(ceiling))
            if forecast and floor:
                waits = {key: max(forecast[key] + self._delay(best), self._until(floor)) for key in _WAITS}
                found[best.candidate_id] = forecast | waits
        return found


def soonest_first(placements: list[Row]) -> list[Row]:
    """Reorders the queues that must wait, among themselves. Those with no forecast follow."""

    def wait(place: Row) -> tuple[int, ...]:
        forecast = place["forecast"]
        return place["on_slices"], not forecast, *(forecast[key] if forecast else 0 for key in _WAITS)

    if not any(place["forecast"] for place in placements):
        return placements
    waiting = iter(sorted((place for place in placements if place["outcome"] == "waits"), key=wait))
    return [next(waiting) if place["outcome"] == "waits" else place for place in placements]
