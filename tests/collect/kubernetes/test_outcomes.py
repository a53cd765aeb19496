"""`why` on recorded output, against what really happened to each submission."""

import json
from dataclasses import replace

import pytest

from nodetop.analyze import fit, shape
from nodetop.analyze.sources import Source, open_analysis
from nodetop.collect import snapshot_file
from tests.collect.kubernetes.scenes import FOLDER, cluster, records
from tests.labs.kubernetes.objects import node, obj, pod
from tests.live.differential import Score
from tests.support import replay_of, run_json

SAVED = replay_of(FOLDER.name)


def is_listed(record):
    """No listing shows the policy in `guarded`, or that the lab allows no privileged container."""
    return not any(words in record["reason"] for words in ("cost-centre", "disallowed by cluster policy"))


def outcomes(analysis, requests):
    return [best["outcome"] for best in fit.judge(analysis, [fit.Ask(request) for request in requests])]


def check(recorded, found):
    score = Score()
    for record, outcome in zip(recorded, found, strict=True):
        score.add(record.get("options") or [record["arguments"], record["manifest"]], outcome, record)
    assert (score.wrong, score.unknown) == ([], []), str(score)


def test_recorded_submissions():
    recorded = [record for record in records("truth.jsonl") if record["user"] == "ada" and is_listed(record)]
    analysis = open_analysis(Source(replay=str(FOLDER / "saved")))
    requests = [shape.to_request(analysis, shape.Shape(), flags=record["options"]) for record in recorded]
    assert len(recorded) == 48
    check(recorded, outcomes(analysis, requests))


@pytest.mark.parametrize("record", [record for record in records("truth.jsonl") if record["user"] == "bob"])
def test_a_user_who_sees_no_nodes_is_told_only_of_refusals(record):
    expected = "rejected" if record["outcome"] == "rejected" else "unknown"
    assert (
        run_json("--replay", FOLDER / "bob.json.gz", "why", "--", *record["options"])["outcome"] == expected
    )


def test_recorded_draws():
    recorded = list(filter(is_listed, records("annex-truth.jsonl")))
    analysis = open_analysis(Source(replay=str(FOLDER / "snapshot.json.gz")))

    def request(record):
        arguments, settings = record["arguments"], analysis.settings
        if record["manifest"]:
            return analysis.backend.read_script(record["manifest"], arguments[1:], settings)
        if arguments[0] == "--":
            return analysis.backend.read_flags(arguments[1:], settings)
        given = dict(zip(arguments[::2], arguments[1::2], strict=True))
        tolerates = [given["--tolerates"]] if "--tolerates" in given else []
        sizes = shape.Shape(
            int(given["-N"]),
            None,
            int(given["-c"]),
            mem=given["--mem"],
            time=given.get("-t"),
            tolerates=tolerates,
        )
        return replace(shape.to_request(analysis, sizes), queues=(given["-q"],))

    check(recorded, outcomes(analysis, map(request, recorded)))


@pytest.mark.parametrize(
    ("flags", "outcome", "resource"),
    [
        ("-g 3", "starts", "nvidia.com/gpu"),
        ("-g 4", "starts", "amd.com/gpu"),
        ("-g 1 --needs rocm", "starts", "amd.com/gpu"),
        ("-g 7", "waits", "amd.com/gpu"),
        ("-g 8 --tolerates nvidia.com/gpu", "starts", "nvidia.com/gpu"),
    ],
)
def test_any_gpu_names_the_vendor_that_has_room(flags, outcome, resource):
    best = run_json(*SAVED, "where", "-q", "open", *flags.split())["placements"][0]
    assert best["outcome"] == outcome
    assert resource in best["submit_flags"][-1]


@pytest.mark.parametrize(("job", "outcome"), [("batch/too-big", "stuck"), ("gated", "waits")])
def test_a_waiting_pod(job, outcome):
    assert run_json(*SAVED, "why", job)["outcome"] == outcome


def why(capture, tmp_path, *arguments):
    snapshot_file.write(capture, tmp_path / "made.json")
    return run_json("--replay", tmp_path / "made.json", "why", *arguments)["outcome"]


def test_a_waiting_pod_is_not_charged_to_its_quota_twice(tmp_path):
    four = {"requests.cpu": "4"}
    quota = obj("v1", "ResourceQuota", "q", "lab", status={"hard": four, "used": four})
    pods = [pod("busy", "other", "n1", "6"), pod("next", "lab", None, "4")]
    capture = cluster(nodes=[node("n1", "8", "8Gi")], pods=pods, resourcequotas=[quota])
    assert why(capture, tmp_path, "lab/next") == "waits"
    assert why(capture, tmp_path, "--", "-n", "lab", "--cpus", "1") == "rejected"


@pytest.mark.parametrize(
    "spec",
    [
        {"schedulerName": "volcano"},
        {
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
            ]
        },
        {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "unlisted"}}]},
    ],
)
def test_what_is_not_modelled_never_starts(spec):
    assert run_json(*SAVED, "why", "--", "--spec", json.dumps(spec))["outcome"] == "unknown"
