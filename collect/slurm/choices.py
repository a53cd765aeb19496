"""The forms that the controller tries a job in. It starts as soon as any of them does."""

from collections.abc import Iterator
from itertools import islice

from nodetop.collect.backend import Settings
from nodetop.collect.copying import replace
from nodetop.collect.record import Row
from nodetop.collect.request import Request
from nodetop.collect.slurm import blocks, constraint, layout, switches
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


def in_partitions(request: Request, settings: Settings) -> Request:
    """With those that a plugin, a reservation or an Alternate gives it."""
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


def _as_try(request: Request, earlier: int, tries: int) -> Request:
    """As one of several entries that the job has in the queue, each of which counts towards backfill's depth."""
    return replace(
        request, tries=request.tries * tries, earlier_tries=request.earlier_tries * tries + earlier
    )


def _by_qos(request: Request, settings: Settings) -> Iterator[Request]:
    is_list = "," in (request.qos or "") and not Config(settings).is_before((24, 11))
    listed = (is_list and names(request.qos)) or (request.qos,)
    for qos in listed:
        yield _as_try(replace(request, qos=qos), len(listed) - 1, len(listed))  # Any may be the last.


def _by_reservation(request: Request, settings: Settings) -> Iterator[Request]:
    listed = names(request.reservation) or (None,)
    for name in listed:
        yield _as_try(replace(request, reservation=name), len(listed) - 1, len(listed))
    for row in () if request.reservation else settings.table("reservations"):
        if row["is_magnetic"]:
            name = row["reservation"]
            yield replace(request, reservation=name, native=request.native | {MAGNET: name})


def _with_features(request: Request, texts: list[str], *, is_needed: bool) -> list[Request]:
    """One form for each choice that can be read; if `is_needed`, for the first in any case."""
    return [
        replace(request, selector=selector or (), native=request.native | {FEATURES: text})
        for text in texts
        if (selector := constraint.read(text)) is not None or (is_needed and text is texts[0])
    ]


def _by_features(request: Request, settings: Settings) -> list[Request]:
    """--prefer is tried first, in place of --constraint."""
    config, needed = Config(settings), request.native.get("constraint", "")
    texts = constraint.choices(needed)
    if "[(" in needed and config.is_before((23, 2, 1)):  # Slurm misread parentheses there.
        request = request.doubting("--constraint")
    if not request.native.get("prefer"):
        return [request] if texts == [needed] else _with_features(request, texts, is_needed=True)
    is_checked = config.parameter("SchedulerParameters", "ignore_prefer_validation") is None
    first = replace(_as_try(request, 0, 2), must_fit=is_checked)
    preferred = _with_features(first, constraint.choices(request.native["prefer"]), is_needed=False)
    # The first try stops the main scheduler in its partition, and had an array passed over in backfill too.
    stops_main = config.is_before((26, 5)) and (config.has_backfill or config.is_multifactor)
    is_array_held = "array" in request.native and config.is_before((23, 2, 3))
    if preferred and (is_array_held or (stops_main and not config.has_backfill)):
        note = "here Slurm never goes on from the nodes of --prefer to others, so it acts as a constraint"
        return [replace(form, notes=(*form.notes, note)) for form in preferred]
    other = replace(_as_try(request, 1, 2), needs_backfill=stops_main)
    return _with_features(other, texts, is_needed=True) + preferred


def _by_licenses(request: Request, settings: Settings) -> Iterator[Request]:
    if "|" not in request.native.get("licenses", "") or Config(settings).is_before((25, 5)):
        yield request
        return
    for text in request.native["licenses"].split("|"):
        yield replace(request, native=request.native | {LICENSES: text})


def _by_tree(request: Request, settings: Settings) -> Iterator[Request]:
    queues = request.queues or [row["queue"] for row in settings.table("queues") if row["is_default"]]
    spans = layout.spans_nodes(request, *named_partitions(request, settings))
    trees = switches.trees(queues, settings) if spans else []
    for hosts in trees:
        yield replace(request, native=request.native | {switches.TREE: hosts})
    if not trees:
        yield from switches.forms(request, list(queues), settings)


def _by_blocks(request: Request, settings: Settings) -> list[Request]:
    partitions = named_partitions(request, settings)
    spans = layout.spans_nodes(request, *partitions) or any(layout.read(request, Config(settings))[:2])
    return blocks.forms(request, partitions, settings) if spans else [request]


def _noting_implied_nodes(request: Request, settings: Settings) -> Request:
    named = () if request.nodes else named_partitions(request, settings)
    if not any(layout.implied_nodes(request, row, settings) for row in named):
        return request
    cause = "--spread-job" if "spread-job" in request.native else "this release of Slurm"
    note = f"{cause} counts each task as a node against MaxNodes, unless --nodes is given"
    return replace(request, notes=(*request.notes, note))


def of(request: Request, settings: Settings) -> list[Request]:
    # It may be a form already.
    request = replace(request, tries=1, earlier_tries=0, needs_backfill=False, must_fit=False)
    forms = [_noting_implied_nodes(in_partitions(request, settings), settings)]
    for split in (_by_qos, _by_features, _by_licenses, _by_reservation, _by_tree, _by_blocks):
        forms = list(islice((one for form in forms for one in split(form, settings)), MOST_FORMS))
    return forms
