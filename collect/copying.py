"""`dataclasses.replace` without the call to `__init__`. A search for fixes copies a request ten thousand times."""

from typing import TYPE_CHECKING

__all__ = ["replace"]

if TYPE_CHECKING:
    from dataclasses import replace  # mypy checks the fields' names and types for this one alone.
else:

    def replace(original, /, **changes):
        copy = object.__new__(type(original))
        vars(copy).update(vars(original), **changes)
        return copy
