import io
import json
import re

import pytest

from nodetop.cli import main
from nodetop.cli.context import Context
from nodetop.cli.shell.commands import CommandLine, Commands
from nodetop.cli.shell.prompt import completions
from nodetop.cli.shell.session import Session
from nodetop.collect.source import Source
from tests.shell.stores import at, tiny
from tests.support import run


@pytest.fixture
def shell(monkeypatch):
    def drive(text, *options, encoding="utf-8"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode(encoding))))
        return run(*(options or tiny()), "shell")

    return drive


def stops(ran):
    return re.findall(r"at 2026-01-05 (\d\d:\d\d):00 UTC, snapshot", ran.stdout + ran.stderr)


def answers(ran):
    return [json.loads(text) for text in re.findall(r"^\{.*?^\}", ran.stdout, re.MULTILINE | re.DOTALL)]


def test_moving(shell):
    ran = shell(f"when\nback 2\ngoto {at('10:35')}\nstep\ngoto first\nback\nstep 99\n")
    assert stops(ran) == ["14:10", "11:10", "10:20", "10:40", "10:00", "10:00", "14:10"]
    assert "there is no earlier one" in ran.stdout


def test_a_replay_time_is_only_where_it_starts(shell):
    assert stops(shell("when\nstep\n", *tiny(), "--replay", at("10:15"))) == ["10:10", "10:20"]


@pytest.mark.parametrize(
    "condition",
    [
        "nodes_schedulable < 4",
        "exists (from node_health where cause = 'drained')",
        "(select count(*) from nodes where out_cause is null) = 2",
        "select node from nodes where reason like '%fan%' -- any row",
        "select count(*) > 1 from node_health;",
    ],
)
def test_continue_stops_at_the_drain(shell, condition):
    ran = shell(f"goto first\nbreak {condition}\ncontinue\ncontinue\nreverse\n")
    assert stops(ran) == ["10:00", "10:50", "14:10", "10:50"], ran.stderr
    assert "no condition held" in ran.stdout


def test_a_bad_line_is_named_and_the_rest_still_run(shell):
    ran = shell("break nope > 1\nstpe\nprune --before 0s\ndrop table nodes\ninfo node n9\nstep x\nwhen\n")
    assert ran.status == 2
    assert len(ran.stderr.splitlines()) == 6
    assert "did you mean step" in ran.stderr
    assert stops(ran) == ["14:10"]


def test_reports_and_sql_see_the_snapshot_that_it_stands_at(shell):
    lines = f"goto {at('10:50')}\nhealth\nselect count(*) as n\nfrom\nnodes\n"
    lines += "where out_cause is not null\nwhere -c 8\n"
    health, count, where, whole = answers(
        shell(lines + "history select count(*) as n from snapshots", *tiny(), "--json")
    )
    assert health["snapshot"]["captured_at"] == at("10:50")
    assert count["rows"] == [{"n": 2}]
    assert where["placements"][0]["outcome"] == "waits"
    assert whole["rows"] == [{"n": 9}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_units_in_a_script_as_windows_saves_it(shell, encoding):
    ran = shell("info node n1\r\nunits raw\r\ninfo node n1\r\nquit\r\nnonsense\r\n", encoding=encoding)
    assert re.findall(r"memory_total_bytes +(.*)", ran.stdout) == ["15.6 GiB", str(16000 * 2**20)]
    assert ran.status == 0


def test_info_on_each_topic_and_asking_changes_nothing(shell):
    lines = (
        "info limit physics\ninfo job 9\ninfo queue gpu\ninfo summary\nlimits --as bob\ninfo limit physics\n"
    )
    limit, job, queue, summary, bobs, again = answers(shell(lines, "--replay", "demo", "--json"))
    assert limit["limits"][0]["instances"][0]["used"] == 48
    assert [row["job_id"] for row in job["jobs"]] == ["9"]
    assert [row["name"] for row in queue["queues"]] == ["gpu"]
    assert summary["nodes"] == 60
    assert bobs["snapshot"]["user"] == "bob"
    assert again == limit


@pytest.mark.parametrize(
    ("before", "word", "offered"),
    [
        ("", "con", ["continue"]),
        ("info ", "l", ["limit"]),
        ("info node ", "n", ["n1", "n2", "n3", "n4"]),
        ("queues -q ", "", ["main"]),
        ("where ", "--gpu-", ["--gpu-mem", "--gpu-model"]),
        ("select * from ", "node_h", ["node_health"]),
        ("from jobs where ", "submitted", ["submitted_at"]),
    ],
)
def test_completion(before, word, offered):
    commands = Commands(
        Context(), CommandLine(main.run, main._flags(), main.ALIASES), Session(Source(store=str(tiny()[1])))
    )
    assert completions(commands, before, word) == offered
