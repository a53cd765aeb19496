"""The Kubernetes scene: users, nodes, and the standing pods."""

from typing import NamedTuple

from tests.labs.kubernetes.objects import GPU, Object, container, node, nvidia, pod


class User(NamedTuple):
    group: str
    namespace: str


USERS = {
    "admin": User("system:masters", "default"),
    "ada": User("research", "open"),
    "bob": User("students", "team-b"),
}
# The pods that have ended; every other pod that has a node is Running.
PHASES = {"succeeded": "Succeeded", "failed": "Failed"}
# The nodes that the node controller must taint, by effect, before the scene is whole.
TAINTED = {
    "NoExecute": {"cpu-notready", "cpu-lost"},
    "NoSchedule": {"cpu-notready", "cpu-lost", "cpu-cordoned", "cpu-diskfull"},
}


def nodes() -> list[Object]:
    gpu_only = (GPU, "present", "NoSchedule")
    return [
        node(
            "control",
            "8",
            "16Gi",
            labels={"node-role.kubernetes.io/control-plane": ""},
            taint=("node-role.kubernetes.io/control-plane", "", "NoSchedule"),
        ),
        node("cpu-idle", "15500m", "62Gi", capacity={"cpu": "16", "memory": "64Gi"}),
        node("cpu-soft", "24", "48Gi", taint=("spot", "true", "PreferNoSchedule")),
        node("cpu-memfull", "48", "64Gi"),
        node("cpu-podsfull", "64", "256Gi", pods="3"),
        node("cpu-init", "32", "32Gi"),
        node("cpu-sidecar", "32", "32Gi"),
        node("cpu-overhead", "32", "32Gi"),
        node("cpu-podlevel", "40", "160Gi"),
        node("cpu-leaving", "44", "32Gi"),
        node("cpu-finished", "8", "129e9"),
        node("cpu-cordoned", "128", "512Gi", cordon=True),
        node("cpu-notready", "128", "512Gi", ready="False"),
        node("cpu-lost", "128", "512Gi", ready="Unknown"),
        node("cpu-diskfull", "128", "512Gi", pressure="DiskPressure"),
        node("cpu-dedicated", "96", "1Ti", taint=("dedicated", "genomics", "NoSchedule")),
        node("gpu-a100", "12", "96Gi", {GPU: "4"}, nvidia("NVIDIA-A100-SXM4-80GB", 81920, 4)),
        node("gpu-h100", "64", "512Gi", {GPU: "8"}, nvidia("NVIDIA-H100-80GB-HBM3", 81559, 8), gpu_only),
        node("gpu-broken", "12", "48Gi", {GPU: "0"}, nvidia("NVIDIA-L40S", 46068, 4), capacity={GPU: "4"}),
        node(
            "gpu-mig",
            "12",
            "48Gi",
            {"nvidia.com/mig-1g.5gb": "4", "nvidia.com/mig-3g.20gb": "1"},
            nvidia("NVIDIA-A100-SXM4-40GB", 40960, 1, **{"mig.strategy": "mixed"}),
        ),
        node(
            "gpu-sliced",
            "8",
            "32Gi",
            {GPU: "4"},
            nvidia(
                "Tesla-T4-SHARED", 15360, 1, **{"gpu.replicas": "4", "gpu.sharing-strategy": "time-slicing"}
            ),
        ),
        node(
            "gpu-amd",
            "12",
            "48Gi",
            {"amd.com/gpu": "8"},
            {"amd.com/gpu.product-name": "AMD_Instinct_MI300X_OAM", "amd.com/gpu.vram": "192G"},
        ),
        node("gpu-dra", "12", "48Gi"),  # its GPUs are in a ResourceSlice only
    ]


def pods() -> list[Object]:
    return [
        pod("cache", "batch", "cpu-memfull", "4", "64Gi"),
        pod("tiny-1", "batch", "cpu-podsfull", "100m", "129e6"),
        pod("tiny-2", "batch", "cpu-podsfull", "1500m", "500M"),
        pod("tiny-3", "batch", "cpu-podsfull", "0.5", "1Gi"),
        # Holds max(30, 2) cores.
        pod("unpack", "batch", "cpu-init", "2", "1Gi", initContainers=[container("unpack", "30", "2Gi")]),
        # Holds max(10 + 4, 10 + 18) cores: the sidecar is already up while `migrate` runs.
        pod(
            "meshed",
            "batch",
            "cpu-sidecar",
            "4",
            "1Gi",
            initContainers=[
                container("proxy", "10", "1Gi", restartPolicy="Always"),
                container("migrate", "18", "1Gi"),
            ],
        ),
        # Holds 20 + 8 cores; admission copies the overhead from the RuntimeClass.
        pod("sandboxed", "batch", "cpu-overhead", "20", "4Gi", runtimeClassName="sandbox"),
        # Holds 38 cores although its container asks for nothing.
        pod("pooled", "batch", "cpu-podlevel", resources={"requests": {"cpu": "38", "memory": "150Gi"}}),
        pod("leaving", "batch", "cpu-leaving", "42", "8Gi", terminationGracePeriodSeconds=86400),
        pod("succeeded", "batch", "cpu-finished", "8", "100Gi"),
        pod("failed", "batch", "cpu-finished", "8", "100Gi"),
        pod("notebook", "batch", "gpu-mig", "1", "4Gi", {"nvidia.com/mig-1g.5gb": "1"}),
        pod("infer", "batch", "gpu-sliced", "1", "2Gi", {GPU: "1"}),
        pod("rocm", "batch", "gpu-amd", "2", "8Gi", {"amd.com/gpu": "2"}),
        pod("train", "team-a", "gpu-a100", "6", "16Gi", {GPU: "2"}),
        pod("homework", "team-b", "gpu-broken", "1", "1Gi"),
        pod("urgent", "scoped", "gpu-dra", "1", "1Gi", priorityClassName="high"),
        # These three go through the scheduler.
        pod(
            "claimant",
            "batch",
            None,
            "1",
            "1Gi",
            resourceClaims=[{"name": "gpu", "resourceClaimName": "one-gpu"}],
        ),
        pod("too-big", "batch", None, "200", "1Gi"),
        pod("gated", "batch", None, "1", "1Gi", schedulingGates=[{"name": "example.com/approval"}]),
    ]
