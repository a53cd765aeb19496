"""collect, import, store, prune and --replay TIME, against stand-ins for Slurm's clients."""

import errno
import fcntl
import json
import os
import shlex
import stat
import subprocess
import sys
import threading
import time
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.collect import snapshot_file
from nodetop.collect.source import Source
from nodetop.collect.store import arrivals, locks
from nodetop.collect.store.layout import Store
from nodetop.collect.store.times import parse_moment
from tests.collect.store.history import START, capture, compacted, history, listings, outage, recent, tree
from tests.support import run, run_json

CLIENT = """#!/bin/sh
here=$(dirname "$0")
echo "$(basename "$0") $*" >> "$here/calls"
[ -e "$here/down" ] && { echo "Unable to contact slurm controller" >&2; exit 1; }
case "$*" in
    *"show node") cat "$here/nodes";;
    *"show partition") cat "$here/partitions";;
    *"show job") cat "$here/jobs";;
    *"show config") cat "$here/config";;
    *"show reservation") echo "No reservations in the system";;
    *"show licenses") echo "No licenses configured in Slurm.";;
    *"show assoc_mgr") printf 'Current Association Manager state\\n\\nQOS Records\\n';;
    *--test-only*) echo "allocation failure: User's group not permitted to use this partition" >&2; exit 1;;
esac
"""


