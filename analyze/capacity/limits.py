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


def _with_budget(limit: Row, instance: Row) -> Row:
    """A budget's usage is what was spent, and what running jobs may yet spend. Other limits have neither."""
    if limit["measure"] != "budget_minutes" or instance["used"] is None:
        return instance | {"spent": None, "promised": None}
    return instance | {"spent": round(instance["used"] - instance["promised"], 3)}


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
        "instances": [_with_budget(limit, instance) for instance in instances],
    }


def limits(analysis: Analysis, name: str | None = None) -> Result:
    """With no name, those that bind the viewer, closest to full first."""
    question = access.to_every_queue(analysis)
    unread = [gap for gap in analysis.gaps if gap["fact"] == "limits"]
    is_mine = name is None and analysis.user is not None
    chosen = every = question.rows(
        "select * from _limit_report where binds_you or not ? order by name, limit_id", [is_mine]
    )
    count = analysis.rows("select count(*) as limits from limits")[0]["limits"]
    if name not in (None, "all"):
        chosen = _named(every, str(name))
        if not chosen:
            known = list(dict.fromkeys(limit["name"] for limit in every))
            doubt = f" among those that could be read ({unread[0]['detail']})" if unread else ""
            raise UsageError(f"no limit {name!r}{doubt}; {near(str(name), known)}")
    instances: dict[str, list[Row]] = {}
    ids = [limit["limit_id"] for limit in chosen if limit["is_counted"]]
    for row in question.rows("select * from _instance_report(?, ?)", [ids, not is_mine]) if ids else ():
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
        "listed" if described else "unreadable" if unread else "none_bind_you" if count else "none_configured"
    )
    body = {
        "state": state,
        "showing": "yours" if is_mine else name or "all",
        "not_shown": count - len(chosen),
        "fair_share": analysis.rows("select * from _my_fair_share order by account, queue nulls first"),
    }
    return analysis.result("limits", body | {"limits": described})
