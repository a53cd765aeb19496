"""Host lists such as `cn-[001-004,007],gpu1`, kept in the order written."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby, product
from math import prod

MAX_HOSTS = 1_000_000
_ITEM = re.compile(r"(?:[^,\s\[\]]|\[[^\[\]]*\])+")
_RANGE = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,18}))?")
_LAST_NUMBER = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)


def _spans(text: str) -> list[tuple[int, int, int]]:
    spans = []
    for part in text.split(","):
        match = _RANGE.fullmatch(part.strip())
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"[{text[:60]}] is not a range such as [01-04,07]")
        spans.append((int(match[1]), int(match[2] or match[1]) + 1, len(match[1])))
    return spans


def expand(text: str) -> list[str]:
    """The names in a list. Raises ValueError for a malformed or absurdly long one."""
    if "[" not in text and "]" not in text:
        return text.replace(",", " ").split()
    if _ITEM.sub("", text).replace(",", "").strip():
        raise ValueError(f"the host list {text[:60]!r} has unbalanced brackets")
    hosts: list[str] = []
    for item in _ITEM.findall(text):
        pieces = re.split(r"\[([^\]]*)\]", item)
        ranges = [_spans(piece) for piece in pieces[1::2]]
        if len(hosts) + prod(sum(end - low for low, end, _ in spans) for spans in ranges) > MAX_HOSTS:
            raise ValueError(f"the host list {text[:60]!r} names more than {MAX_HOSTS:,} hosts")
        choices = [[pieces[0]]]
        for spans, tail in zip(ranges, pieces[2::2], strict=True):
            choices.append([f"{n:0{width}d}{tail}" for low, end, width in spans for n in range(low, end)])
        hosts += map("".join, product(*choices))
    return hosts


def natural_key(name: str) -> tuple[str, str, int, int]:
    match = _LAST_NUMBER.fullmatch(name)
    return (match[1], match[3], len(match[2]), int(match[2])) if match else (name, "", 0, -1)


def collapse(hosts: Iterable[str]) -> str:
    """The short form of a set of names. Only a trailing number is folded, as every Slurm version reads."""
    return _collapse(tuple(hosts))


# A request's list is written again for each queue, and may be a million names long.
@lru_cache(maxsize=4)
def _collapse(hosts: tuple[str, ...]) -> str:
    items = []
    for (stem, tail), group in groupby(sorted(map(natural_key, set(hosts))), key=lambda key: key[:2]):
        numbers = [f"{n:0{width}d}" if width else "" for _, _, width, n in group]
        if tail or len(numbers) == 1 or not numbers[0]:
            items += [f"{stem}{number}{tail}" for number in numbers]
            continue
        runs = [[numbers[0], numbers[0]]]
        for number in numbers[1:]:
            if f"{int(runs[-1][1]) + 1:0{len(runs[-1][0])}d}" == number:
                runs[-1][1] = number
            else:
                runs.append([number, number])
        items.append(f"{stem}[{','.join(low if low == high else f'{low}-{high}' for low, high in runs)}]")
    return ",".join(items)
