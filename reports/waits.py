"""Text for `waits`."""

from nodetop.analyze.wording import counted, resource_name
from nodetop.collect.record import Row
from nodetop.reports.common import span
from nodetop.reports.page import QUIET, STRONG, WARN, Cell, Column, Page
from nodetop.result import Result


def size_range(row: Row) -> str:
    noun = resource_name(row["resource"])
    if row["most"] is None:
        return f"over {row['least'] - 1} {noun}s"
    return f"{row['least']}-" * bool(row["least"] < row["most"]) + counted(row["most"], noun)


def _table(page: Page, title: str, rows: list[Row], names: list[str]) -> None:
    if not rows:
        return
    columns = [Column(title, least=10), Column("jobs", True), Column("median", True), Column("9 in 10", True)]
    columns += [
        Column("longest", True, optional=2),
        Column("bound held", True, optional=1),
        Column("", optional=3),
    ]
    cells: list[list[Cell]] = [
        [
            name,
            f"{row['jobs']:,}",
            *(span(row[key]) for key in ("wait_p50_seconds", "wait_p90_seconds", "longest_wait_seconds")),
            f"{row['backtest_coverage']:.0%}" if row["tested"] else None,
            (f"of {row['tested']:,}", QUIET) if 0 < row["tested"] < row["jobs"] else None,
        ]
        for name, row in zip(names, rows, strict=True)
    ]
    page.blank()
    page.table(columns, cells)


def waits(page: Page, result: Result) -> None:
    body, total, test = result.body, result.body["total"], result.body["backtest"]
    period = f"jobs that started from {body['since']:%Y-%m-%d} to {body['until']:%Y-%m-%d} UTC"
    page.items([(body["cluster"], STRONG), ("SIMULATED", WARN) if body["simulated"] else None, period])
    page.prose(
        f"Of {total['jobs']:,} job{'s' * (total['jobs'] != 1)}, half started within {span(total['wait_p50_seconds'])},"
        f" and 9 in 10 within {span(total['wait_p90_seconds'])}.",
        STRONG,
    )
    _table(page, "queue", body["queues"], [row["queue"] or "(not recorded)" for row in body["queues"]])
    _table(page, "size", body["sizes"], [size_range(row) for row in body["sizes"]])
    _table(page, "GPU model", body["models"], [row["model"] or "(not recorded)" for row in body["models"]])
    page.blank()
    which = "each of them" if test["tested"] >= total["jobs"] else f"each of the last {test['tested']:,}"
    page.prose(
        f"Backtest: {which} was forecast from what was known before it was submitted. The 9-in-10 bound held for"
        f" {test['backtest_coverage']:.0%}, and the median error of the usual wait was"
        f" {span(test['median_error_seconds'])}."
    )
