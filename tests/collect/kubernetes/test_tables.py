import json
from collections import Counter

import pytest

from nodetop.collect import parse
from nodetop.collect.kubernetes import BACKEND
from nodetop.collect.record import Output
from tests.collect.kubernetes.scenes import FOLDER, GIB, cluster, listing, read, rows, with_output
from tests.labs.kubernetes.objects import GPU, node, obj, pod
from tests.support import PUBLIC, capture_of, table

SAVED = read("saved")
LIVE = read("snapshot.json.gz")
FORBIDDEN = {
    "exit_code": 1,
    "stdout": listing(),
    "stderr": "Error from server (Forbidden): pods is forbidden",
}
# What the scheduler left on each node, found by submitting pods of that size and of one millicore more.
FREE_CPUS = {
    "cpu-idle": 15.5,
    "cpu-init": 2,
    "cpu-sidecar": 4,
    "cpu-overhead": 4,
    "cpu-podlevel": 2,
    "cpu-leaving": 2,
    "cpu-finished": 8,
    "cpu-memfull": 44,
}


@pytest.mark.parametrize("source", ["saved", "snapshot.json.gz", "nodetop-0.7.json.gz"])
def test_free_cpus_are_the_schedulers(source):
    nodes = rows(read(source), "nodes", "node")
    assert {
        name: nodes[name]["cpus_total"] - nodes[name]["cpus_allocated"] for name in FREE_CPUS
    } == FREE_CPUS
    assert nodes["cpu-podsfull"]["memory_allocated_bytes"] == 129_000_000 + 500_000_000 + GIB


def test_a_whole_capture_has_no_gap():
    assert parse.parse(LIVE)["gaps"] == []


def test_states_and_taints():
    nodes = table(SAVED, "nodes")
    assert {row["node"]: row["out_cause"] for row in nodes if row["out_cause"]} == {
        "cpu-cordoned": "drained",
        "cpu-notready": "down",
        "cpu-lost": "unreachable",
        "cpu-diskfull": "overloaded",
    }
    assert {row["node"]: row["taints"] for row in nodes if row["taints"]} == {
        "control": ["node-role.kubernetes.io/control-plane:NoSchedule"],
        "cpu-dedicated": ["dedicated=genomics:NoSchedule"],
        "gpu-h100": ["nvidia.com/gpu=present:NoSchedule"],
    }
    assert "4 of 4" in next(row["reason"] for row in nodes if row["node"] == "gpu-broken")


def test_accelerators():
    found = {
        (row["node"], row["kind"]): (
            row["total"],
            row["allocated"],
            row["memory_bytes"] // GIB,
            row["is_generic"],
        )
        for row in table(SAVED, "accelerators")
    }
    assert found == {
        ("gpu-a100", GPU): (4, 2, 80, True),
        ("gpu-h100", GPU): (8, 0, 79, True),
        ("gpu-sliced", GPU): (4, 1, 15, True),
        ("gpu-amd", "amd.com/gpu"): (8, 2, 192, True),
        ("gpu-mig", "nvidia.com/mig-1g.5gb"): (4, 1, 5, False),
        ("gpu-mig", "nvidia.com/mig-3g.20gb"): (1, 0, 20, False),
        ("gpu-dra", "gpu.nvidia.com"): (2, 1, 140, False),
    }


def test_devices_without_their_claims_are_not_free():
    nodes = rows(with_output(LIVE, "resourceclaims", **FORBIDDEN), "nodes", "node")
    assert (nodes["gpu-dra"]["accelerators_total"], nodes["gpu-dra"]["accelerators_allocated"]) == (2, None)


def test_only_a_pools_newest_slices_count():
    def sliced(name, generation, count):
        devices = [{"name": f"gpu-{number}"} for number in range(count)]
        pool = {"name": "n1", "generation": generation}
        spec = {"driver": "gpu.nvidia.com", "nodeName": "n1", "pool": pool, "devices": devices}
        return obj("resource.k8s.io/v1", "ResourceSlice", name, spec=spec)

    capture = cluster(
        nodes=[node("n1", "1", "1Gi")], resourceslices=[sliced("old", 1, 8), sliced("new", 2, 7)]
    )
    assert rows(capture, "nodes", "node")["n1"]["accelerators_total"] == 7


def test_jobs():
    jobs = rows(SAVED, "jobs", "job_id")
    assert Counter(job["state"] for job in jobs.values()) == {"running": 16, "pending": 1, "held": 1}
    assert "Insufficient cpu" in jobs["batch/too-big"]["reason"]
    assert not jobs["batch/too-big"]["is_contending"]
    assert jobs["batch/leaving"]["scheduler_state"] == "Terminating"
    assert jobs["batch/claimant"]["accelerators"] == 1


def test_a_sidecar_runs_beside_later_containers():
    capture = capture_of("kubernetes", pods=(FOLDER / "sidecar-pod.json").read_text())
    (share,) = table(capture, "allocations")
    assert (share["node"], share["cpus"], share["memory_bytes"]) == ("k1", 2.3, 2304 * 2**20)


def test_resizing_and_nominated_pods_hold_room():
    shrinking = pod("a", "lab", "n1", "1")
    shrinking["status"] = {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}
    nominated = pod("b", "lab", None, "2") | {"status": {"nominatedNodeName": "n1"}}
    capture = cluster(nodes=[node("n1", "8", "1Gi")], pods=[shrinking, nominated])
    assert rows(capture, "nodes", "node")["n1"]["cpus_allocated"] == 5


def test_an_odd_quantity_costs_one_figure():
    capture = cluster(nodes=[node("n1", "8", "8Gi")], pods=[pod("a", "lab", "n1", "lots", "1Gi")])
    found = rows(capture, "nodes", "node")["n1"]
    assert (found["cpus_allocated"], found["memory_allocated_bytes"]) == (None, GIB)


