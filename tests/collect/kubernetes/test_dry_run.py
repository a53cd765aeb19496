import json
from datetime import UTC

import pytest

from nodetop.collect.kubernetes import BACKEND
from nodetop.collect.record import Output
from nodetop.collect.request import Clause, Request
from tests.collect.kubernetes import scenes
from tests.collect.kubernetes.scenes import GIB
from tests.support import settings_of

SITE = settings_of(scenes.read("saved"))
RUNS = {run["name"].replace(".dry-run-", " "): run for run in scenes.records("dry-runs.jsonl")}
REFUSED = {
    "ada quota-cpu": "QUOTA_EXCEEDED",
    "ada quota-gpu": "QUOTA_EXCEEDED",
    "ada scope-priority": "QUOTA_EXCEEDED",
    "ada scope-deadline": "QUOTA_EXCEEDED",
    "bob quota-cpu": "QUOTA_EXCEEDED",
    "ada quota-needs-requests": "QUOTA_EXCEEDED",
    "ada limitrange-max": "QUOTA_EXCEEDED",
    "ada limitrange-default-limit-below-request": "QUOTA_EXCEEDED",
    "ada policy-denied": "POLICY_DENIED",
    "ada pod-security": "POLICY_DENIED",
    "ada rbac": "ACCESS_DENIED",
    "ada no-such-namespace": "ACCESS_DENIED",
}


def request_of(name, kind="Pod"):
    item = json.loads(RUNS[name]["stdin"])
    if kind == "Job":
        item = {"kind": "Job", "metadata": {"name": "j"}, "spec": {"template": item}}
    return BACKEND.read_script(
        json.dumps(item), ["-n", RUNS[name]["namespace"]], settings_of(scenes.cluster())
    )


def answer(name, site=SITE, kind="Pod"):
    run = RUNS[name]
    outputs = [Output("pod", (), run["exit_code"], run["stdout"], run["stderr"])]
    outputs += [Output("job", (), 0, "{}")] if kind == "Job" else []
    return BACKEND.read_dry_run(request_of(name, kind), outputs, site, UTC)


@pytest.mark.parametrize("name", RUNS)
def test_recorded_answers(name):
    assert answer(name).category == REFUSED.get(name, "OK")


@pytest.mark.parametrize("name", [name for name in RUNS if name not in REFUSED])
def test_the_listings_predict_the_pod_that_the_server_returns(name):
    assert BACKEND.prepare(request_of(name), RUNS[name]["namespace"], SITE) == answer(name).admitted


def test_the_returned_pod_is_fitted_when_the_listings_are_hidden():
    defaulted = answer("ada limitrange-defaults", settings_of(scenes.cluster())).admitted
    assert (defaulted.cpus_per_task, defaulted.memory_per_node_bytes) == (0.5, GIB)
    assert answer("ada overhead", settings_of(scenes.cluster())).admitted.cpus_per_task == 9
    assert answer("ada namespace-selector", settings_of(scenes.cluster())).admitted.selector == (
        (Clause(("kubernetes.io/hostname=cpu-finished",)),),
    )


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("ada quota-gpu", "waits"), ("ada scope-deadline", "stuck"), ("ada pod-security", "stuck")],
)
def test_a_job_is_accepted_though_its_pods_are_not(name, outcome):
    assert answer(name, kind="Job").outcome == outcome


@pytest.mark.parametrize(
    ("exit_code", "stderr", "category"),
    [
        (124, "", "CONTROL_PLANE_DOWN"),
        (1, "The connection to the server 127.0.0.1:26443 was refused", "CONTROL_PLANE_DOWN"),
        (1, "error: You must be logged in to the server (Unauthorized)", "UNKNOWN"),
        (0, "", "UNKNOWN"),
    ],
)
def test_no_answer_is_not_a_refusal(exit_code, stderr, category):
    outputs = [Output("pod", (), exit_code, "", stderr)]
    assert BACKEND.read_dry_run(Request(), outputs, SITE, UTC).category == category


def test_nothing_is_created():
    commands = [query.argv[1:3] for query in BACKEND.dry_run(request_of("ada ok", "Job"), SITE)]
    assert commands == [("auth", "can-i"), ("create", "--dry-run=server"), ("create", "--dry-run=server")]
    assert not BACKEND.dry_run(Request(queues=("--dry-run=none",)), SITE)
