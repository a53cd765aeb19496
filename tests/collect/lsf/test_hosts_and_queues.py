import json
from datetime import datetime

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.lsf import times
from nodetop.collect.lsf.groups import Groups
from nodetop.collect.parse import parse
from nodetop.collect.units import GIB
from tests.collect.lsf.scene import HARBOR, by, changed, saved, text_of
from tests.support import FIXTURES

TABLES = parse(HARBOR)
NODES, QUEUES = by(TABLES["nodes"], "node"), by(TABLES["queues"], "queue")
BHOSTS = "HOST_NAME STATUS JL/U MAX NJOBS RUN SSUSP USUSP RSV\n"
COMPUTE = [f"cn0{n}" for n in range(1, 10)]


def hosts_of(queue, tables=TABLES):
    return [row["node"] for row in tables["queue_nodes"] if row["queue"] == queue]


def test_the_whole_cluster_reads_without_a_gap_live_or_saved():
    folder = snapshot_file.read(FIXTURES / "lsf-10.1" / "saved", captured_at=HARBOR.captured_at)
    tables = parse(folder.capture)
    assert TABLES["gaps"] == tables["gaps"] == []
    for name in ("nodes", "queues", "queue_nodes", "jobs", "limits", "reported_usage", "reservations"):
        assert tables[name] == TABLES[name]


def test_host_states():
    assert {name: node["out_cause"] for name, node in NODES.items() if node["out_cause"]} == {
        "cn04": "drained",
        "cn06": "down",
        "cn08": "overloaded",
    }
    assert NODES["cn04"]["reason"] == "DIMM B2 replacement"
    assert [name for name, node in NODES.items() if node["is_held_whole"]] == ["cn05"]
    assert "login01" not in NODES


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("closed - 8 8", (None, 8, 8)),
        ("closed - 8 2", ("unknown", 8, 2)),
        ("closed_Novel - 8 0", ("unknown", 8, 0)),
        ("closed_Full - 8 12", (None, 8, 8)),
        ("ok - - 3", (None, 16, 3)),
        ("ok - 8 ?", (None, 8, None)),
    ],
)
def test_slots(row, expected):
    (node,) = saved(hosts=f"{BHOSTS}h1 {row} 0 0 0 0\n", hardware="HOST_NAME ncpus\nh1 16\n")["nodes"]
    assert (node["out_cause"], node["cpus_total"], node["cpus_allocated"]) == expected


def test_the_placeholder_is_no_host_and_no_outage():
    nodes = parse(snapshot_file.read(FIXTURES / "lsf-oddities" / "lsf-lost-and-found.txt").capture)["nodes"]
    assert [node["out_cause"] for node in nodes] == [None] * 3
    assert (
        sum(n["cpus_total"] for n in nodes),
        sum(n["cpus_total"] - n["cpus_allocated"] for n in nodes),
    ) == (96, 44)


def test_free_memory_has_reservations_taken_off():
    node = NODES["cn07"]
    assert node["memory_total_bytes"] - node["memory_allocated_bytes"] == 2 * GIB


def test_without_the_long_listing_memory_is_known_only_on_idle_hosts():
    nodes = by(saved("hosts", "hardware")["nodes"], "node")
    assert (nodes["cn01"]["memory_allocated_bytes"], nodes["cn03"]["memory_allocated_bytes"]) == (None, 0)


def test_the_long_listing_alone_gives_the_hosts():
    nodes = by(saved("host_details")["nodes"], "node")
    assert list(nodes) == list(NODES)
    assert (nodes["cn01"]["cpus_allocated"], nodes["cn01"]["memory_total_bytes"]) == (20, 246 * GIB)


def test_names_that_lshosts_cut_short():
    hosts = BHOSTS + "".join(f"worker-rack-{n} ok - 8 0 0 0 0 0\n" for n in (1, 2))
    hardware = "HOST_NAME ncpus maxmem RESOURCES\nworker-rack 8 64G (ib)\nworker-rack 8 128G (ib)\n"
    nodes = saved(hosts=hosts, hardware=hardware)["nodes"]
    assert [(node["labels"], node["memory_total_bytes"]) for node in nodes] == [(["ib", "ncpus=8"], None)] * 2


