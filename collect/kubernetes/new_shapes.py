"""The fields that are read from a pod or a job that someone means to submit, in the notation of shapes.py."""

from nodetop.collect.kubernetes.shapes import CONTAINER, NAME, POD_SPEC, TEXTS, Object

_SECURITY = {
    "privileged": bool,
    "allowPrivilegeEscalation": bool,
    "runAsNonRoot": bool,
    "runAsUser": int,
    "procMount": str,
    "capabilities": {"add": [str], "drop": [str]},
    "seccompProfile": {"type": str},
    "appArmorProfile": {"type": str},
    "seLinuxOptions": {"type": str, "user": str, "role": str},
    "windowsOptions": {"hostProcess": bool},
    "sysctls": [{"name": str}],
}
# These cannot change where a pod goes, and are where secrets are written. They are dropped before the dry run,
# so the slips that YAML invites in them, such as a number without quotes, must be caught here.
PRIVATE: Object = {
    "env": [{"name": str, "value": str, "valueFrom": {}}],
    "envFrom": [{}],
    "command": [str],
    "args": [str],
    **{key: {} for key in ("lifecycle", "livenessProbe", "readinessProbe", "startupProbe")},
}
_NEW_CONTAINERS = [{**CONTAINER, **PRIVATE, "securityContext": _SECURITY, "volumeMounts": [{"name": str}]}]
NEW_POD: Object = {
    "metadata": {**NAME, "generateName": str, "labels": TEXTS, "annotations": TEXTS},
    "spec": {
        **POD_SPEC,
        "containers": _NEW_CONTAINERS,
        "initContainers": _NEW_CONTAINERS,
        "securityContext": _SECURITY,
    },
}
NEW_JOB: Object = {
    "metadata": NEW_POD["metadata"],
    "spec": {
        "parallelism": int,
        "completions": int,
        "completionMode": str,
        "suspend": bool,
        "managedBy": str,
        "template": NEW_POD,
    },
}
NEW_JOBS: dict[str, Object] = {
    "Job": NEW_JOB,
    "PyTorchJob": {
        "metadata": NEW_POD["metadata"],
        "spec": {
            "runPolicy": {"suspend": bool, "managedBy": str},
            "pytorchReplicaSpecs": {"*": {"replicas": int, "template": NEW_POD}},
        },
    },
    "JobSet": {
        "metadata": NEW_POD["metadata"],
        "spec": {
            "suspend": bool,
            "managedBy": str,
            "replicatedJobs": [{"name": str, "replicas": int, "template": NEW_JOB}],
        },
    },
}
