"""Starting Slurm's daemons and building the site."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from tests.labs.common.errors import LabError
from tests.labs.common.processes import Process
from tests.labs.common.waiting import wait_for
from tests.labs.slurm import config
from tests.labs.slurm.bulk import STAND_IN_PORT
from tests.labs.slurm.cluster import Slurm
from tests.labs.slurm.site import Site
from tests.labs.slurm.workload import Workload

_PATIENCE_SECONDS = 300
_MARIADB_OPTIONS = [
    "--no-defaults",
    "--datadir=/var/lib/mysql",
    "--innodb-log-file-size=16M",
    "--innodb-flush-log-at-trx-commit=0",
    "--innodb-flush-method=nosync",
    "--user=root",
]


def boot(cluster: Slurm, site: Site, slurm: Path | None) -> None:
    if slurm:
        cluster.installed.symlink_to(slurm.resolve())
    config.write_files(cluster, site)
    cluster.create_namespaces(config.NAMESPACE_SETUP)
    _start_accounting(cluster)
    _start_stand_in(cluster, [STAND_IN_PORT])
    # Partitions name QOS, so those come before slurmctld. Limits name its TRES, so they come after.
    _sacctmgr(cluster, ["add cluster lab", *(f"add qos {name}" for name in site.qos if name != "normal")])
    _start_controller(cluster)
    _sacctmgr(cluster, [f"modify qos {name} set {text}" for name, text in site.qos.items() if text])
    _sacctmgr(cluster, site.accounting)
    if site.usage:
        _give_usage(cluster, site.usage)
    _start_nodes(cluster, site)
    for line in site.admin:
        cluster.call("scontrol", *shlex.split(line))
    Workload.start(cluster, site.running, site.pending)


def _await_port(cluster: Slurm, what: str, port: int) -> None:
    wait_for(what, lambda: cluster.call("ss", "-Hltn", f"sport = :{port}").stdout, _PATIENCE_SECONDS)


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


def _sacctmgr(cluster: Slurm, commands: Sequence[str]) -> None:
    text = "".join(f"sacctmgr --immediate {shlex.join(line.split())}\n" for line in commands)
    done = cluster.call("sh", "-ex", stdin=text, check=False)
    if done.returncode:
        raise LabError(f"{done.stderr.rpartition('+ ')[2]}{done.stdout[-300:]}")


def _start_controller(cluster: Slurm) -> None:
    cluster.spawn("slurmctld", "slurmctld", "-D")

    def answers() -> bool:
        if not cluster.record.find("slurmctld"):
            raise LabError("slurmctld refused the site")
        return bool(cluster.call("ss", "-Hltn", "sport = :6817").stdout) and cluster.succeeds("sinfo")

    wait_for("slurmctld", answers, _PATIENCE_SECONDS)


def _give_usage(cluster: Slurm, usage: dict[str, float]) -> None:
    listing = cluster.call("sacctmgr", "-nP", "show", "assoc", "format=ID,User").stdout
    users = dict(line.split("|") for line in listing.splitlines())
    cluster.call("scontrol", "shutdown", "slurmctld")
    wait_for("slurmctld to stop", lambda: not cluster.record.find("slurmctld"), _PATIENCE_SECONDS)
    config.write_usage(cluster, {int(id_): usage[user] for id_, user in users.items() if user in usage})
    _start_controller(cluster)


def _start_stand_in(cluster: Slurm, ports: Sequence[int]) -> None:
    script = Path(__file__).with_name("stand_in.py")
    cluster.spawn("stand-in", sys.executable, "-IS", script, *map(str, ports))
    _await_port(cluster, "the stand-in for slurmd", ports[-1])


def _start_nodes(cluster: Slurm, site: Site) -> None:
    """Only a real slurmd can tell the controller which GPU is beside which socket, so each node registers."""
    names = [name for name, node in site.hardware().items() if "Port" not in node]

    def have_registered() -> bool:
        listing = cluster.call("scontrol", "-a", "-o", "show", "node", ",".join(names)).stdout
        if "INVALID_REG" in listing:
            raise LabError("a node's slurmd and slurm.conf disagree")
        return listing.count(" Version=") == len(names) and "State=UNKNOWN" not in listing

    for name in names:
        cluster.spawn("slurmd", "slurmd", "-D", "-N", name)
    wait_for("every node to register", have_registered, _PATIENCE_SECONDS)
    if not site.runs_jobs:
        daemons = [
            child for each in cluster.record.alive() if each.name == "slurmd" for child in each.children()
        ]
        for daemon in daemons:
            daemon.kill()
        wait_for("the slurmds to end", lambda: not any(map(Process.is_alive, daemons)))
        ports = config.ports(site)
        _start_stand_in(cluster, [ports[name] for name in names])
