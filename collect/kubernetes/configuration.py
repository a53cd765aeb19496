"""The objects that admission reads, kept in `settings`: classes, claims, and each namespace's rules."""

import json

from nodetop.collect.kubernetes import quotas
from nodetop.collect.kubernetes.listings import Listings, namespace_of
from nodetop.collect.kubernetes.namespaces import may_create, node_selector
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.rows import Rows

_BY_NAME = (
    "priorityclasses",
    "runtimeclasses",
    "deviceclasses",
    "resourceclaims",
    "resourceclaimtemplates",
    "persistentvolumeclaims",
    "persistentvolumes",
    "clusterqueues",
    "cohorts",
    "resourceflavors",
    "workloadpriorityclasses",
)
_TRACKED = (*_BY_NAME, "resourceslices", "localqueues")
_ADMISSION = {"namespaces": "settings", "resourcequotas": "quotas", "limitranges": "LimitRanges"}
# The rest of an object's status is usage, which belongs in the other tables.
_STATUS = ("phase", "allocation", "fairSharing")


def key(namespace: str | None, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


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
    without_usage = [item | {"status": {"hard": quotas.hard(item)}} for item in listings.of("resourcequotas")]
    for kind, items in (("resourcequotas", without_usage), ("limitranges", listings.of("limitranges"))):
        for item in items:
            found.get(namespace_of(item), {}).setdefault(kind, []).append(item)
    return found


def add(rows: Rows, listings: Listings, namespaces: dict[str, Object]) -> None:
    own = [f"{kind}:{listings.context.namespace}" for kind in _TRACKED]
    facts = {
        "namespaces": _namespaces(listings, namespaces),
        "whole": [question for question in (*_TRACKED, *own) if listings.is_whole(question)],
        "failed": [kind for kind in _TRACKED if listings.has_failed(kind)],
        "unserved": [kind for kind in _TRACKED if listings.is_unserved(kind)],
    }
    for kind in _BY_NAME:
        facts[kind] = {
            key(item["metadata"].get("namespace"), item["metadata"]["name"]): item
            | {"status": {name: value for name, value in item.get("status", {}).items() if name in _STATUS}}
            for item in listings.of(kind)
        }
    rows.add("settings", name="_namespace", value=listings.context.namespace)
    for name, value in facts.items():
        rows.add("settings", name=f"_{name}", value=json.dumps(value, separators=(",", ":")))
