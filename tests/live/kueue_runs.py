"""Random jobs really submitted to Kueue, each with a snapshot from just before, and our answers from those."""

import json
from itertools import groupby
from random import Random

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect.source import Source
from tests.labs.kubernetes.cluster import Kubernetes
from tests.labs.kubernetes.kueue import draws
from tests.labs.kubernetes.kueue.recipes import RECIPES
from tests.labs.kubernetes.kueue.truth import Scene
from tests.live import differential


def _submit_each(lab, name, jobs, folder):
    """The snapshots and truth.jsonl in the folder are added to."""
    scene, state = Scene(Kubernetes(lab.lab_dir)), None
    for number, job in enumerate(jobs):
        # A job that preempts others can leave them placed differently.
        if (now := scene.settle()) != state:
            state, snapshot = now, f"{name}-{number}.json.gz"
            differential.run(
                lab, "--backend", "kubernetes", "snapshot", "-o", folder / snapshot
            ).check_returncode()
        truth = lab.truth(["-n", job["metadata"]["namespace"], "--manifest", json.dumps(job)])
        with (folder / "truth.jsonl").open("a") as lines:
            print(json.dumps({"snapshot": snapshot, "job": job, **truth}), file=lines)


def record(lab, seed, count, folder):
    Scene(Kubernetes(lab.lab_dir)).draw(seed)
    random = Random(f"jobs {seed}")
    _submit_each(lab, f"scene-{seed}", [draws.job(random, f"trial-{seed}-{n}") for n in range(count)], folder)


def record_recipe(lab, name, folder):
    recipe = RECIPES[name]
    Scene(Kubernetes(lab.lab_dir)).build(recipe.queues, recipe.standing, in_order=True)
    _submit_each(lab, name, recipe.trials, folder)


def judged(folder):
    """Each recorded submission, with our judgement of it."""
    cases = map(json.loads, (folder / "truth.jsonl").read_text().splitlines())
    for snapshot, group in groupby(cases, key=lambda case: case["snapshot"]):
        analysis, own = open_analysis(Source(replay=str(folder / snapshot))), list(group)
        requests = [
            analysis.backend.read_script(json.dumps(case["job"]), [], analysis.settings) for case in own
        ]
        yield from zip(own, judge.judge(analysis, list(map(judge.Ask, requests))), strict=True)


def score(pairs):
    found = differential.Score()
    for case, best in pairs:
        found.add(case["job"]["metadata"]["name"], best.outcome, case)
    return found
