"""The fields of each kind that are kept, with their types. All others, where secrets live, are dropped.

In a shape, a dict is an object (`*` stands for any key), a list is an array, and a type is a value.
Of a field marked PRESENT only the name is kept, so that coverage.py can tell that it is in force.
"""

from typing import Any

Object = dict[str, Any]

NAMESPACE_SELECTORS = ("scheduler.alpha.kubernetes.io/node-selector", "openshift.io/node-selector")

# By resource, the node annotation in which a virtual GPU plugin lists the real cards.
CARD_REGISTERS = {
    "nvidia.com/gpu": "hami.io/node-nvidia-register",
    "volcano.sh/vgpu-number": "volcano.sh/node-vgpu-register",
}
# It marks the claim that the scheduler makes for a request such as nvidia.com/gpu.
EXTENDED_CLAIM = "resource.kubernetes.io/extended-resource-claim"

PRESENT = object()
TEXTS = {"*": str}
_AMOUNTS = {"*": (str, int, float)}
_RESOURCES = {"requests": _AMOUNTS, "limits": _AMOUNTS}
NAME = {"name": str, "namespace": str}
_EXPRESSIONS = [{"key": str, "operator": str, "values": [str]}]
_LABEL_SELECTOR = {"matchLabels": TEXTS, "matchExpressions": _EXPRESSIONS}
_NODE_SELECTOR = {"nodeSelectorTerms": [{"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}]}
_CONDITIONS = [{"type": str, "status": str, "reason": str, "message": str, "lastTransitionTime": str}]
_TOLERATIONS = [{"key": str, "operator": str, "value": str, "effect": str}]

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_POD_TERM = {
    "labelSelector": _LABEL_SELECTOR,
    "namespaceSelector": _LABEL_SELECTOR,
    "namespaces": [str],
    "topologyKey": str,
    "matchLabelKeys": [str],
    "mismatchLabelKeys": [str],
}
_POD_TERMS = {REQUIRED: [_POD_TERM], PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
CONTAINER = {
    "name": str,
    "image": str,
    "restartPolicy": str,
    "resources": _RESOURCES,
    "ports": [{"containerPort": int, "hostPort": int, "hostIP": str, "protocol": str}],
}
_CONTAINER_STATUS = {
    "name": str,
    "resources": {"requests": _AMOUNTS},
    "allocatedResources": _AMOUNTS,
    "state": {"waiting": {"reason": str}},
}
POD_SPEC = {
    "nodeName": str,
    "containers": [CONTAINER],
    "initContainers": [CONTAINER],
    "resources": _RESOURCES,
    "overhead": _AMOUNTS,
    "activeDeadlineSeconds": int,
    "priority": int,
    "priorityClassName": str,
    "runtimeClassName": str,
    "schedulerName": str,
    "restartPolicy": str,
    "hostNetwork": bool,
    "nodeSelector": TEXTS,
    "tolerations": _TOLERATIONS,
    "affinity": {
        "nodeAffinity": {REQUIRED: _NODE_SELECTOR},
        "podAffinity": _POD_TERMS,
        "podAntiAffinity": _POD_TERMS,
    },
    "topologySpreadConstraints": [
        {
            **dict.fromkeys(("maxSkew", "minDomains"), int),
            **dict.fromkeys(
                ("topologyKey", "whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy"), str
            ),
            "labelSelector": _LABEL_SELECTOR,
            "matchLabelKeys": [str],
        }
    ],
    "schedulingGates": [{"name": str}],
    "resourceClaims": [{"name": str, "resourceClaimName": str, "resourceClaimTemplateName": str}],
    "volumes": [{"name": str, "persistentVolumeClaim": {"claimName": str}, "ephemeral": {}}],
}

_DEVICE_SELECTORS = [{"cel": {"expression": str}}]
_DEVICE_REQUEST = {
    "deviceClassName": str,
    "count": int,
    "allocationMode": str,
    "adminAccess": bool,
    "selectors": _DEVICE_SELECTORS,
}
_CLAIM_SPEC = {
    "devices": {
        "requests": [{**_DEVICE_REQUEST, "exactly": _DEVICE_REQUEST, "firstAvailable": [{}]}],
        "constraints": [{}],
    }
}
_DEVICE = {
    "attributes": {"productName": {"string": str}, "type": {"string": str}, "profile": {"string": str}},
    "capacity": {"memory": {"value": (str, int)}},
    "taints": [{"effect": str}],
    "consumesCounters": [{}],
}
_QUOTA_SCOPES = [{"scopeName": str, "operator": str, "values": [str]}]
_BOUNDS = ("min", "max", "default", "defaultRequest", "maxLimitRequestRatio")
_QUOTAS = dict.fromkeys(("nominalQuota", "borrowingLimit", "lendingLimit", "total"), _AMOUNTS["*"])
_FLAVORS = [{"name": str, "resources": [{"name": str, **_QUOTAS}]}]
_RESOURCE_GROUPS = [{"coveredResources": [str], "flavors": _FLAVORS}]
_QUEUE_STATUS = {"conditions": _CONDITIONS, "flavorsReservation": _FLAVORS}

KEPT: dict[str, Object] = {
    "Node": {
        "metadata": {
            "name": str,
            "labels": TEXTS,
            "annotations": dict.fromkeys(CARD_REGISTERS.values(), str),
        },
        "spec": {
            "unschedulable": bool,
            "taints": [{"key": str, "value": str, "effect": str, "timeAdded": str}],
        },
        "status": {"allocatable": _AMOUNTS, "capacity": _AMOUNTS, "conditions": _CONDITIONS},
    },
    "Pod": {
        "metadata": {**NAME, "labels": TEXTS, "creationTimestamp": str, "deletionTimestamp": str},
        "spec": POD_SPEC,
        "status": {
            "phase": str,
            "startTime": str,
            "nominatedNodeName": str,
            "conditions": _CONDITIONS,
            "containerStatuses": [_CONTAINER_STATUS],
            "initContainerStatuses": [_CONTAINER_STATUS],
            "resourceClaimStatuses": [{"name": str, "resourceClaimName": str}],
        },
    },
    "Namespace": {
        "metadata": {"name": str, "labels": TEXTS, "annotations": dict.fromkeys(NAMESPACE_SELECTORS, str)},
        "status": {"phase": str},
    },
    "ResourceQuota": {
        "metadata": NAME,
        "spec": {"hard": _AMOUNTS, "scopes": [str], "scopeSelector": {"matchExpressions": _QUOTA_SCOPES}},
        "status": {"hard": _AMOUNTS, "used": _AMOUNTS},
    },
    "LimitRange": {
        "metadata": NAME,
        "spec": {"limits": [{"type": str, **dict.fromkeys(_BOUNDS, _AMOUNTS)}]},
    },
    "PriorityClass": {"metadata": NAME, "value": int, "globalDefault": bool},
    "RuntimeClass": {
        "metadata": NAME,
        "overhead": {"podFixed": _AMOUNTS},
        "scheduling": {"nodeSelector": TEXTS, "tolerations": _TOLERATIONS},
    },
    "ResourceSlice": {
        "metadata": NAME,
        "spec": {
            "driver": str,
            "nodeName": str,
            "pool": {"name": str, "generation": int},
            "devices": [{"name": str, **_DEVICE, "basic": _DEVICE}],
        },
    },
    "ResourceClaim": {
        "metadata": {**NAME, "annotations": {EXTENDED_CLAIM: str}},
        "spec": _CLAIM_SPEC,
        "status": {
            "allocation": {
                "devices": {"results": [{"driver": str, "pool": str, "device": str, "adminAccess": bool}]},
                "nodeSelector": _NODE_SELECTOR,
            },
            "reservedFor": [{"name": str, "resource": str}],
        },
    },
    "ResourceClaimTemplate": {"metadata": NAME, "spec": {"spec": _CLAIM_SPEC}},
    "PersistentVolumeClaim": {
        "metadata": {**NAME, "deletionTimestamp": str},
        "spec": {"accessModes": [str], "volumeName": str},
        "status": {"phase": str},
    },
    "PersistentVolume": {
        "metadata": {"name": str, "labels": TEXTS},
        "spec": {"nodeAffinity": {"required": _NODE_SELECTOR}},
    },
    "DeviceClass": {"metadata": NAME, "spec": {"selectors": _DEVICE_SELECTORS, "extendedResourceName": str}},
    "LocalQueue": {
        "metadata": NAME,
        "spec": {"clusterQueue": str, "stopPolicy": str, "*": PRESENT},
        "status": _QUEUE_STATUS,
    },
    "ClusterQueue": {
        "metadata": NAME,
        "spec": {
            **dict.fromkeys(("cohort", "cohortName", "queueingStrategy", "stopPolicy"), str),
            "resourceGroups": _RESOURCE_GROUPS,
            "namespaceSelector": _LABEL_SELECTOR,
            "flavorFungibility": TEXTS,
            "preemption": {
                "reclaimWithinCohort": str,
                "withinClusterQueue": str,
                "borrowWithinCohort": {"policy": str},
            },
            "*": PRESENT,
        },
        "status": {**_QUEUE_STATUS, "pendingWorkloads": int, "fairSharing": {}},
    },
    "Cohort": {
        "metadata": NAME,
        "spec": {"parent": str, "parentName": str, "resourceGroups": _RESOURCE_GROUPS},
    },
    "ResourceFlavor": {
        "metadata": NAME,
        "spec": {"nodeLabels": TEXTS, "nodeTaints": _TOLERATIONS, "tolerations": _TOLERATIONS, "*": PRESENT},
    },
    "WorkloadPriorityClass": {"metadata": NAME, "value": int},
    "Workload": {
        "metadata": {**NAME, "creationTimestamp": str, "ownerReferences": [{"kind": str, "name": str}]},
        "spec": {
            "queueName": str,
            "priority": int,
            "active": bool,
            "podSets": [
                {"name": str, "count": int, "template": {"metadata": {"labels": TEXTS}, "spec": POD_SPEC}}
            ],
        },
        "status": {
            "conditions": _CONDITIONS,
            "requeueState": {"requeueAt": str},
            "admission": {
                "clusterQueue": str,
                "podSetAssignments": [{"flavors": TEXTS, "resourceUsage": _AMOUNTS}],
            },
        },
    },
    "SelfSubjectReview": {"status": {"userInfo": {"username": str, "groups": [str]}}},
    "SelfSubjectAccessReview": {
        "spec": {"resourceAttributes": {"namespace": str, "resource": str, "verb": str}},
        "status": {"allowed": bool, "evaluationError": str},
    },
    "Config": {
        "current-context": str,
        "contexts": [{"name": str, "context": {"cluster": str, "namespace": str}}],
    },
}

_TYPE_WORDS = {str: "text (put it in quotes)", int: "a whole number", bool: "true or false"}


class ShapeError(ValueError):
    """A field of the wrong type."""

    def __init__(self, expected: str) -> None:
        self.expected = expected
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"{'.'.join(reversed(self.path)) or 'the object'} must be {self.expected}"


def pick(value: Any, shape: Any) -> Any:
    """The part of a value that the shape names, without nulls. Raises ShapeError."""
    form = type(shape)
    if form is dict:
        if type(value) is not dict:
            raise ShapeError("a mapping")
        picked, any_key = {}, shape.get("*")
        for key, item in value.items():
            inner = shape.get(key, any_key)
            if inner is PRESENT:
                picked.update({key: True} if item else {})
            elif inner is not None and item is not None:
                try:
                    picked[key] = item if type(item) is inner else pick(item, inner)
                except ShapeError as error:
                    error.path.append(key)
                    raise
        return picked
    if form is list:
        if type(value) is not list:
            raise ShapeError("a list")
        return [pick(item, shape[0]) for item in value]
    if type(value) is shape or (form is tuple and type(value) in shape):
        return value
    raise ShapeError(_TYPE_WORDS.get(shape, "a quantity such as 500m or 4Gi"))


def at(value: Any, *path: str) -> Any:
    """A nested field of a picked object; None if it is absent."""
    for key in path:
        if value is None:
            break
        value = value.get(key)
    return value
