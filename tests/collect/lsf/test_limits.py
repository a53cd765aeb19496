import pytest

from nodetop.collect.parse import parse
from nodetop.collect.units import GIB, MIB
from tests.collect.lsf.scene import HARBOR, by, changed, saved, text_of

TABLES = parse(HARBOR)
FAILED = {"stdout": "", "stderr": "Failed in an LSF library call\n", "exit_code": 255}


def limit(name, resource="cpus", tables=TABLES):
    (found,) = (row for row in tables["limits"] if (row["name"], row["resource"]) == (name, resource))
    return found


def usage(name, resource="cpus", tables=TABLES):
    rows = [
        row
        for row in tables["reported_usage"]
        if row["limit_id"] == limit(name, resource, tables)["limit_id"]
    ]
    return {
        " ".join(filter(None, map(row.get, ("user_name", "account", "queue", "host")))): row["used"]
        for row in rows
    }


def has(row, **values):
    return {name: row.get(name) for name in values} == values


def test_each_user_with_an_exclusion():
    assert has(limit("user_slots"), amount=64, per_user=True, users=None, users_excluded=["cyd"])
    assert usage("user_slots") == {"ada": 32, "bob": 36, "dee": 12}
    assert usage("user_slots", "jobs") == {"ada": 3, "bob": 2, "dee": 3}


def test_each_project_and_each_queue():
    assert has(limit("project_slots"), per_account=True, accounts=None, accounts_excluded=["default"])
    assert usage("project_slots") == {"fold": 20, "lattice": 36, "vision": 12}
    assert has(limit("queue_jobs", "jobs"), per_queue=True, queues=["bigmem", "gpu"])
    assert usage("queue_jobs", "jobs") == {"bigmem": 1, "gpu": 3}


def test_a_percentage_for_each_user_on_each_host():
    share = limit("host_share", "memory_bytes")
    assert has(
        share, percent=50, amount=None, per_host=True, is_per_host_implied=False, hosts_excluded=["cn07"]
    )
    assert len(share["hosts"]) == 8
    assert usage("host_share", "memory_bytes") == {"ada cn01": 50 * GIB, "bob cn02": 64 * GIB}


def test_an_implied_per_host_scope():
    assert has(limit("scratch", "tmp_bytes"), percent=75, per_host=True, is_per_host_implied=True)
    assert usage("scratch", "tmp_bytes") == {"cn01": 100 * GIB}
    assert has(limit("physics JL/P"), amount=16, per_host=True, is_per_host_implied=True)


def test_a_pool_of_gpus_and_a_licence():
    assert has(limit("ml_gpus", "accelerators"), amount=6, groups=["ml/"], hosts=["gpu01", "gpu02"])
    assert usage("ml_gpus", "accelerators") == {"": 3}
    assert (limit("abaqus", "abaqus")["amount"], usage("abaqus", "abaqus")) == (10, {"": 8})


def test_user_and_group_slot_limits():
    assert has(limit("user MAX"), amount=96, per_user=True, users=None, users_excluded=["cyd"])
    assert (limit("physics MAX")["groups"], usage("physics MAX")) == (["physics/"], {"": 36})
    assert has(limit("user MPEND"), measure="submitted", when_full="rejected")


def test_the_tabular_form_and_unnamed_limits():
    sections = """Begin Limit
    NAME  USERS        PER_HOST  SLOTS_PER_PROCESSOR  MEM  RESOURCE
    -     (ada bob)    (gpus)    0.3                  -    ()
    lic   (all ~ada)   (cn01)    -                    2    ([abaqus,4] [nvme,10])  # a comment
    End Limit
    """.rstrip(" ")
    tables = parse(changed(limits=sections, limit_usage="No resource usage found.\n"))
    unnamed = [row for row in tables["limits"] if row["name"] == "NONAME000"]
    assert [(row["hosts"], row["amount"], row["users"]) for row in unnamed] == [
        (["gpu01"], 10, ["ada", "bob"]),
        (["gpu02"], 8, ["ada", "bob"]),
    ]
    named = by([row for row in tables["limits"] if row["name"] == "lic"], "resource")
    assert {name: row["amount"] for name, row in named.items()} == {
        "memory_bytes": 2 * MIB,
        "abaqus": 4,
        "nvme": 10,
    }
    assert tables["gaps"] == []


