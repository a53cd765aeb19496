"""Text for `watch`."""

from nodetop.collect.record import Row
from nodetop.reports import outlook
from nodetop.reports.page import BAD, GOOD, WARN, Page
from nodetop.result import Result

_ENDINGS = {
    "starts": ("● it would start now", GOOD),
    "started": ("● started", GOOD),
    "never": ("✗ it cannot start", BAD),
    "gone": ("? gone", WARN),
    "timeout": ("◐ timed out", WARN),
    "replay": ("◐ not yet, and a replay does not change", WARN),
}


def reason(place: Row | None, detail: str | None) -> str:
    if place is None:
        return detail or ""
    causes = "; ".join(blocker["detail"] for blocker in place["blockers"][:2])
    wait = f" (wait: {outlook.wait_range(place['forecast'])})" if place["forecast"] else ""
    return f"{place['verdict']} in {place['queue']}" + f": {causes}" * bool(causes) + wait


def watch(page: Page, result: Result) -> None:
    body = result.body
    words, style = _ENDINGS[body["result"]]
    page.line((words, f"bold {style}"))
    page.prose(reason(body["placement"], body["detail"]), "", "  ")
    if body["result"] == "starts" and body["placement"]["submit_line"]:
        page.verbatim(body["placement"]["submit_line"])
