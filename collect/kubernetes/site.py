"""What admission and placement need to know of the cluster. It travels in the `settings` table."""

import json
from collections import Counter, defaultdict
from functools import lru_cache
from typing import Any

from nodetop.collect.backend import Settings
from nodetop.collect.kubernetes import pods, resources
from nodetop.collect.kubernetes.listings import Listings, namespace_of
from nodetop.collect.kubernetes.matching import Nodes, taint_text
from nodetop.collect.kubernetes.namespaces import may_create, node_selector
from nodetop.collect.kubernetes.nodes import barring_taints
from nodetop.collect.kubernetes.shapes import REQUIRED, Object, at
from nodetop.collect.request import Request
from nodetop.collect.rows import Rows

# Pods that must each have a node of their own share a value of this label.
GROUP_LABEL = "nodetop/group"
_BY_NAME = (
    "priorityclasses",
    "runtimeclasses",
    "deviceclasses",
    "resourceclaims",
    "resourceclaimtemplates",
    "persistentvolumeclaims",
    "persistentvolumes",
)
_ADMISSION = {"namespaces": "settings", "resourcequotas": "quotas", "limitranges": "LimitRanges"}


def _namespaces(listings: Listings, known: dict[str, Object]) -> Object:
    allowed = may_create(listings)
    found: Object = {
        name: {
            "labels": at(namespace, "metadata", "labels") or {"kubernetes.io/metadata.name": name},
            "selector": node_selector(namespace),
            "is_open": any(allowed[name].values()),
            "unread": [word for kind, word in _ADMISSION.items() if listings.has_failed(kind, name)],
        }
        for name, namespace in known.items()
    }
    for kind in ("resourcequotas", "limitranges"):
        for item in listings.of(kind):
            found.get(namespace_of(item), {}).setdefault(kind, []).append(item)
    return found


def _placed_pods(listings: Listings) -> dict[str, Any]:
    alike: dict[tuple[str, tuple[Any, ...]], Counter[str]] = defaultdict(Counter)
    repellers, ports, groups, mounted = [], [], set(), set()
    for pod in listings.of("pods"):
        spec, labels = pod["spec"], pod["metadata"].get("labels", {})
        groups.add(labels.get(GROUP_LABEL, ""))
        if (node := spec.get("nodeName")) and not pods.is_finished(pod):
            alike[namespace_of(pod), tuple(labels.items())][node] += (
                "deletionTimestamp" not in pod["metadata"]
            )
            terms = at(spec, "affinity", "podAntiAffinity", REQUIRED) or []
            repellers += [[namespace_of(pod), term, node] for term in terms]
            ports += [[*port, node] for port in pods.host_ports(spec)]
            for volume in spec.get("volumes", []):
                if claim := at(volume, "persistentVolumeClaim", "claimName"):
                    mounted.add(_key(namespace_of(pod), claim))
    neighbours = [[space, dict(labels), nodes] for (space, labels), nodes in alike.items()]
    return {
        "neighbours": neighbours,
        "repellers": repellers,
        "ports": ports,
        "groups": sorted(groups),
        "mounted": sorted(mounted),
    }


def record(rows: Rows, listings: Listings, namespaces: dict[str, Object]) -> None:
    nodes = listings.of("nodes")
    kinds = {row["kind"] for row in rows.tables["accelerators"]}
    own = [f"{kind}:{listings.context.namespace}" for kind in _BY_NAME]
    facts = {
        "namespaces": _namespaces(listings, namespaces),
        "nodes": {node["metadata"]["name"]: node["metadata"].get("labels", {}) for node in nodes},
        "taints": list(
            {taint_text(taint): taint for node in nodes for taint in barring_taints(node)}.values()
        ),
        "gpus": [resource for resource in resources.GENERIC_GPUS if resource in kinds],
        "whole": [question for question in (*_BY_NAME, *own) if listings.is_whole(question)],
        "failed": [kind for kind in (*_BY_NAME, "resourceslices") if listings.has_failed(kind)],
        **_placed_pods(listings),
    }
    for kind in _BY_NAME:
        facts[kind] = {
            _key(item["metadata"].get("namespace"), item["metadata"]["name"]): item
            for item in listings.of(kind)
        }
    rows.add("settings", name="_namespace", value=listings.context.namespace)
    for name, value in facts.items():
        rows.add("settings", name=f"_{name}", value=json.dumps(value, separators=(",", ":")))


def _key(namespace: str | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


@lru_cache(maxsize=32)
def _decoded(text: str) -> Any:
    return json.loads(text)


class Site:
    """The recorded facts, each decoded when it is first needed. They are shared: never change one."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def _list(self, name: str) -> list[Any]:
        found: list[Any] = _decoded(self._settings.get(f"_{name}", "[]"))
        return found

    def _mapping(self, name: str) -> Object:
        found: Object = _decoded(self._settings.get(f"_{name}", "{}"))
        return found

    def namespace_for(self, request: Request) -> str:
        return request.queues[0] if request.queues else self._settings.get("_namespace", "default")

    def namespace(self, name: str) -> Object:
        """Its `labels`, `selector`, `resourcequotas` and `limitranges`, those `unread`, and `is_open`."""
        found: Object = self._mapping("namespaces").get(name, {})
        return found

    @property
    def nodes(self) -> Nodes:
        return self._mapping("nodes")

    @property
    def taints(self) -> list[Object]:
        return self._list("taints")

    @property
    def gpus(self) -> list[str]:
        """The resources here that would serve a request for any GPU."""
        return self._list("gpus") or [resources.NVIDIA_GPU]

    @property
    def neighbours(self) -> list[tuple[str, dict[str, str], dict[str, int]]]:
        """Each namespace and set of labels that placed pods have, with how many are to stay on each node."""
        return self._list("neighbours")

    @property
    def repellers(self) -> list[tuple[str, Object, str]]:
        """Each anti-affinity term of a placed pod, between its namespace and its node."""
        return self._list("repellers")

    @property
    def ports(self) -> list[tuple[str, str, str]]:
        """Each host port in use, with its address and node."""
        return self._list("ports")

    def unused_group(self) -> str:
        used = set(self._list("groups"))
        return next(name for number in range(1, len(used) + 2) if (name := f"job-{number}") not in used)

    def every(self, kind: str) -> list[Object]:
        return list(self._mapping(kind).values())

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        return self._mapping(kind).get(_key(namespace, name))

    def is_whole(self, kind: str, namespace: str = "") -> bool:
        """Whether an object of this kind that was not found does not exist."""
        return not {kind, f"{kind}:{namespace}"}.isdisjoint(self._list("whole"))

    def is_mounted(self, volume_claim: str, namespace: str) -> bool:
        return _key(namespace, volume_claim) in self._list("mounted")

    def has_failed(self, kind: str) -> bool:
        return kind in self._list("failed")
