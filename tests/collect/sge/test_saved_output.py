"""Each layout gives the facts of the scene in tests/labs/sge/scene.py, or those counted from its file."""

from collections import Counter
from datetime import UTC, datetime

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.parse import parse
from nodetop.collect.sge import BACKEND
from nodetop.collect.text import read_text
from nodetop.errors import SourceError
from tests.labs.sge.scene import HOSTS, QUEUES
from tests.support import FIXTURES, PUBLIC, capture_of

GIB = 2**30
SLOTS_IN_USE = {"cpu-busy": 12, "cpu-memfull": 2, "cpu-exclusive": 1, "gpu-a100": 5, "bigmem": 2}
OUT = {
    "cpu-alarm": "overloaded",
    "cpu-dead": "unreachable",
    "cpu-disabled": "drained",
    "gpu-disabled": "drained",
}
WITH_VALUES = ["saved/qhost-q-F.txt", "other/qhost-q-F.xml", "other/qstat-F.txt", "other/qstat-F.xml"]
WITH_INSTANCES = [*WITH_VALUES, "saved/qstat-f.txt", "other/qstat-f.xml", "nodetop-0.7.json"]
public = pytest.mark.skipif(not PUBLIC.is_dir(), reason="the public corpus is absent")


def column(rows, key, name):
    return {row[key]: row[name] for row in rows if row.get(name)}


def total(rows, name):
    return sum(row.get(name) or 0 for row in rows)


@pytest.mark.parametrize("name", [*WITH_INSTANCES, "saved", "snapshot.json.gz"])
def test_queue_instances_share_their_host(lab, rows_of, name):
    tables = rows_of(lab / name)
    assert column(tables["nodes"], "node", "cpus_total") == {name: host.cores for name, host in HOSTS.items()}
    assert column(tables["nodes"], "node", "cpus_allocated") == SLOTS_IN_USE
    assert column(tables["nodes"], "node", "out_cause") == OUT
    assert {row["queue"] for row in tables["queues"]} == set(QUEUES)
    assert {row["queue"] for row in tables["queues"] if not row["starts_jobs"]} == {"closed.q", "maint.q"}
    assert len(tables["queue_nodes"]) == 19


@pytest.mark.parametrize("name", [*WITH_VALUES, "nodetop-0.7.json", "saved", "snapshot.json.gz"])
def test_free_consumables(lab, rows_of, name):
    nodes = {row["node"]: row for row in rows_of(lab / name)["nodes"]}
    free = {node: row["memory_total_bytes"] - row["memory_allocated_bytes"] for node, row in nodes.items()}
    assert (free["cpu-memfull"], free["cpu-busy"], free["bigmem"]) == (0, 52 * GIB, 824 * GIB)
    assert nodes["gpu-a100"]["accelerators_total"] - nodes["gpu-a100"]["accelerators_allocated"] == 1
    assert [node for node, row in nodes.items() if row["is_held_whole"]] == ["cpu-exclusive"]


def test_totals_follow_from_jobs_where_hosts_are_not_shown(lab):
    texts = {"host_values": "qhost-q-F.txt", "job_requests": "qstat-r.xml", "complexes": "qconf-sc.txt"}
    capture = capture_of("sge", **{key: read_text(lab / "saved" / name) for key, name in texts.items()})
    nodes = parse(capture)["nodes"]
    assert column(nodes, "node", "accelerators_total") == {"gpu-a100": 4, "gpu-h100": 2, "gpu-disabled": 8}
    assert column(nodes, "node", "memory_total_bytes") == {n: h.memory_gib * GIB for n, h in HOSTS.items()}


@pytest.mark.parametrize("name", ["qhost.txt", "qhost.xml"])
def test_plain_qhost_knows_nothing_of_occupancy(lab, rows_of, name):
    nodes = rows_of(lab / "other" / name)["nodes"]
    assert column(nodes, "node", "cpus_total") == {n: h.cores for n, h in HOSTS.items() if n != "cpu-dead"}
    assert column(nodes, "node", "out_cause") == {"cpu-dead": "unreachable"}
    assert {(row["cpus_allocated"], row["accelerators_total"]) for row in nodes} == {(None, None)}


@pytest.mark.parametrize(
    "name",
    ["saved/qstat-f.txt", "saved/qstat-r.xml", "other/qstat-r.txt", "other/qstat-F.xml", "snapshot.json.gz"],
)
def test_jobs(lab, rows_of, name):
    jobs = {
        row["job_id"]: (row["user_name"], row["state"], row["cpus"]) for row in rows_of(lab / name)["jobs"]
    }
    assert jobs == {
        "1": ("ada", "running", 12),
        "2": ("carol", "running", 2),
        "3": ("carol", "running", 1),
        "4": ("ada", "running", 4),
        "5": ("carol", "running", 1),
        "6.1": ("bob", "running", 1),
        "6.2": ("bob", "running", 1),
        "6": ("bob", "pending", 1),
        "7": ("carol", "pending", 64),
        "8": ("ada", "pending", 1),
        "9": ("ada", "held", 1),
    }


