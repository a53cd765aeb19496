"""Flags and manifests, read and written."""

import json
import shlex
from dataclasses import replace
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect.kubernetes import BACKEND
from nodetop.collect.request import Clause, Request
from nodetop.errors import UsageError
from tests.collect.kubernetes import scenes
from tests.collect.kubernetes.scenes import GIB
from tests.labs.kubernetes import draws
from tests.labs.kubernetes.objects import GPU, container, node, pod
from tests.support import settings_of

SITE = settings_of(scenes.read("snapshot.json.gz"))
JOB = """\
# Trains the model.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: team-a}
spec:
  parallelism: 4
  completions: 3
  template:
    spec:
      restartPolicy: Never
      containers:
      - &main
        name: main
        image: trainer
        env: [{name: TOKEN, value: hunter2-made-up}]
        resources:
          limits: {cpu: 1.5, memory: 2Gi, nvidia.com/gpu: 1}
      - <<: *main
        name: second
"""


def spec_of(request, site=SITE):
    return json.loads(BACKEND.write_flags(request, site)[-1].removeprefix("--overrides="))["spec"]


def test_a_neutral_request_is_one_plain_pod():
    request = Request(
        tasks_per_node=2, cpus_per_task=3, memory_per_node_bytes=8 * GIB, accelerators_per_node=2
    )
    sizes = {"cpu": "6", "memory": "8Gi", GPU: "2"}
    assert spec_of(request) == {
        "containers": [{"name": "job", "resources": {"requests": sizes, "limits": sizes}}]
    }
    assert "--namespace=open" in BACKEND.write_flags(request, SITE)


def test_any_gpu_is_spelled_once_for_each_vendor():
    spelled = BACKEND.spellings(Request(accelerators_per_node=1), SITE)
    assert [request.accelerator_kind for request in spelled] == [GPU, "amd.com/gpu"]


def test_several_pods_are_a_loop_and_avoid_no_earlier_group():
    earlier = pod("a", "lab", "n1")
    earlier["metadata"]["labels"] = {"nodetop/group": "job-1"}
    site = settings_of(scenes.cluster(nodes=[node("n1", "1", "1Gi")], pods=[earlier]))
    flags = BACKEND.write_flags(Request(queues=("lab",), nodes=3), site)
    assert BACKEND.submit_line(flags) == f"for i in $(seq 3); do kubectl run {shlex.join(flags)}; done"
    again = BACKEND.prepare(BACKEND.read_flags(flags, site), "lab", site)
    assert (again.nodes, again.selector) == (3, ())


def test_a_job_is_submitted_as_a_job():
    smaller = replace(BACKEND.read_script(JOB, [], SITE), tasks=2)
    words = shlex.split(BACKEND.submit_line(BACKEND.write_flags(smaller, SITE)))
    assert words[3:] == ["|", "kubectl", "create", "--namespace=team-a", "-f", "-"]
    job = json.loads(words[2])
    assert (job["kind"], job["spec"]["parallelism"], job["spec"]["completions"]) == ("Job", 2, 3)


def test_a_job_manifest():
    request = BACKEND.read_script(JOB, [], SITE)
    assert (request.queues, request.tasks, request.nodes) == (("team-a",), 3, None)
    assert (request.cpus_per_task, request.memory_per_task_bytes, request.accelerators_per_task) == (
        3,
        4 * GIB,
        2,
    )
    assert BACKEND.read_script(JOB, ["-n", "open"], SITE).queues == ("open",)
    assert "hunter2" not in repr(
        [request, BACKEND.write_flags(request, SITE), BACKEND.dry_run(request, SITE)]
    )


@pytest.mark.parametrize("seed", range(3))
def test_written_flags_mean_the_same_job(seed):
    random = Random(seed)
    for _ in range(40):
        drawn = random.choice([draws.shorthand, draws.manifest])(random)
        flags = drawn.arguments[1:]
        request = (
            BACKEND.read_script(drawn.manifest, flags, SITE)
            if drawn.manifest
            else BACKEND.read_flags(flags, SITE)
        )
        again = BACKEND.read_flags(BACKEND.write_flags(request, SITE), SITE)
        first, second = (BACKEND.prepare(each, request.queues[0], SITE) for each in (request, again))
        assert first == second


