"""A bad file, flag, size or name gets one line and exit status 2; a cluster that cannot be read, 3."""

import gzip
import json
import re
import shutil
from dataclasses import replace

import pytest
from rich.cells import cell_len

from nodetop.collect import snapshot_file, text
from tests.standins import StandIns
from tests.support import FIXTURES, run, run_json

SNAPSHOT = FIXTURES / "slurm-22.05/snapshot.json.gz"
REPORTS = ["status", "queues", "nodes", "health", "gpus", "jobs --all", "limits", "where --all"]


def refused(*arguments, status=2, lines=1):
    ran = run(*arguments)
    assert (ran.status, ran.stdout, ran.stderr.count("\n")) == (status, "", lines), ran
    return ran.stderr


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("where --mem lots", "64G"),
        ("where -t soon", "1:30:00"),
        ("where -N 0", "from 1"),
        ("where -g -1", "from 1"),
        ("where -c nan", "from 1"),
        ("where -g 1 --needs fp3", "bf16"),
        ("where --exclude n[1-", "brackets"),
        ("where -q gpuu", "did you mean gpu"),
        ("zoom opne", "did you mean open"),
        ("nodes --bogus", "--help"),
        ("nodes --gpu --cpu", "give one"),
        ("wher", "where"),
        ("--units furlongs", "human"),
        ("--backend", "needs a value"),
        ("exclude", "--gpu-nodes"),
        ("check", "replay"),
        ("why /dev/null", "is empty"),
        ("why 999", "nodetop jobs"),
        ("why 2", "not waiting"),
        ("why -- --mem=1.5G", "8G"),
        ("limits gpu:MaxWal", "gpu:MaxWall"),
        ("jobs --node cn-01", "did you mean"),
        ("snapshot -o x.txt", ".parquet"),
        ("snapshot -o /no/such/folder/x.json", "No such file"),
    ],
)
def test_a_bad_flag_says_what_would_work(line, hint):
    assert hint in refused("--replay", SNAPSHOT, *line.split())


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (b"", "a command such as sinfo"),
        (b"\x00\x01\xfe" * 99, "not UTF-8"),
        (b"PAR1 not really", "not a readable"),
        (b"\x1f\x8b\x08 cut", "cannot read"),
        (gzip.decompress(SNAPSHOT.read_bytes())[:5000], "cut-off"),
        (b'{"format": "nodetop-snapshot", "format_version": 99}', "upgrade"),
        (b'{"format": "nodetop-snapshot", "format_version": 1}', "backend"),
        (b'{"format": "nodetop-snapshot", "x": ' + b"[" * 200_000, "nested"),
        (b"[" * 200_000, "a command such as sinfo"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(content, hint, tmp_path):
    (tmp_path / "odd").write_bytes(content)
    # What is not recognised gets two lines: what it seems to be, and what to give instead.
    message = refused("--replay", tmp_path / "odd", lines=2 if hint == "a command such as sinfo" else 1)
    assert hint in message
    assert "odd" in message


def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path):
    (tmp_path / "job.sh").write_bytes(gzip.compress(b"#" * (text.MAX_SCRIPT_BYTES + 1), 1))
    assert "more than 8 MiB" in refused("--replay", SNAPSHOT, "why", tmp_path / "job.sh")


def test_two_files_for_one_question_are_refused_by_name(tmp_path):
    shutil.copy(FIXTURES / "slurm-22.05/saved/scontrol-show-node-all-details.txt", tmp_path / "a")
    shutil.copy(FIXTURES / "slurm-22.05/other/scontrol-show-node.txt", tmp_path / "b")
    assert "a and b" in refused("--replay", tmp_path)


def test_an_outage_prints_nothing_and_keeps_a_good_file(tmp_path, monkeypatch):
    StandIns(tmp_path, monkeypatch).answer("", code=1, stderr="Unable to contact slurm controller")
    (tmp_path / "good.json").write_text("kept")
    for line in [*REPORTS, "exclude --unschedulable", "--json health", f"snapshot -o {tmp_path}/good.json"]:
        assert "Unable to contact" in refused(*line.split(), status=3)
    assert (tmp_path / "good.json").read_text() == "kept"


def test_an_empty_cluster_is_a_finding(tmp_path, monkeypatch):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer("show node", stdout="No nodes in the system\n")
    slurm.answer("show partition", stdout="No partitions in the system\n")
    assert "the cluster is empty" in refused("health", status=3)


def test_a_hung_query_makes_a_partial_report_with_no_run_now(tmp_path, monkeypatch):
    StandIns(tmp_path, monkeypatch).answer("show qos", code=None)
    monkeypatch.setenv("NODETOP_TIMEOUT", "8")
    where = run_json("where", "--declared", "-q", "open")
    assert "sacctmgr -P show qos: no answer within 8 s" in where["errors"]["limits"]
    assert where["placements"][0]["outcome"] == "unknown"


def rewritten(tmp_path, change):
    capture = snapshot_file.read(SNAPSHOT).capture
    outputs = tuple(replace(output, stdout=change(output.stdout)) for output in capture.outputs)
    snapshot_file.write(replace(capture, outputs=outputs), tmp_path / "s.json")
    return tmp_path / "s.json"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: re.sub(r"State=(IDLE|MIXED|ALLOCATED)\S* Threads", "State=DOWN Threads", text),
        lambda text: text[: text.index("\n\n") + 2] if text.startswith("NodeName") else text,
        lambda text: re.sub(r"\bopen\b", "日本o" * 67, text),
        lambda text: re.sub(
            r"(Reason=|JobName=|PartitionName=|Features=)", "\\1\x1b[2J\x07\u202e[red]\x9b", text
        ),
    ],
    ids=["all down", "one node", "long wide name", "control characters"],
)
def test_odd_clusters_render(change, tmp_path, monkeypatch):
    path = rewritten(tmp_path, change)
    monkeypatch.setenv("COLUMNS", "60")
    for line in REPORTS:
        ran = run("--replay", path, *line.split())
        assert ran.status in (0, 1), ran.stderr
        for row in ran.stdout.split("\n"):
            assert row.isprintable()
            assert cell_len(row) <= 60 or row.startswith("sbatch ")


def test_a_snapshot_cannot_choose_what_is_run(tmp_path):
    document = json.loads(gzip.decompress(SNAPSHOT.read_bytes()))
    for command in document["commands"]:
        command["argv"] = ["touch", str(tmp_path / "ran")]
    (tmp_path / "s.json").write_text(json.dumps(document | {"cluster": "x'); drop table nodes; --"}))
    assert run_json("--replay", tmp_path / "s.json", "where")["snapshot"]["cluster"].startswith("x');")
    assert not (tmp_path / "ran").exists()
