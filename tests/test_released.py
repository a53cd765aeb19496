"""What was released keeps working: its surface is all there, and its pruned stores still answer."""

import json
import tarfile

import pytest

from tests.support import FIXTURES, run_json
from tools.surface import surface

RELEASE = FIXTURES / "release-1.0.0"
ANSWERS = json.loads((RELEASE / "pruned-answers.json").read_text())


def test_nothing_that_was_released_is_gone():
    released = {
        line for path in FIXTURES.glob("release-*/surface.txt") for line in path.read_text().splitlines()
    }
    assert {line.split()[0] for line in released} == {
        "alias",
        "command",
        "flag",
        "library",
        "tool",
        "column",
        "json",
    }
    assert sorted(released - surface()) == []


@pytest.fixture(scope="module")
def pruned(tmp_path_factory):
    with tarfile.open(RELEASE / "pruned-store.tar.xz") as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("pruned"))
    return folder


def outcomes(source, user, line):
    answer = run_json(*source, "--as", user, *line.split())
    if "placements" in answer:
        return {placement["queue"]: placement["outcome"] for placement in answer["placements"]}
    return {"job": answer["outcome"]}


@pytest.mark.parametrize("scene", ANSWERS)
def test_days_whose_raw_output_is_pruned_answer_where_and_why(scene, pruned):
    """An outcome may differ from the release's only where the raw output now gives the same correction."""
    questions = dict(ANSWERS[scene])
    user = questions.pop("user")
    for line, released in questions.items():
        found = outcomes(["--store", pruned, "--cluster", scene, "--replay", "latest"], user, line)
        assert found.keys() == released.keys()
        if changed := {key: outcome for key, outcome in found.items() if outcome != released[key]}:
            corrected = outcomes(["--replay", FIXTURES / scene / "snapshot.json.gz"], user, line)
            assert changed == {key: corrected[key] for key in changed}
