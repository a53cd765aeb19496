"""Puts requests to the rules, with dry runs where they can be made, and reads back the judgements."""

from collections.abc import Mapping, Sequence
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

__all__ = ["Ask", "Question", "ask", "dry_runs_for", "judge"]

# A refusal, or the QOS that a filter chose, can make an untested account the best.
_ROUNDS = 2
_UNTESTED = "select * from _untested order by request_id, place"
_UNTESTED_BY_QUEUE = """
select u.* from _untested as u inner join _queue_ranking as q using (request_id) order by q.place, u.place
"""
_LIKELIEST_QOS = """
select qos from _taking_qos group by qos, is_stuck, job_count
order by is_stuck, max(closeness) filter (where list_contains(?, resource)) desc, job_count desc, qos limit 1
"""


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
        self.answers: list[Row] = []
        self._tables: dict[str, Given] = {}
        self._filter_qos = dry_runs.filter_qos(known)
        self.learn(known)

    @classmethod
    def of(cls, analysis: Analysis, asks: Sequence[Ask], known: Sequence[Row] = ()) -> "Question":
        """`known` is what earlier dry runs showed of any request."""
        return cls(
            analysis, inputs.prepare(asks, analysis.backend, analysis.settings, analysis.queues), known
        )

    def learn(self, answers: Sequence[Row], runs: DryRuns | None = None) -> None:
        self.answers += [one for answer in answers for one in self._shared(self._followed(answer))]
        chosen = dry_runs.filter_qos(self.answers)
        self._bind(chosen)
        if chosen != self._filter_qos and self.rows("select 1 from _unjudged_choices limit 1"):
            self._filter_qos = chosen
            self._bind(chosen)
        silent = [answer["row_id"] for answer in answers if self._may_hide_qos(answer)]
        if overruled := silent and self.rows("from _overruled_qos where list_contains(?, row_id)", [silent]):
            for row in overruled:
                if row["is_proven"] or (runs and runs.replaces_qos(self._trial(row))):
                    self._infer_qos(row)
            self._bind(chosen)

    def _shared(self, answer: Row) -> list[Row]:
        """A test that finds no room speaks for each spelling that would be tested alike, as on other nodes."""
        if "said" not in answer or answer["row_id"] is None or answer.get("has_room") is not False:
            return [answer]
        tested, analysis = self._prepared[answer["row_id"]], self._analysis
        tests = {
            row_id: analysis.backend.dry_run(one.spelled, analysis.settings)
            for row_id, one in enumerate(self._prepared)
            if (one.request_id, one.queue) == (tested.request_id, tested.queue)
        }
        own = tests[answer["row_id"]]
        return [answer | {"row_id": row_id} for row_id, test in tests.items() if test == own]

    def _may_hide_qos(self, answer: Row) -> bool:
        """Whether a filter passed one submission and named no QOS. A search tries each QOS by itself."""
        is_silent = "said" in answer and answer["has_filter"] and not answer["effective_qos"]
        is_passed = is_silent and answer["answer"] == "accepted" and answer["row_id"] is not None
        return is_passed and not self._prepared[answer["row_id"]].ask.is_search

    def _trial(self, row: Row) -> Trial:
        tested = self._prepared[row["row_id"]]
        return Trial(tested.spelled, tested.queue, row["account"], row["qos"], row["row_id"])

    def _infer_qos(self, overruled: Row) -> None:
        """Put a job that passed in spite of its QOS under the likeliest that would take it, if there is one."""
        row_id, analysis = overruled["row_id"], self._analysis
        tested = self._prepared[row_id]
        request = replace(tested.spelled, queues=(tested.queue,), account=overruled["account"], qos=None)
        search = Question.of(analysis, [Ask(request, is_search=True)])
        likeliest = search.rows(_LIKELIEST_QOS, [overruled["resources"]])
        if not likeliest:
            return
        qos = likeliest[0]["qos"]
        note = (
            f"QOS {overruled['qos']} rules the job out, but the dry runs show that the site's submit filter "
            f"changes it; it is judged under QOS {qos}, the likeliest that would take it"
        )
        self._prepared[row_id] = replace(
            tested,
            spelled=replace(tested.spelled, notes=(*tested.spelled.notes, note)),
            held=replace(tested.held, qos=qos),
        )
        self.answers = [
            one | {"covers": "account"} if one.get("row_id") == row_id else one for one in self.answers
        ]

    def _bind(self, chosen: Mapping[str, str]) -> None:
        snapshot_id = self._analysis.snapshot_id
        rows = Inputs(lambda: self._analysis.node_names, self._filter_qos)
        rows.add(self._prepared, snapshot_id, snapshot_id)
        self._tables = rows.tables() | {
            "_dry_runs": dry_runs.table(self.answers),
            "_filter_choices": [{"queue": queue, "qos": qos} for queue, qos in chosen.items()],
        }

    def _followed(self, answer: Row) -> Row:
        """What admission or a site filter made of a request is what gets placed."""
        if "said" not in answer or answer["row_id"] is None:
            return answer
        tested, queue = self._prepared[answer["row_id"]], answer.get("moved_to")
        if answer["said"].admitted:
            self._prepared[answer["row_id"]] = replace(tested, held=answer["said"].admitted)
        if not queue:
            return answer
        backend, settings = self._analysis.backend, self._analysis.settings
        note = f"the site's submit filter sends it to {queue}"
        self._prepared[answer["row_id"]] = replace(
            tested,
            spelled=replace(tested.spelled, notes=(*tested.spelled.notes, note)),
            held=backend.prepare(replace(tested.spelled, queues=(queue,)), queue, settings),
            entry=tested.entry if tested.ask.is_search else queue,
            queue=queue,
        )
        return answer | {"queue": queue, "covers": "account"}

    def rows(self, sql: str, parameters: list[Any] | dict[str, Any] | None = None) -> list[Row]:
        with self._analysis.database.given(self._tables):
            return self._analysis.rows(sql, parameters)

    def trials(self, skipped: Sequence[str], *, by_queue: bool = False) -> list[list[Trial]]:
        """For each request and queue whose best candidate is untested, those to test. A search skips these verdicts.

        The best come first: in the order of the asks or, `by_queue`, as `where` ranks them.
        """
        found: dict[tuple[int, str], list[Trial]] = {}
        for row in self.rows(_UNTESTED_BY_QUEUE if by_queue else _UNTESTED):
            prepared = self._prepared[row["row_id"]]
            if (prepared.ask.job_id and not prepared.ask.is_altered) or (
                prepared.ask.is_search and row["verdict"] in skipped
            ):
                continue
            own = {key: row[key] for key in ("queue", "account", "row_id", "rank", "outcome", "verdict")}
            request = _as_submitted(prepared, row)
            # A waiting array already counts among the submitted jobs, so one task is tested for all.
            request = replace(request, job_count=1) if prepared.ask.job_id else request
            trial = Trial(request, qos=row["asked_qos"], is_search=prepared.ask.is_search, **own)
            found.setdefault((row["request_id"], row["queue"]), []).append(trial)
        return list(found.values())

    def confirm(self, runs: DryRuns | None, *, by_queue: bool = False) -> "Question":
        """Test the best candidates by dry runs."""
        rewrites = self._analysis.backend.dry_run_rewrites
        skipped = ["BLOCKED"] if rewrites else ["BLOCKED", "WRONG HW", "TOO FEW"]
        for _ in range(_ROUNDS):
            if not runs or not (
                answers := runs.ask(self.trials(skipped, by_queue=by_queue and runs.is_limited))
            ):
                break
            if all(answer in self.answers for answer in answers):
                break
            self.learn(answers, runs)
        return self

    def judgements(self, *, only_starting: bool = False) -> list[Judgement]:
        """One for each ask that reaches a queue that runs jobs."""
        if only_starting and not self.rows("select 1 from _best where outcome = 'starts' limit 1"):
            return []
        sql = "select * from _judgements where outcome = 'starts' or not ? order by request_id"
        found = []
        for row in self.rows(sql, [only_starting]):
            request = _as_submitted(self._prepared[row["row_id"]], row)
            if row["weak_nodes"]:
                # No scheduler knows of --needs, --gpu-mem or --gpu-model, so the line steers round cards that fail them.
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


def dry_runs_for(analysis: Analysis, declared: bool) -> DryRuns | None:
    return None if declared or analysis.why_no_dry_run else DryRuns(analysis)
