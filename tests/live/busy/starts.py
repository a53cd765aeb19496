"""Sites on which backfill's plan for a job is the start that nodetop marks with `*`."""

from dataclasses import replace

from tests.labs.slurm.site import Site

# By default backfill rounds its plans, and ends the running jobs in ever larger batches as it looks for room.
_EXACT_PLANS = ["bf_window=43200", "bf_resolution=60", "bf_window_linear=1"]


def with_exact_plans(site: Site) -> Site:
    kept = [item for item in site.scheduler if not item.startswith(("bf_window", "bf_resolution"))]
    return replace(site, scheduler=[*kept, *_EXACT_PLANS])


def has_exact_plans(site: Site) -> bool:
    return set(_EXACT_PLANS) <= set(site.scheduler)


def without_backlog(site: Site) -> Site:
    """Its jobs fill the idle room instead, so that more scripts wait. An array would leave tasks waiting."""
    running = [job for job in (*site.running, *site.pending, *site.running) if "--array" not in job.flags]
    return replace(site, running=running, pending=[])
