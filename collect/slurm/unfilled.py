"""The nodes on which backfill starts nothing, whatever room they have."""

from collections.abc import Mapping

from nodetop.collect.rows import Rows
from nodetop.collect.slurm.config import Config
from nodetop.collect.slurm.cores import Holding
from nodetop.collect.slurm.reservations import RESERVED


def beside_topo_jobs(held: Mapping[str, list[Holding]], config: Config) -> list[str]:
    """From 24.11 bf_running_job_reserve keeps the nodes of a job with --exclusive=topo, even where it shares them."""
    if config.version < (24, 11):
        return []
    return [
        node for node, jobs in held.items() if any(job.keeps_block and not job.can_be_ended for job in jobs)
    ]


def behind_reserved_gpus(rows: Rows, config: Config) -> list[str]:
    """Before 25.05, once backfill has tried a job in a reservation of GPUs, it keeps every later job to those GPUs."""
    awaited = {job["reservation"] for job in rows.tables["jobs"] if job.get("turn") and job["reservation"]}
    gpus = {RESERVED.format("GPUs", name) for name in awaited}
    if not (
        config.is_before((25, 5)) and any(row["resource"] in gpus for row in rows.tables["node_resources"])
    ):
        return []
    return [node["node"] for node in rows.tables["nodes"] if node["accelerators_total"]]
