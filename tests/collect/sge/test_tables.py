"""Policy in the tables. Expected values are from tests/labs/sge/scene.py and annex.py."""

from dataclasses import replace
from datetime import timedelta

import pytest

from nodetop.collect import snapshot_file
from nodetop.collect.parse import parse
from nodetop.collect.sge import BACKEND
from tests.support import run_json, table

GIB = 2**30


def usage(capture):
    return {
        (row["limit_id"], row.get("user_name") or row.get("account") or row.get("host")): row["used"]
        for row in parse(capture)["reported_usage"]
    }


def pairs(capture, name):
    return {(row["queue"], row["node"]): row[name] for row in parse(capture)["queue_nodes"]}


def test_a_whole_capture_has_no_gaps(live, annex):
    assert table(live, "gaps") == table(annex, "gaps") == []


def test_a_hosts_override_beats_its_groups(annex):
    limits = pairs(annex, "max_walltime_seconds")
    assert [limits["wide.q", host] for host in ("bigmem", "owned", "cpu-idle")] == [
        30 * 3600,
        12 * 3600,
        None,
    ]
    assert [limits["all.q", host] for host in ("cpu-busy", "cpu-idle")] == [48 * 3600, 24 * 3600]


def test_a_host_that_is_only_mentioned_is_no_node(live, edited):
    stale = edited(live, "queue", "[cpu-idle=24:00:00]", "[cpu-idle=24:00:00],[retired-host=1:00:00]")
    assert len(parse(stale)["nodes"]) == 12


def test_host_groups_may_nest_in_a_circle(live, edited):
    looped = edited(live, "host_group", "hostlist cpu-busy", "hostlist @cpu cpu-busy")
    assert pairs(looped, "cpus_limit") == pairs(live, "cpus_limit")


def test_quota_usage_needs_no_qquota(live, edited):
    expected = {
        ("quota/slots_per_user/1/slots", None): 4,
        ("quota/slots_per_user/2/slots", "ada"): 12,
        ("quota/gpus_per_user/1/gpu", "ada"): 2,
        ("quota/gpus_per_user/1/gpu", "carol"): 1,
        ("global/licence", None): 1,
        ("pe/smp", None): 18,
    }
    assert usage(live) == expected
    assert usage(edited(live, "quota_usage", exit_code=1, stdout="")) == expected


def test_usage_of_the_rules_that_qquota_leaves_out(annex):
    assert "unfunded" not in annex.by_question["quota_usage"].stdout
    assert usage(annex)["quota/wide_shares/unfunded/slots", "ada"] == 5 + 1
    assert usage(annex)["quota/by_environment/2/slots", None] == 1


def test_a_dynamic_limit_is_worked_out_for_each_host(annex):
    limits = [row for row in parse(annex)["limits"] if row["name"] == "wide_shares/chemistry"]
    assert {row["hosts"][0]: row["amount"] for row in limits} == {"bigmem": 64 / 8, "owned": 56 / 8}


def test_a_set_that_is_off_is_shown_and_not_enforced(live):
    assert [row["name"] for row in table(live, "limits") if not row["is_enforced"]] == ["retired/1"]


def test_only_the_primary_group_opens_a_queue(live):
    def groups(capture):
        rules = parse(capture)["access_rules"]
        return next(row["groups"] for row in rules if row["detail"].startswith("user_lists of bigmem.q"))

    assert BACKEND.unix_groups(live) == {"chem"}
    assert groups(replace(live, groups=("chem", "astro"))) == ["chem"]
    assert not groups(replace(live, groups=("astro", "chem")))


def test_expected_load_keeps_slots_free(annex):
    """On 16 idle cores each slot adds 3/16 to the load, and the eleventh would start above 1.75."""
    assert (
        pairs(annex, "cpus_limit")["all.q", "cpu-idle"] - pairs(annex, "cpus_used")["all.q", "cpu-idle"] == 10
    )


def test_consumables_of_hosts_and_of_queue_instances(annex):
    scratch = {
        (row["node"], row["resource"]): (row["total"] / GIB, row["allocated"] / GIB)
        for row in parse(annex)["node_resources"]
        if "scratch" in row["resource"]
    }
    assert scratch["owned", "scratch_bytes"] == (40, 5 * 4)
    assert scratch["cpu-idle", "wide.q_scratch_bytes"] == (10, 6)


