"""GPUs that are served through DRA, and cards that are listed as many."""

import json

import pytest

from tests.collect.kubernetes.scenes import cluster, outcomes_of
from tests.labs.kubernetes.objects import GPU, node, obj, pod
from tests.support import table

DRA = "resource.k8s.io/v1"
HAMI = "hami.io/node-nvidia-register"
OLD_REGISTER = "GPU-a,10,32768,100,NVIDIA-Tesla V100-PCIE-32GB,0,true:GPU-b,10,32768,100,NVIDIA-Tesla V100-PCIE-32GB,0,true:"
NEW_REGISTER = json.dumps(
    [{"id": name, "type": "NVIDIA-Tesla V100", "count": 10, "devmem": 32768} for name in "ab"]
)


def shared(total, labels=None, **annotations):
    item = node("g1", "64", "256Gi", {GPU: str(total)}, labels)
    item["metadata"]["annotations"] = annotations
    return item


@pytest.mark.parametrize(
    ("item", "per_card"),
    [
        (shared(20, **{HAMI: OLD_REGISTER}), 10),
        (shared(20, **{HAMI: NEW_REGISTER}), 10),
        (shared(10, {"nvidia.com/gpu.count": "1", "nvidia.com/gpu.replicas": "1"}), 10),
        (shared(6, {"cloud.google.com/gke-max-shared-clients-per-gpu": "3"}), 3),
        (shared(3, {"nvidia.com/gpu.count": "4"}), 1),
        (shared(8, **{HAMI: "[1, 2"}), 1),
    ],
)
def test_shares_of_a_card_are_not_cards(item, per_card):
    [row] = table(cluster(nodes=[item], pods=[]), "accelerators")
    assert row["shared_by"] == per_card


def test_a_pod_needs_whole_idle_cards_of_virtual_gpus(tmp_path):
    capture = cluster(
        nodes=[shared(20, **{HAMI: OLD_REGISTER})], pods=[pod("busy", "default", "g1", "1", None, {GPU: "1"})]
    )
    lines = ["--gpus 1", "--gpus 2", "--gpus 3", "--gpus 1 --resource nvidia.com/gpumem=2000", "--cpus 1"]
    assert outcomes_of(capture, tmp_path, lines) == ["starts", "waits", "stuck", "unknown", "starts"]


def test_gpus_under_an_extended_resource_name_are_counted_once(tmp_path):
    def claim(name, **more):
        result = {"driver": "gpu.nvidia.com", "pool": "n1", "device": "gpu-0"}
        status = {"allocation": {"devices": {"results": [result]}}, "reservedFor": [{"name": name}]}
        item = obj(DRA, "ResourceClaim", name, "default", status=status)
        return item | {"metadata": item["metadata"] | more}

    selectors = [{"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}]
    published = {"driver": "gpu.nvidia.com", "nodeName": "n1", "pool": {"name": "n1"}}
    published["devices"] = [{"name": f"gpu-{number}"} for number in range(3)]
    capture = cluster(
        nodes=[node("n1", "8", "8Gi"), node("plugin", "8", "8Gi", {GPU: "4"})],
        pods=[pod("busy", "default", "n1", "1", None, {GPU: "1"})],
        deviceclasses=[
            obj(DRA, "DeviceClass", "nv", spec={"selectors": selectors, "extendedResourceName": GPU})
        ],
        resourceslices=[obj(DRA, "ResourceSlice", "n1", spec=published)],
        resourceclaims=[
            claim("busy", annotations={"resource.kubernetes.io/extended-resource-claim": "true"})
        ],
    )
    assert [(row["total"], row["allocated"]) for row in table(capture, "accelerators")] == [(3, 1), (4, 0)]
    assert [row["accelerators"] for row in table(capture, "jobs")] == [1]
    on_n1, of_class = (
        "--selector kubernetes.io/hostname=n1 --gpus",
        "--resource deviceclass.resource.kubernetes.io/nv",
    )
    lines = [f"{on_n1} 2", f"{on_n1} 3", f"{of_class}=2", f"{of_class}=3", f"{of_class}=4"]
    assert outcomes_of(capture, tmp_path, lines) == ["starts", "waits", "starts", "waits", "stuck"]
