"""The forms that the controller tries a job in. It starts as soon as any of them does."""

from collections.abc import Iterator
from itertools import islice

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import constraint, layout, switches
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.flags import MAGNET
from nodetop.collect.slurm.records import names

# In `native`: the features, or the licences, that this form asks for.
FEATURES, LICENSES = "_features", "_licenses"
MOST_FORMS = 64


def named_partitions(request: Request, settings: Settings) -> list[Row]:
    """Those that the job names, or else the default."""
    queues = settings.table("queues")
    return [
        row for row in queues if (row["queue"] in request.queues if request.queues else row["is_default"])
    ]


def _open_partition(name: str, settings: Settings) -> str:
    """A partition that takes no jobs passes them to its Alternate."""
    queues, seen = {row["queue"]: row for row in settings.table("queues")}, [name]
    while (queue := queues.get(seen[-1])) and queue["accepts_jobs"] is False:
        if queue["alternate"] in (None, *seen):
            return name
        seen.append(queue["alternate"])
    return seen[-1]


def _in_partitions(request: Request, settings: Settings) -> Request:
    queues = settings.table("queues")
    asked = request.queues
    if not asked and "all_partitions" in Config(settings).submit_plugins:
        asked = tuple(row["queue"] for row in queues if row["accepts_jobs"])
    if not asked and request.reservation:
        asked = tuple(
            row["queue"]
            for row in settings.table("reservations")
            if row["reservation"] == request.reservation and row["queue"]
        )
    if not any(row["alternate"] for row in queues):
        return replace(request, queues=asked)
    named = asked or tuple(row["queue"] for row in queues if row["is_default"])
    moved = {name: other for name in named if (other := _open_partition(name, settings)) != name}
    notes = [
        f"{name} takes no jobs, and passes them to its alternate {other}" for name, other in moved.items()
    ]
    reached = tuple(dict.fromkeys(moved.get(name, name) for name in named))
    return replace(request, queues=reached if moved else asked, notes=(*request.notes, *notes))


def _by_qos(request: Request, settings: Settings) -> Iterator[Request]:
    is_list = "," in (request.qos or "") and not Config(settings).is_before((24, 11))
    for qos in (is_list and names(request.qos)) or (request.qos,):
        yield replace(request, qos=qos)


def _by_reservation(request: Request, settings: Settings) -> Iterator[Request]:
    for name in names(request.reservation) or (None,):
        yield replace(request, reservation=name)
    for row in () if request.reservation else settings.table("reservations"):
        if row["is_magnetic"]:
            name = row["reservation"]
            yield replace(request, reservation=name, native=request.native | {MAGNET: name})


def _by_features(request: Request, settings: Settings) -> Iterator[Request]:
    """--prefer is tried in place of --constraint."""
    texts = constraint.choices(request.native.get("constraint", ""))
    texts += constraint.choices(request.native["prefer"]) if request.native.get("prefer") else []
    if len(texts) == 1:
        yield request
        return
    for text in texts:
        if (selector := constraint.read(text)) is not None or text is texts[0]:
            yield replace(request, selector=selector or (), native=request.native | {FEATURES: text})


def _by_licenses(request: Request, settings: Settings) -> Iterator[Request]:
    if "|" not in request.native.get("licenses", "") or Config(settings).is_before((25, 5)):
        yield request
        return
    for text in request.native["licenses"].split("|"):
        yield replace(request, native=request.native | {LICENSES: text})


def _by_tree(request: Request, settings: Settings) -> Iterator[Request]:
    queues = request.queues or [row["queue"] for row in settings.table("queues") if row["is_default"]]
    trees = switches.trees(queues, settings) if layout.spans_nodes(request) else []
    for hosts in trees:
        yield replace(request, native=request.native | {switches.TREE: hosts})
    if not trees:
        yield from switches.forms(request, list(queues), settings)


def _noting_implied_nodes(request: Request, settings: Settings) -> Request:
    named = () if request.nodes else named_partitions(request, settings)
    if not any(layout.implied_nodes(request, row, Config(settings)) for row in named):
        return request
    note = "this release of Slurm counts each task as a node against MaxNodes, unless --nodes is given"
    return replace(request, notes=(*request.notes, note))


def of(request: Request, settings: Settings) -> list[Request]:
    forms = [_noting_implied_nodes(_in_partitions(request, settings), settings)]
    for split in (_by_qos, _by_features, _by_licenses, _by_reservation, _by_tree):
        forms = list(islice((one for form in forms for one in split(form, settings)), MOST_FORMS))
    return forms
