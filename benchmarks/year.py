"""Builds a store of many days at 600 nodes and 3,000 jobs, every five minutes, without collecting it.

    python -m benchmarks.year FOLDER [DAYS]

Twelve simulated snapshots, two hours apart, each stand for the 24 slots that follow. That day is then
copied under other ids and dates. Every table has its full number of rows; the raw output is left out, as
after `prune --raw`. Before the last month, the times of jobs and nodes are left as those of the last day, and
the files have no Bloom filters, since writing them again is slow. A year takes about 1.7 GB.
"""

import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from benchmarks.slurm_days import STEP, Cluster
from nodetop.collect import duck
from nodetop.collect.record import Capture
from nodetop.collect.store import index, packing, scans, schema
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.index import Day, Entry
from nodetop.collect.store.layout import Store

SLOTS, DISTINCT = 288, 12
_SAMPLED = range(19, SLOTS, 48)  # As many as a compaction sets apart; but here the same slots every day.
_PREFIX = "fedcba987654"  # Stands for the day in each id.
_DATED = ("snapshots", schema.CAPTURES)
_TIMED_DAYS = 31  # A verdict depends on how long the jobs ahead have waited.
_SLOTS = f"""
    create table slots as select range as slot, ?[range // {SLOTS // DISTINCT} + 1] as snapshot_id,
        printf('{_PREFIX}%08x', range) as id, ? + range * interval 5 minute as moment
    from range({SLOTS})
"""


def _captures(midnight: datetime, nodes: int, jobs: int) -> Iterator[Capture]:
    cluster = Cluster(midnight - STEP, nodes, jobs)
    for _ in range(DISTINCT):
        yield cluster.capture()
        for _ in range(SLOTS // DISTINCT - 1):
            cluster.advance()


def _with_plain_ids(path: Path) -> bytes:
    """The file with its ids uncompressed, so that replacing bytes gives another day."""
    file, sink = pq.ParquetFile(path), pa.BufferOutputStream()
    leaves = [file.schema.column(number).path for number in range(len(file.schema))]
    codecs = dict.fromkeys(leaves, "zstd") | {"snapshot_id": "none"}
    with pq.ParquetWriter(sink, file.schema_arrow, compression=codecs, write_statistics=False) as writer:
        for number in range(file.num_row_groups):
            writer.write_table(file.read_row_group(number))
    return sink.getvalue().to_pybytes()


def _fill_the_day(seed: Store, day: Day, folder: Path) -> None:
    midnight = day.entries[0].captured_at
    samples = [f"{_PREFIX}{slot:08x}" for slot in _SAMPLED]
    with duck.connect() as connection:
        connection.execute(_SLOTS, [[entry.snapshot_id for entry in day.entries], midnight])
        for table in day.files:
            changes = "id as snapshot_id" + ", moment as captured_at" * (table in _DATED)
            changes += ", null::varchar as stdout" * (table == "commands")
            source = scans.parquet([seed.table_file(table, day.cluster, day.date)])
            rows = f"{source} as t join slots using (snapshot_id)"
            select = f"select t.* replace ({changes}) from {rows} order by slot"
            packing.write(connection, table, [select], folder / table, samples)


def build(root: Path, days: int = 365, *, nodes: int = 600, jobs: int = 3000) -> Store:
    """A store that ends with yesterday, in UTC. Its cluster is `lab`, and `u000` may use every queue."""
    midnight = datetime.combine(datetime.now(UTC).date() - timedelta(days=1), time(), UTC)
    store = Store(root).create()
    with tempfile.TemporaryDirectory() as scratch:
        seed = Store(Path(scratch, "seed"))
        model = add_captures(seed, _captures(midnight, nodes, jobs)).stored[0]
        day = index.read_day(seed, model.cluster, model.date)
        _fill_the_day(seed, day, Path(scratch))
        files = {table: _with_plain_ids(Path(scratch, table)) for table in day.files}
    for back in range(days):
        _write_day(store, files, model, back)
    return store


def _move_times(path: Path, shift: timedelta) -> None:
    file = pq.ParquetFile(pa.BufferReader(path.read_bytes()))
    options = {"compression": "zstd", "write_statistics": False, "bloom_filter_options": packing.BY_SNAPSHOT}
    with pq.ParquetWriter(path, file.schema_arrow, **options) as writer:
        for rows in map(file.read_row_group, range(file.num_row_groups)):
            for at, column in enumerate(rows.schema):
                if pa.types.is_timestamp(column.type):
                    rows = rows.set_column(at, column, pc.subtract(rows[at], shift))
            writer.write_table(rows)


def _write_day(store: Store, files: dict[str, bytes], model: Entry, back: int) -> None:
    prefix, shift = f"{back:012x}", timedelta(days=back)
    entries = [
        model._replace(
            snapshot_id=f"{prefix}{slot:08x}",
            captured_at=model.captured_at + slot * STEP - shift,
            has_raw=False,
        )
        for slot in range(SLOTS)
    ]
    samples = [entries[slot].snapshot_id for slot in _SAMPLED]
    day = Day(model.cluster, entries[0].date, entries, {}, schema.rules_version(), samples)
    for table, data in files.items():
        path = Path(store.table_file(table, day.cluster, day.date))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.replace(_PREFIX.encode(), prefix.encode()))
        if table in _DATED or (table in packing.BULKY and back < _TIMED_DAYS):
            _move_times(path, shift)
        day.files[table] = [index.checksum(path)]
    index.write_index(store, day)


if __name__ == "__main__":
    build(Path(sys.argv[1]), *map(int, sys.argv[2:3]))
