"""A partition, its nodes and a reservation, as the checks of a request look them up."""

from datetime import datetime

from nodetop.collect.backend import Settings
from nodetop.collect.record import Row

_OWN = ("cpus_limit", "cpu_step", "cpus_free")


def _by_name(settings: Settings) -> dict[str, Row]:
    return {row["queue"]: row for row in settings.table("queues")}


def _members(settings: Settings) -> dict[str, list[Row]]:
    """Each partition's nodes, with what it sets for them itself."""
    nodes = {node["node"]: node for node in settings.table("nodes")}
    found: dict[str, list[Row]] = {}
    for pair in settings.table("queue_nodes"):
        node, own = nodes[pair["node"]], {key: pair[key] for key in _OWN if pair[key]}
        found.setdefault(pair["queue"], []).append(node | own if own else node)
    return found


def nodes_of(queue: str, settings: Settings) -> list[Row]:
    return settings.once(_members).get(queue, [])


def free_cpus(node: Row) -> float:
    return float((node["cpus_total"] or 0) - (node["cpus_allocated"] or 0))


def free_memory(node: Row) -> float:
    return float((node["memory_total_bytes"] or 0) - (node["memory_allocated_bytes"] or 0))


def free_gpus(node: Row) -> int:
    return int((node["accelerators_total"] or 0) - (node["accelerators_allocated"] or 0))


def job_ends(queue: str, settings: Settings) -> set[datetime]:
    """When the time runs out of each job on a partition's nodes."""
    nodes = {node["node"] for node in nodes_of(queue, settings)}
    here = {share["job_id"] for share in settings.table("allocations") if share["node"] in nodes}
    return {job["ends_at"] for job in settings.table("jobs") if job["job_id"] in here and job["ends_at"]}


def partition_named(queue: str, settings: Settings) -> Row:
    """Empty if there is none."""
    return settings.once(_by_name).get(queue, {})


def reservation_named(name: str | None, settings: Settings) -> Row | None:
    return next((row for row in settings.table("reservations") if row["reservation"] == name), None)
