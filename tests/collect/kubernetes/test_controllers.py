"""PyTorchJobs and JobSets as their pods, and fields that are not modelled."""

import json
import shlex

import pytest

from nodetop.collect.kubernetes import BACKEND
from nodetop.errors import UsageError
from tests.collect.kubernetes.scenes import cluster, outcomes_of
from tests.labs.kubernetes.objects import GPU, container, node, obj, pod
from tests.support import settings_of

NODES = [
    node("c1", "4", "16Gi", labels={"pool": "cpu"}),
    *(node(n, "8", "64Gi", {GPU: "4"}) for n in ("g1", "g2")),
]
SCENE = cluster(nodes=NODES, pods=[pod("busy", "default", "c1", "2")])
SITE = settings_of(SCENE)


def template(cpus, gpus=None, **spec):
    main = container("pytorch", cpus, None, {GPU: gpus}, env=[{"name": "KEY", "value": "hunter2"}])
    return {"spec": {"containers": [main], **spec}}


def pytorch(master, worker, workers=2, **spec):
    roles = {"Master": {"template": master}, "Worker": {"replicas": workers, "template": worker}}
    return obj("kubeflow.org/v1", "PyTorchJob", "train", spec={"pytorchReplicaSpecs": roles, **spec})


def job_set(*parts, **more):
    jobs = [
        {
            "name": f"part-{n}",
            "replicas": replicas,
            "template": {"spec": {"parallelism": each, "template": pods}},
            **more,
        }
        for n, (replicas, each, pods) in enumerate(parts)
    ]
    return obj("jobset.x-k8s.io/v1alpha2", "JobSet", "train", spec={"replicatedJobs": jobs})


def test_every_pod_needs_room(tmp_path):
    whole, half, on_cpu = template("4", "4"), template("1", "2"), {"nodeSelector": {"pool": "cpu"}}
    expected = [
        (pytorch(whole, whole, 1), "starts"),
        (pytorch(whole, whole, 2), "stuck"),
        (pytorch(template("2", **on_cpu), whole), "starts"),
        (pytorch(template("3", **on_cpu), whole), "waits"),
        (pytorch(template("5", **on_cpu), whole), "stuck"),
        (pytorch(template("4"), whole), "starts"),
        # If the master is placed first, on a GPU node, a worker no longer fits.
        (pytorch(template("2"), template("7", "4")), "unknown"),
        (pytorch(half, half, runPolicy={"suspend": True}), "waits"),
        (job_set((2, 2, half)), "starts"),
        (job_set((2, 2, half), (0, 1, whole), (1, 1, template("1"))), "starts"),
        (job_set((1, 5, half)), "stuck"),
    ]
    assert outcomes_of(SCENE, tmp_path, [job for job, _ in expected]) == [outcome for _, outcome in expected]


def test_a_quota_counts_the_smaller_pods(tmp_path):
    hard = {"requests.cpu": "9", "pods": "3"}
    quota = obj(
        "v1", "ResourceQuota", "q", "default", status={"hard": hard, "used": dict.fromkeys(hard, "0")}
    )
    capture = cluster(nodes=NODES, pods=[], resourcequotas=[quota])
    jobs = [pytorch(template(cpus), template("4", "1")) for cpus in ("1", "2")]
    assert outcomes_of(capture, tmp_path, [*jobs, pytorch(template("1"), template("1", "1"), 3)]) == [
        "starts",
        "stuck",
        "stuck",
    ]


@pytest.mark.parametrize(
    "job", [pytorch(template("1"), template("4", "4")), job_set((1, 1, template("1")), (2, 3, template("2")))]
)
def test_the_submit_line_makes_the_same_kind_without_its_secrets(job):
    request = BACKEND.read_script(json.dumps(job), [], SITE)
    line = BACKEND.submit_line(BACKEND.write_flags(request, SITE))
    made = shlex.split(line)[2]
    assert json.loads(made)["kind"] == job["kind"]
    assert "hunter2" not in line
    first, second = (
        BACKEND.prepare(each, "default", SITE) for each in (request, BACKEND.read_script(made, [], SITE))
    )
    assert first == second


@pytest.mark.parametrize(
    ("job", "named"),
    [
        (
            pytorch(template("1"), template("1"), runPolicy={"schedulingPolicy": {"queue": "a"}}),
            "schedulingPolicy",
        ),
        (job_set((1, 1, template("1")), dependsOn=[{"name": "a"}]), "dependsOn"),
        (pod("a", "default", None, "1", workloadRef={"name": "gang"}), "workloadRef"),
        (pod("a", "default", None, "1", serviceAccountName="robot"), "robot"),
        (
            pod("a", "default", None, "1", volumes=[{"name": "v", "gcePersistentDisk": {}}]),
            "gcePersistentDisk",
        ),
    ],
)
def test_what_is_not_modelled_is_named(job, named):
    [doubt] = BACKEND.prepare(BACKEND.read_script(json.dumps(job), [], SITE), "default", SITE).unmodelled
    assert named in doubt


@pytest.mark.parametrize(
    "job",
    [
        pytorch(template("1"), {}),
        pytorch(template("1"), template("1"), -1),
        pytorch(template("1"), template("1"), "two"),
        job_set(),
        job_set((0, 1, template("1"))),
        job_set((-1, -1, template("1"))),
        job_set((10**4, 10**4, template("1"))),
        job_set(*[(1, 1, template("1"))] * 51),
    ],
)
def test_a_bad_manifest_is_refused_in_words(job):
    with pytest.raises(UsageError, match="cannot read the manifest"):
        BACKEND.read_script(json.dumps(job), [], SITE)


def test_a_node_that_other_pods_close_is_free_once_they_end(tmp_path):
    port = container("main", "1", ports=[{"containerPort": 80, "hostPort": 80}])
    capture = cluster(nodes=NODES[:1], pods=[pod("web", "default", "c1", containers=[port])])
    assert outcomes_of(capture, tmp_path, [pod("next", "default", None, containers=[port])]) == ["waits"]
