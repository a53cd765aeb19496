"""Text for `where`, `why` and `check`."""

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.collect.units import write_clock
from nodetop.reports import outlook
from nodetop.reports.common import models, number, of, plural, size, span, until
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page
from nodetop.result import Result

_MOST_EXPLAINED = 8
_VERDICTS = {
    "RUN NOW": ("●", GOOD, "submit"),
    "QUEUE": ("◐", "color(33)", "submit and wait"),
    "LIMIT": ("▲", WARN, "resize, shorten, or wait for usage to end"),
    "TOO FEW": ("▲", WARN, "ask for fewer nodes"),
    "WRONG HW": ("✗", BAD, "go elsewhere"),
    "BLOCKED": ("○", BAD, "closed, or not open to you"),
    "NO ANSWER": ("?", WARN, "we could not find out"),
}
_OUTCOMES = {
    "starts": "it would start at the scheduler's next pass",
    "waits": "it would be accepted, and start once something ends",
    "stuck": "it would be accepted, and never start unless it or the cluster is changed",
    "rejected": "it would be refused at submission",
    "unknown": "a deciding fact is hidden or could not be read",
}
_HOLDS = {
    ("HELD", "waits"): "it is held, and starts only once it is released",
    ("BEGIN_TIME", "waits"): "it waits for its begin time",
    (
        "DEPENDENCY",
        "stuck",
    ): "it never starts, as its dependency cannot be met; remove that, or cancel the job",
}
_GATE_MARKS = {"passed": ("✓", GOOD), "failed": ("✗", BAD), "unknown": ("?", WARN)}


def verdict_cell(verdict: str) -> Cell:
    mark, style, _ = _VERDICTS[verdict]
    return (f"{mark} {verdict}", style)


def request_words(page: Page, request: Row) -> str:
    words = [
        counted(request[key], noun) for key, noun in (("nodes", "node"), ("tasks", "task")) if key in request
    ]
    most_nodes = request.get("max_nodes") or request.get("nodes") or 1
    if most_nodes > (request.get("nodes") or most_nodes):
        words[0] = f"{request['nodes']} to {most_nodes} nodes"
    if "tasks_per_node" in request:
        words.append(f"{counted(request['tasks_per_node'], 'task')} a node")
    has_tasks = request.get("tasks", 1) > 1 or request.get("tasks_per_node", 1) > 1
    each = " a node" * (most_nodes > 1)
    words.append(counted(request.get("cpus_per_task", 1), "CPU") + (" a task" if has_tasks else each))
    gpu = f"{' or '.join(request.get('accelerator_models', ())) or request.get('accelerator_kind', '')} GPU".strip()
    for per, suffix in (("node", each), ("task", " a task"), ("job", "")):
        if amount := request.get(f"accelerators_per_{per}"):
            words.append(counted(amount, gpu) + suffix)
    for per, suffix in (("node", each), ("cpu", " a CPU"), ("task", " a task"), ("accelerator", " a GPU")):
        if amount := request.get(f"memory_per_{per}_bytes"):
            words.append(size(page, amount) + suffix)
    if "accelerator_memory_bytes" in request:
        words.append(f"GPUs of at least {size(page, request['accelerator_memory_bytes'])}")
    words += [f"needs {' '.join(request['needs'])}"] if "needs" in request else []
    return ", ".join(
        words + ([write_clock(request["walltime_seconds"])] if "walltime_seconds" in request else [])
    )


def _start(result: Result, place: Row) -> Cell:
    if place["starts_now"]:
        return ("now", GOOD)
    if place["earliest_start"] is None:
        return None
    return until(result, place["earliest_start"]) + ("" if place["start_from_scheduler"] else "*")


def _access(place: Row) -> Cell:
    age = place["access_age_seconds"]
    style = {"refused": BAD, "unconfirmed": WARN, "declared": QUIET}.get(place["access"], "")
    return (place["access"] + (f" {span(age)} ago" if age is not None else ""), style)


