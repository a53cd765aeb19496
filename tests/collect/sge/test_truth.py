"""Answers from recordings, beside what really happened to each submission."""

import json
import shutil

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, why
from nodetop.analyze.verdicts.judge import Ask
from nodetop.collect.source import Source
from tests.live.differential import Score
from tests.support import replay_of, run_json

USERS = ("ada", "bob", "carol")
SAVED = replay_of("sge-8.1.9")


def score_of(truth, source_of):
    cases, score = [json.loads(line) for line in truth.read_text().splitlines()], Score()
    for user in USERS:
        analysis = open_analysis(source_of(user))
        own = [case for case in cases if case["user"] == user]
        asks = [Ask(analysis.backend.read_flags(case["options"], analysis.settings)) for case in own]
        for case, best in zip(own, judge.judge(analysis, asks), strict=True):
            score.add(" ".join([user, *case["options"]]), best.outcome, case)
    return score


def test_saved_output_foretells_every_outcome(lab, tmp_path):
    def source_of(user):
        folder = shutil.copytree(lab / "saved", tmp_path / user)
        if user != "ada":
            shutil.copy(lab / "other" / f"{user}.id.txt", folder / "id.txt")
        return Source(replay=str(folder), captured_at=SAVED[-1], backend="sge")

    score = score_of(lab / "truth.jsonl", source_of)
    assert (score.total, score.wrong, score.unknown) == (43, [], []), str(score)


def test_rarer_rules(lab):
    folder = lab / "annex"
    score_of(folder / "truth.jsonl", lambda user: Source(replay=str(folder / f"{user}.json.gz"))).check()


def test_an_old_snapshot_gives_no_false_start(lab):
    """It has no complex, no requests of jobs and no projects, so much stays unknown."""
    score = score_of(
        lab / "truth.jsonl", lambda user: Source(replay=str(lab / "nodetop-0.7.json"), as_user=user)
    )
    assert score.false_starts == [], str(score)
    assert len(score.wrong) + len(score.unknown) < score.total / 2, str(score)


@pytest.mark.parametrize(("job", "code"), [("6", "HELD"), ("8", "MAX_GPU_USER")])
def test_waiting_jobs(lab, job, code):
    """6 is an array at its -tc, and 8 is over its owner's quota."""
    analysis = open_analysis(Source(replay=str(lab / "snapshot.json.gz")))
    answer = why.why_job(analysis, job, with_fixes=False).body
    assert (answer["outcome"], answer["blockers"][0]["code"]) == ("waits", code)


def test_a_fix_drops_the_host_that_holds_the_job():
    answer = run_json(*SAVED, "why", "--", "-q", "all.q@cpu-alarm")
    assert (answer["outcome"], answer["fixes"][0]["submit_flags"]) == ("waits", ["-q", "all.q"])


def test_a_neutral_shape_takes_an_environment_that_the_user_may_use(lab):
    answer = run_json("--replay", lab / "annex" / "ada.json.gz", "why", "-q", "all.q", "-N", "2", "-c", "4")
    assert (answer["outcome"], answer["submit_flags"][2:5]) == ("starts", ["-pe", "mpi", "8"])


def test_the_first_host_that_is_tried_can_hold_a_parallel_job(lab):
    """cpu-idle has the least load and allows 24 hours. Each outcome is that of a real submission."""
    outcomes = {
        "-q all.q -pe smp 2 -l h_rt=30:0:0": "waits",
        "-q all.q -pe smp 2 -l h_rt=2:0:0,h=cpu-busy": "waits",
        "-q all.q@cpu-busy -pe smp 2 -l h_rt=30:0:0": "starts",
        "-q all.q@!cpu-idle -pe smp 2": "starts",
        "-q all.q -l h_rt=30:0:0": "starts",
    }
    analysis = open_analysis(Source(replay=str(lab / "snapshot.json.gz"), as_user="bob"))
    asks = [Ask(analysis.backend.read_flags(line.split(), analysis.settings)) for line in outcomes]
    assert [best.outcome for best in judge.judge(analysis, asks)] == list(outcomes.values())
