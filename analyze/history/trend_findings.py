"""What a reader of a trend should take away, in sentences. Every number is one that the report also holds."""

from collections.abc import Iterator
from datetime import tzinfo

from nodetop.analyze.wording import counted, resource_name, size, span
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
    "other queues only": "room that only other queues can use",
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
    if 0 < amount < 0.05:
        return "<0.1"
    return f"{amount:,.0f}" if abs(amount) >= 10 else f"{amount:.1f}".removesuffix(".0")


NOUNS = {"cpus": "CPUs", "accelerators": "GPUs"}


def kinds(body: Row) -> list[str]:
    """The leading one first."""
    return sorted(NOUNS, key=lambda kind: kind != body["leading"])


def limit_amount(limit: Row, amount: float | None, units: str = "human") -> str:
    return (
        size(amount, units) if amount is not None and limit["resource"].endswith("_bytes") else about(amount)
    )


def _use(body: Row) -> Iterator[tuple[str, str]]:
    totals = body["totals"]
    for kind in kinds(body):
        noun = NOUNS[kind]
        if (share := totals["share"][kind]) and share["allocated"] is not None:
            installed = about(totals["mean"][f"{kind}_total"])
            text = f"Jobs held {percent(share['allocated'])} of {installed} {noun} on average"
            if share["usable"] is not None:
                text += f"; {percent(share['usable'])} were free to use"
                text += (
                    f" and {percent(share['stranded'])} looked free but were not" if share["stranded"] else ""
                )
            yield kind, f"{text}."
    kind, noun = body["leading"], NOUNS[body["leading"]]
    if body["stranded"] and (hours := (worst := body["stranded"][0])[f"{kind[:-1]}_hours"]) >= 1:
        cause = CAUSES.get(worst["cause"], f"nodes that are {worst['cause']}")
        amount = f"{about(worst['mean'][kind])} {noun} on average, or {about(hours)} {noun[:-1]}-hours"
        yield "stranded", f"The largest loss was {cause}: {amount}."


def _events(body: Row, zone: tzinfo) -> Iterator[tuple[str, str]]:
    if outages := body["outages"]:
        worst = outages[0]
        when = worst["from"].astimezone(zone).strftime("%a %d %b at %H:%M")
        which = "An outage" if len(outages) == 1 else f"The worst of {len(outages)} outages"
        taken = f"took out up to {counted(worst['nodes_out'], 'node')} for {span(worst['seconds'])}"
        yield "outage", f"{which} began on {when} and {taken}."
    full = [limit for limit in body["limits"] if limit["full_seconds"]]
    if full:
        at_least = "at least " * (body["limits_not_shown"] > 0 and len(full) == len(body["limits"]))
        others = f"; {at_least}{counted(len(full) - 1, 'other')} also filled" if len(full) > 1 else ""
        yield "limit", f"The limit {full[0]['name']} was full for {span(full[0]['full_seconds'])}{others}."
    changes = [(change, limit) for limit in body["limits"] for change in limit["changes"]]
    for change, limit in sorted(changes, key=lambda pair: pair[0]["at"])[-3:]:
        before, after = (limit_amount(limit, change[side]) for side in ("before", "after"))
        what = f"{limit['name']} ({resource_name(limit['resource'])})"
        yield (
            "limit_changed",
            f"The limit {what} went from {before} to {after} on {change['at'].astimezone(zone):%a %d %b}.",
        )


def _demand(body: Row, term: str) -> Iterator[tuple[str, str]]:
    totals = body["totals"]
    if totals["peak"]["pending_jobs"]:
        mean, peak = (about(totals[figure]["pending_jobs"]) for figure in ("mean", "peak"))
        text = f"Waiting jobs averaged {mean} and peaked at {peak}"
        where = f"; {term} {body['pending'][0]['queue']} had the most" if len(body["pending"]) > 1 else ""
        yield "pending", f"{text}{where}."
    free, noun = f"effective_free_{body['leading']}", NOUNS[body["leading"]]
    cells = [cell for cell in body["heat_map"] if cell[free] is not None]
    if len(cells) >= 24 and len({cell[free] for cell in cells}) > 1:
        most, least = (
            f"{WEEKDAYS[cell['weekday']]} at {cell['hour']:02d}:00 ({about(cell[free])} {noun})"
            for cell in (pick(cells, key=lambda cell: cell[free]) for pick in (max, min))
        )
        yield "rhythm", f"There was most room on {most}, and least on {least}."


def findings(body: Row, header: Row, zone: tzinfo) -> list[Row]:
    found = [*_use(body), *_events(body, zone), *_demand(body, header["queue_term"])]
    if gaps := body["period"]["gaps"]:
        unseen = f"{span(sum(gap['seconds'] for gap in gaps))}, in {counted(len(gaps), 'gap')}"
        found.append(("coverage", f"Nothing is known of {unseen}; that time is left out of every figure."))
    return [{"kind": kind, "text": text} for kind, text in found]
