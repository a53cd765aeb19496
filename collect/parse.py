"""Turns a capture into the neutral tables."""

from collections.abc import Callable
from typing import Any

from nodetop.collect import registry
from nodetop.collect.record import Capture, Row, Tables
from nodetop.collect.rows import ASK_FOR, Rows
from nodetop.collect.text import printable
from nodetop.queries import catalog

# Raise this whenever a parser or a table changes: tables cached under another number are parsed again.
PARSER_VERSION = 18

_BASICS = ("nodes", "queues", "jobs", "occupancy", "config", "access")
_KEYS = {"nodes": ("node",), "queues": ("queue",), "queue_nodes": ("queue", "node"), "limits": ("limit_id",)}


def parse(capture: Capture) -> Tables:
    """Rows by table. Only `snapshots` has the snapshot_id; loading gives it to the rest."""
    rows = Rows(capture)
    backend = registry.named(capture.backend)
    backend.parse(capture, rows)
    tables = rows.tables
    is_partial = any(gap["cause"] == "absent" and gap["fact"] in _BASICS for gap in tables["gaps"])
    for note in capture.notes:
        rows.gap("other", "absent", note)
    if capture.origin == "saved" and is_partial:
        rows.gap("other", "absent", ASK_FOR + backend.full_listing)
    _add_groups(rows)
    for name, key in _KEYS.items():
        tables[name] = _first_of_each(tables[name], key)
    rows.add(
        "snapshots",
        snapshot_id=capture.snapshot_id,
        cluster=capture.cluster or rows.cluster or capture.backend,
        backend=capture.backend,
        captured_at=capture.captured_at,
        captured_by=rows.user,
        time_zone=capture.time_zone,
        parser_version=PARSER_VERSION,
    )
    for name, table in tables.items():
        _make_printable(name, table)
    tables["commands"] = [dict(vars(output)) for output in capture.outputs]
    return tables


def _first_of_each(table: list[Row], key: tuple[str, ...]) -> list[Row]:
    seen: dict[tuple[Any, ...], Row] = {}
    for row in table:
        seen.setdefault(tuple(map(row.get, key)), row)
    return list(seen.values())


def _add_groups(rows: Rows) -> None:
    capture = rows.capture
    pairs = [(capture.user, group) for group in capture.groups if capture.user]
    pairs += [(user, group) for group, users in capture.group_members.items() for user in users]
    known = {(row["user_name"], row["group_name"]) for row in rows.tables["user_groups"]}
    for user, group in dict.fromkeys(pairs):
        if (user, group) not in known:
            rows.add("user_groups", user_name=user, group_name=group)


def _printable_list(texts: list[str]) -> list[str]:
    return texts if "".join(texts).isprintable() else [printable(text) for text in texts]


def _make_printable(name: str, table: list[Row]) -> None:
    cleaners: dict[str, Callable[[Any], Any]] = {"varchar": printable, "varchar[]": _printable_list}
    used = set[str]().union(*table)
    for column in catalog.tables()[name].columns:
        key = column.name
        if key in used and (clean := cleaners.get(column.type)):
            for row in table:
                if value := row.get(key):
                    row[key] = clean(value)
