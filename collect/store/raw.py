"""A day's raw output, read and written a few snapshots at a time: a day of it may be gigabytes."""

import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nodetop.collect.arrow import COMMANDS, writer
from nodetop.collect.store import packing
from nodetop.collect.store.index import Day
from nodetop.collect.store.layout import Store

GROUP_BYTES = 48 * 2**20


def _by_name(rows: pa.Table) -> pa.Table:
    known = rows.column_names
    columns = [
        rows[f.name].cast(f.type) if f.name in known else pa.nulls(len(rows), f.type) for f in COMMANDS
    ]
    return pa.table(columns, schema=COMMANDS)


def row_groups(path: str | Path, columns: list[str] | None = None) -> Iterator[pa.Table]:
    with open(path, "rb") as stream, pq.ParquetFile(stream, pre_buffer=False) as file:
        for number in range(file.num_row_groups):
            yield _by_name(file.read_row_group(number, columns, use_threads=False))


def _compacted(store: Store, day: Day, columns: list[str] | None = None) -> Iterator[pa.Table]:
    if day.compacted:
        ids = pa.array([entry.snapshot_id for entry in day.compacted])
        for rows in row_groups(store.table_file("commands", day.cluster, day.date), columns):
            is_wanted = pc.is_in(rows["snapshot_id"], ids)
            yield rows if pc.all(is_wanted).as_py() else rows.filter(is_wanted)


def batches(store: Store, day: Day) -> Iterator[pa.Table]:
    """The day's commands. Each batch holds whole snapshots."""
    yield from _compacted(store, day)
    for path in day.recent.values():
        with path.open("rb") as stream, pq.ParquetFile(stream, pre_buffer=False) as file:
            commands = file.read(["commands"], use_threads=False)["commands"]
        yield _by_name(pa.Table.from_struct_array(pc.list_flatten(commands)))


def without_stdout(store: Store, day: Day) -> pa.Table:
    columns = [name for name in COMMANDS.names if name != "stdout"]
    return pa.concat_tables([COMMANDS.empty_table(), *_compacted(store, day, columns)])


def _write(commands: Iterable[pa.Table], path: Path) -> None:
    """One command's outputs lie together in one page, so that each is compressed against the one before."""
    repeated = ["snapshot_id", "question"]
    with writer(
        path, COMMANDS, packing.RAW_LEVEL, use_dictionary=repeated, write_statistics=repeated
    ) as file:
        for rows in packing.gathered(commands, lambda rows: rows.nbytes, GROUP_BYTES):
            file.write_table(rows.sort_by("question"), len(rows))


def write(commands: Iterable[pa.Table], path: Path) -> None:
    """A page takes seconds to compress, and Ctrl-C would wait for it, so another thread does that."""
    done: Future[None] = Future()

    def work() -> None:
        try:
            _write(commands, path)
            done.set_result(None)
        except BaseException as error:
            done.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    done.result()
