"""Output that real sites published, against the facts counted from it."""

import csv
from collections import Counter

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.backend import Settings
from nodetop.collect.lsf import BACKEND, site
from nodetop.collect.parse import parse
from nodetop.collect.text import read_text
from nodetop.collect.units import GIB, MIB
from nodetop.errors import SourceError
from tests.collect.lsf.scene import by
from tests.support import PUBLIC

pytestmark = pytest.mark.skipif(not PUBLIC.exists(), reason="no published output here")


def sources():
    if not PUBLIC.exists():
        return []
    with (PUBLIC / "SOURCES.tsv").open() as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def replay(name):
    return parse(snapshot_file.read(PUBLIC / name).capture)


def tally(rows, column):
    return " ".join(f"{value}:{n}" for value, n in sorted(Counter(row[column] for row in rows).items()))


@pytest.mark.parametrize(
    "source", [row for row in sources() if row["system"] == "lsf"], ids=lambda row: row["file"]
)
def test_counted_facts(source):
    if source["command"].startswith("lsload"):
        with pytest.raises(SourceError, match="bhosts"):
            replay(source["file"])
        return
    facts = dict(fact.split("=", 1) for fact in source["facts"].split("; "))
    tables = replay(source["file"])
    nodes, queues, jobs = tables["nodes"], tables["queues"], tables["jobs"]
    found = {
        "cluster": tables["snapshots"][0]["cluster"],
        "hosts": len(nodes),
        "rows": len(nodes),
        "queues": len(queues),
        "jobs": len(jobs),
        "status": tally(nodes or queues, "state"),
        "states": tally(jobs, "scheduler_state"),
        "MAX": sum(node["cpus_total"] or 0 for node in nodes),
        "ncpus": sum(node["cpus_total"] or 0 for node in nodes),
        "MAX_dash_rows": sum(node["cpus_total"] is None for node in nodes),
        "NJOBS": sum(node["cpus_allocated"] or 0 for node in nodes),
        "NGPUS": sum(node["accelerators_total"] or 0 for node in nodes),
        "EXCL_AVAIL": sum(cards["total"] - cards["allocated"] for cards in tables["accelerators"]),
    }
    if source["command"].startswith("bqueues -l"):
        (rules,) = site.load(Settings(tables.__getitem__)).queues.values()
        found["hosts"] = " ".join(rules.hosts)
    shared = facts.keys() & found.keys()
    assert shared
    assert {name: str(found[name]) for name in shared} == {name: facts[name] for name in shared}
    assert not [gap for gap in tables["gaps"] if gap["cause"] != "absent"]


def test_no_other_systems_output_is_claimed():
    others = [row["file"] for row in sources() if row["system"] != "lsf"]
    assert [name for name in others if BACKEND.recognise(read_text(PUBLIC / name))] == []


@pytest.mark.parametrize(
    ("name", "memory"),
    [("datadog/lshosts-o.txt", 16030 * MIB), ("ibm-quantum/lshosts-w.txt", int(62.3 * GIB))],
)
def test_memory(name, memory):
    (node,) = replay(f"lsf/{name}")["nodes"]
    assert (node["memory_total_bytes"], node["memory_allocated_bytes"]) == (memory, None)


def test_a_real_queues_limits():
    tables = replay("lsf/sanger-training/bqueues-l.txt")
    assert {name: limit["amount"] for name, limit in by(tables["limits"], "name").items()} == {
        "yesterday RUNLIMIT": 2880 * 60,
        "yesterday MEMLIMIT": 250 * GIB,
        "yesterday CORELIMIT": 0,
        "yesterday MAX": 20,
        "yesterday JL/U": 8,
    }
    assert tables["access_rules"] == []


def test_the_wide_job_listing():
    (job,) = replay("lsf/ood/bjobs-W-9.1.txt")["jobs"]
    assert (job["job_id"], job["name"], job["account"], job["cpus"]) == (
        "5861085",
        "u256-1",
        "082848040736",
        1,
    )
    assert job["started_at"].strftime("%m/%d-%H:%M:%S") == "06/15-16:48:56"
