"""The top of a trend: whether more hardware would have helped, and the main figures beside the previous period's."""

from collections.abc import Iterator

from nodetop.analyze.history.trend_findings import NOUNS, about, kinds, percent
from nodetop.analyze.sources.history import Asked
from nodetop.analyze.wording import size
from nodetop.collect.record import Row

# What kept a job waiting, for a reader who is not an administrator.
WAITING = {
    "room": "no room",
    "priority": "behind other jobs",
    "limit": "a limit",
    "dependency": "another job's result",
    "held": "a hold",
    "not_before": "a later start time",
    "closed": "closed queue or nodes",
    "impossible": "can never start",
    "unknown": "not known",
}
_OFTEN = 0.05  # The share of the time from which a shortage is worth naming.
_LITTLE, _MUCH_FREE, _MOSTLY = 0.1, 1 / 3, 0.6
_WHOLE = 0.9  # The share of a period that its runs must span for its hours to be compared.


def short_name(shortage: Row) -> str:
    if shortage["short_of"] != "accelerators":
        return "cores" if shortage["short_of"] == "cpus" else "memory"
    return f"{shortage['model']} GPUs" if shortage["model"] else "GPUs"


def short_amount(shortage: Row, figure: str, units: str = "human") -> str:
    amount = shortage[figure][shortage["short_of"]]
    return size(amount, units) if shortage["short_of"] == "memory_bytes" else about(amount)


def _waiting(body: Row, kind: str, is_servable: bool) -> float | None:
    rows = (row for row in body["waiting_by_cause"] if row["hardware_would_serve"] == is_servable)
    return round(sum(row["mean"][kind] for row in rows), 4) if body["are_jobs_seen"] else None


def _figures(body: Row) -> Row:
    figures: Row = {}
    for kind in NOUNS:
        if body.get("totals") and (share := body["totals"]["share"][kind]):
            figures |= {f"{kind}_{part}_share": share[part] for part in ("allocated", "stranded")}
            figures[f"{kind}_waiting_for_hardware"] = _waiting(body, kind, True)
            figures[f"{kind}_kept_back"] = _waiting(body, kind, False)
    if body["waits"]:
        figures |= {key: body["waits"]["total"][key] for key in ("wait_p50_seconds", "wait_p90_seconds")}
    return figures | {key: body["usage"][key] for key in ("cpu_hours", "accelerator_hours") if body["usage"]}


def previous(body: Row, asked: Asked) -> Row | None:
    assert asked.since
    figures, length, usage = _figures(body), asked.until - asked.since, body["usage"]
    if usage and (asked.until - usage["since"]) / length < _WHOLE:
        figures |= {"cpu_hours": None, "accelerator_hours": None}
    seen = body["period"]["observed_seconds"] / length.total_seconds() if "period" in body else 0
    period = {"since": asked.since, "until": asked.until, "coverage": round(min(seen, 1), 4)}
    return period | {"headline": figures} if figures else None


def short_places(shortage: Row) -> str:
    """The queues that make up most of a shortage."""
    named, left = [], _MOSTLY * shortage["mean"][shortage["short_of"]]
    for row in shortage["queues"][:3]:
        if left > 0 and row["queue"]:
            named.append(row["queue"])
        left -= row["mean"]
    return ", ".join(named) + " and others" * (left > 0 and bool(named))


def _served_share(body: Row, kind: str) -> float:
    served = _waiting(body, kind, True) or 0
    return served and served / (served + (_waiting(body, kind, False) or 0))


def _verdict(body: Row) -> str:
    causes, kind = body["waiting_by_cause"], body["leading"]
    unknown = sum(row["mean"]["jobs"] for row in causes if row["cause"] == "unknown")
    if not body["are_jobs_seen"] or unknown > sum(row["mean"]["jobs"] for row in causes) / 2:
        return "It is not known: the scheduler did not say why jobs waited."
    if not body["shortages"]:
        return "No: no job waited for hardware."
    often = [row for row in body["shortages"] if row["mean"]["share_of_time"] >= _OFTEN]
    if not often:
        return f"Hardly: nothing was short for as much as {percent(_OFTEN)} of the time."
    often.sort(key=lambda row: row["short_of"] != kind)
    named = [f"{short_name(row)} {percent(row['mean']['share_of_time'])} of the time" for row in often[:2]]
    return f"{_degree(body, often[0])} Jobs were short of {', and of '.join(named)}."


