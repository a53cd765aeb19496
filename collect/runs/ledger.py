"""What a store holds of one cluster's runs: a file for each month of submission, and how far accounting was read."""

import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from nodetop.collect.store import index, locks
from nodetop.collect.store.index import Checksum
from nodetop.collect.store.layout import LEDGERS, RUNS, Store, cluster_folder

ABSENT: Checksum = (-1, 0)
EVERYONE = ""

Span = tuple[int, int]  # In seconds since 1970.


@dataclass
class Month:
    """While its file is being replaced, it has two checksums that are right."""

    checksums: list[Checksum]
    runs: int
    first: int  # The first submission.
    last: int  # The last instant that any of its runs names.


@dataclass
class Ledger:
    months: dict[str, Month] = field(default_factory=dict)
    # The stretches whose finished jobs were all read from accounting: for EVERYONE, or for one user.
    accounted: dict[str, list[Span]] = field(default_factory=dict)
    compared_until: float = 0  # The last snapshot that runs were worked out from.
    seen_only_by: list[str] = field(default_factory=list)  # Collectors who saw only their own jobs.
    is_damaged: bool = False

    def missing(self, span: Span, viewer: str) -> list[Span]:
        """The parts of a stretch that accounting was not read for, oldest first."""
        start, holes = span[0], []
        for first, last in joined([*self.accounted.get(EVERYONE, []), *self.accounted.get(viewer, [])]):
            holes.append((start, min(first, span[1])))
            start = max(start, last)
        return [hole for hole in [*holes, (start, span[1])] if hole[0] < hole[1]]


def joined(spans: Iterable[Span]) -> list[Span]:
    whole: list[Span] = []
    for first, last in sorted(spans):
        if whole and first <= whole[-1][1]:
            whole[-1] = (whole[-1][0], max(last, whole[-1][1]))
        else:
            whole.append((first, last))
    return whole


def path_of(store: Store, cluster: str) -> Path:
    return store.root / LEDGERS / cluster_folder(cluster) / "runs.json"


def month_file(store: Store, cluster: str, month: str) -> Path:
    return store.root / RUNS / cluster_folder(cluster) / f"month={month}" / "data.parquet"


def lock_name(cluster: str) -> str:
    return locks.name_for("runs", cluster)


def is_intact(path: Path, month: Month, *, by_size: bool = False) -> bool:
    try:
        if by_size:
            return os.stat(path).st_size in dict(month.checksums)
        return index.checksum(path) in month.checksums
    except OSError:
        return ABSENT in month.checksums


def read(store: Store, cluster: str) -> Ledger:
    try:
        body = index.read_sealed(path_of(store, cluster), "runs")
        months = {
            f"{int(name[:4]):04}-{int(name[5:]):02}": Month(
                [(size, crc) for size, crc in month["checksums"]],
                *(int(month[key]) for key in ("runs", "first", "last")),
            )
            for name, month in body["months"].items()
        }
        accounted = {who: [(int(a), int(b)) for a, b in spans] for who, spans in body["accounted"].items()}
        return Ledger(months, accounted, float(body["compared_until"]), list(map(str, body["seen_only_by"])))
    except FileNotFoundError:
        return Ledger()
    except index.UNREADABLE:
        return Ledger(is_damaged=True)


def write(store: Store, cluster: str, ledger: Ledger) -> None:
    body = asdict(ledger)
    del body["is_damaged"]
    index.write_sealed(store, path_of(store, cluster), "runs", body, lock_name(cluster))
