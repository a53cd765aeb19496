"""Amounts and blockers in words. The rules supply every number."""

from nodetop.collect.record import Row
from nodetop.collect.units import write_clock

_NOUNS = {"cpus": "CPU", "accelerators": "GPU", "nodes": "node", "jobs": "job"}
_SENTENCES = {
    "ACCOUNT_NOT_ALLOWED": "{account_term} {subject} is not admitted ({note})",
    "QOS_NOT_ALLOWED": "QOS {subject} is not admitted ({note})",
    "GROUP_NOT_ALLOWED": "the groups of {subject} are not admitted ({note})",
    "USER_NOT_ALLOWED": "{subject} is not admitted ({note})",
    "REQUEST_NOT_ALLOWED": "this kind of job is not admitted ({note})",
    "RESERVATION_DENIED": "the reservation {subject} is for others ({note})",
    "ACCESS_UNKNOWN": "whether {note} admits this user is not known",
    "USER_UNKNOWN": "this user's {account_term}s are not known",
    "NO_ACCOUNT": "{subject} has no {account_term}",
    "DEFAULT_ACCOUNT_UNKNOWN": "the default {account_term} is not known; name one",
    "ACCOUNT_MISMATCH": "you have no {account_term} {subject} for {note}",
    "INVALID_QOS": "{account_term} {note} may not use QOS {subject}",
    "UNKNOWN_QUEUE": "no {queue_term} {subject} is listed",
    "ROUTE_ONLY": "{subject} takes jobs only from a routing queue",
    "REQUIRES_RESERVATION": "only jobs in a reservation start here",
    "UNKNOWN_RESERVATION": "no reservation {subject} is listed",
    "RESERVATION_NOT_BEGUN": "the reservation {subject} has not begun",
    "QUEUE_STATE_UNKNOWN": "the state of {subject} is not known",
    "NODES_UNKNOWN": "not all of its nodes could be listed",
    "WRONG_HARDWARE": "no node here could hold it, even when empty",
    "TOO_FEW_NODES": "it needs more than the {capacity} of the right kind here, even when empty",
    "NODE_LIMIT": "a limit on each node leaves too little",
    "NODES_DOWN": "too many of the right nodes are out of service",
    "NO_ROOM": "too few nodes have room for it now",
    "NODES_SPOKEN_FOR": "nodes have room, but are not on offer for that long",
    "ROOM_UNKNOWN": "what is in use on the right nodes is not known",
    "JOBS_AHEAD": "{used:.0f} waiting ahead of it would take that room first",
    "NOT_MODELLED": "{subject} is not modelled, and could change where it starts",
}


def size(amount: float, units: str = "human") -> str:
    """Bytes, as --units asks."""
    power = min(max((int(abs(amount)).bit_length() - 1) // 10, 0), 5)
    scaled = amount / 1024**power
    human = f"{scaled:.0f}" if scaled >= 100 else f"{scaled:.1f}".removesuffix(".0")
    human += f" {'KMGTP'[power - 1]}iB" if power else " B"
    return {"raw": f"{amount:.0f}", "both": f"{amount:.0f} ({human})"}.get(units, human)


def number(amount: float) -> str:
    return f"{amount:.0f}" if amount == int(amount) else f"{amount:.3f}".rstrip("0").rstrip(".")


def counted(amount: float, noun: str) -> str:
    return f"{number(amount)} {noun}{'' if amount == 1 else 's'}"


def resource_name(resource: str) -> str:
    base, _, kind = resource.partition(":")
    if base == "license":
        return f"{kind} licence"
    name = _NOUNS.get(base) or base.removesuffix("_bytes").removesuffix("_seconds")
    return f"{kind} {name}".strip()


def quantity(amount: float, resource: str, measure: str | None, units: str) -> str:
    """An amount with its unit. Only bytes follow --units."""
    name, is_timed = resource_name(resource), (measure or "").endswith("minutes")
    if resource == "walltime_seconds":
        return write_clock(int(amount))
    if resource.endswith("_bytes"):
        return size(amount, units) + ("-minutes" if is_timed else f" of {name}")
    if is_timed:
        return counted(amount, f"{name}-minute")
    is_noun = resource.partition(":")[0] in (*_NOUNS, "license")
    return counted(amount, name) if is_noun else f"{number(amount)} {name}"


def limit_sentence(check: Row, units: str) -> str:
    def say(key: str) -> str:
        return quantity(check[key], check["resource"], check["measure"], units)

    name = check["subject"]
    if check["capacity"] is None:
        return f"the amount of the limit {name} could not be read"
    if check["measure"] in ("job_min", "job_floor"):
        return f"asks {say('asked')}, and {name} wants at least {say('capacity')}"
    if check["outcome"] == "unknown":
        return f"asks {say('asked')}, and {name} allows {say('capacity')}; what else counts against it is not known"
    if check["used"] is None:
        return f"asks {say('asked')}, and {name} allows {say('capacity')}"
    beside = f" beside {say('used')} in use" if check["used"] else ""
    each = " a node" if check["measure"] == "node" else ""
    return f"asks {say('asked')}{each}{beside}, and {name} allows {say('capacity')}"


def sentence(blocker: Row, header: Row, units: str) -> str:
    if blocker.get("measure"):
        return limit_sentence(blocker, units)
    if blocker.get("subject") == "dry run":
        verb = "gave no answer that settles it" if blocker["outcome"] == "unknown" else "refused it"
        return f"the dry run {verb}: {blocker['note']}"
    template = _SENTENCES.get(blocker["code"])
    if template is None:
        return str(blocker.get("note") or blocker["code"])
    words = blocker | {
        "subject": blocker.get("subject") or "(none)",
        "capacity": counted(blocker.get("capacity") or 0, "node"),
    }
    return template.format_map(header | words).replace(" (None)", "")
