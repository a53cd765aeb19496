"""What qconf shows: records of `key value` lines, the complex, and resource quota sets."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from nodetop.collect.sge.listing import whole_lines
from nodetop.collect.sge.values import assignments, names

Record = dict[str, str]

COMPLEX_HEADER = re.compile(r"^#name +shortcut +type +relop +requestable +consumable", re.MULTILINE)
QUOTA_START = re.compile(r"^\{\s*\n\s*name\s+(\S+)", re.MULTILINE)
_CONTINUATION = re.compile(r"\\\n[ \t]*")
_OVERRIDE = re.compile(r"\[([^=\[\]]+)=((?:[^\[\]]|\[[^\[\]]*\])*)\]")
_FILTER = re.compile(r"\b(name|users|projects|pes|queues|hosts) +(\{[^}]*\}|\S+(?:(?<=,) +\S+)*)")


class Kind(NamedTuple):
    """A kind of record: the key that starts one, and keys without which it is cut off or another kind."""

    first: str
    required: tuple[str, ...]


KINDS = {
    "queue": Kind("qname", ("slots", "qtype", "user_lists", "h_vmem")),
    "host": Kind("hostname", ("load_scaling", "complex_values", "xprojects")),
    "host_group": Kind("group_name", ("hostlist",)),
    "pe": Kind("pe_name", ("slots", "allocation_rule")),
    "calendar": Kind("calendar_name", ("year", "week")),
    "access_list": Kind("name", ("type", "entries")),
    "project": Kind("name", ("acl", "xacl")),
    "user": Kind("name", ("fshare", "default_project")),
    "scheduler": Kind("algorithm", ("schedule_interval", "max_reservation", "default_duration")),
    "cluster": Kind("execd_spool_dir", ("enforce_project", "max_u_jobs", "max_jobs")),
}


class Complex(NamedTuple):
    """One attribute. `consumable` is NO, YES (for each slot), JOB, HOST, or ? where `qconf -sc` is absent."""

    name: str
    shortcut: str
    type: str
    relation: str = "<="
    requestable: str = "YES"
    consumable: str = "NO"
    default: str = "0"


@dataclass
class Filter:
    """One dimension of a quota rule. Without `included` it matches all."""

    included: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    is_each: bool = False


@dataclass
class QuotaRule:
    name: str  # As qquota prints it: SET/NUMBER or SET/NAME.
    set_name: str
    rank: int
    is_enabled: bool
    filters: dict[str, Filter]
    amounts: dict[str, str]


def _unwrapped(text: str) -> list[str]:
    return whole_lines(_CONTINUATION.sub(" ", text))


def split_records(text: str, first: str) -> list[Record]:
    records: list[Record] = []
    for line in _unwrapped(text):
        words = line.split(None, 1)
        if words and words[0] == first:
            records.append({})
        if words and records:
            records[-1][words[0]] = words[1].strip() if len(words) > 1 else ""
    return records


def read_records(text: str, kind: str) -> list[Record]:
    first, required = KINDS[kind]
    records = split_records(text, first)
    if not records:
        raise ValueError(f"it shows no {first}")
    for record in records:
        if missing := [key for key in required if key not in record]:
            raise ValueError(f"{record[first]} has no {missing[0]} line")
    return records


def read_names(text: str) -> list[str]:
    """One name a line; a warning has spaces."""
    return [line for line in whole_lines(text) if line and not line.count(" ")]


def overrides(text: str) -> tuple[str, dict[str, str]]:
    """A queue's value, and those for single hosts and host groups: 16,[@big=64],[n1=8]."""
    if "[" not in text:
        return text, {}
    return _OVERRIDE.sub("", text).strip(", "), {key.strip(): value for key, value in _OVERRIDE.findall(text)}


def read_complexes(text: str) -> dict[str, Complex]:
    header = COMPLEX_HEADER.search(text)
    if not header:
        raise ValueError("it has no #name header")
    lines = [line.split() for line in whole_lines(text[header.start() :]) if not line.startswith("#")]
    complexes = {words[0]: Complex(*words[:7]) for words in lines if len(words) > 7}
    # The list is sorted, and no cell is without these.
    if not {"slots", "s_vmem"} <= complexes.keys():
        raise ValueError("its output is cut off")
    return complexes


def read_quota_sets(text: str) -> dict[str, list[QuotaRule]]:
    sets: dict[str, list[QuotaRule]] = {}
    name, is_enabled, is_open = "", True, False
    for line in _unwrapped(text):
        key, _, value = " ".join(line.split()).partition(" ")
        if key in ("{", "}"):
            name, is_enabled, is_open = "", True, key == "{"
        elif is_open and key == "name":
            name = value
            sets[name] = []
        elif is_open and key == "enabled":
            is_enabled = value.upper() in ("TRUE", "1")
        elif name and key == "limit":
            sets[name].append(_quota_rule(value, name, len(sets[name]) + 1, is_enabled))
        elif is_open and key not in ("", "description"):
            raise ValueError(f"{key[:40]!r} is no line of a quota set")
    if is_open or not sets:
        raise ValueError("its output is cut off")
    return sets


def _quota_rule(text: str, set_name: str, rank: int, is_enabled: bool) -> QuotaRule:
    scope, to, amounts = f" {text}".rpartition(" to ")
    if not to or not all("=" in item for item in names(amounts)):
        raise ValueError(f"rule {rank} of {set_name} does not end in `to NAME=VALUE`")
    parts = dict(_FILTER.findall(scope))
    name = f"{set_name}/{parts.pop('name', rank)}"
    filters = {}
    for dimension, members in parts.items():
        items = names(members.strip("{}"))
        filters[dimension] = Filter(
            [item for item in items if not item.startswith("!")],
            [item[1:] for item in items if item.startswith("!")],
            members.startswith("{"),
        )
    return QuotaRule(name, set_name, rank, is_enabled, filters, assignments(amounts))
