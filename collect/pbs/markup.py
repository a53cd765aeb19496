"""PBS's JSON and Torque's XML. Both are often invalid, so neither is left to a strict reader alone."""

import json
import re
from typing import Any

JSON_KEYS = {"nodes": "nodes", "queues": "Queue", "server": "Server", "jobs": "Jobs"}
XML_TAGS = {"nodes": ("Node", "name"), "jobs": ("Job", "Job_Id")}
HEAD = 8192  # How far into a text its start is looked for, past any warnings.
_JSON_START = re.compile(r'^ *(\{)\s*"(?:timestamp|pbs_version|pbs_server|nodes|Queue|Server|Jobs)"', re.M)
_XML_START = re.compile(r"^ *(?:<\?xml[^>]*>\s*)?<Data>", re.MULTILINE)
_TEXT_START = re.compile(r"^ *Job Id: ", re.MULTILINE)
_MEMBER = re.compile(r'([ \t]+)"([^"]*)":[ \t]*(.*)')
_TAG = re.compile(r"<(/?)([\w.]+)>")


def add(attributes: dict[str, str], name: str, value: str) -> None:
    """A limit repeats its key for each entry; they are joined as newer versions print them."""
    attributes[name] = f"{attributes[name]},{value}" if name in attributes else value


def _start(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    # A job's environment, printed raw in a text listing, can hold JSON or XML of its own.
    match = pattern.search(text, 0, HEAD)
    return match if match and not _TEXT_START.search(text, 0, match.start()) else None


def json_start(text: str) -> int | None:
    match = _start(_JSON_START, text)
    return match.start(1) if match else None


def is_xml(text: str) -> bool:
    return _start(_XML_START, text) is not None


def _put(members: dict[str, Any], name: str, value: Any) -> None:
    if isinstance(value, str) and isinstance(members.get(name), str):
        add(members, name, value)
    else:
        members[name] = value


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members = {}
        for name, value in pairs:
            _put(members, name, value)
    return members


# Numbers stay text, since a job named 1e5 or 007 is printed as one.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_members, parse_int=str, parse_float=str, parse_constant=str, strict=False
)


def _scalar(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        return text.removeprefix('"').removesuffix('"')


def _read_by_indent(text: str) -> dict[str, Any]:
    """PBS prints one member a line, so the indentation gives the structure when the quoting is broken."""
    document: dict[str, Any] = {}
    open_objects = [(0, document)]
    open_list: list[Any] | None = None
    for line in text.split("\n"):
        match = _MEMBER.match(line)
        if not match:
            if open_list is not None and line.lstrip().startswith('"'):
                open_list.append(_scalar(line.strip().removesuffix(",")))
            continue
        indent, name, value = len(match[1]), match[2], match[3].rstrip().removesuffix(",")
        while indent <= open_objects[-1][0]:
            open_objects.pop()
        members, open_list = open_objects[-1][1], None
        if value == "{":
            members[name] = {}
            open_objects.append((indent, members[name]))
        elif value == "[":
            members[name] = open_list = []
        else:
            _put(members, name, _scalar(value))
    return document


def read_json(text: str) -> tuple[dict[str, Any], bool]:
    """The document, and whether it is cut off."""
    text = text[json_start(text) :]
    try:
        return _DECODER.raw_decode(text)[0], False
    except (ValueError, RecursionError):
        document = _read_by_indent(text)
    if not document:
        raise ValueError("its JSON is invalid")
    return document, not text.rstrip().endswith("\n}")


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(item for item in value if isinstance(item, str))
    return "" if value is None or isinstance(value, dict) else str(value).strip()


def flat(record: dict[str, Any]) -> dict[str, str]:
    """A JSON record with the attribute names of the text form."""
    attributes = {}
    for name, value in record.items():
        if isinstance(value, dict):
            attributes.update({f"{name}.{key}": _text(inner) for key, inner in value.items()})
        else:
            attributes[name] = _text(value)
    return attributes


def _elements(text: str, depth: int = 0) -> dict[str, str]:
    from html import unescape

    attributes = {}
    position = 0
    while tag := _TAG.search(text, position):
        name = tag[2]
        end = tag.end() if tag[1] else text.find(f"</{name}>", tag.end())
        if end < 0:
            break
        inner, position = text[tag.end() : end].strip(), end if tag[1] else end + len(name) + 3
        if depth == 0 and inner.startswith("<"):
            attributes.update({f"{name}.{key}": value for key, value in _elements(inner, 1).items()})
        elif not tag[1]:
            attributes[name] = unescape(inner)
    return attributes


def read_xml(text: str, question: str) -> tuple[dict[str, dict[str, str]], bool]:
    """The records, and whether the document is cut off."""
    if question not in XML_TAGS:
        return {}, False
    tag, key = XML_TAGS[question]
    records = (_elements(part) for part in text.split(f"<{tag}>")[1:])
    return {record.pop(key): record for record in records if record.get(key)}, "</Data>" not in text[-HEAD:]
