"""Kubernetes quantities. An amount is a whole number: millicores for `cpu`, else bytes or a count."""

import re
from fractions import Fraction
from functools import lru_cache
from math import ceil

from nodetop.collect.units import LARGEST_SIZE

Quantity = str | int | float

_QUANTITY = re.compile(
    r"\+?([0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]))?"
)
_BINARY = {f"{letter}i": 1024**power for power, letter in enumerate("KMGTPE", start=1)}
_DECIMAL = {letter: Fraction(1000) ** power for power, letter in enumerate("num kMGTPE", start=-3)}


def is_size(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


@lru_cache(maxsize=4096)
def amount(resource: str, quantity: Quantity | None) -> int | None:
    """Rounded up, as the scheduler does. None for what is not a quantity, or is negative or absurd."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        return None
    digits, exponent, suffix = match.groups()
    value = Fraction(digits) * Fraction(10) ** int(exponent or 0)
    value *= _BINARY.get(suffix) or _DECIMAL.get(suffix) or 1
    whole = ceil(value * 1000 if resource == "cpu" else value)
    return whole if whole < LARGEST_SIZE else None


def written(resource: str, value: int) -> str:
    if resource == "cpu":
        return f"{value}m" if value % 1000 else str(value // 1000)
    if value and is_size(resource):
        for suffix, unit in reversed(_BINARY.items()):
            if value % unit == 0:
                return f"{value // unit}{suffix}"
    return str(value)
