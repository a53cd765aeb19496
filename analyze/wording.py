"""Amounts in words."""

from nodetop.collect.units import write_clock

_NOUNS = {"cpus": "CPU", "accelerators": "GPU", "nodes": "node", "jobs": "job"}


def size(amount: float, units: str = "human") -> str:
    """Bytes, as --units asks."""
    power = min(max((int(abs(amount)).bit_length() - 1) // 10, 0), 5)
    scaled = amount / 1024**power
    human = f"{scaled:.0f}" if scaled >= 100 else f"{scaled:.1f}".removesuffix(".0")
    human += f" {'KMGTP'[power - 1]}iB" if power else " B"
    return {"raw": f"{amount:.0f}", "both": f"{amount:.0f} ({human})"}.get(units, human)


def span(seconds: float) -> str:
    minutes = int(abs(seconds)) // 60
    days, hours = minutes // 1440, minutes // 60 % 24
    if days:
        return f"{days}d {hours}h" if hours else f"{days}d"
    if hours:
        return f"{hours}h {minutes % 60}m" if minutes % 60 else f"{hours}h"
    return f"{minutes}m" if minutes else f"{int(abs(seconds))}s"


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
