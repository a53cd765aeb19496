"""Slurm's listings against counts that are taken another way: from sinfo, squeue, or the samples' own index."""

import re
from datetime import UTC, datetime

import pytest

from nodetop.collect.slurm import BACKEND
from nodetop.collect.text import without_prompts
from tests.support import FIXTURES, PUBLIC, capture_of, run_json, table

OLD, NEW, ODD = FIXTURES / "slurm-22.05", FIXTURES / "slurm-26.05", FIXTURES / "slurm-oddities"
MIB = 2**20


def rows(name, *paths):
    texts = {BACKEND.recognise(text): text for text in (without_prompts(path.read_text()) for path in paths)}
    return table(capture_of("slurm", **{q: BACKEND.redact(q, text) for q, text in texts.items()}), name)


def by(key, found):
    return {row[key]: row for row in found}


def total(found, column):
    return sum(row[column] for row in found)


def public(name):
    if not PUBLIC.is_dir():
        pytest.skip("the public samples are not here")
    return PUBLIC / "slurm" / name


@pytest.mark.parametrize(
    "name", ["saved/scontrol-show-node-all-details.txt", "other/scontrol-show-node-all-details-oneliner.txt"]
)
def test_nodes_agree_with_sinfo(name):
    nodes = by("node", rows("nodes", OLD / name))
    lines = [line.split("|") for line in (OLD / "other/sinfo-nodes.txt").read_text().splitlines()[1:]]
    assert set(nodes) == {line[0] for line in lines}
    for node, _, state, cpus, _, held_memory, gres, *_ in lines:
        assert nodes[node]["cpus_allocated"] == int(cpus.split("/")[0])
        assert nodes[node]["memory_allocated_bytes"] == int(held_memory) * MIB
        assert nodes[node]["accelerators_total"] == sum(
            map(int, re.findall(r"gpu:(?:[\w.]+:)?(\d+)(?![\w.])", gres))
        )
        assert (nodes[node]["out_cause"] is not None) == ("drain" in state or "down" in state)
    assert (nodes["gn-bigmem1"]["cpus_total"], nodes["gn-bigmem1"]["memory_total_bytes"]) == (
        28,
        (1536000 - 65536) * MIB,
    )
    assert nodes["cn-012"]["reason"] == "replacing NodeName=cn-002 per ticket State=IDLE"
    assert nodes["sh-01"]["accelerators_allocated"] == 1


@pytest.mark.parametrize(
    ("name", "first", "second"),
    [
        (
            "jobs",
            OLD / "saved/scontrol-show-job-details.txt",
            OLD / "other/scontrol-show-job-details-oneliner.txt",
        ),
        ("allocations", NEW / "other/scontrol_job_d.txt", NEW / "saved/scontrol_job_all_d_oneliner.txt"),
        (
            "queues",
            OLD / "saved/scontrol-show-partition-all.txt",
            OLD / "other/scontrol-show-partition-all-oneliner.txt",
        ),
        (
            "reservations",
            OLD / "saved/scontrol-show-reservation.txt",
            OLD / "other/scontrol-show-reservation-oneliner.txt",
        ),
    ],
)
def test_both_layouts_give_the_same_rows(name, first, second):
    def bare(path):  # One listing was made without --all, and lacks the job on the hidden node.
        return [row | {"snapshot_id": None} for row in rows(name, path) if row.get("node") != "hid01"]

    assert bare(first)
    assert bare(first) == bare(second)


@pytest.mark.parametrize(
    "usage", ["saved/scontrol-show-assoc_mgr.txt", "other/scontrol-show-assoc_mgr-oneliner.txt"]
)
def test_usage_is_read_in_both_layouts(usage):
    found = rows(
        "reported_usage",
        OLD / usage,
        OLD / "saved/sacctmgr-show-qos.txt",
        OLD / "other/sacctmgr-show-assoc.txt",
    )
    used = {(row["limit_id"].split(":")[1], row["user_name"]): row["used"] for row in found}
    # The lab's standing jobs: three, four and one GPU in the gpu partition, and bob's 48 CPUs under plasma.
    assert [used["gpu", user] for user in ("ada", "bob", "cyd")] == [3, 4, 1]
    assert used["physics", None] == 48