@pytest.mark.parametrize("row", ["rack1 ok 3/0/0/1 - 128 4 4 0 0 0", "rack1 ok - 128 4 4 0 0 0"])
def test_a_condensed_group_is_not_one_large_host(row):
    tables = saved("host_groups", hosts=f"{BHOSTS}{row}\ncn09 ok - 8 0 0 0 0 0\n")
    assert [node["node"] for node in tables["nodes"]] == ["cn09"]
    assert any("-X" in gap["detail"] for gap in tables["gaps"])


@pytest.mark.parametrize(
    ("model", "hint"),
    [
        ("NVIDIAH10080GBHBM3", "NVIDIA H100 80GB HBM3"),
        ("NVIDIAH10080GBH", "NVIDIA H100 80GB H"),
        ("NVIDIAA10080GBPCIe", "NVIDIA A100 80GB PCIe"),
        ("TeslaV100_PCIE_", "Tesla V100 PCIE"),
        ("TeslaT4", "Tesla T4"),
        ("NVIDIAGeForceRTX3090", "NVIDIA GeForce RTX 3090"),
    ],
)
def test_gpu_names_get_their_spaces_back(model, hint):
    gpus = "HOST_NAME GPU_ID MODEL MUSED MRSV NJOBS RUN SUSP RSV\n"
    gpus += f"h1 0 {model} 1G 0M 2 2 0 0\n   1 {model} 0M 0M 0 0 0 0\n"
    (cards,) = saved(gpus=gpus)["accelerators"]
    assert (cards["hints"], cards["total"], cards["allocated"]) == ([hint], 2, 1)


def test_no_gpus_differs_from_no_answer():
    said = "bhosts: the hosts that you specified do not have GPUs.\n"
    for stderr, total in ((said, 0), ("bhosts: illegal option -- g\n", None)):
        tables = parse(changed(gpus={"stdout": "", "stderr": stderr, "exit_code": 255}))
        assert {node["accelerators_total"] for node in tables["nodes"]} == {total}


def test_queue_states():
    states = {
        name: (QUEUES[name]["accepts_jobs"], QUEUES[name]["starts_jobs"]) for name in ("paused", "retired")
    }
    assert states == {"paused": (True, False), "retired": (False, True)}
    assert {row["out_cause"] for row in TABLES["queue_nodes"] if row["queue"] == "night"} == {"maintenance"}


def test_a_queues_hosts():
    assert hosts_of("normal") == COMPUTE
    assert hosts_of("short") == [*COMPUTE, "big01"]
    assert hosts_of("physics") == COMPUTE[:5]
    idle = {row["node"]: row["out_cause"] for row in TABLES["queue_nodes"] if row["queue"] == "idle"}
    assert idle == {"cn01": "overloaded", "cn03": None}


def test_a_queue_uses_only_hosts_that_meet_its_requirement():
    details = text_of("queue_details").replace("compute/ \n", "compute/\nRES_REQ: select[avx512 && ut<0.5]\n")
    rows = [row for row in parse(changed(queue_details=details))["queue_nodes"] if row["queue"] == "normal"]
    assert [(row["node"], row["out_cause"]) for row in rows] == [
        ("cn01", "overloaded"),
        ("cn02", "overloaded"),
        ("cn03", None),
        ("cn04", None),
    ]


def test_a_preference_is_no_part_of_a_name(tmp_path):
    for path in (FIXTURES / "lsf-oddities").glob("lsf-*"):
        (tmp_path / path.name).write_bytes(path.read_bytes())
    tables = parse(snapshot_file.read(tmp_path).capture)
    assert hosts_of("sim", tables) == ["eda01", "eda02", "eda03"]
    assert [(limit["amount"], limit["per_user"]) for limit in tables["limits"]] == [(64, True)]


def test_a_group_that_cannot_be_expanded_is_never_every_host():
    tables = parse(changed(host_groups={"stdout": "", "exit_code": 1}))
    assert [hosts_of(queue, tables) for queue in ("normal", "physics", "short")] == [[], ["cn05"], []]
    assert by(tables["queues"], "queue")["physics"]["is_node_list_partial"]


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        ("a/+200 h4!", "h1 h2 h3 h4"),
        ("h1+1 others", "h1 h2 h3 h4"),
        ("most", "h1 h4"),
        ("most/ h2", "h1 h2 h4"),
        ("a ~b", "h1"),
        ("none", ""),
        ("h1.example.org h9@elsewhere allremote", "h1"),
        ("a_very_long_group_name/", "h4"),
    ],
)
def test_host_lists(words, hosts):
    listed = {"a": ["h1", "b/"], "b": ["h2", "h3"], "most": ["all", "~b/"], "a_very_long_": ["h4"]}
    assert Groups(listed, ["h1", "h2", "h3", "h4"]).hosts(words.split()) == (set(hosts.split()), set())


