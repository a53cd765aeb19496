"""Where an answer goes: the terminal, a pipe or a file. The prompt and the command line share it."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

from nodetop.analyze.analysis import Analysis
from nodetop.analyze.sql import statements
from nodetop.cli.context import Context
from nodetop.collect import duck
from nodetop.errors import SourceError
from nodetop.reports import render
from nodetop.reports import sql as drawing
from nodetop.reports.page import Page
from nodetop.result import Result

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Cursor

    from nodetop.analyze.sources.history import History

_ROWS_ON_A_TERMINAL = 200
_BATCH = 10_000


@contextlib.contextmanager
def written(path: str | None, *, binary: bool = False, mode: int = 0o600) -> Iterator[IO[Any]]:
    """Stdout, or a file that appears whole or not at all."""
    if path is None:
        yield sys.stdout
        return
    # A device or a pipe cannot be replaced, only written to.
    is_special = os.path.exists(path) and not os.path.isfile(path)
    target = path if is_special else os.path.realpath(path)
    draft = target if is_special else f"{target}.{os.urandom(4).hex()}.tmp"
    try:
        descriptor = os.open(draft, os.O_WRONLY | (0 if is_special else os.O_CREAT | os.O_EXCL), mode)
        with open(descriptor, "wb" if binary else "w", encoding=None if binary else "utf-8") as file:
            yield file
        if not is_special:
            os.replace(draft, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise SourceError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if not is_special:
            with contextlib.suppress(OSError):
                os.unlink(draft)


def tell(cli: Context, result: Result, path: str | None = None) -> None:
    """Say on stderr what a file or a stream of rows has no room for."""
    for line in [*result.caveats, *([f"wrote {path}"] if path else [])]:
        sys.stderr.write(cli.printable(f"nodetop: {line}") + "\n")


def show(cli: Context, result: Result, draw: render.Drawing) -> None:
    """As `Context.show`, but a report about a period is headed by that period, not by its last snapshot."""
    if cli.json or "period" not in result.body:
        cli.show(result, draw)
        return
    from nodetop.reports.trend import period_header

    def draw_headed(page: Page, _: Result) -> None:
        period_header(page, result)
        draw(page, result)

    cli.show(replace(result, snapshot={}), draw_headed)


def _batches(cursor: "Cursor") -> Iterator[Any]:
    while rows := cursor.fetchmany(_BATCH):
        yield from rows


def _write_parquet(cursor: "Cursor", file: IO[Any], top: int | None) -> None:
    import pyarrow
    from pyarrow import parquet

    names, reader = statements.column_names(cursor), duck.arrow_batches(cursor, 10 * _BATCH)
    schema = pyarrow.schema(field.with_name(name) for field, name in zip(reader.schema, names, strict=True))
    with reader, parquet.ParquetWriter(file, schema, compression="zstd") as writer:
        for batch in reader:
            writer.write_batch(batch.rename_columns(names).slice(0, top))
            if top is not None and (top := top - len(batch)) <= 0:
                break


def answer_sql(
    cli: Context,
    over: "Analysis | History",
    text: str,
    parameters: statements.Parameters = None,
    *,
    form: str = "table",
    path: str | None = None,
    top: int | None = None,
    show_all: bool = False,
) -> None:
    """CSV and Parquet are streamed, so they may be of any length."""
    if form == "table":
        is_capped = top is None and not show_all and sys.stdout.isatty()
        with cli.progress("running the query"):
            result = statements.query(over, text, parameters, top=_ROWS_ON_A_TERMINAL if is_capped else top)
        if is_capped and result.body["truncated"]:
            result.caveats.append("`sql --all` shows every row")
        show(cli, result, drawing.rows)
        return
    with written(path, binary=form == "parquet") as file:
        attempts = itertools.count()

        def stream(cursor: "Cursor") -> None:
            if next(attempts):
                if path is None or not file.seekable():
                    raise SourceError("the store changed while these rows were written; run it again")
                file.seek(0)
                file.truncate()
            if form == "parquet":
                _write_parquet(cursor, file, top)
            else:
                drawing.write_csv(
                    file, statements.column_names(cursor), itertools.islice(_batches(cursor), top)
                )

        if form == "json":
            file.write(render.as_json(statements.query(over, text, parameters, top=top)))
        else:
            statements.execute(over, text, parameters, stream)
    if path or form != "json":
        tell(cli, statements.result_over(over, "sql", {}, statements.cautions(over, text)), path)
