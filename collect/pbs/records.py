"""Full listings as named records of attributes, whether they were printed as text, JSON or XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from nodetop.collect.pbs import markup

Attributes = dict[str, str]

# Each finds a record's first line, and only where the first attribute follows.
HEADERS = {
    "jobs": r"Job Id: (\S+) *\n(?=\n?[ \t]+[\w.]+ =)",
    "queues": r"Queue:? (\S+) *\n(?=[ \t]+[\w.]+ =)",
    "server": r"Server:? (\S+) *\n(?=[ \t]+[\w.]+ =)",
    "reservations": r"(?:Resv ID|Name): +(\S+) *\n(?=[ \t]*Reserve_\w+ =)",
    "nodes": r"(?:Node )?([\w.\[\]-]+) *\n(?=[ \t]+(?:Mom|Host|state|ntype) = )",
    "resources": r"Resource (\S+) *\n(?=[ \t]+(?:type|flag) =)",
    "schedulers": r"Sched (\S+) *\n(?=[ \t]+[\w.]+ =)",
}
_ATTRIBUTE = re.compile(r"\n[ \t]*+([\w.-]++) = *+(.*\S)?")
_REPEATS_KEYS = ("queues", "server")
# Attributes that come late in a record. Saved text has lost its closing blank line, so it is
# taken as cut off when only its last record lacks one of these.
_CLOSERS = {
    "nodes": ("sharing", "ntype", "mom_service_port"),
    "queues": ("started",),
    "jobs": ("queue", "qtime", "Resource_List.nodect", "project"),
    "reservations": ("ctime",),
}
_SETTING = re.compile(r"^set (?:(queue|resource) (\S+)|server) ([\w.-]+) \+?= (.*)$", re.MULTILINE)


@dataclass
class Listing:
    records: dict[str, Attributes] = field(default_factory=dict)
    is_cut: bool = False  # Whether it stops before its end. The last record may then lack anything.
    server: str | None = None


def straightened(text: str) -> str:
    """Text without the margin and padding that copying it from a page or a terminal gave it."""
    text = text.lstrip("\n").replace("\xa0", " ")
    if text[: markup.HEAD].partition("\n")[0].endswith(" "):
        text = "\n".join(line.rstrip(" ") for line in text.split("\n"))
    margin = text[: len(text) - len(text.lstrip(" "))]
    return text[len(margin) :].replace("\n" + margin, "\n") if margin else text


def continuation(body: str) -> str:
    """A pattern for what starts a wrapped line: a tab, or the spaces that an editor made of it."""
    body = body.lstrip("\n")
    if body.startswith("\t"):
        return r"\t[ \t]+"
    indent = min(len(body) - len(body.lstrip(" ")), 40)
    return rf"(?:\t| {{{indent + 3},{indent + 4}}})"


def split(text: str, question: str) -> Iterator[tuple[str, str]]:
    """Each record's name and text. The text starts with a newline, as every pattern for it does:
    a pattern that starts with a plain character is searched for several times faster than `^`."""
    text = straightened(text)
    header = re.compile("\n" + HEADERS[question])
    name, start = None, 0
    if first := re.match(HEADERS[question], text):
        name, start = first[1], first.end() - 1
    for match in header.finditer(text, start):
        if name:
            yield name, text[start : match.start() + 1]
        name, start = match[1], match.end() - 1
    if name:
        yield name, text[start:]


def _read_text(text: str, question: str, is_verbatim: bool) -> Listing:
    records: dict[str, Attributes] = {}
    wrap = None
    # Names and most values repeat from record to record; sharing them saves most of the memory.
    seen: dict[str, str] = {}
    shared = seen.setdefault
    for record, body in split(text, question):
        wrap = wrap or re.compile("\n" + continuation(body))
        pairs = _ATTRIBUTE.findall(wrap.sub("", body))
        if question in _REPEATS_KEYS:
            records[record] = {}
            for name, value in pairs:
                markup.add(records[record], name, value)
        else:
            records[record] = {shared(name, name): shared(value, value) for name, value in pairs}
    if not records:
        return Listing()
    *others, last = records.values()
    if is_verbatim:
        return Listing(records, is_cut=not text.endswith("\n\n"))
    if question == "server":
        return Listing(records, is_cut="pbs_version" not in last)
    lacks = (name for name in _CLOSERS.get(question, ()) if name not in last)
    return Listing(records, is_cut=any(others and all(name in other for other in others) for name in lacks))


def read(text: str, question: str, *, is_verbatim: bool = False) -> Listing:
    """`is_verbatim` says that the text is as the command left it, ending in a blank line."""
    if markup.json_start(text) is not None:
        document, is_cut = markup.read_json(text)
        found = document.get(markup.JSON_KEYS.get(question, ""))
        records = found.items() if isinstance(found, dict) else ()
        server = document.get("pbs_server")
        return Listing(
            {name: markup.flat(record) for name, record in records if isinstance(record, dict)},
            is_cut,
            server if isinstance(server, str) else None,
        )
    if markup.is_xml(text):
        return Listing(*markup.read_xml(text, question))
    return _read_text(text, question, is_verbatim)


def read_configuration(text: str) -> dict[str, Listing]:
    """The queues, server and resources in `qmgr -c 'print server'`, by question."""
    listings = {"queues": Listing(), "server": Listing(), "resources": Listing()}
    for kind, owner, name, value in _SETTING.findall(text):
        attributes = listings[f"{kind}s" if kind else "server"].records.setdefault(owner, {})
        markup.add(attributes, name, value.strip().strip('"'))
    return listings
