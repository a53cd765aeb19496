"""Dry runs that are known to crash slurmctld. None of them is ever made."""

from nodetop.collect.backend import Settings
from nodetop.collect.request import Request
from nodetop.collect.slurm import choices
from nodetop.collect.slurm.config import Config


def spreads_gpus(request: Request, config: Config) -> bool:
    """--spread-job follows a null pointer for a job that counts GPUs in all. A real submission takes the same path."""
    by_task = request.native.keys() & {"ntasks-per-gpu", "tres-per-task"}
    counts_in_all = request.accelerators_per_job or request.accelerators_per_task or by_task
    return "spread-job" in request.native and bool(counts_in_all) and (24, 5) <= config.version < (25, 5)


def _in_waiting_lists(settings: Settings) -> set[str]:
    lists = {job["queue"] for job in settings.table("jobs") if "," in (job["queue"] or "")}
    return {name for text in lists for name in text.split(",")}


def _empty_partition(request: Request, settings: Settings) -> str | None:
    """The test finds room in one partition of a list, and divides by the CPUs of another.

    A submit filter can give any job such a list. The only sign of that is a waiting job that has one.
    """
    config = Config(settings)
    if config.version >= (26, 5, 2) or (25, 11, 7) <= config.version < (26, 5):
        return None
    empty = {row["queue"] for row in settings.table("queues") if not row["cpus_installed"]}
    named = choices.in_partitions(request, settings).queues
    listed = set(named) if len(named) > 1 else set()
    if empty and config.has_submit_filter:
        listed |= settings.once(_in_waiting_lists)
    return min(empty & listed, default=None)


def cause(request: Request, settings: Settings) -> str | None:
    config = Config(settings)
    if (24, 11) <= config.version < (24, 11, 2) and config.preempts:
        hazard = "a job that would preempt"
    elif spreads_gpus(request, config):
        hazard = "--spread-job with GPUs for the job or for each task"
    elif name := _empty_partition(request, settings):
        hazard = f"a list of partitions that includes an empty one, such as {name}"
    else:
        return None
    return f"this release of Slurm can crash on {hazard}"