def test_an_advance_reservation(annex):
    (row,) = parse(annex)["reservations"]
    assert (row["nodes"], row["cpus_per_node"]) == (["gpu-h100"], 24)
    assert (row["ends_at"] - row["starts_at"]).total_seconds() == 3600


def test_a_job_that_reserves_leaves_its_queues_in_doubt(annex, edited):
    reserving = edited(annex, "job_details", "job_number:                 7\n", "job_number: 7\nreserve: y\n")
    assert [(row["queue"], row["prevents_start"]) for row in parse(reserving)["gaps"]] == [("all.q", True)]


def test_a_calendar_that_reopens_does_not_close_the_queue(live, edited):
    day = live.captured_at.strftime("%a").lower()
    queues = parse(edited(live, "calendar", "mon-sun=off", f"{day}=off"))["queues"]
    assert [row["queue"] for row in queues if not row["starts_jobs"]] == ["maint.q"]


def test_job_counts(live, edited):
    capped = edited(live, "scheduler", "maxujobs                          0", "maxujobs 3")
    capped = edited(capped, "cluster", "max_u_jobs                   0", "max_u_jobs 4")
    assert (usage(capped)["maxujobs", "bob"], usage(capped)["max_u_jobs", "bob"]) == (2, 1)
    assert (usage(capped)["maxujobs", "ada"], usage(capped)["max_u_jobs", "ada"]) == (2, 4)


def test_an_empty_list_is_no_failure(live, edited):
    bare = edited(live, "quota_set", exit_code=1, stdout="", stderr="No resource quota set found\n")
    bare = edited(
        bare, "quota_set_names", exit_code=1, stdout="", stderr="no resource quota set list defined\n"
    )
    assert parse(bare)["gaps"] == []


def test_a_host_that_cannot_be_resolved_costs_only_itself(live, edited):
    before = live.by_question["host"].stdout.partition("hostname              cpu-dead")[0]
    cut = edited(live, "host", exit_code=1, stdout=before, stderr='can\'t resolve hostname "cpu-dead"\n')
    assert [(row["cause"], row["prevents_start"]) for row in parse(cut)["gaps"]] == [("absent", False)]


@pytest.mark.parametrize(
    ("question", "last_record"),
    [
        ("queue", "qname"),
        ("quota_set", "{\n"),
        ("host", "hostname"),
        ("access_list", "name "),
        ("pe", "pe_name"),
        ("host_group", "group_name"),
        ("pe_names", "smp"),
        ("host_names", "owned"),
        ("complexes", "slots "),
        ("instances", "<Queue-List>"),
        ("host_values", "<host "),
    ],
)
def test_output_that_stops_between_records_prevents_a_start(live, edited, question, last_record):
    cut = edited(live, question, stdout=live.by_question[question].stdout.rpartition(last_record)[0])
    assert any(row["prevents_start"] and row["cause"] == "damaged" for row in parse(cut)["gaps"])


def test_a_warning_above_any_output_loses_nothing(live, edited):
    whole = parse(live)
    for question, output in live.by_question.items():
        warned = parse(
            edited(live, question, stdout=f"warning: your locale is not supported\n{output.stdout}")
        )
        assert {name for name in whole if whole[name] != warned[name]} <= {"snapshots", "commands"}, question


def test_a_calendar_is_rows_of_closed_periods(live, edited, tmp_path):
    today = live.captured_at.astimezone(live.zone).replace(hour=0, minute=0, second=0, microsecond=0)
    capture = edited(live, "calendar", "mon-sun=off", f"{today:%a}=off".lower())
    periods = [(row["queue"], row["starts_at"], row["ends_at"]) for row in table(capture, "closed_periods")]
    assert periods == [
        ("closed.q", None, today + timedelta(days=1)),
        ("closed.q", today + timedelta(days=7), today + timedelta(days=8)),
    ]
    snapshot_file.write(capture, tmp_path / "closed.json")
    assert (
        run_json("--replay", tmp_path / "closed.json", "why", "--no-fixes", "-q", "closed.q")["outcome"]
        == "waits"
    )


def test_settings_hold_no_host(live):
    tables = parse(live)
    kept = " ".join(row["value"] for row in tables["settings"])
    assert [row["node"] for row in tables["nodes"] if f'"{row["node"]}"' in kept] == []