@pytest.mark.parametrize("name", ["other/qhost-j.txt", "other/qhost-j.xml", "other/qstat-r.txt", "saved"])
def test_shares_of_hosts(lab, rows_of, name):
    slots = Counter()
    for row in rows_of(lab / name)["allocations"]:
        slots[row["node"]] += row["cpus"]
    assert slots == SLOTS_IN_USE


def test_listings_fill_each_other_in(lab, rows_of):
    jobs = {row["job_id"]: row for row in rows_of(lab / "saved")["jobs"]}
    assert (jobs["4"]["memory_bytes"], jobs["4"]["accelerators"]) == (32 * GIB, 2)
    assert jobs["1"]["memory_bytes"] == 12 * GIB
    assert (jobs["1"]["ends_at"] - jobs["1"]["started_at"]).total_seconds() == 48 * 3600
    assert (jobs["6"]["job_count"], jobs["6"]["other_id"]) == (4, "6.3-6:1")
    assert jobs["8"]["flags"] == ["-q", "gpu.q", "-l", "gpu=2"]
    assert jobs["8"]["reason"] == "Jobs dropped because of exceeding limit in rule"


@pytest.mark.parametrize("name", ["qstat-j-all.txt", "qstat-j-all.xml"])
def test_job_details(lab, rows_of, name):
    jobs = {row["job_id"]: row for row in rows_of(lab / "other" / name)["jobs"]}
    assert [jobs[number]["state"] for number in "179"] == ["running", "pending", "held"]
    assert (jobs["7"]["group_name"], jobs["7"]["flags"]) == ("astro", ["-q", "all.q", "-pe", "smp", "64"])


@pytest.mark.parametrize("name", ["qstat-own.txt", "qstat-own.xml", "qstat-explain.txt", "qstat-explain.xml"])
def test_one_users_jobs(lab, rows_of, name):
    assert column(rows_of(lab / "other" / name)["jobs"], "job_id", "cpus") == {
        "1": 12,
        "4": 4,
        "8": 1,
        "9": 1,
    }


@pytest.mark.parametrize("name", ["qstat-explain.txt", "qstat-explain.xml"])
def test_an_alarm_is_explained(lab, rows_of, name):
    assert "np_load_avg=3.0" in column(rows_of(lab / "other" / name)["nodes"], "node", "reason")["cpu-alarm"]


@pytest.mark.parametrize("name", ["qstat-g-c.txt", "qstat-g-c.xml"])
def test_queue_summary(lab, rows_of, name):
    tables = rows_of(lab / "other" / name)
    assert {row["queue"] for row in tables["queues"] if row["is_node_list_partial"]} == set(QUEUES)
    assert column(tables["settings"], "name", "value")["all.q slots total"] == "280"


@pytest.mark.parametrize("name", ["other/qquota-all.txt", "saved/qquota-all.xml"])
def test_qquota_alone(lab, rows_of, name):
    tables = rows_of(lab / name)
    used = column(tables["reported_usage"], "limit_id", "used")
    found = {
        (row["users"][0], row["resource"], used[row["limit_id"]], row["amount"]) for row in tables["limits"]
    }
    assert found == {
        ("carol", "cpus", 4, 100),
        ("ada", "cpus", 12, 20),
        ("ada", "accelerators", 2, 3),
        ("carol", "accelerators", 1, 3),
    }


def test_one_instances_configuration(lab, rows_of):
    (pair,) = rows_of(lab / "other/qconf-sq-instance.txt")["queue_nodes"]
    assert (pair["queue"], pair["node"], pair["max_walltime_seconds"]) == ("all.q", "cpu-idle", 86400)


def test_text_listings_shorten_host_names():
    hosts = (
        "HOSTNAME ARCH NCPU LOAD MEMTOT MEMUSE SWAPTO SWAPUS\n"
        "compute-0-1 lx26-amd64 8 0.10 16.0G 1.0G 0.0 0.0\n"
        "compute-0-10 lx26-amd64 8 0.10 16.0G 1.0G 0.0 0.0\n"
    )
    instances = (
        "queuename                      qtype resv/used/tot. load_avg arch          states\n"
        "all.q@compute-0-1.cluster.exam BIP   0/3/8          0.10     lx26-amd64    \n"
        "longer.q@compute-0-1.cluster.e BIP   0/2/8          0.10     lx26-amd64    \n"
        "a-very-long-queue@compute-0-10 BIP   0/1/8          0.10     lx26-amd64    \n"
    )
    nodes = parse(capture_of("sge", hosts=hosts, instances=instances))["nodes"]
    assert column(nodes, "node", "cpus_allocated") == {"compute-0-1": 5, "compute-0-10": 1}


