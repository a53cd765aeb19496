"""The rest of the Kubernetes scene: namespaces, access, quotas, admission and devices."""

from tests.labs.kubernetes.objects import GPU, Object, obj

NAMESPACES = ["open", "batch", "team-a", "team-b", "limited", "scoped", "guarded", "hardened", "pinned"]

_RBAC = "rbac.authorization.k8s.io"
_ADMISSION = "admissionregistration.k8s.io/v1"
DRA = "resource.k8s.io/v1"
_HAS_COST_CENTRE = "has(object.metadata.labels) && 'cost-centre' in object.metadata.labels"


def objects() -> list[Object]:
    return [*_namespaces(), *_access(), *_classes(), *_quotas(), *_admission(), *_devices()]


def _namespaces() -> list[Object]:
    spaces = {name: obj("v1", "Namespace", name) for name in NAMESPACES}
    spaces["hardened"]["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    spaces["pinned"]["metadata"]["annotations"] = {
        "scheduler.alpha.kubernetes.io/node-selector": "kubernetes.io/hostname=cpu-finished"
    }
    return list(spaces.values())


def grant(user: str, role: str, namespace: str | None = None) -> Object:
    return obj(
        f"{_RBAC}/v1",
        "RoleBinding" if namespace else "ClusterRoleBinding",
        f"{user}-{role}",
        namespace,
        subjects=[{"kind": "User", "name": user, "apiGroup": _RBAC}],
        roleRef={"kind": "ClusterRole", "name": role, "apiGroup": _RBAC},
    )


def _access() -> list[Object]:
    read = ["get", "list", "watch"]
    return [
        obj(
            f"{_RBAC}/v1",
            "ClusterRole",
            "cluster-reader",
            rules=[
                {
                    "apiGroups": [""],
                    "verbs": read,
                    "resources": [
                        "nodes",
                        "pods",
                        "namespaces",
                        "resourcequotas",
                        "limitranges",
                        "events",
                        "persistentvolumeclaims",
                        "persistentvolumes",
                    ],
                },
                {
                    "apiGroups": ["scheduling.k8s.io", "node.k8s.io", "resource.k8s.io"],
                    "verbs": read,
                    "resources": ["*"],
                },
            ],
        ),
        grant("ada", "cluster-reader"),
        *[grant("ada", "edit", name) for name in NAMESPACES if name not in ("batch", "team-b")],
        grant("bob", "edit", "team-b"),
    ]


def _classes() -> list[Object]:
    return [
        obj(
            "node.k8s.io/v1",
            "RuntimeClass",
            "sandbox",
            handler="sandbox",
            overhead={"podFixed": {"cpu": "8", "memory": "1Gi"}},
        ),
        # Never preempts, so that `truth` cannot evict the scene.
        obj("scheduling.k8s.io/v1", "PriorityClass", "high", value=1000, preemptionPolicy="Never"),
    ]


def quota(name: str, namespace: str, hard: dict[str, str], **spec: object) -> Object:
    return obj("v1", "ResourceQuota", name, namespace, spec={"hard": hard, **spec})


def _quotas() -> list[Object]:
    return [
        quota("compute", "team-a", {"requests.cpu": "16", "requests.memory": "64Gi", f"requests.{GPU}": "3"}),
        quota("compute", "team-b", {"requests.cpu": "4", "requests.memory": "8Gi", "pods": "3"}),
        quota(
            "high-priority",
            "scoped",
            {"requests.cpu": "2"},
            scopeSelector={
                "matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": ["high"]}]
            },
        ),
        quota("with-deadline", "scoped", {"requests.cpu": "4"}, scopes=["Terminating"]),
        obj(
            "v1",
            "LimitRange",
            "bounds",
            "limited",
            spec={
                "limits": [
                    {
                        "type": "Container",
                        "max": {"cpu": "8", "memory": "16Gi"},
                        "default": {"cpu": "2", "memory": "4Gi"},
                        "defaultRequest": {"cpu": "500m", "memory": "1Gi"},
                    }
                ]
            },
        ),
    ]


def _admission() -> list[Object]:
    return [
        obj(
            _ADMISSION,
            "ValidatingAdmissionPolicy",
            "cost-centre",
            spec={
                "matchConstraints": {
                    "resourceRules": [
                        {
                            "apiGroups": [""],
                            "apiVersions": ["v1"],
                            "operations": ["CREATE"],
                            "resources": ["pods"],
                        }
                    ]
                },
                "validations": [
                    {
                        "expression": _HAS_COST_CENTRE,
                        "message": "pods here need a cost-centre label",
                    }
                ],
            },
        ),
        obj(
            _ADMISSION,
            "ValidatingAdmissionPolicyBinding",
            "cost-centre",
            spec={
                "policyName": "cost-centre",
                "validationActions": ["Deny"],
                "matchResources": {
                    "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "guarded"}}
                },
            },
        ),
    ]


def _devices() -> list[Object]:
    return [
        obj(
            DRA,
            "DeviceClass",
            "gpu.nvidia.com",
            spec={"selectors": [{"cel": {"expression": "device.driver == 'gpu.nvidia.com'"}}]},
        ),
        obj(
            DRA,
            "ResourceSlice",
            "gpu-dra",
            spec={
                "driver": "gpu.nvidia.com",
                "nodeName": "gpu-dra",
                "pool": {"name": "gpu-dra", "generation": 1, "resourceSliceCount": 1},
                "devices": [
                    {
                        "name": f"gpu-{i}",
                        "attributes": {"productName": {"string": "NVIDIA H200"}},
                        "capacity": {"memory": {"value": "143771Mi"}},
                    }
                    for i in range(2)
                ],
            },
        ),
        obj(
            DRA,
            "ResourceClaim",
            "one-gpu",
            "batch",
            spec={
                "devices": {"requests": [{"name": "gpu", "exactly": {"deviceClassName": "gpu.nvidia.com"}}]}
            },
        ),
    ]
