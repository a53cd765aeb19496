"""qquota: the usage that counts against each quota rule."""

import re
from typing import NamedTuple

from nodetop.collect.sge.listing import root_name, whole_lines, xml_tree
from nodetop.collect.sge.values import finite

HEADER = re.compile(r"^resource quota rule +limit +filter", re.MULTILINE)
_LINE = re.compile(r"(\S+) +([^\s=]+)=(?:([^\s/]+)/)?(\S+) *(.*)")
_DIMENSIONS = ("users", "projects", "pes", "queues", "hosts")


class Usage(NamedTuple):
    rule: str  # The text layout cuts it to 18 characters.
    resource: str
    used: float | None
    amount: str
    members: dict[str, str]  # By dimension, as the filter is written.


def read(text: str) -> list[Usage]:
    if root_name(text):
        return _read_xml(text)
    header = HEADER.search(text)
    if not header:
        raise ValueError("it has no header")
    usages = []
    for line in whole_lines(text[header.start() :])[1:]:
        if match := _LINE.fullmatch(line):
            words = match[5].split()
            members = dict(zip(words[::2], words[1::2], strict=False))
            usages.append(Usage(match[1], match[2], finite(match[3]), match[4], members))
    return usages


def _read_xml(text: str) -> list[Usage]:
    usages = []
    for rule in xml_tree(text, "qquota_result").iter("qquota_rule"):
        members = {}
        for dimension in _DIMENSIONS:
            items = [element.text or "" for element in rule.iterfind(dimension)]
            items += [f"!{element.text}" for element in rule.iterfind(f"x{dimension}")]
            if items:
                members[dimension] = ",".join(items)
        for limit in rule.iterfind("limit"):
            name, used = limit.get("resource", ""), finite(limit.get("value"))
            usages.append(Usage(rule.get("name", ""), name, used, limit.get("limit", ""), members))
    return usages
