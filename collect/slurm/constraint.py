"""Feature expressions such as `a100&(ib|opa)`, as selectors."""

import re
from collections.abc import Collection

from nodetop.collect.request import Clause

Selector = tuple[tuple[Clause, ...], ...]
_MAX_TERMS = 256


def features(text: str) -> list[str]:
    return re.findall(r"[^\s&|,()\[\]*!]+", re.sub(r"\*\d+", "", text))


def _sequence(tokens: list[str], depth: int) -> Selector:
    """Slurm gives & and | one precedence, and reads left to right."""
    terms = _operand(tokens, depth)
    while tokens and tokens[0] != ")":
        operator, right = tokens.pop(0), _operand(tokens, depth)
        if operator not in "&,|" or len(terms) * len(right) > _MAX_TERMS:
            raise ValueError(operator)
        terms = terms + right if operator == "|" else tuple(a + b for a in terms for b in right)
    return terms


def _operand(tokens: list[str], depth: int) -> Selector:
    token = tokens.pop(0) if tokens else ")"
    if token == "(" and depth < 8:
        inner = _sequence(tokens, depth + 1)
        if not tokens:
            raise ValueError(token)
        tokens.pop(0)
        return inner
    if token in "&|,()":
        raise ValueError(token)
    return ((Clause((token,)),),)


def choices(text: str) -> list[str]:
    """In `[rack1|rack2]&ib` all of a job's nodes must have the same one of those in brackets."""
    found = re.fullmatch(r"([^\[\]]*)\[([\w.=|-]+)\]([^\[\]]*)", text)
    return [found[1] + name + found[3] for name in found[2].split("|")[:_MAX_TERMS]] if found else [text]


def read(text: str) -> Selector | None:
    """None for what is not modelled: counts and brackets, which tie a job's nodes together, and negation."""
    if re.search(r"[\[\]*!]", text):
        return None
    tokens = re.findall(r"[&|,()]|[^\s&|,()]+", text)
    try:
        selector = _sequence(tokens, 0) if tokens else ()
    except ValueError:
        return None
    return None if tokens else selector


def matches(selector: Selector, labels: Collection[str]) -> bool:
    return any(all(clause.any_of[0] in labels for clause in term) for term in selector)