def _degree(body: Row, shortage: Row) -> str:
    kind = "accelerators" if shortage["short_of"] == "accelerators" else "cpus"
    share, totals = _served_share(body, kind), body["totals"]
    # A small share can still be much, where one array's tasks swell the rest.
    if share < _LITTLE and (_waiting(body, kind, True) or 0) < _LITTLE * (
        totals["mean"][f"{kind}_total"] or 0
    ):
        return "Hardly: most waiting had other causes."
    if (free := (totals["share"][kind] or {}).get("usable") or 0) >= _MUCH_FREE:
        return f"Only at peaks or in places: {percent(free)} of the {NOUNS[kind]} were free."
    return "Yes." if share >= 0.5 else "Partly."


def _split(body: Row, kind: str) -> Iterator[str]:
    noun, served, kept = NOUNS[kind], _waiting(body, kind, True) or 0, _waiting(body, kind, False) or 0
    if served + kept < 0.05:
        return
    text = (
        f"Waiting jobs asked for {about(served + kept)} {noun} on average. More hardware would have served "
    )
    text += f"{about(served)} ({percent(_served_share(body, kind))})" if served else "none"
    shortage = max(body["shortages"], key=lambda row: row["mean"][kind], default=None)
    if served and shortage and not body["subject"] and (places := short_places(shortage)):
        text += f", above all in {places}"
    others = [row for row in body["waiting_by_cause"] if not row["hardware_would_serve"]]
    if kept >= 0.05 and (most := max(others, key=lambda row: row["mean"][kind]))["cause"] == "limit":
        text += f"; limits held back {about(most['mean'][kind])}"
        if limit := max(body["waiting_by_limit"], key=lambda row: row["mean"][kind], default=None):
            text += f" ({limit['limit_name']} held {percent(min(limit['mean'][kind] / most['mean'][kind], 1))} of those)"
    elif kept >= 0.05:
        text += f"; the largest other cause, at {about(most['mean'][kind])}, was: {WAITING[most['cause']]}"
    yield f"{text}."


def _idle(body: Row) -> Iterator[str]:
    """What is there already, and was not used."""
    for kind in kinds(body):
        share, mean = body["totals"]["share"][kind], body["totals"]["mean"]
        if share and share["usable"] is not None and (_waiting(body, kind, True) or 0) >= 0.05:
            text = f"{about(mean[f'effective_free_{kind}'])} {NOUNS[kind]} ({percent(share['usable'])}) were free"
            yield text + f" and {about(mean[f'{kind}_stranded'])} stranded" * bool(share["stranded"])


def _reasons(body: Row) -> list[str]:
    reasons = [text for kind in kinds(body) for text in _split(body, kind)]
    if idle := "; ".join(_idle(body)):
        reasons.append(
            f"Before buying: on average {idle}. Waiting jobs could not use them: wrong node, queue or hour."
        )
    return reasons


def _leading(body: Row) -> str:
    """GPUs lead where the nodes are mostly there for them."""
    if not body.get("totals"):
        return "cpus"
    mean = body["totals"]["mean"]
    gpus_per_node = (mean["accelerators_total"] or 0) / (mean["nodes"] or 1)
    return "accelerators" if gpus_per_node >= (0.5 if body["subject"] else 1) else "cpus"


def headline(body: Row, before: Row | None) -> Row:
    body = body | {"leading": _leading(body)}
    answer = {"verdict": _verdict(body), "reasons": _reasons(body)} if body.get("totals") else None
    return {"leading": body["leading"], "hardware": answer, "headline": _figures(body), "previous": before}
