"""Feature expressions such as `a100&(ib|opa)`, as selectors."""

import re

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


def read(text: str) -> Selector | None:
    """None for what is not modelled: counts, negation, and brackets, which tie a job's nodes together."""
    if re.search(r"[\[\]*!]", text):
        return None
    tokens = re.findall(r"[&|,()]|[^\s&|,()]+", text)
    try:
        selector = _sequence(tokens, 0)
    except ValueError:
        return None
    return None if tokens else selector
