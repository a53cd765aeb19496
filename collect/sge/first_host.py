"""A fault of Grid Engine 8.1: under a quota, a parallel job is judged by the first instance that is tried.

If that instance's own values (h_rt, another queue limit, its host name) do not suit the job, the scheduler
takes the quota to be exceeded and passes over every instance under it. `qsub -w p` does not show this.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from nodetop.collect.sge import complexes
from nodetop.collect.sge.site import Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import matches, matches_host

DETAIL = (
    "the scheduler tries {host} first, which does not suit the job, and under a quota it then passes over the"
    " rest; name the hosts that suit it with -q QUEUE@HOST"
)


class Unsuited(NamedTuple):
    host: str  # The first that is tried and does not suit.
    safe: list[str]  # The queue's hosts that are tried before it.
    is_sure: bool  # Whether the job is known to be held.


def _turns(queue: str, site: Site) -> dict[str, int]:
    """When each instance with a free slot is tried; ties are equal."""
    return {
        host: row["try_order"]
        for host, row in site.instances[queue].items()
        if not row["out_cause"] and (row["cpus_limit"] or 0) > (row["cpus_used"] or 0)
    }


def _unsuited(asked: Submission, queue: str, site: Site) -> Iterator[str]:
    known = site.complexes.by_name
    for host, row in site.instances[queue].items():
        values = dict(label.split("=", 1) for label in row["labels"] if "=" in label)
        values["h_rt"] = (
            "INFINITY" if row["max_walltime_seconds"] is None else str(row["max_walltime_seconds"])
        )
        named = values.keys() & asked.resources.keys() & known.keys()
        suits = all(complexes.satisfies(known[name], asked.resources[name], values[name]) for name in named)
        if not suits or not matches_host(asked.resources.get("hostname") or "*", host):
            yield host


def _tried(asked: Submission, site: Site, per_host: int) -> dict[str, dict[str, int]]:
    """By queue and host, the turn of each instance that the scheduler may try."""
    tried = {}
    for queue, offer in site.queues.items():
        is_fenced = any(name not in asked.resources and name in site.values[queue] for name in offer.forced)
        if is_fenced or not any(matches(asked.pe or "", pe) for pe in offer.pes):
            continue
        allowed = site.hosts_in(asked.queues, queue) if asked.queues else None
        turns = _turns(queue, site)
        hosts = turns.keys() if allowed is None else turns.keys() & allowed
        totals = {host: site.hosts[host]["cpus_total"] for host in hosts}
        if large := {
            host: turns[host] for host, total in totals.items() if total is None or total >= per_host
        }:
            tried[queue] = large
    return tried


def find(asked: Submission, queue: str, site: Site, per_host: int) -> Unsuited | None:
    """Hosts are tried in the order of their first instances, and on each host its instances in theirs."""
    offer = site.queues.get(queue)
    if not asked.pe or not offer or not offer.has_quota:
        return None
    tried = _tried(asked, site, per_host)
    suited = set(tried.get(queue, ())).difference(_unsuited(asked, queue, site))
    unsuited: dict[str, int] = {}  # By host, the turn of its first instance that does not suit.
    for name in tried if offer.shares_quota else tried.keys() & {queue}:
        for host in tried[name].keys() & _unsuited(asked, name, site):
            turn = tried[name][host]
            unsuited[host] = min(turn, unsuited.get(host, turn))
    if not suited or not unsuited:
        return None
    # The earliest that each could come up: the user may not be admitted to all of these queues.
    soonest = sorted(
        (min(tried[name][host] for name in tried if host in tried[name]), host) for host in unsuited
    )

    def is_safe(host: str) -> bool:
        others = [turn for turn, other in soonest[:2] if other != host]
        return all(tried[queue][host] < turn for turn in (*others, unsuited.get(host, math.inf)))

    turn, first = soonest[0]
    has_room = (site.hosts[first]["cpus_total"] or 0) - (site.hosts[first]["cpus_allocated"] or 0) >= per_host
    is_first = len(tried) == 1 and all(turn < tried[queue][host] for host in suited)
    return Unsuited(first, sorted(filter(is_safe, suited)), offer.has_quota_for_all and is_first and has_room)
