"""The server, through the SDK's own client."""

import asyncio
import json
import os
import re
import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from nodetop._mcp import size
from nodetop._mcp.server import build
from nodetop._mcp.session import Session
from nodetop.collect.source import Source
from tests.library.stores import fill
from tests.standins import StandIns
from tests.support import FIXTURES, ROOT, run, run_json

LAB = str(FIXTURES / "slurm-22.05" / "snapshot.json.gz")


def call(session, tool, **arguments):
    async def ask():
        async with Client(build(session)) as client:
            return await client.call_tool(tool, arguments)

    return asyncio.run(ask())


def answer(session, tool, **arguments):
    result = call(session, tool, **arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


@pytest.fixture(scope="module")
def lab():
    return Session(Source(replay=LAB))


def test_the_real_command_serves_the_documented_tools_over_stdio():
    async def talk():
        command = ["-m", "nodetop", "mcp", "--replay", LAB]
        async with Client(
            StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))
        ) as client:
            return (await client.list_tools()).tools, await client.call_tool("cluster_health", {})

    tools, health = asyncio.run(talk())
    page = (ROOT / "docs" / "mcp.md").read_text()
    documented = re.findall(r"^\| `(\w+)` \| `\w", page, re.MULTILINE)
    assert [tool.name for tool in tools] == documented
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    assert [
        name for tool in tools for name in tool.input_schema["properties"] if f"`{name}`" not in page
    ] == []
    assert "gn-06" in health.structured_content["unschedulable_nodelist"]


@pytest.mark.parametrize(
    ("tool", "arguments", "command"),
    [
        (
            "where_can_i_run",
            {
                "gpus": 2,
                "gpu_memory_gb": 40,
                "needs": "bf16",
                "memory_gb": "8G",
                "walltime": "2:00:00",
                "qos": None,
            },
            "where -g 2 --gpu-mem 40 --needs bf16 --mem 8G -t 2:00:00",
        ),
        ("cluster_status", {"all": True}, "status --all"),
        ("list_queues", {"unusable_only": True}, "queues --unusable-only"),
        ("list_nodes", {"queue": "gpu,mig", "free": True, "top": 3}, "nodes -q gpu,mig --free -n 3"),
        ("zoom_queue", {"queue": "wide"}, "zoom wide"),
        ("cluster_health", {}, "health"),
        ("list_accelerators", {"queue": "gpu"}, "gpus -q gpu"),
        ("why", {"flags": ["-p", "open", "-c", "4"]}, "why -- -p open -c 4"),
        ("limits", {"name": "gpu"}, "limits gpu"),
        ("list_jobs", {"account": "astro", "state": "running"}, "jobs -A astro --state running"),
    ],
)
def test_a_tool_returns_what_json_prints(lab, tool, arguments, command):
    assert answer(lab, tool, **arguments) == run_json("--replay", LAB, *command.split())


def test_the_tools_of_history(tmp_path):
    session = Session(Source(replay="latest", store=str(fill(tmp_path)), as_user="ada"))
    changes = answer(session, "diff", before="2025-03-03T08:00Z", after="2025-03-03T10:30Z")
    assert [(change["change"], change["nodelist"]) for change in changes["nodes"]] == [("went_out", "gn-07")]
    [h100] = [model for model in answer(session, "trend", step="1h")["models"] if model["model"] == "H100"]
    assert h100["series"]["effective_free_accelerators"] == [4, 4, 0, 0, 4]
    assert answer(session, "cluster_health", at="2025-03-03T10:30Z")["unschedulable_nodelist"].count("7") == 1
    assert "7" not in answer(session, "cluster_health", at="2025-03-03T08:00Z")["unschedulable_nodelist"]
    assert answer(session, "sql", query="select count(*) as n from snapshots", history=True)["rows"] == [
        {"n": 5}
    ]


def test_calls_are_answered_after_the_input_has_closed():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "cluster_health"}},
        {"id": 3, "method": "tools/call", "params": {"name": "list_jobs"}},
        {"id": 4, "method": "tools/call", "params": {"name": "list_jobs"}},
        {"method": "notifications/cancelled", "params": {"requestId": 4}},
    ]
    lines = "".join(json.dumps({"jsonrpc": "2.0"} | message) + "\n" for message in messages)
    command = [sys.executable, "-m", "nodetop", "mcp", "--replay", LAB]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, timeout=300)
    replies = {reply["id"]: reply for reply in map(json.loads, done.stdout.splitlines())}
    assert done.returncode == 0
    assert replies[2]["result"]["structuredContent"]["nodes"] == 60
    assert replies[3]["result"]["structuredContent"]["user"] == "ada"


def test_a_script_is_given_as_text(lab):
    said = answer(lab, "why", script="#!/bin/sh\n#SBATCH -p open -c 4 -t 5\n")
    assert (said["queue"], said["request"]["cpus_per_task"]) == ("open", 4)
    assert said["submit_line"] == "sbatch job.sh"


