"""Snapshot files, saved output and nodetop 0.7's snapshots."""

import stat
import zlib

import pytest

from nodetop.collect.parse import PARSER_VERSION
from nodetop.queries import catalog
from tests.support import FIXTURES, replay_of, run, run_json

SNAPSHOT = FIXTURES / "slurm-22.05/snapshot.json.gz"


def answer(*source):
    where = run_json(*source, "where", "-g", "2", "--all")
    del where["snapshot"]["source"]
    return where


def test_conversion_keeps_the_id_and_the_answers(tmp_path, monkeypatch):
    folder = tmp_path / "it's [a] x=1"
    folder.mkdir()
    expected, source = answer("--replay", SNAPSHOT), SNAPSHOT
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    for name in ("a.parquet", "b.json", "c.json.gz"):
        assert run("--replay", source, "snapshot", "-o", folder / name).status == 0
        source = folder / name
        assert stat.S_IMODE(source.stat().st_mode) == 0o600
        assert answer("--replay", source) == expected
    assert sorted(path.name for path in folder.iterdir()) == ["a.parquet", "b.json", "c.json.gz"]


def test_cached_tables_of_another_parser_version_are_not_used(tmp_path, monkeypatch):
    from nodetop.collect import snapshot, snapshot_parquet

    parse = snapshot.parse
    with monkeypatch.context() as older:
        older.setattr(snapshot_parquet, "PARSER_VERSION", 0)
        older.setattr(snapshot, "parse", lambda capture: parse(capture) | {"accelerators": []})
        run("--replay", SNAPSHOT, "snapshot", "-o", tmp_path / "old.parquet")
    assert run_json("--replay", tmp_path / "old.parquet", "gpus", "--all")["accelerators_installed"] == 55


def test_changed_columns_come_with_a_new_parser_version():
    """Otherwise a Parquet snapshot's cached tables would be trusted, and lack a column that a rule reads."""
    columns = [
        (name, c.name, c.type) for name, table in sorted(catalog.tables().items()) for c in table.columns
    ]
    assert (PARSER_VERSION, zlib.crc32(repr(columns).encode())) == (18, 2088121670), "raise both together"


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: f"\n[ada@login1 ~]$ the command\n{text}\n\n[ada@login1 ~]$ ".encode(),
    ],
    ids=["CRLF and BOM", "prompts"],
)
def test_files_as_people_save_them(save, tmp_path):
    _, folder, *dated = replay_of("slurm-22.05")
    for number, path in enumerate(folder.iterdir()):
        (tmp_path / str(number)).write_bytes(save(path.read_text()))
    assert answer("--replay", tmp_path, *dated) == answer("--replay", folder, *dated)


def test_a_snapshot_of_nodetop_07():
    status = run_json("--replay", FIXTURES / "nodetop-0.7/slurm-60.json", "status")
    assert (status["nodes"], status["queues"], status["accelerators_total"], status["snapshot"]["user"]) == (
        60,
        29,
        55,
        "ada",
    )
    assert any("no time zone" in caveat for caveat in status["caveats"])


def test_without_a_user_access_is_unknown(tmp_path):
    _, folder, *dated = replay_of("slurm-22.05")
    for path in folder.glob("s*"):
        (tmp_path / path.name).write_text(path.read_text())
    why = ["--replay", tmp_path, *dated, "why", "-q", "pi-tanaka", "-A", "pi-tanaka"]
    outcomes = [run_json(*why, *who)["outcome"] for who in ([], ["--as", "bob"], ["--as", "ada"])]
    assert outcomes == ["unknown", "starts", "rejected"]


def test_a_job_script_is_judged_and_never_run(tmp_path):
    script = f"#!/bin/sh\n#SBATCH -p build\n#SBATCH -t 4:00:00\ntouch {tmp_path}/ran\n"
    (tmp_path / "job.sh").write_text(script)
    why = [*replay_of("slurm-22.05"), "why", tmp_path / "job.sh"]
    assert [run_json(*why, *flags)["outcome"] for flags in ([], ["--", "-t", "30"])] == ["waits", "starts"]
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("job", "outcome", "code"),
    [("20", "waits", "NO_ROOM"), ("21", "waits", "HELD"), ("22", "stuck", "MAX_GPU_JOB")],
)
def test_a_waiting_job_is_judged_as_its_owner(job, outcome, code):
    why = run_json(*replay_of("slurm-22.05"), "why", job)
    assert (why["outcome"], why["blockers"][0]["code"]) == (outcome, code)
    assert why["job"]["reason_plain"]
