"""Feature expressions such as `a100&(ib|opa)`, as selectors."""

import re
from collections.abc import Collection

from nodetop.collect.request import Clause

Selector = tuple[tuple[Clause, ...], ...]
FLAGS = ("constraint", "prefer")  # Those whose value is an expression of features.
_MAX_TERMS = 256

_NAME = r"[^&|,()\[\]*]+"
_GROUP = rf"(?:{_NAME}|\({_NAME}(?:[&|,]{_NAME})*\))"  # Parentheses do not nest.
_COUNTED = rf"{_GROUP}\*0*[1-9][0-9]*"
_CHOICE = rf"{_GROUP}(?:\|{_GROUP})*"
_ITEM = rf"(?:{_COUNTED}|{_GROUP}|\[(?:{_CHOICE}|{_COUNTED}(?:[&,]{_COUNTED})*)\])"
_EXPRESSION = re.compile(rf"(?:{_ITEM}(?:[&|,]{_ITEM})*[&|,]?)?")
# Beside brackets, Slurm does not take | for "or".
_WITH_CHOICE = re.compile(rf"((?:{_GROUP}[&,])*)\[({_CHOICE})\]((?:[&,]{_GROUP})*)")


def features(text: str) -> list[str]:
    return re.findall(_NAME, re.sub(r"\*[0-9]+", "", text))


def is_valid(text: str) -> bool:
    return text.count("[") <= 1 and bool(_EXPRESSION.fullmatch(text))


def choices(text: str) -> list[str]:
    """In `[rack1|rack2]&ib` all of a job's nodes must have the same one of those in brackets."""
    found = _WITH_CHOICE.fullmatch(text)
    groups = re.findall(_GROUP, found[2])[:_MAX_TERMS] if found else []
    return [found[1] + group + found[3] for group in groups] if found else [text]


def ties_nodes(text: str) -> bool:
    """Counts and brackets say something of a job's nodes together, and not of each."""
    return "[" in text or "*" in text


def read(text: str) -> Selector | None:
    """None for what no selector can say."""
    if ties_nodes(text) or not is_valid(text):
        return None
    terms: Selector = ()
    # Slurm gives & and | one precedence, and reads left to right.
    for operator, group in re.findall(rf"([&|,]?)({_GROUP})", text):
        right = read(group[1:-1]) if group[0] == "(" else ((Clause((group,)),),)
        if right is None or len(terms) * len(right) > _MAX_TERMS:
            return None
        terms = tuple(a + b for a in terms for b in right) if operator in ("&", ",") else terms + right
    return terms


def is_modelled(text: str) -> bool:
    return all(read(one) is not None for one in choices(text))


def matches(selector: Selector, labels: Collection[str]) -> bool:
    return any(all(clause.any_of[0] in labels for clause in term) for term in selector)
