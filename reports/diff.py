"""Text for `diff`: the worst news first, and each section held to a few lines."""

from datetime import datetime
from typing import Any

from nodetop.analyze import wording
from nodetop.analyze.wording import counted
from nodetop.collect import hostlist
from nodetop.collect.record import Row
from nodetop.reports.common import local_time, number, size, span
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page
from nodetop.result import Result

_ROWS = 6
_EFFECTS = {
    "starts": ("starts", GOOD),
    "stuck": ("stuck", BAD),
    "unstuck": ("can start", GOOD),
    "hurt": ("hurt", WARN),
}
_TOTALS = {
    "nodes_schedulable": "nodes up",
    "effective_free_cpus": "CPUs usable",
    "cpus_allocated": "CPUs allocated",
    "effective_free_accelerators": "GPUs usable",
    "accelerators_allocated": "GPUs allocated",
    "jobs_running": "jobs running",
    "jobs_pending": "jobs pending",
}
_NODE_WORDS = {
    "went_out": ("went out", BAD),
    "removed": ("removed", BAD),
    "degraded": ("degraded", WARN),
    "still_out": ("still out", WARN),
    "changed": ("changed", ""),
    "came_back": ("came back", GOOD),
    "recovered": ("recovered", GOOD),
    "added": ("added", GOOD),
}
_Line = tuple[tuple[str, str], str]


def _arrow(page: Page) -> str:
    """The page's own ASCII for it would read as greater than."""
    return "->" if page.look.ascii else "→"


def _value(page: Page, result: Result, name: str, value: Any, row: Row) -> str:
    if value is None or value == []:
        return "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, datetime):
        return local_time(result, value)
    if isinstance(value, list):
        return hostlist.collapse(value) if name.startswith(("nodes", "hosts")) else ",".join(map(str, value))
    if name == "amount":
        return wording.quantity(value, row["resource"], row.get("measure"), page.look.units)
    if name.endswith("_bytes"):
        return size(page, value)
    if name.endswith("_seconds"):
        return span(value)
    return number(value) if isinstance(value, float) else str(value)


def _fields(page: Page, result: Result, fields: Row, row: Row) -> str:
    return "; ".join(
        (
            ""
            if name in ("value", "amount")
            else f"{name.removesuffix('_bytes').removesuffix('_seconds')} ".replace("_", " ")
        )
        + f" {_arrow(page)} ".join(
            _value(page, result, name, pair[side], row) for side in ("before", "after")
        )
        for name, pair in fields.items()
    )


def _node_line(page: Page, result: Result, group: Row) -> _Line:
    held = [counted(group["nodes"], "node"), counted(group["cpus"], "CPU")]
    held += [counted(group["accelerators"], "GPU")] * bool(group["accelerators"])
    why = ": ".join(filter(None, [group["cause"], group["reason"]]))
    if why and group["change"] in ("came_back", "recovered"):
        why = f"was {why}"
    detail = _fields(page, result, group["fields"], {}) or why
    return _NODE_WORDS[group["change"]], f"{group['nodelist']} ({', '.join(held)}) {detail}"


def _listed_line(page: Page, result: Result, row: Row) -> _Line:
    fields, values = row["fields"], row["values"]
    if "usable" in fields and fields["usable"]["after"] is not None:
        is_open = fields["usable"]["after"]
        state = _fields(page, result, {"state": fields["state"]}, values) if "state" in fields else None
        why = state or ("its nodes are back" if is_open else "it can start nothing")
        return ("reopened", GOOD) if is_open else ("closed", BAD), f"{row['name']}: {why}"
    if set(fields) == {"is_active"}:
        verb = "began" if values["is_active"] else "ahead"
        return (verb, WARN), f"{row['name']}: {_value(page, result, 'nodes', values.get('nodes'), values)}"
    telling = [
        name for name in ("value", "amount", "state", "nodes", "starts_at", "ends_at") if name in values
    ]
    prefix = {"starts_at": "from ", "ends_at": "to "}
    detail = _fields(page, result, fields, values) or " ".join(
        prefix.get(name, "") + _value(page, result, name, values[name], values) for name in telling
    )
    return (row["change"], ""), f"{row['name']}: {detail}" if detail else row["name"]


def _usage_line(page: Page, row: Row) -> _Line:
    whose = ", ".join(
        f"{key} {row[key]}" for key in ("user", "group", "account", "queue", "host") if row[key]
    )
    was, now, most = (
        size(page, amount) if row["resource"].endswith("_bytes") else number(amount)
        for amount in (row["used"]["before"], row["used"]["after"], row["capacity"])
    )
    name = f"{row['name']} ({whose})" if whose else row["name"]
    text = f"{name}: {was} {_arrow(page)} {now} of {most} ({wording.resource_name(row['resource'])})"
    return (row["change"], WARN if row["change"] == "filled" else GOOD), text


