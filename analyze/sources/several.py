"""Puts one question to several clusters at once: `--cluster A,B`, `--cluster all` or `--via A,B`."""

import os
import queue
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sources import viewer
from nodetop.analyze.sources.opening import open_analysis
from nodetop.collect.source import Source
from nodetop.collect.store.layout import Store
from nodetop.errors import NodetopError, SchedulerUnavailableError, SourceError, UsageError
from nodetop.result import Result

MOST_CLUSTERS = 32
# Once one live cluster has answered, the others get this long, or twice its time if that is longer.
GRACE_SECONDS = 15


@dataclass(frozen=True)
class Part:
    """One cluster's answer, or why there is none."""

    cluster: str
    result: Result | None = None
    error: NodetopError | None = None
    is_stale: bool = False


def _names(text: str) -> list[str]:
    names = list(dict.fromkeys(name.strip() for name in text.split(",") if name.strip()))
    if not 0 < len(names) <= MOST_CLUSTERS:
        raise UsageError(f"{text!r} must name from 1 to {MOST_CLUSTERS} clusters or hosts")
    return names


def _stored(source: Source) -> dict[str, Source] | None:
    asked = source.cluster or ""
    is_file = source.replay is not None and (source.replay == "demo" or os.path.lexists(source.replay))
    if is_file or source.via or (asked != "all" and "," not in asked):
        return None
    try:
        stored = Store(source.store).require().clusters()
    except SourceError:
        stored = []
    names = stored if asked == "all" else _names(asked)
    # With nothing of the kind in the store, the flag only names the live cluster.
    if asked in stored or not names or (source.replay is None and not set(names) & set(stored)):
        return None
    return {name: replace(source, cluster=name, replay=source.replay or "latest") for name in names}


def _live(source: Source) -> dict[str, Source]:
    hosts = _names(source.via or "")
    names: Sequence[str | None] = _names(source.cluster) if source.cluster else [None] * len(hosts)
    if len(names) != len(hosts):
        raise UsageError(
            f"--via names {len(hosts)} hosts, so --cluster must give {len(hosts)} names, or none"
        )
    return {
        name or host: replace(source, via=host, cluster=name) for host, name in zip(hosts, names, strict=True)
    }


def sources(source: Source) -> dict[str, Source] | None:
    """Each cluster's own source, by its name or host; None where only one cluster is meant."""
    found = _live(source) if "," in (source.via or "") and source.replay is None else _stored(source)
    if found is None or "=" not in (source.as_user or ""):
        return found
    users = dict(pair.partition("=")[::2] for pair in _names(source.as_user or ""))
    if strays := [name for name, user in users.items() if name not in found or not user]:
        raise UsageError(f"--as {strays[0]!r} is not CLUSTER=USER for one of {', '.join(found)}")
    return {name: replace(own, as_user=users.get(name)) for name, own in found.items()}


def _open(source: Source) -> Analysis:
    """A user's name may differ between clusters. In their own store, the name that collected a snapshot is theirs."""
    analysis = open_analysis(source)
    reader = analysis.header["captured_by"]
    if source.as_user or not reader or analysis.user in viewer.known_users(analysis):
        return analysis
    if Store(source.store).root.stat().st_uid != os.getuid():
        return analysis
    analysis = open_analysis(replace(source, as_user=reader))
    analysis.notes.append(f"answered as {reader}, who collected it; --as CLUSTER=USER names another")
    return analysis


def _answer(name: str, source: Source, question: Callable[[Analysis], Result]) -> Part:
    try:
        analysis = _open(source)
        return Part(analysis.header["cluster"], question(analysis), is_stale=analysis.is_stale)
    except NodetopError as error:
        return Part(name, error=error)


def _told_apart(parts: dict[str, Part]) -> list[Part]:
    """Two hosts may each call their cluster by the same name."""
    names = [part.cluster for part in parts.values()]
    return [
        part if names.count(part.cluster) == 1 else replace(part, cluster=key) for key, part in parts.items()
    ]


def ask_each(named: dict[str, Source], question: Callable[[Analysis], Result]) -> list[Part]:
    """Live clusters are asked side by side, and one that is slow is given up on. Raises if none answers."""
    if all(source.replay for source in named.values()):
        found = {name: _answer(name, source, question) for name, source in named.items()}
    else:
        found = _side_by_side(named, question)
    parts = _told_apart(found)
    if errors := [part.error for part in parts if part.error and not any(one.result for one in parts)]:
        said = dict.fromkeys(map(str, errors))
        raise (
            errors[0]
            if len(said) == 1
            else type(errors[0])(*(f"{part.cluster}: {part.error}" for part in parts))
        )
    return parts


def _side_by_side(named: dict[str, Source], question: Callable[[Analysis], Result]) -> dict[str, Part]:
    arrived: queue.SimpleQueue[tuple[str, Part | BaseException]] = queue.SimpleQueue()

    def work(name: str) -> None:
        try:
            arrived.put((name, _answer(name, named[name], question)))
        except BaseException as error:
            arrived.put((name, error))

    found: dict[str, Part] = {}
    began, deadline = time.monotonic(), None
    for name in named:
        threading.Thread(target=work, args=(name,), daemon=True).start()
    while len(found) < len(named):
        try:
            name, part = arrived.get(timeout=deadline and max(deadline - time.monotonic(), 0.01))
        except queue.Empty:
            break
        if isinstance(part, BaseException):
            raise part
        found[name], now = part, time.monotonic()
        deadline = deadline or (now + max(GRACE_SECONDS, 2 * (now - began)) if part.result else None)
    late = SchedulerUnavailableError(
        f"no answer in {time.monotonic() - began:.0f} s; ask it alone to wait longer"
    )
    return {name: found.get(name) or Part(name, error=late) for name in named}
