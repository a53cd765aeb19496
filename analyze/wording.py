"""Amounts and blockers in words. The rules supply every number."""

from nodetop.analyze.verdicts.judgement import Finding
from nodetop.collect.record import Row
from nodetop.collect.units import write_clock

_NOUNS = {"cpus": "CPU", "accelerators": "GPU", "nodes": "node", "jobs": "job"}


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


def limit_sentence(check: Finding, units: str) -> str:
    def say(amount: float | None) -> str:
        return quantity(amount or 0, check.resource or "", check.measure, units)

    name, needs, allowed = check.subject, f"needs {say(check.asked)}", say(check.capacity)
    if check.capacity is None:
        return f"the amount of the limit {name} could not be read"
    if check.measure in ("job_min", "job_floor"):
        return f"asks for {say(check.asked)}; {name} requires at least {allowed}"
    if check.outcome == "unknown":
        return f"{needs}; {name} allows {allowed}, and how much of that is in use is not known"
    if check.used:
        return f"{needs}; {name} allows {allowed}, with {say(check.used)} in use"
    return f"{needs}{' a node' * (check.measure == 'node')}; {name} allows {allowed}"


def sentence(finding: Finding, header: Row, units: str) -> str:
    if finding.measure:
        return limit_sentence(finding, units)
    if finding.step == "dry run":
        verb = "gave no answer that settles it" if finding.outcome == "unknown" else "refused it"
        return f"the dry run {verb}: {finding.note}"
    if finding.sentence is None:
        return finding.note or finding.code
    words = {"subject": finding.subject or "(none)", "capacity": counted(finding.capacity or 0, "node")}
    return finding.sentence.format_map(header | vars(finding) | words).replace(" (None)", "")
