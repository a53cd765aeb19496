"""Kueue, on recordings of real submissions."""

import json
from dataclasses import replace
from datetime import UTC

import pytest
import yaml

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import why
from nodetop.collect.kubernetes import BACKEND
from nodetop.collect.record import Output
from nodetop.collect.source import Source
from tests.collect.kubernetes.scenes import FOLDER, judgements_of, listing, opened, read, with_output
from tests.labs.kubernetes.kueue.recipes import RECIPES
from tests.live import kueue_runs
from tests.support import run_json, settings_of, table

LENDING = "kueue-recipes/lending-0.json.gz"
FITS = RECIPES["lending"].trials[0]


def replayed(path):
    return open_analysis(Source(replay=str(FOLDER / path)))


def edited(question, change):
    capture = read(LENDING)
    items = json.loads(capture.by_question[question].stdout)["items"]
    change({item["metadata"]["name"]: item for item in items})
    return with_output(capture, question, stdout=listing(*items))


def test_random_submissions():
    pairs = list(kueue_runs.judged(FOLDER / "kueue"))
    assert len(pairs) == 100
    kueue_runs.score(pairs).check()


def test_borrowing_lending_order_and_preemption():
    pairs = list(kueue_runs.judged(FOLDER / "kueue-recipes"))
    score = kueue_runs.score(pairs)
    assert (score.wrong, [miss.partition(":")[0] for miss in score.unknown]) == (
        [],
        ["reclaims", "evicts-its-own"],
    )
    # Kueue's message tells a quota that is in use from one that is too small.
    for words, outcome in (("insufficient unused quota", "waits"), ("maximum capacity", "stuck")):
        assert {best.outcome for case, best in pairs if words in case["reason"]} == {outcome}


def test_limits_show_quota_borrowing_and_lending():
    """vision has 9 cores and may borrow 4; team-b has 12 and lends 2; speech has 6. They use 11, 3 and 0."""
    limits = run_json("--replay", FOLDER / LENDING, "limits")["limits"]
    found = {each["name"]: (one["used"], one["capacity"]) for each in limits for one in each["instances"]}
    assert found["ClusterQueue vision (any) quota before borrowing"] == (11, 9)
    assert found["ClusterQueue vision (any) quota and borrowing limit"] == (11, 13)
    assert found["ClusterQueue team-b (any) lending limit, on other queues"] == (0, 2)
    assert found["cohort lab (any)"] == (11, 9 + 2 + 6)


def test_where_ranks_local_queues_and_writes_a_job_for_them():
    places = run_json("--replay", FOLDER / LENDING, "where", "-c", "3", "--all")["placements"]
    outcomes = {place["queue"]: place["outcome"] for place in places}
    assert [outcomes[f"{team}/main"] for team in ("speech", "team-b", "vision")] == [
        "starts",
        "starts",
        "waits",
    ]
    assert "vision" not in outcomes
    line = next(place["submit_line"] for place in places if place["queue"] == "speech/main")
    assert '"kind":"Job"' in line
    assert '"kueue.x-k8s.io/queue-name":"main"' in line


def test_why_names_the_quota_and_its_holders():
    [blocker] = why.why_job(replayed(LENDING), "team-b/late", with_fixes=False).body["blockers"]
    assert blocker["limit"].startswith("cohort lab")
    assert sorted(blocker["holders"]) == ["team-b/own", "vision/borrower"]


def test_a_user_of_one_namespace_gets_what_it_shows():
    bob = "kueue-recipes/bob.json.gz"
    assert [row["used"] for row in table(read(bob), "reported_usage")] == [3]
    analysis = replayed(bob)
    assert why.why_job(analysis, "team-b/late", with_fixes=False).body["outcome"] == "waits"
    assert judgements_of(analysis, RECIPES["lending"].trials[-1:])[0].outcome == "unknown"


@pytest.mark.parametrize(
    ("question", "change", "outcome"),
    [
        (
            "clusterqueues",
            lambda by: by["vision"]["spec"].update(admissionChecksStrategy={"a": 1}),
            "unknown",
        ),
        ("clusterqueues", lambda by: by["vision"]["spec"].update(neverSeen=1), "unknown"),
        (
            "clusterqueues",
            lambda by: by["speech"]["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0].update(
                nominalQuota="x"
            ),
            "unknown",
        ),
        ("clusterqueues", lambda by: by["vision"]["spec"].pop("namespaceSelector"), "stuck"),
        (
            "clusterqueues",
            lambda by: [
                item["spec"].update(cohort=item["spec"].pop("cohortName", None)) for item in by.values()
            ],
            "starts",
        ),
    ],
)
def test_other_settings(question, change, outcome, tmp_path):
    assert judgements_of(opened(edited(question, change), tmp_path), [FITS])[0].outcome == outcome


def test_listings_saved_as_yaml_give_the_same_limits(tmp_path):
    capture = read(LENDING)
    for output in capture.outputs:
        if output.ok and (items := json.loads(output.stdout)["items"]):
            (tmp_path / f"{output.question}.yaml").write_text(
                yaml.safe_dump({"apiVersion": "v1", "items": items, "kind": "List"})
            )
    amounts = [
        {row["limit_id"]: row["amount"] for row in table(each, "limits")}
        for each in (capture, read(tmp_path))
    ]
    assert amounts[0] == amounts[1]


def test_a_job_that_a_webhook_suspends_does_not_start():
    capture = read("snapshot.json.gz")
    settings, job = settings_of(capture), FITS | {"metadata": {"name": "train", "namespace": "open"}}
    request = BACKEND.read_script(json.dumps(job), [], settings)
    sent = {
        query.question: json.loads(query.stdin) for query in BACKEND.dry_run(request, settings) if query.stdin
    }

    def admitted(labels, suspend):
        returned = sent["job"] | {
            "metadata": {"labels": labels},
            "spec": sent["job"]["spec"] | {"suspend": suspend},
        }
        outputs = [
            Output(name, (), 0, json.dumps(item), "") for name, item in (sent | {"job": returned}).items()
        ]
        return [
            each.outcome for each in BACKEND.read_dry_run(request, outputs, settings, UTC).admitted.refusals
        ]

    assert admitted({}, False) == []
    assert admitted({}, True) == ["waits"]
    assert admitted({"kueue.x-k8s.io/queue-name": "default"}, True) == ["unknown"]


def test_without_kueue_its_label_means_nothing(tmp_path):
    capture = read(LENDING)
    absent = {"exit_code": 1, "stdout": "", "stderr": "error: the server doesn't have a resource type"}
    outputs = [
        replace(each, **absent) if "kueue" in " ".join(each.argv) else each for each in capture.outputs
    ]
    analysis = opened(replace(capture, outputs=tuple(outputs)), tmp_path)
    assert judgements_of(analysis, RECIPES["lending"].trials[2:3])[0].outcome == "starts"


def test_a_workload_keeps_no_secret():
    main = {"name": "main", "image": "x", "args": ["hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]}
    pod = {"metadata": {"annotations": {"note": "hunter2"}}, "spec": {"containers": [main]}}
    workload = {"kind": "Workload", "metadata": {"name": "a"}, "spec": {"podSets": [{"template": pod}]}}
    queue = {"kind": "ClusterQueue", "metadata": {"name": "a"}, "spec": {"neverSeen": "hunter2"}}
    kept = BACKEND.redact("workloads", listing(workload, queue))
    assert "neverSeen" in kept
    assert "hunter2" not in kept
