"""`why` on saved output, against what really happened to each request."""

import json

import pytest

from nodetop.analyze import fit, shape
from nodetop.analyze.sources import Source, open_analysis
from tests.live.differential import Score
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
    asks = [fit.Ask(shape.to_request(analysis, shape.Shape(), flags=flags)) for flags, _ in cases]
    # `why` makes this same call for one request. All at once is a hundred times quicker.
    for (flags, truth), best in zip(cases, fit.judge(analysis, asks), strict=True):
        score.add(" ".join(flags), best["outcome"], truth)
    assert (score.total, score.wrong, score.unknown) == (count, [], []), str(score)
