"""A snapshot that can be analysed: a capture with its tables, wherever those are kept."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING

from nodetop.collect import duck
from nodetop.collect.parse import parse
from nodetop.collect.record import Capture, Tables
from nodetop.queries import catalog

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection


class TableSource(ABC):
    @abstractmethod
    def load(self, connection: "Connection", table: str) -> None:
        """Create this table of the catalogue, or a view of that name, with every column."""

    def load_rule(self, connection: "Connection", view: str) -> bool:
        """Create a rule's view from figures that are already worked out, if there are any."""
        return False


class Snapshot(TableSource):
    @property
    @abstractmethod
    def capture(self) -> Capture:
        """The raw record."""


class ParsedSnapshot(Snapshot):
    """Tables parsed from the raw output when first needed."""

    def __init__(self, capture: Capture) -> None:
        self._capture = capture

    @property
    def capture(self) -> Capture:
        return self._capture

    @cached_property
    def tables(self) -> Tables:
        return parse(self._capture)

    def forget_rows(self) -> None:
        """Free their memory. They are parsed again if needed."""
        vars(self).pop("tables", None)

    def load(self, connection: "Connection", table: str) -> None:
        columns = catalog.tables()[table].columns
        duck.load_rows(connection, table, columns, self.tables[table], self._capture.snapshot_id)
