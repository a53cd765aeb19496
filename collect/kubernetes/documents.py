"""Text as kubectl prints it: finding the objects in it, telling what they answer, and dropping secrets."""

import json
import re
from collections.abc import Iterator
from typing import Any

from nodetop.collect.kubernetes.commands import KINDS
from nodetop.collect.kubernetes.shapes import KEPT, Object, ShapeError, at, pick

# What stands in for an object with a field of the wrong type.
DAMAGE = "nodetop/damaged"
EMPTY = "empty"
MAX_YAML_VALUES = 2_000_000

_JSON_START = re.compile(r'^[ \t]*(?:\{\s*"|\[\s*\{)', re.MULTILINE)
_YAML_START = re.compile(r"^(?:apiVersion|kind|metadata|spec):", re.MULTILINE)
_MARK = re.compile(r'"(?:apiVersion|metadata)"\s*:|^apiVersion: ', re.MULTILINE)
_KIND = re.compile(rf'"kind"\s*:\s*"({"|".join(KEPT)})(?:List)?"')
_QUESTIONS = {kind.name: question for question, kind in KINDS.items()}
_SPACE = re.compile(r"\s*")
_HEAD = 4000


def _count_values(node: Any, left: int) -> int:
    """What is left of the budget once every alias below a YAML node is expanded."""
    waiting = [node]
    while waiting:
        value = waiting.pop().value
        if isinstance(value, list):
            left -= len(value)
            if left < 0:
                raise ValueError("it holds too many values once its aliases are expanded")
            for item in value:
                waiting += item if isinstance(item, tuple) else [item]
    return left


def _yaml_documents(text: str, most: int) -> Iterator[Any]:
    import yaml

    try:
        loader = yaml.SafeLoader(text)
        while loader.check_node():
            node = loader.get_node()
            most = _count_values(node, most)
            # Through JSON, so that dates become text and aliases become copies.
            yield json.loads(json.dumps(loader.construct_document(node), default=str))
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise ValueError(f"{line}{error.problem}") from None
    except (yaml.YAMLError, TypeError, LookupError, AttributeError) as error:
        raise ValueError(str(error).partition("\n")[0]) from None


def _json_documents(text: str, position: int) -> Iterator[Any]:
    decoder = json.JSONDecoder()
    while True:
        document, position = decoder.raw_decode(text, position)
        yield document
        position = match.end() if (match := _SPACE.match(text, position)) else position
        if text[position : position + 1] not in ("{", "["):
            return


def documents(text: str, most_values: int = MAX_YAML_VALUES) -> list[Any]:
    """Each JSON or YAML document, skipping any warnings above. Raises ValueError."""
    as_json, as_yaml = _JSON_START.search(text[:_HEAD]), _YAML_START.search(text[:_HEAD])
    try:
        if as_json and not (as_yaml and as_yaml.start() < as_json.start()):
            return list(_json_documents(text, as_json.end() - len(as_json[0].lstrip())))
        is_warned = as_yaml and re.match(r"Warning:|[EWI][0-9]{4} ", text)
        found = _yaml_documents(text[as_yaml.start() :] if as_yaml and is_warned else text, most_values)
        return [document for document in found if document is not None]
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _guess_kind(item: Object) -> str:
    """The API leaves the kind out of a list's items, which people then save on their own."""
    spec, status = item.get("spec"), item.get("status")
    if isinstance(spec, dict) and isinstance(status, dict):
        return "Pod" if "containers" in spec else "Node" if "allocatable" in status else ""
    return ""


