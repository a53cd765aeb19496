"""Text for `jobs` and `limits`."""

from nodetop.analyze import wording
from nodetop.collect.record import Row
from nodetop.reports.common import number, size, span, until
from nodetop.reports.page import GOOD, QUIET, STRONG, WARN, Cell, Column, Page, meter
from nodetop.result import Result

_MOST_NAMES = 8
_MEASURES = {
    "job": "for one job",
    "job_min": "at least, for one job",
    "job_floor": "at least, for one job",
    "job_minutes": "for one job",
    "node": "for one job on one node",
    "running": "running at once",
    "submitted": "waiting or running",
    "running_minutes": "left to running jobs",
    "budget_minutes": "as a budget",
}
_NO_LIMITS = {
    "unreadable": "The limits could not be read, so none is shown. That does not mean that there are none.",
    "none_bind_you": "No limit binds you.",
    "none_configured": "No limits are configured.",
}


def job_columns(result: Result) -> list[Column]:
    return [
        Column("job", least=14),
        Column("user", optional=4, least=8),
        Column(result.snapshot["queue_term"], optional=5, least=9),
        Column("state"),
        Column("nodes", True, optional=6),
        Column("cpus", True),
        Column("mem", True, optional=2),
        Column("gpus", True),
        Column("left", True, optional=3),
        Column("name", optional=7, least=10),
        Column("where or why", optional=1, least=14),
    ]


def _gpus(count: int | None, on_slices: bool) -> str:
    return wording.counted(count, "slice") if count and on_slices else number(count)


def job_cells(page: Page, result: Result) -> list[list[Cell]]:
    """On a node, CPUs, memory and GPUs are the job's share of that node."""
    jobs, is_on_node = result.body["jobs"], bool(result.body["node"])
    has_gpus = any(job["accelerators"] for job in jobs)
    rows: list[list[Cell]] = []
    for job in jobs:
        held, left = job["share"] if is_on_node else job, job["remaining_seconds"]
        rows.append(
            [
                job["job_id"],
                None if result.body["user"] else job["user"],
                job["queue"],
                (job["state"], GOOD if job["state"] == "running" else WARN),
                number(job["node_count"]) if job["node_count"] else None,
                number(held["cpus"]),
                size(page, held["memory_bytes"]) if held["memory_bytes"] is not None or is_on_node else None,
                _gpus(held["accelerators"], job["on_slices"]) if has_gpus else None,
                None if left is None else span(left) if left > 0 else ("overdue", WARN),
                job["name"],
                job["nodelist"] or job["reason"],
            ]
        )
    return rows


def jobs(page: Page, result: Result) -> None:
    body = result.body
    page.blank()
    if body["node"]:
        page.line((body["node"], STRONG), ("  each job's share there", QUIET))
    if body["jobs"]:
        page.table(job_columns(result), job_cells(page, result))
    else:
        page.prose(body["empty_reason"])
    if body["held_back"]:
        page.prose(f"{body['held_back']} more: -n N shows them", QUIET)


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more


def _scope(result: Result, limit: Row) -> str:
    nouns = {"queue": result.snapshot["queue_term"], "account": result.snapshot["account_term"], "qos": "QOS"}
    parts = []
    for dimension, scope in limit["scope"].items():
        noun, included = nouns.get(dimension, dimension), scope["included"]
        if scope["each"]:
            words = (
                f"each {noun}"
                + (f" of {_some(included)}" if included else "")
                + " (implied)" * scope.get("implied", False)
            )
        elif included is not None:
            words = (
                f"{noun} {included[0]}"
                if len(included) == 1
                else f"{noun}s {_some(included) or '(none)'} together"
            )
        else:
            words = f"any {noun}" if scope["excluded"] else ""
        if dimension == "qos" and limit["attached_queues"]:
            words += f", or {nouns['queue']} {_some(limit['attached_queues'])}"
        parts.append(words + (f" but not {_some(scope['excluded'])}" if scope["excluded"] else ""))
    parts += [f"only {_some(limit['only_for'])}"] * bool(limit["only_for"]) + [
        f"not {_some(limit['not_for'])}"
    ] * bool(limit["not_for"])
    return "; ".join(filter(None, parts)) or "everyone together"


