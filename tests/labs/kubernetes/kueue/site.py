"""What every Kueue scene has: nodes, namespaces, flavors and access."""

from tests.labs.kubernetes.kueue.api import KUEUE
from tests.labs.kubernetes.objects import GPU, Object, node, nvidia, obj
from tests.labs.kubernetes.policy import DRA, grant, quota

# `open` has no LocalQueue, and bob may see `team-b` alone.
TEAMS = ("vision", "speech", "robots", "team-b")
CANARY = "canary"
# By flavor: the cores, GiB and GPUs of all its nodes.
POOLS = {"cpu": (64, 256, 0), "a100": (64, 512, 8), "h100": (128, 1024, 16), "l40s": (32, 128, 4)}
_GPU_ONLY = (GPU, "present", "NoSchedule")


def _nodes() -> list[Object]:
    a100, h100 = nvidia("NVIDIA-A100-SXM4-80GB", 81920, 4), nvidia("NVIDIA-H100-80GB-HBM3", 81559, 8)
    return [
        *(node(f"cpu-{n}", "32", "128Gi", labels={"pool": "cpu"}) for n in (1, 2)),
        *(node(f"a100-{n}", "32", "256Gi", {GPU: "4"}, a100 | {"pool": "a100"}) for n in (1, 2)),
        *(node(f"h100-{n}", "64", "512Gi", {GPU: "8"}, h100 | {"pool": "h100"}, _GPU_ONLY) for n in (1, 2)),
        node("l40s-1", "32", "128Gi", labels={"pool": "l40s"}),
    ]


def _served_through_dra() -> list[Object]:
    """The GPUs of l40s-1 are in no Node object, and pods still ask for them as nvidia.com/gpu."""
    selectors = [{"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}]
    devices = [
        {"name": f"gpu-{n}", "attributes": {"productName": {"string": "NVIDIA L40S"}}} for n in range(4)
    ]
    pool = {"name": "l40s-1", "generation": 1, "resourceSliceCount": 1}
    published = {"driver": "gpu.nvidia.com", "nodeName": "l40s-1", "pool": pool, "devices": devices}
    return [
        obj(DRA, "DeviceClass", "gpu.nvidia.com", spec={"extendedResourceName": GPU, "selectors": selectors}),
        obj(DRA, "ResourceSlice", "l40s-1", spec=published),
    ]


def _role(name: str, groups: list[str], resources: list[str], verbs: list[str]) -> Object:
    rules = [{"apiGroups": groups, "resources": resources, "verbs": verbs}]
    return obj("rbac.authorization.k8s.io/v1", "ClusterRole", name, rules=rules)


def objects() -> list[Object]:
    read, kueue = ["get", "list", "watch"], "kueue.x-k8s.io"
    defaults = {
        "type": "Container",
        "default": {"cpu": "16"},
        "defaultRequest": {"cpu": "2", "memory": "1Gi"},
    }
    return [
        *_nodes(),
        *_served_through_dra(),
        *(obj("v1", "Namespace", name, labels={"team": name}) for name in (*TEAMS, "open", CANARY)),
        _role("reader", ["", kueue, "scheduling.k8s.io", "node.k8s.io", "resource.k8s.io"], ["*"], read),
        _role("queue-reader", [kueue], ["localqueues", "workloads"], read),
        _role("trainer", ["kubeflow.org", "jobset.x-k8s.io"], ["*"], ["*"]),
        grant("ada", "reader"),
        *(grant("ada", role, name) for name in (*TEAMS, "open") for role in ("edit", "trainer")),
        *(grant("bob", role, "team-b") for role in ("edit", "queue-reader")),
        obj("v1", "LimitRange", "defaults", "robots", spec={"limits": [defaults]}),
        quota("gpus", "speech", {f"requests.{GPU}": "10"}),
        obj(KUEUE, "WorkloadPriorityClass", "urgent", value=100),
        obj(KUEUE, "WorkloadPriorityClass", "idle", value=-100),
    ]


def flavors() -> list[Object]:
    key, value, effect = _GPU_ONLY
    more: dict[str, Object] = {
        "h100": {"tolerations": [{"key": key, "value": value, "effect": effect}]},
        "l40s": {"nodeTaints": [{"key": "spot", "value": "true", "effect": "NoSchedule"}]},
    }
    return [
        obj(KUEUE, "ResourceFlavor", "any", spec={}),
        *(
            obj(KUEUE, "ResourceFlavor", name, spec={"nodeLabels": {"pool": name}, **more.get(name, {})})
            for name in POOLS
        ),
    ]


def canary_queue() -> list[Object]:
    """Once a Workload is admitted here, Kueue has been through a whole cycle."""
    flavor = {"name": "any", "resources": [{"name": "cpu", "nominalQuota": "1"}]}
    spec = {"namespaceSelector": {}, "resourceGroups": [{"coveredResources": ["cpu"], "flavors": [flavor]}]}
    return [
        obj(KUEUE, "ClusterQueue", CANARY, spec=spec),
        obj(KUEUE, "LocalQueue", CANARY, CANARY, spec={"clusterQueue": CANARY}),
    ]