def _job_line(job: Row) -> _Line:
    amounts = [
        counted(job[key], noun) for key, noun in (("cpus", "CPU"), ("accelerators", "GPU")) if job[key]
    ]
    return (job["job_id"], QUIET), ", ".join(filter(None, [job["user"], job["queue"], *amounts]))


def _section(page: Page, title: str, lines: list[_Line], show_all: bool) -> None:
    if not lines:
        return
    page.blank()
    page.line((title, STRONG))
    for (word, style), text in lines if show_all else lines[:_ROWS]:
        page.prose(text if show_all or len(text) < 300 else text[:300] + "…", "", (f"  {word:<10} ", style))
    if len(lines) > _ROWS and not show_all:
        page.line((f"  and {len(lines) - _ROWS} more: --all shows them", QUIET))


def _moved(page: Page, pair: Row) -> Cell:
    if pair["before"] == pair["after"]:
        return (number(pair["after"]), QUIET) if pair["after"] else None
    return f"{number(pair['before'])} {_arrow(page)} {number(pair['after'])}"


def _headline(page: Page, body: Row) -> None:
    for side, when in (("before", "first"), ("after", "second")):
        if detail := body["unreadable"][side]:
            page.prose(f"the nodes could not be read at the {when} instant: {detail}", BAD, ("✗ ", BAD))
    up = body["capacity"].get("nodes_schedulable", {})
    if up.get("change"):
        mark, style, more = ("▲ ", BAD, "fewer") if up["change"] < 0 else ("● ", GOOD, "more")
        nodes = "node takes" if abs(up["change"]) == 1 else "nodes take"
        page.prose(
            f"{abs(up['change'])} {more} {nodes} jobs: {up['after']}, from {up['before']}",
            style,
            (mark, style),
        )


def _waiting(page: Page, jobs: list[Row], show_all: bool) -> None:
    lines = [
        (
            mark,
            f"job {job['job_id']} of {job['user']} in {job['queue']}"
            + f": {job['detail']}" * bool(job["detail"]),
        )
        for effect, mark in _EFFECTS.items()
        for job in jobs
        if job["effect"] == effect
    ]
    _section(page, "waiting jobs", lines, show_all)
    if not jobs:
        page.blank()
        page.prose("no waiting job would start, be stuck or lose nodes", QUIET)


def diff(page: Page, result: Result, show_all: bool = False) -> None:
    body, term = result.body, result.snapshot["queue_term"]
    first, second = (local_time(result, body[side]["captured_at"]) for side in ("before", "after"))
    if "waiting_jobs" in body:
        page.prose(f"if {'; '.join(result.snapshot['hypothetical'])}", STRONG)
    else:
        page.prose(f"{first} {_arrow(page)} {second} ({span(body['elapsed_seconds'])})")
    page.blank()
    _headline(page, body)
    page.blank()
    totals = [(label, body["capacity"][name]) for name, label in _TOTALS.items() if name in body["capacity"]]
    page.table(
        [Column(""), Column("before", True), Column("after", True), Column("change", True)],
        [
            [
                label,
                number(p["before"]),
                number(p["after"]),
                ("+" * (p["change"] > 0) + number(p["change"])) if p["change"] else "",
            ]
            for label, p in totals
            if p["before"] or p["after"]
        ],
    )

    def listed(key: str) -> list[_Line]:
        return [_listed_line(page, result, row) for row in body[key] or ()]

    sections = {
        "nodes": [_node_line(page, result, group) for group in body["nodes"] or ()],
        f"{term}s": sorted(listed("queues"), key=lambda line: line[0][1] != BAD),
        "limits": listed("limits") + [_usage_line(page, row) for row in body["limit_usage"] or ()],
        "reservations": listed("reservations"),
        "configuration": listed("configuration"),
    }
    for title, lines in sections.items():
        _section(page, title, lines, show_all)
    for change, jobs in (body["jobs"] or {}).items():
        title = f"{counted(len(jobs), 'job')} {change}"
        _section(page, title, [_job_line(job) for job in jobs], show_all)
    if "waiting_jobs" in body:
        _waiting(page, body["waiting_jobs"], show_all)
    if room := body["queue_capacity"]:
        page.blank()
        page.table(
            [
                Column(term, least=12),
                Column("nodes up", True),
                Column("cpus usable", True),
                Column("gpus usable", True),
            ],
            [
                [row["queue"], *(_moved(page, row[key]) for key in list(row)[1:])]
                for row in room[: None if show_all else _ROWS]
            ],
        )
        if len(room) > _ROWS and not show_all:
            page.line((f"and {len(room) - _ROWS} more: --all shows them", QUIET))
    keys = dict(zip(sections, ("nodes", "queues", "limits", "reservations", "configuration"), strict=True))
    if same := [title for title, lines in sections.items() if not lines and body[keys[title]] is not None]:
        page.blank()
        page.prose(f"no change in {', '.join(same)}", QUIET)
