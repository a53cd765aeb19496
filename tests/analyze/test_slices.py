"""A slice is not a GPU. In the lab, the partition mig has only MIG slices."""

import re

import pytest

from nodetop.analyze.analysis import Analysis
from nodetop.collect.snapshot import ParsedSnapshot
from tests.support import FIXTURES, capture_of, run, run_json

LAB = FIXTURES / "slurm-22.05" / "snapshot.json.gz"
LISTING = (FIXTURES / "slurm-22.05" / "saved" / "scontrol-show-node-all-details.txt").read_text()
SLICES = sum(
    int(count) for line in re.findall(r" Gres=.*", LISTING) for count in re.findall(r"gb:(\d+)", line)
)


def test_whole_cards_that_must_be_waited_for_come_before_slices():
    places = run_json("--replay", LAB, "where", "-g", 4, "--needs", "bf16")["placements"]
    hopeful = [place for place in places if place["outcome"] in ("starts", "waits")]
    assert len(hopeful) > 1
    assert [place["queue"] for place in hopeful if place["on_slices"]] == [hopeful[-1]["queue"]] == ["mig"]


def test_a_model_means_its_whole_cards():
    places = run_json("--replay", LAB, "where", "--gpu-model", "a100", "--all")["placements"]
    verdicts = {place["queue"]: place["verdict"] for place in places}
    assert verdicts["mig"] == verdicts["open"] == "WRONG HW" != verdicts["gpu"]
    assert "did you mean" in run("--replay", LAB, "where", "--gpu-model", "a1000x").stderr


@pytest.mark.parametrize(
    "scene", ["kubernetes-1.34.3", "openpbs-23.06.06", "lsf-10.1", "sge-8.1.9", "sshpool-1"]
)
def test_no_scheduler_starts_a_job_on_a_model_that_it_lacks(scene):
    said = run_json("--replay", FIXTURES / scene / "snapshot.json.gz", "where", "--gpu-model", "K80", "--all")
    assert said["placements"]
    assert not any(place["nodes_free"] for place in said["placements"])


def test_a_jobs_slices_are_labelled():
    jobs = run_json("--replay", LAB, "jobs", "--all")["jobs"]
    assert [job["queue"] for job in jobs if job["on_slices"]] == ["mig"]


def test_metrics_count_slices_apart():
    gauges = {gauge["name"]: gauge["samples"] for gauge in run_json("--replay", LAB, "metrics")["metrics"]}
    models = {one["labels"]["model"]: one["value"] for one in gauges["nodetop_model_accelerators_installed"]}
    assert models["A100 slice"] == gauges["nodetop_slices_installed"][0]["value"] == SLICES > 0
    assert sum(models.values()) == gauges["nodetop_accelerators_installed"][0]["value"]


@pytest.mark.parametrize(
    ("gres", "features", "gib"),
    [
        ("gpu:a100_3g.20gb:2", "", 20),
        ("gpu:a40-8q:2", "", 8),
        ("gpu:grid_a100d-20c:2", "", 20),
        ("gpu:a100-40gb:2", "", None),
        ("gpu:2", "epyc-7763-64c,a100", None),
    ],
)
def test_what_is_a_slice(gres, features, gib):

    node = f"NodeName=g1 State=IDLE CPUTot=8 CPUAlloc=0 ActiveFeatures={features} Gres={gres} AllocTRES=\n"
    [card] = Analysis(ParsedSnapshot(capture_of("slurm", nodes=node))).rows("from node_accelerators")
    assert (card["memory_bytes"] / 2**30 if card["is_slice"] else None) == gib
