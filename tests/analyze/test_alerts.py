"""`alerts`, on stores whose story is known."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from nodetop.analyze.alerts import rules
from nodetop.analyze.sql import statements
from nodetop.collect.store.arrivals import add_captures
from nodetop.collect.store.layout import Store
from tests.queries.scene import GIB, Scene
from tests.shell.stores import at, capture, tiny
from tests.support import ROOT, run, run_json


def stretches(*arguments):
    return [(a["name"], a["subject"], a["since"], a["until"]) for a in run_json(*arguments)["alerts"]]


def test_the_alerts_of_a_period():
    period = ("--since", at("10:00"), "--until", at("14:10"))
    stopped = ("collection_stopped", "tiny", at("11:20"), at("14:00"))
    assert stretches(*tiny(), "alerts", *period) == [stopped]
    # The outage at 11:00 says nothing of the nodes, so their alert clears only at 11:10.
    at_once = ("-P", "node_out.for=0", "-P", "cluster_unreadable.for=0s")
    assert stretches(*tiny(), "alerts", "node_out", "cluster_unreadable", *period, *at_once) == [
        ("node_out", "n3", at("10:50"), at("11:10")),
        ("node_out", "n4", at("10:50"), at("11:10")),
        ("cluster_unreadable", "tiny", at("11:00"), at("11:10")),
    ]
    assert stretches(*tiny(), "alerts", "node_out", *period, *at_once, "-P", "node_out.nodes=3") == []


def test_cron_is_told_of_each_beginning_and_end_once(tmp_path):
    start, taken = datetime.now(UTC) - timedelta(hours=2), []

    def collect(*marks):
        moments = [start + timedelta(minutes=10 * (len(taken) + step)) for step in range(len(marks))]
        taken.extend(moments)
        captures = [replace(capture("10:00", m), captured_at=t) for m, t in zip(marks, moments, strict=True)]
        add_captures(Store(tmp_path), captures)

    def mail(*flags):
        ran = run("--store", tmp_path, "alerts", "node_out", "node_flapping", *flags)
        assert (ran.status, ran.stderr) == (0, "")
        return re.findall(r"^([A-Z]+) +tiny (.*)", ran.stdout, re.MULTILINE) or ran.stdout

    collect("....", "D...")
    assert mail() == ""
    collect("D...")
    assert mail("--active") == [("ACTIVE", "node_out n1")]
    assert mail() == [("BEGAN", "node_out n1")]
    collect(None, "D...")
    assert mail() == ""
    collect(".D.D", ".D..", "...D", "....", "...D")
    assert mail() == [("CLEARED", "node_out n1"), ("CLEARED", "node_out n2"), ("BEGAN", "node_flapping n4")]
    assert mail() == ""


def test_a_collector_that_has_stopped_is_told_once():
    assert stretches(*tiny(), "alerts", "collection_stopped") == [
        ("collection_stopped", "tiny", at("14:20"), None)
    ]
    assert run(*tiny(), "alerts", "collection_stopped").stdout == ""


def test_a_sites_own_file_runs_although_another_is_faulty(tmp_path):
    manuals = re.search(r"```sql\n(.*?)```", (ROOT / "docs" / "alerts.md").read_text(), re.DOTALL)[1]
    (tmp_path / "backlog.sql").write_text(manuals)
    full = "\ufeff\n--All is taken.\n--@for 0s\n"
    full += "SELECT snapshot_id, 'all' AS Subject FROM cluster_capacity WHERE cpus_allocated = 32;"
    (tmp_path / "full.sql").write_text(full, newline="\r\n")
    (tmp_path / "slip.sql").write_text("select nope from nodes")
    (tmp_path / "shapeless.sql").write_text("select node from nodes")
    names = ("backlog", "slip", "shapeless", "full")
    ran = run(*tiny(), "alerts", *names, "--rules", tmp_path, "--since", at("13:00"))
    text = " ".join(ran.stdout.split())
    assert ran.status == 2
    assert "CLEARED tiny full all All is taken. 2026-01-05 14:00 UTC to 2026-01-05 14:10 UTC (10m)" in text
    assert re.findall(r"could not be checked: \S*?(\w+)\.sql", text) == ["slip", "shapeless"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["node_ou"], "did you mean node_out"),
        (["-P", "for=1h"], "ALERT.NAME=VALUE"),
        (["-P", "node_out.four=1h"], "it has for, nodes"),
        (["-P", "node_out.for=soon"], "not a length of time"),
        (["-P", "node_out.nodes=many"], "is a number"),
        (["--rules", "nowhere"], "no such folder"),
    ],
)
def test_bad_settings_get_one_line(flags, message):
    ran = run(*tiny(), "alerts", *flags)
    assert (ran.status, ran.stdout) == (2, "")
    assert message in ran.stderr


def test_each_condition_finds_its_subject_and_no_other():
    scene = Scene()
    for queue in ("wanted", "unwanted"):
        scene.node(queue, cards=[("a100", 4, 0)], memory_allocated_bytes=32 * GIB, cpus_allocated=1)
    scene.job("1", "wanted", accelerators=1, reason="Resources")
    scene.job("2", "unwanted", reason="BadConstraints")
    for queue in ("shut", "shared"):
        scene.queue(queue, starts_jobs=False)
    scene.node("alone", ["shut"])
    scene.node("both", ["shared", "open"])
    for name, measure, used, promised, scope in [
        ("pool", "running", 95, 0, {}),
        ("roomy", "running", 50, 0, {}),
        ("own", "running", 100, 0, {"users": ["cy"]}),
        ("spent", "budget_minutes", 95, 0, {}),
        ("promised", "budget_minutes", 95, 40, {}),
    ]:
        scene.limit(name, "cpus", measure, 100, **scope)
        scene.add("reported_usage", limit_id=name, used=used, promised=promised)
    expected = {
        "gpus_stranded": ["wanted"],
        "idle_behind_closed_queue": ["shut"],
        "job_cannot_start": ["2"],
        "limit_nearly_full": ["pool on cpus"],
        "budget_nearly_spent": ["spent on cpus"],
    }
    analysis = scene.open()
    found = {
        rule.name: statements.frame(analysis, rule.sql, rule.thresholds)["subject"].to_list()
        for rule in rules.load(names=list(expected))[0]
    }
    assert found == expected


def test_any_space_parts_the_words_of_a_header(tmp_path):
    (tmp_path / "mine.sql").write_text("-- @param\u00a0jobs=5  The fewest.\n--\t@for\t2h\nselect 1")
    [rule], _ = rules.load([str(tmp_path)], names=["mine"])
    assert (rule.thresholds, rule.least.total_seconds()) == ({"jobs": "5"}, 7200)
