"""How much of a limit's usage the job listing does not show."""

from collections import defaultdict
from collections.abc import Callable

from nodetop.collect.pbs import values
from nodetop.collect.pbs.jobs import short_id
from nodetop.collect.pbs.listings import Listings, records_of
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_NODE_COLUMNS = {
    "cpus": "cpus_allocated",
    "memory_bytes": "memory_allocated_bytes",
    "accelerators": "accelerators_allocated",
}
_JOB_COLUMNS = {
    "cpus": "cpus",
    "memory_bytes": "memory_bytes",
    "accelerators": "accelerators",
    "nodes": "node_count",
}
_UNFINISHED = ("Transit", "Queued", "Held", "Waiting", "Running", "Exiting", "Begun")
# Jobs end between one listing and the next, so a few that are missing show nothing.
_SHARE_THAT_MAY_END = 0.05


def held_by(job: Row, resource: str) -> float:
    if resource == "jobs":
        return float(job["job_count"])
    amount = job.get(_JOB_COLUMNS[resource]) if resource in _JOB_COLUMNS else job["resources"].get(resource)
    return float((amount or 0) * job["job_count"])


class Usage:
    """Compares the jobs that were listed with the totals that queues and nodes report."""

    def __init__(self, rows: Rows, found: Listings, site: Site, on_nodes: set[str]) -> None:
        self._rows, self._site = rows, site
        self._attributes: dict[str | None, Attributes] = {None: found.server_attributes}
        self._attributes.update(records_of(found.queues).items())
        jobs = rows.tables["jobs"]
        self._jobs: dict[str | None, list[Row]] = defaultdict(list, {None: jobs})
        for job in jobs:
            if job["queue"]:
                self._jobs[job["queue"]].append(job)

        running = len(on_nodes) or sum(self._running_jobs(queue) or 0 for queue in records_of(found.queues))
        seen = {short_id(job["job_id"]) for job in jobs if job["state"] not in ("pending", "held")}
        missing = len(on_nodes - seen) if on_nodes or found.nodes else running - len(seen)
        is_short = missing > running * _SHARE_THAT_MAY_END
        is_read = found.jobs is not None and not found.jobs.is_cut and not found.are_jobs_summarised
        user = rows.capture.user
        sees_only_own = is_read and {job["user_name"] for job in jobs} <= {user}
        if found.server:
            is_private = sees_only_own and not values.boolean(found.server_attributes.get("query_other_jobs"))
        else:
            is_private = sees_only_own and is_short and bool(jobs)
        self.is_whole = is_read and not is_short and not is_private
        self.only_user = user if is_private else None  # The one user whose jobs are all listed.
        if is_private:
            detail = "other users' jobs are hidden (query_other_jobs is off); only totals include them"
            rows.gap("jobs", "hidden", detail)
        elif is_read and is_short:
            detail = f"the job listing lacks {missing} of {running} running jobs"
            rows.gap("jobs", "damaged" if rows.capture.origin == "live" else "absent", detail)

    def jobs_in(self, queue: str | None) -> list[Row]:
        return self._jobs[queue]

    def _running_jobs(self, queue: str | None) -> int | None:
        return values.state_counts(self._attributes[queue].get("state_count")).get("Running")

    def reported(self, queue: str | None, resource: str) -> float | None:
        """What running jobs hold in all, by the queue's or server's own count."""
        if resource == "jobs":
            return self._running_jobs(queue)
        assigned = values.under(self._attributes[queue], "resources_assigned").items()
        found = (self._site.quantity(name, value) for name, value in assigned)
        return next((quantity[1] for quantity in found if quantity and quantity[0] == resource), None)

    def _listed(
        self, queue: str | None, resource: str, measure: str, keep: Callable[[Row], bool] = bool
    ) -> float:
        jobs = (job for job in self._jobs[queue] if measure != "running" or job["state"] == "running")
        return sum(held_by(job, resource) for job in jobs if keep(job))

    def unlisted(self, queue: str | None, resource: str, measure: str) -> float | None:
        """The most that jobs outside the listing can hold; None if nothing bounds it."""
        if self.is_whole:
            return 0
        counts = values.state_counts(self._attributes[queue].get("state_count"))
        if measure != "running":
            total = sum(counts.get(state, 0) for state in _UNFINISHED) if "Running" in counts else None
            return (
                None
                if total is None or (total and resource != "jobs")
                else max(0, total - len(self._jobs[queue]))
            )
        if counts.get("Running") == 0:
            return 0
        if (reported := self.reported(queue, resource)) is not None:
            return max(0, reported - self._listed(queue, resource, measure))
        nodes = self._rows.tables["nodes"]
        if resource in _NODE_COLUMNS and nodes:
            allocated = [node[_NODE_COLUMNS[resource]] for node in nodes]
            if None not in allocated:
                return max(0.0, sum(allocated) - self._listed(None, resource, measure))
        return None

    def without_group(self, queue: str | None, resource: str, measure: str) -> float:
        """What the listed jobs whose group is not known hold."""
        return self._listed(queue, resource, measure, lambda job: job["group_name"] is None)
