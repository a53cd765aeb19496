"""Puts requests to the rules, with dry runs where they can be made, and reads back the judgements."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import dry_runs, inputs
from nodetop.analyze.verdicts.dry_runs import DryRuns, Trial
from nodetop.analyze.verdicts.inputs import Ask, Inputs, Prepared
from nodetop.analyze.verdicts.judgement import Judgement
from nodetop.collect.database import Given
from nodetop.collect.record import Row
from nodetop.collect.request import Request

__all__ = ["Ask", "Question", "ask", "dry_runs_for", "judge", "submit_line"]

# A refusal, or the QOS that a filter chose, can make an untested account the best.
_ROUNDS = 2


def _as_submitted(prepared: Prepared, candidate: Row) -> Request:
    if not prepared.ask.is_search:
        return prepared.spelled
    qos = (
        candidate["asked_qos"] if candidate["asked_qos"] != candidate["default_qos"] else prepared.spelled.qos
    )
    return replace(prepared.spelled, queues=(candidate["entry"],), account=candidate["account"], qos=qos)


class Question:
    """Requests, and what dry runs have said of them. `rows` queries any rule about them."""

    def __init__(self, analysis: Analysis, prepared: Sequence[Prepared], known: Sequence[Row] = ()) -> None:
        self._analysis = analysis
        self._prepared = list(prepared)
        self._answers: list[Row] = []
        self._tables: dict[str, Given] = {}
        self.learn(known)

    @classmethod
    def of(cls, analysis: Analysis, asks: Sequence[Ask], known: Sequence[Row] = ()) -> "Question":
        """`known` is what earlier dry runs showed of any request."""
        return cls(
            analysis, inputs.prepare(asks, analysis.backend, analysis.settings, analysis.queues), known
        )

    def learn(self, answers: Sequence[Row]) -> None:
        self._answers += answers
        for answer in answers:
            # What admission made of a request is what gets placed.
            if "said" in answer and answer["said"].admitted and answer["row_id"] is not None:
                tested = self._prepared[answer["row_id"]]
                self._prepared[answer["row_id"]] = replace(tested, held=answer["said"].admitted)
        snapshot_id = self._analysis.snapshot_id
        rows = Inputs(lambda: self._analysis.node_names, dry_runs.filter_qos(self._answers))
        rows.add(self._prepared, snapshot_id, snapshot_id)
        self._tables = rows.tables() | {"_dry_runs": dry_runs.table(self._answers)}

    def rows(self, sql: str, parameters: list[Any] | dict[str, Any] | None = None) -> list[Row]:
        with self._analysis.database.given(self._tables):
            return self._analysis.rows(sql, parameters)

    def trials(self, skipped: Sequence[str]) -> list[list[Trial]]:
        """For each request and queue whose best candidate is untested, those to test. A search skips these verdicts."""
        found: dict[tuple[int, str], list[Trial]] = {}
        for row in self.rows("select * from _untested order by request_id, place"):
            prepared = self._prepared[row["row_id"]]
            if prepared.ask.job_id or (prepared.ask.is_search and row["verdict"] in skipped):
                continue
            request = _as_submitted(prepared, row)
            if len(request.queues) > 1:
                request = replace(request, queues=(row["entry"],))
            trial = Trial(request, row["queue"], row["account"], row["asked_qos"], row["row_id"], row["rank"])
            found.setdefault((row["request_id"], row["queue"]), []).append(trial)
        return list(found.values())

    def confirm(self, runs: DryRuns | None) -> "Question":
        """Test the best candidates by dry runs."""
        rewrites = self._analysis.backend.dry_run_rewrites
        skipped = ["BLOCKED"] if rewrites else ["BLOCKED", "WRONG HW", "TOO FEW"]
        for _ in range(_ROUNDS):
            if not runs or not (untested := self.trials(skipped)):
                break
            self.learn(runs.ask(untested))
        return self

    def judgements(self, *, only_starting: bool = False) -> list[Judgement]:
        """One for each ask that reaches a queue that runs jobs."""
        sql = "select * from _judgements where outcome = 'starts' or not ? order by request_id"
        found = []
        for row in self.rows(sql, [only_starting]):
            request = _as_submitted(self._prepared[row["row_id"]], row)
            if row["weak_nodes"]:
                # No scheduler knows of --needs or --gpu-mem, so the submit line steers round the cards that fail them.
                steered = dict.fromkeys([*request.excluded_nodes, *sorted(row["weak_nodes"])])
                request = replace(request, excluded_nodes=tuple(steered))
            found.append(Judgement.of(row, request))
        return found


def ask(
    analysis: Analysis, asks: Sequence[Ask], runs: DryRuns | None = None, *, known: Sequence[Row] = ()
) -> Question:
    return Question.of(analysis, asks, [*known, *dry_runs.lasting(analysis.recorded_access)]).confirm(runs)


def judge(
    analysis: Analysis, asks: Sequence[Ask], runs: DryRuns | None = None, *, known: Sequence[Row] = ()
) -> list[Judgement]:
    return ask(analysis, asks, runs, known=known).judgements()


def submit_line(analysis: Analysis, best: Judgement, flags: list[str]) -> str | None:
    """Where nothing is submitted, the user logs in."""
    if analysis.backend.submit_command:
        return analysis.backend.submit_line(flags)
    return next((shlex.join(["ssh", "--", node]) for node in best.some_free_nodes), None)


def dry_runs_for(analysis: Analysis, declared: bool) -> DryRuns | None:
    return None if declared or analysis.why_no_dry_run else DryRuns(analysis)
