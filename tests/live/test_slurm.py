"""The installed product against real Slurm."""

import json
import re
import subprocess

import pytest

from tests.labs.handle import Lab
from tests.live.differential import ask, draws, program, run
from tests.live.slurm_draws import differential

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def lab():
    with Lab("slurm") as started:
        yield started


def test_every_node_agrees_with_scontrol(lab):
    nodes = {node["name"]: node for node in ask(lab, "nodes", "--all")["nodes"]}
    lines = lab.run(["scontrol", "-a", "-d", "-o", "show", "node"]).stdout.splitlines()
    assert len(lines) == len(nodes) == 60
    for line in lines:
        said = dict(reversed(re.findall(r"(\w+)=(\S*)", line)))
        node = nodes[said["NodeName"]]
        gpus, used = (
            sum(map(int, re.findall(r"gpu:(?:[\w.]+:)?(\d+)(?![\w.])", said[key])))
            for key in ("Gres", "GresUsed")
        )
        assert (node["cpus_total"], node["cpus_allocated"]) == (int(said["CPUEfctv"]), int(said["CPUAlloc"]))
        assert (
            node["memory_total_bytes"] == (int(said["RealMemory"]) - int(said.get("MemSpecLimit", 0))) * 2**20
        )
        assert node["memory_allocated_bytes"] == int(said["AllocMem"]) * 2**20
        # A GPU that carries shards cannot be had whole.
        assert (node["accelerators_total"], node["accelerators_allocated"]) == (
            gpus,
            used + ("gres/shard" in said["AllocTRES"]),
        )


@pytest.mark.parametrize(
    "line",
    [
        "queues",
        "zoom gpu",
        "nodes",
        "health",
        "gpus",
        "exclude --gpu-nodes",
        "backends",
        "jobs",
        "limits",
        "why 20",
    ],
)
def test_each_command_runs_as_text_and_json(lab, line):
    done = run(lab, *line.split())
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout
    assert ask(lab, *line.split())["errors"] == {}


def test_dry_runs_find_what_only_the_site_filter_knows(lab):
    assert {queue["name"]: queue["reason"] for queue in ask(lab, "status", "--test-all")["excluded"]}[
        "pi-okafor"
    ] == "refused"
    assert [run(lab, "check", "-q", queue).returncode for queue in ("open", "pi-okafor")] == [0, 1]
    assert ask(lab, "why", "-q", "debug", "-t", "60")["blockers"][0]["limit"] == "debug:MaxWall"


@pytest.mark.parametrize(
    "shape", ["-c 4", "-g 2 --needs bf16 --gpu-mem 40 -t 5:00:00", "-N 2 -c 8 --mem 16 -t 2-0"]
)
def test_every_run_now_line_starts_when_submitted(lab, shape):
    places = [
        place
        for place in ask(lab, "where", "--test-all", *shape.split())["placements"]
        if place["verdict"] == "RUN NOW"
    ]
    assert places
    # Undoing a preemption takes half a minute, so the draws alone cover that.
    for place in [place for place in places if not place["may_preempt"]]:
        truth = lab.truth(place["submit_flags"])
        assert truth["outcome"] == "started", place["submit_line"]
        assert "bf16" not in shape or truth["nodes"] not in ("gn-05", "gt-02")  # V100 and T4


def test_a_job_may_need_more_nodes_than_it_names(lab):
    flags = ["-p", "amd", "-N", "2", "-w", "amd-02", "-t", "10"]
    assert (ask(lab, "why", "--", *flags)["outcome"], lab.truth(flags)["outcome"]) == ("starts", "started")
    assert ask(lab, "check", "--", *flags)["not_covered"] == ["--nodelist"]


def test_random_requests(lab):
    differential(lab, draws(20)).check()


def test_history_and_a_replay_after_the_lab_is_down(lab, tmp_path):
    assert [run(lab, "collect").returncode for _ in range(2)] == [0, 0]
    assert ask(lab, "sql", "--history", "select count(distinct snapshot_id) as n from nodes")["rows"] == [
        {"n": 2}
    ]

    def essentials(where):
        return [
            [place[key] for key in ("queue", "verdict", "outcome", "submit_flags")]
            for place in where["placements"]
        ]

    question = ["where", "-g", "2", "--all", "--declared"]
    (tmp_path / "lab.json").write_text(run(lab, "snapshot").stdout)
    live = ask(lab, *question)
    lab.stop()
    replayed = subprocess.run(
        [program(), "--json", "--replay", tmp_path / "lab.json", *question], capture_output=True, check=True
    )
    assert essentials(json.loads(replayed.stdout)) == essentials(live)
