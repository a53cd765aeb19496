"""Grid Engine's numbers, lists, ranges and wildcard expressions."""

import math
import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from functools import lru_cache

from nodetop.collect.units import KIB, LARGEST_COUNT, LARGEST_SIZE

_NUMBER = re.compile(r"(-?(?:[0-9]{1,20}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}))([kmgtKMGT]?)")
_TIME = re.compile(r"(?:([0-9]{1,9}):)?([0-9]{0,9}):([0-9]{0,9}):([0-9]{0,9})(?:\.[0-9]*)?")
_WORDS = {"infinity": math.inf, "true": 1.0, "false": 0.0}
_RANGE = re.compile(r"([0-9]{0,10})(-?)([0-9]{0,10})(?::([0-9]{1,10}))?")
_ITEM = re.compile(r"(?:[^\s,(]|\([^)]*\))+")
_TOKEN = re.compile(r"[()|&!]|(?:\[[^\]]*\]|[^()|&!\s])+")
_MAX_TOKENS = 100_000
_MAX_DEPTH = 50

Test = Callable[[str], bool]


@lru_cache(maxsize=4096)
def number(text: str | None) -> float | None:
    """A count, size, time or truth value. A small suffix is decimal and a capital one binary."""
    # A resource map lists its ids after the count: 2(gpu0 gpu1).
    text = (text or "").partition("(")[0].strip()
    if match := _NUMBER.fullmatch(text):
        power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
        amount = float(match[1]) * float(KIB if match[2].isupper() else 1000) ** power
        return amount if abs(amount) < LARGEST_SIZE else None
    if match := _TIME.fullmatch(text):
        days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
        return float(((days * 24 + hours) * 60 + minutes) * 60 + seconds)
    return _WORDS.get(text.lower())


def finite(text: str | None) -> float | None:
    amount = number(text)
    return None if amount is None or math.isinf(amount) else amount


def whole(amount: float | None, largest: int = LARGEST_COUNT) -> int | None:
    """The amount rounded up, if a column can hold it. Thirds of a GPU add up to a little more than one."""
    return None if amount is None or not 0 <= amount < largest else math.ceil(amount - 1e-4)


def names(text: str | None) -> list[str]:
    """A list separated by commas or spaces, where NONE is empty."""
    return [item for item in _ITEM.findall(text or "") if item.upper() != "NONE"]


def assignments(text: str | None) -> dict[str, str]:
    """A list of NAME=VALUE. A bare name means true."""
    items = (item.partition("=") for item in names(text))
    return {name: value if equals else "true" for name, equals, value in items}


def ranges(text: str) -> list[range] | None:
    """Slot counts or task numbers, such as 4, 2-8, 4-, -8 or 1-9:2,12."""
    found = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part)
        if not match or not (match[1] or match[3]) or int(match[4] or 1) == 0:
            return None
        low = int(match[1] or 1)
        high = int(match[3] or LARGEST_COUNT) if match[2] else low
        if max(low, high) > LARGEST_COUNT:
            return None
        found.append(range(min(low, high), max(low, high) + 1, int(match[4] or 1)))
    return found


def is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[|&!(")


@lru_cache(maxsize=256)
def pattern(text: str) -> Test:
    """A wildcard expression with |, &, ! and parentheses. Raises ValueError for a malformed one."""
    tokens = _TOKEN.findall(text)[::-1]
    malformed = ValueError(f"{text[:60]!r} is not a wildcard expression")

    def take(token: str) -> bool:
        return tokens[-1:] == [token] and bool(tokens.pop())

    def either(depth: int) -> Test:
        terms = [[single(depth)]]
        while tokens and tokens[-1] in "|&":
            if tokens.pop() == "|":
                terms.append([])
            terms[-1].append(single(depth))
        return lambda value: any(all(test(value) for test in term) for term in terms)

    def single(depth: int) -> Test:
        if depth > _MAX_DEPTH or not tokens or tokens[-1] in ("|", "&", ")"):
            raise malformed
        if take("!"):
            inner = single(depth + 1)
            return lambda value: not inner(value)
        if take("("):
            group = either(depth + 1)
            if not take(")"):
                raise malformed
            return group
        word = tokens.pop()
        return (lambda value: fnmatchcase(value, word)) if is_pattern(word) else lambda value: value == word

    if len(tokens) > _MAX_TOKENS:
        raise malformed
    whole_test = either(0)
    if tokens:
        raise malformed
    return whole_test


def matches(expression: str, value: str) -> bool:
    """Whether the value fits; a malformed expression fits nothing."""
    try:
        return pattern(expression)(value)
    except ValueError:
        return False


def matches_host(expression: str, host: str) -> bool:
    """Host names ignore case, and their domain where either side has none."""
    expression, host = expression.lower(), host.lower()
    if "." not in expression:
        return matches(expression, host.partition(".")[0])
    return matches(expression, host) or ("." not in host and expression.partition(".")[0] == host)