def _setting(page: Page, limit: Row) -> str:
    resource, measure = limit["resource"], limit["measure"]
    amount = limit["capacity"] is not None and wording.quantity(
        limit["capacity"], resource, measure, page.look.units
    )
    if limit["percent"] is not None:
        return f"{number(limit['percent'])}% of {wording.resource_name(resource)}" + (
            f" ({amount})" if amount else ""
        )
    return amount or f"an amount of {wording.resource_name(resource)} that could not be read"


def _remarks(limit: Row) -> str:
    remarks = ["not enforced"] * (not limit["enforced"])
    if limit["overridden_by"]:
        remarks.append(
            f"overridden {'by' if limit['overridden'] else 'for jobs under'} {_some(limit['overridden_by'])}"
        )
    return "; ".join(remarks)


def _instance(page: Page, result: Result, limit: Row, instance: Row) -> list[Cell]:
    def amount(value: float | None) -> str:
        return size(page, value) if limit["resource"].endswith("_bytes") else number(value)

    label = " ".join(instance[key] for key in ("user", "group", "account", "queue", "host") if instance[key])
    jobs = instance["jobs"]
    held = f"job {jobs[0]}" if len(jobs) == 1 else f"{len(jobs)} jobs: {_some(jobs)}" if jobs else ""
    ends = (
        instance["first_ends_at"]
        and f"{'ends' if len(jobs) == 1 else 'first ends'} {until(result, instance['first_ends_at'])}"
    )
    return [
        label or "in all",
        [(amount(instance["used"]), ""), (f" of {amount(instance['capacity'])} used", QUIET)],
        meter(instance["fraction"], 1),
        ("full", WARN) if (instance["fraction"] or 0) >= 1 else "",
        (ends or "", QUIET),
        (held, QUIET),
    ]


def _budgets(page: Page, limit: Row) -> None:
    for instance in limit["instances"]:
        if instance["spent"] is not None and instance["remaining"] is not None:
            spent, promised, left = (
                wording.quantity(round(instance[key]), limit["resource"], limit["measure"], page.look.units)
                for key in ("spent", "promised", "remaining")
            )
            whose = " ".join(filter(None, (instance[key] for key in ("user", "group", "account", "queue"))))
            whose = f"{whose}: " * bool(whose and len(limit["instances"]) > 1)
            page.prose(f"{whose}{spent} spent, {promised} promised to running jobs, {left} left", "", "  ")


def _fair_share(page: Page, result: Result) -> None:
    if not (shares := result.body["fair_share"]):
        return
    page.blank()
    page.items([("Your fair share", STRONG), ("from 0 to 1; higher goes first, and use lowers it", QUIET)])
    rows: list[list[Cell]] = [
        [
            share["account"] + f" in {share['queue']}" * bool(share["queue"]),
            f"{share['factor']:.2f}",
            meter(share["factor"], 1),
            (f"adds {share['priority_points']:,.0f} to a job's priority", QUIET),
        ]
        for share in shares
    ]
    page.table(
        [Column("", least=14), Column("", True), Column("", optional=1), Column("", optional=2)], rows, 2
    )


def limits(page: Page, result: Result) -> None:
    body = result.body
    page.blank()
    if not body["limits"]:
        page.prose(_NO_LIMITS[body["state"]])
    columns = [Column("", least=14), Column("", True), Column("", optional=1), Column("", optional=4)]
    columns += [Column("", optional=2), Column("", optional=3, least=12)]
    for limit in body["limits"]:
        page.blank()
        setting = f"{_setting(page, limit)} {_MEASURES.get(limit['measure'], '')}"
        page.items([(limit["name"], STRONG), setting])
        page.prose(_scope(result, limit), QUIET, "  ")
        if remarks := _remarks(limit):
            page.prose(remarks, WARN, "  ")
        if limit["instances"]:
            page.table(
                columns,
                [_instance(page, result, limit, instance) for instance in limit["instances"]],
                indent=2,
            )
            _budgets(page, limit)
        elif limit["usage"] != "per_job":
            is_hidden = limit["usage"] == "hidden"
            page.prose(
                "its usage is hidden from us" if is_hidden else "nothing is counted against it yet",
                WARN if is_hidden else "",
                "  ",
            )
    if body["showing"] in ("yours", "all"):
        _fair_share(page, result)
    if body["not_shown"] and body["showing"] == "yours":
        page.blank()
        page.prose(f"{body['not_shown']} more that do not bind you: `nodetop limits all` shows them", QUIET)
