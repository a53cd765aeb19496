"""The spellings of one request, of which the best is the answer."""

from collections import defaultdict
from dataclasses import replace

from nodetop.collect.backend import Settings
from nodetop.collect.pbs.eligibility import CHOICE, set_keys
from nodetop.collect.pbs.site import site_of
from nodetop.collect.pbs.unequal import READING, READINGS
from nodetop.collect.request import Clause, Request

_SETS_TRIED = 4


def _model_labels(settings: Settings) -> list[str]:
    """A label for each GPU model, on all of its nodes and on no other GPU node; else none at all."""
    labels = {node["node"]: set(node["labels"]) for node in settings.table("nodes")}
    by_model: dict[str, list[set[str]]] = defaultdict(list)
    for cards in settings.table("accelerators"):
        by_model[next(iter(cards["hints"]), "")].append(labels[cards["node"]])
    anywhere = {model: set[str]().union(*nodes) for model, nodes in by_model.items()}
    found = []
    for model, nodes in sorted(by_model.items()):
        elsewhere = set[str]().union(*(seen for other, seen in anywhere.items() if other != model))
        own = sorted(set.intersection(*nodes) - elsewhere)
        if not site_of(settings).is_torque:
            own = [label for label in own if model and model in label.split("=")]
        if not own:
            return []
        found.append(own[0])
    return found if len(found) > 1 else []


def _by_gpu_model(request: Request, settings: Settings) -> list[Request]:
    """qsub cannot exclude hosts, so a job that needs a capable GPU must name a model."""
    is_choosy = request.needs or request.accelerator_memory_bytes or request.accelerator_models
    models = settings.once(_model_labels) if is_choosy else []
    clauses = request.selector[0] if request.selector else ()
    if not models or any(label in models for clause in clauses for label in clause.any_of):
        return [request]
    return [replace(request, selector=((*clauses, Clause((label,))),)) for label in models]


def _may_need_a_set(request: Request, settings: Settings) -> bool:
    site, place = site_of(settings), request.native.get("place", "")
    is_direct = request.queues and not any(map(site.is_route, request.queues))
    return any(
        set_keys(place or site.defaults(queue).get("place", ""), queue, site)
        for queue in (request.queues if is_direct else site.queues)
    )


def spellings(request: Request, settings: Settings) -> list[Request]:
    """One for each GPU model, reading of unequal chunks and placement set that is worth trying."""
    notes = [{name: note for name, note in request.native.items() if name not in (READING, CHOICE)}]
    is_unequal = "other_chunks" in request.native
    if is_unequal:
        notes = [notes[0] | {READING: reading} for reading in READINGS]
    is_one_chunk = (request.tasks or request.nodes or 1) == 1 and not is_unequal
    if not is_one_chunk and _may_need_a_set(request, settings):
        whole = notes[READINGS.index("rounded up") if is_unequal else 0]
        notes += [whole | {CHOICE: str(choice)} for choice in range(1, _SETS_TRIED)]
    return [replace(one, native=native) for one in _by_gpu_model(request, settings) for native in notes]
