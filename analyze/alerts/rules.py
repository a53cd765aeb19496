"""The alerts' SQL files: ours in queries/alerts, and a site's own.

A file is a saved query whose header may also have `@for SPAN`, `@window SPAN` and `@needs FACT...`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from nodetop.analyze.sql.saved import Saved
from nodetop.collect.record import Row
from nodetop.collect.store.times import parse_span
from nodetop.collect.text import MAX_SCRIPT_BYTES, read_text
from nodetop.errors import NodetopError, UsageError, near
from nodetop.queries import catalog

_LONGEST = timedelta(days=366)


@dataclass(frozen=True)
class Rule:
    name: str
    sql: str
    comment: str
    path: Path
    thresholds: Row
    least: timedelta  # How long its condition must hold.
    window: timedelta  # How far back its SQL looks.
    needs: list[str]  # A snapshot in which one of these facts could not be read neither begins nor clears it.


def _span(text: str, where: str) -> timedelta:
    span = timedelta(0) if text == "0" else parse_span(text)
    if span is None or span > _LONGEST:
        raise UsageError(f"{where}: {text!r} is not a length of time up to a year; try 0s, 30m or 2h")
    return span


def _rule(path: Path, settings: Mapping[str, str]) -> Rule:
    query = Saved(path.stem, read_text(path, MAX_SCRIPT_BYTES))
    values = {"for": query.tagged("for") or "0s"} | query.values({})
    if window := query.tagged("window"):
        values["window"] = window
    for key, value in settings.items():
        if key not in values:
            raise UsageError(f"{query.name} has no setting {key!r}; it has {', '.join(values)}")
        if _is_number(values[key]) and key != "for" and not _is_number(value):
            raise UsageError(f"{query.name}.{key} is a number, and {value!r} is not")
        values[key] = value
    least, looks_back = (_span(values.pop(key, "0s"), f"{query.name}.{key}") for key in ("for", "window"))
    needs = (query.tagged("needs") or "").split()
    return Rule(query.name, query.sql, query.comment, path, values, least, looks_back, needs)


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"-?\d{1,9}(\.\d*)?", text))


def _files(folders: Sequence[str]) -> dict[str, Path]:
    """By name. A later folder's file replaces an earlier one's."""
    from platformdirs import user_config_path

    for folder in folders:
        if not Path(folder).is_dir():
            raise UsageError(f"--rules {folder}: there is no such folder")
    places = (catalog.ROOT / "alerts", user_config_path("nodetop") / "alerts", *map(Path, folders))
    paths = (path for place in places for path in sorted(place.glob("[!.]*.[sS][qQ][lL]")))
    return {path.stem: path for path in paths}


def load(
    folders: Sequence[str] = (), settings: Mapping[str, str] = {}, names: Sequence[str] = ()
) -> tuple[list[Rule], dict[str, str]]:
    """The rules, and what is wrong with each file that is none. A setting's key is ALERT.NAME."""
    files = _files(folders)
    split = [(*key.rpartition(".")[::2], value) for key, value in settings.items()]
    for name in [*names, *(name for name, _, _ in split)]:
        if not name:
            raise UsageError("a setting is ALERT.NAME=VALUE, such as node_out.for=1h; see `alerts --list`")
        if name not in files:
            raise UsageError(f"no alert {name!r}; {near(name, list(files))}")
    rules, faults = [], {}
    for name in dict.fromkeys(names or sorted(files)):
        own = {key: value for owner, key, value in split if owner == name}
        try:
            rules.append(_rule(files[name], own))
        except NodetopError as error:
            if own:
                raise
            faults[name] = f"{files[name]}: {error}"
    return rules, faults
