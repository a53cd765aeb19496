"""`diff`: what changed between two snapshots. What either could not read is not compared."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.history import diff_jobs, trend_period
from nodetop.analyze.sources.history import open_history
from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.whatif import reading, waiting
from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.collect.source import Source
from nodetop.errors import SourceError
from nodetop.result import Result

_FACTS = ("nodes", "queues", "jobs", "limits", "usage", "reservations", "config", "access")
_NODES = """
select node, c.is_schedulable, h.cause, h.reason, n.cpus_total, n.memory_total_bytes, n.accelerators_total,
    list_sort(n.labels) as labels
from nodes as n inner join node_capacity as c using (node) left join node_health as h using (node)
"""
_HARDWARE = ("cpus_total", "memory_total_bytes", "accelerators_total", "labels")
_NODE_CHANGES = ("went_out", "removed", "degraded", "still_out", "changed", "came_back", "recovered", "added")
_FULL = """
select limit_id, name, resource, user_name as user, group_name as "group", account, queue, host,
    used, capacity, used >= capacity and used > 0 as is_full
from limit_usage where used is not null and capacity is not null
"""
_INSTANCE = ("limit_id", "user", "group", "account", "queue", "host")
_QUEUE_ROOM = ("nodes_schedulable", "effective_free_cpus", "effective_free_accelerators")


@dataclass(frozen=True)
class _Listing:
    """Rows that are compared column by column. `key` tells them apart, and `name` is shown."""

    fact: str
    sql: str


_QUEUES = _Listing(
    "queues",
    """
    select queue as key, queue as name, c.usable,
        q.* exclude (snapshot_id, queue, nodes_declared, cpus_declared)
    from queues as q inner join queue_capacity as c using (queue)
    """,
)
_LIMITS = _Listing(
    "limits", "select limit_id as key, * exclude (snapshot_id, limit_id, unseen_usage) from limits"
)
_RESERVATIONS = _Listing(
    "reservations",
    """
    select reservation as key, reservation as name, r.starts_at <= s.captured_at as is_active,
        r.* exclude (snapshot_id, reservation)
    from reservations as r cross join snapshots as s
    """,
)
_CONFIGURATION = (
    _Listing("config", "select name as key, name, value from settings where not starts_with(name, '_')"),
    _Listing("limits", "select 'QOS ' || qos as key, key as name, * exclude (snapshot_id, qos) from qos"),
    _Listing(
        "access",
        """
        select 'access to ' || coalesce(queue, 'reservation ' || reservation, 'the cluster') as key,
            key as name,
            string_agg(
                concat_ws(' ', effect, list_sort(list_concat(users, groups, accounts, qos, traits))),
                '; ' order by effect, users, groups, accounts, qos, traits
            ) as value
        from access_rules group by key
        """,
    ),
)


def _keyed(analysis: Analysis, sql: str, key: str) -> dict[str, Row]:
    return {row.pop(key): row for row in analysis.rows(sql)}


def _fields(old: Row, new: Row) -> Row:
    return {name: {"before": old[name], "after": new[name]} for name in new if old[name] != new[name]}


def _compared(before: Analysis, after: Analysis, listing: _Listing) -> Iterator[Row]:
    old, new = (_keyed(side, listing.sql, "key") for side in (before, after))
    for key in sorted(old.keys() | new.keys()):
        row = new.get(key) or old[key]
        fields = _fields(old[key], row) if key in old else {}
        change = "added" if key not in old else "removed" if key not in new else "changed"
        if fields or change != "changed":
            now = {name: value for name, value in row.items() if name != "name" and value not in (None, [])}
            yield {"name": row["name"], "change": change, "fields": fields, "values": now}


def _node_change(old: Row | None, new: Row | None) -> str | None:
    if old is None or new is None:
        return "added" if old is None else "removed"
    if old["is_schedulable"] != new["is_schedulable"]:
        return "came_back" if new["is_schedulable"] else "went_out"
    if (old["cause"], old["reason"]) == (new["cause"], new["reason"]):
        return None
    return "still_out" if not new["is_schedulable"] else "degraded" if new["cause"] else "recovered"


def _nodes(before: Analysis, after: Analysis) -> list[Row]:
    """Nodes that changed in the same way for the same reason are one row."""
    old, new = (_keyed(side, _NODES, "node") for side in (before, after))
    groups: dict[tuple[object, ...], Row] = {}

    def note(node: str, change: str, told: Row, fields: Row) -> None:
        what = {"change": change, "cause": told.get("cause"), "reason": told.get("reason"), "fields": fields}
        group = groups.setdefault(
            tuple(map(str, what.values())), what | {"names": [], "cpus": 0, "accelerators": 0}
        )
        group["names"].append(node)
        group["cpus"] += (new.get(node) or old[node])["cpus_total"] or 0
        group["accelerators"] += (new.get(node) or old[node])["accelerators_total"] or 0

    for node in sorted(old.keys() | new.keys()):
        if change := _node_change(old.get(node), new.get(node)):
            note(node, change, old[node] if change in ("came_back", "recovered") else new.get(node, {}), {})
        if (
            node in old
            and node in new
            and (fields := _fields(old[node], {k: new[node][k] for k in _HARDWARE}))
        ):
            note(node, "changed", {}, fields)
    for group in groups.values():
        names = group.pop("names")
        group |= {"nodes": len(names), "nodelist": hostlist.collapse(names)}
    return sorted(groups.values(), key=lambda group: (_NODE_CHANGES.index(group["change"]), -group["nodes"]))


def _queue_members(before: Analysis, after: Analysis) -> Iterator[Row]:
    """Nodes that moved between queues. Those that joined or left the cluster are told elsewhere."""
    sides = [
        {
            row["queue"]: set(row["nodes"])
            for row in side.rows("select queue, list(node) as nodes from queue_nodes group by 1")
        }
        for side in (before, after)
    ]
    old, new = sides
    lasting = set.intersection(
        *({row["node"] for row in side.rows("select node from nodes")} for side in (before, after))
    )
    for queue in sorted(before.queues.keys() & after.queues.keys()):
        was, now = old.get(queue, set()) & lasting, new.get(queue, set()) & lasting
        if was != now:
            fields = {
                "nodes": {"before": hostlist.collapse(sorted(was)), "after": hostlist.collapse(sorted(now))}
            }
            yield {"name": f"nodes of {queue}", "change": "changed", "fields": fields, "values": {}}


def _pair(old: float | None, new: float | None) -> Row:
    return {
        "before": old,
        "after": new,
        "change": None if old is None or new is None else round(new - old, 3),
    }


def _queue_room(before: Analysis, after: Analysis) -> list[Row]:
    old, new = (_keyed(side, "select * from queue_capacity", "queue") for side in (before, after))
    rows = [
        {"queue": queue} | {name: _pair(old[queue][name], new[queue][name]) for name in _QUEUE_ROOM}
        for queue in sorted(old.keys() & new.keys())
        if any(old[queue][name] != new[queue][name] for name in _QUEUE_ROOM)
    ]
    return sorted(rows, key=lambda row: [-abs(row[name]["change"] or 0) for name in _QUEUE_ROOM])


def _limit_usage(before: Analysis, after: Analysis) -> list[Row]:
    """The instances that filled, or that were full and have room again."""
    old, new = (
        {tuple(row[k] for k in _INSTANCE): row for row in side.rows(_FULL)} for side in (before, after)
    )
    lasting = {
        row["limit_id"] for row in after.rows("select limit_id from limits where usage_source != 'hidden'")
    }
    nothing = {"is_full": False, "used": 0}
    found = []
    for key, row in (old | new).items():
        was, now = old.get(key, nothing), new.get(key, nothing)
        if was["is_full"] != now["is_full"] and row["limit_id"] in lasting:
            own = {name: value for name, value in row.items() if name != "is_full"}
            found.append(
                own
                | {"change": "filled" if now["is_full"] else "freed", "used": _pair(was["used"], now["used"])}
            )
    return sorted(found, key=lambda row: (row["change"], [str(row[name]) for name in _INSTANCE]))


def _totals(analysis: Analysis, unread: set[str]) -> Row:
    totals = next(iter(analysis.rows("select * exclude (snapshot_id) from cluster_capacity")), {})
    [jobs] = analysis.rows(
        """
        select coalesce(sum(job_count) filter (where state = 'running'), 0)::bigint as jobs_running,
            coalesce(sum(job_count) filter (where state = 'pending'), 0)::bigint as jobs_pending
        from jobs
        """
    )
    return ({} if "nodes" in unread else totals) | ({} if "jobs" in unread else jobs)


def _unread(analysis: Analysis) -> dict[str, str]:
    """The facts that are missing or cut short. A failure that left the nodes listed is only a caveat."""
    has_nodes = bool(analysis.rows("select node from nodes limit 1"))
    unread = {
        gap["fact"]: gap["detail"]
        for gap in analysis.gaps
        if gap["cause"] != "hidden"
        and gap["fact"] in _FACTS
        and not (gap["fact"] == "nodes" and gap["cause"] != "damaged" and has_nodes)
    }
    if not has_nodes and not analysis.queues:
        detail = next(iter(unread.values()), "nothing is listed")
        return dict.fromkeys(_FACTS, detail)
    return unread


def diff(before: Analysis, after: Analysis, *, with_jobs: bool = False) -> Result:
    """A section is None where it could not be compared."""
    unread = {"before": _unread(before), "after": _unread(after)}
    missing = {*unread["before"], *unread["after"]}
    if "queues" in missing:
        # A queue's listing also holds limits and access lists.
        missing |= {"limits", "access"}

    def listed(*listings: _Listing) -> list[Row] | None:
        known = [listing for listing in listings if listing.fact not in missing]
        return [row for listing in known for row in _compared(before, after, listing)] if known else None

    old, new = _totals(before, set(unread["before"])), _totals(after, set(unread["after"]))
    has_machines = not missing & {"nodes", "queues"}
    queues = listed(_QUEUES) if "nodes" not in missing else None
    configuration = listed(*_CONFIGURATION)
    if has_machines:
        configuration = [*(configuration or []), *_queue_members(before, after)]
    body = {
        "before": before.header,
        "after": after.header,
        "elapsed_seconds": round((after.captured_at - before.captured_at).total_seconds()),
        "unreadable": {side: facts.get("nodes") for side, facts in unread.items()},
        "capacity": {name: _pair(old.get(name), new.get(name)) for name in old | new},
        "nodes": None if "nodes" in missing else _nodes(before, after),
        "queues": queues,
        "queue_capacity": _queue_room(before, after) if has_machines else None,
        "limits": listed(_LIMITS),
        "limit_usage": None if missing & {"limits", "usage", "jobs"} else _limit_usage(before, after),
        "reservations": listed(_RESERVATIONS),
        "configuration": configuration,
        "jobs": diff_jobs.changes(before, after) if with_jobs and "jobs" not in missing else None,
    }
    caveats = [
        f"not compared, as the {'first' if side == 'before' else 'second'} snapshot lacks them: "
        f"{', '.join(fact for fact, said in facts.items() if said == detail)} ({detail})"
        for side, facts in unread.items()
        for detail in dict.fromkeys(facts.values())
    ]
    if before.header["cluster"] != after.header["cluster"]:
        caveats.append(f"these are two clusters: {before.header['cluster']} and {after.header['cluster']}")
    if after.captured_at < before.captured_at:
        caveats.append("the second snapshot is the older, so changes are told backwards")
    if before.header["captured_by"] != after.header["captured_by"]:
        caveats.append("different users took the two snapshots, and may have been shown different things")
    errors = after.result("diff", {}).errors | before.result("diff", {}).errors
    return Result(
        "diff",
        after.header,
        errors,
        list(dict.fromkeys([*after.hypothetical_notes, *caveats, *before.notes, *after.notes])),
        body,
    )


def open_side(source: Source, name: str) -> Analysis:
    """A file, or the last snapshot at or before a time. An outage opens too, as it is what one looks for."""
    if name == "demo" or os.path.lexists(name):
        return open_analysis(replace(source, replay=name))
    is_demo = source.replay == "demo"
    history = open_history(source, None, name) if is_demo else open_history(replace(source, replay=name))
    if not history.entries:
        raise SourceError(f"there is no snapshot at or before {name}; `nodetop store` shows what is kept")
    trend_period.require_one_cluster(history)
    analysis = history.analysis(history.entries[-1].snapshot_id)
    analysis.notes += [trend_period.SIMULATED] * is_demo
    return analysis


def between(
    source: Source,
    first: str,
    second: str | None = None,
    changes: Sequence[str] = (),
    *,
    with_jobs: bool = False,
) -> Result:
    """Each side is what --replay takes. The second is by default `source`, or `latest` after a time; `--if` changes it."""
    before = open_side(source, first)
    is_live = second is None and source.replay is None and os.path.lexists(first)
    after = open_analysis(source) if is_live else open_side(source, second or source.replay or "latest")
    return diff(before, reading.changed(after, changes), with_jobs=with_jobs)


def with_and_without(after: Analysis) -> Result:
    """What the changes of `--if` do."""
    before = replace(after, changes=[])
    result = diff(before, after)
    result.body["waiting_jobs"], left = waiting.effects(before, after)
    result.body["waiting_jobs_not_judged"] = left
    if left:
        result.caveats.append(
            f"{left:,} more waiting jobs were not judged: only the first {waiting.MOST_JOBS} of the first"
            f" {waiting.MOST_OWNERS} users in the queue are; `--if ... why JOBID` judges any"
        )
    return result