@pytest.fixture
def slurm(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    folder.mkdir()
    for name, text in listings().items():
        (folder / name).write_text(text)
    for name in ("scontrol", "sacctmgr", "sbatch"):
        (folder / name).write_text(CLIENT)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    monkeypatch.setenv("USER", "ada")
    return folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("NODETOP_STORE", str(tmp_path / "my 100% store"))
    return tmp_path / "my 100% store"


def modes(root):
    return {stat.S_IMODE(path.stat().st_mode) & 0o777 for path in [root, *root.rglob("*")]}


def test_collect_is_quiet_private_and_makes_no_dry_run(slurm, root):
    for _ in range(2):
        ran = run("collect")
        assert (ran.status, ran.stdout, ran.stderr) == (0, "", "")
    assert run_json("sql", "--history", "select count(*) as n from snapshots")["rows"] == [{"n": 2}]
    assert "sbatch" not in (slurm / "calls").read_text()
    assert modes(root) == {0o700, 0o600}


def test_an_outage_is_stored_under_the_clusters_name_and_exits_3(slurm, root):
    run("collect")
    (slurm / "down").touch()
    ran = run("collect")
    assert (ran.status, ran.stdout) == (3, "")
    assert ran.stderr.count("Unable to contact") == 1
    assert [(e.cluster, e.is_outage) for e in history(root).entries] == [("tiny", False), ("tiny", True)]
    replayed = run("--replay", "latest")
    assert (replayed.status, replayed.stdout) == (3, "")
    assert "the last snapshot before the outage is --replay" in replayed.stderr


@pytest.mark.parametrize("is_compacted", [False, True])
def test_outages_before_any_contact_join_their_cluster(slurm, root, is_compacted):
    (slurm / "down").touch()
    assert [run("collect").status for _ in range(2)] == [3, 3]
    before = [entry.snapshot_id for entry in history(root).entries]
    if is_compacted:
        run("compact")
    (slurm / "down").unlink()
    assert run("collect").stderr == ""
    entries = history(root).entries
    assert [(e.cluster, e.is_outage) for e in entries] == [("tiny", True), ("tiny", True), ("tiny", False)]
    assert [entry.snapshot_id for entry in entries[:2]] == before
    assert [cluster["cluster"] for cluster in run_json("store", "--verify")["clusters"]] == ["tiny"]


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_nothing_is_written(slurm, root, monkeypatch, recwarn, number):
    def flock(*_):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(fcntl, "flock", flock)
    ran = run("collect")
    assert (ran.status, "has no locks" in ran.stderr, recwarn.list) == (2, True, [])
    assert history(root).entries == []


def test_collect_every_brings_old_days_up_to_date_between_snapshots(slurm, root, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "PARSER_VERSION", 0)
        compacted(root, capture(0))
    before = set(threading.enumerate())
    assert run("collect", "--every", "1s", "--count", "2").stderr == ""
    for thread in set(threading.enumerate()) - before:
        thread.join(60)
    assert [entry.is_current for entry in history(root).entries] == [True] * 3


def test_collect_brings_one_old_day_up_to_date_in_each_run(slurm, root, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "PARSER_VERSION", 0)
        compacted(root, capture(0), capture(24 * 60))
    for expected in ([False, True], [True, True]):
        assert run("collect").stderr == ""
        assert [entry.is_current for entry in history(root).entries[:2]] == expected


def test_collect_steps_aside_for_the_last_run_but_not_for_another_cluster(slurm, root):
    run("collect")
    [lock] = root.glob("_locks/collect-*.lock")
    with locks.hold(Store(root), lock.stem, 0):
        ran = run("collect")
        assert run("collect", "--cluster", "other").status == 0
    assert (ran.status, ran.stdout) == (0, "")
    assert "steps aside" in ran.stderr
    assert [entry.cluster for entry in history(root).entries] == ["tiny", "other"]
    assert "--cluster: other, tiny" in run("--replay", "latest").stderr


def test_collect_compacts_the_days_that_are_over(slurm, root):
    recent(root, capture(0), capture(5))
    run("collect")
    [cluster] = run_json("store")["clusters"]
    assert (cluster["snapshots"], cluster["not_compacted"]) == (3, 1)


def test_shared_opens_the_whole_store_and_warns_of_what_it_exposes(slurm, root, monkeypatch):
    compacted(root, capture(0))
    with (slurm / "config").open("a") as config:
        config.write("PrivateData = jobs\n")
    assert "scheduler hides" not in run("collect", "--shared").stderr
    monkeypatch.setenv("USER", "root")
    assert "PrivateData hides jobs" in run("collect", "--shared").stderr
    run("compact")
    assert modes(root) == {0o750, 0o640}


def test_probed_answers_serve_only_the_user_who_got_them(slurm, root):
    assert run("collect", "--probe").status == 0
    assert "sbatch --test-only" in (slurm / "calls").read_text()
    run("compact")
    assert run_json("--replay", "latest", "where", "--all")["placements"][0]["verdict"] == "BLOCKED"
    assert run_json("--replay", "latest", "--as", "bob", "where")["placements"][0]["verdict"] != "BLOCKED"


def test_every_goes_on_through_an_outage(slurm, root):
    (slurm / "down").touch()
    assert run("collect", "--every", "1s", "--count", 2).status == 3
    assert len(history(root).entries) == 2


def test_the_crontab_line_works_in_crons_bare_environment_on_a_small_share(slurm, root):
    *schedule, command = run("collect", "--every", "15m", "--crontab").stdout.rstrip().split(" ", 5)
    assert schedule == ["*/15", "*", "*", "*", "*"]
    assert "%" not in command.replace("\\%", "")
    assert not root.exists()
    line = command.replace("\\%", "%")
    subprocess.run(["/bin/sh", "-c", f"ulimit -v 2000000; {line}"], env={"HOME": "/nowhere"}, check=True)
    assert [entry.cluster for entry in history(root).entries] == ["tiny"]


def test_the_systemd_units_name_the_same_command(slurm, root):
    lines = run("collect", "--every", "6h", "--systemd", "--shared").stdout.splitlines()
    keys = dict(line.split("=", 1) for line in lines if "=" in line)
    assert keys["OnCalendar"] == "*-*-* 00/6:00:00"
    words = shlex.split(keys["ExecStart"].replace("%%", "%"))
    assert words[-6:] == ["collect", "--store", str(root), "--backend", "slurm", "--shared"]


def test_import_stores_each_snapshot_once_in_any_format_and_names_a_bad_file(root, tmp_path):
    paths = [tmp_path / name for name in ("a.json", "a.parquet", "b.json.gz", "bad.json")]
    for path, one in zip(paths, [capture(0), capture(0), capture(5)], strict=False):
        snapshot_file.write(one, path)
    paths[3].write_text("{")
    ran = run("--json", "import", *paths)
    assert (ran.status, json.loads(ran.stdout)["stored"]) == (2, 2)
    assert "bad.json" in json.loads(ran.stdout)["errors"]["store"]
    before = tree(root)
    assert run("import", *paths[:3]).stdout == "stored 0 snapshots; 3 already there\n"
    assert tree(root) == before


def test_days_that_arrive_shuffled_end_up_compacted(root):
    compacted(root, capture(5), capture(1440), capture(0), capture(5))
    assert [entry.captured_at - START for entry in history(root).entries] == [
        timedelta(minutes=m) for m in (0, 5, 1440)
    ]
    assert not list(root.glob("_recent/*/*"))


def test_store_finds_a_silence_and_an_outage(root):
    compacted(root, *map(capture, (0, 5, 10, 70, 75)), outage(80), outage(85), capture(90))
    [cluster] = run_json("store")["clusters"]
    assert [(gap["kind"], gap["duration_seconds"]) for gap in cluster["gaps"]] == [
        ("not collected", 3600),
        ("not readable", 600),
    ]
    assert (cluster["snapshots"], cluster["outages"], cluster["interval_seconds"]) == (8, 2, 300)
    assert cluster["size_bytes"] == sum(
        len(data) for path, data in tree(root).items() if path.name != "nodetop-store.json"
    )
    assert "2026-01-05 12:10  2026-01-05 13:10" in run("store").stdout


def test_prune_takes_whole_days_and_only_when_told(root):
    compacted(root, capture(0), capture(1440))
    before = tree(root)
    assert run_json("prune", "--before", "2026-01-06T23:00Z", "--dry-run")["pruned"] == 1
    assert tree(root) == before
    run_json("prune", "--before", "2026-01-06T23:00Z")
    assert [entry.date for entry in history(root).entries] == ["2026-01-06"]
    assert not list(root.rglob("*2026-01-05*"))
    run_json("prune", "--before", "1d", "--raw")
    sql = "select count(*) as n, count(stdout) as raw, (select count(*) from nodes) as nodes from commands"
    assert run_json("sql", "--history", sql)["rows"] == [{"n": 4, "raw": 0, "nodes": 3}]
    assert "pruned" in run("--replay", "latest", "snapshot").stderr


def test_replay_takes_the_last_snapshot_by_then_as_the_caller(root, monkeypatch):
    monkeypatch.setenv("USER", "bob")
    compacted(root, *map(capture, (0, 5, 10)))

    def at(moment):
        return open_analysis(Source(replay=moment))

    assert at("2026-01-05T12:09:59Z").captured_at == at("2026-01-05 13:05+01:00").captured_at
    assert at("2026-01-05T12:05Z").captured_at == START + timedelta(minutes=5)
    assert (at("2026-01-05T12:20Z").user, at("2026-01-05T12:20Z").notes) == ("bob", [])
    assert at("2026-01-05T15:10Z").notes == [
        "this snapshot is stale: it was taken 3 hours before the time that you asked for"
    ]
    assert "still running?" in at("latest").notes[0]
    assert "its first is 2026-01-05T12:00:00Z" in run("--replay", "2026-01-04").stderr


def test_latest_says_when_the_clocks_disagree(root):
    recent(root, capture(200, start=datetime.now(UTC)))
    assert "the clocks disagree" in open_analysis(Source(replay="latest")).notes[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("3h", "2026-01-05T09:00Z"),
        ("1d12h", "2026-01-04T00:00Z"),
        ("90 min ago", "2026-01-05T10:30Z"),
        ("2026-01-02", "2026-01-01T22:00Z"),
        ("2026-01-02 03:04 UTC", "2026-01-02T03:04Z"),
        ("9:30", "2026-01-05T07:30Z"),
        ("23:00", "2026-01-04T21:00Z"),
    ],
)
def test_times_as_typed_two_hours_east(text, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "XXX-2")
        time.tzset()
        found = parse_moment(text, START)
    time.tzset()
    assert found == datetime.fromisoformat(expected)