def test_bare_sizes_are_in_the_sites_unit():
    sections = "Begin Limit\nNAME = m\nPER_USER = all\nMEM = 100\nEnd Limit\n"
    used = "NAME USERS QUEUES HOSTS PROJECTS MEM\nm ada - - - 12/100\n"
    tables = parse(changed(lsf_conf="LSF_UNIT_FOR_LIMITS=GB\n# end\n", limits=sections, limit_usage=used))
    assert limit("m", "memory_bytes", tables)["amount"] == 100 * GIB
    assert usage("m", "memory_bytes", tables) == {"ada": 12 * GIB}


def test_a_limit_on_applications_binds_only_their_jobs():
    sections = "Begin Limit\nNAME = a\nPER_APP = cfd fem\nSLOTS = 8\nEnd Limit\n"
    used = "NAME USERS QUEUES HOSTS PROJECTS APPS SLOTS\na - - - - fem 6/8\n"
    tables = parse(changed(limits=sections, limit_usage=used))
    ids = {row["traits"][0]: row["limit_id"] for row in tables["limits"] if row["name"] == "a"}
    counted = {row["limit_id"]: row["used"] for row in tables["reported_usage"]}
    assert {trait: counted.get(limit_id) for trait, limit_id in ids.items()} == {
        "app=cfd": None,
        "app=fem": 6,
    }


def test_blimits_alone_gives_the_limits_that_are_in_use():
    tables = saved("limit_usage")
    counted = {row["limit_id"]: row["used"] for row in tables["reported_usage"]}
    projects = [row for row in tables["limits"] if row["name"] == "project_slots"]
    assert [(row["accounts"], counted[row["limit_id"]], row["amount"]) for row in projects] == [
        (["fold"], 20, 40),
        (["lattice"], 36, 40),
        (["vision"], 12, 40),
    ]
    assert any("bresources" in gap["detail"] for gap in tables["gaps"])


@pytest.mark.parametrize("damage", [FAILED, "", text_of("limit_usage")[:300]])
def test_usage_that_blimits_does_not_give_is_never_zero(damage):
    assert limit("user_slots", tables=parse(changed(limit_usage=damage)))["usage_source"] == "jobs"
    assert (
        limit("user_slots", tables=parse(changed(limit_usage=damage, jobs=FAILED)))["usage_source"]
        == "hidden"
    )


def test_hidden_jobs_leave_the_callers_own_usage_known():
    header, *lines = text_of("jobs").splitlines(keepends=True)
    own = header + "".join(line for line in lines if "^ada^" in line)
    tables = parse(changed(jobs=own, parameters=text_of("parameters").replace("LEVEL = 0", "LEVEL = 4")))
    assert [(gap["fact"], gap["cause"]) for gap in tables["gaps"]] == [("jobs", "hidden")]
    assert limit("normal JL/U", tables=tables)["usage_source"] == "jobs"
    assert has(limit("physics JL/P", tables=tables), usage_source="hidden", unseen_usage=4)


def test_the_two_listings_vouch_for_each_other():
    internal = text_of("limit_usage").partition("\nEXTERNAL")[0]
    assert limit("ml_gpus", "accelerators", parse(changed(limit_usage=internal)))["usage_source"] == "jobs"
    first_section = text_of("limits").partition("\n\n")[0] + "\n"
    gaps = parse(changed(limits=first_section))["gaps"]
    assert {(gap["fact"], gap["prevents_start"]) for gap in gaps} == {("limits", True)}
