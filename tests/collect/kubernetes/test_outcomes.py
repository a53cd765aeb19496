"""`why` on recorded output, against what really happened to each submission."""

import json
from dataclasses import replace

import pytest
import yaml

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge, shape, why
from nodetop.collect import snapshot_file
from nodetop.collect.source import Source
from tests.collect.kubernetes.scenes import FOLDER, cluster, records
from tests.labs.kubernetes.objects import node, obj, pod
from tests.live.differential import Score
from tests.support import replay_of, run_json


def opened(path):
    return open_analysis(Source(replay=str(FOLDER / path), backend="kubernetes"))


def is_listed(record):
    """No listing shows the policy in `guarded`, or that the lab allows no privileged container."""
    return not any(words in record["reason"] for words in ("cost-centre", "disallowed by cluster policy"))


def outcomes(analysis, requests):
    return [best.outcome for best in judge.judge(analysis, [judge.Ask(request) for request in requests])]


def of_flags(analysis, *lines):
    return outcomes(analysis, [shape.to_request(analysis, shape.Shape(), flags=flags) for flags in lines])


def check(recorded, found):
    score = Score()
    for record, outcome in zip(recorded, found, strict=True):
        score.add(record.get("options") or [record["arguments"], record["manifest"]], outcome, record)
    assert (score.wrong, score.unknown) == ([], []), str(score)


def test_recorded_submissions():
    recorded = [record for record in records("truth.jsonl") if record["user"] == "ada" and is_listed(record)]
    assert len(recorded) == 48
    check(recorded, of_flags(opened("saved"), *(record["options"] for record in recorded)))


def test_a_user_who_sees_no_nodes_is_told_only_of_refusals():
    recorded = [record for record in records("truth.jsonl") if record["user"] == "bob"]
    assert [record["outcome"] for record in recorded] == ["started", "rejected"]
    assert of_flags(opened("bob.json.gz"), *(record["options"] for record in recorded)) == [
        "unknown",
        "rejected",
    ]


def test_recorded_draws():
    recorded = list(filter(is_listed, records("annex-truth.jsonl")))
    analysis = opened("snapshot.json.gz")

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


def test_any_gpu_names_the_vendor_that_has_room():
    analysis = opened("saved")
    shapes = [
        (shape.Shape(gpus=3), "starts", "nvidia.com/gpu"),
        (shape.Shape(gpus=4), "starts", "amd.com/gpu"),
        (shape.Shape(gpus=1, needs=["rocm"]), "starts", "amd.com/gpu"),
        (shape.Shape(gpus=7), "waits", "amd.com/gpu"),
        (shape.Shape(gpus=8, tolerates=["nvidia.com/gpu"]), "starts", "nvidia.com/gpu"),
    ]
    judged = judge.judge(analysis, [judge.Ask(shape.to_request(analysis, each)) for each, _, _ in shapes])
    assert [(best.outcome, best.request.accelerator_kind) for best in judged] == [each[1:] for each in shapes]


def test_the_command_line_reads_a_manifest(tmp_path):
    (tmp_path / "pod.yaml").write_text(yaml.safe_dump(pod("a", "team-a", None, "10", "1Gi")))
    answer = run_json(*replay_of(FOLDER.name), "why", tmp_path / "pod.yaml")
    assert (answer["queue"], answer["outcome"], answer["access"]) == ("team-a", "starts", "declared")


@pytest.mark.parametrize(("job", "outcome"), [("batch/too-big", "stuck"), ("gated", "waits")])
def test_a_waiting_pod_is_judged_where_the_viewer_may_not_submit(job, outcome):
    assert why.why_job(opened("saved"), job, with_fixes=False).body["outcome"] == outcome


def test_a_waiting_pod_is_not_charged_to_its_quota_twice(tmp_path):
    four = {"requests.cpu": "4"}
    quota = obj("v1", "ResourceQuota", "q", "lab", status={"hard": four, "used": four})
    pods = [pod("busy", "other", "n1", "6"), pod("next", "lab", None, "4")]
    capture = cluster(nodes=[node("n1", "8", "8Gi")], pods=pods, resourcequotas=[quota])
    snapshot_file.write(capture, tmp_path / "made.json")
    analysis = opened(tmp_path / "made.json")
    assert why.why_job(analysis, "lab/next", with_fixes=False).body["outcome"] == "waits"
    assert of_flags(analysis, ["-n", "lab", "--cpus", "1"]) == ["rejected"]


def test_what_is_not_modelled_never_starts():
    specs = [
        {},
        {"schedulerName": "volcano"},
        {
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "nodeTaintsPolicy": "Honor"}
            ]
        },
        {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "unlisted"}}]},
    ]
    found = of_flags(opened("saved"), *(["--spec", json.dumps(spec)] for spec in specs))
    assert found == ["starts", "unknown", "unknown", "unknown"]