def test_jobs_agree_with_squeue():
    jobs = by("job_id", rows("jobs", OLD / "saved/scontrol-show-job-details.txt"))
    lines = [line.split("|") for line in (OLD / "other/squeue-format.txt").read_text().splitlines()[1:]]
    assert set(jobs) == {line[0] for line in lines}
    for job_id, own_id, queue, user, account, qos, state, *rest in lines:
        job = jobs[job_id]
        assert (job["other_id"] or job_id, job["queue"], job["user_name"]) == (own_id, queue, user)
        assert (job["account"], job["qos"], job["scheduler_state"], job["cpus"]) == (
            account,
            qos,
            state,
            int(rest[3]),
        )
    assert (jobs["3_[4-9%4]"]["job_count"], jobs["21"]["state"]) == (6, "held")


@pytest.mark.parametrize("scene", [OLD, NEW])
def test_shares_sum_to_what_each_node_says_is_allocated(scene):
    files = list((scene / "saved").glob("scontrol*"))
    shares = rows("allocations", *files)
    for node in rows("nodes", *files):
        own = [share for share in shares if share["node"] == node["node"]]
        assert (total(own, "cpus"), total(own, "memory_bytes")) == (
            node["cpus_allocated"] or 0,
            node["memory_allocated_bytes"] or 0,
        )


def test_two_gpu_types():
    [node] = rows("nodes", ODD / "slurm-two-gpu-types.txt")
    assert (
        node["accelerators_total"],
        node["accelerators_allocated"],
        node["cpus_total"] - node["cpus_allocated"],
    ) == (5, 2, 20)
    kinds = rows("accelerators", ODD / "slurm-two-gpu-types.txt")
    assert [(kind["kind"], kind["total"], kind["allocated"]) for kind in kinds] == [
        ("a40", 3, 2),
        ("l4", 2, 0),
    ]


@pytest.mark.parametrize("one_line", [False, True])
def test_free_text_never_becomes_a_field(one_line, tmp_path):
    text = (ODD / "slurm-free-text-fields.txt").read_text()
    (tmp_path / "nodes").write_text(" ".join(text.split()) + "\n" if one_line else text)
    [node] = run_json("--replay", tmp_path, "--captured-at", "2025-03-05T00:00Z", "nodes")["nodes"]
    assert (node["state"], node["cpus_total"], node["effective_free_cpus"]) == ("IDLE+DRAIN", 48, 0)
    assert (node["reason"], node["reason_set_by"]) == (
        "fan swap, ticket=4471, then set State=RESUME",
        "opsuser",
    )
    assert datetime.fromisoformat(node["reason_set_at"]) == datetime(2025, 3, 4, 8, 15, tzinfo=UTC)
    assert [pair["queue"] for pair in rows("queue_nodes", tmp_path / "nodes")] == ["main"]


@pytest.mark.parametrize(
    "name",
    [
        "x JobState=PENDING Partition=other",
        "x\nJobId=999 JobName=forged",
        "x UserId=eve(1) GroupId=eve(1) MCS_label=N/A Priority=0 JobState=PENDING",
        "x\n     Nodes=cn-001 CPU_IDs=0-47 Mem=1 GRES=",
        "x Command=y",
    ],
)
@pytest.mark.parametrize(
    "listing", ["saved/scontrol-show-job-details.txt", "other/scontrol-show-job-details-oneliner.txt"]
)
def test_a_job_name_is_only_a_name(name, listing, tmp_path):
    (tmp_path / "jobs").write_text((OLD / listing).read_text().replace("JobName=mpi", f"JobName={name}"))
    jobs = by("job_id", rows("jobs", tmp_path / "jobs"))
    assert len(jobs) == 23
    assert (jobs["2"]["user_name"], jobs["2"]["state"], jobs["2"]["queue"]) == ("cyd", "running", "wide")
    assert [s["node"] for s in rows("allocations", tmp_path / "jobs") if s["job_id"] == "2"] == [
        "cn-007",
        "cn-008",
        "cn-009",
    ]


