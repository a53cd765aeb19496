"""The places that a key leads to: my jobs, my limits, and the keys themselves."""

from dataclasses import dataclass, replace

from nodetop.analyze.capacity import jobs, limits
from nodetop.browser.levels import Job
from nodetop.browser.reading import Reading
from nodetop.browser.sheet import Canvas, Entry, Level, Sheet, text_of
from nodetop.errors import UsageError
from nodetop.reports import common, work
from nodetop.reports.page import QUIET, STRONG
from nodetop.result import Result

KEYS = {
    "Move": {
        "Up Down k j": "by rows; PgUp and PgDn go by pages",
        "Home End g G": "to the first or last row",
        "Enter Right": "open the row, or a term of the funnel above it",
        "Esc Left": "back to the row that you came from",
        "mouse": "click a row, a term or the trail; the wheel scrolls",
        "/": "filter the rows; Enter keeps it, Esc drops it",
        "a": "show the rows that are hidden, or hide them again",
    },
    "Ask": {
        "w": "where a job would start, as you type its shape",
        "l": "my limits, and the jobs that count against each",
        "m": "my jobs",
        "c": "copy the submit line that is shown",
    },
    "Time": {
        "[ ]": "the store's snapshot before or after this one",
        "{ }": "a day earlier or later",
        "n": "back to where the browser opened",
        "r": "read the cluster again, at most once a minute",
    },
    "Leave": {"q Ctrl-C": "quit; Ctrl-Z suspends"},
}


def _job_list(page: Canvas, result: Result) -> Sheet:
    work.jobs(page, result)
    common.notes(page, result)
    return page.sheet([Job(job["job_id"]) for job in result.body["jobs"]])


def _jobs(reading: Reading, show_all: bool) -> Result:
    return reading.listing(("jobs", show_all), lambda analysis: jobs.jobs(analysis, show_all=show_all))


@dataclass(frozen=True)
class Jobs(Level):
    show_all: bool = False

    def title(self, reading: Reading) -> str:
        return "everyone's jobs" if self.show_all else "my jobs"

    def widened(self) -> Level:
        return Jobs(not self.show_all)

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result = _jobs(reading, self.show_all)
        reason = (result.body["empty_reason"] or "").replace("--all", "the key a")
        return _job_list(page, replace(result, body=result.body | {"empty_reason": reason}))


def _limits(reading: Reading, show_all: bool) -> Result:
    name = "all" if show_all else None
    return reading.listing(("limits", name), lambda analysis: limits.limits(analysis, name))


def _only(result: Result, chosen: list[dict[str, object]]) -> Result:
    return replace(result, body=result.body | {"limits": chosen, "not_shown": 0})


@dataclass(frozen=True)
class Limits(Level):
    show_all: bool = False

    def title(self, reading: Reading) -> str:
        return "all limits" if self.show_all else "my limits"

    def widened(self) -> Level:
        return Limits(not self.show_all)

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        result, entries = _limits(reading, self.show_all), []
        for limit in result.body["limits"]:
            block = Canvas(page.look)
            work.limits(block, _only(result, [limit]))
            lines = block.sheet().tail
            opens = Holders(limit["limit_id"], limit["name"], self.show_all)
            entries.append(Entry([*lines, []], " ".join(map(text_of, lines)).lower(), opens))
        if not entries:
            work.limits(page, _only(result, []))
        if others := result.body["not_shown"]:
            page.prose(f"{others} more that do not bind you: the key a shows them", QUIET)
        common.notes(page, result)
        return Sheet(entries=entries, tail=page.lines)


@dataclass(frozen=True)
class Holders(Level):
    """The jobs that count against one limit."""

    limit_id: str
    name: str
    show_all: bool

    def title(self, reading: Reading) -> str:
        return self.name

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        listed = _limits(reading, self.show_all)
        limit = next((one for one in listed.body["limits"] if one["limit_id"] == self.limit_id), None)
        if limit is None:
            raise UsageError(f"{self.name} is not listed in this snapshot")
        block = Canvas(page.look)
        work.limits(block, _only(listed, [limit]))
        page.lines += block.lines
        held = {job_id for instance in limit["instances"] for job_id in instance["jobs"]}
        result = _jobs(reading, True)
        reason = "no job that is listed counts against it"
        if limit["usage"] == "per_job":
            reason = "it is checked for each job alone, so no job counts against it"
        holders = [job for job in result.body["jobs"] if job["job_id"] in held]
        return _job_list(page, replace(result, body=result.body | {"jobs": holders, "empty_reason": reason}))


@dataclass(frozen=True)
class Keys(Level):
    def title(self, reading: Reading) -> str:
        return "keys"

    def draw(self, page: Canvas, reading: Reading) -> Sheet:
        for group, keys in KEYS.items():
            page.blank()
            for position, (key, meaning) in enumerate(keys.items()):
                page.prose(meaning, "", [(f"{'' if position else group:<7}", QUIET), (f"{key:<15}", STRONG)])
        return page.sheet()
