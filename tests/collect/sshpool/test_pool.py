import json
import os
from dataclasses import replace

import pytest

from nodetop.analyze.sources.opening import open_analysis
from nodetop.analyze.verdicts import judge
from nodetop.collect import capture, snapshot_file
from nodetop.collect.parse import parse
from nodetop.collect.request import Request
from nodetop.collect.runner import Runner
from nodetop.collect.source import Source
from nodetop.collect.sshpool import BACKEND
from nodetop.collect.units import GIB, MIB
from nodetop.errors import UsageError
from tests.support import FIXTURES, capture_of, replay_of, run, table

POOL = snapshot_file.read(FIXTURES / "sshpool-1" / "snapshot.json.gz").capture
FIGURES = (
    "cpus_total",
    "cpus_allocated",
    "memory_allocated_bytes",
    "accelerators_total",
    "accelerators_allocated",
)


def figures(taken):
    return {node["node"]: tuple(node[name] for name in FIGURES) for node in table(taken, "nodes")}


def test_each_host_reports_or_is_unreachable():
    assert figures(POOL) == {
        "ws1": (32, 10, 64 * GIB, 4, 2),
        "ws2": (16, 0, 4 * GIB, 0, 0),
        "ws3": (64, 64, 384 * GIB, 2, 1),
        "ws4": (None,) * 5,
    }
    gone = table(POOL, "nodes")[-1]
    assert gone["out_cause"] == "unreachable"
    assert gone["reason"].endswith("Connection refused")
    assert [gap["detail"] for gap in table(POOL, "gaps")] == ["ssh: no answer from 1 of 4 hosts: ws4"]


def test_who_is_using_the_machines():
    jobs = table(POOL, "jobs")
    assert [
        (job["job_id"], job["user_name"], job["name"], job["cpus"], job["accelerators"]) for job in jobs
    ] == [
        ("ws1:4410", "bob", "python3", 8.01, 1),
        ("ws1:4977", "cyd", "jupyter-lab", 0, 1),
        ("ws3:7001", "dee", "lmp", 63.9, 1),
    ]
    assert (POOL.captured_at - jobs[0]["started_at"]).total_seconds() == 7200


@pytest.mark.parametrize("kept", [0, 0.2, 0.5, 0.9])
def test_an_answer_that_is_cut_short_offers_nothing(kept):
    whole = POOL.by_question["host:ws1"]
    cut = replace(whole, stdout=whole.stdout[: int(len(whole.stdout) * kept)])
    tables = parse(replace(POOL, outputs=(cut,)))
    assert tables["nodes"][0]["out_cause"] == "unknown"
    assert tables["gaps"][0]["cause"] == "damaged"


def probe_with(tmp_path, monkeypatch, **programs):
    """This machine's own probe, with stand-ins for the GPU tools."""
    for name, body in programs.items():
        path = tmp_path / name.replace("_", "-")
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.delenv("NODETOP_HOSTS", raising=False)
    return parse(capture.take(BACKEND, Runner()))


