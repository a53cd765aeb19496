"""What the listings show of the scheduler's policy: queue order, preemption, plans and closed times.

Its sched_config is closed to users, so that is taken to be as shipped until a listing shows otherwise.
"""

import re
from collections import defaultdict

from nodetop.collect import units
from nodetop.collect.pbs import values
from nodetop.collect.pbs.listings import Listings, records_of
from nodetop.collect.pbs.records import Attributes
from nodetop.collect.pbs.site import Site
from nodetop.collect.pbs.usage import Usage
from nodetop.collect.record import Row
from nodetop.collect.rows import Rows

_TIMED_PREFIXES = {"ded": "dedicated time", "p_": "prime time", "np_": "non-prime time"}
_OUT_OF_HOURS = re.compile(r"Dedicated time conflict|Job will run in (?:non)?primetime only")
# These hold new jobs too, by an order or an instant that no listing gives.
_HIDDEN_POLICY = re.compile(r"starving|strict (?:sorted )?order|cross (?:dedicated|into)")
_FIRST_VERSION_WITHOUT_STARVING = 20  # Before it, help_starving_jobs was on as shipped.


def _period_of(queue: str) -> str | None:
    return next((period for prefix, period in _TIMED_PREFIXES.items() if queue.startswith(prefix)), None)


def _add_closed_periods(rows: Rows, waiting: list[Attributes], found: Listings, site: Site) -> None:
    """A waiting job's comment tells that its queue is out of its hours now, and never until when."""
    turned_away = {job.get("queue", "") for job in waiting if _OUT_OF_HOURS.search(job.get("comment", ""))}
    shut = set(map(_period_of, turned_away))
    for name, queue in records_of(found.queues).items():
        period = _period_of(name)
        if site.is_route(name):
            continue
        # Only dedicated time shuts a queue that has no prefix.
        if period in shut or (None in shut and period != "dedicated time"):
            why = "dedicated time" if None in shut else f"the end of {period}"
            rows.add("closed_periods", queue=name, name=why)
        elif period and not values.state_counts(queue.get("state_count")).get("Running"):
            detail = f"by its name, {name} runs jobs only in {period}, which users cannot read"
            rows.gap("config", "hidden", detail, prevents_start=True, queue=name)


def _express_priority(found: Listings, site: Site) -> int | None:
    """The least Priority of a queue whose jobs suspend others; None unless that is all there is to it."""
    scheduler = site.scheduler
    is_plain = (
        values.items(scheduler.get("preempt_prio")) == ["express_queue", "normal_jobs"]
        and re.fullmatch(r"[A-Z]*[SD][A-Z]*", scheduler.get("preempt_order", ""))
        and "restrict_res_to_release_on_suspend" not in found.server_attributes
        and not any(
            "resources_default.preempt_targets" in own for own in (site.server, *site.queues.values())
        )
    )
    return units.count(scheduler.get("preempt_queue_prio")) if is_plain else None


def _add_priorities(rows: Rows, found: Listings, site: Site) -> None:
    least = _express_priority(found, site)
    has_formula = "job_sort_formula" in found.server_attributes | site.scheduler
    express = set()
    for queue in rows.tables["queues"]:
        priority = units.count(records_of(found.queues)[queue["queue"]].get("Priority")) or 0
        if least is not None and priority >= least:
            express.add(queue["queue"])
            queue["preempts_lower_tiers"] = True
            detail = f"{queue['queue']} is an express queue; preemptive_sched is taken to be on, as shipped"
            rows.gap("config", "hidden", detail, queue=queue["queue"])
        queue["priority_tier"] = priority if queue["queue"] in express or not has_formula else 0
    for job in rows.tables["jobs"] if express else ():
        job["is_preemptible"] = (
            job["state"] == "running" and job["queue"] not in express and not job["reservation"]
        )


def _plans_ahead(found: Listings, jobs: list[Row]) -> bool:
    """Whether anything shows that the scheduler keeps nodes for top jobs."""
    everyone = (found.server_attributes, *records_of(found.queues).values())
    version = units.count(found.server_attributes.get("pbs_version", "").partition(".")[0])
    return (
        any(units.count(attributes.get("backfill_depth")) for attributes in everyone)
        or any(job.get("planned_nodes") for job in jobs)
        or (version or _FIRST_VERSION_WITHOUT_STARVING) < _FIRST_VERSION_WITHOUT_STARVING
    )


def _doubt_hidden_plans(rows: Rows, found: Listings, usage: Usage, node_rows: dict[str, Row]) -> None:
    """With query_other_jobs off, a top job and its plan vanish, and only its queue's count shows it."""
    if usage.is_whole or not _plans_ahead(found, rows.tables["jobs"]):
        return
    hiding = {
        name
        for name, queue in records_of(found.queues).items()
        if values.state_counts(queue.get("state_count")).get("Queued", 0)
        > sum(job["scheduler_state"] == "Q" for job in usage.jobs_in(name))
    }
    for pair in rows.tables["queue_nodes"]:
        if pair["queue"] in hiding:
            node_rows[pair["node"]].setdefault("doubt", "may be kept for a waiting job that you cannot see")


def _credit_ending_jobs(rows: Rows) -> None:
    """A plan or a reservation takes first what running jobs will have freed, and only the rest from free room."""
    tables = rows.tables
    starts = {job["job_id"]: job.get("expected_start_at") for job in tables["jobs"]}
    starts |= {row["reservation"]: row["starts_at"] for row in tables["reservations"]}
    ends = {job["job_id"]: job.get("ends_at") for job in tables["jobs"]}
    freed: dict[str, list[Row]] = defaultdict(list)
    for held in tables["allocations"] if tables["booked_shares"] else ():
        freed[held["node"]].append(dict(held))
    # An express job already counts that room as its own, and must still leave a reservation its share.
    express = {queue["queue"] for queue in tables["queues"] if queue.get("preempts_lower_tiers")}
    preempted = {pair["node"] for pair in tables["queue_nodes"] if pair["queue"] in express}
    dated = [
        (starts_at, share)
        for share in tables["booked_shares"]
        if (starts_at := starts.get(share.get("job_id") or share["reservation"]))
        and not ("reservation" in share and share["node"] in preempted)
    ]
    for starts_at, share in sorted(dated, key=lambda pair: pair[0]):
        for held in freed[share["node"]]:
            if (ends_at := ends[held["job_id"]]) and ends_at <= starts_at:
                for column in ("cpus", "memory_bytes", "accelerators"):
                    taken = min(share[column], held[column] or 0)
                    share[column], held[column] = share[column] - taken, (held[column] or 0) - taken


def add_policy(rows: Rows, found: Listings, site: Site, usage: Usage, node_rows: dict[str, Row]) -> None:
    waiting = [job for job in records_of(found.jobs).values() if job.get("job_state") == "Q"]
    if policy := min(
        filter(_HIDDEN_POLICY.search, {job.get("comment", "") for job in waiting}), default=None
    ):
        detail = f"the scheduler holds jobs by a policy that users cannot read ({policy[:100]})"
        rows.gap("config", "hidden", detail, prevents_start=True)
    if not site.is_torque:
        _add_closed_periods(rows, waiting, found, site)
        _add_priorities(rows, found, site)
        _credit_ending_jobs(rows)
        _doubt_hidden_plans(rows, found, usage, node_rows)
