"""Which commands are due, given the answers so far."""

from collections.abc import Mapping

from nodetop.collect.kubernetes import commands
from nodetop.collect.kubernetes.documents import kept_objects
from nodetop.collect.kubernetes.listings import context_of
from nodetop.collect.kubernetes.shapes import Object, at
from nodetop.collect.record import Output, Query

# Nodes and pods come first, so that they are read at nearly the same instant.
_ALWAYS = (
    "nodes",
    "pods",
    "namespaces",
    "resourcequotas",
    "limitranges",
    "priorityclasses",
    "runtimeclasses",
    "resourceslices",
    "persistentvolumeclaims",
    "localqueues",
)
_WITH_KUEUE = ("workloads", "clusterqueues", "cohorts", "resourceflavors", "workloadpriorityclasses")
_WITH_SLICES = ("resourceclaims", "resourceclaimtemplates", "deviceclasses")
_OWN_IF_FORBIDDEN = (
    "pods",
    "namespaces",
    "resourcequotas",
    "limitranges",
    "resourceclaimtemplates",
    "persistentvolumeclaims",
    "localqueues",
    "workloads",
)


def _objects(output: Output) -> list[Object]:
    try:
        return kept_objects(output.stdout) if output.ok else []
    except ValueError:
        return []


def due(done: Mapping[str, Output]) -> list[Query]:
    if not done:
        return [*map(commands.listing, _ALWAYS), commands.CONTEXT, commands.WHOAMI]
    own = context_of(_objects(done["context"])).namespace
    queries = [
        commands.listing(question, own)
        for question in _OWN_IF_FORBIDDEN
        if commands.is_forbidden(done.get(question))
    ]
    if "deviceclasses" not in done and _objects(done["resourceslices"]):
        queries += map(commands.listing, _WITH_SLICES)
    local_queues = (output for question, output in done.items() if question.startswith("localqueues"))
    if "workloads" not in done and any(map(_objects, local_queues)):
        queries += map(commands.listing, _WITH_KUEUE)
    volume_claims = (
        output for question, output in done.items() if question.startswith("persistentvolumeclaims")
    )
    if "persistentvolumes" not in done and any(map(_objects, volume_claims)):
        queries.append(commands.listing("persistentvolumes"))
    namespaces = done["namespaces"]
    if "access" not in done and (namespaces.ok or commands.is_forbidden(namespaces)):
        others = [at(item, "metadata", "name") for item in _objects(namespaces)]
        queries.append(commands.access_review([own, *(name for name in others if name and name != own)]))
    return queries
