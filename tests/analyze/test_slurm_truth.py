"""`why` on saved output, against what really happened to each request."""

import json

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, shape
from nodetop.collect.source import Source
from tests.live.differential import OBSERVABLE, Score
from tests.support import FIXTURES


def opened(scene):
    at = (FIXTURES / scene / "captured_at").read_text().strip()
    return open_analysis(Source(replay=str(FIXTURES / scene / "saved"), captured_at=at, backend="slurm"))


def recorded(scene):
    if scene == "slurm-26.05":
        return [
            (case["sbatch_args"], case) for case in json.loads((FIXTURES / scene / "truth.json").read_text())
        ]
    cases = json.loads((FIXTURES / scene / "submissions.json").read_text())
    # No listing shows what the site filter does: it refuses one account, and sets the QOS in one partition.
    filtered = [c for c in cases if "REJECTED" in c["truth"]["stderr"] or "Using QOS" in c["truth"]["stderr"]]
    return [(case["sbatch_flags"], case["truth"]) for case in cases if case not in filtered]


@pytest.mark.parametrize(("scene", "count"), [("slurm-22.05", 88), ("slurm-26.05", 39)])
def test_every_recorded_outcome_is_foretold(scene, count):
    analysis, score = opened(scene), Score()
    cases = recorded(scene)
    asks = [judge.Ask(shape.to_request(analysis, shape.Shape(), flags=flags)) for flags, _ in cases]
    # `why` makes this same call for one request. All at once is a hundred times quicker.
    for (flags, truth), best in zip(cases, judge.judge(analysis, asks), strict=True):
        score.add(" ".join(flags), best.outcome, truth)
    assert (score.total, score.wrong, score.unknown) == (count, [], []), str(score)


def test_what_random_draws_on_the_lab_have_shown():
    really = {
        "-p whole,narrow -N 2 -c 2 --mem=60G -t 5": "pending",
        "-p whole,gpu -n 100 --mem-per-cpu=500 -t 10:00:00": "pending",
        "-p narrow,premium --mem-per-cpu=500 -t 30": "pending",
        "-p narrow -N 2 --mem=0 -t 60 --exclusive": "rejected",
        "-p narrow -c 32 -t 60": "rejected",
        "-p narrow -n 4": "started",
        "-p shard -t 60 --gres=shard:5": "pending",
        "-p open -n 385": "pending",
        "-p open -A class -c 49": "pending",
        "-p paused -c 49": "rejected",
        "-p gpu --exclusive -t 5": "pending",
        "-p gpu-typed -G 5 -t 5": "started",
        "-p amd -c 1 --mem-per-cpu=130G -t 5": "rejected",
        "-p gpu -N 1-3 -t 200 --gres=gpu:2": "pending",
        "-p gpu -N 1-3 -t 200 --gres=gpu:1": "started",
        "-p gpu -N 1-4 -t 200 --gres=gpu:1": "pending",
        "-p open -N 1-3 -c 2 -A astro -t 60": "started",
        "-p open -N 1-6 -c 4 -A astro -t 60": "pending",
        "-p narrow -N 1-3 --mem=4G -t 60": "started",
        "-p narrow -N 1-3 -n 1 --mem=4G -t 60": "pending",
        "-p debug -N 1-3 -t 10": "pending",
        "-p debug -N 1-3 -n 1 -t 10": "started",
        "-p gpu-strict -n 40 -t 60 --gres=gpu:2": "pending",
        "-p gpu -N 1-2 -t 200 --gpus-per-task=1": "rejected",
        "-p mig --mem-per-cpu=5G -t 3-0 --gpus-per-task=2 --cpus-per-gpu=6 -w mig-01": "rejected",
        "-p gpu-typed -n 2 -t 200 --gpus=a100:2 --cpus-per-gpu=20": "rejected",
        "-p gpu -n 10 --ntasks-per-node=1 -t 1-6 --gpus-per-task=2": "rejected",
        "-p staff,open -t 60": "pending",
        "-p staff,open -N 1 -t 60": "started",
        "-p open,staff -t 60": "started",
    }
    analysis = opened("slurm-22.05")
    asks = [judge.Ask(shape.to_request(analysis, shape.Shape(), flags=line.split())) for line in really]
    said = [OBSERVABLE[best.outcome] for best in judge.judge(analysis, asks)]
    assert dict(zip(really, said, strict=True)) == really