def test_this_machine_is_a_pool_of_one_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    tables = probe_with(tmp_path, monkeypatch)
    (node,) = tables["nodes"]
    assert (node["node"], node["cpus_total"]) == (os.uname().nodename, len(os.sched_getaffinity(0)))
    assert node["memory_total_bytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert {"name": "_headline", "value": "no scheduler found: this machine only"} in tables["settings"]


def test_an_old_driver_is_asked_again_without_mig(tmp_path, monkeypatch):
    old_driver = f"""case $1 in
        *mig*) echo 'Field "mig.mode.current" is not a valid field to query.'; exit 2;;
        --query-gpu*) printf 'uuid, name, memory.used [MiB]\\nGPU-1, K80, 0 MiB\\nGPU-2, K80, 99 MiB\\n';;
        *) printf 'gpu_uuid, pid, used_gpu_memory [MiB]\\nGPU-2, {os.getpid()}, [N/A]\\n';;
    esac"""
    tables = probe_with(tmp_path, monkeypatch, nvidia_smi=old_driver)
    assert [(cards["total"], cards["allocated"]) for cards in tables["accelerators"]] == [(2, 1)]
    assert [job["job_id"].split(":")[1] for job in tables["jobs"] if job["accelerators"]] == [
        str(os.getpid())
    ]


@pytest.mark.parametrize(
    ("said", "total"), [("Failed to initialize NVML: version mismatch", None), ("No devices were found", 0)]
)
def test_a_broken_driver_costs_only_the_gpus(tmp_path, monkeypatch, said, total):
    tables = probe_with(tmp_path, monkeypatch, nvidia_smi=f"echo '{said}'; exit 6")
    (node,) = tables["nodes"]
    assert node["cpus_total"]
    assert node["accelerators_total"] == total
    assert any(said in gap["detail"] for gap in tables["gaps"]) == (total is None)


def test_a_snapshot_of_nodetop_0_7(tmp_path):
    ssh = "ssh -o BatchMode=yes -o ConnectTimeout=10 -o StrictHostKeyChecking=accept-new"
    base = "CPUS=8\nLOAD=2.20\nMEMTOTAL=24000\nMEMAVAIL=23000\n"
    commands = {
        "bash -c \nSCRIPT": {
            "rc": 0,
            "stdout": base + "GPU=NVIDIA A30, 24576, 3, 0\nGPU=NVIDIA A30, 24576, 9000, 97\n",
        },
        f"{ssh} amd \nSCRIPT": {
            "rc": 0,
            "stdout": base + "ROCM=device,Card series\nROCM=card0,Instinct MI100\nROCM=\n",
        },
        f"{ssh} gone \nSCRIPT": {"rc": 255, "stdout": "", "stderr": "Connection refused\n"},
    }
    head = {"nodetop": "0.7.0", "backend": "sshpool", "captured_at": "2026-03-04T10:00:00"}
    (tmp_path / "old.json").write_text(json.dumps(head | {"commands": commands}))
    assert figures(snapshot_file.read(tmp_path / "old.json").capture) == {
        "localhost": (8, 3, 1000 * MIB, 2, 1),
        "amd": (8, 3, 1000 * MIB, 1, None),
        "gone": (None,) * 5,
    }


def test_flags_mean_the_same_job_when_read_again():
    request = Request(
        queues=("pool",),
        nodes=2,
        cpus_per_task=4,
        memory_per_node_bytes=1536 * MIB,
        accelerators_per_node=1,
        needs=("bf16",),
        excluded_nodes=("ws1", "ws2"),
    )
    assert BACKEND.read_flags(BACKEND.write_flags(request, {}), {}) == request


@pytest.mark.parametrize("flags", [["--gres=gpu:1"], ["-c"], ["-c", "many"], ["--mem", "lots"]])
def test_bad_flags(flags):
    with pytest.raises(UsageError):
        BACKEND.read_flags(flags, {})


def test_a_job_script_is_not_taken_for_a_one_cpu_job():
    with pytest.raises(UsageError, match="no scheduler"):
        BACKEND.read_script("#SBATCH -c 64\n", [], {})


def verdicts(replay, lines):
    analysis = open_analysis(Source(replay=str(FIXTURES / "sshpool-1" / replay)))
    asks = [judge.Ask(BACKEND.read_flags(line.split(), {})) for line in lines]
    return {line: best.verdict for line, best in zip(lines, judge.judge(analysis, asks), strict=True)}


def test_where_a_shape_fits():
    expected = {
        "-g 2 -c 22": "RUN NOW",
        "-g 2 -c 23": "QUEUE",
        "-g 3": "QUEUE",
        "-g 5": "WRONG HW",
        "-N 2 -c 16 --mem 60G": "RUN NOW",
        "-N 2 -c 16 --mem 61G": "QUEUE",
    }
    assert verdicts("saved", list(expected)) == expected


def test_a_gpu_listing_answers_only_for_gpus():
    expected = {"-g 1": "RUN NOW", "-g 1 -c 2": "NO ANSWER", "-g 2": "WRONG HW"}
    assert verdicts("gpu-listings/nvidia-smi-words-for-numbers.csv", list(expected)) == expected


def test_the_way_in_is_ssh_to_a_host_with_room():
    assert "ssh -- ws1" in run(*replay_of("sshpool-1"), "where", "-g", "2").stdout


@pytest.mark.parametrize(
    ("card", "verdict"),
    [
        ("requires-reset", "QUEUE"),
        ("unified-memory", "RUN NOW"),
        ("unified-memory-idle", "RUN NOW"),
        ("unified-memory-busy", "QUEUE"),
    ],
)
def test_cards_that_print_no_numbers(card, verdict):
    assert verdicts(f"cards/{card}", ["-g 1"]) == {"-g 1": verdict}


def test_a_faulty_card_is_named():
    taken = snapshot_file.read(FIXTURES / "sshpool-1/cards/requires-reset").capture
    assert parse(taken)["nodes"][0]["reason"] == "GPU 0: GPU requires reset"


@pytest.mark.parametrize(("mode", "taken"), [("Default", 0), ("Exclusive_Process", 1)])
def test_one_small_process_takes_a_card_in_exclusive_mode(mode, taken):
    listings = {
        "nvidia-gpus": f"uuid, name, memory.used, utilization.gpu, compute_mode\nGPU-1, Tesla T4, 60, 0, {mode}\n",
        "nvidia-apps": "gpu_uuid, pid, used_memory\nGPU-1, 7, 60\n",
    }
    assert parse(capture_of("sshpool", **listings))["nodes"][0]["accelerators_allocated"] == taken
