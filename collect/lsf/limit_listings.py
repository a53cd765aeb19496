"""Parsers for resource allocation limits: their sections (bresources) and their usage (blimits)."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from nodetop.collect.lsf import columns
from nodetop.collect.lsf.columns import Flaws
from nodetop.collect.lsf.groups import bare

# Each consumer's two keywords: pooled, and counted for each member.
CONSUMERS = {
    "USERS": "PER_USER",
    "QUEUES": "PER_QUEUE",
    "HOSTS": "PER_HOST",
    "PROJECTS": "PER_PROJECT",
    "APPS": "PER_APP",
    "LIC_PROJECTS": "PER_LIC_PROJECT",
}
_POOLED = {each: pooled for pooled, each in CONSUMERS.items()}
_BUILT_IN = ("SLOTS", "SLOTS_PER_PROCESSOR", "MEM", "TMP", "SWP", "JOBS")
_SECTION = re.compile(
    r"^[ \t]*Begin +Limit[ \t]*\n(.*?)(^[ \t]*End +Limit|\Z)", re.MULTILINE | re.DOTALL | re.IGNORECASE
)
_CELL = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\S+")
_PAIR = re.compile(r"\[\s*([\w.-]+)\s*[,\s]\s*([^\s\]]+)\s*\]")
_WRAPPED = re.compile(r"(PER|SHARED)?\((.*)\)")
_USAGE = re.compile(r"-|(?:-|[0-9][\w.+]*)/[0-9][\w.%+]*")


@dataclass
class Section:
    name: str
    consumers: dict[str, list[str]] = field(default_factory=dict)  # By the pooled keyword.
    each: set[str] = field(default_factory=set)  # The consumers that are counted for each member.
    amounts: dict[str, str] = field(default_factory=dict)  # By SLOTS, MEM and so on, or a site's own name.


@dataclass
class UsageLine:
    name: str
    consumers: list[str]  # The columns that `cells` are under.
    cells: str
    amounts: dict[str, tuple[str, str]]  # Used, and the limit.

    def split(self, section: Section | None) -> dict[str, list[str]] | None:
        """The words under each consumer. A list may overflow, leaving one space before the next column."""
        text = re.sub(r"\b(?:PER|SHARED)\(|[()]", "", self.cells)
        padded = [cell.split() for cell in re.split(r"\s{2,}", text)]
        for cells in ([[word] for word in text.split()], self._as_configured(text.split(), section), padded):
            if len(cells) == len(self.consumers):
                return dict(zip(self.consumers, cells, strict=True))
        lists = [at for at, cell in enumerate(padded) if len(cell) > 1 and not cell[-1].startswith("~")]
        if len(lists) != 1 or len(padded) != len(self.consumers) - 1:
            return None
        (at,) = lists
        padded[at : at + 1] = [padded[at][:-1], padded[at][-1:]]
        return dict(zip(self.consumers, padded, strict=True))

    def _as_configured(self, words: list[str], section: Section | None) -> list[list[str]]:
        """The words parted where the section's own lists end; empty if they do not fit it."""
        if section is None:
            return []
        cells = []
        for position, consumer in enumerate(self.consumers):
            listed = (
                set() if consumer in section.each else set(map(bare, section.consumers.get(consumer, ())))
            )
            taken = words[:1]
            for word in words[1 : len(words) - (len(self.consumers) - position - 1)]:
                if word in taken or bare(word) not in listed:
                    break
                taken.append(word)
            cells.append(taken)
            words = words[len(taken) :]
        return cells if all(cells) and not words else []


def _section(values: dict[str, str], unnamed: Iterator[int]) -> Section:
    name = values.get("NAME", "")
    section = Section(name if name.strip("()-") else f"NONAME{next(unnamed):03d}")
    for key, value in values.items():
        wrapped = _WRAPPED.fullmatch(value)
        inner = (wrapped[2] if wrapped else value).strip()
        is_blank = inner in ("", "-")
        if key in CONSUMERS or key in _POOLED:
            consumer = _POOLED.get(key, key)
            # A blank under PER_HOST means each host, unless the same row fills HOSTS.
            if not is_blank or (key in _POOLED and consumer not in values):
                section.consumers[consumer] = ["all"] if is_blank else re.sub("[()]", " ", inner).split()
                if key in _POOLED or (wrapped and wrapped[1] == "PER"):
                    section.each.add(consumer)
        elif key in ("RESOURCE", "RESOURCES", "LICENSE"):
            section.amounts |= {
                n.upper() if n.upper() in _BUILT_IN else n: v for n, v in _PAIR.findall(inner)
            }
        elif key in _BUILT_IN and not is_blank:
            section.amounts[key] = inner
    return section


def parse_sections(text: str, flaws: Flaws) -> list[Section]:
    """Both forms of a Limit section: KEY = value lines, or a table with one limit a row."""
    found: list[dict[str, str]] = []
    for body, end in _SECTION.findall(re.sub(r"[ \t]*#.*", "", text).replace("\\\n", " ")):
        lines = [line.strip() for line in body.splitlines() if line.strip()]
        if not end or not lines:
            flaws.append("a Limit section is incomplete")
        elif "=" in lines[0]:
            pairs = re.findall(r"^\s*(\w+)\s*=(.*(?:\n(?!\s*\w+\s*=).*)*)", body, re.MULTILINE)
            found.append({key.upper(): " ".join(value.split()) for key, value in pairs})
        else:
            names = lines[0].upper().split()
            rows = [_CELL.findall(line) for line in lines[1:]]
            flaws += ["a row of a Limit section is incomplete" for cells in rows if len(cells) != len(names)]
            found += [dict(zip(names, cells, strict=True)) for cells in rows if len(cells) == len(names)]
    if not found and not re.search(r"^\s*End +\w", text, re.MULTILINE):
        raise ValueError("it has no whole Limit section")
    unnamed = count(0)
    return [_section(values, unnamed) for values in found]


def parse_usage(text: str, flaws: Flaws) -> list[UsageLine]:
    found = []
    consumers: list[str] = []
    resources: list[str] = []
    parting = None
    for line in text.splitlines():
        names, delimiter = columns.header(line)
        if names[:1] == ["NAME"]:
            printed = [word.strip() for word in line.split(delimiter)]
            consumers = [name for name in names if name in CONSUMERS]
            resources = [
                n if n in _BUILT_IN else p
                for n, p in zip(names[1:], printed[1:], strict=True)
                if n not in CONSUMERS
            ]
            parting = delimiter
        elif resources and line.strip() and not line.rstrip().endswith(":"):
            head, *cells = (
                (line.replace(parting, "  ") if parting else line).strip().rsplit(None, len(resources))
            )
            name, _, rest = head.partition(" ")
            if (
                len(cells) != len(resources)
                or not all(map(_USAGE.fullmatch, cells))
                or len(rest.split()) < len(consumers)
            ):
                flaws.append(f"the line for {name[:40]} could not be read")
                continue
            pairs = ((resource, cell.partition("/")) for resource, cell in zip(resources, cells, strict=True))
            found.append(
                UsageLine(name, consumers, rest.strip(), {r: (c[0], c[2]) for r, c in pairs if c[2]})
            )
    if not found:
        raise ValueError("it lists no limit")
    return found
