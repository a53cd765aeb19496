"""Writers that die, or run out of room, at each step, and readers that run meanwhile."""

import errno
import os
import shutil
import subprocess
import sys
import threading
from itertools import pairwise
from pathlib import Path

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.source import Source
from nodetop.collect.store import compact, index, upkeep
from nodetop.collect.store.layout import Store
from tests.collect.store.history import NODES, capture, compacted, counts, history, recent, tree
from tests.support import run, run_json

OLD, NEW, LATE = [capture(0), capture(5, drained=1)], [capture(10, drained=2)], capture(15)
HELD = {one.snapshot_id for one in OLD + NEW}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("template")
    snapshot_file.write(LATE, folder / "late.json")
    return recent(compacted(folder / "store", *OLD), *NEW)


@pytest.fixture
def root(template, tmp_path):
    return shutil.copytree(template, tmp_path / "store")


def seen_whole(opened):
    """The snapshots that a reader sees, having checked that it sees all of each, once."""
    sql = """
        select snapshot_id, c.nodes as kept,
            (select count(*) from nodes where snapshot_id = s.snapshot_id) as nodes
        from snapshots as s full join cluster_capacity as c using (snapshot_id)
    """
    rows = opened.database.rows(sql)
    assert sorted(row["snapshot_id"] for row in rows) == sorted(entry.snapshot_id for entry in opened.entries)
    assert all(row["nodes"] == row["kept"] == NODES for row in rows)
    assert opened.notes == []
    return {row["snapshot_id"] for row in rows}


def halting(root, *arguments):
    """Yields the writer each time that it has halted."""
    argv = [sys.executable, Path(__file__).with_name("killer.py"), root, *arguments]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as writer:
        try:
            for line in writer.stdout:
                if line.startswith(b"halt"):
                    yield writer
                    writer.stdin.write(b".")
            assert writer.wait() == 0
        finally:
            writer.kill()


WRITERS = {
    "compact": (["compact"], HELD),
    "import": (["import", "LATE"], HELD | {LATE.snapshot_id}),
    "rebuild": (["rebuild"], HELD),
    "prune-raw": (["prune", "--before", "1d", "--raw"], HELD),
}


def command(name, template):
    return [template.with_name("late.json") if word == "LATE" else word for word in WRITERS[name][0]]


@pytest.mark.parametrize("name", WRITERS)
def test_every_step_of_a_writer_leaves_each_snapshot_whole_and_once(name, root, template):
    early, steps = history(root), 0
    seen_whole(early)
    for _ in halting(root, *command(name, template)):
        steps += 1
        assert seen_whole(history(root)) in (HELD, WRITERS[name][1])
        assert seen_whole(early) == HELD
        assert upkeep.damaged_in(Store(root), index.read_day(Store(root), "tiny", "2026-01-05")) == []
    assert steps > 12
    assert seen_whole(history(root)) == WRITERS[name][1]


@pytest.mark.parametrize("step", [0, 8, -2])
def test_a_killed_import_is_finished_by_the_next(step, root, template):
    steps = len(index.read_day(Store(root), "tiny", "2026-01-05").files) + 4
    for number, writer in enumerate(halting(root, *command("import", template))):
        if number == step % steps:
            writer.kill()
            break
    assert writer.wait() == -9
    assert run("--store", root, *command("import", template)).status == 0
    assert run("--store", root, "compact").status == 0
    assert seen_whole(history(root)) == WRITERS["import"][1]
    assert not [path for top in ("_recent", "_drafts") for path in (root / top).rglob("*") if path.is_file()]


def test_a_day_that_is_being_pruned_is_seen_whole_or_not_at_all(root):
    early = history(root)
    seen = [seen_whole(history(root)) for _ in halting(root, "prune", "--before", "1d")]
    assert seen[0] == HELD
    assert seen[-1] == seen_whole(early) == set()


def test_a_reader_keeps_up_with_a_writer_that_never_stops(root):
    done, seen = threading.Event(), []

    def write():
        try:
            for minutes in range(20, 35, 5):
                recent(root, capture(minutes))
                compact.compact(Source(store=str(root)))
        finally:
            done.set()

    writer = threading.Thread(target=write)
    writer.start()
    while not done.is_set():
        seen.append(seen_whole(history(root)))
    writer.join()
    assert all(HELD <= earlier <= later for earlier, later in pairwise(seen))
    assert len(seen_whole(history(root))) == len(HELD) + 3


@pytest.mark.parametrize("room", [0, 9])
def test_a_disk_that_fills_in_a_compaction_loses_nothing(room, root, monkeypatch):
    left, fsync = iter(range(room)), os.fsync

    def fail(descriptor):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        ran = run("--store", root, "compact")
    assert (ran.status, ran.stdout) == (2, "")
    assert ran.stderr == f"nodetop: cannot write to the store {root}: No space left on device\n"
    assert seen_whole(history(root)) == HELD
    assert run_json("--store", root, "compact")["compacted"] == 1


@pytest.mark.parametrize("words", [["compact"], ["import", "demo"]])
def test_a_write_that_the_system_cuts_short_changes_nothing(words, root):
    before = tree(root)
    limited = ["sh", "-c", 'ulimit -f 2; exec "$@"', "sh", sys.executable, "-B", "-m", "nodetop"]
    ran = subprocess.run([*limited, "--store", root, *words], capture_output=True, text=True)
    assert ran.returncode == 2
    assert "File too large" in ran.stderr
    assert ran.stderr.count("\n") == 1
    assert {path: data for path, data in tree(root).items() if data} == {p: d for p, d in before.items() if d}
    assert counts(history(root), "nodes") == dict.fromkeys(HELD, NODES)
