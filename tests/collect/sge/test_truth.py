"""Answers from recordings, beside what really happened to each submission."""

import json
import shutil

import pytest

from nodetop.analyze import fit
from nodetop.analyze.fit import Ask
from nodetop.analyze.sources import Source, open_analysis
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
        for case, best in zip(own, fit.judge(analysis, asks), strict=True):
            score.add(" ".join([user, *case["options"]]), best["outcome"], case)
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


@pytest.mark.parametrize(
    ("job", "outcome", "code"),
    [
        ("6", "waits", "HELD"),
        ("7", "stuck", "NODES_DOWN"),
        ("8", "waits", "MAX_GPU_USER"),
        ("9", "waits", "HELD"),
    ],
)
def test_waiting_jobs(lab, job, outcome, code):
    answer = run_json("--replay", lab / "snapshot.json.gz", "why", job)
    assert (answer["outcome"], answer["blockers"][0]["code"]) == (outcome, code)


def test_a_fix_drops_the_host_that_holds_the_job():
    answer = run_json(*SAVED, "why", "--", "-q", "all.q@cpu-alarm")
    assert (answer["outcome"], answer["fixes"][0]["submit_flags"]) == ("waits", ["-q", "all.q"])


def test_a_neutral_shape_takes_an_environment_that_the_user_may_use(lab):
    answer = run_json("--replay", lab / "annex" / "ada.json.gz", "why", "-q", "all.q", "-N", "2", "-c", "4")
    assert (answer["outcome"], answer["submit_flags"][2:5]) == ("starts", ["-pe", "mpi", "8"])
