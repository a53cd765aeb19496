"""More of the Kubernetes scene, added by `up --annex`: the rarer rules of admission and placement."""

from tests.labs.kubernetes.objects import Object, container, node, obj, pod
from tests.labs.kubernetes.policy import DRA, grant, quota

NAMESPACES = ["capped", "ranged", "baseline", "jobs-only"]
ZONE = "topology.kubernetes.io/zone"

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def nodes() -> list[Object]:
    return [
        node("east-1", "6", "12Gi", {"hugepages-2Mi": "1Gi"}, {ZONE: "east", "generation": "3"}),
        node("east-2", "6", "12Gi", {"example.com/dongle": "2"}, {ZONE: "east", "generation": "5"}),
        node("west-1", "6", "12Gi", labels={ZONE: "west", "kubernetes.io/hostname": "10-0-0-7"}),
        node("west-2", "6", "12Gi", labels={ZONE: "west", "sandbox": "vm"}, taint=("vm", "", "NoExecute")),
    ]


def _volume(name: str, mode: str, **spec: object) -> list[Object]:
    """A volume, and the claim in `open` that is bound to it. Nothing mounts it."""
    shared = {"accessModes": [mode], "storageClassName": ""}
    size = {"storage": "1Gi"}
    source = {"csi": {"driver": "example.invalid", "volumeHandle": name}}
    return [
        obj("v1", "PersistentVolume", name, spec={**shared, **source, "capacity": size, **spec}),
        obj(
            "v1",
            "PersistentVolumeClaim",
            name,
            "open",
            spec={**shared, "volumeName": name, "resources": {"requests": size}},
        ),
    ]


def objects() -> list[Object]:
    spaces = {name: obj("v1", "Namespace", name) for name in NAMESPACES}
    spaces["baseline"]["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "baseline"}
    not_high = {"scopeName": "PriorityClass", "operator": "NotIn", "values": ["high"]}
    one_gpu = {"devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}]}}
    bounds = [
        {"type": "Container", "min": {"cpu": "250m"}, "maxLimitRequestRatio": {"memory": "2"}},
        {"type": "Pod", "max": {"cpu": "6"}},
    ]
    in_east = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": ["east"]}]}
    create_jobs = {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}
    return [
        *spaces.values(),
        obj("rbac.authorization.k8s.io/v1", "ClusterRole", "job-maker", rules=[create_jobs]),
        *[grant("ada", "job-maker" if name == "jobs-only" else "edit", name) for name in NAMESPACES],
        quota("ceilings", "capped", {"limits.cpu": "9", "limits.memory": "24Gi"}, scopes=["NotBestEffort"]),
        quota("few", "capped", {"count/pods": "3", "requests.ephemeral-storage": "10Gi"}),
        quota("no-idlers", "capped", {"pods": "1"}, scopes=["BestEffort"]),
        quota(
            "ordinary",
            "capped",
            {"requests.amd.com/gpu": "2"},
            scopeSelector={"matchExpressions": [not_high]},
        ),
        obj("v1", "LimitRange", "bounds", "ranged", spec={"limits": bounds}),
        obj(
            "node.k8s.io/v1",
            "RuntimeClass",
            "vm",
            handler="vm",
            overhead={"podFixed": {"cpu": "250m"}},
            scheduling={
                "nodeSelector": {"sandbox": "vm"},
                "tolerations": [{"key": "vm", "operator": "Exists"}],
            },
        ),
        obj(DRA, "ResourceClaimTemplate", "one-gpu", "open", spec={"spec": one_gpu}),
        *_volume("datasets", "ReadWriteMany"),
        *_volume("scratch", "ReadWriteOncePod", nodeAffinity={"required": {"nodeSelectorTerms": [in_east]}}),
    ]


def pods() -> list[Object]:
    shy = {"labelSelector": {"matchLabels": {"app": "noisy"}}, "topologyKey": ZONE}
    database = pod("database", "open", "east-1", "1", "1Gi", affinity={"podAntiAffinity": {_REQUIRED: [shy]}})
    database["metadata"]["labels"] = {"app": "database"}
    web = container("main", "100m", "1Gi", ports=[{"containerPort": 80, "hostPort": 8080}])
    limited = container("main", "1", "1Gi")
    limited["resources"]["limits"] = {"cpu": "2", "memory": "2Gi"}
    return [
        database,
        pod("web", "batch", "west-1", containers=[web]),
        pod("resident", "capped", "east-2", containers=[limited]),
    ]
