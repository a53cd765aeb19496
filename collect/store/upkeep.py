"""Keeps a store in order: checks it, compacts it and prunes it."""

from nodetop.collect.store.index import Day
from nodetop.collect.store.layout import Store
from nodetop.collect.store.reading import is_readable


def damaged_in(store: Store, day: Day) -> list[str]:
    """The day's files that are missing, or are not as they were written."""
    tables = [table for table in day.files if not day.is_intact(store, table)]
    return [
        *([str(day.damaged_index)] if day.damaged_index else []),
        *(store.table_file(table, day.cluster, day.date) for table in tables),
        *(str(path) for path in day.recent.values() if not is_readable(path)),
    ]
