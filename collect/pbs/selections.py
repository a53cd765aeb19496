"""The three syntaxes that ask for room: `select=`, `nodes=`, and plain `ncpus=` and `mem=`."""

import re
from collections import Counter
from dataclasses import dataclass, field

from nodetop.collect import units
from nodetop.collect.pbs import shapes, values
from nodetop.collect.pbs.shapes import Shape
from nodetop.collect.pbs.site import Site
from nodetop.errors import UsageError

_GPU_MODES = ("shared", "default", "exclusive", "exclusive_process", "exclusive_thread", "reseterr")


@dataclass
class Selection:
    """The largest group of equal chunks, which is what gets fitted, and the text of the rest."""

    shape: Shape
    hosts: list[str] = field(default_factory=list)  # One for each chunk, or one for all.
    others: list[str] = field(default_factory=list)
    modes: list[str] = field(default_factory=list)  # Torque's GPU modes.


def _count(text: str, whole: str, example: str) -> int:
    count = units.count(text)
    if not count or count > shapes.MOST:
        raise UsageError(f"qsub cannot read {whole[:80]}; try {example}")
    return count


def _select_term(term: str, text: str) -> Shape:
    words = values.split(term, ":") or [""]
    example = "select=2:ncpus=8:mem=16gb"
    shape = Shape(1 if "=" in words[0] else _count(words.pop(0), f"select={text}", example))
    for name, _, value in (word.partition("=") for word in words):
        if not (value and re.fullmatch(r"[A-Za-z][\w.-]*", name)):
            raise UsageError(f"qsub cannot read select={text[:80]}; try {example}")
        shape.resources[name] = values.unquote(value)
    return shape


def _nodes_term(term: str, text: str, site: Site, modes: list[str]) -> Shape:
    first, *words = term.split(":")
    whole, example = f"nodes={text}", "nodes=2:ppn=8"
    shape = Shape(1, "scatter", {"ncpus": "1"})
    if first.isdigit() or not first:
        shape.count = _count(first, whole, example)
    elif "=" in first or first in site.offered:
        words.insert(0, first)
    else:
        shape.resources["host"] = first
    for name, equals, value in (word.partition("=") for word in words):
        if name == "ppn":
            shape.resources["ncpus"] = shape.resources["mpiprocs"] = str(_count(value, whole, example))
        elif not name:
            raise UsageError(f"qsub cannot read {whole[:80]}; try {example}")
        elif site.is_torque and name in _GPU_MODES:
            modes.append(name)
        else:
            shape.resources[site.gpu_resource if name == "gpus" else name] = value if equals else "True"
    return shape


def _cpus(shape: Shape) -> int:
    return shape.count * (units.count(shape.resources.get("ncpus")) or 1)


def _gather(terms: list[tuple[str, Shape]], site: Site) -> Selection:
    groups: dict[object, list[tuple[str, Shape]]] = {}
    per_host = Counter(shape.resources.get("host") for _, shape in terms)
    for text, shape in terms:
        for name, value in shape.resources.items():
            shapes.amount_of(name, value, site)
        host = shape.resources.get("host")
        # Chunks that each name a host of their own are equal but for that.
        rest = {name: value for name, value in shape.resources.items() if name != "host"}
        is_sole = host and shape.count == 1 and per_host[host] == 1
        groups.setdefault((frozenset(rest.items()), True if is_sole else host), []).append((text, shape))
    largest = max(groups.values(), key=lambda group: sum(_cpus(shape) for _, shape in group))
    resources = dict(largest[0][1].resources)
    resources.pop("host", None)
    hosts = (shape.resources.get("host") for _, shape in largest)
    return Selection(
        Shape(sum(shape.count for _, shape in largest), largest[0][1].arrangement, resources),
        hosts=list(dict.fromkeys(filter(None, hosts))),
        others=[text for group in groups.values() if group is not largest for text, _ in group],
    )


def read_select(text: str, site: Site) -> Selection:
    return _gather([(term, _select_term(term, text)) for term in values.split(text, "+") or [""]], site)


def read_chunks(text: str) -> list[Shape]:
    return [_select_term(term, text) for term in values.split(text, "+")]


def read_nodes(text: str, site: Site) -> Selection:
    modes: list[str] = []
    terms = [(term, _nodes_term(term, text, site, modes)) for term in text.partition("#")[0].split("+")]
    selection = _gather(terms, site)
    selection.modes = list(dict.fromkeys(modes))
    return selection


def read_plain(resources: dict[str, str], site: Site) -> Selection:
    """Host-level resources given without `select` make one chunk."""
    return _gather([("", Shape(1, "pack", resources))], site)
