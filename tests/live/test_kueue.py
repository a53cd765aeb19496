"""nodetop against a real Kueue. NODETOP_KUEUE names its program, and NODETOP_KUEUE_CRDS its definitions."""

import json
import os
import shlex
from random import Random

import pytest

from tests.labs.handle import Lab
from tests.labs.kubernetes.kueue import draws
from tests.labs.kubernetes.kueue.recipes import RECIPES
from tests.live import differential, kueue_runs

PROGRAM = os.environ.get("NODETOP_KUEUE", "")
PER_SCENE = 10
pytestmark = [pytest.mark.live, pytest.mark.skipif(not PROGRAM, reason="NODETOP_KUEUE is not set")]


@pytest.fixture(scope="module")
def lab():
    with Lab("kubernetes", "--kueue", PROGRAM, "--kueue-crds", os.environ["NODETOP_KUEUE_CRDS"]) as running:
        yield running


def ask(lab, *arguments):
    return differential.ask(lab, "--backend", "kubernetes", *arguments)


def submit(lab, offer):
    """Do what the submit line of a job says."""
    manifest = shlex.split(offer["submit_line"])[2]
    return lab.truth(["-n", offer["queue"].partition("/")[0], "--manifest", manifest])


def test_with_dry_runs(lab, tmp_path):
    random, score = Random(differential.seed()), differential.Score()
    for number in range(8):
        job = draws.job(random, f"live-{number}")
        (tmp_path / "job.json").write_text(json.dumps(job))
        answer = ask(lab, "why", "--no-fixes", tmp_path / "job.json")
        truth = lab.truth(["-n", job["metadata"]["namespace"], "--manifest", json.dumps(job)])
        score.add(job, answer["outcome"], truth)
    placements = ask(lab, "where", "-g", "1", "-N", "2", "--mem", "4", "--declared")["placements"]
    for place in [place for place in placements if "/" in place["queue"]][:2]:
        score.add(place["submit_line"], place["outcome"], submit(lab, place))
    score.check(allow_unknown=True)


def test_random_jobs_in_random_scenes(lab, tmp_path):
    for scene in range(-(-differential.draws(100) // PER_SCENE)):
        kueue_runs.record(lab, differential.seed() + scene, PER_SCENE, tmp_path)
    kueue_runs.score(kueue_runs.judged(tmp_path)).check()


@pytest.mark.parametrize("name", RECIPES)
def test_recipes(lab, name, tmp_path):
    kueue_runs.record_recipe(lab, name, tmp_path)
    kueue_runs.score(kueue_runs.judged(tmp_path)).check(allow_unknown=name == "preemption")
