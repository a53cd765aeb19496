"""Text for when a job will start and what it waits for: forecasts, holders, arrays and timelines."""

from datetime import datetime

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.reports.common import local_time, span, until
from nodetop.reports.page import QUIET, STRONG, Page
from nodetop.result import Result

_MOST_NAMED = 6


def rough(seconds: float) -> str:
    """A forecast is not good to the minute, so it is not written so. It is rounded up, to stay a bound."""
    steps = ((60, 1), (600, 60), (4 * 3600, 300), (2 * 86400, 3600))
    step = next((step for below, step in steps if seconds < below), 6 * 3600)
    return span(-(-seconds // step) * step)


def wait_range(forecast: Row) -> str:
    return (
        f"usually {rough(forecast['wait_p50_seconds'])}; 9 in 10 within {rough(forecast['wait_p90_seconds'])}"
    )


def basis(forecast: Row) -> str:
    held = forecast["backtest_coverage"]
    record = (
        "too few to test such bounds" if held is None else f"such bounds held for {held:.0%} of recent jobs"
    )
    return f"from {forecast['sample_size']:,} past jobs; {record}"


def forecast(page: Page, result: Result) -> None:
    if found := result.body["forecast"]:
        page.prose(f"{'Remaining wait' if result.body['job'] else 'Wait'}: {wait_range(found)}.", STRONG)
        page.prose(f"That is {basis(found)}.", QUIET)


def holders(result: Result, blocker: Row) -> str:
    by_user: dict[str | None, list[str]] = {}
    for job in blocker["holder_jobs"][:_MOST_NAMED]:
        by_user.setdefault(job["user"], []).append(job["job_id"])
    named = [", ".join(ids) + f" ({user})" * bool(user) for user, ids in by_user.items()]
    total, enough = blocker["holders_total"], blocker["enough_end_at"]
    words: str = (
        f"{'kept for' if blocker['gate'] == 'time' else 'held by'} job{'s' * (total > 1)} {', '.join(named)}"
    )
    words += f" and {total - _MOST_NAMED:,} more" * bool(total > _MOST_NAMED)
    if enough is None:
        return words
    when = until(result, enough)
    ends = "its time is up" if total == 1 else "enough of them reach their time limits"
    return f"{words}; {ends} {'now' if when == 'overdue' else when}"


def array(page: Page, result: Result) -> None:
    if not (found := result.body["array"]):
        return
    cause = {
        "throttle": "as the array itself asks",
        "limit": f"under the limit {found['limit']}",
        "nodes": "as the nodes hold no more, even when empty",
    }.get(found["cap"])
    tasks = counted(found["tasks"], "task")
    page.prose(
        f"At most {found['at_once']:,} of its {tasks} can run at once, {cause}."
        if cause
        else f"All of its {tasks} can run at once, when there is room."
    )


def _clock(result: Result, moment: datetime, last: datetime | None) -> str:
    """With the date only where it changes."""
    day, time = local_time(result, moment).split()[:2]
    return time if last and local_time(result, last).startswith(day) else f"{day[5:]} {time}"


def _step(step: Row) -> str:
    def cause(blocker: Row) -> str:
        ids, more = blocker["holders"][:_MOST_NAMED], blocker["holders_total"] - _MOST_NAMED
        named = ", ".join(ids) + f" and {more:,} more" * (more > 0)
        return str(blocker["detail"]) + f" (job{'s' * (len(ids) > 1)} {named})" * bool(ids)

    causes = "; ".join(map(cause, step["blockers"][:3])) or "nothing held it"
    return causes + f"; the scheduler said {step['reason']}" * bool(step["reason"])


def timeline(page: Page, result: Result) -> None:
    steps, run = result.body["timeline"], result.body["run"]
    if run is None or not (steps or run["started_at"] or run["ended_at"]):
        return
    page.blank()
    page.items(
        [("Timeline", STRONG), (local_time(result, result.snapshot["captured_at"]).split()[-1], QUIET)]
    )
    lines: list[tuple[datetime | None, datetime | None, str]] = [(run["submitted_at"], None, "submitted")]
    lines += [(step["from"], step["until"], f"{step['verdict']}: {_step(step)}") for step in steps]
    waited = run["wait_seconds"]
    lines.append((run["started_at"], None, "started" + ("" if waited is None else f", after {span(waited)}")))
    lines.append((run["ended_at"], None, "ended" + f": {run['state']}" * (run["state"] != "unknown")))
    last, leads = None, []
    for start, end, words in lines:
        if start:
            lead = _clock(result, start, last) + (
                f" to {_clock(result, end, start)}" if end and end > start else ""
            )
            leads.append((lead, words))
            last = end or start
    width = max(len(lead) for lead, _ in leads) + 2
    for lead, words in leads:
        page.prose(words, "", (lead.ljust(width), QUIET))


def past_job(page: Page, result: Result) -> None:
    run = result.body["run"]
    fate = "has left the queue"
    if run["state"] in ("running", "suspended"):
        fate = f"is {run['state']}"
    elif run["ended_at"]:
        fate = "has ended" if run["started_at"] or run["state"] == "unknown" else "ended before it started"
    page.prose(f"job {run['job_id']} {fate}", STRONG)
    amounts = (("node_count", "node"), ("cpus", "CPU"), ("accelerators", "GPU"))
    queue = run["queue"] and f"{result.snapshot['queue_term']} {run['queue']}"
    page.items(
        [run["user_name"], queue, ", ".join(counted(run[key], noun) for key, noun in amounts if run[key])]
    )
    timeline(page, result)