def placement_columns(result: Result) -> list[Column]:
    return [
        Column(""),
        Column(result.snapshot["queue_term"], least=14),
        Column("free", True, optional=2),
        Column("capable", True, optional=1),
        Column("usual wait", True),
        Column("9 in 10", True),
        Column("start"),
        Column("access", optional=3),
        Column(result.snapshot["account_term"], optional=4, least=10),
        Column("gpus", optional=5, least=10),
    ]


def placement_cells(result: Result) -> list[list[Cell]]:
    places = result.body["placements"]
    is_tested = any(place["access"] != "declared" for place in places)
    is_varied = len({place["account"] for place in places if place["verdict"] != "BLOCKED"}) > 1
    wants_gpus = any(key.startswith("accelerators_per") for key in result.body["request"])
    return [
        [
            verdict_cell(place["verdict"]),
            place["queue"]
            + (f" → {place['destination']}" if place["destination"] else "")
            + " (slices)" * place["on_slices"],
            number(place["nodes_free"]),
            of(place["nodes_capable"], place["nodes_considered"]),
            *(
                place["forecast"] and outlook.rough(place["forecast"][key])
                for key in ("wait_p50_seconds", "wait_p90_seconds")
            ),
            _start(result, place),
            _access(place) if is_tested else None,
            place["account"] if is_varied else None,
            models(place["accelerator_models"]) if wants_gpus else None,
        ]
        for place in places
    ]


def _explanation(place: Row) -> str:
    reasons = list((place["blocked_reasons"] | place["hardware_reasons"]).items())[:4]
    histogram = "; ".join(f"{counted(nodes, 'node')}: {reason}" for reason, nodes in reasons)
    return "; ".join(
        blocker["detail"]
        + (f" ({histogram})" if blocker["resource"] == "nodes" and not blocker["limit"] and reasons else "")
        for blocker in place["blockers"][:3]
    )


def _submit(page: Page, row: Row) -> None:
    if row["edits"]:
        edits = "; ".join(
            f"change line {edit['line']} to `{edit['to']}`"
            if edit["to"]
            else f"delete line {edit['line']}, `{edit['from']}`"
            for edit in row["edits"]
        )
        lead = (
            "first edit the script: " if row["needs_edit"] else "no flag overrides the script, so sed will "
        )
        page.prose(lead + edits, WARN if row["needs_edit"] else QUIET, "  ")
    page.verbatim(row["submit_line"] or "")


def _fixes(page: Page, fixes: list[Row], title: str, *, is_queued: bool = False) -> None:
    page.blank()
    page.line((title, STRONG))
    for fix in fixes:
        again = "; for that, cancel it and submit its script again" * (is_queued and not fix["alter_line"])
        again += f" ({outlook.wait_range(fix['forecast'])})" if fix["forecast"] else ""
        page.prose(
            fix["change"] + again + " (not tested)" * (fix["access"] == "unconfirmed"), "", ("→ ", GOOD)
        )
        if fix["alter_line"]:
            page.verbatim(fix["alter_line"])
        else:
            _submit(page, fix)


def where_legend(page: Page, places: list[Row]) -> None:
    legend: list[Cell] = [
        (f"{v}: {_VERDICTS[v][2]}", QUIET) for v in _VERDICTS if any(p["verdict"] == v for p in places)
    ]
    if any(p["earliest_start"] and not p["starts_now"] and not p["start_from_scheduler"] for p in places):
        legend.append(("* if every job used all its time", QUIET))
    if any(place["start_from_scheduler"] for place in places):
        legend.append(("unmarked starts are the scheduler's", QUIET))
    page.items([*legend, ("free and capable count nodes", QUIET)] if places else [])


