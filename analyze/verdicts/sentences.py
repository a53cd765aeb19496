"""Findings in words. The rules supply every number."""

from nodetop.analyze.verdicts.judgement import Finding
from nodetop.analyze.wording import counted, quantity
from nodetop.collect.record import Row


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
        return "; ".join(filter(None, [limit_sentence(finding, units), finding.note]))
    if finding.step == "dry run" and finding.sentence is None:
        verb = "gave no answer that settles it" if finding.outcome == "unknown" else "refused it"
        return f"the dry run {verb}: {finding.note}"
    if finding.sentence is None:
        return finding.note or finding.code
    words = {"subject": finding.subject or "(none)", "nodes": counted(finding.capacity or 0, "node")}
    return finding.sentence.format_map(header | vars(finding) | words).replace(" (None)", "")
