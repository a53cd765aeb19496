"""Fills the neutral tables from whichever listings a capture has."""

from collections.abc import Sequence

from nodetop.collect.lsf import (
    config,
    groups,
    host_listings,
    jobs,
    limits,
    nodes,
    queues,
    reservations,
    slots,
    windows,
)
from nodetop.collect.lsf.columns import Record
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.lsf.queue_listings import Queue
from nodetop.collect.lsf.site import SETTING
from nodetop.collect.lsf.source import Source
from nodetop.collect.record import Capture, Row
from nodetop.collect.rows import Rows
from nodetop.collect.units import count

# Jobs start and end between two listings, so their counts are only expected to be this close.
_AGREEMENT = 0.9


def _read_groups(source: Source, question: str, fact: str) -> dict[str, list[str]] | None:
    none: dict[str, list[str]] = {}
    # A list that names a missing group says so itself. A cut group could lose a member of an exclusion.
    return source.read(
        question, fact, groups.parse, nothing=none, needed=False, decides=question == "user_groups"
    )


def unix_groups(capture: Capture) -> set[str]:
    """The groups that are named and are not LSF's own."""
    source = Source(Rows(capture))
    users = Groups(_read_groups(source, "user_groups", "access"))
    lists = [words for queue in queues.read(source).values() for _, words in queues.access_lists(queue)]
    lists += [section.consumers.get("USERS", []) for section in limits.read(source)[0] or ()]
    return {name for found in map(users.expand, lists) for name in found.unknown | found.unknown_excluded}


def fill(rows: Rows) -> None:
    source = Source(rows)
    site, settings = config.read(source)
    machines = nodes.read(source)
    host_groups = _read_groups(source, "host_groups", "config")
    for name in machines.keys() & (host_groups or {}).keys():
        del machines[name]
        rows.gap("nodes", "damaged", f"bhosts: {name} is a group of hosts; save it with -X")
    nodes.add(machines, site, rows, trusts_idle=not source.has("host_details"))
    site.are_groups_listed, site.groups = host_groups is not None, Groups(host_groups, machines)
    for group in host_groups or ():
        members: Sequence[str | None] = sorted(site.groups.hosts([f"{group}/"])[0])
        for host in members or [None]:
            rows.add("node_groups", group_name=group, node=host)
    no_shared: list[host_listings.SharedResource] = []
    shared = source.read(
        "shared", "limits", host_listings.parse_shared, nothing=no_shared, needed=False, decides=False
    )
    nodes.add_shared(shared or [], site, rows)

    users = Groups(_read_groups(source, "user_groups", "access"))
    for group in users.listed or ():
        for user in sorted(users.expand([f"{group}/"]).names):
            rows.add("user_groups", user_name=user, group_name=f"{group}/")
    by_name = queues.read(source)
    queues.add(by_name, machines, settings.get("DEFAULT_QUEUE", "").split(), site, rows)
    for name, queue in by_name.items():
        queues.add_access(name, queue, users, rows)
        windows.add_closed_periods(name, queue, rows)

    listed_users = source.read("users", "limits", slots.parse_users) or {}
    listed_jobs = jobs.read(source)
    people = {*listed_users, *filter(None, [rows.user])}
    is_attributed = rows.capture.origin == "live" or jobs.restore_names(listed_jobs or [], people, site)
    if not is_attributed:
        rows.gap("jobs", "absent", "bjobs names queues that bqueues does not; save both with -w")
    jobs.add(listed_jobs or [], site, rows)
    windows.add_backfill(listed_jobs or [], by_name, machines, rows)
    held = [job for job in rows.tables["jobs"] if job["state"] not in ("pending", "held")]
    is_readable = listed_jobs is not None and is_attributed and "jobs" not in source.flawed
    is_whole = is_readable and _has_every_job(held, by_name, settings, rows)
    has_own = is_readable and _has_own_jobs(held, listed_users, settings, rows.capture)
    slot_limits = slots.SlotLimits(
        machines, rows, is_whole, has_own, "rejected" if site.is_openlava else "stuck"
    )
    for name, queue in by_name.items():
        slot_limits.add_queue(name, queue, sorted(site.groups.hosts(queue.words("HOSTS") or [])[0]))
    slot_limits.add_hosts()
    slot_limits.add_pending(settings, by_name)
    slot_limits.add_users(listed_users, users)
    sections, usage = limits.read(source)
    limits.add(sections or [], usage, "jobs" if is_whole else "hidden", machines, users, site, rows)

    none: list[reservations.Reservation] = []
    reserved = source.read("reservations", "reservations", reservations.parse, nothing=none)
    reservations.add(reserved or [], machines, users, site, rows)
    rows.add("settings", name=SETTING, value=site.write())


def _hides_jobs(settings: dict[str, str]) -> bool:
    return (count(settings.get("SECURE_JOB_INFO_LEVEL")) or 0) >= 2


def _has_every_job(held: list[Row], by_name: dict[str, Queue], settings: dict[str, str], rows: Rows) -> bool:
    listed = sum(job["cpus"] or 0 for job in held)
    running = sum(count(queue.counts.get("RUN")) or 0 for queue in by_name.values())
    if listed >= running * _AGREEMENT:
        return True
    cause = "hidden" if _hides_jobs(settings) else "damaged" if rows.capture.origin == "live" else "absent"
    rows.gap("jobs", cause, f"bjobs shows jobs on {listed} slots, and bqueues counts {running}")
    return False


def _has_own_jobs(
    held: list[Row], users: dict[str, Record], settings: dict[str, str], capture: Capture
) -> bool:
    """Whether a partial job list is at least whole for the caller, as a plain `bjobs` is."""
    if capture.user in users:
        own = sum(job["cpus"] or 0 for job in held if job["user_name"] == capture.user)
        return own >= slots.total(users[capture.user], ("RUN", "SSUSP", "USUSP"))
    is_only_own = capture.origin == "saved" and all(job["user_name"] == capture.user for job in held)
    return capture.user is not None and (is_only_own or _hides_jobs(settings))
