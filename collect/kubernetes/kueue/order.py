"""The Workloads that go first. Only the head of a StrictFIFO ClusterQueue holds others back while it waits."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from nodetop.collect.backend import Settings
from nodetop.collect.kubernetes import flags, kueue
from nodetop.collect.kubernetes.kueue import flavors
from nodetop.collect.kubernetes.kueue.flavors import Assignment
from nodetop.collect.kubernetes.kueue.quota import Quotas
from nodetop.collect.kubernetes.site import Site
from nodetop.collect.kubernetes.workload import Workload, workload_of
from nodetop.collect.record import Row
from nodetop.collect.request import Refusal
from nodetop.errors import UsageError


class Place(NamedTuple):
    """Lower goes first."""

    rank: float
    submitted: float
    job_id: str

    @classmethod
    def of(cls, priority: float, row: Row | None) -> "Place":
        when = row["submitted_at"].timestamp() if row and row["submitted_at"] else math.inf
        return cls(-priority, when, row["job_id"] if row else "")


def waiting_row(workload: Workload, site: Site) -> Row | None:
    """The row of a Workload or a gated pod that is already queued."""
    job_id = workload.waiting_as
    return next((row for row in site.table("jobs") if row["job_id"] == job_id), None) if job_id else None


def _heads(settings: Settings) -> dict[str, tuple[Place, Row]]:
    """The first Workload of each ClusterQueue, by its trait."""
    queued = [(Place.of(row["priority"], row), row) for row in settings.table("jobs") if row["traits"]]
    return {pair[1]["traits"][0]: pair for pair in sorted(queued, key=lambda pair: pair[0], reverse=True)}


def _head(quotas: Quotas, site: Site) -> tuple[Place, Row] | None:
    is_strict = quotas.spec.get("queueingStrategy") == "StrictFIFO"
    return site.once(_heads).get(kueue.queued_trait(quotas.name)) if is_strict else None


def _set_aside(row: Row, quotas: Quotas, site: Site) -> tuple[bool, dict[tuple[str, str], float]]:
    """Whether a waiting head would borrow, and the quota that Kueue keeps for it in each cycle.

    That is kept only for a head within its nominal quota that cannot be sure of taking it back by preemption.
    """
    try:
        sets = workload_of(flags.read(row["flags"], site), site).sets()
    except UsageError:
        return False, {}
    head = flavors.assign(flavors.needs(sets, row["job_id"].partition("/")[0], site), quotas, site)
    is_sure = quotas.spec.get("preemption", {}).get("reclaimWithinCohort") == "Any"
    if head.faults or is_sure or not quotas.could_have_room(head.usage):
        return False, {}
    short = {key: value for key, value in head.usage.items() if not quotas.has_room({key: value})}
    if not quotas.is_within_nominal(short):
        return False, {}
    kept = {}
    for key, value in head.usage.items():
        own = [bound for bound in quotas.bounds({key: value}) if bound.row["limit_id"].endswith("/borrowing")]
        if nominal := quotas.nominal(key, value):
            kept[key] = nominal.asked - max([0, *(bound.short for bound in own)])
    return quotas.borrows(head.usage), kept


def holds(assignment: Assignment, quotas: Quotas, place: Place, site: Site) -> Iterator[Refusal]:
    if (head := _head(quotas, site)) and head[0] < place:
        detail = f"ClusterQueue {quotas.name} is StrictFIFO, and {head[1]['job_id']} waits ahead of it"
        yield Refusal("JOBS_AHEAD", detail, "waits")
        return
    for other in quotas.relatives() if assignment.fits else ():
        if not (head := _head(other, site)):
            continue
        borrows, kept = _set_aside(head[1], other, site)
        if (borrows, head[0]) > (quotas.borrows(assignment.usage), place):
            continue
        for key in kept.keys() & assignment.usage.keys():
            shared = (
                each
                for each in quotas.bounds({key: assignment.usage[key]})
                if "cohort" in each.row["limit_id"]
            )
            if any(bound.short + kept[key] > 0 for bound in shared):
                detail = f"the cohort's free quota is kept for {head[1]['job_id']}, first in ClusterQueue {other.name}"
                yield Refusal("JOBS_AHEAD", detail, "waits")
                return
