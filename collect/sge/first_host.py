"""A fault of Grid Engine 8.1: under a quota, a parallel job is judged by the first instance that is tried.

If that instance's own values (h_rt, another queue limit, its host name) do not suit the job, the scheduler
takes the quota to be exceeded and passes over every instance under it. `qsub -w p` does not show this.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

from nodetop.collect.sge import complexes
from nodetop.collect.sge.site import Offer, Site
from nodetop.collect.sge.submission import Submission
from nodetop.collect.sge.values import matches, matches_host

DETAIL = (
    "the scheduler tries {host} first, which does not suit the job, and under a quota it then passes over the"
    " rest; name the hosts that suit it with -q QUEUE@HOST"
)


class Snag(NamedTuple):
    host: str  # The first that is tried and does not suit.
    safe: list[str]  # The queue's hosts that are tried before it.
    is_sure: bool  # Whether the job is known to be held.


def _unsuited(asked: Submission, offer: Offer, site: Site) -> Iterator[str]:
    known = site.complexes.by_name
    for values, hosts in offer.variants:
        named = [name for name in values if name in asked.resources and name in known]
        if not all(complexes.satisfies(known[name], asked.resources[name], values[name]) for name in named):
            yield from hosts
    if wanted := asked.resources.get("hostname"):
        yield from (host for host in offer.turns if not matches_host(wanted, host))


def _tried(asked: Submission, site: Site, per_host: int) -> dict[str, set[str]]:
    """By queue, the hosts whose instances the scheduler may try."""
    tried = {}
    for queue, offer in site.queues.items():
        is_fenced = any(name not in asked.resources and name in offer.values for name in offer.forced)
        if is_fenced or not any(matches(asked.pe or "", pe) for pe in offer.pes):
            continue
        allowed = site.hosts_in(asked.queues, queue) if asked.queues else None
        hosts = offer.turns if allowed is None else offer.turns.keys() & allowed
        if large := {host for host in hosts if site.host_slots.get(host, (per_host,))[0] >= per_host}:
            tried[queue] = large
    return tried


def find(asked: Submission, queue: str, site: Site, per_host: int) -> Snag | None:
    """Hosts are tried in the order of their first instances, and on each host its instances in theirs."""
    offer = site.queues.get(queue)
    if not asked.pe or not offer or not offer.has_quota:
        return None
    tried = _tried(asked, site, per_host)
    suited = tried.get(queue, set()).difference(_unsuited(asked, offer, site))
    unsuited: dict[str, int] = {}  # By host, the turn of its first instance that does not suit.
    for name in tried if offer.shares_quota else tried.keys() & {queue}:
        for host in tried[name].intersection(_unsuited(asked, site.queues[name], site)):
            turn = site.queues[name].turns[host]
            unsuited[host] = min(turn, unsuited.get(host, turn))
    if not suited or not unsuited:
        return None
    # The earliest that each could come up: the user may not be admitted to all of these queues.
    soonest = sorted(
        (min(site.queues[name].turns[host] for name in tried if host in tried[name]), host)
        for host in unsuited
    )

    def is_safe(host: str) -> bool:
        others = [turn for turn, other in soonest[:2] if other != host]
        return all(offer.turns[host] < turn for turn in (*others, unsuited.get(host, math.inf)))

    turn, first = soonest[0]
    has_room = site.host_slots.get(first, (0, 0))[1] >= per_host
    is_first = len(tried) == 1 and all(turn < offer.turns[host] for host in suited)
    return Snag(first, sorted(filter(is_safe, suited)), offer.has_quota_for_all and is_first and has_room)
