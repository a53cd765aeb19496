"""The library over the recorded lab. The expected facts are its scontrol output and what its Slurm did."""

import dataclasses
import json
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

import nodetop
from nodetop import Cluster, History, JobShape, SchedulerUnavailableError, SourceError, UsageError, rank
from tests.standins import StandIns
from tests.support import FIXTURES, replay_of

SCENE = FIXTURES / "slurm-22.05"
SNAPSHOT = SCENE / "snapshot.json.gz"


@pytest.fixture(scope="module")
def lab():
    with Cluster.replay(SNAPSHOT) as cluster:
        yield cluster


def test_it_lists_what_the_scheduler_listed(lab):
    def count(file, word):
        lines = (SCENE / "saved" / f"scontrol-show-{file}.txt").read_text().splitlines()
        return sum(line.startswith(word) for line in lines)

    assert len(lab.queues) == count("partition-all", "PartitionName=")
    assert len(lab.nodes) == count("node-all-details", "NodeName=")
    assert lab.queues["amd"].node_names == ("amd-01", "amd-02", "amd-03", "amd-04")
    assert (lab.nodes["gn-06"].schedulable, lab.nodes["gn-06"].reason) == (False, "GPU fell off the bus")
    assert lab.nodes["gn-06"].queues == ("gpu", "test")
    assert (lab.jobs["22"].state, lab.jobs["22"].reason) == ("pending", "QOSMaxGRESPerJob")


def test_a_script_is_judged_as_slurm_judged_it(lab, tmp_path):
    submissions = {one["name"]: one for one in json.loads((SCENE / "submissions.json").read_text())}
    refused = submissions["DenyOnLimit GPUs"]
    script = tmp_path / "job.sh"
    script.write_text(f"#!/bin/sh\n#SBATCH {' '.join(refused['sbatch_flags'])}\ntrue\n")
    [place] = rank(lab, JobShape(script=script))
    assert place.outcome == refused["truth"]["outcome"] == "rejected"
    [place] = rank(lab, JobShape(script=script, gpus_per_node=2, walltime=timedelta(hours=1)))
    assert place.runnable_now and not place.confirmed and place.earliest_start == lab.captured_at


def test_a_waiting_job_is_explained_in_plain_records(lab):
    why = lab.why(22)
    assert (why.outcome, why.scheduler_reason) == ("stuck", "QOSMaxGRESPerJob")
    assert "gpu:MaxTRESPerJob" in [blocker.limit for blocker in why.blockers]
    for record in (why, lab.queues["test"], lab.nodes["gn-01"], lab.jobs["1"], lab.limits()[0]):
        assert pickle.loads(pickle.dumps(record)) in {record}
        assert json.dumps(dataclasses.asdict(record), default=datetime.isoformat)
        with pytest.raises(dataclasses.FrozenInstanceError):
            record.name = "other"


def test_threads_can_share_a_cluster(lab):
    names = list(lab.nodes)[:12]
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda name: lab.sql("select node from nodes where node = ?", [name]).item(), names)
        assert list(found) == names


@pytest.mark.parametrize("scene", ["kubernetes-1.34.3", "lsf-10.1", "openpbs-23.06.06", "sge-8.1.9"])
def test_every_scheduler_fills_the_records(scene):
    _, folder, _, captured_at = replay_of(scene)
    cluster = Cluster.replay(folder, captured_at=datetime.fromisoformat(captured_at))
    assert cluster.captured_at == datetime.fromisoformat(captured_at) and not cluster.can_probe
    assert {name for job in cluster.jobs.values() for name in job.node_names} <= set(cluster.nodes)
    assert cluster.queues and cluster.jobs and cluster.limits("all")


def test_a_live_cluster_probes_only_when_asked_and_can_be_saved(tmp_path, monkeypatch):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer("sbatch", code=1, stderr="sbatch: error: Access/permission denied")
    cluster = Cluster.load()
    [declared] = rank(cluster, JobShape(), queues="open")
    assert cluster.can_probe and declared.starts_now and slurm.take_dry_runs() == []
    assert any("use_probe is off" in caveat for caveat in declared.caveats)
    [probed] = rank(cluster, JobShape(account="general"), queues="open", use_probe=True)
    assert (probed.verdict, probed.access) == ("BLOCKED", "refused")
    cluster.save(tmp_path / "now.json")
    assert Cluster.replay(tmp_path / "now.json").snapshot_id == cluster.snapshot_id


def test_what_could_not_be_read_is_never_empty(tmp_path, monkeypatch):
    slurm = StandIns(tmp_path, monkeypatch)
    slurm.answer("show job", code=1, stderr="Socket timed out")
    assert "Socket timed out" in Cluster.load().errors["jobs"]
    slurm.answer("scontrol", code=1, stderr="Unable to contact slurm controller")
    with pytest.raises(SchedulerUnavailableError, match="Unable to contact"):
        Cluster.load()
    with pytest.raises(SourceError, match="limits could not be read"):
        Cluster.replay(SCENE / "saved" / "scontrol-show-node-all-details.txt").limits()


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda lab: JobShape(nodes=0), "nodes 0"),
        (lambda lab: JobShape(gpus_per_node="4"), "gpus_per_node must be"),
        (lambda lab: JobShape(memory_gb=float("nan")), "memory_gb 'nan'"),
        (lambda lab: JobShape(walltime=60), "walltime must be"),
        (lambda lab: JobShape(walltime="soon"), "walltime 'soon'"),
        (lambda lab: JobShape(requires="bf17"), "bf17"),
        (lambda lab: JobShape(exclude=[1]), "exclude must be"),
        (lambda lab: rank(JobShape(), lab), "a Cluster and then"),
        (lambda lab: rank(lab, {"nodes": 1}), "JobShape is needed"),
        (lambda lab: rank(lab, JobShape(), queues=["gpuu"]), "did you mean gpu"),
        (lambda lab: lab.why("9"), "not waiting"),
        (lambda lab: lab.sql("selec 1"), "SQL error"),
        (lambda lab: lab.sql("select ?", "x"), "parameters must be"),
        (lambda lab: Cluster(), "Cluster.load"),
        (lambda lab: Cluster.load("slrum"), "slurm"),
        (lambda lab: Cluster.replay(None), "needs a source"),
        (lambda lab: History.open(since=3), "since must be"),
    ],
)
def test_a_bad_argument_is_named(lab, call, said):
    with pytest.raises(UsageError, match=said):
        call(lab)


def test_a_missing_file_and_a_closed_cluster(tmp_path):
    with pytest.raises(SourceError, match="no such file"):
        Cluster.replay(tmp_path / "demo")
    with Cluster.replay(SNAPSHOT) as cluster:
        pass
    with pytest.raises(UsageError, match="closed"):
        cluster.limits()


_GUEST = """
import os, signal, sys
def state():
    return dict(os.environ), [signal.getsignal(n) for n in range(1, 32)], os.getcwd()
before, loaded = state(), set(sys.modules)
import nodetop
assert set(sys.modules) - loaded == {"nodetop", "nodetop._version"}, set(sys.modules) - loaded
cluster = nodetop.Cluster.replay(sys.argv[1])
assert cluster.queues and not {"polars", "rich", "textual", "typer"} & set(sys.modules)
assert cluster.sql("select 1").item() == 1
assert state() == before
"""


def test_it_is_a_quiet_guest():
    ran = subprocess.run([sys.executable, "-c", _GUEST, SNAPSHOT], capture_output=True, text=True)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, "", "")
    assert not hasattr(nodetop, "Analysis")
