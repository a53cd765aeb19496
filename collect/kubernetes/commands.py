"""The kubectl commands that make a snapshot."""

import json
import re
from typing import NamedTuple

from nodetop.collect.record import Output, Query

MAX_REVIEWED_NAMESPACES = 150
_KUEUE = ".kueue.x-k8s.io"
_UNFINISHED = "--field-selector=status.phase!=Succeeded,status.phase!=Failed"


class Kind(NamedTuple):
    name: str
    fact: str  # What is missing without it, as the gaps table names it.
    is_namespaced: bool = False
    group: str = ""  # Named where another API could have a kind of the same name.


# By question, which for a listing is the name that `kubectl get` takes.
KINDS = {
    "context": Kind("Config", "config"),
    "whoami": Kind("SelfSubjectReview", "access"),
    "access": Kind("SelfSubjectAccessReview", "access"),
    "nodes": Kind("Node", "nodes"),
    "pods": Kind("Pod", "occupancy", is_namespaced=True),
    "namespaces": Kind("Namespace", "queues"),
    "resourcequotas": Kind("ResourceQuota", "limits", is_namespaced=True),
    "limitranges": Kind("LimitRange", "limits", is_namespaced=True),
    "priorityclasses": Kind("PriorityClass", "config"),
    "runtimeclasses": Kind("RuntimeClass", "config"),
    "resourceslices": Kind("ResourceSlice", "config"),
    "resourceclaims": Kind("ResourceClaim", "config", is_namespaced=True),
    "resourceclaimtemplates": Kind("ResourceClaimTemplate", "config", is_namespaced=True),
    "persistentvolumeclaims": Kind("PersistentVolumeClaim", "config", is_namespaced=True),
    "persistentvolumes": Kind("PersistentVolume", "config"),
    "deviceclasses": Kind("DeviceClass", "config"),
    "localqueues": Kind("LocalQueue", "queues", is_namespaced=True, group=_KUEUE),
    "workloads": Kind("Workload", "jobs", is_namespaced=True, group=_KUEUE),
    "clusterqueues": Kind("ClusterQueue", "limits", group=_KUEUE),
    "cohorts": Kind("Cohort", "limits", group=_KUEUE),
    "resourceflavors": Kind("ResourceFlavor", "config", group=_KUEUE),
    "workloadpriorityclasses": Kind("WorkloadPriorityClass", "config", group=_KUEUE),
}
CONTEXT = Query("context", ("kubectl", "config", "view", "--minify", "-o", "json"), 15)
CURRENT_CONTEXT = Query("current-context", ("kubectl", "config", "current-context"), 15)
IN_POD = Query("in-pod", ("printenv", "KUBERNETES_SERVICE_HOST"), 15)
WHOAMI = Query("whoami", ("kubectl", "auth", "whoami", "-o", "json"), 15)
# What a user creates, with its API group and resource.
CREATED = {"Pod": ("", "pods"), "Job": ("batch", "jobs")}


def listing(question: str, namespace: str | None = None) -> Query:
    """Every object of a kind; with a namespace, only what belongs to it."""
    scope = ["-A"] if KINDS[question].is_namespaced else []
    if namespace:
        scope = [namespace] if question == "namespaces" else ["-n", namespace]
    name = question + KINDS[question].group
    argv = ("kubectl", "get", name, *scope, "-o", "json", *([_UNFINISHED] if question == "pods" else []))
    return Query(
        f"{question}:{namespace}" if namespace else question, argv, 120 if question == "pods" else 60
    )


def dry_create(question: str, manifest: object, *flags: str) -> Query:
    argv = ("kubectl", "create", "--dry-run=server", *flags, "-o", "json", "-f", "-")
    return Query(question, argv, stdin=json.dumps(manifest))


def access_review(namespaces: list[str]) -> Query:
    """What `auth can-i` asks, for many namespaces in one command. The server stores nothing."""
    reviews = [
        {
            "apiVersion": "authorization.k8s.io/v1",
            "kind": "SelfSubjectAccessReview",
            "spec": {
                "resourceAttributes": {
                    "namespace": name,
                    "verb": "create",
                    "group": group,
                    "resource": resource,
                }
            },
        }
        for name in namespaces[:MAX_REVIEWED_NAMESPACES]
        for group, resource in CREATED.values()
    ]
    return dry_create("access", {"apiVersion": "v1", "kind": "List", "items": reviews}, "--validate=false")


def is_forbidden(output: Output | None) -> bool:
    return output is not None and not output.ok and "(Forbidden)" in output.stderr


def is_unserved(output: Output) -> bool:
    """Whether this server, or this kubectl, is too old to know what was asked."""
    pattern = r"doesn't have a resource type|API is not enabled|unknown (?:command|shorthand flag)"
    return not output.ok and bool(re.search(pattern, output.stderr))


def is_name(text: str) -> bool:
    """Whether it can name a namespace or a container."""
    return bool(re.fullmatch(r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?", text))
