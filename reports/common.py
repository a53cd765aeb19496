"""What every text report shares: its first lines, its notes, and how numbers and times are written."""

from datetime import UTC, datetime

from nodetop.analyze import wording
from nodetop.collect.record import Row, zone_named
from nodetop.collect.rows import ASK_FOR
from nodetop.reports.page import BAD, QUIET, STRONG, WARN, Cell, Page
from nodetop.result import Result

_CLOCK_SLACK_SECONDS = 120


def number(amount: float | None) -> str:
    return "?" if amount is None else wording.number(amount)


def of(part: float | None, whole: float | None) -> Cell:
    """`3 of 4`; nothing where there is no whole."""
    return None if whole == 0 else [(number(part), ""), (f" of {number(whole)}", QUIET)]


def size(page: Page, amount: float | None) -> str:
    return "?" if amount is None else wording.size(amount, page.look.units)


span = wording.span


def until(result: Result, moment: datetime) -> str:
    """From the capture to a moment ahead. One that has passed is overdue, never now."""
    seconds = (moment - result.snapshot["captured_at"]).total_seconds()
    return f"in {span(seconds)}" if seconds > 0 else "overdue"


def since(result: Result, moment: datetime) -> str:
    return span(max((result.snapshot["captured_at"] - moment).total_seconds(), 0))


def local_time(result: Result, moment: datetime) -> str:
    """In the cluster's own zone, so that a replay reads the same anywhere."""
    try:
        zone = zone_named(result.snapshot["time_zone"])
    except (LookupError, ValueError, TypeError, OSError):
        zone = UTC
    return moment.astimezone(zone).strftime("%Y-%m-%d %H:%M %Z")


def models(counts: dict[str, int]) -> str | None:
    return ", ".join(counts) or None


def plural(result: Result, count: int) -> str:
    return wording.counted(count, result.snapshot["queue_term"])


def header(page: Page, result: Result) -> None:
    snapshot: Row = result.snapshot
    if not snapshot:
        return
    name = (snapshot["cluster"], STRONG)
    backend = None if snapshot["cluster"] == snapshot["backend"] else snapshot["backend"]
    who = f"as {snapshot['user']}" if snapshot["user"] else ("user unknown", WARN)
    facts: list[Cell] = [name, backend, snapshot["headline"], who]
    if snapshot["source"] != "live":
        age = (datetime.now(UTC) - snapshot["captured_at"]).total_seconds()
        aged = f"{span(age)} ago" if age > -_CLOCK_SLACK_SECONDS else "ahead of this machine's clock"
        facts.append((f"replay of {local_time(result, snapshot['captured_at'])}, {aged}", QUIET))
    page.items(
        [
            *facts,
            ("HYPOTHETICAL", WARN) if snapshot.get("hypothetical") else None,
            ("PARTIAL", BAD) if result.errors else None,
        ]
    )


def notes(page: Page, result: Result) -> None:
    if result.caveats:
        page.blank()
    for caveat in result.caveats:
        if caveat.startswith(ASK_FOR):
            page.prose(ASK_FOR, QUIET, ("note: ", QUIET))
            page.verbatim(f"      {caveat.removeprefix(ASK_FOR)}")
            continue
        is_failure = caveat.startswith("this report is partial")
        page.prose(caveat, "" if is_failure else QUIET, ("✗ ", BAD) if is_failure else ("note: ", QUIET))