def test_groups_that_hold_each_other_end():
    assert Groups({"a": ["h1", "b/"], "b": ["h2", "a/"]}, ["h1", "h2"]).hosts(["a/"])[0] == {"h1", "h2"}


def test_who_may_submit():
    rules = {r["queue"]: (r.get("users"), r.get("groups")) for r in TABLES["access_rules"] if r.get("queue")}
    assert rules == {
        "interactive": (None, None),
        "gpu": (["ada", "dee"], None),
        "physics": (["bob", "cyd"], None),
        "chem": ([], ["chem"]),
    }


def test_a_wrapped_list_with_an_exclusion():
    details = text_of("queue_details").replace("USERS: ml/  ", "USERS: ml/\n        staff/ ~bob")
    rules = [r for r in parse(changed(queue_details=details))["access_rules"] if r.get("queue") == "gpu"]
    assert [(rule["effect"], rule["users"]) for rule in rules] == [
        ("allow", ["ada", "cyd", "dee"]),
        ("deny", ["bob"]),
    ]


def test_without_bugroup_access_to_a_groups_queue_is_unknown():
    gaps = saved("queue_details")["gaps"]
    assert {gap["queue"] for gap in gaps if gap["prevents_start"]} == {"gpu", "physics", "chem"}


def test_default_queues_are_tried_in_order():
    assert [name for name, queue in QUEUES.items() if queue["is_default"]] == ["normal"]
    parameters = text_of("parameters").replace("normal interactive", "short normal")
    defaults = [queue for queue in parse(changed(parameters=parameters))["queues"] if queue["is_default"]]
    assert [queue["routes_to"] for queue in defaults] == [["short", "normal"]]


def test_reservations():
    once, weekly = TABLES["reservations"]
    assert (once["nodes"], once["cpus_per_node"], once["is_maintenance"]) == (["cn09"], None, True)
    assert (once["starts_at"].isoformat(), once["ends_at"].hour) == ("2026-03-04T12:00:00+01:00", 18)
    assert (weekly["nodes"], weekly["cpus_per_node"]) == (["cn02", "cn04"], 8)
    assert weekly["starts_at"].strftime("%A %d %H:%M") == "Friday 06 09:00"


@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        ("20:00-6:00", ("Wed 20:00", "Thu 06:00")),
        ("8-12", ("Wed 08:00", "Wed 12:00")),
        ("5:19:00-1:8:30", ("Fri 19:00", "Mon 08:30")),
        ("2:0:0-3:11:0 11:00-13:00", ("Tue 00:00", "Wed 13:00")),
    ],
)
def test_time_windows(windows, expected):
    span = times.next_opening(windows, datetime(2026, 3, 4, 10))
    assert tuple(moment.strftime("%a %H:%M") for moment in span) == expected


def test_a_snapshot_of_nodetop_0_7(tmp_path):
    asked = {"bhosts -w": "hosts", "lshosts -w": "hardware", "bhosts -gpu -w": "gpus"}
    asked |= {"bqueues -l": "queue_details", "bmgroup -w": "host_groups"}
    commands = {command: {"rc": 0, "stdout": text_of(question)} for command, question in asked.items()}
    head = {"nodetop": "0.7.0", "backend": "lsf", "captured_at": "2026-03-04T10:00:00"}
    (tmp_path / "old.json").write_text(json.dumps(head | {"commands": commands}))
    tables = parse(snapshot_file.read(tmp_path / "old.json").capture)
    assert (len(tables["nodes"]), len(tables["queues"]), hosts_of("normal", tables)) == (13, 11, COMPUTE)
    assert tables["accelerators"] == TABLES["accelerators"]
    assert {gap["cause"] for gap in tables["gaps"]} == {"absent"}


def test_a_damaged_name_and_a_host_that_lshosts_lacks_are_reported():
    tables = saved("hardware", hosts=f"{BHOSTS}[cn02 ok - 8 0 0 0 0 0\nnew1 ok - 8 0 0 0 0 0\n")
    assert [node["node"] for node in tables["nodes"]] == ["new1"]
    details = [gap["detail"] for gap in tables["gaps"]]
    assert {"bhosts: '[cn02' is not a host's name", "lshosts does not list new1"} <= set(details)
