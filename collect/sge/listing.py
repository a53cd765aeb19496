"""What qhost and qstat print, as records that do not depend on the layout."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

_VALUE_LINE = re.compile(r"\s+(?:Host Resource\(s\):\s+)?([ghq][lLcfF]):([^=\s]+)=(.*)")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_CHUNK = 2**16
_ROOT = re.compile(r"^[ \t]*<([A-Za-z_]\w*)", re.MULTILINE)
STAMP = r"[0-9]{2}/[0-9]{2}/[0-9]{4} [0-9]{2}:[0-9]{2}:[0-9]{2}"


class Value(NamedTuple):
    """`source` is two letters: global, host or queue; then load, consumable or fixed."""

    source: str
    text: str


@dataclass
class HostLine:
    name: str
    values: dict[str, Value] = field(default_factory=dict)
    is_silent: bool = False  # Its execd reports no load.


@dataclass
class Instance:
    queue: str
    host: str
    kinds: str = ""  # B for batch, I for interactive, P for parallel.
    used: int | None = None
    slots: int | None = None
    state: str | None = None  # None if no listing shows it.
    reason: str = ""
    values: dict[str, Value] = field(default_factory=dict)


@dataclass
class JobLine:
    """One job or array task on one queue instance, or waiting."""

    number: str
    tasks: str = ""
    name: str | None = None
    owner: str | None = None
    group: str | None = None
    project: str | None = None
    state: str = ""
    priority: float | None = None
    submitted_at: datetime | None = None  # Naive for local time.
    started_at: datetime | None = None
    instance: str = ""
    slots: int | None = None
    is_share: bool = True  # Whether `slots` counts this instance alone.
    role: str = ""  # MASTER or SLAVE where every parallel task has a line.
    requests: dict[str, str] | None = None  # None if the listing does not show them.
    pe: str | None = None
    pe_range: str | None = None
    granted: int | None = None
    queues: list[str] = field(default_factory=list)
    waits_for: list[str] = field(default_factory=list)
    reserves: bool = False
    messages: list[str] = field(default_factory=list)


@dataclass
class Listing:
    hosts: list[HostLine] = field(default_factory=list)
    instances: list[Instance] = field(default_factory=list)
    jobs: list[JobLine] = field(default_factory=list)
    has_values: bool = False  # Whether -F was given.


@lru_cache(maxsize=4096)
def named_value(name: str, source: str, text: str | None) -> tuple[str, Value]:
    """Most hosts repeat each other's values, and can share them."""
    return name, Value(source, text or "")


def value_line(line: str) -> tuple[str, Value] | None:
    match = _VALUE_LINE.fullmatch(line)
    return named_value(match[2], match[1], match[3].strip()) if match else None


def moment(text: str | None) -> datetime | None:
    """A time in any of the layouts of the Grid Engine family."""
    text = (text or "").strip()
    try:
        if text.isdigit():
            # Seconds, milliseconds (Univa) or microseconds (Open Cluster Scheduler).
            return datetime.fromtimestamp(int(text[:10]), UTC) if len(text) in (9, 10, 13, 16) else None
        if "/" in text:
            text = f"{text[6:10]}-{text[:2]}-{text[3:5]}{text[10:]}"
        when = datetime.strptime(text, "%a %b %d %H:%M:%S %Y") if text[:1].isalpha() else None
        when = when or datetime.fromisoformat(text)
    except ValueError:
        return None
    return when if 1970 < when.year < 3000 else None


def root_name(text: str) -> str | None:
    """The name of an XML document's root, which may stand below a warning."""
    match = _ROOT.search(text, 0, 4000)
    return match[1] if match else None


def _xml_ends(text: str, roots: tuple[str, ...]) -> Iterator[Element]:
    """Each element as it ends. Starting at the root leaves out any DTD, so no entity is ever expanded."""
    match = _ROOT.search(text, 0, 4000)
    if not match or match[1] not in roots:
        raise ValueError(f"no <{roots[0]}> in its output")
    parser: Any = ElementTree.XMLPullParser()
    start, end = match.start(), text.rfind(">") + 1
    try:
        while start < end:
            stop = text.find("\n", start + _CHUNK, end) + 1 or end
            # Job names reach the XML unescaped, some versions print empty tags, and qquota has a namespace.
            chunk = _NOT_XML.sub("", text[start:stop]).replace("<>", "").replace("</>", "")
            parser.feed(chunk.replace(' xmlns="', ' ns="'))
            yield from (element for _, element in parser.read_events())
            start = stop
        parser.close()
        yield from (element for _, element in parser.read_events())
    except ElementTree.ParseError as error:
        raise ValueError(f"its XML is cut off or malformed ({error})") from None


def xml_tree(text: str, *roots: str) -> Element:
    return deque(_xml_ends(text, roots), maxlen=1)[0]


def xml_records(text: str, root: str, *tags: str) -> Iterator[Element]:
    """The elements with these tags, each emptied once it is read: a large cell's tree would fill memory."""
    for element in _xml_ends(text, (root,)):
        if element.tag in tags:
            yield element
            element.clear()


def whole_lines(text: str) -> list[str]:
    if not text.endswith("\n"):
        raise ValueError("its output is cut off" if text else "it printed nothing")
    return text.split("\n")[:-1]
