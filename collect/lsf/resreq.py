"""Resource requirement strings: `select[...] rusage[...] span[...]`."""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any

from nodetop.collect.lsf.columns import number
from nodetop.collect.request import Clause
from nodetop.collect.units import count, size

Selector = tuple[tuple[Clause, ...], ...]

SIZES = {"mem": "memory_bytes", "swp": "swap_bytes", "tmp": "tmp_bytes"}
GPU_RESOURCES = ("ngpus_physical", "ngpus_excl_p", "ngpus_excl_t", "ngpus_shared", "ngpus")
RISING_LOADS = ("r15s", "r1m", "r15m", "ut", "pg", "io", "ls")
FALLING_LOADS = ("it", "tmp", "swp", "mem")
COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}
ANY_HOST: Selector = ((),)
_ALIASES = {"swap": "swp", "cpu": "r1m", "idle": "it", "login": "ls"}
KEYWORDS = (*_ALIASES, "defined", "any", "local")  # In a select section, beside the names of resources.
_SECTION = re.compile(r"\b(select|rusage|span|order|same|cu|affinity)\s*\[([^\[\]]*)\]")
_COMPARISON = re.compile(r"""(\w+)\s*(==|!=|>=|<=|=|>|<)\s*["']?([\w.%-]+)["']?""")
_RESERVATION = re.compile(r"(\w+)\s*=\s*([\w.]+)(?:/(job|host|task))?")
_MAX_LENGTH = 200_000
_MAX_TERMS = 64
_MAX_DEPTH = 30


class UnmodelledError(Exception):
    """A condition that the listings cannot settle."""


@dataclass(frozen=True)
class ResReq:
    select: tuple[str, ...] = ()  # Conditions that must all hold.
    rusage: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # The amount, and its method or "".
    span: str = ""
    others: tuple[str, ...] = ()  # Whole sections, as written.
    opaque: tuple[str, ...] = ()  # Compound and alternative requirements, as written.

    @property
    def gpu_resource(self) -> str | None:
        """The name under which it reserves GPUs, if it does."""
        return next((name for name in GPU_RESOURCES if name in self.rusage), None)

    def merged(self, later: "ResReq") -> "ResReq":
        return ResReq(
            self.select + later.select,
            {**self.rusage, **later.rusage},
            later.span or self.span,
            self.others + later.others,
            self.opaque + later.opaque,
        )


def _split(text: str, sign: str) -> list[str]:
    """The parts between a sign, outside any parentheses."""
    parts, depth, start = [], 0, 0
    for match in re.finditer(rf"[()]|{re.escape(sign)}", text):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if depth < 0 or depth > _MAX_DEPTH:
            break
        if match[0] == sign and depth == 0:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    if depth:
        raise ValueError("its parentheses do not pair up")
    return [*parts, text[start:].strip()]


def _unwrapped(text: str) -> str:
    """Without the parentheses that enclose all of it."""
    while text.startswith("(") and text.endswith(")"):
        try:
            _split(text[1:-1], "&&")
        except ValueError:
            break
        text = text[1:-1].strip()
    return text


def _conditions(text: str) -> list[str]:
    _split(text, "&&")
    text = _unwrapped(text.strip())
    if len(_split(text, "||")) > 1:
        return [f"({text})"]
    parts = _split(text, "&&")
    if len(parts) == 1 and "(" not in text:
        # An old spelling: conditions parted by colons or commas, with a dash for "not".
        return [re.sub("^-", "!", part.strip()) for part in re.split("[:,]", text) if part.strip()]
    return parts if len(parts) == 1 else [condition for part in parts for condition in _conditions(part)]


def _reservations(text: str) -> dict[str, tuple[str, str]]:
    found = {}
    # Of several alternatives LSF tries the first one first.
    for item in filter(str.strip, re.split("[:,]", text.partition("||")[0])):
        if not (match := _RESERVATION.fullmatch(item.strip())):
            raise ValueError(f"{item.strip()[:40]!r} is not NAME=AMOUNT")
        if match[1] not in ("duration", "decay", "threshold"):
            found[_ALIASES.get(match[1], match[1])] = (match[2], match[3] or "")
    return found


