"""One snapshot as admission and placement read it: the neutral tables, and the configuration in `settings`."""

import json
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from nodetop.collect.backend import Settings
from nodetop.collect.kubernetes import matching, resources
from nodetop.collect.kubernetes.configuration import key
from nodetop.collect.kubernetes.matching import Nodes
from nodetop.collect.kubernetes.shapes import Object
from nodetop.collect.record import Row
from nodetop.collect.request import Request

# Pods that must each have a node of their own share a value of this label.
GROUP_LABEL = "nodetop/group"


class Site:
    """Each table is read when it is first needed. What is returned is shared: never change it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._decoded: dict[str, Any] = {}
        self.table, self.once = settings.table, settings.once

    def _setting(self, name: str) -> Object:
        if name not in self._decoded:
            self._decoded[name] = json.loads(self._settings.get(f"_{name}", "{}"))
        found: Object = self._decoded[name]
        return found

    def namespace_for(self, request: Request) -> str:
        return request.queues[0].partition("/")[0] if request.queues else self.own_namespace

    @property
    def own_namespace(self) -> str:
        return self._settings.get("_namespace", "default")

    def namespace(self, name: str) -> Object:
        """Its `labels`, `selector`, `resourcequotas` and `limitranges`, those `unread`, and `is_open`."""
        found: Object = self._setting("namespaces").get(name, {})
        return found

    def every(self, kind: str) -> list[Object]:
        return list(self._setting(kind).values())

    def find(self, kind: str, name: str, namespace: str | None = None) -> Object | None:
        return self._setting(kind).get(key(namespace, name))

    def is_whole(self, kind: str, namespace: str = "") -> bool:
        """Whether an object of this kind that was not found does not exist."""
        return not {kind, f"{kind}:{namespace}"}.isdisjoint(self._setting("whole"))

    def has_failed(self, kind: str) -> bool:
        return kind in self._setting("failed")

    def is_unserved(self, kind: str) -> bool:
        return kind in self._setting("unserved")

    @property
    def default_priority_class(self) -> Object | None:
        defaults = (item for item in self.every("priorityclasses") if item.get("globalDefault"))
        return min(defaults, key=lambda item: item.get("value", 0), default=None)

    @property
    def lacks_pod_labels(self) -> bool:
        """True of tables from parser version 1 whose raw output was pruned."""
        return "_neighbours" in self._settings

    @cached_property
    def nodes(self) -> Nodes:
        return {row["node"]: matching.read_labels(row["labels"]) for row in self.table("nodes")}

    @cached_property
    def taints(self) -> list[Object]:
        texts = dict.fromkeys(text for row in self.table("nodes") for text in row["taints"])
        return list(map(matching.read_taint, texts))

    @cached_property
    def gpus(self) -> list[str]:
        """The resources here that would serve a request for any GPU."""
        kinds = {row["kind"] for row in self.table("accelerators")}
        return [kind for kind in resources.GENERIC_GPUS if kind in kinds] or [resources.NVIDIA_GPU]

    @cached_property
    def has_virtual_gpus(self) -> bool:
        return any(row["resource"] == resources.IDLE_CARDS for row in self.table("node_resources"))

    @cached_property
    def _placed(self) -> list[tuple[str, Row, str]]:
        """Each pod that has a node, between its namespace and that node."""
        nodes = {row["job_id"]: row["node"] for row in self.table("allocations")}
        return [
            (job["job_id"].partition("/")[0], job, nodes[job["job_id"]])
            for job in self.table("jobs")
            if job["job_id"] in nodes
        ]

    @cached_property
    def neighbours(self) -> list[tuple[str, dict[str, str], Counter[str]]]:
        """Each namespace and set of labels that placed pods have, with how many are to stay on each node."""
        alike: dict[tuple[str, tuple[str, ...]], Counter[str]] = defaultdict(Counter)
        for space, job, node in self._placed:
            alike[space, tuple(job["labels"])][node] += job["scheduler_state"] != "Terminating"
        return [(space, matching.read_labels(labels), nodes) for (space, labels), nodes in alike.items()]

    @cached_property
    def repellers(self) -> list[tuple[str, Object, str]]:
        """Each anti-affinity term of a placed pod, between its namespace and its node."""
        return [
            (space, json.loads(term), node) for space, job, node in self._placed for term in job["repels"]
        ]

    @cached_property
    def _sole_uses(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for _, job, node in self._placed:
            for use in job["sole_uses"]:
                found[use].append(node)
        return found

    def nodes_with_port(self, port: str, address: str) -> list[str]:
        """Those where a pod holds this host port, on this address or on all."""
        uses = ((use.split(" ", 2), nodes) for use, nodes in self._sole_uses.items())
        return [
            node
            for (kind, name, *bound), nodes in uses
            if (kind, name) == ("port", port) and (address == "0.0.0.0" or bound[0] in (address, "0.0.0.0"))
            for node in nodes
        ]

    def is_mounted(self, volume_claim: str, namespace: str) -> bool:
        return f"volume {namespace}/{volume_claim}" in self._sole_uses

    @cached_property
    def unused_group(self) -> str:
        used = {label for job in self.table("jobs") for label in job["labels"] if GROUP_LABEL in label}
        names = (f"job-{number}" for number in range(1, len(used) + 2))
        return next(name for name in names if f"{GROUP_LABEL}={name}" not in used)
