"""`limits`: each limit with its scope, and each instance that is being counted."""

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.verdicts import access
from nodetop.collect.record import Row
from nodetop.errors import UsageError, near
from nodetop.result import Result

_DIMENSIONS = {
    "users": "user",
    "groups": "group",
    "accounts": "account",
    "queues": "queue",
    "qos": "qos",
    "hosts": "host",
}
_LIMITS = """
select
    l.*,
    _is_counted(l.measure) as is_counted,
    m.limit_id is not null as binds_you,
    coalesce(m.overridden_by, []) as overridden_by,
    coalesce(m.is_always_overridden, false) as overridden,
    p.amount as percent_amount
from limits as l
left join _my_limits as m using (limit_id)
left join (select * from _percent_amounts where host is null) as p using (limit_id)
order by l.name, l.limit_id
"""
_INSTANCES = """
with holders as (
    select limit_id, user_name, group_name, account, queue, host, min(ends_at) as first_ends_at,
        list(job_id order by ends_at, job_id) as jobs
    from limit_holders where limit_id in (select unnest($ids)) group by all
)

select
    u.limit_id, u.user_name as user, u.group_name as "group", u.account, u.queue, u.host, u.used, u.capacity,
    case when u.capacity > 0 then u.used / u.capacity when u.used is not null and u.capacity = 0 then 1 end as fraction,
    coalesce(h.jobs, []) as jobs,
    h.first_ends_at
from limit_usage as u
cross join _me as me
left join holders as h on u.limit_id = h.limit_id
    and (u.user_name, u.group_name, u.account, u.queue, u.host)
    is not distinct from (h.user_name, h.group_name, h.account, h.queue, h.host)
where u.limit_id in (select unnest($ids)) and ($everyone or (
    coalesce(u.user_name = me.user_name, true)
    and coalesce(list_contains(me.limit_groups, u.group_name), true)
    and coalesce(list_contains(me.accounts, u.account), true)
))
order by fraction desc nulls last, u.user_name, u.group_name, u.account, u.queue, u.host
"""


def _named(limits: list[Row], name: str) -> list[Row]:
    """By whole name, or by any part of it: `gpu` finds `gpu:MaxWall`, and so does `maxwall`."""
    wanted = name.lower()
    exact = [limit for limit in limits if wanted in (limit["name"].lower(), limit["limit_id"].lower())]
    return exact or [
        limit
        for limit in limits
        if wanted in limit["name"].lower().replace("/", ":").split(":")
        or limit["name"].lower().startswith(f"{wanted}:")
    ]


def _describe(limit: Row, instances: list[Row]) -> Row:
    if not limit["is_counted"]:
        usage = "per_job"
    else:
        usage = "hidden" if limit["usage_source"] == "hidden" else "counted" if instances else "no_instance"
    scope = {
        one: {
            "included": limit[many],
            "excluded": limit[f"{many}_excluded"],
            "each": bool(limit.get(f"per_{one}")),
        }
        for many, one in _DIMENSIONS.items()
    }
    scope["host"]["implied"] = limit["is_per_host_implied"]
    own = (
        "name",
        "limit_id",
        "resource",
        "measure",
        "amount",
        "percent",
        "binds_you",
        "overridden",
        "overridden_by",
    )
    return {key: limit[key] for key in own} | {
        "capacity": limit["amount"] if limit["amount"] is not None else limit["percent_amount"],
        "enforced": limit["is_enforced"],
        "scope": scope,
        "attached_queues": limit["attached_queues"],
        "only_for": limit["traits"],
        "not_for": limit["traits_excluded"],
        "usage": usage,
        "instances": instances,
    }


def limits(analysis: Analysis, name: str | None = None) -> Result:
    """With no name, those that bind the viewer, closest to full first."""
    access.bind_every_way(analysis)
    every = analysis.rows(_LIMITS)
    unread = [gap for gap in analysis.gaps if gap["fact"] == "limits"]
    is_mine = name is None and analysis.user is not None
    chosen = [limit for limit in every if limit["binds_you"]] if is_mine else every
    if name not in (None, "all"):
        chosen = _named(every, str(name))
        if not chosen:
            known = list(dict.fromkeys(limit["name"] for limit in every))
            doubt = f" among those that could be read ({unread[0]['detail']})" if unread else ""
            raise UsageError(f"no limit {name!r}{doubt}; {near(str(name), known)}")
    instances: dict[str, list[Row]] = {}
    ids = [limit["limit_id"] for limit in chosen if limit["is_counted"]]
    for row in analysis.rows(_INSTANCES, {"ids": ids, "everyone": not is_mine}) if ids else ():
        instances.setdefault(row.pop("limit_id"), []).append(row)
    described = [_describe(limit, instances.get(limit["limit_id"], [])) for limit in chosen]
    described.sort(
        key=lambda limit: (
            limit["overridden"] or not limit["enforced"],
            -max((instance["fraction"] or 0 for instance in limit["instances"]), default=0),
            limit["usage"] == "per_job",
        )
    )
    state = (
        "listed" if described else "unreadable" if unread else "none_bind_you" if every else "none_configured"
    )
    body = {
        "state": state,
        "showing": "yours" if is_mine else name or "all",
        "not_shown": len(every) - len(chosen),
    }
    return analysis.result("limits", body | {"limits": described})
