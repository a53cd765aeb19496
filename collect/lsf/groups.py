"""Host and user groups, and the lists that name them: `all ~hostA gpus/+2 others`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from nodetop.collect.lsf import columns

_DECORATION = re.compile(r"[/@!]*(?:\+[0-9]*)?[/!]*$")
_ADMINS = re.compile(r"\s*\([^()]*\)\s*$")
_CUT_AT = 12  # Without -w, a group's name is cut to this length.
_MAX_DEPTH = 50


def parse(text: str, flaws: columns.Flaws) -> dict[str, list[str]]:
    """The members of each group in bmgroup's or bugroup's output."""
    header, lines = columns.under_header(text, "GROUP_NAME")
    groups: dict[str, list[str]] = {}
    repeated = set()
    members: list[str] = []
    for line in lines:
        words = (_ADMINS.sub("", line) if "GROUP_ADMIN" in header else line).split()
        if line[0].isspace():
            members += words
        elif words:
            name, members = words[0].strip("/"), words[1:]
            if name in groups:
                repeated.add(name)
            groups[name] = members
    flaws += [f"several groups are cut to the name {name}; save it with -w" for name in sorted(repeated)]
    return {
        name: [word for word in words if word != "-"]
        for name, words in groups.items()
        if name not in repeated
    }


def bare(word: str) -> str:
    """A name without its exclusion, its group's slash, its preference or its first-host mark."""
    return _DECORATION.sub("", word.removeprefix("~"))


@dataclass
class Members:
    names: set[str] = field(default_factory=set)
    is_everyone: bool = False
    excluded: set[str] = field(default_factory=set)
    unknown: set[str] = field(default_factory=set)  # Groups that could not be expanded.
    unknown_excluded: set[str] = field(default_factory=set)


class Groups:
    """`listed` is None if the groups could not be read. `universe` is every host; users have none."""

    def __init__(self, listed: dict[str, list[str]] | None, universe: Iterable[str] | None = None) -> None:
        self.listed = listed
        self._universe = None if universe is None else frozenset(universe)
        self._short = {host.partition(".")[0]: host for host in self._universe or ()}
        self._expanded: dict[str, Members] = {}

    def group_named(self, word: str) -> str | None:
        name = bare(word)
        if name in (self._universe or ()):
            return None
        return next((key for key in (name, name[:_CUT_AT]) if key in (self.listed or {})), None)

    def host_named(self, name: str) -> str | None:
        """The host that a name stands for, with or without its domain."""
        return name if name in (self._universe or ()) else self._short.get(name.partition(".")[0])

    def expand(self, words: Sequence[str], inside: tuple[str, ...] = ()) -> Members:
        found = Members()
        left_out = []  # By each part that is everyone but some.
        for word in words:
            part = self._one(word, inside)
            if word.startswith("~"):
                found.excluded |= part.names
                found.unknown_excluded |= part.unknown | ({bare(word)} if part.is_everyone else set())
            else:
                found.names |= part.names
                found.unknown |= part.unknown
                found.unknown_excluded |= part.unknown_excluded
                found.is_everyone |= part.is_everyone
                left_out += [part.excluded] if part.is_everyone else []
        if left_out:
            found.excluded |= set.intersection(*left_out) - found.names
        found.is_everyone |= bool(words) and all(word.startswith("~") for word in words)
        found.names -= found.excluded
        return found

    def _one(self, word: str, inside: tuple[str, ...]) -> Members:
        name = bare(word)
        if name in ("all", "others"):
            return Members(is_everyone=True)
        if group := self.group_named(word):
            if group in inside or len(inside) > _MAX_DEPTH:
                return Members()
            if group not in self._expanded:
                self._expanded[group] = self.expand((self.listed or {})[group], (*inside, group))
            return self._expanded[group]
        if "/" in word:
            return Members(unknown={name})
        if member := name if self._universe is None else self.host_named(name):
            return Members({member})
        # With the groups in hand, this is `none`, another cluster's host, or one that has left.
        return Members() if self.listed is not None or name == "none" else Members(unknown={name})

    def hosts(self, words: Sequence[str]) -> tuple[set[str], set[str]]:
        """The hosts that a list surely holds, and the groups in it that could not be expanded."""
        found = self.expand(words)
        names = set(self._universe or ()) - found.excluded if found.is_everyone else found.names
        # Any host could be in a group that is excluded and unknown.
        return set() if found.unknown_excluded else names, found.unknown | found.unknown_excluded
