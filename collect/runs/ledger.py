"""What a store holds of one cluster's runs: a file for each month of submission, and how far accounting was read."""

import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from nodetop.collect.store import index, locks
from nodetop.collect.store.index import Checksum
from nodetop.collect.store.layout import LEDGERS, RUNS, Store, cluster_folder, names_in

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
class Progress:
    """How far runs have been gathered."""

    wanted_from: int = 0  # Where `collect` leaves no hole from.
    accounted: list[Span] = field(default_factory=list)  # In order. Every job that ended in these was read.
    asked_at: int = 0
    answered_at: int = 0
    hidden_from: str | None = (
        None  # The user, if accounting alone hides the others' jobs. Empty if it does not.
    )
    failure: str | None = None  # Of the last query.
    compared_until: float = 0  # The last snapshot that runs were worked out from.

    def missing(self, span: Span) -> list[Span]:
        """The parts of a stretch that accounting was not read for, oldest first."""
        edges = [span[0], *(edge for known in self.accounted for edge in known), span[1]]
        holes = zip(edges[::2], edges[1::2], strict=True)
        within = ((max(first, span[0]), min(last, span[1])) for first, last in holes)
        return [(first, last) for first, last in within if first < last]

    def mark(self, first: int, last: int) -> None:
        if first < last:
            touching = [(a, b) for a, b in self.accounted if a <= last and b >= first]
            edges = [first, last, *(edge for known in touching for edge in known)]
            self.accounted = sorted({*self.accounted} - {*touching} | {(min(edges), max(edges))})

    def unmark(self, first: int, last: int) -> None:
        parts = (part for a, b in self.accounted for part in ((a, min(b, first)), (max(a, last), b)))
        self.accounted = [(a, b) for a, b in parts if a < b]


@dataclass
class Ledger:
    months: dict[str, Month] = field(default_factory=dict)
    # For EVERYONE's jobs, or for a user from whom the scheduler hides the others'.
    progress: dict[str, Progress] = field(default_factory=dict)
    is_damaged: bool = False

    def notes(self, cluster: str) -> list[str]:
        users = [viewer or progress.hidden_from for viewer, progress in self.progress.items()]
        whose = ", ".join(sorted(set(filter(None, users))))
        if not whose:
            return []
        when = "for part of the time " * (not all(users))
        return [
            f"{cluster} hides other users' jobs, so {when}its accounted job runs are only those of {whose}"
        ]


def path_of(store: Store, cluster: str) -> Path:
    return store.root / LEDGERS / cluster_folder(cluster) / "runs.json"


def month_file(store: Store, cluster: str, month: str) -> Path:
    return store.root / RUNS / cluster_folder(cluster) / f"month={month}" / "data.parquet"


def month_names(store: Store, cluster: str) -> list[str]:
    """Going by the folders."""
    names = names_in(store.root / RUNS / cluster_folder(cluster))
    return sorted(name[6:] for name in names if re.fullmatch(r"month=[0-9]{4}-[0-9]{2}", name))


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
        progress = {
            viewer: Progress(**known | {"accounted": [(first, last) for first, last in known["accounted"]]})
            for viewer, known in body.get("progress", {}).items()
        }
        return Ledger(months, progress)
    except FileNotFoundError:
        return Ledger()
    except index.UNREADABLE:
        return Ledger(is_damaged=True)


def write(store: Store, cluster: str, ledger: Ledger) -> None:
    body = asdict(ledger)
    del body["is_damaged"]
    index.write_sealed(store, path_of(store, cluster), "runs", body, lock_name(cluster))