@pytest.mark.parametrize(("now", "expected"), [("06:40", "06:30"), ("06:10", "05:30")])
def test_a_time_in_the_repeated_hour_is_its_last_occurrence(now, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "America/New_York")
        time.tzset()
        found = parse_moment("01:30", datetime.fromisoformat(f"2026-11-01T{now}Z"))
    time.tzset()
    assert found == datetime.fromisoformat(f"2026-11-01T{expected}Z")


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("--replay snapshto.json", "no such file or folder"),
        ("--replay 25:00", "no such file or folder"),
        ("--replay 2026-02-30", "a time such as"),
        ("--replay latest", "nodetop collect"),
        ("--replay 999999999y", "no store"),
        ("store", "no store"),
        ("prune", "say what to delete"),
        ("prune --before soon", "not a time"),
        ("--replay demo prune --before 1d", "takes no --replay"),
        ("collect --every 5", "try 5m"),
        ("collect --every 7m --crontab", "divides an hour"),
        ("import missing.json", "missing.json"),
        (f"--store {sys.executable} store", "not a folder"),
        (f"--store {os.devnull}/x collect", "not a folder"),
    ],
)
def test_a_mistake_gets_one_line_and_creates_nothing(words, said, root):
    ran = run(*words.split())
    assert (ran.status, ran.stdout, ran.stderr.count("\n")) == (2, "", 1)
    assert said in ran.stderr
    assert not root.exists()
