"""Starting Slurm's daemons and building the scene."""

import argparse
import sys
import time
from pathlib import Path

from tests.labs.common.waiting import wait_for
from tests.labs.slurm import config, scene
from tests.labs.slurm.bulk import STAND_IN_PORT, Bulk
from tests.labs.slurm.cluster import Slurm

_MARIADB_OPTIONS = [
    "--no-defaults",
    "--datadir=/var/lib/mysql",
    "--innodb-log-file-size=16M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--user=root",
]


def boot(cluster: Slurm, options: argparse.Namespace) -> None:
    bulk = Bulk.padding_to(options.nodes)
    config.write_files(cluster.state, bulk, options.set)
    cluster.create_namespaces(config.NAMESPACE_SETUP)
    _start_accounting(cluster)
    if bulk:
        script = Path(__file__).with_name("stand_in.py")
        cluster.spawn("stand-in", sys.executable, "-I", script, str(STAND_IN_PORT))
        _await_port(cluster, "the stand-in node daemon", STAND_IN_PORT)
    _start_controller(cluster)
    _start_nodes(cluster)
    _submit_workload(cluster, bulk, seconds=90 + options.nodes // 20)


def _await_port(cluster: Slurm, what: str, port: int) -> None:
    wait_for(what, lambda: cluster.call("ss", "-Hltn", f"sport = :{port}").stdout)


def _start_accounting(cluster: Slurm) -> None:
    munge_files = [f"--{kind}-file=/run/munge/{kind}" for kind in ("key", "seed", "pid")]
    cluster.spawn("munged", "munged", "--foreground", "--force", "--num-threads=8", *munge_files)
    # A starting MariaDB deletes the temporary tables that it finds, so labs must not share a folder.
    options = [*_MARIADB_OPTIONS, "--tmpdir=/run"]
    cluster.call("mariadb-install-db", *options, "--skip-test-db")
    serving = ["--skip-grant-tables", "--bind-address=127.0.0.1", "--socket=/run/mariadb.sock"]
    cluster.spawn("mariadbd", "mariadbd", *options, *serving)
    wait_for("munged", lambda: cluster.succeeds("munge", "--no-input"))
    _await_port(cluster, "MariaDB", 3306)
    cluster.spawn("slurmdbd", "slurmdbd", "-D")
    _await_port(cluster, "slurmdbd", 6819)
    cluster.call("sacctmgr", "--immediate", "add", "cluster", "lab")
    cluster.call("sacctmgr", "--immediate", "add", "qos", scene.PARTITION_QOS)


def _start_controller(cluster: Slurm) -> None:
    cluster.spawn("slurmctld", "slurmctld", "-D")
    _await_port(cluster, "slurmctld", 6817)
    wait_for("the GPU TRES", lambda: "shard" in cluster.call("sacctmgr", "show", "tres").stdout)
    for line in scene.ACCOUNTING.strip().splitlines():
        cluster.call("sacctmgr", "--immediate", *line.split())


def _start_nodes(cluster: Slurm) -> None:
    def states() -> set[str]:
        return set(
            cluster.call("sinfo", "-ahN", "-o%T", "-n", ",".join(scene.NODES), check=False).stdout.split()
        )

    for name in scene.NODE_NAMES:
        cluster.spawn("slurmd", "slurmd", "-D", "-N", name)
    wait_for("every node to register", lambda: states() == {"idle"})
    for argv in scene.ADMIN:
        cluster.call("scontrol", *argv)


def _submit_workload(cluster: Slurm, bulk: Bulk, seconds: int) -> None:
    ids = [cluster.sbatch(user, flags.split()).stdout.strip() for user, flags in scene.RUNNING + bulk.jobs()]

    def pending_reasons() -> set[str]:
        return set(cluster.call("squeue", "-ah", "-tPD", "-o%r", "-j", ",".join(ids)).stdout.split())

    wait_for("the jobs to start", lambda: pending_reasons() <= {"JobArrayTaskLimit"}, seconds)
    for user, flags in scene.PENDING:
        cluster.sbatch(user, flags.split())
    cluster.await_backfill(time.time())