def flatten(found: list[Any]) -> list[Object]:
    """The objects in some documents, out of their lists and each with its kind. Raises ValueError."""
    objects = []
    for document in found:
        items, kind = document if isinstance(document, list) else [document], ""
        if isinstance(document, dict) and "items" in document:
            # kubectl prints the version above the items and the kind below. Client libraries print neither.
            unsaid = "" if "apiVersion" in document else "List"
            items, kind = document["items"] or [], str(document.get("kind") or unsaid)
            if not kind.endswith("List") or not isinstance(items, list):
                raise ValueError("the list is cut short")
            if isinstance(document.get("metadata"), dict) and document["metadata"].get("continue"):
                raise ValueError("this is only the first page of the list")
        for item in items:
            if not isinstance(item, dict):
                raise ValueError("it is not a Kubernetes object")
            item["kind"] = str(item.get("kind") or kind.removesuffix("List") or _guess_kind(item))
            objects.append(item)
    return objects


def _kept(item: Object) -> Object:
    kind = item["kind"]
    try:
        if DAMAGE in item:
            return {"kind": kind, DAMAGE: str(item[DAMAGE])}
        picked: Object = {"kind": kind, **pick(item, KEPT[kind])}
        if "metadata" in KEPT[kind] and not at(picked, "metadata", "name"):
            return {"kind": kind, DAMAGE: "it has no name"}
        if kind == "Pod" and not at(picked, "spec", "containers"):
            return {"kind": kind, DAMAGE: "it has no containers"}
        return picked
    except ShapeError as error:
        return {"kind": kind, DAMAGE: str(error)}


def kept_objects(text: str) -> list[Object]:
    """The objects of the kinds that we read, with only the fields that we read. Raises ValueError."""
    found = documents(text)
    if not found:
        raise ValueError("it printed nothing")
    objects = flatten(found)
    if not all(item["kind"] for item in objects):
        raise ValueError("it holds an object of no kind")
    kept = [_kept(item) for item in objects if item["kind"] in KEPT]
    if objects and not kept:
        raise ValueError(f"it holds a {objects[0]['kind'][:40]}, which is not what was asked for")
    return kept


def redact(text: str) -> str:
    if not text.strip():
        return text
    listing = {"apiVersion": "v1", "kind": "List", "items": kept_objects(text)}
    return json.dumps(listing, separators=(",", ":")) + "\n"


def _is_stored(item: Object) -> bool:
    """False for a manifest, and for the pod that a dry run returns: neither is in the cluster."""
    if item["kind"] != "Pod":
        return True
    metadata, status = item.get("metadata"), item.get("status")
    if not (isinstance(metadata, dict) and isinstance(status, dict) and status):
        return False
    return "resourceVersion" in metadata or "uid" not in metadata or status.get("phase") != "Pending"


def _question(kind: str, items: list[Object], is_list: bool) -> str:
    question = _QUESTIONS[kind]
    names = [item["metadata"] for item in items if isinstance(item.get("metadata"), dict)]
    spaces = {str(name.get("namespace")) for name in names}
    if "metadata" not in KEPT[kind] or not names:
        return question
    if not is_list:
        return f"{question}:" + "/".join(
            str(names[0][key]) for key in ("namespace", "name") if key in names[0]
        )
    return f"{question}:{spaces.pop()}" if KINDS[question].is_namespaced and len(spaces) == 1 else question


def recognise(text: str) -> str | None:
    """`pods` for a list, `pods:NAMESPACE` for one namespace's, `pods:NAMESPACE/NAME` for one object.

    A list of several kinds joins their questions with `+`.
    """
    if not _MARK.search(text[:_HEAD]):
        return None
    try:
        found = documents(text)
        objects = flatten(found)
    except ValueError:
        kind = _KIND.search(text[:_HEAD])
        return _QUESTIONS[kind[1]] if kind else None
    is_list = not (len(found) == 1 and len(objects) == 1 and found[0] is objects[0])
    if not objects:
        return EMPTY if found else None
    by_kind: dict[str, list[Object]] = {}
    for item in objects:
        if item["kind"] in KEPT and _is_stored(item):
            by_kind.setdefault(item["kind"], []).append(item)
    return "+".join(_question(kind, items, is_list) for kind, items in sorted(by_kind.items())) or None