@pytest.mark.parametrize("listing", ["other/scontrol_job_d.txt", "saved/scontrol_job_all_d_oneliner.txt"])
def test_command_lines_are_not_kept(listing):
    text = (
        (NEW / listing)
        .read_text()
        .replace("sleep 30000", "run --token=hunter2\nnext hunter2 TresPerNode=hunter2")
    )
    clean = BACKEND.redact("jobs", text)
    assert "hunter2" in text
    assert "hunter2" not in clean
    assert clean.count("TresPerNode=gres") == text.count("TresPerNode=gres")
    assert BACKEND.redact("jobs", clean) == clean


@pytest.mark.parametrize(
    ("change", "column", "value"),
    [
        (("CPUAlloc=12", "CPUAlloc=-5"), "cpus_allocated", None),
        (("RealMemory=256000", "RealMemory=lots"), "memory_total_bytes", None),
        (("State=MIXED ", ""), "out_cause", "unknown"),
        (("State=MIXED", "State=MIXED*"), "out_cause", "unreachable"),
        (("State=MIXED", "State=IDLE+CLOUD+POWERED_DOWN"), "is_asleep", True),
        (("CPUEfctv=32", "CoreSpecCount=2"), "cpus_total", 30),
    ],
)
def test_one_odd_field_costs_only_that_field(change, column, value):
    [node] = table(
        capture_of("slurm", nodes=(ODD / "slurm-two-gpu-types.txt").read_text().replace(*change)), "nodes"
    )
    assert (node[column], node["accelerators_total"]) == (value, 5)


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("mila/scontrol-nodes.txt", (5, 400, 170, 1933095, 984880, 40, 40)),
        ("donders/scontrol-nodes.txt", (2, 126, 12, 1031156 - 8192, 234496, 8, 1)),
    ],
)
def test_public_nodes(name, facts):
    nodes = rows("nodes", public(name))
    cpus = [total(nodes, column) for column in ("cpus_total", "cpus_allocated")]
    memory = [total(nodes, column) // MIB for column in ("memory_total_bytes", "memory_allocated_bytes")]
    assert (
        len(nodes),
        *cpus,
        *memory,
        total(nodes, "accelerators_total"),
        total(nodes, "accelerators_allocated"),
    ) == facts


@pytest.mark.parametrize(
    ("name", "facts"),
    [
        ("osc/scontrol-partitions-o.txt", (15, 4986, 14, 13)),
        ("meta-gcm/scontrol-partitions-o.txt", (8, 5655, 8, 8)),
    ],
)
def test_public_partitions(name, facts):
    queues = rows("queues", public(name))
    timed = [limit for limit in rows("limits", public(name)) if limit["resource"] == "walltime_seconds"]
    assert (len(queues), total(queues, "nodes_declared"), total(queues, "accepts_jobs"), len(timed)) == facts


def test_public_accounting_and_jobs():
    settings = by("name", rows("settings", public("meta-gcm/scontrol-config.txt")))
    assert (settings["SLURM_VERSION"]["value"], settings["SelectTypeParameters"]["value"]) == (
        "23.02.2",
        "CR_CPU",
    )
    assert len(rows("qos", public("meta-gcm/sacctmgr-qos.txt"))) == 5
    each_user = [
        limit["amount"]
        for limit in rows("limits", public("meta-gcm/sacctmgr-qos.txt"))
        if "TRESPerUser" in limit["name"]
    ]
    assert set(each_user) == {32768, 1024, 225 * 2**40, 512, 16, 3600 * 2**30}
    assert len(rows("memberships", public("osc/sacctmgr-assoc.txt"))) == 11
    jobs = rows("jobs", public("sonar/scontrol-jobs-o.txt"))
    assert ([job["state"] for job in jobs], sum(" " in job["name"] for job in jobs)) == (["pending"] * 3, 1)
