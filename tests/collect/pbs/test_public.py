"""Output that other sites published, against the facts counted in its SOURCES.tsv."""

from collections import Counter

import pytest

from nodetop.collect import parse, text
from nodetop.collect.pbs import BACKEND
from tests.collect.pbs.scenes import saved, settings_of
from tests.support import PUBLIC

pytestmark = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public samples are not here")


def tables_of(path):
    return parse.parse(saved(PUBLIC / path, user=None))


def total(rows, column):
    return sum(row[column] for row in rows)


@pytest.mark.parametrize(
    ("path", "slots", "states"),
    [
        (
            "qtop-ral/pbsnodes-a.txt",
            7872,
            {"down": 1, "down,offline": 3, "free": 91, "job-exclusive": 728, "offline": 6},
        ),
        ("ctxswitch-qhost/pbsnodes-x.xml", 512, {"free": 54, "job-exclusive": 7, "offline": 3}),
        ("ctxswitch-qhost/pbsnodes-x-three-states.xml", 32, {"down,offline,job-exclusive": 1}),
        ("sodalite/pbsnodes-a-gpu.txt", 80, {"free": 2}),
        ("aws-parallelcluster/pbsnodes-x.xml", 1008, {"down,offline": 1, "free": 1, "job-exclusive": 1}),
    ],
)
def test_nodes(path, slots, states):
    nodes = tables_of(f"torque/{path}")["nodes"]
    assert (total(nodes, "cpus_total"), Counter(row["state"] for row in nodes)) == (slots, states)


def test_busy_slots_and_gpus():
    nodes = tables_of("torque/qtop-ral/pbsnodes-a.txt")["nodes"]
    free = [row for row in nodes if row["state"] == "free"]
    assert (total(nodes, "cpus_allocated"), total(free, "cpus_total") - total(free, "cpus_allocated")) == (
        7629,
        151,
    )
    cards = tables_of("torque/sodalite/pbsnodes-a-gpu.txt")["accelerators"]
    assert (total(cards, "total"), total(cards, "allocated"), cards[0]["hints"][0]) == (
        2,
        0,
        "GeForce GTX 1080 Ti",
    )


@pytest.mark.parametrize(
    ("path", "states", "cpus_held"),
    [
        ("torque/aiida-ichec/qstat-f-raw-newlines.txt", {"C": 2, "H": 1, "Q": 5, "R": 2}, 120),
        ("torque/qtop-ral/qstat.txt", {"Q": 3365, "R": 7588, "W": 1}, 0),
        ("pbspro/aiida-epfl/qstat-f.txt", {"H": 2, "Q": 2, "R": 2}, 96),
    ],
)
def test_jobs(path, states, cpus_held):
    tables = tables_of(path)
    assert Counter(row["scheduler_state"] for row in tables["jobs"]) == states
    assert total(tables["allocations"], "cpus") == cpus_held


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("pbspro/alcf-aurora/qstat-Qf.json", (34, 5, 1, 3, 8)),
        ("pbspro/hhu-hilbert/qstat-Qf.txt", (4, 1, 0, 0, 3)),
        ("pbspro/buildtest/qstat-Qf.json", (1, 0, 0, 0, 0)),
        ("torque/sodalite/qstat-Qf.txt", (2, 0, 0, 0, 0)),
    ],
)
def test_queues_routes_disabled_stopped_and_route_only(path, counts):
    queues = tables_of(path)["queues"]
    routes = sum(bool(row["routes_to"]) for row in queues)
    closed = [len(queues) - total(queues, column) for column in ("accepts_jobs", "starts_jobs")]
    assert (len(queues), routes, *closed, total(queues, "is_route_only")) == counts


def test_limits_and_lists():
    assert sum("users" in rule for rule in tables_of("pbspro/alcf-aurora/qstat-Qf.json")["access_rules"]) == 7
    limits = tables_of("pbspro/hhu-hilbert/qstat-Qf.txt")["limits"]
    seconds = [row["amount"] for row in limits if row["name"].endswith("resources_max.walltime")]
    assert seconds == [168 * 3600 - 1, 2 * 3600, 72 * 3600, 167 * 3600]
    tables = tables_of("torque/qtop-ral/qstat-q.txt")
    assert (len(tables["queues"]), total(tables["queues"], "accepts_jobs")) == (22, 17)
    assert {row["name"]: row["amount"] for row in tables["limits"]}[
        "grid6000M resources_max.walltime"
    ] == 120 * 3600


def test_server_and_reservations():
    settings = settings_of(saved(PUBLIC / "pbspro/alcf-aurora/qstat-Bf.json"))
    assert (settings["default_queue"], settings["default_chunk.ncpus"]) == ("prod", "208")
    assert len(tables_of("pbspro/alcf-aurora/pbs_rstat-f.txt")["reservations"]) == 7


def test_nothing_else_is_claimed():
    files = [path for path in PUBLIC.rglob("*") if path.is_file()]
    claimed = {path for path in files if BACKEND.recognise(text.read_text(path))}
    ours = {path for path in files if path.parts[-3] in ("pbspro", "torque") and path.name != "LICENSE.txt"}
    assert claimed <= ours
    assert {path.name for path in ours - claimed} == {"pbs_rstat.txt", "pbsnodes-x-unknown-node.txt"}