def test_univas_extra_column():
    """Written by hand, in the layout that has a jclass column."""
    text = (
        "job-ID     prior   name       user         state submit/start at     queue     jclass  slots\n"
        "   3000123 0.55500 align      kim          r     01/05/2026 09:00:00 all.q@n1              1 7\n"
        "   3000124 0.55500 sort       kim          Eqw   01/05/2026 09:00:00           big.default 4\n"
    )
    jobs = parse(capture_of("sge", jobs=text))["jobs"]
    assert [(row["job_id"], row["state"], row["cpus"]) for row in jobs] == [
        ("3000123.7", "running", 1),
        ("3000124", "held", 4),
    ]


@pytest.mark.parametrize("name", ["qstat-help.txt", "qselect-U.txt", "qconf-sql.txt", "qalter-w-p-8.txt"])
def test_other_output_is_refused(lab, name):
    with pytest.raises(SourceError, match=r"nor output that nodetop knows|seems to be"):
        snapshot_file.read(lab / "other" / name, backend="sge")


def test_no_other_schedulers_output_is_claimed():
    folders = [folder for root in (FIXTURES, PUBLIC) if root.is_dir() for folder in root.iterdir()]
    paths = [path for folder in folders if not folder.name.startswith("sge") for path in folder.rglob("*")]
    texts = {
        path: read_text(path) for path in paths if path.is_file() and path.suffix not in (".parquet", ".xz")
    }
    assert texts
    assert [path for path, text in texts.items() if BACKEND.recognise(text)] == []


@public
@pytest.mark.parametrize(
    ("name", "instances", "hosts", "queues", "slots", "used"),
    [
        ("qtop-ciemat/qstat-F.xml", 308, 17, 20, 7319, 73),
        ("metrum/qstat-F-small.xml", 2, 2, 1, 16, 9),
        ("metrum/qstat-F-medium.xml", 28, 28, 1, 938, 775),
        ("aws-parallelcluster/qstat-f.xml", 3, 3, 1, 16, 3),
    ],
)
def test_public_instances(rows_of, name, instances, hosts, queues, slots, used):
    tables = rows_of(PUBLIC / "sge" / name)
    assert [len(tables[table]) for table in ("queue_nodes", "nodes", "queues")] == [instances, hosts, queues]
    assert total(tables["queue_nodes"], "cpus_limit") == slots
    assert total(tables["nodes"], "cpus_allocated") == used


@public
@pytest.mark.parametrize(
    ("name", "running", "waiting"),
    [
        # One of its 62 lines in state r is marked Pending.
        ("qtop-ciemat/qstat-F.xml", 62, 31),
        ("metrum/qstat-F-small.xml", 9, 0),
        ("metrum/qstat-F-medium.xml", 772, 0),
        # Two of its three running lines are one parallel job.
        ("aws-parallelcluster/qstat-f.xml", 2, 4),
        ("ood/qstat-r.xml", 1, 3),
    ],
)
def test_public_jobs(rows_of, name, running, waiting):
    states = Counter(row["state"] for row in rows_of(PUBLIC / "sge" / name)["jobs"])
    assert (states["running"], states["pending"] + states["held"]) == (running, waiting)


@public
@pytest.mark.parametrize(
    ("name", "hosts", "cores"),
    [
        ("qtop-ciemat/qstat-F.xml", 17, 408),
        ("gridware/qhost-F.txt", 2, 12),
        ("gridware/qhost-host-down.txt", 2, 18),
    ],
)
def test_public_hosts(rows_of, name, hosts, cores):
    nodes = rows_of(PUBLIC / "sge" / name)["nodes"]
    assert (len(nodes), total(nodes, "cpus_total")) == (hosts, cores)


@public
def test_public_summary(rows_of):
    tables = rows_of(PUBLIC / "sge/xenon/qstat-gc.xml")
    sums = Counter()
    for row in tables["settings"]:
        if " slots " in row["name"]:
            sums[row["name"].split()[-1]] += int(row["value"])
    assert (len(tables["queues"]), sums) == (5, {"total": 752, "used": 65, "available": 575})


@public
def test_public_univa_job(rows_of):
    (job,) = rows_of(PUBLIC / "sge/ood/uge-qstat-j.xml")["jobs"]
    assert (job["job_id"], job["queue"], job["cpus"], job["walltime_seconds"]) == (
        "748172",
        "ondemand",
        11,
        14400,
    )
    assert job["submitted_at"] == datetime.fromtimestamp(1592928409, UTC)
