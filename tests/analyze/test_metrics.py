import re
import shutil
import subprocess

import pytest
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.shell.stores import capture, saved
from tests.support import ROOT, run, run_json


def samples(text):
    return {
        (
            sample.name,
            *(value for key, value in sorted(sample.labels.items()) if key != "cluster"),
        ): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_usable_and_stranded_capacity(tmp_path):
    found = samples(run("--replay", saved(tmp_path, capture("10:00", "BD..")), "metrics").stdout)
    assert found["nodetop_cpus_free_advertised",] == 24
    assert found["nodetop_cpus_usable",] == found["nodetop_queue_cpus_usable", "main"] == 16
    assert found["nodetop_stranded_cpus", "drained"] == 8
    assert (found["nodetop_up",], found["nodetop_pending_jobs", "main"]) == (1, 0)


def test_headroom_is_that_of_the_fullest_instance():
    # The recording's controller counts 3, 4 and 1 GPUs against a limit of 6 for each user.
    found = samples(run("--replay", "demo", "metrics").stdout)
    assert [v for key, v in found.items() if key[:2] == ("nodetop_limit_headroom", "gpu:MaxTRESPerUser")] == [
        2
    ]


def test_a_failed_listing_gives_no_zero(tmp_path):
    found = samples(run("--replay", saved(tmp_path, capture("10:00", "....", jobs=None)), "metrics").stdout)
    assert not [key for key in found if key[0].startswith("nodetop_pending")]
    assert found["nodetop_command_success", "jobs"] == 0


def test_an_outage_replaces_the_old_figures(tmp_path):
    target = tmp_path / "nodetop.prom"
    target.write_text("nodetop_cpus_usable 32\n")
    ran = run("--replay", saved(tmp_path, capture("10:00", None)), "metrics", "-o", target)
    assert (ran.status, ran.stdout) == (3, "")
    assert samples(target.read_text()) == {("nodetop_up",): 0}


def test_a_name_stays_inside_its_label(tmp_path):
    name = 'a"}\\{b'
    found = samples(run("--replay", saved(tmp_path, capture("10:00", ".", queue=name)), "metrics").stdout)
    assert found["nodetop_queue_cpus_usable", name] == 8


def test_the_text_is_what_prometheus_client_would_write():
    registry = CollectorRegistry()
    for metric in run_json("--replay", "demo", "metrics")["metrics"]:
        gauge = Gauge(metric["name"], metric["help"], list(metric["samples"][0]["labels"]), registry=registry)
        for sample in metric["samples"]:
            gauge.labels(**sample["labels"]).set(sample["value"])
    assert run("--replay", "demo", "metrics").stdout == generate_latest(registry).decode()


def test_limits_that_nothing_uses_can_be_left_out():
    source = ("--replay", ROOT / "tests/fixtures/slurm-26.05-features/snapshot-ada.json.gz", "metrics")
    whole, kept = (samples(run(*source, *flags).stdout) for flags in ([], ["--used-limits"]))
    unused = {key[1:] for key, value in whole.items() if key[0] == "nodetop_limit_used_ratio" and not value}
    assert unused
    assert kept == {key: value for key, value in whole.items() if key[1:] not in unused}


RULES = ROOT / "docs" / "prometheus" / "nodetop.rules.yml"


def test_the_example_rules_name_gauges_that_exist():
    written = {key[0] for key in samples(run("--replay", "demo", "metrics").stdout)}
    assert set(re.findall(r"nodetop_\w+", RULES.read_text())) - written == set()


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool, from Prometheus")
def test_promtool_accepts_the_example_rules():
    subprocess.run(["promtool", "check", "rules", RULES], check=True)
