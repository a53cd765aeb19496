"""Queues, access lists and limits, as rows."""

import pytest

from nodetop.collect import parse
from tests.collect.pbs.scenes import GIB, LAB, TORQUE, by, node, queue, saved, scene, server
from tests.support import table

PRIVATE = sorted((LAB / "private-jobs").iterdir())


def members(capture, name):
    return {row["node"] for row in parse.parse(capture)["queue_nodes"] if row["queue"] == name}


def test_which_nodes_a_queue_uses():
    lab = scene()
    assert members(lab, "bigmem") == {"big01", "big02"}
    assert members(lab, "legacy") == {"cn10", "cn11", "ghost01"}
    assert "misc01" not in members(lab, "workq")
    assert members(lab, "anyq") == set(by(lab, "nodes", "node")) - {"big01", "big02", "phys01"}
    assert (members(lab, "submit"), members(lab, "R1")) == (set(), {"cn13"})
    assert members(scene(TORQUE), "physics") == {"t03", "t04"}


def test_an_unset_boolean_is_false_and_partitions_part_nodes():
    nodes = node("a") + node("b", "resources_available.broken = True") + node("c", "partition = p1")
    capture = saved(nodes, queue("main", "default_chunk.broken = False") + queue("other", "partition = p1"))
    assert (members(capture, "main"), members(capture, "other")) == ({"a"}, {"c"})


@pytest.mark.parametrize(("running", "nodes"), [(3, {"a"}), (0, set())])
def test_a_default_that_no_node_has_is_unchecked_only_if_jobs_run(running, nodes):
    listing = queue("main", "default_chunk.Qlist = main", f"state_count = Queued:0 Running:{running}")
    assert members(saved(node("a"), listing), "main") == nodes


@pytest.mark.parametrize("form", ["saved/qstat_Qfw.txt", "forms/qstat_Q.txt", "forms/qstat_q-limits.txt"])
def test_queue_switches(form):
    queues = by(saved(LAB / form), "queues", "queue")
    assert len(queues) == 27
    assert [name for name, row in queues.items() if not row["accepts_jobs"]] == ["retired"]
    assert [name for name, row in queues.items() if not row["starts_jobs"]] == ["paused", "R1"]


def test_routes_and_defaults():
    queues = by(scene(), "queues", "queue")
    assert (queues["submit"]["routes_to"], queues["submit"]["is_default"]) == (["short", "long"], True)
    hours = {name: queues[name]["default_walltime_seconds"] / 3600 for name in ("workq", "gpu", "anyq")}
    assert hours == {"workq": 1, "gpu": 24, "anyq": 168}


def test_scheduling_off_stops_pbs_but_not_torque():
    assert (
        by(saved(queue("main"), server("scheduling = False")), "queues", "queue")["main"]["starts_jobs"]
        is False
    )
    assert by(scene(TORQUE), "queues", "queue")["batch"]["starts_jobs"] is True


@pytest.mark.parametrize(
    ("entries", "rules"),
    [
        ("ada@*,+bo", [("allow", ["ada", "bo"])]),
        ("-bo", [("allow", [])]),
        ("*", [("allow", ["*"])]),
        ("+,-bo", [("deny", ["bo"])]),
        ("ada,-ada", [("allow", ["ada"])]),
    ],
)
def test_user_lists(entries, rules):
    capture = saved(queue("main", "acl_user_enable = True", f"acl_users = {entries}"))
    assert [(rule["effect"], rule["users"]) for rule in parse.parse(capture)["access_rules"]] == rules


@pytest.mark.parametrize(("hosts", "is_doubted"), [("login9", True), ("*ead", False), ("-head,*", True)])
def test_a_host_list_that_may_not_admit_us_is_reported(hosts, is_doubted):
    capture = scene(LAB, queue("main", "acl_host_enable = True", f"acl_hosts = {hosts}"))
    assert any(gap["fact"] == "access" for gap in parse.parse(capture)["gaps"]) is is_doubted


def test_repeated_keys_are_separate_limits():
    limits = table(saved(LAB / "oddities/pbs-repeated-limit-keys.json"), "limits")
    found = [(row["amount"], row["per_user"], row["users"], row["users_excluded"]) for row in limits]
    assert found == [(200, False, None, []), (4, True, None, ["user01"]), (32, True, ["user01"], [])]


def test_the_servers_configuration_gives_the_same_limits():
    def limits(capture):
        rows = parse.parse(capture)["limits"]
        return {row["name"]: row["amount"] for row in rows if not row["name"].startswith(("R0", "R1"))}

    assert limits(saved(LAB / "forms/qmgr_c_print-server.txt")) == limits(scene())
    assert limits(scene())["server max_run_res.mem [u:chen]"] == 2048 * GIB


def test_older_and_soft_limits():
    listing = queue("main", "max_user_run = 2", "max_group_res.mem = 1gb", "max_run_soft = [u:PBS_GENERIC=1]")
    limits = table(saved(listing), "limits")
    found = [(row["resource"], row["per_user"], row["per_group"], row["is_enforced"]) for row in limits]
    assert found == [
        ("jobs", True, False, True),
        ("memory_bytes", False, True, True),
        ("jobs", True, False, False),
    ]


def test_jobs_of_unknown_group_bound_a_group_limit():
    limits = by(scene(), "limits", "name")
    # chen's running jobs hold 1 + 8 + 32 + 16 CPUs, and dara's 1 + 4 + 6 + 8.
    assert limits["server max_run_res.ncpus [g:PBS_GENERIC]"]["unseen_usage"] == 76
    assert limits["groupcap max_run_res.ncpus [g:astro]"]["unseen_usage"] == 0


def test_hidden_jobs_leave_totals_to_count_them():
    tables = parse.parse(scene(LAB, *PRIVATE))
    assert [gap["cause"] for gap in tables["gaps"]] == ["hidden"]
    used = {row["limit_id"]: row["used"] for row in tables["reported_usage"]}
    assert used["queue:sharedcap:max_run_res.ncpus [o:PBS_ALL]"] == 8


def test_reservations():
    reservations = by(scene(), "reservations", "reservation")
    assert (reservations["R0.head"]["nodes"], reservations["R0.head"]["cpus_per_node"]) == (["cn12"], None)
    assert (reservations["R1.head"]["starts_at"].hour, reservations["R1.head"]["cpus_per_node"]) == (11, 32)


def test_a_listing_of_some_queues_or_nodes_is_known_by_the_jobs():
    gaps = parse.parse(scene(LAB, queue("workq"), node("cn01")))["gaps"]
    missing = [(gap["fact"], gap["prevents_start"]) for gap in gaps if gap["fact"] != "other"]
    assert missing == [("queues", False), ("nodes", False)]
