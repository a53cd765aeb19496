"""Parallel environments: how each lays out slots, and which one suits a shape."""

from collections.abc import Sequence
from typing import NamedTuple

from nodetop.collect.sge.site import Site
from nodetop.collect.sge.values import matches, ranges
from nodetop.collect.units import count

_ONE_HOST = "$pe_slots"
_SPREADING = ("$round_robin", "$fill_up")
_ONE_HOST_NAMES = ("smp", "shm", "sm", "openmp", "omp", "threads", "threaded", "sharedmem", "shared")


class Layout(NamedTuple):
    """A job's slots. `per_host` is None where the scheduler spreads them as it can."""

    slots: int
    per_host: int | None

    @property
    def hosts(self) -> int | None:
        return self.slots // self.per_host if self.per_host else None


def rule_of(site: Site, pe: str) -> str | None:
    """A parallel environment's allocation rule or, if it was not read, what its name suggests."""
    return site.pes.get(pe) or (_ONE_HOST if pe in _ONE_HOST_NAMES else None)


def layout(slots: str, rule: str | None) -> Layout | None:
    """The smallest size in a range that the rule can grant, since a job starts once that fits."""
    fixed = count(rule)
    sizes = (size for part in ranges(slots) or () for size in part[: (fixed or 1) + 1][:100_000] if size)
    smallest = min((size for size in sizes if size % (fixed or 1) == 0), default=None)
    if smallest is None:
        return None
    return Layout(smallest, fixed or (smallest if rule == _ONE_HOST or smallest == 1 else None))


def pes_named(site: Site, pattern: str, offered: list[str]) -> list[str]:
    """The environments that fit, those that the queue offers first and among them the least fussy."""
    found = [pe for pe in site.pes if matches(pattern, pe)]
    return sorted(found, key=lambda pe: (pe not in offered, rule_of(site, pe) not in _SPREADING))


def suiting(site: Site, queues: Sequence[str], hosts: int | None, per_host: int) -> list[str]:
    """Those that lay the slots out as asked or come closest, best first; the queues' own lead."""
    exact = (_ONE_HOST, str(per_host)) if hosts == 1 else (str(per_host), *_SPREADING)
    wanted = _SPREADING if hosts is None else exact
    offered = {pe for offer in site.offers(queues) for pe in offer.pes}

    def rank(pe: str) -> tuple[bool, int, bool]:
        rule = rule_of(site, pe)
        return pe not in offered, wanted.index(rule) if rule else len(wanted), pe not in ("smp", "mpi")

    found = sorted((pe for pe in site.pes if rule_of(site, pe) in (*wanted, None)), key=rank)
    return found or ["smp" if hosts == 1 else "mpi"]
