"""What a reader of a trend should take away, in sentences. Every number is one that the report also holds."""

from collections.abc import Iterator
from datetime import tzinfo

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
CAUSES = {
    "no memory": "idle cores on nodes whose memory is used up",
    "no cores": "idle GPUs on nodes whose cores are used up",
    "kept for GPUs": "idle cores that only jobs with GPUs may use",
    "powering": "nodes that are powering up or down",
    "closed queue": "nodes that only a closed queue reaches",
    "no queue": "nodes that are in no queue",
    "reserved": "idle nodes inside a reservation",
    "drained": "nodes that an operator took out",
    "down": "nodes that are down",
    "unreachable": "nodes that do not answer",
    "maintenance": "nodes under maintenance",
    "overloaded": "nodes closed by their load",
    "tainted": "nodes that only tolerating jobs may use",
    "held whole": "the unused part of nodes that a job holds whole",
}


def percent(share: float | None) -> str:
    """Only nothing is 0% and only all is 100%."""
    if share is None:
        return "?"
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def about(amount: float | None) -> str:
    """A mean, with a decimal only where it is small."""
    if amount is None:
        return "?"
    return f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.1f}".removesuffix(".0")


def _hours(seconds: float) -> str:
    if seconds < 5400:
        return counted(round(seconds / 60), "minute") if seconds >= 60 else "under a minute"
    return f"{about(seconds / 3600)} hours" if seconds < 72 * 3600 else f"{about(seconds / 86400)} days"


def _use(body: Row) -> Iterator[tuple[str, str]]:
    totals = body["totals"]
    for kind, noun in (("cpus", "CPUs"), ("accelerators", "GPUs")):
        if (share := totals["share"][kind]) and share["allocated"] is not None:
            installed = about(totals["mean"][f"{kind}_total"])
            text = f"Jobs held {percent(share['allocated'])} of {installed} {noun} on average"
            if share["usable"] is not None:
                text += f"; {percent(share['usable'])} were free to use"
                text += (
                    f" and {percent(share['stranded'])} looked free but were not" if share["stranded"] else ""
                )
            yield kind, f"{text}."
    if body["stranded"] and not body["subject"] and (worst := body["stranded"][0])["cpu_hours"] >= 1:
        cause = CAUSES.get(worst["cause"], f"nodes that are {worst['cause']}")
        amount = f"{about(worst['mean']['cpus'])} CPUs on average, or {about(worst['cpu_hours'])} CPU-hours"
        yield "stranded", f"The largest loss was {cause}: {amount}."


def _events(body: Row, zone: tzinfo) -> Iterator[tuple[str, str]]:
    if outages := body["outages"]:
        worst = outages[0]
        when = worst["from"].astimezone(zone).strftime("%a %d %b at %H:%M")
        which = "An outage" if len(outages) == 1 else f"The worst of {len(outages)} outages"
        taken = f"took out up to {counted(worst['nodes_out'], 'node')} for {_hours(worst['seconds'])}"
        yield "outage", f"{which} began on {when} and {taken}."
    full = [limit for limit in body["limits"] if limit["full_seconds"]]
    if full and not body["subject"]:
        at_least = "at least " * (body["limits_not_shown"] > 0 and len(full) == len(body["limits"]))
        others = f"; {at_least}{counted(len(full) - 1, 'other')} also filled" if len(full) > 1 else ""
        yield "limit", f"The limit {full[0]['name']} was full for {_hours(full[0]['full_seconds'])}{others}."


def _demand(body: Row, term: str) -> Iterator[tuple[str, str]]:
    totals = body["totals"]
    if totals["peak"]["pending_jobs"]:
        mean, peak = (about(totals[figure]["pending_jobs"]) for figure in ("mean", "peak"))
        text = f"Waiting jobs averaged {mean} and peaked at {peak}"
        where = f"; {term} {body['pending'][0]['queue']} had the most" if len(body["pending"]) > 1 else ""
        yield "pending", f"{text}{where}."
    cells = [cell for cell in body["heat_map"] if cell["effective_free_cpus"] is not None]
    if len(cells) >= 24 and len({cell["effective_free_cpus"] for cell in cells}) > 1:
        most, least = (
            f"{WEEKDAYS[cell['weekday']]} at {cell['hour']:02d}:00"
            f" ({about(cell['effective_free_cpus'])} CPUs)"
            for cell in (pick(cells, key=lambda cell: cell["effective_free_cpus"]) for pick in (max, min))
        )
        yield "rhythm", f"There was most room on {most}, and least on {least}."


def findings(body: Row, header: Row, zone: tzinfo) -> list[Row]:
    found = [*_use(body), *_events(body, zone), *_demand(body, header["queue_term"])]
    if gaps := body["period"]["gaps"]:
        unseen = f"{_hours(sum(gap['seconds'] for gap in gaps))}, in {counted(len(gaps), 'gap')}"
        found.append(("coverage", f"Nothing is known of {unseen}; that time is left out of every figure."))
    return [{"kind": kind, "text": text} for kind, text in found]
