"""`check`: the scheduler's own dry run in every queue."""

from collections.abc import Sequence

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import shape, where
from nodetop.analyze.verdicts.dry_runs import DryRuns
from nodetop.analyze.verdicts.judge import Question
from nodetop.analyze.verdicts.judgement import NEVER
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.errors import UsageError
from nodetop.result import Result


def _checked(answer: Row, place: Row) -> Row:
    said = answer.get("said")
    is_allowed = answer["answer"] == "accepted"
    can_run = is_allowed and place["outcome"] not in NEVER
    return {
        "allowed": is_allowed,
        "answer": {"denied": "refused", "unasked": "unanswered"}.get(answer["answer"], answer["answer"]),
        "category": answer["category"],
        "reason": answer["reason"],
        "account": answer["account"],
        "filter_verdict": said and said.filter_verdict,
        "effective_qos": said and said.effective_qos,
        "predicted_start": said.predicted_start if said and can_run else None,
        "predicted_nodes": said.predicted_nodes if said and can_run else None,
        **{key: place[key] for key in ("verdict", "outcome", "blockers")},
    }


def check(analysis: Analysis, request: Request, *, accounts: Sequence[str] = ()) -> Result:
    """The dry run itself, asked afresh, beside what the listings say will really happen."""
    if reason := analysis.why_no_dry_run:
        raise UsageError(f"{reason}; `nodetop where` answers from the listings")
    asks = where.searches(analysis, request, accounts)
    question = Question.of(analysis, asks)
    trials = question.trials([] if request.queues else ["BLOCKED"]) or question.trials([])
    answers = DryRuns(analysis, is_exhaustive=True).ask(trials)
    question.learn(answers)
    places = {best.entry: where.describe(analysis, best, None) for best in question.judgements()}
    # The most telling answer stands for a queue: one account that was not answered leaves it open.
    telling = sorted(
        answers, key=lambda a: ["denied", "refused", "unasked", "unanswered", "accepted"].index(a["answer"])
    )
    queues = dict(sorted({a["queue"]: _checked(a, places[a["queue"]]) for a in telling}.items()))
    queries = analysis.backend.dry_run(request, analysis.settings)
    passed = {word.partition("=")[0] for query in queries for word in query.argv}
    not_covered = ["--needs"] * bool(request.needs) + ["--gpu-mem"] * bool(request.accelerator_memory_bytes)
    not_covered += ["--gpu-model"] * bool(request.accelerator_models and not request.accelerator_kind)
    not_covered += [*request.unmodelled, *request.ignored]
    not_covered = [flag for flag in not_covered if flag not in passed]
    not_covered += sorted(
        {flag for answer in answers if "said" in answer for flag in answer["said"].left_out}
    )
    if request.tolerates and not analysis.backend.dry_run_rewrites:
        not_covered.append("--tolerates")
    body = {
        "request": shape.summary(request),
        "asked": len(queues),
        "accepted": sum(queue["allowed"] for queue in queues.values()),
        "unanswered": sum(queue["answer"] == "unanswered" for queue in queues.values()),
        "not_asked": len(asks) - len(queues),
        "not_covered": not_covered,
        "filter_scheduler_disagreements": [
            name
            for name, queue in queues.items()
            if queue["filter_verdict"] == "passed" and not queue["allowed"]
        ],
        "queues": queues,
    }
    return analysis.result("check", body, exit_status=int(not body["accepted"]))
