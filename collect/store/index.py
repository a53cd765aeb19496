"""Which snapshots a store holds. A snapshot exists once a day's index names it, or a recent file does."""

import json
import os
import re
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from nodetop.collect import parse
from nodetop.collect.store import locks, schema
from nodetop.collect.store.layout import INDEX, RECENT, Store, cluster_folder, names_in

_DATE = re.compile(r"(?:date=)?(\d{4}-\d\d-\d\d)(?:\.json)?")
_RECENT = re.compile(r"(\d{6}\.\d{6})-([0-9a-f]{20})-p(\d{1,9})-([0-9a-f]{8})(-outage)?-[0-9a-f]{8}\.parquet")
_IDS = re.compile(r"(?:[0-9a-f]{20},)*")
_LARGEST_INDEX = 2**26
UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)

Checksum = tuple[int, int]  # A file's size and CRC-32.


class Entry(NamedTuple):
    snapshot_id: str
    cluster: str
    captured_at: datetime
    is_outage: bool
    parser_version: int
    rules_version: str
    has_raw: bool = True

    @property
    def date(self) -> str:
        return self.captured_at.date().isoformat()

    @property
    def is_current(self) -> bool:
        """Whether `rebuild` would give it the stamps that it has."""
        is_parsed = self.parser_version == parse.PARSER_VERSION or not self.has_raw
        return is_parsed and self.rules_version == schema.rules_version()

    def file_name(self, crc: int) -> str:
        """A recent file is its own index."""
        stamp = f"p{self.parser_version}-{self.rules_version}{'-outage' * self.is_outage}"
        return f"{self.captured_at:%H%M%S.%f}-{self.snapshot_id}-{stamp}-{crc:08x}.parquet"


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=attrgetter("captured_at", "snapshot_id"))


def wandering(turn: int, count: int) -> int:
    """One of `count` places. From turn to turn it moves by the golden ratio, and so follows no cycle."""
    return int(turn * 0.6180339887 % 1 * count)


def checksum(path: str | Path) -> Checksum:
    size = crc = 0
    with open(path, "rb") as file:
        while block := file.read(2**20):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


def matches_its_name(recent: Path) -> bool:
    try:
        return recent.stem.endswith(f"{checksum(recent)[1]:08x}")
    except OSError:
        return False


@dataclass
class Day:
    """One cluster's UTC day. While its files are being replaced, each has two checksums that are right."""

    cluster: str
    date: str
    compacted: list[Entry] = field(default_factory=list)
    files: dict[str, list[Checksum]] = field(default_factory=dict)
    written_with: str = ""  # The rules version of the writer, which fixes the files' columns.
    samples: list[str] = field(default_factory=list)  # The snapshots that are quick to read alone.
    recent: dict[Entry, Path] = field(default_factory=dict)
    leftovers: list[Path] = field(default_factory=list)  # Recent files whose snapshot is held elsewhere.
    damaged_index: Path | None = None

    @property
    def entries(self) -> list[Entry]:
        return in_order([*self.compacted, *self.recent])

    def is_intact(self, store: Store, table: str, *, by_size: bool = False) -> bool:
        path, expected = store.table_file(table, self.cluster, self.date), self.files[table]
        try:
            return os.stat(path).st_size in dict(expected) if by_size else checksum(path) in expected
        except OSError:
            return False


def dates(store: Store, cluster: str, parts: tuple[str, ...] = (RECENT, INDEX)) -> list[str]:
    names = (name for part in parts for name in names_in(store.root / part / cluster_folder(cluster)))
    return sorted({match[1] for name in names if (match := _DATE.fullmatch(name))})


def read_day(store: Store, cluster: str, date: str) -> Day:
    # Recent files are listed first: one that a compaction removes meanwhile is in the index by then.
    folder = store.recent_folder(cluster, date)
    names = sorted(names_in(folder))
    day, path = Day(cluster, date), store.index_file(cluster, date)
    try:
        _read_index(day, read_sealed(path, "day"))
    except FileNotFoundError:
        pass
    except UNREADABLE:
        day = Day(cluster, date, damaged_index=path)
    known = {entry.snapshot_id for entry in day.compacted} if names else set()
    for match in filter(None, map(_RECENT.fullmatch, names)):
        try:
            moment = datetime.fromisoformat(f"{date}T{match[1]}Z")
        except ValueError:
            continue
        if match[2] in known:
            day.leftovers.append(folder / match[0])
        else:
            known.add(match[2])
            entry = Entry(match[2], cluster, moment, bool(match[5]), int(match[3]), match[4])
            day.recent[entry] = folder / match[0]
    return day


def _seal(body: object) -> int:
    return zlib.crc32(json.dumps(body, separators=(",", ":")).encode())


def read_sealed(path: Path, key: str) -> Any:
    """JSON that carries its own checksum. Raises one of UNREADABLE."""
    with path.open("rb") as file:
        document = json.loads(file.read(_LARGEST_INDEX))
    if document["crc32"] != _seal(document[key]):
        raise ValueError("checksum")
    return document[key]


def write_sealed(store: Store, path: Path, key: str, body: object, prefix: str) -> None:
    store.write_json(path, {"crc32": _seal(body), key: body}, prefix)


def _read_index(day: Day, body: Any) -> None:
    day.written_with, day.samples = body["written_with"], list(map(str, body.get("samples", ())))
    day.files = {table: [(size, crc) for size, crc in sums] for table, sums in body["files"].items()}
    for group in body["snapshots"]:
        # The ids go into SQL, and a store may be a stranger's.
        if not _IDS.fullmatch(",".join([*group["ids"], ""])):
            raise ValueError("ids")
        shared = (group["is_outage"], int(group["parser_version"]), group["rules_version"], group["has_raw"])
        day.compacted += [
            Entry(snapshot_id, day.cluster, datetime.fromisoformat(f"{day.date}T{time}Z"), *shared)
            for snapshot_id, time in zip(group["ids"], group["times"], strict=True)
        ]


def write_index(store: Store, day: Day) -> None:
    groups: dict[tuple[object, ...], list[Entry]] = {}
    for entry in in_order(day.compacted):
        groups.setdefault(entry[3:], []).append(entry)
    snapshots = [
        dict(zip(Entry._fields[3:], shared, strict=True))
        | {
            "ids": [entry.snapshot_id for entry in entries],
            "times": [entry.captured_at.astimezone(UTC).time().isoformat() for entry in entries],
        }
        for shared, entries in groups.items()
    ]
    body = {
        "written_with": day.written_with,
        "files": day.files,
        "snapshots": snapshots,
        "samples": day.samples,
    }
    write_sealed(store, store.index_file(day.cluster, day.date), "day", body, locks.rewrite_name(day.cluster))
