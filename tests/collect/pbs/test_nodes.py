import pytest

from nodetop.collect import parse
from tests.collect.pbs.scenes import GIB, LAB, TORQUE, by, node, saved, scene


@pytest.mark.parametrize("form", ["saved/pbsnodes_av.txt", "forms/pbsnodes_a.txt"])
def test_sums_agree_with_the_servers_own_totals(form):
    nodes = by(saved(LAB / form), "nodes", "node")
    assert len(nodes) == 26
    # qstat -Bf: resources_assigned.ncpus = 257, resources_assigned.mem = 1426gb
    assert sum(row["cpus_allocated"] for row in nodes.values()) == 257
    assert sum(row["memory_allocated_bytes"] for row in nodes.values()) == 1426 * GIB
    # pbsnodes -l
    out = {name: row["out_cause"] for name, row in nodes.items() if row["out_cause"]}
    assert out == {"cn10": "drained", "cn11": "down", "gpu04": "drained", "ghost01": "unreachable"}
    assert [nodes["numa01"][f"{kind}_total"] for kind in ("cpus", "accelerators")] == [32, 4]
    assert [nodes["numa01"][f"{kind}_allocated"] for kind in ("cpus", "accelerators")] == [20, 3]


def test_what_the_state_word_hides():
    nodes = by(scene(), "nodes", "node")
    assert nodes["phys01"]["memory_total_bytes"] == 128 * GIB  # 16gw
    assert [name for name, row in nodes.items() if row["is_held_whole"]] == ["cn09"]
    assert [name for name, row in nodes.items() if row["is_reserved"]] == ["cn12"]
    assert (nodes["cn08"]["out_cause"], nodes["cn08"]["reason"]) == (None, "fan 2 slow, still in service")
    assert by(scene(), "accelerators", "node")["gpu03"]["hints"] == ["v100"]
    assert by(scene(), "node_resources", "node")["cn14"]["total"] == 800 * GIB  # 100gw


def test_a_summed_host_and_an_undated_reservation_are_in_doubt():
    nodes = by(saved(LAB / "forms/pbsnodes_a.txt"), "nodes", "node")
    assert {name for name, row in nodes.items() if row.get("doubt")} == {"numa01", "cn12", "cn13"}
    assert not any(row.get("doubt") for row in by(scene(), "nodes", "node").values())


def test_json_with_bare_quotes():
    nodes = by(saved(LAB / "oddities/pbs-bare-quotes-in-comment.json"), "nodes", "node")
    assert nodes["w01"]["reason"] == 'disk check said "replace sdb", waiting for parts'
    assert [(row["cpus_total"], row["cpus_allocated"]) for row in nodes.values()] == [(32, 0), (32, 8)]


def test_an_offline_vnode_offers_nothing():
    listing = (
        node("h", "resources_available.mem = 0b", cpus=0) + node("h[0]", "state = offline") + node("h[1]")
    )
    (row,) = parse.parse(saved(listing))["nodes"]
    assert (row["node"], row["out_cause"], row["cpus_total"], row["cpus_allocated"]) == ("h", None, 16, 8)


def test_scratch_shared_by_vnodes_is_counted_once():
    shared = "resources_available.scratch = @h"
    own = node("h", "resources_available.mem = 0b", "resources_available.scratch = 9gb", cpus=0)
    capture = saved(own + node("h[0]", shared) + node("h[1]", shared))
    assert by(capture, "node_resources", "resource")["scratch_bytes"]["total"] == 9 * GIB


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        ("busy", "overloaded"),
        ("Stale", "down"),
        ("job-busy,offline", "drained"),
        ("novel", "unknown"),
        ("sleep", None),
    ],
)
def test_states(state, cause):
    assert by(saved(node("n1", f"state = {state}")), "nodes", "node")["n1"]["out_cause"] == cause


def test_an_odd_value_costs_only_itself():
    row = by(saved(node("n1", "resources_assigned.ncpus = -4")), "nodes", "node")["n1"]
    assert (row["cpus_allocated"], row["cpus_total"], row["memory_allocated_bytes"]) == (None, 8, 0)


def test_a_cut_record_is_not_an_idle_node():
    tables = parse.parse(saved(node("n1") + node("n2").partition("     resources_assigned")[0]))
    assert [row["cpus_allocated"] for row in tables["nodes"]] == [0, None]
    assert [gap["prevents_start"] for gap in tables["gaps"] if gap["cause"] == "damaged"] == [True]


def test_the_summary_table_gives_cores_and_no_memory():
    nodes = by(saved(LAB / "forms/pbsnodes_avSj.txt"), "nodes", "node")
    assert sum(row["cpus_allocated"] for row in nodes.values()) == 257
    assert {row["memory_total_bytes"] for row in nodes.values()} == {None}


def test_torque_slot_ranges():
    (row,) = parse.parse(saved(TORQUE / "slot-ranges.txt"))["nodes"]
    assert (row["cpus_total"], row["cpus_allocated"]) == (16, 10)


def test_torque_memory_comes_from_jobs():
    held = {name: row["memory_allocated_bytes"] for name, row in by(scene(TORQUE), "nodes", "node").items()}
    assert held == {"t01": 32 * GIB, "t02": 48 * GIB, "t03": 0, "t04": 0, "g01": 0}
    alone = by(saved(TORQUE / "saved/pbsnodes_a.txt"), "nodes", "node")
    assert (alone["t02"]["memory_allocated_bytes"], alone["t03"]["memory_allocated_bytes"]) == (None, 0)
    assert (alone["g01"]["accelerators_total"], alone["g01"]["accelerators_allocated"]) == (2, 1)


def test_torque_xml():
    listing = (
        "<Data><Node><name>a</name><state>free</state><np>4</np><note>R&amp;D</note><jobs>0,2/7.h</jobs></Node>"
        "<Node><name>b</name><state>free</state><np>4</np><jobs>0-3/8"
    )
    nodes = by(saved(listing), "nodes", "node")
    assert (nodes["a"]["cpus_allocated"], nodes["a"]["reason"], nodes["b"]["cpus_allocated"]) == (
        2,
        "R&D",
        None,
    )


def test_a_resource_is_text_if_any_of_its_values_is():
    phases = {"a": "15", "b": "8b", "c": "8a, any"}
    listing = "".join(node(name, f"resources_available.phase = {phase}") for name, phase in phases.items())
    labels = [row["labels"] for row in parse.parse(saved(listing))["nodes"]]
    assert labels == [["phase=15"], ["phase=8b"], ["phase=8a", "phase=any"]]


@pytest.mark.parametrize(("sharing", "is_held"), [("force_exclhost", True), ("force_excl", False)])
def test_a_job_on_one_vnode_may_hold_its_host(sharing, is_held):
    busy = node("h[0]", "state = job-exclusive", "resources_assigned.ncpus = 1", f"sharing = {sharing}")
    (row,) = parse.parse(saved(busy + node("h[1]", f"sharing = {sharing}")))["nodes"]
    assert (row["is_held_whole"], row["cpus_allocated"]) == (is_held, 8)