def test_a_long_answer_is_cut_and_says_so(lab):
    whole = answer(lab, "list_queues", full=True)
    short = size.cut(whole, 8000)
    assert len(size.as_text(short)) < 8500
    assert short["queues"] == whole["queues"][: -short["left_out"]["queues"]]


def test_the_default_trend_is_short():
    said = answer(Session(Source(replay="demo")), "trend")
    assert len(size.as_text(said)) < 20_000
    assert said["findings"] and said["totals"]["series"] and said["left_out"]["queues"] == 29 - 8


def test_sql_is_described_and_bounded(lab):
    assert "nodes" in [table["name"] for table in answer(lab, "sql")["tables"]]
    owner = answer(lab, "sql", query="select user_name from jobs where job_id = $id", parameters={"id": "9"})
    assert owner["rows"] == [{"user_name": "ada"}]
    many = answer(lab, "sql", query="select a.node from nodes a, nodes b")
    assert len(many["rows"]) == 1000 and many["truncated"]


def test_an_agent_reaches_no_file(lab, tmp_path):
    (tmp_path / "own.csv").write_text("word\nmarmalade\n")
    for query in (
        f"select * from '{tmp_path}/own.csv'",
        f"select * from read_text('{tmp_path}/own.csv')",
        f"copy nodes to '{tmp_path}/out.csv'",
        "select 1; drop table nodes",
    ):
        result = call(lab, "sql", query=query)
        assert result.is_error and "marmalade" not in result.content[0].text
    assert call(lab, "diff", before=LAB, after=LAB).is_error
    assert call(lab, "cluster_health", at=LAB).is_error
    assert "no file is read" in call(lab, "why", flags=["sbatch", f"{tmp_path}/own.csv"]).content[0].text
    assert os.listdir(tmp_path) == ["own.csv"]


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("where_can_i_run", {"gpu": 4}, "no argument 'gpu'; did you mean gpus"),
        ("where_can_i_run", {"nodes": "many"}, "nodes: Input should be a valid integer"),
        ("where_can_i_run", {"walltime": "soon"}, "walltime 'soon' is not a time"),
        ("why", {"job_id": "22", "gpus": 1}, "not both"),
        ("zoom_queue", {}, "queue: Field required"),
        ("zoom_queue", {"queue": "gpuu"}, "did you mean gpu"),
    ],
)
def test_a_bad_argument_is_one_line(lab, tool, arguments, said):
    result = call(lab, tool, **arguments)
    assert result.is_error and said in result.content[0].text and "\n" not in result.content[0].text


class Clock:
    now = 0

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def test_dry_runs_wait_their_turn_and_the_cluster_is_not_read_for_each_call(tmp_path, monkeypatch):
    slurm, clock = StandIns(tmp_path, monkeypatch), Clock()
    session = Session(Source(), clock=clock, sleep=clock.sleep)
    assert answer(session, "where_can_i_run", queue="open")["placements"][0]["access"] == "confirmed"
    assert slurm.take_calls() and clock.now == 0
    answer(session, "where_can_i_run", queue="open")
    answer(session, "list_queues")
    assert slurm.take_calls() == [] and clock.now == 0
    assert answer(session, "why", queue="open", cpus=2)["access"] == "confirmed"
    assert [argv[0] for _, argv in slurm.take_calls()] == ["sbatch"] and clock.now == 10


def test_a_long_interval_falls_back_on_the_lists_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("NODETOP_MCP_PROBE_INTERVAL", "600")
    slurm, clock = StandIns(tmp_path, monkeypatch), Clock()
    session = Session(Source(), clock=clock, sleep=clock.sleep)
    answer(session, "why", queue="open")
    assert slurm.take_dry_runs()
    limited = answer(session, "why", queue="open", cpus=2)
    assert limited["access"] == "declared" and "call again in 600 s" in " ".join(limited["caveats"])
    assert slurm.take_dry_runs() == []


def test_an_outage_is_an_error_and_the_server_recovers(tmp_path, monkeypatch):
    slurm, clock = StandIns(tmp_path, monkeypatch), Clock()
    session = Session(Source(), clock=clock)
    slurm.answer("scontrol", code=1, stderr="Unable to contact slurm controller")
    assert "Unable to contact" in call(session, "cluster_health").content[0].text
    for output in slurm.capture.outputs:
        slurm.answer(" ".join(output.argv), stdout=output.stdout)
    clock.sleep(10)
    assert answer(session, "cluster_health")["nodes"] == 60


def test_it_refuses_to_start_in_one_line(monkeypatch):
    assert run("mcp", "--replay", "no-such-file.json").status == 2
    monkeypatch.setitem(sys.modules, "mcp", None)
    ran = run("mcp")
    assert (ran.status, ran.stdout, ran.stderr.count("\n")) == (2, "", 1) and "nodetop-sql[mcp]" in ran.stderr
