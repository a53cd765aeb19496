"""With bf_licenses, a plan keeps its job's licences as well as its nodes."""

from collections.abc import Mapping, Sequence

from nodetop.analyze.queue.passes import Passes
from nodetop.analyze.queue.plans import Plan
from nodetop.collect.record import Row


def first_short(
    passes: Passes, plans: Sequence[Plan], wanted: Mapping[str, float], pools: Sequence[Row]
) -> Plan | None:
    """The first plan that would lack a licence if the job held those that it wants. `pools` are of `_license_pools`."""
    for plan in plans:
        for pool in pools:
            name = pool["resource"]
            if name not in wanted or name not in (passes.jobs[plan.place]["resources"] or {}):
                continue
            held = sum(job["amount"] for job in pool["running"] or () if job["ends"] > plan.start)
            for other in plans:
                job = passes.jobs[other.place]
                if other.start <= plan.start < other.start + passes.settings.backfill_seconds(job):
                    held += (job["resources"] or {}).get(name, 0)
            if held + wanted[name] > pool["total"]:
                return plan
    return None
