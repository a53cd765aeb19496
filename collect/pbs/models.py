"""qsub cannot exclude hosts, so a job that needs a capable GPU must name a model."""

from collections import defaultdict
from dataclasses import replace

from nodetop.collect.pbs.site import Site
from nodetop.collect.request import Clause, Request
from nodetop.collect.rows import Rows


def model_labels(rows: Rows, site: Site) -> list[str]:
    """A label for each model, on all of its nodes and on no other GPU node; else none at all."""
    labels = {node["node"]: set(node["labels"]) for node in rows.tables["nodes"]}
    by_model: dict[str, list[set[str]]] = defaultdict(list)
    for cards in rows.tables["accelerators"]:
        by_model[next(iter(cards["hints"]), "")].append(labels[cards["node"]])
    anywhere = {model: set[str]().union(*nodes) for model, nodes in by_model.items()}
    found = []
    for model, nodes in sorted(by_model.items()):
        elsewhere = set[str]().union(*(seen for other, seen in anywhere.items() if other != model))
        own = sorted(set.intersection(*nodes) - elsewhere)
        own = own if site.is_torque else [label for label in own if model and model in label.split("=")]
        if not own:
            return []
        found.append(own[0])
    return found if len(found) > 1 else []


def spellings(request: Request, site: Site) -> list[Request]:
    if not (request.needs or request.accelerator_memory_bytes) or not site.model_labels:
        return [request]
    clauses = request.selector[0] if request.selector else ()
    if any(label in site.model_labels for clause in clauses for label in clause.any_of):
        return [request]
    return [replace(request, selector=((*clauses, Clause((label,))),)) for label in site.model_labels]