@pytest.mark.parametrize(
    "damage",
    [FORBIDDEN, {"stdout": ""}, {"exit_code": 124}, {"stdout": LIVE.by_question["pods"].stdout[:5000]}],
    ids=["forbidden", "silent", "timeout", "cut"],
)
def test_nodes_never_look_idle_without_the_pods(damage):
    tables = parse.parse(with_output(LIVE, "pods", **damage))
    assert {row["cpus_allocated"] for row in tables["nodes"]} == {None}
    assert [gap["fact"] for gap in tables["gaps"] if gap["prevents_start"]] == ["occupancy"]


def test_one_namespaces_saved_pods_are_not_the_clusters():
    texts = [(FOLDER / name).read_text() for name in ("saved/nodes.json", "bob/pods-own.json")]
    tables = parse.parse(capture_of("kubernetes", **{BACKEND.recognise(text): text for text in texts}))
    assert [row["node"] for row in tables["nodes"] if row["cpus_allocated"] is not None] == ["gpu-broken"]
    assert [gap["fact"] for gap in tables["gaps"] if gap["prevents_start"]] == ["occupancy"]


@pytest.mark.parametrize("source", ["bob", "bob.json.gz"])
def test_a_namespaced_user_gets_a_partial_answer(source):
    tables = parse.parse(read(source))
    assert tables["nodes"] == []
    assert [row["queue"] for row in tables["queues"]] == ["team-b"]
    assert [row["job_id"] for row in tables["jobs"]] == ["team-b/homework"]
    assert {row["resource"]: row["amount"] for row in tables["limits"]} == {
        "cpus": 4,
        "memory_bytes": 8 * GIB,
        "pods": 3,
    }
    assert tables["snapshots"][0]["captured_by"] == "bob"
    assert any(gap["fact"] == "nodes" and gap["prevents_start"] for gap in tables["gaps"])


def test_namespaces():
    tables = parse.parse(LIVE)
    assert [row["queue"] for row in tables["queues"] if row["is_default"]] == ["open"]
    assert [row["node"] for row in tables["queue_nodes"] if row["queue"] == "pinned"] == ["cpu-finished"]
    denied = {row["queue"]: row.get("users") or row["traits"] for row in tables["access_rules"]}
    assert (denied["batch"], denied["jobs-only"]) == (["ada"], ["Pod"])
    assert "open" not in denied


def asked(capture):
    """These were recorded with no Kueue."""
    unserved = Output(
        "localqueues", (), 1, "", 'error: the server doesn\'t have a resource type "localqueues"'
    )
    answers, done = capture.by_question | {"localqueues": unserved}, {}
    while due := [query for query in BACKEND.queries(done) if query.question not in done]:
        done |= {query.question: answers[query.question] for query in due}
    return set(done)


def test_the_rounds_ask_what_was_recorded():
    for capture in (LIVE, read("bob.json.gz")):
        assert asked(capture) == {*capture.by_question, "localqueues"}


def test_a_server_that_is_down_is_asked_no_more():
    first = BACKEND.queries({})
    done = {
        query.question: Output(query.question, query.argv, 1, "", "connection refused") for query in first
    }
    assert not BACKEND.queries(done)


def public(name):
    if not PUBLIC.exists():
        pytest.skip("no public corpus")
    return read(PUBLIC / "kubernetes" / name)


@pytest.mark.parametrize(
    ("name", "count", "cpus", "gpus", "out", "tainted"),
    [
        ("troubleshoot/nodes.json", 7, 24, 1, 0, 0),
        ("dlworkspace/nodes-cordoned-gpu.json", 1, 16, 4, 1, 1),
        ("kubectl-status/node-aks.json", 1, 7.82, 0, 0, 0),
    ],
)
def test_public_nodes(name, count, cpus, gpus, out, tainted):
    nodes = table(public(name), "nodes")
    assert len(nodes) == count
    assert sum(row["cpus_total"] for row in nodes) == pytest.approx(cpus)
    assert sum(row["accelerators_total"] for row in nodes) == gpus
    assert sum(bool(row["out_cause"]) for row in nodes) == out
    assert sum(bool(row["taints"]) for row in nodes) == tainted
    assert {row["cpus_allocated"] for row in nodes} == {None}


@pytest.mark.parametrize(
    ("name", "pods", "unfinished", "placed", "gpus"),
    [
        ("dlworkspace/pods-unscheduled.json", 2, {"pending": 2}, 2, 2),
        ("ood/pods.json", 4, {"pending": 1, "running": 1}, 1, 0),
        ("ood/pod-unschedulable.json", 1, {"pending": 1}, 0, 0),
    ],
)
def test_public_pods(name, pods, unfinished, placed, gpus):
    capture = public(name)
    jobs = table(capture, "jobs")
    assert len(json.loads(capture.outputs[0].stdout)["items"]) == pods
    assert Counter(job["state"] for job in jobs) == unfinished
    assert len(table(capture, "allocations")) == placed
    assert sum(job["accelerators"] for job in jobs) == gpus


def test_settings_hold_no_node_or_pod():
    names = [*rows(LIVE, "nodes", "node"), *rows(LIVE, "jobs", "name")]
    # A namespace's selector, a volume and an allocated claim name the one node that they hold pods to.
    holding = ("_namespaces", "_persistentvolumes", "_resourceclaims")
    kept = " ".join(
        row["value"] for name, row in rows(LIVE, "settings", "name").items() if name not in holding
    )
    assert [name for name in names if f'"{name}"' in kept] == []