def where(page: Page, result: Result) -> None:
    body, places = result.body, result.body["placements"]
    page.prose(request_words(page, body["request"]), STRONG)
    outcomes = {place["outcome"] for place in places}
    if body["elsewhere"] and "starts" not in outcomes:
        page.line(("NOT HERE", WARN), f"  it would start at once in another {result.snapshot['queue_term']}")
    elif "unknown" in outcomes and "starts" not in outcomes:
        page.line(("NOT KNOWN", WARN), "  it may start at once where the verdict is NO ANSWER")
    elif "starts" not in outcomes:
        page.line(("NOWHERE NOW", WARN), "  nothing would start it at once")
    page.blank()
    if places:
        page.table(placement_columns(result), placement_cells(result))
    where_legend(page, places)
    where_advice(page, result)


def where_advice(page: Page, result: Result) -> None:
    """What holds the job in each queue, what to change, and how to submit it."""
    body, places = result.body, result.body["placements"]
    if ruled_out := body["ruled_out"]:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in ruled_out.items())
        page.prose(f"of {plural(result, body['considered'])}, not shown: {counts}; --all shows them", QUIET)
    page.blank()
    held = [place for place in places if place["blockers"]]
    for place in held if not ruled_out else held[:_MOST_EXPLAINED]:
        mark, style, _ = _VERDICTS[place["verdict"]]
        page.prose(f"{place['queue']}: {_explanation(place)}", "", (f"{mark} ", style))
        if forecast := place["forecast"]:
            page.prose(f"wait: {outlook.wait_range(forecast)} ({outlook.basis(forecast)})", QUIET, "  ")
    for place in places:
        if place["nodes_unverified"]:
            page.prose(
                f"{place['queue']}: {counted(place['nodes_unverified'], 'node')} set aside, GPU not identified",
                "",
                ("? ", WARN),
            )
    if body["best_fix"]:
        _fixes(page, [body["best_fix"]], "To start now")
    if body["elsewhere"]:
        _fixes(page, body["elsewhere"], "Elsewhere it would start now")
    if places and places[0]["outcome"] in ("starts", "waits") and places[0]["submit_line"]:
        page.blank()
        page.line(("To submit" if places[0]["starts_now"] else "To submit as it is, and wait", STRONG))
        _submit(page, places[0])
    sliced = next((place for place in places[1:] if place["starts_now"] and place["on_slices"]), None)
    if sliced and sliced["submit_line"] and not places[0]["starts_now"]:
        page.blank()
        page.line(("To start now on slices of GPUs", STRONG))
        _submit(page, sliced)