@lru_cache(maxsize=4096)
def parse(text: str) -> ResReq:
    """Raises ValueError for a string that LSF would not take either."""
    text = text.strip().strip('"')
    if len(text) > _MAX_LENGTH:
        raise ValueError("it is too long")
    if "{" in text:
        return ResReq(opaque=(text,))
    rest = _SECTION.sub(" ", text)
    if "[" in rest or "]" in rest:
        raise ValueError("it has an unknown section or an unpaired bracket")
    found = ResReq(tuple(_conditions(rest)))
    for section in _SECTION.finditer(text):
        if section[1] == "select":
            part = ResReq(tuple(_conditions(section[2])))
        elif section[1] == "rusage":
            part = ResReq(rusage=_reservations(section[2]))
        elif section[1] == "span":
            part = ResReq(span="".join(section[2].split()))
        else:
            part = ResReq(others=(section[0],))
        found = found.merged(part)
    return found


@lru_cache(maxsize=4096)
def amount(name: str, text: str | None, unit: int) -> float | None:
    """A resource's or load index's value, with sizes in bytes."""
    if name in SIZES or name == "maxmem":
        return size(text, unit)
    if text and text.endswith("%"):
        return None if (percent := number(text[:-1])) is None else percent / 100
    return number(text)


def comparison(condition: str) -> tuple[str, str, str] | None:
    """The name, sign and value of a condition such as `mem > 4000`."""
    match = _COMPARISON.fullmatch(condition)
    return (_ALIASES.get(match[1], match[1]), match[2], match[3]) if match else None


def both(first: Selector, second: Selector) -> Selector:
    if len(first) * len(second) > _MAX_TERMS:
        raise UnmodelledError
    return tuple(one + other for one in first for other in second)


def selector(condition: str, values: Mapping[str, list[str]], unit: int, negated: bool = False) -> Selector:
    """A condition on what lshosts shows, over the labels of nodes. Raises UnmodelledError for any other."""
    condition = _unwrapped(condition.strip())
    for sign in ("||", "&&"):
        if len(parts := _split(condition, sign)) > 1:
            selectors = [selector(part, values, unit, negated) for part in parts]
            if (sign == "||") != negated:
                return tuple(term for one in selectors for term in one)
            return reduce(both, selectors)
    if condition.startswith("!"):
        rest = condition.lstrip("! ")
        is_odd = condition[: len(condition) - len(rest)].count("!") % 2 == 1
        return selector(rest, values, unit, negated != is_odd)
    flag = re.fullmatch(r"defined\(\s*(\w+)\s*\)|([A-Za-z_]\w*)(?:\s*==\s*1)?", condition)
    if flag and (name := flag[1] or flag[2]) not in values:
        return ((Clause((name,), negated),),)
    name, sign, wanted = comparison(condition) or ("", "", "")
    if name not in values:
        raise UnmodelledError
    if wanted in ("any", "local") and sign in ("==", "=") and not negated:
        return ANY_HOST
    if name in ("type", "model"):
        passing = [value for value in values[name] if COMPARISONS[sign](value, wanted)]
    elif (bound := amount(name, wanted, unit)) is not None:
        amounts = {value: amount(name, value, unit) for value in values[name]}
        passing = [
            value for value, had in amounts.items() if had is not None and COMPARISONS[sign](had, bound)
        ]
    else:
        raise UnmodelledError
    # With no value that passes, the condition itself is a label that no host has.
    return ((Clause(tuple(f"{name}={value}" for value in passing) or (f"{name}{sign}{wanted}",), negated),),)


def asked_for(chosen: Selector) -> list[str]:
    """The boolean resources that it asks a host to have."""
    labels = (label for term in chosen for clause in term if not clause.negated for label in clause.any_of)
    return list(filter(str.isidentifier, labels))


def selects(chosen: Selector, labels: Iterable[str]) -> bool:
    had = set(labels)
    return any(all(had.isdisjoint(clause.any_of) == clause.negated for clause in term) for term in chosen)


def load_condition(condition: str) -> tuple[str, str, str] | None:
    """A comparison on a host's load, which changes from minute to minute."""
    found = comparison(condition)
    return found if found and found[0] in RISING_LOADS + FALLING_LOADS else None


def slots_per_host(span: str, slots: int) -> int | None:
    """How many of a job's slots each host gets; None if they may be spread, or the span is not modelled."""
    if span == "hosts=1" or slots == 1:
        return slots
    tile = count(span.removeprefix("ptile=")) if span.startswith("ptile=") else None
    return min(tile, slots) if tile else None


def hosts_spanned(span: str, slots: int) -> int | None:
    each = slots_per_host(span, slots)
    return -(-slots // each) if each else None
