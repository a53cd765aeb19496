"""The first of many snapshots in which a user's condition holds."""

import re
from collections.abc import Sequence

from nodetop.analyze.sources.history import History
from nodetop.analyze.sql import schema, statements, syntax
from nodetop.errors import UsageError

_FIRST_BATCH, _LARGEST_BATCH = 64, 1024
_QUERY = re.compile(r"\s*(select|from|with)\b", re.IGNORECASE)


def _as_expression(history: History, condition: str) -> str:
    """A query holds if it gives a row; if that row is one boolean, it must be true too."""
    condition = condition.strip().rstrip(";")
    if not _QUERY.match(condition):
        return f"({condition}\n)"
    if [column["type"] for column in statements.query(history, condition, top=0).body["columns"]] == [
        "BOOLEAN"
    ]:
        return f"exists (from ({condition}\n) as _asked (holds) where holds)"
    return f"exists ({condition}\n)"


def _for_each_snapshot(history: History, expression: str) -> str:
    """The expression with each table narrowed to the snapshot of the outer row, so one query tests many."""
    used = syntax.uses(history.database.connection, f"select {expression}").ours
    if private := [name for name in used if name.startswith("_")]:
        raise UsageError(f"a condition cannot use {private[0]}, which is private")
    narrowed = [
        f"{name} as (from main.{name} as _all where _all.snapshot_id = _here.snapshot_id)"
        for name in used
        if "snapshot_id" in schema.public()[name].sql
    ]
    return f"({'with ' * bool(narrowed)}{', '.join(narrowed)} select {expression})::boolean"


def first(history: History, snapshot_ids: Sequence[str], conditions: Sequence[str]) -> tuple[int, int] | None:
    """The index of the first snapshot where any holds, and of that condition.

    A condition sees one snapshot's tables, and the columns of `snapshots` and `cluster_capacity` bare.
    """
    start, size, query = 0, _FIRST_BATCH, None
    while batch := snapshot_ids[start : start + size]:
        part = history.subset(batch)
        try:
            if query is None:
                one = history.subset(batch[:1])
                tests = [_for_each_snapshot(one, _as_expression(one, condition)) for condition in conditions]
                query = (
                    f"select snapshot_id, [{', '.join(tests)}]"
                    " from (from snapshots left join cluster_capacity using (snapshot_id)) as _here"
                )
            held = dict(statements.execute(part, query, None, lambda cursor: cursor.fetchall()))
        except UsageError as error:
            # The place that DuckDB names is in the wrapped query, which the user never saw.
            raise UsageError(re.sub(r"^SQL error at line .*?(`\)|\d): ", "SQL error: ", str(error))) from None
        for offset, snapshot_id in enumerate(batch):
            if True in held.get(snapshot_id, ()):
                return start + offset, held[snapshot_id].index(True)
        start, size = start + size, min(size * 4, _LARGEST_BATCH)
    return None
