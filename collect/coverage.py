"""Which of a scheduler's options, settings or fields we model, so that none is ignored in silence."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Literal

Treatment = Literal["modelled", "no bearing", "not modelled"]


class Coverage:
    """A table of names, each given as a string of words. A word with `*` is a glob pattern.

    A name that is not listed is not modelled. List one as such where the parser must know it anyway.
    """

    def __init__(
        self, *, modelled: str = "", no_bearing: str = "", not_modelled: str = "", ignore_case: bool = False
    ) -> None:
        self._fold = str.lower if ignore_case else str
        self._treatments: dict[str, Treatment] = {}
        self.declared: dict[Treatment, str] = {
            "modelled": modelled,
            "no bearing": no_bearing,
            "not modelled": not_modelled,
        }
        for treatment, words in self.declared.items():
            for name in self._fold(words).split():
                if self._treatments.setdefault(name, treatment) != treatment:
                    raise ValueError(f"{name} is both {self._treatments[name]} and {treatment}")
        self._patterns = [name for name in self._treatments if "*" in name]
        self.names = frozenset(self._treatments).difference(self._patterns)

    def _declared(self, name: str) -> Treatment | None:
        name = self._fold(name)
        if name not in self._treatments:
            name = next((pattern for pattern in self._patterns if fnmatchcase(name, pattern)), name)
        return self._treatments.get(name)

    def __contains__(self, name: str) -> bool:
        return self._declared(name) is not None

    def treatment(self, name: str) -> Treatment:
        return self._declared(name) or "not modelled"

    def unmodelled(self, names: Iterable[str]) -> tuple[str, ...]:
        """Those of these names that an answer must mention, and that forbid a bare RUN NOW."""
        return self._having("not modelled", names)

    def ignored(self, names: Iterable[str]) -> tuple[str, ...]:
        """Those of these names that cannot change where or when a job starts."""
        return self._having("no bearing", names)

    def _having(self, treatment: Treatment, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(name for name in dict.fromkeys(names) if self.treatment(name) == treatment)
