"""What the store holds, and what its upkeep did."""

from datetime import UTC, datetime

from nodetop.analyze.wording import counted
from nodetop.collect.record import Row
from nodetop.reports import common
from nodetop.reports.page import BAD, GOOD, QUIET, STRONG, WARN, Cell, Column, Page
from nodetop.result import Result

_GAPS_SHOWN = 10


def _time(moment: datetime | None) -> str | None:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M}" if moment else None


def _cluster_row(page: Page, cluster: Row) -> list[Cell]:
    last, interval = cluster["last"], cluster["interval_seconds"]
    age = (datetime.now(UTC) - last).total_seconds() if last else None
    return [
        (cluster["cluster"], STRONG),
        common.number(cluster["snapshots"]),
        _time(cluster["first"]),
        _time(last),
        None if age is None else common.span(age) if age > -1 else ("ahead", WARN),
        common.span(interval) if interval else None,
        common.size(page, cluster["size_bytes"]),
        common.number(cluster["with_raw_output"]),
    ]


def overview(page: Page, result: Result) -> None:
    body, clusters = result.body, result.body["clusters"]
    page.verbatim(body["store"], STRONG)
    page.items(
        [
            counted(body["snapshots"], "snapshot"),
            f"{common.size(page, body['size_bytes'])} in {counted(body['files'], 'file')}",
            "shared with its group" if body["is_shared"] else "private",
            (f"format {body['format_version']}", QUIET),
        ]
    )
    page.blank()
    columns = [
        Column("cluster", least=12),
        Column("snapshots", right=True),
        Column("first (UTC)"),
        Column("last (UTC)"),
        Column("age", right=True, optional=2),
        Column("every", right=True, optional=3),
        Column("size", right=True, optional=1),
        Column("with raw output", right=True, optional=4),
    ]
    if rows := [_cluster_row(page, cluster) for cluster in clusters if cluster["snapshots"]]:
        page.table(columns, rows)
    for cluster in clusters:
        if (runs := cluster["job_runs"])["runs"]:
            span = f"{_time(runs['first'])} to {_time(runs['last'])} (UTC)"
            page.prose(f"{cluster['cluster']} has {counted(runs['runs'], 'job run')}, from {span}")
    _gaps(page, [gap | {"cluster": cluster["cluster"]} for cluster in clusters for gap in cluster["gaps"]])
    if count := sum(len(cluster["damaged"]) for cluster in clusters):
        page.line((f"✗ {counted(count, 'damaged file')}", BAD))
    elif body["is_verified"]:
        page.line(("✓ every file is as it was written", GOOD))


def _gaps(page: Page, gaps: list[Row]) -> None:
    page.blank()
    if not gaps:
        page.line(("no gaps", QUIET))
        return
    longest = sorted(gaps, key=lambda gap: -gap["duration_seconds"])[:_GAPS_SHOWN]
    page.line(
        (counted(len(gaps), "gap"), STRONG),
        (f", the {_GAPS_SHOWN} longest", QUIET) if gaps[_GAPS_SHOWN:] else None,
    )
    page.table(
        [
            Column("cluster", least=12, optional=1),
            Column("from"),
            Column("to"),
            Column("for", right=True),
            Column("why"),
        ],
        [
            [
                gap["cluster"],
                _time(gap["from"]),
                _time(gap["to"]),
                common.span(gap["duration_seconds"]),
                gap["kind"],
            ]
            for gap in sorted(longest, key=lambda gap: gap["from"])
        ],
        indent=2,
    )
    page.blank()


def imported(page: Page, result: Result) -> None:
    body = result.body

    def say(what: str, known: int) -> None:
        page.prose(f"stored {what}" + f"; {known:,} already there" * bool(known))

    if body["stored"] or body["already_stored"] or not body["run_clusters"]:
        say(counted(body["stored"], "snapshot"), body["already_stored"])
    if clusters := ", ".join(body["run_clusters"]):
        say(f"{counted(body['runs_stored'], 'job run')} of {clusters}", body["runs_already_stored"])


def backfilled(page: Page, result: Result) -> None:
    body = result.body
    page.prose(
        f"stored {counted(body['runs_stored'], 'job run')} of {body['cluster']} from {body['source']},"
        f" for {_time(body['since'])} to {_time(body['until'])} (UTC)"
    )


def compacted(page: Page, result: Result) -> None:
    count = result.body["compacted"]
    page.prose(f"compacted {counted(count, 'snapshot')}" if count else "nothing to compact")


def rebuilt(page: Page, result: Result) -> None:
    page.prose(f"parsed {counted(result.body['reparsed'], 'snapshot')} again")
    if count := result.body["without_raw_output"]:
        page.prose(f"worked out the figures of {count:,} more, whose raw output is pruned, from their tables")


def pruned(page: Page, result: Result) -> None:
    body = result.body
    which = f" before {body['before']} (UTC)" if body["before"] else " in damaged files"
    runs = f" and {counted(body['runs_pruned'], 'job run')}" * bool(body["runs_pruned"])
    what = "the raw output of " * body["raw_only"] + counted(body["pruned"], "snapshot") + runs + which
    verb = "would delete" if body["dry_run"] else "deleted"
    page.prose(f"{verb} {what}: {common.size(page, body['freed_bytes'])}")