def why(page: Page, result: Result) -> None:
    body, job = result.body, result.body["job"]
    if body["verdict"] is None:
        return outlook.past_job(page, result)
    page.prose((f"job {job['job_id']}: " if job else "") + request_words(page, body["request"]), STRONG)
    page.blank()
    outcome = _OUTCOMES[body["outcome"]]
    if job:
        outcome = (
            outcome.replace("be accepted, and ", "")
            .replace("it would", "it will")
            .replace("be refused at submission", "not start")
        )
    codes = {
        blocker["code"] for blocker in body["blockers"] if blocker["fatal"] == (body["outcome"] == "stuck")
    }
    outcome = next(
        (said for (code, fate), said in _HOLDS.items() if code in codes and fate == body["outcome"]), outcome
    )
    mark, style, _ = _VERDICTS[body["verdict"]]
    page.prose(outcome, "", (f"{mark} {body['verdict']}  ", f"bold {style}"))
    if job and job["reason"]:
        page.prose(
            f"the scheduler says {job['reason']}"
            + (f": {job['reason_plain']}" if job["reason_plain"] else ""),
            "",
            "  ",
        )
    page.blank()
    for gate in body["gates"]:
        mark, style = _GATE_MARKS[gate["status"]]
        for position, detail in enumerate(gate["details"]):
            lead: Cell = " " * 12 if position else (f"{mark} {gate['gate']:<10}", style)
            # Without colour, a limit that is kept would read as one more that is broken.
            if gate["gate"] == "limits" and 0 < len(gate["blockers"]) <= position:
                lead = (f"{'✓':>11} ", QUIET)
            page.prose(detail, "" if position < len(gate["blockers"]) else QUIET, lead)
            for blocker in gate["blockers"][position : position + 1]:
                if blocker["holders"]:
                    page.prose(outlook.holders(result, blocker), "", " " * 12)
    page.blank()
    outlook.forecast(page, result)
    outlook.array(page, result)
    if body["on_slices"]:
        page.prose("Its GPUs may be slices, not whole cards.", WARN)
    if body["may_preempt"]:
        page.prose("It may start by preempting another job.")
    if body["earliest_start"] and not body["starts_now"] and not body["start_from_scheduler"]:
        page.prose(f"Its start if every job used all its time: {until(result, body['earliest_start'])}.")
    theirs = body["scheduler_estimate"] or (job and body["outcome"] != "stuck" and job["expected_start_at"])
    if theirs:
        page.prose(f"The scheduler's own estimate: {until(result, theirs)}.")
    if body["jobs_ahead"]:
        page.blank()
        page.line((f"{counted(body['jobs_ahead_total'], 'job')} ahead of it", STRONG))
        columns = [
            Column("job"),
            Column("user"),
            Column("priority", True),
            Column("nodes", True),
            Column("planned"),
        ]
        rows: list[list[Cell]] = [
            [
                j["job_id"],
                j["user"],
                number(j["priority"]),
                number(j["node_count"]),
                j["expected_start_at"] and until(result, j["expected_start_at"]),
            ]
            for j in body["jobs_ahead"]
        ]
        page.table(columns, rows)
    outlook.timeline(page, result)
    if at_once := [fix for fix in body["fixes"] if not fix["forecast"]]:
        _fixes(page, at_once, "To start now", is_queued=bool(job))
    elif body["fixes_sought"] and not body["starts_now"]:
        page.blank()
        page.prose("No small change is known to start it now.", QUIET)
    if sooner := [fix for fix in body["fixes"] if fix["forecast"]]:
        _fixes(page, sooner, "To wait less", is_queued=bool(job))


def check(page: Page, result: Result) -> None:
    body = result.body
    page.prose(request_words(page, body["request"]), STRONG)
    unanswered = (f"{body['unanswered']} unanswered", WARN) if body["unanswered"] else None
    not_asked = (f"{body['not_asked']} closed to you, and not asked", QUIET) if body["not_asked"] else None
    page.items([f"{body['accepted']} of {plural(result, body['asked'])} accepted it", unanswered, not_asked])
    page.blank()
    styles = {"accepted": GOOD, "refused": BAD, "unanswered": WARN}
    columns = [Column(result.snapshot["queue_term"], least=14), Column("dry run"), Column("really")]
    columns += [
        Column(result.snapshot["account_term"], optional=2),
        Column("qos", optional=4),
        Column("filter", optional=3),
    ]
    rows: list[list[Cell]] = [
        [
            name,
            (queue["answer"], styles[queue["answer"]]),
            verdict_cell(queue["verdict"]),
            queue["account"],
            queue["effective_qos"],
            queue["filter_verdict"],
            queue["predicted_start"]
            and (until(result, queue["predicted_start"]) if queue["outcome"] != "starts" else "now"),
        ]
        for name, queue in body["queues"].items()
    ]
    page.table([*columns, Column("start", optional=1)], rows)
    page.blank()
    for name, queue in body["queues"].items():
        if not queue["allowed"]:
            split = "the site filter passed it, and the scheduler did not: " * (
                name in body["filter_scheduler_disagreements"]
            )
            page.prose(
                f"{name}: {split}{queue['reason']} ({queue['category']})", "", ("✗ ", styles[queue["answer"]])
            )
        elif queue["outcome"] == "stuck":
            page.prose(
                f"{name}: accepted, but it would never start: {queue['blockers'][0]['detail']}",
                "",
                ("▲ ", WARN),
            )
    if body["not_covered"]:
        page.prose(f"took no part in the dry run: {', '.join(body['not_covered'])}", WARN)