@pytest.mark.parametrize(
    ("cpus", "expected"), [(9, ["7", "2", "5"]), (4, ["2", "2", "4"]), (1, [None, "1", "1"])]
)
def test_a_change_of_size_falls_on_the_largest_container(cpus, expected):
    item = pod("a", "open", None, containers=[container("big", "4"), container("small", "2")])
    item["spec"]["initContainers"] = [container("init", "5")]
    spec = spec_of(replace(BACKEND.read_script(json.dumps(item), [], SITE), cpus_per_task=cpus))
    assert [
        each["resources"]["requests"].get("cpu") for each in spec["containers"] + spec["initContainers"]
    ] == expected


def test_a_node_whose_host_name_differs_is_excluded_by_field():
    request = Request(excluded_nodes=("cpu-idle", "west-1"), selector=((Clause(("a=1", "a=2")),),))
    (required,) = spec_of(request)["affinity"]["nodeAffinity"].values()
    assert required["nodeSelectorTerms"] == [
        {
            "matchExpressions": [
                {"key": "a", "operator": "In", "values": ["1", "2"]},
                {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["cpu-idle"]},
            ],
            "matchFields": [{"key": "metadata.name", "operator": "NotIn", "values": ["west-1"]}],
        }
    ]


@pytest.mark.parametrize(
    ("typed", "count"),
    [
        ("dedicated", 1),
        ("dedicated=genomics:NoSchedule", 1),
        ("dedicated=x", 0),
        ("vm:NoSchedule", 0),
        ("n*", 2),
        ("*", 4),
    ],
)
def test_tolerates(typed, count):
    assert len(BACKEND.prepare(Request(tolerates=(typed,)), "open", SITE).tolerates) == count


def test_a_merge_override_replaces_the_containers_and_a_strategic_one_keeps_them():
    overrides = json.dumps({"spec": {"containers": [container("other", "2")]}})
    line = ["kubectl", "run", "job", "-it", "--rm", "--image=x", "--cpus=1", f"--overrides={overrides}"]
    assert BACKEND.read_flags([*line, "--", "sh", "-n"], SITE).cpus_per_task == 2
    assert BACKEND.read_flags([*line, "--override-type=strategic"], SITE).cpus_per_task == 3


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--requests=cpu=1", "no longer has --requests"),
        ("--mem 4GB", "not a quantity"),
        ("--gpus 0.5", "whole number"),
        ("--nodes 0", "from 1"),
        ("--selector zone", "KEY=VALUE"),
        ("--overrides {", "not JSON"),
        ("--context other", "--context is not a flag"),
        ("-n", "expected one argument"),
        ("-f pod.yaml", "job script"),
        ("--tolerate a:Never", "not a taint"),
    ],
)
def test_bad_flags(flags, words):
    with pytest.raises(UsageError, match=words):
        BACKEND.read_flags(flags.split(), SITE)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (BOMB, "too many values"),
        ("a: &a [*a]", "too many values"),
        ("- " * 5000, "nested too deeply"),
        ("a: !!python/object/apply:os.getcwd []", "line 1"),
        ("#!/bin/sh\necho hello\n", "not a Kubernetes object"),
        ("", "holds nothing"),
        ("kind: Deployment", "holds Deployment"),
        (JOB + "---\n" + JOB, "exactly one"),
        (JOB.replace("restartPolicy: Never", "nodeSelector: {rack: 7}"), "nodeSelector.rack must be text"),
        (JOB.replace("limits:", "limit:"), "no field limit"),
        (JOB.replace("Never", "Always"), "restartPolicy"),
        (JOB.replace("name: train,", "name: Train_1,"), "may hold only"),
    ],
    ids=range(12),
)
def test_bad_manifests(text, words):
    with pytest.raises(UsageError, match=words):
        BACKEND.read_script(text, [], SITE)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.integers(0, len(JOB)), st.integers(0, 30), st.text("{}[]:,&*!- \n019ae", max_size=4))
def test_a_damaged_manifest_is_read_or_refused(start, length, text):
    try:
        request = BACKEND.read_script(JOB[:start] + text + JOB[start + length :], [], SITE)
    except UsageError as error:
        assert "\n" not in str(error)
    else:
        assert BACKEND.prepare(request, "limited", SITE).cpus_per_task >= 0
        assert BACKEND.write_flags(request, SITE)
