"""Why each job waits: against the schedulers' own reasons in the labs' recordings, and on a few rows."""

import tarfile

import pytest

from tests.queries.scene import GIB, Scene
from tests.support import FIXTURES, run_json

# By job: the cause that the scheduler's recorded reason means, and the limit that the lab set up to hold it.
RECORDED = {
    "slurm-22.05/snapshot.json.gz": {
        "20": "room",
        "21": "held",
        "22": "impossible gpu:MaxTRESPerJob",
        "23": "impossible wide:MaxWall",
        "3_[4-9%4]": "limit array task limit",
    },
    "slurm-26.05-features/snapshot-ada.json.gz": {
        "30": "room",
        "31": "held",
        "32": "not_before",
        "33": "dependency",
        "34": "limit gpulim:MaxTRESPerUser",
        "35": "limit runmins:MaxTRESRunMinsPerUser",
        "36": "limit bio:GrpTRES",
        "38": "limit matlab:Licenses",
    },
    "openpbs-23.06.06/snapshot.json.gz": {
        "11.head": "held",
        "20.head": "closed",
        "22.head": "limit debug max_run [u:PBS_GENERIC]",
        "23.head": "impossible",
        "24.head": "limit groupcap max_run_res.ncpus [g:astro]",
        "25.head": "limit projects max_run_res.ncpus [p:climate]",
        "26.head": "room",
        "27.head": "limit sharedcap max_run_res.ncpus [o:PBS_ALL]",
        "28.head": "dependency",
        "29.head": "not_before",
        "8[].head": "limit array task limit",
    },
    "lsf-10.1/snapshot.json.gz": {
        "4108": "limit project_slots",
        "4109": "limit abaqus",
        "4110": "held",
        "4111": "closed",
    },
    "sge-8.1.9/snapshot.json.gz": {"7": "closed", "8": "limit gpus_per_user/1", "9": "held"},
    "kubernetes-1.34.3/snapshot.json.gz": {"batch/gated": "held", "batch/too-big": "impossible"},
}
CAUSES = """
select job_id, concat_ws(' ', cause, limit_name) as cause
from jobs left join waiting_jobs using (job_id) where state in ('pending', 'held')
"""


@pytest.mark.parametrize("recording", RECORDED)
def test_causes_agree_with_the_scheduler(recording):
    rows = run_json("--replay", FIXTURES / recording, "sql", CAUSES)["rows"]
    found = {row["job_id"]: row["cause"] for row in rows}
    assert len(found) == len(rows)
    assert all(found.values())
    assert {job: found[job] for job in RECORDED[recording]} == RECORDED[recording]


def test_a_pruned_store_of_the_first_release_answers(tmp_path):
    with tarfile.open(FIXTURES / "release-1.0.0" / "pruned-store.tar.xz") as archive:
        archive.extractall(tmp_path)
    rows = run_json("--store", tmp_path, "--cluster", "slurm-22.05", "sql", "--history", CAUSES)["rows"]
    assert {row["job_id"]: row["cause"] for row in rows} == RECORDED["slurm-22.05/snapshot.json.gz"]


def demand(scene):
    sql = """
        select concat_ws(' ', queue, cause, limit_name, short_of, model) as part, jobs from waiting_demand
    """
    return {row["part"]: row["jobs"] for row in scene.open().rows(sql)}


def test_only_the_tasks_within_every_limit_count_as_demand_for_hardware():
    scene = Scene()
    scene.node("gpu", cards=[("a100", 4, 4)])
    scene.limit("cap", "accelerators", "running", 6, per_user=True, usage_source="jobs")
    scene.job("1", "gpu", "gpu", accelerators=4)
    scene.job("2_[1-434]", "gpu", accelerators=1, job_count=434, reason="Resources", priority=9)
    scene.job("3", "gpu", accelerators=1, reason="Priority", priority=1)
    scene.job(
        "4_[1-9%3]", "gpu", accelerators=1, job_count=9, max_running=3, reason="Priority", user_name="cy"
    )
    scene.job("5", "gpu", accelerators=7, reason="Priority", user_name="di")
    assert demand(scene) == {
        "gpu room accelerators A100": 2,
        "gpu priority accelerators A100": 3,
        "gpu limit cap": 433,
        "gpu limit array task limit": 6,
        "gpu impossible cap": 1,
    }


def test_what_is_short_is_what_the_free_nodes_lack():
    scene = Scene()
    scene.node("cores", cards=[("a100", 4, 0)], cpus_allocated=8)
    scene.node("memory", cards=[("a100", 4, 0)], memory_allocated_bytes=32 * GIB)
    scene.node("busy", ["cards"], cards=[("h100", 4, 3)])
    scene.node("idle", ["cards"], cards=[("v100", 4, 0)])
    asked = {"accelerators": 2, "memory_bytes": GIB, "reason": "Resources"}
    scene.job("1", "cores", **asked)
    scene.job("2", "memory", **asked)
    scene.job("3", "cards", accelerator_kind="h100", **asked)
    assert set(demand(scene)) == {
        "cores room cpus",
        "memory room memory_bytes",
        "cards room accelerators H100",
    }


def test_without_a_reason_the_cause_follows_from_the_tables():
    scene = Scene()
    scene.queue("stopped", starts_jobs=False)
    scene.node("a", ["stopped", "open", "capped"], cpus_allocated=6)
    scene.node("down", out_cause="down")
    scene.limit("one", "jobs", "running", 1, queues=["capped"], usage_source="jobs")
    scene.job("0", "capped", "a", cpus=6)
    jobs = {
        "closed": ("stopped", 1),
        "limit one": ("capped", 1),
        "room": ("open", 4),
        "impossible": ("open", 9),
    }
    for name, (queue, cpus) in (jobs | {"unknown": ("open", 2), "its node": ("down", 1)}).items():
        scene.job(name, queue, cpus=cpus)
    scene.job("unheard of", "open", cpus=4, reason="SomethingNew")
    found = {row["job_id"]: row["cause"] for row in scene.open().rows(CAUSES)}
    others = {"unknown": "unknown", "its node": "closed", "unheard of": "unknown"}
    assert found == {name: name for name in jobs} | others
